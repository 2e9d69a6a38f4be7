"""Camera pose sampling: rejection sampling of viewpoints, and obstacle-avoiding paths for views of several frames.

A viewpoint is in free space, at the distance sampled for it, and has its target labelled. A value that must be uniform
is sampled once, and the search varies the rest. Resampling it at each try would favour the easy, near values.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from halocline._datasets.annotations import contrasts_in, labelled_in, shown_in, strays
from halocline._datasets.capture import Moment, Truth
from halocline._datasets.domain_randomization import Conditions, clearer_waters, draw_conditions, hardest
from halocline._datasets.free_space import EVERYWHERE
from halocline._datasets.scenes import Scene
from halocline._datasets.targets import Target
from halocline._errors import InputError
from halocline._frames import Array, matrix_from_rpy, wrap_angle

_AUTO_DISTANCE = (0.8, 8.0)
"""The range used when `view.distance` is not given [m]."""
_PICTURES, _PICTURES_IF_REQUIRED, _PICTURES_IN_MURK = 32, 256, 6
"""Poses rendered: by default, before the settings are refused, and before a clearer water is tried."""
_TRIES_A_PICTURE = 8
_TRIES_AT_ONE_PITCH = 12
_CANDIDATES = 48
_CLEARLY = 0.5
"""The fraction of the visual range within which a target is put, when `view.distance` is not given."""
_FILLING = (0.12, 0.6)
"""The fraction of the image's width that it then spans."""
_OFF_CENTER = 0.55
"""How far towards the image's edge it may lie."""
_FEWEST_PIXELS = 3
"""Pixels that must show the target in the preview, unless it is small."""
_SMALL = 8
"""A target narrower than this in the preview is small [px]."""
_CLEAR_OUTLINE, _SOME_DETAIL = 8, 4
"""In 8-bit levels of the preview."""
_NEARBY = 32
"""How many of the nearest free points a scenery view chooses from."""
_FALLBACK_TRIES = 256


@dataclass(frozen=True)
class Viewpoint:
    moment: Moment
    rpy: Array
    aim: Array
    """The look-at point."""
    target: int = 0
    """The id of the labelled object at that point; 0 for none."""


def choose_viewpoint(conditions: Conditions, random: np.random.Generator, key: int) -> Viewpoint:
    """`key` seeds the image noise."""
    view = conditions.scene.settings.view
    aimed = random.random() < view.aimed
    search = _Search(random, key, random.uniform(*view.distance) if view.distance else None)
    if aimed and (found := search.aimed(conditions)):
        return found
    return search.unaimed(conditions)


def check_view_settings(scene: Scene, random: np.random.Generator) -> None:
    """Refuse a `view.distance` at either limit of which this scene shows no target in its worst-case conditions."""
    view = scene.settings.view
    if view.aimed and (view.distance or view.aimed == 1):
        conditions = hardest(draw_conditions(scene, random))
        for distance in sorted(set(view.distance), reverse=True) if view.distance else [None]:
            _Search(random, 0, distance).aimed(conditions)


