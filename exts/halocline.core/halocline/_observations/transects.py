"""Transect layout: each tape's polyline, and linear referencing of observations known only by a distance along it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from halocline._frames import Array
from halocline._observations.reader import Observation
from halocline._spec.observations import Notes
from halocline._spec.schema import describe

_END_TOLERANCE = 0.01
"""The fraction of its length by which a distance may pass the end of a tape, for positions that were rounded."""
_MAX_WIDTH = 20.0
"""The largest width of a belt transect, including the errors of its fixes [m]."""


@dataclass(frozen=True)
class Tape:
    notes: Notes
    corners: Array
    """World x and y, shape (n, 2)."""
    distances: Array
    """The tape's reading at each corner [m]."""

    def at(self, distances: Array | float) -> Array:
        return np.stack([np.interp(distances, self.distances, axis) for axis in self.corners.T], axis=-1)


@dataclass(frozen=True)
class LocatedPoint:
    entry: Observation
    xy: Array
    """Shape (2,); NaN until it is laid out."""


def lay_out_transects(
    entries: Sequence[Observation], positions: Sequence[Array]
) -> tuple[list[LocatedPoint], list[Tape]]:
    """Locate the points and build the transects' tapes. `positions` has the world x and y of each entry's fixes.

    Rows share a transect only within one file; a transect's line serves every file.
    """
    lines: dict[str, Tape] = {}
    located: list[LocatedPoint] = []
    for entry, points in zip(entries, positions, strict=True):
        if not entry.is_line:
            located.append(LocatedPoint(entry, points[0] if len(points) else np.full(2, np.nan)))
            continue
        name = entry.transect or entry.notes.title or f"Transect {len(lines) + 1}"
        tape = _make_tape(replace(entry.notes, title=entry.notes.title or name), points)
        if not tape.distances[-1]:
            entry.place.fail("is a line of no length.")
        if not np.array_equal(lines.setdefault(name.casefold(), tape).corners, tape.corners):
            entry.place.fail(f"gives another line to the transect {describe(name)}. Each needs a name of its own.")

    groups: dict[tuple[str, str], list[int]] = {}
    for index, point in enumerate(located):
        if point.entry.transect:
            groups.setdefault((point.entry.place.source, point.entry.transect.casefold()), []).append(index)
    tapes = list(lines.values())
    for (_, name), indices in groups.items():
        members = [located[index] for index in indices]
        own = [member for member in members if member.entry.fixes]
        distances = {member.entry.distance or 0.0 for member in members}
        # Field sheets often repeat the tape's start in every row.
        one_start = len({tuple(member.xy) for member in own}) == 1 and len(distances) > 1
        found = lines.get(name) or (_tape_from_bearing(members, own) if one_start else _tape_through(members, own))
        if found is None:
            continue
        tapes += [] if name in lines else [found]
        for index, member in zip(indices, members, strict=True):
            entry = replace(member.entry, transect=found.notes.title)
            located[index] = LocatedPoint(
                entry,
                _point_on(found, entry)
                if not entry.fixes or (one_start and len(own) > 1 and entry.distance)
                else member.xy,
            )
    return located, tapes


def _make_tape(notes: Notes, points: Array) -> Tape:
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    return Tape(notes, points[np.r_[True, steps > 0]], np.r_[0.0, np.cumsum(steps[steps > 0])])


def _tape_from_bearing(members: list[LocatedPoint], own: list[LocatedPoint]) -> Tape:
    first = own[0].entry
    bearings = {member.entry.bearing_deg for member in members} - {None}
    if len(bearings) != 1:
        lack = "more than one bearing" if bearings else "no bearing. Add a bearing column, or the position of its end"
        first.place.fail(f"gives the only position on the transect {describe(first.transect)}, which has {lack}.")
    start = (first.distance or 0.0) if len(own) == 1 else 0.0
    marks = np.array([0.0, max(member.entry.distance or 0.0 for member in members)])
    angle = np.radians(bearings.pop() or 0.0)
    return Tape(Notes(first.transect), own[0].xy + np.outer(marks - start, [np.sin(angle), np.cos(angle)]), marks)


def _tape_through(members: list[LocatedPoint], own: list[LocatedPoint]) -> Tape | None:
    """The tape through the known positions. If each has its distance too, the tape is stretched to fit them."""
    first = members[0].entry
    if all(member.entry.distance is not None for member in own):
        own = sorted(own, key=lambda member: member.entry.distance or 0.0)
    tape = _make_tape(Notes(first.transect), np.reshape([member.xy for member in own], (-1, 2))) if own else None
    if tape is None or not tape.distances[-1]:
        for entry in (member.entry for member in members if not member.entry.fixes):
            cure = "Give the positions of its ends, its start and a bearing, or a LineString of that name."
            entry.place.fail(f"is on the transect {describe(entry.transect)}, whose line is not known. {cure}")
        return None
    if any(member.entry.distance is None for member in own):
        return tape
    for before, after in pairwise(own):
        if before.entry.distance == after.entry.distance and np.linalg.norm(after.xy - before.xy) > _MAX_WIDTH:
            cure = "If there are two transects, give each a name of its own."
            after.entry.place.fail(
                f"is far from {before.entry.place.keys}, at the same distance along the tape. {cure}"
            )
    marks, firsts = np.unique([member.entry.distance or 0.0 for member in own], return_index=True)
    return Tape(tape.notes, np.array([own[index].xy for index in firsts]), marks) if len(marks) > 1 else tape


def _point_on(tape: Tape, entry: Observation) -> Array:
    distance, (start, end) = entry.distance or 0.0, tape.distances[[0, -1]]
    if abs(distance - np.clip(distance, start, end)) > _END_TOLERANCE * (end - start):
        cure = "To stretch a tape between two positions, give each in a row with its distance."
        span = f"{describe(entry.transect)}, which runs from {start:.4g} to {end:.4g} m"
        entry.place.fail(f"is {distance:g} m along the transect {span}. {cure}")
    return tape.at(distance)
