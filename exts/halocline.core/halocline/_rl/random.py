"""Batched random numbers for a task's `reset`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr

from halocline._errors import InputError
from halocline._frames import Array
from halocline._sensors.noise import NoiseSource, stream_keys


class Random:
    """Random numbers with a row for each environment being reset, which depends only on that environment's seed.

    The rest of a result's shape is that of the arguments, broadcast together.
    """

    def __init__(self, source: NoiseSource, envs: NDArray[np.integer]) -> None:
        self._source, self._keys, self._envs, self._draws = source, source.keys.pull().copy(), envs, 0

    def _normal(self, *arguments: ArrayLike) -> Array:
        self._draws += 1
        keys = stream_keys(self._keys, f"task reset {self._draws}")
        return self._source.normal(keys, np.broadcast(*arguments).shape)[self._envs]

    def normal(self, mean: ArrayLike = 0.0, std: ArrayLike = 1.0) -> Array:
        return np.add(mean, np.multiply(std, self._normal(mean, std)))

    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0) -> Array:
        return np.add(low, np.subtract(high, low) * ndtr(self._normal(low, high)))

    def integers(self, low: ArrayLike, high: ArrayLike) -> NDArray[Any]:
        """From `low` up to, but not including, `high`."""
        if np.any(np.less_equal(high, low)):
            raise InputError(f"integers: high must be above low, not {high!r} and {low!r}.")
        return np.floor(self.uniform(low, high)).astype(np.int64)
