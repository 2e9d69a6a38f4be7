"""The report's view from above: the bed and the land, the props, the routes and the tracks."""

from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LightSource, LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle

from halocline._frames import Array, transform_points
from halocline._geometry.mesh import join
from halocline._geometry.scene import NO_BODIES
from halocline._geometry.solids import Solid
from halocline._runner.datasheet import medium_of
from halocline._runner.figures import COLLISION, FAULT, faults_of, png
from halocline._runner.floorplan import draw_plan
from halocline._runner.run import Run
from halocline._runner.seat import Seat
from halocline._stage.landmarks import Landmark
from halocline._stage.rooms import bounds_of
from halocline._stage.solids import read_solids

_DEEP = LinearSegmentedColormap.from_list("deep", ["#dff3ee", "#8fd0d2", "#3f8fb8", "#1d4a85", "#10214a"])
_HIGH = LinearSegmentedColormap.from_list("high", ["#d3dab4", "#c9c39a", "#b09c78"])
_TRACKS = ("#ffffff", "#ffb3de", "#b6f05a", "#c9a7ff", "#7fe9ff", "#ffe97f")
_INK, _MARK = "#1b2733", "#ff3fa4"
_OUTLINED = [patheffects.withStroke(linewidth=2.5, foreground="white")]
_MOST_NAMED = 40


def _edged(width: float) -> dict[str, Any]:
    """A line that shows on deep water and on land alike."""
    return {"linewidth": width, "path_effects": [patheffects.withStroke(linewidth=width + 1.2, foreground=_INK)]}


def _sound(run: Run, low: Array, high: Array) -> tuple[Array, Array, Array]:
    """Depth over a box; negative on land, and NaN where there is nothing."""
    level = run.scenario.water.level

    def drop(spots: Array, height: float) -> Array:
        origins = np.column_stack([spots, np.full(len(spots), level + height)])[None]
        down = np.broadcast_to([0.0, 0.0, -1.0], origins.shape)
        return run.sim._scene.cast(NO_BODIES, origins, down, np.inf)[0] - height

    x, y = np.meshgrid(
        *(np.linspace(a, b, int(700 * (b - a) / (high - low).max()) + 2) for a, b in zip(low, high, strict=True))
    )
    spots = np.column_stack([x.ravel(), y.ravel()])
    depth = drop(spots, 500.0)
    afloat = [seat for seat in run.seats if medium_of(seat.vehicle._body) in ("underwater", "surface")]
    if any(len(track := _track(seat)) and (drop(track, 500.0) < -1.0).any() for seat in afloat):
        # A vehicle has been under a roof or a bridge, which the view from under the surface sees past.
        under = drop(spots, -0.5)
        depth = np.where(np.isfinite(under) & (depth < -1.0), under, depth)
    return x, y, np.where(np.isfinite(depth), depth, np.nan).reshape(x.shape)


def _draw_ground(axes: Any, x: Array, y: Array, depth: Array) -> None:
    wet, dry = depth > 0, depth <= 0
    deep, high = Normalize(0.0, depth[wet].max(initial=0.1)), Normalize(0.0, -depth[dry].min(initial=-3.0))
    colors = np.where(wet[..., None], _DEEP(deep(depth)), _HIGH(high(-depth)))[..., :3]
    heights = -np.nan_to_num(depth)[::-1]
    relief = LightSource(315, 45).hillshade(heights, 2.0, x[0, 1] - x[0, 0], y[1, 0] - y[0, 0])[::-1]
    shaded = np.clip(colors * (1.0 + 0.9 * (relief - np.median(relief)))[..., None], 0, 1)
    axes.imshow(np.dstack([shaded, wet | dry]), origin="lower", extent=(x.min(), x.max(), y.min(), y.max()))
    # One scale, for whichever there is more of. A buoy in open water is no reason for either.
    if wet.mean() > max(dry.mean() / 2, 0.05):
        axes.figure.colorbar(ScalarMappable(deep, _DEEP), ax=axes, label="Depth (m)", shrink=0.7).ax.invert_yaxis()
    elif dry.mean() > 0.2:
        axes.figure.colorbar(ScalarMappable(high, _HIGH), ax=axes, label="Height (m)", shrink=0.7)


def _outline(prop: Landmark) -> Array:
    return transform_points(prop.pose, np.array([[-1, -1, 0], [-1, 1, 0], [1, -1, 0], [1, 1, 0]]) * prop.size / 2)[
        :, :2
    ]


def _draw_prop(axes: Any, prop: Landmark, solids: list[Solid], named: bool) -> None:
    """From above, in its own colours, with an edge so that thin things show."""
    if light := [each for each in solids if len(each.transforms) * len(each.mesh.faces) < 20_000]:
        mesh = join([solid.as_one_mesh() for solid in light])
        order = np.argsort(mesh.corners[..., 2].max(axis=1))
        colors, faces = np.clip(mesh.corner_colors[order, 0], 0, 1) ** (1 / 2.2), mesh.corners[order, :, :2]
        axes.add_collection(PolyCollection(faces, color=_INK, linewidth=2.6, joinstyle="round"))
        axes.add_collection(PolyCollection(faces, color=colors, linewidth=1.6, joinstyle="round"))
    if named:
        spot = transform_points(prop.pose, [0.45 * prop.size[0], 0, 0])[:2]
        axes.annotate(prop.name, spot, (7, 7), textcoords="offset points", fontsize=9, path_effects=_OUTLINED)


def _track(seat: Seat) -> Array:
    log = seat.history.columns()
    return np.column_stack([log["x"], log["y"]])