@dataclass
class _Search:
    random: np.random.Generator
    key: int
    distance: float | None
    """None derives it from the target's size and the water's clarity."""
    has_large_target: bool = False
    has_pose: bool = False
    """With `has_large_target`, how far any try got, for the error message."""

    def aimed(self, conditions: Conditions) -> Viewpoint | None:
        """A view of a target. None only if the settings do not require one."""
        scene, view = conditions.scene, conditions.scene.settings.view
        if not scene.targets:
            if view.aimed == 1:
                raise InputError(
                    f"view.aimed is 1, but scene {scene.name} has no labelled object to look at. "
                    "Lower view.aimed, or check objects.count, labels.classes, view.area and view.medium."
                )
            return None
        is_required = self.distance is not None or view.aimed == 1
        *murkier, clearest = clearer_waters(conditions) if is_required else [conditions]
        for each in (each for each in murkier if self._is_in_sight(each)):
            if found := self.select_best(self.sample_poses(each, True, _PICTURES_IN_MURK)):
                return found
        if self._is_in_sight(clearest):
            poses = self.sample_poses(clearest, True, _PICTURES_IF_REQUIRED if is_required else _PICTURES)
            for _ in range(_PICTURES_IF_REQUIRED // _PICTURES):
                if found := self.select_best(islice(poses, _PICTURES)):
                    return found
        if is_required:
            raise InputError(self._refusal(clearest))
        return None

    def unaimed(self, conditions: Conditions) -> Viewpoint:
        for search in (self, replace(self, distance=None))[: 2 if self.distance else 1]:
            if found := search.select_best(search.sample_poses(conditions, False, _PICTURES)):
                return found
        # With a spatial split, most poses may show another split's area.
        closer = replace(self, distance=None).sample_poses(conditions, False, _FALLBACK_TRIES)
        others = (found for found, _ in closer) if conditions.scene.ground != EVERYWHERE else ()
        for found in chain(others, self._poses_anywhere(conditions)):
            if not shows_other_split(found.moment):
                return found
        raise InputError(
            f"no view was found in scene {conditions.scene.name} that shows only its own split's ground. "
            "Give view.pitch_deg a steeper span or that split a larger share, or set splits.by to seed."
        )

    def _poses_anywhere(self, conditions: Conditions) -> Iterator[Viewpoint]:
        """Poses in free space, facing in any direction."""
        view, spots, random = conditions.scene.settings.view, conditions.scene.space.spots, self.random
        for _ in range(_FALLBACK_TRIES):
            position = spots[random.integers(len(spots))]
            rpy = np.radians([random.uniform(*view.roll_deg), random.uniform(*view.pitch_deg), random.uniform(0, 360)])
            moment = Moment(conditions, position, matrix_from_rpy(rpy), conditions.is_lit(position[2]), key=self.key)
            aim = position + moment.rotation[:, 0] * (self.distance or _AUTO_DISTANCE[1])
            yield Viewpoint(moment, rpy, aim)

    def _is_in_sight(self, conditions: Conditions) -> bool:
        return (self.distance or 0.0) <= conditions.sight or not conditions.scene.settings.labels.hide_murk

    def select_best(self, poses: Iterator[tuple[Viewpoint, Target]]) -> Viewpoint | None:
        """Of the poses that show their target, the first with no penalty, or else the one with the lowest."""
        best: tuple[int, Viewpoint] | None = None
        for found, target in poses:
            if target.number and not self._may_show(found, target):
                continue
            faults = _faults(found)
            if best and faults >= best[0]:
                continue
            if target.number and not _is_labelled(found):
                continue
            if shows_other_split(found.moment):
                continue
            if not faults:
                return found
            best = faults, found
        return best[1] if best else None

    def _may_show(self, found: Viewpoint, target: Target) -> bool:
        """A cheap test before the full image is rendered."""
        glance, rules = found.moment.glance, found.moment.conditions.scene.settings.labels
        if self.distance and target.size * glance.lens.fx / self.distance < _SMALL:
            return True
        shown = shown_in(found.moment, glance, rules.hide_murk)
        if (shown.evident & (shown.things == target.number)).sum() < (1 if self.distance else _FEWEST_PIXELS):
            return False
        return bool(self.distance) or contrasts_in(glance, shown).get(target.number, 255) >= min(
            _CLEAR_OUTLINE, 2 * rules.min_contrast
        )

    def sample_poses(self, conditions: Conditions, aimed: bool, count: int) -> Iterator[tuple[Viewpoint, Target]]:
        """Up to `count` poses in free space with a line of sight to a target."""
        scene, random = conditions.scene, self.random
        pitch = random.uniform(*scene.settings.view.pitch_deg)
        for attempt in range(count * _TRIES_A_PICTURE):
            target = scene.targets.draw(random) if aimed else _scenery(scene, random)
            # No object covers more than the disc round its bounding box.
            disc = np.pi / 4 * (target.size * conditions.lens.fx / self.distance) ** 2 if self.distance else np.inf
            if disc < scene.settings.labels.min_pixels:
                continue
            self.has_large_target = True
            if found := self._facing(target, conditions, pitch if attempt < _TRIES_AT_ONE_PITCH else None):
                self.has_pose = True
                yield found, target
                if not (count := count - 1):
                    return

    def _facing(self, target: Target, conditions: Conditions, pitch: float | None) -> Viewpoint | None:
        scene, lens, random = conditions.scene, conditions.lens, self.random
        view, space, slopes = scene.settings.view, scene.space, np.array([lens.width, lens.height]) / (2 * lens.fx)
        distances = np.full(_CANDIDATES, self.distance) if self.distance else _suited(target, conditions, random)
        aim = target.center if target.size < 1.5 * distances[0] else target.point

        least, most = np.radians([view.roll_deg, view.pitch_deg if pitch is None else (pitch, pitch), (0.0, 360.0)]).T
        angles = random.uniform(least, most, (_CANDIDATES, 3))
        rotations = np.array([matrix_from_rpy(each) for each in angles])
        lines = np.column_stack([np.ones(_CANDIDATES), random.uniform(-1, 1, (_CANDIDATES, 2)) * slopes * _OFF_CENTER])
        lines *= (distances / np.linalg.norm(lines, axis=1))[:, None]
        positions = (aim - np.einsum("kij,kj->ki", rotations, lines)).round(4)
        good = space.holds(positions) & space.in_sight(positions, target.point, min(target.size, 0.3 * distances[0]))
        # The right camera is always checked, so that the choice of outputs does not change the views.
        others = positions - rotations[:, :, 1] * scene.settings.camera.baseline
        good &= space.in_sight(positions, others, -0.05) & space.in_medium(others, 0.05)
        if not good.any():
            return None
        position, rotation = positions[first := good.argmax()], rotations[first]
        moment = Moment(conditions, position, rotation, conditions.is_lit(position[2]), key=self.key)
        return Viewpoint(moment, angles[first], aim, target.number)

    def _refusal(self, conditions: Conditions) -> str:
        scene, water, settings = conditions.scene, conditions.water, conditions.scene.settings
        murk = f"water of type {water.type} with turbidity {water.turbidity:g}"
        if not self._is_in_sight(conditions):
            cause = f"{murk} hides all beyond {conditions.sight:.1f} m"
            cure = "set a clearer water.type or water.turbidity"
        elif not self.has_large_target:
            cause = f"none covers {settings.labels.min_pixels} pixels from there"
            cure = "raise camera.width, or lower camera.fov_deg or labels.min_pixels"
        elif not self.has_pose:
            cause = "there is no room for a camera that faces one"
            cure = "check view.pitch_deg, view.clearance and view.area"
        else:
            cause = f"each is too small, too faint or hidden{f' in {murk}' if scene.space.is_wet else ''}"
            cause += ", or seen with another split's ground" * (scene.ground != EVERYWHERE)
            cure = "raise camera.width, set clearer water or more light, or lower labels.min_pixels or min_contrast"
        if self.distance is None:
            return (
                f"view.aimed is 1, but no object in scene {scene.name} can be labelled: {cause}. Lower it, or {cure}."
            )
        return (
            f"view.distance asks for {self.distance:.3g} m, at which no object in scene {scene.name} can be labelled: "
            f"{cause}. Change view.distance or leave it out, or {cure}."
        )


def _suited(target: Target, conditions: Conditions, random: np.random.Generator) -> Array:
    """A distance for each candidate, by the target's size and the water's clarity [m]."""
    far = min(max(_CLEARLY * conditions.sight, conditions.scene.space.clearance), _AUTO_DISTANCE[1])
    near, lens = min(_AUTO_DISTANCE[0], far), conditions.lens
    wanted = target.size * lens.fx / (lens.width * np.exp(random.uniform(*np.log(_FILLING))))
    wanted = min(wanted, far * random.uniform(0.45, 1.0))
    # The later ones are nearer, for a room that is too small for the first.
    return np.maximum(wanted * np.linspace(1.0, 0.4, _CANDIDATES), near)


def _scenery(scene: Scene, random: np.random.Generator) -> Target:
    """A surface point near a random free point, or else that free point."""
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


def _is_blank(glance: Truth) -> bool:
    """Whether the image has no detail. Open water is smooth, so its second difference is almost zero."""
    return bool(np.quantile(np.abs(np.diff(glance.plain, 2, axis=1)).max(axis=-1), 0.9) < _SOME_DETAIL)


def _is_labelled(found: Viewpoint) -> bool:
    truth, rules = found.moment.picture[1], found.moment.conditions.scene.settings.labels
    return found.target in labelled_in(truth, shown_in(found.moment, truth, rules.hide_murk), rules)


def _faults(found: Viewpoint) -> int:
    """A penalty for an empty, blocked or too close view, from its preview. 0 is best."""
    moment, glance, scene = found.moment, found.moment.glance, found.moment.conditions.scene
    shown, distance = shown_in(moment, glance), float(np.linalg.norm(found.aim - moment.position))
    # An animal may occupy space that is free of static solids.
    touching = bool(glance.depth.min() < 0.5 * scene.settings.view.clearance)
    blocked = bool(np.mean(glance.depth < 0.6 * min(distance, _AUTO_DISTANCE[0])) > 0.3)
    empty = not found.target and scene.space.has_floor and (shown.evident.mean() < 0.2 or _is_blank(glance))
    return int(empty) + 2 * blocked + 4 * touching


def shows_other_split(moment: Moment) -> bool:
    """Whether the image would leak another split's area. The preview is cheap, but can miss a sliver of an object."""
    scene = moment.conditions.scene
    if scene.ground == EVERYWHERE:
        return False
    if strays(moment, moment.glance, shown_in(moment, moment.glance)):
        return True
    truth = moment.picture[1]
    return strays(moment, truth, shown_in(moment, truth, scene.settings.labels.hide_murk))


_TURNS = np.radians([0, 20, -20, 40, -40, 65, -65, 90, -90, 130, -130, 180])
"""Offsets from the desired course, in the order that they are tried."""
_LOOKOUT = (0.3, 0.65, 1.0)
"""The points ahead that must be free, as fractions of the look-ahead distance."""
_FASTEST_TURN = np.radians(35.0)
"""[rad/s]"""


def follow(start: Viewpoint, random: np.random.Generator) -> list[Moment]:
    """A view's camera path: `orbit` circles and faces its target; `ahead` faces its course and holds its altitude."""
    first = start.moment
    space, path = first.conditions.scene.space, first.conditions.scene.settings.path
    dt, orbits = 1.0 / path.rate_hz, random.choice(path.kind) == "orbit"
    stride, side, sway = random.uniform(*path.speed) * dt, random.choice([-1.0, 1.0]), random.uniform(0, 2 * np.pi, 2)
    position, (roll, pitch, yaw) = first.position, start.rpy
    off_target, radius = yaw - _bearing(start.aim - position), np.linalg.norm((start.aim - position)[:2])
    course, altitude = yaw - off_target + side * np.pi / 2 if orbits else yaw, _altitude(start, position)
    view, moments = first.conditions.scene.settings.view, [first]
    limits = np.radians([view.roll_deg, view.pitch_deg]).T
    for step in range(1, path.frames):
        wanted = course + 0.1 * dt * np.sin(0.4 * step * dt + sway[0])
        if orbits:
            away = np.linalg.norm((start.aim - position)[:2])
            wanted = _bearing(start.aim - position) + side * (np.pi / 2 - np.clip(away - radius, -0.8, 0.8))
        ways = _ways(wanted + _TURNS)
        ahead = (position + np.multiply.outer(_LOOKOUT, ways) * max(1.0, 3 * stride)).reshape(-1, 3)
        clear = space.has_room(ahead) & space.in_sight(position, ahead)
        free = np.logical_and.reduce(clear.reshape(len(_LOOKOUT), -1))
        if orbits and not free[:5].any():
            side = -side
        turn = wrap_angle(wanted + _TURNS[free.argmax() if free.any() else -1] - course)
        course += np.clip(turn, -1, 1) * dt if orbits else np.clip(turn, -_FASTEST_TURN * dt, _FASTEST_TURN * dt)
        # It slows for a sharp turn, and goes level if it cannot follow the floor.
        level = position + _ways(np.array([course]))[0] * stride * max(np.cos(turn), 0.0)
        climb = (
            0.0 if orbits else np.clip(np.nan_to_num(altitude - _altitude(start, level)), -0.3 * stride, 0.5 * stride)
        )
        onward = np.array([level + np.array([0.0, 0.0, climb]), level]).round(4)
        if (good := space.has_room(onward) & space.in_sight(position, onward)).any():
            position = onward[good.argmax()]
        yaw = _bearing(start.aim - position) + off_target if orbits else course
        rocking = np.radians(1.5) * (np.sin(1.3 * step * dt + sway) - np.sin(sway))
        rotation = matrix_from_rpy((*np.clip(rocking + np.array([roll, pitch]), *limits), yaw))
        moment = replace(first, position=position, rotation=rotation, elapsed=step * dt)
        # On a copy, so that the path does not cache the image.
        if shows_other_split(replace(moment)):
            moment = replace(moments[-1], elapsed=step * dt)
            position, side = moment.position, -side
            course += np.pi * orbits
        moments.append(moment)
    return moments


def _bearing(line: Array) -> float:
    return float(np.arctan2(line[1], line[0]))


def _ways(courses: Array) -> Array:
    return np.column_stack([np.cos(courses), np.sin(courses), 0 * courses])


def _altitude(start: Viewpoint, position: Array) -> float:
    """Height over the floor; NaN with nothing beneath."""
    drop = start.moment.conditions.scene.space.cast(position[None], np.array([0.0, 0.0, -1.0]))[0]
    return float(drop) if np.isfinite(drop) else np.nan
