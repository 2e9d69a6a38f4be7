"""Which split, scene and view a frame belongs to. That follows from its index, however many frames there are.

Views are dealt to the splits in a pattern that repeats every hundred. Each split fills its own scenes in turn.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from halocline._datasets.settings import SPLITS, Settings

_ROUND = 100


@dataclass(frozen=True)
class Slot:
    index: int
    split: str
    scene: int
    """Among the split's."""
    view: int
    """Among the scene's."""
    step: int
    """Along the view's path."""

    @property
    def scene_name(self) -> str:
        return f"{self.split}-{self.scene}"

    def file(self, folder: str, suffix: str) -> str:
        return f"{folder}/{self.split}/{self.index:06}.{suffix}"


def stream(seed: int, *keys: object) -> np.random.Generator:
    """Numbers that depend on nothing but these."""
    return np.random.default_rng([seed, *(zlib.crc32(str(key).encode()) for key in keys)])


@cache
def _pattern(shares: tuple[int, ...]) -> tuple[int, ...]:
    """Each split comes once at the start, and then whichever is furthest behind its share."""
    pattern = [split for split, share in enumerate(shares) if share]
    while (turn := len(pattern) + 1) <= _ROUND:
        behind = [share * turn - _ROUND * pattern.count(split) for split, share in enumerate(shares)]
        pattern.append(behind.index(max(behind)))
    return tuple(pattern)


def slot_of(index: int, settings: Settings) -> Slot:
    pattern = _pattern(settings.splits.shares)
    view, step = divmod(index, settings.path.frames)
    rounds, turn = divmod(view, _ROUND)
    split = pattern[turn]
    rank = rounds * pattern.count(split) + pattern[:turn].count(split)
    return Slot(index, SPLITS[split], *divmod(rank, settings.views_per_scene), step)


def by_scene(frames: int, settings: Settings) -> Iterator[Iterator[Slot]]:
    """The first so many frames, scene by scene, so that no world need be built twice."""
    for index in range(0, frames, settings.path.frames):
        if (first := slot_of(index, settings)).view == 0:
            yield _scene_from(first, frames, settings)


def _scene_from(first: Slot, frames: int, settings: Settings) -> Iterator[Slot]:
    pattern, length = _pattern(settings.splits.shares), settings.path.frames
    turns = [turn for turn, split in enumerate(pattern) if SPLITS[split] == first.split]
    for view in range(settings.views_per_scene):
        rounds, turn = divmod(first.scene * settings.views_per_scene + view, len(turns))
        if (start := (rounds * _ROUND + turns[turn]) * length) >= frames:
            return
        for index in range(start, min(start + length, frames)):
            yield Slot(index, first.split, first.scene, view, index - start)
