"""Render the pictures of docs/reference/reef.md with Halocline's own camera. Name some to make only those."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import halocline
from halocline._spec.worlds import ISLAND_SHAPES

FOLDER = Path(__file__).parents[1] / "docs/images"
POSTER, PANEL = (1440, 810), (640, 400)
AIR = {"fov_deg": 62, "exposure": 1.3, "max_range": 2000}
WATER = {"fov_deg": 90, "exposure": 1.5, "white_balance": 1, "max_range": 60}
LUSH = {"density": 1.7}
NO_FISH = {"abundance": 0}


def photograph(
    position: Any, target: Any, size: tuple[int, int], lens: dict[str, Any], at: float = 0.0, **keys: Any
) -> Image.Image:
    east, north, up = np.subtract(target, position)
    camera = {"name": "eye", "type": "camera", "width": size[0], "height": size[1], "antialias": True} | lens
    tripod = {
        "name": "tripod",
        "model": {"hull": {"box": [0.001] * 3}, "mass": 1, "sensors": [camera]},
        "position": position,
        "rpy_deg": np.degrees([0, -np.arctan2(up, np.hypot(east, north)), np.arctan2(north, east)]),
        "docked": True,
    }
    sim = halocline.load({"version": 1, "world": "reef", "life": NO_FISH, "vehicles": [tripod]} | keys)
    if at:
        sim.step(round(at / sim.dt))
    return Image.fromarray(sim.vehicles["tripod"].sensors["eye"].read().rgb[0])


def sheet(panels: dict[str, Image.Image]) -> Image.Image:
    width, height = np.add(PANEL, 6).tolist()
    page = Image.new("RGB", (2 * width - 6, len(panels) // 2 * height - 6), "white")
    for number, (title, panel) in enumerate(panels.items()):
        ImageDraw.Draw(panel).text((12, 8), title, fill="white", font=ImageFont.load_default(18))
        page.paste(panel, (number % 2 * width, number // 2 * height))
    return page


def aerial() -> Image.Image:
    return photograph([88, 122, 112], [0, 26, 0], POSTER, AIR | {"fov_deg": 66})


def diver() -> Image.Image:
    fish = {
        "fusilier": {"count": 110, "position": [-55.6, -17.6, -2.7], "radius": 2.5},
        "surgeonfish": {"count": 16, "position": [-52.7, -18.3], "radius": 2.5},
        "parrotfish": {"count": 4, "position": [-52.7, -18.3], "radius": 2.5},
    }
    return photograph([-50.4, -16.7, -2.7], [-53.7, -19.0, -3.6], POSTER, WATER, 2.0, reef=LUSH, life={"fish": fish})


def shapes() -> Image.Image:
    return sheet(
        {shape: photograph([28, -150, 215], [0, -12, 0], PANEL, AIR, reef={"shape": shape}) for shape in ISLAND_SHAPES}
    )


def health() -> Image.Image:
    states = {"health: healthy": "healthy", "health: {bleached: 0.75, dead: 0.2}": {"bleached": 0.75, "dead": 0.2}}
    view = [117.3, -7.9, -5.3], [116.8, -11.8, -6.1], PANEL, WATER | {"exposure": 1.3}
    return sheet({title: photograph(*view, reef=LUSH | {"health": state}) for title, state in states.items()})


def day() -> Image.Image:
    """Towards the west, from the lagoon."""
    lens = {"fov_deg": 75, "metering": "picture", "exposure": 1.25, "max_range": 2000}
    times = {"07:00": (0.2, 1), "12:00": (0.15, 5), "15:00": (0.9, 10), "18:12": (0.3, 3)}
    panels = {}
    for time, (cloud, wind) in times.items():
        keys: dict[str, Any] = {"sun": {"time": f"2026-10-15T{time}+09:00", "cloud": cloud}, "wind": {"speed": wind}}
        panels[f"{time}, cloud {cloud}, wind {wind} m/s"] = photograph([52, 8, 3], [0, 14, 3], PANEL, lens, **keys)
    return sheet(panels)


def main() -> None:
    for picture in (aerial, diver, shapes, health, day):
        if picture.__name__ in sys.argv[1:] or not sys.argv[1:]:
            picture().save(FOLDER / f"reef-{picture.__name__}.jpg", quality=85, subsampling=0, optimize=True)


if __name__ == "__main__":
    main()
