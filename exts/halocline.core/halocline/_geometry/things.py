"""The countable objects of a scene: vehicles, props, labelled prims and scattered instances."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from halocline._frames import Array, transform_points
from halocline._geometry.mesh import Indices
from halocline._geometry.solids import Solid


@dataclass(frozen=True)
class Thing:
    """With the smallest box that holds it and lies along its own axes."""

    name: str
    label: str
    center: Array
    """In the world or, for a moving body, in its own frame."""
    rotation: Array
    size: Array


def _boxed(name: str, label: str, points: Array, rotation: Array) -> Thing:
    along = np.einsum("pi,ij->pj", points, rotation)
    low, high = along.min(axis=0), along.max(axis=0)
    return Thing(name, label, rotation @ (low + high) / 2, rotation, high - low)


class Things:
    """Numbered from 1, the moving bodies first. 0 is whatever is no object, such as the terrain."""

    def __init__(self, solids: Sequence[Solid], moving: dict[str, Solid]) -> None:
        self._solids, self._moving = solids, list(moving.items())
        self._known: dict[int, Thing] = {}
        self._owners = np.concatenate([solid.owned for solid in solids]) if solids else None
        self._starts = np.cumsum([0, *(len(solid.transforms) for solid in solids)])
        self._numbers = np.zeros(self._starts[-1], dtype=np.int32)
        if self._owners is not None and (owned := self._owners["name"] != "").any():
            # The parts of one object share its name and its frame.
            _, names = np.unique(self._owners["name"][owned], return_inverse=True)
            keys = np.column_stack([names, self._owners["frame"][owned].reshape(-1, 16)])
            order = np.lexsort(keys.T[::-1])
            is_new = np.append(True, (keys[order[1:]] != keys[order[:-1]]).any(axis=1))
            self._numbers[np.flatnonzero(owned)[order]] = len(moving) + np.cumsum(is_new)

    @property
    def solids(self) -> Sequence[Solid]:
        """The fixed ones."""
        return self._solids

    @property
    def count(self) -> int:
        return max(int(self._numbers.max(initial=0)), len(self._moving))

    @property
    def numbers(self) -> list[Indices]:
        """For each solid, the thing that each of its copies is part of."""
        return np.split(self._numbers, self._starts[1:])[:-1]

    @cached_property
    def _order(self) -> tuple[Indices, Indices]:
        order = np.argsort(self._numbers, kind="stable")
        return order, self._numbers[order]

    def __getitem__(self, number: int) -> Thing:
        if number not in self._known:
            self._known[number] = self._measure(number)
        return self._known[number]

    def _measure(self, number: int) -> Thing:
        if number <= len(self._moving):
            name, body = self._moving[number - 1]
            return _boxed(name, body.label, body.mesh.points, np.eye(3))
        assert self._owners is not None
        order, ordered = self._order
        copies = order[np.searchsorted(ordered, number) : np.searchsorted(ordered, number, "right")]
        solids = np.searchsorted(self._starts, copies, "right") - 1
        points = [
            transform_points(self._solids[solid].transforms[copy], self._solids[solid].mesh.points)
            for solid, copy in zip(solids, copies - self._starts[solids], strict=True)
        ]
        owner = self._owners[copies[0]]
        left, _, right = np.linalg.svd(owner["frame"][:3, :3])
        rotation = left @ right * [1.0, 1.0, np.sign(np.linalg.det(left @ right))]
        return _boxed(owner["name"], self._solids[solids[0]].label, np.concatenate(points), rotation)
