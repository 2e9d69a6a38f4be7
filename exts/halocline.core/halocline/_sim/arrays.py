"""Arrays in the Python API: argument validation, and read-only state whose write error says how to change it."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from halocline._errors import RELOAD, InputError


def _sum_of_squares(array: NDArray[Any]) -> Any:
    # One dot product is the quickest way to find a NaN or an infinity. On a large array it would wake BLAS's threads,
    # which then spin on the cores that the step needs.
    return np.vdot(array, array) if array.size <= 8192 else np.einsum("i,i", array.ravel(), array.ravel())


def as_numbers(values: ArrayLike, caller: str, finite: bool = True) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{caller}: expected an array, but its rows differ in length.") from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"{caller}: expected numbers, not values of type {array.dtype}.")
    if finite and not math.isfinite(_sum_of_squares(array)):
        raise InputError(f"{caller}: every value must be a finite number.")
    return array


def as_per_env(values: ArrayLike, width: int, num_envs: int, caller: str) -> NDArray[Any]:
    array = as_numbers(values, caller)
    if array.shape != (width,) and array.shape != (num_envs, width):
        raise InputError(f"{caller}: expected shape ({width},) or ({num_envs}, {width}), not {array.shape}.")
    return array


def as_rows(values: ArrayLike, shape: tuple[int, ...], count: int, caller: str) -> NDArray[np.float64]:
    """Shape (count, *shape), from one value of that shape or one for each of `count` environments."""
    array = as_numbers(values, caller)
    if array.shape not in (shape, (1, *shape), (count, *shape)):
        raise InputError(f"{caller}: expected shape {shape} or {(count, *shape)}, not {array.shape}.")
    return np.broadcast_to(array, (count, *shape)).astype(np.float64)


def as_quaternions(values: ArrayLike, count: int, caller: str) -> NDArray[np.float64]:
    """Unit quaternions, shape (count, 4), from one or one for each of `count` environments."""
    quats = as_rows(values, (4,), count, caller)
    if ((lengths := np.linalg.norm(quats, axis=1, keepdims=True)) < 1e-6).any():
        raise InputError(f"{caller} must not be zero. It is a quaternion xyzw; level is [0, 0, 0, 1].")
    return np.asarray(quats / lengths)


def distinct_envs(envs: ArrayLike | None, num_envs: int, caller: str) -> NDArray[np.integer]:
    """`env_indices` for a call that writes each environment a value of its own."""
    chosen = env_indices(envs, num_envs, caller)
    if envs is not None and len(np.unique(chosen)) < len(chosen):
        raise InputError(f"{caller}: envs names environment {np.bincount(chosen).argmax()} more than once.")
    return chosen


def changeable_envs(
    envs: ArrayLike | None, num_envs: int, caller: str, running: NDArray[np.bool_] | None, distinct: bool = False
) -> NDArray[np.integer]:
    """The environments that a call changes. During a task's `reset`, `running` marks those that it must leave alone."""
    chosen = (distinct_envs if distinct else env_indices)(envs, num_envs, caller)
    if running is not None and len(others := chosen[running[chosen]]):
        raise InputError(
            f"{caller}: in a task's reset(), this would change environment {others[0]}, which is not being reset. "
            "Pass envs=envs, or some of them."
        )
    return chosen


def env_indices(envs: ArrayLike | None, num_envs: int, caller: str) -> NDArray[np.integer]:
    """Environment indices, from None for all, an index, indices or a mask."""
    chosen = np.arange(num_envs) if envs is None else np.atleast_1d(as_numbers(envs, caller))
    if chosen.dtype == bool and chosen.shape == (num_envs,):
        return np.flatnonzero(chosen)
    if chosen.size and (
        chosen.dtype.kind not in "iu" or chosen.ndim > 1 or chosen.min() < 0 or chosen.max() >= num_envs
    ):
        raise InputError(f"{caller}: environments are numbered from 0 to {num_envs - 1}, not {envs!r}.")
    return chosen.astype(int)


def as_step_count(count: Any) -> int:
    """A step count as an int. A float, such as a duration over dt, is accepted if it is whole."""
    given = as_numbers(count, "step")
    if given.ndim or given < 0 or abs(given - np.rint(given)) > 1e-6:
        raise InputError(f"step: the count must be a whole number, 0 or more, not {count!r}.")
    return int(np.rint(given))


A = TypeVar("A", bound="np.ndarray[Any, Any]")
_WRITERS = {np.copyto: "dst", np.place: "arr", np.putmask: "a"}
"""NumPy's functions that write to their first argument without calling one of its methods, and its name."""


def _guard_write(method: Callable[..., Any]) -> Any:
    def call(self: "StateArray", *arguments: Any, **keys: Any) -> Any:
        _check_writable(self)
        return method(self, *arguments, **keys)

    return call


class StateArray(np.ndarray[Any, Any]):
    """A read-only snapshot of state. Its views are read-only too; its copies and arithmetic results are writable.

    NumPy's `writeable` flag stays set, since compiled code such as SciPy's `Rotation.apply` rejects arrays without it.
    """

    hint: str | None = None
    """The error's advice. Set on the array that `read_only` returns, which is the base of all its views."""

    __setitem__ = _guard_write(np.ndarray.__setitem__)
    fill, put, sort = _guard_write(np.ndarray.fill), _guard_write(np.ndarray.put), _guard_write(np.ndarray.sort)
    partition = _guard_write(np.ndarray.partition)

    @property
    def flat(self) -> Any:
        plain = np.asarray(self)
        plain.flags.writeable = _find_cure(self) is None
        return plain.flat

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keys: Any) -> Any:
        if method == "at":
            _check_writable(inputs[0])
        if "out" in keys:
            _check_writable(*keys["out"])
            keys["out"] = tuple(map(_as_ndarray, keys["out"]))
        if "where" in keys:
            keys["where"] = _as_ndarray(keys["where"])
        return getattr(ufunc, method)(*map(_as_ndarray, inputs), **keys)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keys: Any) -> Any:
        if function in _WRITERS:
            _check_writable(*arguments[:1], keys.get(_WRITERS[function]))
        elif "out" in keys:
            _check_writable(keys["out"])
        return super().__array_function__(function, types, arguments, keys)

    def copy(self, order: Any = "C") -> Any:
        return np.array(self, order=order)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.copy().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def _as_ndarray(value: Any) -> Any:
    return np.asarray(value) if type(value) is StateArray else value


def _find_cure(array: Any) -> str | None:
    while type(array) is StateArray and array.hint is None:
        array = array.base
    return array.hint if type(array) is StateArray else None


def _check_writable(*arrays: Any) -> None:
    for cure in filter(None, map(_find_cure, arrays)):
        raise InputError(f"writing to this array would not change the simulation. {cure} To work on it, use .copy().")


def read_only(array: A, cure: str = RELOAD) -> A:
    """A read-only view of `array`, which must be a copy of the state, since `np.asarray` can still write to it."""
    view: Any = array.view(StateArray)
    view.hint = cure
    return view
