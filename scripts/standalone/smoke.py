"""Check Halocline in your own Isaac Sim, and print a table of what passes. The exit status is 1 if anything fails."""

import argparse
import importlib
import json
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from _app import App, Stopped, main

Outcome = tuple[bool, str]
WATER = {"density": 1000, "type": "IB", "snow": 0}


def play(app: App, folder: Path, props: list[dict[str, Any]], **vehicle: Any) -> Any:
    """A BlueROV2 Heavy 3 m down in open water, facing east."""
    rov = {"name": "rov", "model": "bluerov2-heavy", "position": [0, 0, -3], "sensors": [], **vehicle}
    scenario = {"version": 1, "world": "open-water", "water": WATER, "vehicles": [rov], "props": props}
    (folder / "smoke.yaml").write_text(json.dumps(scenario))
    app.load(str(folder / "smoke.yaml"))
    return app.play().vehicles["rov"]


def extension_loads(app: App, folder: Path) -> Outcome:
    app.enable()
    import carb.settings
    import warp
    from isaacsim.core.version import get_version

    carb.settings.get_settings().set("/exts/halocline.isaac/stage_folder", str(folder))
    return bool(app.bench.scenarios()), f"Isaac Sim {get_version()[0] or 'unknown'}, Warp {warp.__version__}"


def box_floats(app: App, folder: Path) -> Outcome:
    """A raft of 2 x 2 x 0.5 m and 800 kg, on a stage of the user's kind, made to float with the button."""
    from pxr import Usd, UsdGeom, UsdPhysics

    stage = Usd.Stage.CreateNew(str(folder / "raft.usda"))
    UsdGeom.SetStageUpAxis(stage, "Z")
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    UsdPhysics.Scene.Define(stage, "/Physics")
    raft, hull = UsdGeom.Xform.Define(stage, "/Raft"), UsdGeom.Cube.Define(stage, "/Raft/Hull")
    raft.AddTranslateOp().Set((0, 0, 0.1))
    hull.AddScaleOp().Set((1, 1, 0.25))
    UsdPhysics.CollisionAPI.Apply(hull.GetPrim())
    UsdPhysics.RigidBodyAPI.Apply(raft.GetPrim())
    UsdPhysics.MassAPI.Apply(raft.GetPrim()).CreateMassAttr(800.0)
    stage.Save()
    if not app.usd.open_stage(str(folder / "raft.usda")):
        raise Stopped("Isaac Sim could not open a stage.")
    app.usd.get_selection().set_selected_prim_paths(["/Raft"], False)
    app.bench.float_selection()
    app.check()
    sim = app.play()
    (body,), drafts = sim.vehicles.values(), list[float]()
    app.run(2.0)
    app.run(8.0, until=lambda: drafts.append(0.25 - float(body.position[0, 2])))
    draft, expected = sum(drafts) / len(drafts), 800 / (4 * float(sim.water.density))
    return abs(draft - expected) < 0.01, f"draft {draft:.3f} m, and Archimedes gives {expected:.3f} m"


def _surge(app: App, rov: Any) -> float:
    rov.command([0.5, 0.5, -0.5, -0.5, 0, 0, 0, 0])
    app.run(1.0)
    return float(rov.position[0, 0])


def thrust_moves(app: App, folder: Path) -> Outcome:
    import halocline

    distance = _surge(app, play(app, folder, []))
    alone = halocline.load(str(folder / "smoke.yaml"))
    alone.vehicles["rov"].command([0.5, 0.5, -0.5, -0.5, 0, 0, 0, 0])
    alone.step(round(app.bench.simulation.time / alone.dt))
    expected = float(alone.vehicles["rov"].position[0, 0])
    return expected > 0.05 and abs(distance / expected - 1) < 0.05, f"{distance:.3f} m, and {expected:.3f} m headless"


def plays_again(app: App, folder: Path) -> Outcome:
    first = _surge(app, play(app, folder, []))
    app.stop()
    is_gone = app.bench.simulation is None
    app.kit.update()
    second = _surge(app, app.play().vehicles["rov"])
    return is_gone and first > 0.05 and abs(second / first - 1) < 0.05, f"{first:.3f} m, then {second:.3f} m"


