"""Argument validation for the Python API."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from halocline._errors import InputError


def numbers(values: ArrayLike, caller: str, finite: bool = True) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{caller}: expected an array, but its rows differ in length.") from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"{caller}: expected numbers, not values of type {array.dtype}.")
    # One dot product is the quickest way to find a NaN or an infinity.
    if finite and not math.isfinite(np.vdot(array, array)):
        raise InputError(f"{caller}: every value must be a finite number.")
    return array


def per_env(values: ArrayLike, width: int, num_envs: int, caller: str) -> NDArray[Any]:
    array = numbers(values, caller)
    if array.shape != (width,) and array.shape != (num_envs, width):
        raise InputError(f"{caller}: expected shape ({width},) or ({num_envs}, {width}), not {array.shape}.")
    return array


def choose_envs(envs: ArrayLike | None, num_envs: int, caller: str) -> NDArray[np.integer]:
    """Environment indices, from None for all, an index, indices or a mask."""
    chosen = np.arange(num_envs) if envs is None else np.atleast_1d(numbers(envs, caller))
    if chosen.dtype == bool and chosen.shape == (num_envs,):
        return np.flatnonzero(chosen)
    if chosen.size and (
        chosen.dtype.kind not in "iu" or chosen.ndim > 1 or chosen.min() < 0 or chosen.max() >= num_envs
    ):
        raise InputError(f"{caller}: environments are numbered from 0 to {num_envs - 1}, not {envs!r}.")
    return chosen.astype(int)


def step_count(count: Any) -> int:
    """A step count as an int. A float, such as a duration over dt, is accepted if it is whole."""
    given = numbers(count, "step")
    if given.ndim or given < 0 or abs(given - np.rint(given)) > 1e-6:
        raise InputError(f"step: the count must be a whole number, 0 or more, not {count!r}.")
    return int(np.rint(given))
