"""The report's pictures, as PNG bytes."""

import io
from typing import Any

import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LightSource, LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from halocline._frames import Array, transform_points
from halocline._geometry.mesh import join
from halocline._geometry.scene import NO_BODIES
from halocline._runner.run import Run, Seat
from halocline._sim.simulation import Simulation
from halocline._stage.landmarks import Landmark
from halocline._stage.solids import read_solids

_DEEP = LinearSegmentedColormap.from_list("deep", ["#dff3ee", "#8fd0d2", "#3f8fb8", "#1d4a85", "#10214a"])
_LAND = (0.80, 0.82, 0.68)
_TRACKS = ("#ffffff", "#ffb3de", "#b6f05a", "#c9a7ff")
_OUTLINED = [patheffects.withStroke(linewidth=2.5, foreground="white")]
_MOST_VOXELS = 60_000


def _png(figure: Any) -> bytes:
    figure.savefig(data := io.BytesIO(), format="png", dpi=110)
    return data.getvalue()


def _sound(sim: Simulation, low: Array, high: Array) -> tuple[Array, Array, Array]:
    """Depth over a box; negative on land, and NaN where there is nothing."""
    scene, level = sim._scene, sim._prepared.scenario.water.level
    x, y = np.meshgrid(
        *(np.linspace(a, b, int(700 * (b - a) / (high - low).max()) + 2) for a, b in zip(low, high, strict=True))
    )
    origins = np.column_stack([x.ravel(), y.ravel(), np.full(x.size, level - 0.5)])[None]
    down = np.broadcast_to([0.0, 0.0, -1.0], origins.shape)
    depth = scene.cast(NO_BODIES, origins, down, np.inf) + 0.5
    from_above = scene.cast(NO_BODIES, origins + np.array([0.0, 0.0, 500.5]), down, np.inf) - 500.0
    # The view from above shows land and quays; the one from under the surface sees past roofs and bridges.
    depth = np.where(np.isfinite(depth) & (from_above < -1.0), depth, from_above)
    return x, y, np.where(np.isfinite(depth), depth, np.nan).reshape(x.shape)


def _draw_bed(axes: Any, x: Array, y: Array, depth: Array) -> None:
    scale = Normalize(0.0, np.nanmax(depth))
    colors = np.where(depth[..., None] > 0, _DEEP(scale(depth))[..., :3], _LAND)
    heights = -np.nan_to_num(depth)[::-1]
    relief = LightSource(315, 45).hillshade(heights, 2.0, x[0, 1] - x[0, 0], y[1, 0] - y[0, 0])[::-1]
    shaded = np.clip(colors * (1.0 + 0.9 * (relief - np.median(relief)))[..., None], 0, 1)
    axes.imshow(np.dstack([shaded, np.isfinite(depth)]), origin="lower", extent=(x.min(), x.max(), y.min(), y.max()))
    axes.figure.colorbar(ScalarMappable(scale, _DEEP), ax=axes, label="Depth (m)", shrink=0.7).ax.invert_yaxis()


def _draw_prop(axes: Any, prop: Landmark, named: bool) -> None:
    """From above, in its own colours, with an edge so that thin things show."""
    solids = [
        each for each in read_solids(prop.prim, prop.name) if len(each.transforms) * len(each.mesh.faces) < 20_000
    ]
    if solids:
        mesh = join([solid.as_one_mesh() for solid in solids])
        order = np.argsort(mesh.corners[..., 2].max(axis=1))
        colors = np.clip(mesh.corner_colors[order, 0], 0, 1) ** (1 / 2.2)
        axes.add_collection(PolyCollection(mesh.corners[order, :, :2], color=colors, linewidth=1.6, joinstyle="round"))
    if named:
        spot = transform_points(prop.pose, [0.45 * prop.size[0], 0, 0])[:2]
        axes.annotate(prop.name, spot, (10, 14), textcoords="offset points", fontsize=9, path_effects=_OUTLINED)
    if "leak" in prop.fittings:
        axes.plot(*prop.focus[:2], "o", ms=13, mfc="none", color="#ff3fa4", markeredgewidth=2, label="leak", zorder=3)


