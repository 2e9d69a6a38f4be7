"""The report's plots and pictures, as PNG bytes."""

import io
from itertools import zip_longest
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from halocline._autonomy.briefing import Medium
from halocline._frames import Array, matrix_from_quat
from halocline._messages.sonar_map import RESOLUTION
from halocline._runner.datasheet import medium_of
from halocline._runner.run import Run
from halocline._runner.seat import Seat
from halocline._runner.tour import Arrival
from halocline._runner.transect import Photograph
from halocline._sensors.rgbd import RgbdReading
from halocline._spec.faults import FaultSpec

FAULT, COLLISION = "#ffb000", "#d62728"
_LINES = ("#1d5fa8", "#3aa68a")
_MOST_VOXELS, _MOST_LINES = 60_000, 200
_MOST_ACROSS = 1000
"""Cells along the map's plot, which is about as many pixels wide."""
_EDGE_TO_EDGE = {"left": 0, "right": 1, "bottom": 0, "top": 1, "wspace": 0.015, "hspace": 0.02}
_PLATE = {"facecolor": "black", "alpha": 0.5, "linewidth": 0, "pad": 2}


def png(figure: Any) -> bytes:
    figure.savefig(data := io.BytesIO(), format="png", dpi=110)
    return data.getvalue()


def faults_of(run: Run, seat: Seat) -> list[FaultSpec]:
    """The scheduled ones that have begun."""
    own = (each for each in run.scenario.faults if run.scenario.vehicle_for(each) == seat.vehicle.name)
    return [each for each in own if each.start <= run.sim.time][:_MOST_LINES]


def describe_fault(fault: FaultSpec) -> str:
    if fault.type != "bias":
        return f"{fault.sensor or f'actuator {fault.actuator}'} {fault.type}"
    offset = ", ".join(f"{value:g}" for value in fault.offset or ())
    return f"{' '.join(filter(None, [fault.sensor, fault.of]))} biased by {offset}"


def _panels(log: dict[str, Array], domain: Medium, on_floor: bool = False) -> dict[str, dict[str, Array]]:
    """By title, each with its lines by name. The eight that say most of this vehicle."""
    rotation = matrix_from_quat(np.column_stack([log[f"q{axis}"] for axis in "xyzw"]))
    roll, pitch = np.arctan2(rotation[:, 2, 1], rotation[:, 2, 2]), -np.arcsin(np.clip(rotation[:, 2, 0], -1, 1))
    heading = np.degrees(np.arctan2(rotation[:, 1, 0], rotation[:, 0, 0]))
    # A gap, and not a stroke across the plot, where it passes west.
    heading[1:][np.abs(np.diff(heading)) > 180] = np.nan
    vertical = {"Depth (m)": log["depth"]} if domain == "underwater" else {"Height over the water (m)": -log["depth"]}
    vertical = {} if on_floor else vertical
    panels: dict[str, Any] = {
        **({"Depth of water (m)": log["depth"] + log["altitude"]} if domain == "surface" else vertical),
        "Speed (m/s)": log["speed"],
        "Cross-track error (m)": log["cross_track"],
        "Error of the pilot's position (m)": np.linalg.norm([log[f"estimated_{k}"] - log[k] for k in "xyz"], axis=0),
        "Power (W)": log["voltage"] * log["current"],
        "Battery (%)": 100 * log["battery"],
        "Roll and pitch (°)": {"roll": np.degrees(roll), "pitch": np.degrees(pitch)},
        **({"Temperature (°C)": log["temperature"]} if domain == "underwater" else {}),
        "Heading, anticlockwise from east (°)": heading,
        "Distance from home (m)": log["station_distance"],
        "Angular speed (°/s)": np.degrees(log["angular_speed"]),
        "Acceleration (m/s²)": log["acceleration"],
    }
    lines = {title: each if isinstance(each, dict) else {"": each} for title, each in panels.items()}
    return dict([item for item in lines.items() if np.isfinite(list(item[1].values())).any()][:8])


