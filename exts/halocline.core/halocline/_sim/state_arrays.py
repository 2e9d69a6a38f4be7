"""Read-only NumPy arrays of state, whose write error says how that state is changed."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from halocline._errors import RELOAD, InputError

A = TypeVar("A", bound="np.ndarray[Any, Any]")
_WRITERS = {np.copyto: "dst", np.place: "arr", np.putmask: "a"}
"""NumPy's functions that write to their first argument without calling one of its methods, and its name."""


def _guarded(method: Callable[..., Any]) -> Any:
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

    __setitem__ = _guarded(np.ndarray.__setitem__)
    fill, put, sort = _guarded(np.ndarray.fill), _guarded(np.ndarray.put), _guarded(np.ndarray.sort)
    partition = _guarded(np.ndarray.partition)

    @property
    def flat(self) -> Any:
        plain = np.asarray(self)
        plain.flags.writeable = _cure_for(self) is None
        return plain.flat

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keys: Any) -> Any:
        if method == "at":
            _check_writable(inputs[0])
        if "out" in keys:
            _check_writable(*keys["out"])
            keys["out"] = tuple(map(_plain, keys["out"]))
        if "where" in keys:
            keys["where"] = _plain(keys["where"])
        return getattr(ufunc, method)(*map(_plain, inputs), **keys)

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


def _plain(value: Any) -> Any:
    return np.asarray(value) if type(value) is StateArray else value


def _cure_for(array: Any) -> str | None:
    while type(array) is StateArray and array.hint is None:
        array = array.base
    return array.hint if type(array) is StateArray else None


def _check_writable(*arrays: Any) -> None:
    for cure in filter(None, map(_cure_for, arrays)):
        raise InputError(f"writing to this array would not change the simulation. {cure} To work on it, use .copy().")


def read_only(array: A, cure: str = RELOAD) -> A:
    """`array` must be a copy of the state, which `np.asarray` can still reach."""
    view: Any = array.view(StateArray)
    view.hint = cure
    return view