def chart(run: Run) -> bytes:
    tracks = [seat.history.columns() for seat in run.seats]
    props = run.sim._prepared.landmarks.values()
    spots = [np.column_stack([track["x"], track["y"]]) for track in tracks]
    spots += [transform_points(each.pose, np.outer([-0.5, 0.5], [each.size[0], 0, 0]))[:, :2] for each in props]
    points = np.concatenate(spots) if sum(map(len, spots)) else np.zeros((1, 2))
    middle, half = (points.min(axis=0) + points.max(axis=0)) / 2, 0.58 * np.ptp(points, axis=0) + 6.0
    half = np.maximum(half, half[::-1] * [1.2, 0.55])
    x, y, depth = _sound(run.sim, middle - half, middle + half)

    figure = Figure(figsize=(10, 8.2 * half[1] / half[0] + 0.5), layout="constrained")
    axes = figure.subplots()
    axes.set_facecolor("#5d9cc0")
    if (depth > 0).any():
        _draw_bed(axes, x, y, depth)
    for prop in props:
        _draw_prop(axes, prop, named=len(props) <= 40)
    for index, (seat, track) in enumerate(zip(run.seats, tracks, strict=True)):
        color = _TRACKS[index % len(_TRACKS)]
        axes.plot(track["x"], track["y"], color=color, linewidth=1.6, label=seat.vehicle.name if index < 8 else None)
        axes.plot(track["x"][:1], track["y"][:1], "o", color=color, markeredgecolor="black", markersize=5)
        if seat.pilot is not None:
            label = None if index else "as estimated"
            axes.plot(track["estimated_x"], track["estimated_y"], ":", color="#35e0a1", linewidth=1.2, label=label)
    marks = np.reshape([each.marked for each in run.referee.standings if each.marked is not None], (-1, 3))
    if len(marks):
        axes.plot(marks[:, 0], marks[:, 1], "x", color="#ff3fa4", markeredgewidth=2, label="mark", zorder=3)
    axes.set(xlabel="East (m)", ylabel="North (m)", xlim=(x.min(), x.max()), ylim=(y.min(), y.max()), aspect="equal")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower right", facecolor="#23364a", labelcolor="white", framealpha=0.9)
    return _png(figure)


def plots(seat: Seat) -> bytes:
    log = seat.history.columns()
    time = log["time"]
    off = np.linalg.norm([log[f"estimated_{axis}"] - log[axis] for axis in "xyz"], axis=0)
    panels = {
        "Depth (m)": log["depth"],
        "Speed (m/s)": log["speed"],
        "Distance from the station (m)": log["station_distance"],
        "Temperature (°C)": log["temperature"],
        "Power (W)": log["voltage"] * log["current"],
        "Battery (%)": 100 * log["battery"],
        "Angular speed (°/s)": np.degrees(log["angular_speed"]),
    } | ({"Error of the pilot's position (m)": off} if seat.pilot else {"Acceleration (m/s²)": log["acceleration"]})
    figure = Figure(figsize=(10, 8), layout="constrained")
    grid = figure.subplots(4, 2, sharex=True).ravel()
    phases = seat.pilot.phases if seat.pilot else []
    for axes, (title, values) in zip(grid, panels.items(), strict=True):
        axes.plot(time, values, color="#1d5fa8", linewidth=1.2)
        axes.set_title(title, loc="left", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
        axes.ticklabel_format(useOffset=False)
        for start, _ in phases[1:]:
            axes.axvline(start, color="#b9c2cc", linewidth=0.7, zorder=0)
        for when in time[1:][np.diff(log["collisions"]) > 0][:200]:
            axes.axvline(when, color="#d62728", linewidth=0.9)
    bed = np.where(np.isfinite(log["altitude"]), log["depth"] + log["altitude"], np.nan)
    if np.isfinite(bed).any():
        grid[0].fill_between(time, bed, np.nanmax(bed) + 1.0, color="#c9b892", linewidth=0)
    grid[0].invert_yaxis()
    for axes in grid[-2:]:
        axes.set_xlabel("Time (s)")
    return _png(figure)


def voxels(points: Array) -> bytes:
    points = points[:: -(-len(points) // _MOST_VOXELS)]
    extent = np.maximum(np.ptp(points, axis=0), 1.0)
    figure = Figure(figsize=(10, 5.6))
    axes = figure.add_axes((-0.04, -0.02, 0.95, 1.08), projection="3d")
    low, high = np.percentile(points[:, 2], [1, 98])
    dots = axes.scatter(
        *points.T,
        c=points[:, 2],
        cmap=colormaps["viridis"],
        vmin=low,
        vmax=high,
        s=(150 / extent.max()) ** 2 / 2,
        marker="s",
        linewidths=0,
        depthshade=False,
    )
    axes.set_box_aspect(np.maximum(extent, 0.15 * extent.max()), zoom=1.15)
    axes.view_init(38, -62)
    axes.set(xlabel="East (m)", ylabel="North (m)")
    axes.locator_params(axis="z", nbins=3)
    figure.colorbar(dots, cax=figure.add_axes((0.91, 0.2, 0.015, 0.6)), label="z (m)", extend="max")
    return _png(figure)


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
    return _png(figure)
