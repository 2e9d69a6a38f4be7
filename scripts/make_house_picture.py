"""Draw docs/images/house.jpg: a house from above, three of its rooms, and one of them flooded."""

import io
from typing import Any

from make_pictures import FOLDER, camera, read_from_tripod
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from PIL import Image

import halocline
from halocline._report.plots import draw_floor_plan
from halocline._runner.run import Run

HOUSE = {"version": 1, "world": "house"}
FLOODED = HOUSE | {"daylight": 15, "water": {"level": 6, "snow": 80}}
SIDE, GAP = 526, 6
SIZE = (340, (SIDE - GAP) // 2)


def floor_plan() -> Any:
    figure = Figure((SIDE / 100, SIDE / 100), dpi=100)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-7.5, 7.5), ylim=(-7.5, 7.5))
    axes.set_axis_off()
    draw_floor_plan(axes, Run(halocline.load(HOUSE), 0), [withStroke(linewidth=2.5, foreground="white")])
    figure.savefig(drawn := io.BytesIO())
    return Image.open(drawn)


def main() -> None:
    eye = camera(SIZE, fov_deg=80)
    views = [
        read_from_tripod(HOUSE, eye, [-1.2, 3.4, 1.5], [-5.5, 6, 0.8]),
        read_from_tripod(HOUSE, eye, [3.2, 3.6, 1.5], [6.5, 6.8, 1]),
        read_from_tripod(HOUSE, eye, [-3, -3.6, 1.5], [-6.5, -5.8, 0.7]),
        read_from_tripod(FLOODED, eye | {"exposure": 2.5}, [-3, -3.6, 1.5], [-6.5, -5.8, 0.7], lumens=3000),
    ]
    sheet = Image.new("RGB", (SIDE + 2 * (SIZE[0] + GAP), SIDE), "white")
    sheet.paste(floor_plan())
    for number, view in enumerate(views):
        corner = (SIDE + GAP + number % 2 * (SIZE[0] + GAP), number // 2 * (SIZE[1] + GAP))
        sheet.paste(Image.fromarray(view.rgb[0]), corner)
    sheet.save(FOLDER / "house.jpg", quality=88)


if __name__ == "__main__":
    main()
