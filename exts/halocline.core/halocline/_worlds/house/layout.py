"""The layout of a room model: its finishes, its windows, and the poses of its furniture.

Its origin is the middle of its floor. Its walls are named S, E, N and W, as they face before it is turned.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from halocline._frames import Array, matrix_from_rpy, transform
from halocline._worlds.house.floor_plan import CELL, RoomSlot
from halocline._worlds.house.parts import Finish, Furniture

WALL = 0.08
"""Wall thickness. Each room has its own walls, inside its cells [m]."""
TRIM = 0.018
"""How far skirting, sills and door frames stand out of it [m]."""
FACING = {"S": 90.0, "E": 180.0, "N": 270.0, "W": 0.0}
"""Yaw that faces into the room from each wall [deg]."""


@dataclass(frozen=True)
class PlacedItem:
    piece: Furniture
    position: Array
    yaw_deg: float

    @property
    def pose(self) -> Array:
        return transform(self.position, matrix_from_rpy((0.0, 0.0, math.radians(self.yaw_deg))))


@dataclass(frozen=True)
class Flooring:
    finish: Finish
    size: tuple[float, float]
    """The size of a board or a tile. Boards, which are long, are staggered."""
    other: Finish | None = None
    """The finish of every second tile."""


def boards(wood: Finish) -> Flooring:
    return Flooring(wood, (1.25, 5 / 28))


def tiles(first: Finish, second: Finish | None = None, side: float = 0.5) -> Flooring:
    return Flooring(first, (side, side), second)


@dataclass(eq=False)
class RoomLayout:
    slot: RoomSlot
    """A slot that the room fits without rotation."""
    paint: Finish
    floor: Flooring
    dado: Finish | None = None
    """The lower part of the walls."""
    windows: list[tuple[str, float, float]] = field(default_factory=list)
    """The wall, the x or y of the middle, and the width."""
    furniture: list[PlacedItem] = field(default_factory=list)

    @property
    def size(self) -> tuple[float, float]:
        return CELL * len(self.slot.cells), CELL

    def by_wall(self, wall: str, along: float, out: float) -> tuple[float, float]:
        """The position that is `out` from a wall's face, at this x or y."""
        across = (self.size[wall in "SN"] / 2 - WALL - out) * (1 if wall in "NE" else -1)
        return (along, across) if wall in "SN" else (across, along)

    def put(self, piece: Furniture, x: float, y: float, yaw_deg: float = 0.0, z: float = 0.0) -> PlacedItem:
        self.furniture.append(PlacedItem(piece, np.array([x, y, z]), yaw_deg))
        return self.furniture[-1]

    def against(self, wall: str, along: float, piece: Furniture, z: float = 0.0, out: float = 0.0) -> PlacedItem:
        """Place a piece with its back to a wall. Given a `z`, it hangs there."""
        gap = 0.001 if z else TRIM + 0.004 + out
        return self.put(piece, *self.by_wall(wall, along, gap + piece.size[0] / 2), FACING[wall], z)

    def row(self, wall: str, start: float, *pieces: Furniture) -> list[PlacedItem]:
        """Place pieces side by side along a wall, towards the east or the north."""
        ends = start + np.cumsum([piece.size[1] + 0.003 for piece in pieces])
        return [self.against(wall, end - each.size[1] / 2, each) for end, each in zip(ends, pieces, strict=True)]

    def on(
        self, host: PlacedItem, piece: Furniture, ahead: float = 0.0, left: float = 0.0, turn: float = 0.0
    ) -> PlacedItem:
        """Place a piece on top of another, in that one's frame."""
        x, y, z, _ = host.pose @ (ahead, left, host.piece.top, 1.0)
        return self.put(piece, x, y, host.yaw_deg + turn, z)

    def facing(self, host: PlacedItem, piece: Furniture, side_deg: float = 0.0, left: float = 0.0) -> PlacedItem:
        """Place a piece facing the front of another, or the side that is `side_deg` round from it."""
        angle = math.radians(side_deg)
        reach = (host.piece.size[round(side_deg / 90) % 2] + piece.size[0]) / 2 + 0.02
        x, y, z, _ = host.pose @ np.append(matrix_from_rpy((0.0, 0.0, angle)) @ (reach, left, 0.0), 1.0)
        return self.put(piece, x, y, host.yaw_deg + side_deg + 180.0, z)

    def seat(self, table: PlacedItem, chair: Furniture, each_side: int) -> None:
        """Place chairs along the front and the back of a table."""
        for side_deg in (0.0, 180.0):
            for place in range(each_side):
                self.facing(table, chair, side_deg, 0.6 * (place - (each_side - 1) / 2))
