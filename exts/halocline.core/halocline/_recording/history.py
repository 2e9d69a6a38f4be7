"""A bounded history of one vehicle's commands and of its user's values, for the report's plots."""

from array import array
from collections.abc import Sequence

import numpy as np

from halocline._frames import Array
from halocline._recording.values import Value

SATURATED = 0.9999
"""A command of this magnitude counts as saturated, since an allocator's scaling may leave it a rounding short of 1."""
MAX_CHANGES = 200
_MAX_ROWS, _BINS = 8192, 2048


class Series:
    """A time series of rows. A long one is reduced by min-max decimation, so that no peak is lost."""

    def __init__(self, width: int) -> None:
        self._width, self._numbers = width + 1, array("d")

    def add(self, time: float, values: Sequence[float]) -> None:
        self._numbers.append(time)
        self._numbers.extend(values)
        if len(self._numbers) > _MAX_ROWS * self._width:
            self._decimate()

    def rows(self) -> Array:
        """The time, and then the values, shape (rows, 1 + width)."""
        return np.array(self._numbers).reshape(-1, self._width)

    def _decimate(self) -> None:
        rows = self.rows()
        # Bins are a power of two wide, so that those of each decimation nest in the next one's.
        width = 2.0 ** np.ceil(np.log2(max(rows[-1, 0] - rows[0, 0], 1e-6) / _BINS))
        starts = np.unique(rows[:, 0] // width, return_index=True)[1]
        pairs = np.stack([np.fmin.reduceat(rows, starts), np.fmax.reduceat(rows, starts)], axis=1)
        self._numbers = array("d", pairs.tobytes())


class SignalHistory:
    def __init__(self, channels: int) -> None:
        self.commands, self.ticks = Series(channels), 0
        self.saturated = [0] * channels
        """For each channel, at how many of the `ticks` it was saturated."""
        self.setpoints: dict[str, Series] = {}
        """By mode."""
        self.numbers: dict[str, Series] = {}
        self.texts: dict[str, list[tuple[float, str]]] = {}
        """Each text's first changes, with their times. There is one more than `MAX_CHANGES` if some are left out."""

    def add_commands(self, time: float, commands: list[float]) -> None:
        self.commands.add(time, commands)
        self.ticks += 1
        if max(commands) >= SATURATED or min(commands) <= -SATURATED:
            self.saturated = [n + (abs(u) >= SATURATED) for n, u in zip(self.saturated, commands, strict=True)]

    def add_setpoint(self, mode: str, time: float, numbers: Sequence[float]) -> None:
        if mode not in self.setpoints:
            self.setpoints[mode] = Series(len(numbers))
        self.setpoints[mode].add(time, numbers)

    def add_value(self, name: str, time: float, value: Value) -> None:
        if isinstance(value, str):
            changes = self.texts.setdefault(name, [])
            if not changes or (changes[-1][1] != value and len(changes) <= MAX_CHANGES):
                changes.append((time, value))
            return
        numbers = value if isinstance(value, tuple) else (value,)
        if name not in self.numbers:
            self.numbers[name] = Series(len(numbers))
        self.numbers[name].add(time, numbers)
