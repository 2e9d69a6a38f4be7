"""Run a standalone script on the stand-ins: python -m standins PROFILE SCRIPT [ARGUMENT]...

In place of RTX, frames are grey, with the depth that the running simulation's rays find. With no extension
running, `dry_renderer` draws the open stage. Stages are saved in ./stages.
"""

import runpy
import sys
from pathlib import Path

import numpy as np
import physx_usd_schemas  # noqa: F401

from standins.application import APPS
from standins.modules import Installed


def traced(shot):
    import halocline_isaac

    focal = shot.camera.focalLength / shot.camera.horizontalAperture * shot.width
    right, down = np.meshgrid(*((np.arange(size) + 0.5 - size / 2) / focal for size in (shot.width, shot.height)))
    rays, pose = np.stack([right, -down, -np.ones_like(right)], axis=-1), np.array(shot.camera.transform)
    lengths = np.linalg.norm(rays, axis=-1)
    directions = (rays / lengths[..., None]).reshape(-1, 3) @ pose[:3, :3]
    depth = halocline_isaac.workbench().simulation.raycast(pose[3, :3], directions).reshape(lengths.shape) / lengths
    return np.where(np.isfinite(depth)[..., None], np.uint8([200, 200, 200, 255]), np.uint8(0)), depth


# Halocline's command line has these, and neither Isaac Sim nor its launcher brings them.
sys.modules.update(dict.fromkeys(["av", "cbor2", "collada", "rich", "typer", "websockets"]))


def drawn(kit, shot):
    from support.dry_renderer import Snapshot

    return Snapshot(kit.stage).draw(shot.camera, shot.width, shot.height)


def prepare(kit):
    kit.pixels = lambda shot: (
        traced(shot) if kit.extensions.is_extension_enabled("halocline.isaac") else drawn(kit, shot)
    )
    kit.settings.set("/exts/halocline.isaac/stage_folder", str(Path("stages").absolute()))


profile, script, *arguments = sys.argv[1:]
APPS[profile]._prepare = staticmethod(prepare)
Installed().add("isaacsim", {"SimulationApp": APPS[profile]})
sys.argv[:], sys.path[0:0] = [script, *arguments], [str(Path(script).parent)]
sys.path.append(str(Path(__file__).resolve().parents[2]))
runpy.run_path(script, run_name="__main__")