def sonar_sees_the_stage(app: App, folder: Path) -> Outcome:
    from pxr import Gf, UsdGeom

    wall = {"name": "wall", "model": "box", "position": [6.5, 0, -3], "size": [1, 20, 5]}
    sonar = {"name": "fls", "type": "imaging-sonar", "position": [0.3, 0, 0], "max_range": 12}
    rov = play(app, folder, [wall], docked=True, sensors=[sonar])

    def echo(at: float) -> float:
        app.run(at)
        ping = rov.sensors["fls"].read()
        return float(ping.ranges[ping.intensity[0, abs(ping.bearings) < 0.05].mean(axis=0).argmax()])

    before, stage = echo(0.2), app.usd.get_stage()
    prim = UsdGeom.Xformable(stage.GetPrimAtPath("/World/Wall"))
    moved = prim.GetLocalTransformation() * Gf.Matrix4d().SetTranslate((-2, 0, 0))
    prim.MakeMatrixXform().Set(moved)
    after = echo(1.0)
    return abs(before - 5.7) < 0.2 and abs(after - 3.7) < 0.2, f"a wall at {before:.2f} m, moved 2 m to {after:.2f} m"


def rtx_has_water(app: App, folder: Path) -> Outcome:
    """A white block near by on the left, and open water on the right."""
    block = {"name": "block", "model": "box", "position": [2, 1, -3], "size": [0.2, 2, 2], "color": [0.9, 0.9, 0.9]}
    camera = {"name": "eye", "type": "camera", "position": [0.3, 0, 0], "width": 320, "height": 180}
    play(app, folder, [block], docked=True, sensors=[camera])
    row = app.picture("eye", 0.2)[80:100].mean(axis=0)
    near, far = row[100:140].mean(axis=0), row[180:220].mean(axis=0)
    return far[2] > far[0] + 10 and near[0] > far[0] + 10, f"RGB {near.round()} on a block, {far.round()} beside it"


def zed_sees_depth(app: App, folder: Path) -> Outcome:
    """The shift of a post between the eyes, against the rig's focal length and baseline."""
    import numpy as np
    from pxr import UsdGeom

    post = {"name": "post", "model": "box", "position": [1.8, 0, -3], "size": [0.02, 0.3, 2], "color": [0.9, 0.9, 0.9]}
    zed = {"name": "zed", "type": "zed2i", "position": [0.3, 0, 0], "resolution": "VGA"}
    play(app, folder, [post], docked=True, sensors=[zed])
    picture, stage = app.picture("zed", 0.2), app.usd.get_stage()
    middle = len(picture) // 2
    left, right = (np.diff(half) for half in np.split(picture[middle - 20 : middle + 20, :, 0].mean(axis=0), 2))
    shift = int(np.correlate(left, right, "full").argmax()) - (len(left) - 1)
    eyes = [
        UsdGeom.Camera(prim).GetCamera()
        for prim in stage.Traverse()
        if "/Zed/" in str(prim.GetPath()) and UsdGeom.Camera(prim)
    ]
    first, second = (eye.transform.ExtractTranslation() for eye in eyes)
    focal = eyes[0].focalLength / eyes[0].horizontalAperture * (len(left) + 1)
    expected = focal * (first - second).GetLength() / (1.79 - first[0])
    return abs(shift - expected) < 2, f"disparity {shift} px, and the rig gives {expected:.1f} px"


def packages_import(app: App, folder: Path) -> Outcome:
    app.enable("isaacsim.ros2.bridge")
    missing = []
    for module in ("rosbags.rosbag2", "octomap", "pymavlink", "PIL.Image", "matplotlib", "rclpy.node"):
        try:
            importlib.import_module(module)
        except (ImportError, OSError):
            missing.append(module.partition(".")[0])
    return not missing, f"no {', '.join(missing)}: start with scripts/isaac.py" if missing else "all import"


CHECKS: dict[str, Callable[[App, Path], Outcome]] = {
    "The extension loads": extension_loads,
    "A box floats at its draft": box_floats,
    "Thrust moves a vehicle": thrust_moves,
    "Play, Stop, Play": plays_again,
    "Sonar sees the live stage": sonar_sees_the_stage,
    "RTX frame with water": rtx_has_water,
    "ZED rig": zed_sees_depth,
    "The bridges' packages": packages_import,
}


def check_all(app: App, options: argparse.Namespace) -> int:
    rows = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for title, check in CHECKS.items():
            try:
                passed, detail = check(app, Path(folder))
            except Exception as error:
                if not isinstance(error, Stopped):
                    traceback.print_exc()
                passed, detail = False, (str(error) or type(error).__name__).strip().splitlines()[0]
            if app.interrupted:
                passed, detail = False, "interrupted"
            rows.append((title, passed, detail))
            if app.interrupted or (check is extension_loads and not passed):
                break
    # All at once, since Kit's log fills the screen meanwhile.
    print("\n".join(f"{'pass' if passed else 'FAIL'}  {title:<26} {detail}" for title, passed, detail in rows))
    return int(not all(passed for _, passed, _ in rows))


if __name__ == "__main__":
    main(check_all, argparse.ArgumentParser(description=__doc__))
