"""Render the pictures of the README and of docs/reference/cameras.md with Halocline's own sensors."""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont, ImageOps

import halocline
from halocline._frames import matrix_from_quat
from halocline._resources import built_in
from halocline._runner.video import draw_reading
from halocline._sim.scenario_loader import load_scenario

FOLDER = Path(__file__).parents[1] / "docs/images"
SIZE = (560, 350)
LAGOON = yaml.safe_load(built_in("scenarios")["lagoon"].read_text())
LAKE = {"version": 1, "world": "lake", "daylight": 1500}
ROV = {"model": "bluerov2-heavy", "sensors": [], "docked": True}


def read_from_tripod(
    scenario: dict[str, Any], sensor: dict[str, Any], position: Any, target: Any, lumens: float = 0
) -> Any:
    """A reading from a tripod, with every lamp in the scene on."""
    east, north, up = np.subtract(target, position)
    lamps = [{"name": "lamp", "position": [0, 0.3, 0.3], "lumens": lumens}] if lumens else []
    tripod = {
        "name": "tripod",
        "model": {"hull": {"box": [0.001] * 3}, "mass": 1, "sensors": [sensor | {"name": "s"}], "lamps": lamps},
        "position": position,
        "rpy_deg": np.degrees([0, -np.arctan2(up, np.hypot(east, north)), np.arctan2(north, east)]),
    }
    sim = halocline.load(scenario | {"vehicles": [*scenario.get("vehicles", []), tripod]})
    for vehicle in sim.vehicles.values():
        for lamp in vehicle.lamps if lumens else ():
            vehicle.switch_lamp(lamp, True)
    return sim.vehicles["tripod"].sensors["s"].read()


def camera(size: tuple[int, int] = SIZE, **keys: Any) -> dict[str, Any]:
    return {"type": "camera", "width": size[0], "height": size[1], "antialias": True} | keys


def save(name: str, pictures: list[Any], across: int) -> None:
    height, width, _ = np.shape(pictures[0])
    sheet = Image.new("RGB", (across * (width + 6) - 6, -(-len(pictures) // across) * (height + 6) - 6), "white")
    for number, picture in enumerate(pictures):
        sheet.paste(
            Image.fromarray(np.asarray(picture)), (number % across * (width + 6), number // across * (height + 6))
        )
    sheet.save(FOLDER / name, quality=88)


def with_boxes(frame: Any) -> Any:
    image, (focal, _, cx), cy = Image.fromarray(frame.rgb[0]), frame.intrinsics[0], frame.intrinsics[1, 2]
    pen, signs = ImageDraw.Draw(image), np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
    for found in frame.detections[0]:
        x, y, z = (found.center + (signs * found.size) @ matrix_from_quat(found.orientation).T).T
        corners = np.column_stack([cx - focal * y / x, cy - focal * z / x])
        for a, b in itertools.combinations(range(8), 2):
            if (a ^ b).bit_count() == 1:
                pen.line([*corners[a], *corners[b]], fill="yellow")
        if found.label != "mooring":
            left, top = corners.min(axis=0)
            text = f"{found.label} {np.linalg.norm(found.center):.1f} m"
            pen.text((left, max(top - 14, 0)), text, fill="white", font=ImageFont.load_default(12))
    return image


def lidar_cloud() -> None:
    scan = read_from_tripod(LAKE, {"type": "lidar", "channels": 64, "beams": 2048}, [-33, -20, 1.5], [-32, -20, 1.5])
    x, y, z = scan.points().T
    figure = Figure((11.26, 4.2), dpi=100, facecolor="#10141c")
    axes = figure.add_axes((0, 0, 1, 1), facecolor="#10141c", xlim=(-0.95, 0.95), ylim=(-0.46, 0.25))
    # As an onlooker would see it, from behind the lidar and above it.
    ahead, up = 14.0 - 0.95 * x - 0.31 * (z - 5.0), 0.95 * (z - 5.0) + 0.31 * (12.0 - x) - 2.0
    shown = ahead > 1.0
    axes.scatter(
        ((y - 4.0) / ahead)[shown], (up / ahead - 0.2)[shown], 0.8, z[shown], cmap="turbo", lw=0, vmin=-3, vmax=18
    )
    axes.set_axis_off()
    figure.savefig(FOLDER / "lidar.jpg", pil_kwargs={"quality": 85})


def main() -> None:
    leak = load_scenario("lake").prop_prims["pipeline"].target
    lagoon = LAGOON | {"vehicles": LAGOON["vehicles"][1:]}
    diving = LAKE | {
        "vehicles": [ROV | {"name": "rov", "position": leak + np.array([0.75, 0.75, 0.75]), "rpy_deg": [0, 0, 215]}]
    }
    docked = LAKE | {"vehicles": [ROV | {"name": "rov"}]}
    shallows = read_from_tripod(lagoon, camera(), [0.2, 0, -2.5], [4.2, 0, -3.35])
    pictures = [
        shallows,
        read_from_tripod(
            diving, camera(exposure=0.8), leak + np.array([2.1, 0.2, 1.05]), leak + np.array([0, 0.15, 0.4]), 800
        ),
        read_from_tripod(lagoon, camera(fov_deg=120, exposure=0.6), [6.3, 0.5, -3.2], [7, -0.3, 0]),
        read_from_tripod(
            docked | {"water": {"type": "IB", "waves": {"hs": 0.03}}},
            camera(port_radius=0.1),
            [-34.3, -14.3, 0],
            [-38, -13.8, 0.1],
        ),
        read_from_tripod(docked, camera(fov_deg=62), [-27, -24, 3], [-43, -12, 1]),
        read_from_tripod(lagoon, camera(), [-1, 0, 3], [4, 0, -1.5]),
    ]
    save("cameras.jpg", [each.rgb[0] for each in pictures], 2)
    save("overview.jpg", [pictures[index].rgb[0] for index in (0, 1)] + [sonar_fan(), pictures[4].rgb[0]], 2)
    save(
        "ground-truth.jpg",
        [with_boxes(shallows), *(draw_reading(shallows, (), view) for view in ("depth", "labels", "instances"))],
        2,
    )
    pair = halocline.load("pool-zed").vehicles["rov"].sensors["zed"].read()
    save(
        "zed.jpg",
        [Image.fromarray(eye.rgb[0]).resize((560, 315), Image.Resampling.LANCZOS) for eye in (pair.left, pair.right)],
        2,
    )
    lidar_cloud()


def sonar_fan() -> Any:
    fan = Image.fromarray(halocline.load("lagoon").vehicles["rov"].sensors["fls"].read().draw())
    return ImageOps.pad(fan, SIZE, Image.Resampling.LANCZOS, color=tuple(np.asarray(fan)[0, 0].tolist()))


if __name__ == "__main__":
    main()