def _draw_below(axes: Any, log: dict[str, Array], domain: Medium) -> None:
    """The bed under a vehicle that dives, or the land and the water under one that flies."""
    below = np.where(np.isfinite(log["altitude"]), log["depth"] + log["altitude"], np.nan)
    if domain == "air":
        axes.fill_between(log["time"], 0.0, -1.0, color="#bfdcec", linewidth=0)
        axes.fill_between(log["time"], np.where(below <= 0, -below, np.nan), -1.0, color="#c9b892", linewidth=0)
    elif domain != "ground" and np.isfinite(below).any():
        axes.fill_between(log["time"], below, np.nanmax(below) + 1.0, color="#c9b892", linewidth=0)
        if domain == "surface":
            axes.set_ylim(bottom=0.0)
    if axes.get_title("left").startswith("Depth"):
        axes.invert_yaxis()


def plots(run: Run, seat: Seat) -> bytes:
    log, domain = seat.history.columns(), medium_of(seat.vehicle._body)
    time, faults = log["time"], faults_of(run, seat)
    figure = Figure(figsize=(10, 8), layout="constrained")
    grid = figure.subplots(4, 2, sharex=True).ravel()
    on_floor = domain == "ground" and bool(run.sim._prepared.rooms)
    for axes, (title, lines) in zip(grid, _panels(log, domain, on_floor).items(), strict=False):
        for (name, values), color in zip(lines.items(), _LINES, strict=False):
            axes.plot(time, values, color=color, linewidth=1.2, label=name)
        if len(lines) > 1:
            axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0, borderpad=0)
        axes.set_title(title, loc="left", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
        axes.ticklabel_format(useOffset=False)
        for when in [each.done_at for each in seat.standings if each.done_at is not None][:_MOST_LINES]:
            axes.axvline(when, color="#b9c2cc", linewidth=0.7, zorder=0)
        for when in time[1:][np.diff(log["collisions"]) > 0][:_MOST_LINES]:
            axes.axvline(when, color=COLLISION, linewidth=0.9)
        for fault in faults:
            axes.axvspan(fault.start, min(fault.end or np.inf, run.sim.time), color=FAULT, alpha=0.2, linewidth=0)
    _draw_below(grid[0], log, domain)
    for axes in grid[-2:]:
        axes.set_xlabel("Time (s)")
    return png(figure)


def _thinned(points: Array, cell_size: float) -> tuple[Array, float]:
    """A point from each cube of the finest grid that leaves few enough, so that no patch is lost; and its size."""
    low, cell_size = points.min(axis=0), max(cell_size, np.ptp(points, axis=0).max() / _MOST_ACROSS)
    while True:
        cubes = np.zeros(len(points), dtype=np.int64)
        for axis in range(3):
            cubes = cubes * (_MOST_ACROSS + 1) + np.rint((points[:, axis] - low[axis]) / cell_size).astype(np.int64)
        points = points[np.unique(cubes, return_index=True)[1]]
        if len(points) <= _MOST_VOXELS:
            return points, cell_size
        cell_size *= 1.3


def voxels(points: Array, cell_size: float = RESOLUTION) -> bytes:
    """The map's occupied cells, coloured by height. None is drawn too small to see."""
    extent = np.maximum(np.ptp(points, axis=0), 1.0)
    points, spacing = _thinned(points, cell_size)
    figure = Figure(figsize=(10, 5.6))
    axes = figure.add_axes((-0.04, -0.02, 0.95, 1.08), projection="3d")
    low, high = np.percentile(points[:, 2], [1, 98])
    # A level bed is one colour, and is not drawn as if its cells' steps were relief.
    margin = max(10 * cell_size - (high - low), 0.0) / 2
    dots = axes.scatter(
        *points.T,
        c=points[:, 2],
        cmap=colormaps["viridis"],
        vmin=low - margin,
        vmax=high + margin,
        s=max((750 * spacing / extent.max()) ** 2 / 2, 9.0 if len(points) < 1000 else 1.0),
        marker="s",
        linewidths=0,
        depthshade=False,
    )
    box = np.maximum(extent, 0.15 * extent.max())
    axes.set_box_aspect(tuple(box), zoom=1.15 if extent[2] < 0.25 * extent.max() else 0.85)
    axes.view_init(38, -28 if extent[1] > 2 * extent[0] else -62)
    middle, reach = (points.min(axis=0) + points.max(axis=0)) / 2, 0.55 * box
    # East and north have one scale. Heights are stretched to fill the box, up to ten times.
    reach[2] = max(0.55 * extent[2], reach[2] / 10)
    limits = dict(zip(("xlim", "ylim", "zlim"), np.column_stack([middle - reach, middle + reach]), strict=True))
    axes.set(xlabel="East (m)", ylabel="North (m)", **limits)
    axes.xaxis.labelpad, axes.yaxis.labelpad = 6 + 20 * (box[:2] > 2 * box[1::-1])
    for name, side in zip("xyz", box, strict=True):
        axes.locator_params(axis=name, nbins=3 if name == "z" or side < 0.4 * box.max() else 6)
    axes.ticklabel_format(useOffset=False, style="plain")
    figure.colorbar(dots, cax=figure.add_axes((0.89, 0.2, 0.015, 0.6)), label="z (m)", extend="max")
    return png(figure)


def contact_sheet(photographs: list[Photograph]) -> bytes:
    """Up to two full rows, evenly picked."""
    columns = min(len(photographs), 3)
    rows, (height, width, _) = min(len(photographs) // columns, 2), photographs[0].rgb.shape
    figure = Figure(figsize=(3 * columns, 3 * rows * height / width))
    grid = figure.subplots(rows, columns, squeeze=False, gridspec_kw=_EDGE_TO_EDGE).ravel()
    for axes, index in zip(grid, np.linspace(0, len(photographs) - 1, len(grid)).round().astype(int), strict=True):
        photograph = photographs[index]
        _show(axes, photograph.rgb, f"{photograph.along:.0f} m along, {photograph.depth:.1f} m deep")
    return png(figure)


def _show(axes: Any, picture: Array, caption: str) -> None:
    axes.imshow(picture, interpolation="bilinear", aspect="auto")
    keys = {"color": "white", "fontsize": 8, "bbox": _PLATE, "parse_math": False}
    axes.text(0.03, 0.04, caption, transform=axes.transAxes, **keys)
    axes.set_axis_off()


def arrivals(entered: list[Arrival]) -> bytes:
    """Each frame, with any depth that it measured beside it."""
    tiles = []
    for each in entered:
        model = f" ({each.room.attributes.model})" if each.room.attributes.model else ""
        tiles.append((each.frame.rgb[0], f"{each.room.name}{model}, {each.frame.time:.0f} s"))
        if isinstance(each.frame, RgbdReading):
            depth = np.ma.masked_invalid(each.frame.measured_depth[0])
            shades = colormaps["magma_r"].with_extremes(bad="#55606b")(depth / depth.filled(0.01).max())
            tiles.append((shades, f"{depth.min():.1f} to {depth.max():.1f} m" if depth.count() else "out of range"))
    rows, (height, width, _) = -(-len(tiles) // 4), tiles[0][0].shape
    figure = Figure(figsize=(10, 2.5 * rows * min(height / width, 2.0)))
    grid = figure.subplots(rows, 4, squeeze=False, gridspec_kw=_EDGE_TO_EDGE).ravel()
    for axes, tile in zip_longest(grid, tiles):
        axes.set_axis_off()
        if tile:
            _show(axes, *tile)
    return png(figure)


def leak_frame(seat: Seat) -> bytes:
    assert seat.pilot is not None and seat.pilot.sighting is not None
    glimpse = seat.pilot.sighting.glimpse
    rgb = glimpse.image.rgb[0]
    figure = Figure(figsize=(5.6, 5.6 * rgb.shape[0] / rgb.shape[1]))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(rgb, interpolation="bilinear")
    axes.autoscale(False)
    axes.plot(
        *glimpse.pixels_of(seat.pilot.sighting.position[None])[0],
        "o",
        markersize=26,
        markerfacecolor="none",
        color="white",
    )
    axes.set_axis_off()
    return png(figure)
