"""What a forward-looking fan's echoes say about obstacles and gates."""

import itertools

import numpy as np

from halocline._frames import Array

_DETOURS = np.radians([0, 15, -15, 30, -30, 45, -45, 60, -60, 80, -80])


def clear_heading(obstacles: Array, heading: float, distance: float, half_width: float) -> float | None:
    """The heading nearest the wanted one with a free lane. Obstacles are x and y from the vehicle."""
    headings = heading + _DETOURS
    along = obstacles[:, :1] * np.cos(headings) + obstacles[:, 1:] * np.sin(headings)
    across = obstacles[:, 1:] * np.cos(headings) - obstacles[:, :1] * np.sin(headings)
    free = ~((along > 0) & (along < distance) & (np.abs(across) < half_width)).any(axis=0)
    return float(headings[free.argmax()]) if free.any() else None


def clusters(points: Array) -> list[Array]:
    """Runs of neighbouring echoes, from points in the order of their beams."""
    breaks = np.flatnonzero(np.linalg.norm(np.diff(points, axis=0), axis=1) > 0.35) + 1
    return [run for run in np.split(points, breaks) if len(run)]


def find_gate(points: Array, center: Array, axis: Array, span: float) -> tuple[Array, Array] | None:
    """The middle and the axis of two posts `span` apart, near where the gate is expected."""
    nearby = points[np.linalg.norm(points - center, axis=1) < span / 2 + 3.5]
    posts = [run.mean(axis=0) for run in clusters(nearby) if np.ptp(run, axis=0).max() < 0.5]
    found = []
    for one, other in itertools.combinations(posts, 2):
        gap = float(np.linalg.norm(other - one))
        normal = np.array([other[1] - one[1], one[0] - other[0]]) / gap
        if abs(gap - span) < 0.3 and abs(normal @ axis) > 0.8:
            found.append(((one + other) / 2, normal * np.sign(normal @ axis)))
    return min(found, key=lambda gate: float(np.linalg.norm(gate[0] - center)), default=None)
