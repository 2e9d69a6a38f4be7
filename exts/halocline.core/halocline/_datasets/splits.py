"""Train, validation and test splits: a frame's split, scene and view follow from its index alone.

Views are assigned to splits in a pattern that repeats every hundred. Each split fills its own scenes in turn.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from halocline._datasets.settings import SPLITS, DatasetSettings

_PERIOD = 100


@dataclass(frozen=True)
class FrameSlot:
    index: int
    split: str
    scene: int
    """Index within the split."""
    view: int
    """Index within the scene."""
    step: int
    """Index along the view's path."""

    @property
    def scene_name(self) -> str:
        return f"{self.split}-{self.scene}"

    def file(self, folder: str, suffix: str) -> str:
        return f"{folder}/{self.split}/{self.index:06}.{suffix}"


def make_rng(seed: int, *keys: object) -> np.random.Generator:
    """A random generator that depends only on the seed and the keys."""
    return np.random.default_rng([seed, *(zlib.crc32(str(key).encode()) for key in keys)])


@cache
def _pattern(shares: tuple[int, ...]) -> tuple[int, ...]:
    """The repeating sequence of splits: each once at the start, and then whichever is furthest behind its share."""
    pattern = [split for split, share in enumerate(shares) if share]
    while (turn := len(pattern) + 1) <= _PERIOD:
        behind = [share * turn - _PERIOD * pattern.count(split) for split, share in enumerate(shares)]
        pattern.append(behind.index(max(behind)))
    return tuple(pattern)


def frame_slot(index: int, settings: DatasetSettings) -> FrameSlot:
    pattern = _pattern(settings.splits.shares)
    view, step = divmod(index, settings.path.frames)
    rounds, turn = divmod(view, _PERIOD)
    split = pattern[turn]
    rank = rounds * pattern.count(split) + pattern[:turn].count(split)
    return FrameSlot(index, SPLITS[split], *divmod(rank, settings.views_per_scene), step)


def by_scene(frames: int, settings: DatasetSettings) -> Iterator[Iterator[FrameSlot]]:
    """The first `frames` frames, grouped by scene so that no world is built twice."""
    for index in range(0, frames, settings.path.frames):
        if (first := frame_slot(index, settings)).view == 0:
            yield _scene_slots(first, frames, settings)


def _scene_slots(first: FrameSlot, frames: int, settings: DatasetSettings) -> Iterator[FrameSlot]:
    pattern, length = _pattern(settings.splits.shares), settings.path.frames
    turns = [turn for turn, split in enumerate(pattern) if SPLITS[split] == first.split]
    for view in range(settings.views_per_scene):
        rounds, turn = divmod(first.scene * settings.views_per_scene + view, len(turns))
        if (start := (rounds * _PERIOD + turns[turn]) * length) >= frames:
            return
        for index in range(start, min(start + length, frames)):
            yield FrameSlot(index, first.split, first.scene, view, index - start)
