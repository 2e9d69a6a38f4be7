"""A view that goes on for several frames: the camera swims from its viewpoint, and steers clear of what is ahead."""

from dataclasses import replace

import numpy as np

from halocline._datasets.photographs import Moment
from halocline._datasets.viewpoints import Viewpoint, shows_other_split
from halocline._frames import Array, matrix_from_rpy, wrap_angle

_TURNS = np.radians([0, 20, -20, 40, -40, 65, -65, 90, -90, 130, -130, 180])
"""From the course that it wants, in the order that they are tried."""
_LOOKOUT = (0.3, 0.65, 1.0)
"""How far ahead a course must be free, in steps of the way there."""
_FASTEST_TURN = np.radians(35.0)
"""[rad/s]"""


def follow(start: Viewpoint, random: np.random.Generator) -> list[Moment]:
    """An `orbit` goes round its target and faces it. Going `ahead`, it faces its course and keeps its height."""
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
        # On a copy, so that the path does not keep the picture.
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
    """NaN with nothing beneath."""
    drop = start.moment.conditions.scene.space.cast(position[None], np.array([0.0, 0.0, -1.0]))[0]
    return float(drop) if np.isfinite(drop) else np.nan