def _draw_route(axes: Any, seat: Seat, color: str) -> None:
    """The legs that cross-track error is measured from, and each waypoint's number among the vehicle's tasks."""
    before = np.array(seat.vehicle._spec.position)
    for number, standing in enumerate(seat.standings, start=1):
        if (target := standing.target) is None:
            continue
        if standing.task.type == "reach":
            axes.plot(*np.array([before, target]).T[:2], color=color, dashes=(5, 4), gapcolor=_INK, linewidth=0.9)
            edge = COLLISION if standing.done_at is None else color
            axes.add_patch(Circle(target[:2], standing.task.tolerance, facecolor=(edge, 0.3), edgecolor=edge))
            if len(seat.standings) <= _MOST_NAMED:
                keys = {"textcoords": "offset points", "fontsize": 9, "weight": "bold", "path_effects": _OUTLINED}
                axes.annotate(str(number), target[:2], (-13, 6), **keys)
        before = target


def _draw_track(axes: Any, run: Run, seat: Seat, color: str, named: bool) -> None:
    log, track = seat.history.columns(), _track(seat)
    for fault in faults_of(run, seat):
        during = (log["time"] >= fault.start) & (log["time"] <= (fault.end or np.inf))
        if during.any():
            axes.plot(*track[during].T, color=FAULT, linewidth=8, alpha=0.8, label="during a fault", zorder=1.9)
    axes.plot(*track.T, color=color, label=seat.vehicle.name if named else None, **_edged(1.5))
    axes.plot(*track[:1].T, "o", color=color, markeredgecolor=_INK, markersize=6)
    if np.isfinite(log["estimated_x"]).any():
        axes.plot(log["estimated_x"], log["estimated_y"], ":", color="#00b377", linewidth=1.4, label="as estimated")
    if len(knocks := track[1:][np.diff(log["collisions"]) > 0]):
        axes.plot(*knocks.T, "X", color=COLLISION, markeredgecolor="white", markersize=9, label="collision", zorder=3)


def _view(run: Run, props: list[Landmark]) -> tuple[Array, Array]:
    """The middle and half the size of a box round the tracks, the tasks and the props near them."""
    spots = [np.zeros((0, 2)), *map(_track, run.seats)]
    for standing in run.referee.standings:
        spots += [] if standing.target is None else [standing.target[None, :2]]
        spots += [] if standing.prop is None else [_outline(standing.prop)]
    points, outlines = np.concatenate(spots), [_outline(each) for each in props]
    if len(points):
        reach = max(np.ptp(points, axis=0).max() / 2, 15.0)
        low, high = points.min(axis=0) - reach, points.max(axis=0) + reach
        outlines = [each for each in outlines if (each > low).all() and (each < high).all()]
    points = np.concatenate([points, *outlines]) if len(points) or outlines else np.zeros((1, 2))
    half = 0.56 * np.ptp(points, axis=0) + 4.0
    return (points.min(axis=0) + points.max(axis=0)) / 2, np.maximum(half, half[::-1] * [1.2, 0.55])


def _stays_within(run: Run, box: Array) -> bool:
    return all(((track >= box[0]) & (track <= box[1])).all() for track in map(_track, run.seats))


def chart(run: Run) -> bytes:
    landmarks = run.sim._prepared.landmarks.values()
    props = [(each, read_solids(each.prim, each.name)) for each in landmarks]
    props = [(prop, solids) for prop, solids in props if not any(each.label == "terrain" for each in solids)]
    middle, half = _view(run, [prop for prop, _ in props])
    rooms = run.sim._prepared.rooms
    if indoors := bool(rooms) and _stays_within(run, building := bounds_of(rooms)[:, :2]):
        middle, half = building.mean(axis=0), np.ptp(building, axis=0) / 2 + 0.3
    (west, south), (east, north) = middle - half, middle + half

    figure = Figure(figsize=(10, 8.2 * half[1] / half[0] + 0.9), layout="constrained")
    axes = figure.subplots()
    if not indoors:
        axes.set_facecolor("#5d9cc0")
        x, y, depth = _sound(run, middle - half, middle + half)
        if np.isfinite(depth).any():
            _draw_ground(axes, x, y, depth)
    if rooms:
        draw_plan(axes, run, _OUTLINED)
    for prop, solids in props:
        _draw_prop(axes, prop, solids, named=len(props) <= _MOST_NAMED)
    for index, seat in enumerate(run.seats):
        _draw_route(axes, seat, color := _TRACKS[index % len(_TRACKS)])
        _draw_track(axes, run, seat, color, named=index < len(_TRACKS))
    for leaky in (each.prop for each in run.referee.standings if each.prop and "leak" in each.prop.fittings):
        axes.plot(*leaky.focus[:2], "o", ms=13, mfc="none", color=_MARK, markeredgewidth=2, label="leak", zorder=3)
    marks = np.reshape([each.marked for each in run.referee.standings if each.marked is not None], (-1, 3))
    if len(marks):
        axes.plot(marks[:, 0], marks[:, 1], "x", color=_MARK, markeredgewidth=2, label="mark", zorder=3)
    axes.set(xlabel="East (m)", ylabel="North (m)", xlim=(west, east), ylim=(south, north), aspect="equal")
    axes.ticklabel_format(useOffset=False)

    names = [seat.vehicle.name for seat in run.seats]
    keys = {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    if any(each.task.type == "reach" for each in run.referee.standings):
        keys["route and waypoints"] = Line2D([], [], color=_INK, dashes=(5, 4), linewidth=0.9, marker="o", mfc="white")
    if labels := sorted(keys, key=lambda label: label not in names):
        figure.legend([keys[each] for each in labels], labels, loc="outside lower center", ncols=5, frameon=False)
    return png(figure)
