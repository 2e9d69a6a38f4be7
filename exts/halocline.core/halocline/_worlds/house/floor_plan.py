"""Floor plan generation: the slot and rotation of each room.

Positions are whole numbers of half cells, east and north of the middle of the house or of a room.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

CELL = 5.0
GridPoint = tuple[int, int]
CORNER_TYPES, SIDE_TYPES = ("kitchen", "bathroom", "bedroom"), ("hall", "free-use", "office")
_SIDES: tuple[GridPoint, ...] = ((0, -2), (2, 0), (0, 2), (-2, 0))
_CORNERS: tuple[GridPoint, ...] = ((-2, -2), (2, -2), (2, 2), (-2, 2))


def edges_of(cells: Sequence[GridPoint]) -> set[GridPoint]:
    """The middle of each cell's stretch of wall, but for those between two of the cells."""
    edges: set[GridPoint] = set()
    for x, y in cells:
        edges ^= {(x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)}
    return edges


def rotate_quarters(point: GridPoint, quarters: int) -> GridPoint:
    """Rotate anticlockwise by quarter turns."""
    x, y = point
    return ((x, y), (-y, x), (-x, -y), (y, -x))[quarters % 4]


@dataclass(frozen=True)
class RoomSlot:
    """The cells that one room fills."""

    cells: tuple[GridPoint, ...]

    @property
    def middle(self) -> GridPoint:
        return sum(x for x, _ in self.cells) // len(self.cells), sum(y for _, y in self.cells) // len(self.cells)

    @property
    def doors(self) -> frozenset[GridPoint]:
        """Door positions relative to its middle: one in each wall that it shares with another room."""
        east, north = self.middle
        return frozenset((x - east, y - north) for x, y in edges_of(self.cells) if max(abs(x), abs(y)) < 3)

    @property
    def name(self) -> str:
        words = [(("south", "", "north")[y // 2 + 1], ("west", "", "east")[x // 2 + 1]) for x, y in self.cells]
        return " ".join("-".join(filter(None, pair)) or "middle" for pair in words)

    def turn_for(self, doors: frozenset[GridPoint]) -> int | None:
        """The fewest quarter turns at which these doors are the ones that it needs."""
        return next((turn for turn in range(4) if {rotate_quarters(door, turn) for door in doors} == self.doors), None)


_PAIRS = [RoomSlot((side, _CORNERS[(index + hand) % 4])) for hand in (0, 1) for index, side in enumerate(_SIDES)]
SLOTS = {
    **{key: [RoomSlot((cell,)) for cell in _CORNERS] for key in CORNER_TYPES},
    **{key: [RoomSlot((cell,)) for cell in _SIDES] for key in SIDE_TYPES},
    "living": _PAIRS,
    "centre": [RoomSlot(((0, 0),))],
}
"""The slots for each room type. The built-in models are authored for the first."""


@dataclass(frozen=True)
class RoomPlacement:
    type: str
    model: str
    slot: RoomSlot
    turns: int


def sample_floor_plan(
    seed: int, models: Mapping[str, Sequence[str]], doors_of: Callable[[str, str], frozenset[GridPoint]]
) -> list[RoomPlacement]:
    """Sample one model of each type, each in a free slot that it fits.

    No rotation changes a living room's handedness, so each of its models fits four slots of eight.
    """
    placements, taken = list[RoomPlacement](), set[GridPoint]()
    for kind in ("centre", "living", *CORNER_TYPES, *SIDE_TYPES):
        # A random stream for each choice, so that adding a kitchen changes no other room.
        model = _pick(models[kind], [seed, *b"model", *kind.encode()])
        turns = {slot: slot.turn_for(doors_of(kind, model)) for slot in SLOTS[kind] if taken.isdisjoint(slot.cells)}
        fitting = [RoomPlacement(kind, model, slot, turn) for slot, turn in turns.items() if turn is not None]
        placements.append(_pick(fitting, [seed, *b"slot", *kind.encode()]))
        taken.update(placements[-1].slot.cells)
    return placements


def _pick(choices: Sequence[Any], seed: list[int]) -> Any:
    return choices[int(np.random.default_rng(seed).integers(len(choices)))]
