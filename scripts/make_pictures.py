"""Render docs/images/lake.jpg with Halocline's own camera."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import halocline
from halocline._sim.prepare import prepare

SUPERSAMPLING = 2


def tripod(
    name: str, position: Any, target: Any, size: tuple[int, int], fov_deg: float, lumens: float = 0
) -> dict[str, Any]:
    east, north, up = np.subtract(target, position)
    width, height = (SUPERSAMPLING * side for side in size)
    camera = {"name": "camera", "type": "camera", "width": width, "height": height, "fov_deg": fov_deg}
    lamp = {"name": "lamp", "position": [0, 0.25, 0.35], "lumens": lumens, "on": True}
    return {
        "name": name,
        "model": {"hull": {"box": [0.01] * 3}, "mass": 1, "sensors": [camera], "lamps": [lamp]},
        "position": position,
        "rpy_deg": np.degrees([0, -np.arctan2(up, np.hypot(east, north)), np.arctan2(north, east)]),
    }


def main() -> None:
    leak = prepare("lake").landmarks["pipeline"].focus
    shots: dict[str, Any] = {
        "leak": (leak + np.array([1.15, 0.05, 0.95]), leak + np.array([0, -0.36, 0.42]), (900, 600), 78, 3000),
        "station": ([-27, -24, 4.5], [-43, -12, 1.0], (500, 297), 62),
        "rov": ([-38.25, -16.1, 0.95], [-39, -15.5, 0.55], (500, 297), 50),
    }
    rov = {"model": "bluerov2-heavy", "sensors": []}
    vehicles = [
        rov | {"name": "diving", "position": leak + np.array([0.05, -0.78, 0.72]), "rpy_deg": [0, 0, 62]},
        rov | {"name": "docked"},
        rov | {"name": "shown", "position": [-39, -15.5, 0.565]},
        *(tripod(name, *shot) for name, shot in shots.items()),
    ]
    sim = halocline.load({"version": 1, "world": "lake", "daylight": 1500, "vehicles": vehicles})
    for lamp in sim.vehicles["diving"].lamps:
        sim.vehicles["diving"].switch_lamp(lamp, True)
    sheet = Image.new("RGB", (1406, 600), "white")
    for name, corner in zip(shots, [(0, 0), (906, 0), (906, 303)], strict=True):
        sheet.paste(Image.fromarray(sim.vehicles[name].sensors["camera"].read().rgb[0]).reduce(SUPERSAMPLING), corner)
    sheet.save(Path(__file__).parents[1] / "docs/images/lake.jpg", quality=90)


if __name__ == "__main__":
    main()
