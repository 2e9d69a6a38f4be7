"""Choose where a view is taken from: in free space, and near enough to something for the water to show it."""

from dataclasses import dataclass

import numpy as np

from halocline._datasets.annotating import contrasts_in, shown_in, strays
from halocline._datasets.conditions import Conditions
from halocline._datasets.photographs import Moment, Truth
from halocline._datasets.scenes import Scene
from halocline._datasets.space import EVERYWHERE
from halocline._datasets.targets import Target
from halocline._frames import Array, matrix_from_rpy

_AIMED_TRIES, _TRIES = 16, 32
_CANDIDATES = 48
_CLEARLY = 0.5
"""The share of the limit of sight within which a target is put."""
_FILLING = (0.12, 0.6)
"""How much of the picture's width a target is to span."""
_OFF_CENTER = 0.55
"""How far towards the picture's edge it may lie."""
_FEWEST_PIXELS = 3
"""That must show it in the glance."""
_CLEAR_OUTLINE, _SOME_DETAIL = 8, 4
"""In the levels of the glance."""
_NEARBY = 32
"""Of the places in free space."""


@dataclass(frozen=True)
class Viewpoint:
    moment: Moment
    rpy: Array
    aim: Array
    """The point that it was aimed by."""


def choose_viewpoint(conditions: Conditions, random: np.random.Generator) -> Viewpoint:
    """The first that has no fault; failing that, the one with the least."""
    scene, best = conditions.scene, None
    aimed = random.random() < scene.settings.view.aimed and bool(scene.targets)
    for attempt in range(_TRIES):
        target = scene.targets.draw(random) if aimed and attempt < _AIMED_TRIES else _scenery(scene, random)
        if (found := _facing(target, conditions, random)) is None:
            continue
        if not (faults := _faults(found.moment, target)):
            return found
        best = min(best or (faults, found), (faults, found), key=lambda each: each[0])
    if best:
        return best[1]
    view, position = scene.settings.view, scene.space.spots[random.integers(len(scene.space.spots))]
    rpy = np.radians([random.uniform(*view.roll_deg), random.uniform(*view.pitch_deg), random.uniform(0, 360)])
    moment = Moment(conditions, position, matrix_from_rpy(rpy), conditions.is_lit(position[2]))
    return Viewpoint(moment, rpy, position + moment.rotation[:, 0] * view.distance[1])


def _scenery(scene: Scene, random: np.random.Generator) -> Target:
    """A point on whatever is near some place in free space, or else that place."""
    space, spots = scene.space, scene.space.spots
    if scene.targets:
        # Most of a world may be a bare plain, far from the ground that its objects are seen against.
        away = np.linalg.norm(spots - scene.targets.draw(random).point, axis=1)
        spots = spots[np.argsort(away, kind="stable")[:_NEARBY]]
    spot, ways = spots[random.integers(len(spots))], random.normal([0, 0, -0.5], 1.0, (8, 3))
    ways /= np.linalg.norm(ways, axis=1, keepdims=True)
    distances = space.cast(spot, ways)
    point = spot + ways[first := (distances < 8.0).argmax()] * (distances[first] if distances[first] < 8.0 else 0.0)
    return Target(0, point, point, np.inf)


def _facing(target: Target, conditions: Conditions, random: np.random.Generator) -> Viewpoint | None:
    scene, lens = conditions.scene, conditions.lens
    view, space, slopes = scene.settings.view, scene.space, np.array([lens.width, lens.height]) / (2 * lens.fx)
    far = float(np.clip(_CLEARLY * conditions.sight, *view.distance))
    wanted = target.size / (2 * slopes[0] * np.exp(random.uniform(*np.log(_FILLING))))
    wanted = np.clip(min(wanted, far * random.uniform(0.45, 1.0)), view.distance[0], far)
    # The later ones are nearer, for a room that is too small for the first.
    distances = np.maximum(wanted * np.linspace(1.0, 0.4, _CANDIDATES), view.distance[0])
    aim = target.center if target.size < 1.5 * wanted else target.point

    least, most = np.radians([view.roll_deg, view.pitch_deg, (0.0, 360.0)]).T
    angles = random.uniform(least, most, (_CANDIDATES, 3))
    rotations = np.array([matrix_from_rpy(each) for each in angles])
    lines = np.column_stack([np.ones(_CANDIDATES), random.uniform(-1, 1, (_CANDIDATES, 2)) * slopes * _OFF_CENTER])
    lines *= (distances / np.linalg.norm(lines, axis=1))[:, None]
    positions = (aim - np.einsum("kij,kj->ki", rotations, lines)).round(4)
    good = space.holds(positions) & space.in_sight(positions, target.point, min(target.size, 0.3 * wanted))
    # The right eye is tried whether or not it is wanted, so that the outputs have no say in the views.
    others = positions - rotations[:, :, 1] * scene.settings.camera.baseline
    good &= space.in_sight(positions, others, -0.05) & space.in_medium(others, 0.05)
    if not good.any():
        return None
    first = good.argmax()
    moment = Moment(conditions, positions[first], rotations[first], conditions.is_lit(positions[first, 2]))
    return Viewpoint(moment, angles[first], aim)


def _is_blank(glance: Truth) -> bool:
    """The water's own shading is smooth, so it has next to no second difference."""
    return bool(np.quantile(np.abs(np.diff(glance.plain, 2, axis=1)).max(axis=-1), 0.9) < _SOME_DETAIL)


def _faults(moment: Moment, target: Target) -> int:
    """0 for none, and more for worse ones."""
    scene, glance = moment.conditions.scene, moment.glance
    view, shown = scene.settings.view, shown_in(moment, glance)
    # An animal may be where the fixed solids leave room.
    touching = bool(glance.depth.min() < 0.5 * view.clearance)
    blocked = bool(np.mean(glance.depth < 0.6 * view.distance[0]) > 0.3)
    if target.number:
        missed = (shown.evident & (shown.things == target.number)).sum() < _FEWEST_PIXELS
        missed |= contrasts_in(glance, shown).get(target.number, 255) < _CLEAR_OUTLINE
    else:
        missed = scene.space.has_floor and (shown.evident.mean() < 0.2 or _is_blank(glance))
    faults = int(missed) + 2 * blocked + 4 * touching
    if scene.ground == EVERYWHERE:
        return faults
    if strays(moment, glance, shown):
        return faults + 8
    if faults:
        return faults
    # A glance can miss a sliver of an object that the whole picture shows.
    truth = moment.photograph(0)[1]
    return 8 * strays(moment, truth, shown_in(moment, truth, scene.settings.labels.hide_murk))
