"""Validation of the values that a pilot records with `vehicle.record(name, value)`."""

import re
from typing import Any

import numpy as np

from halocline._errors import InputError

MAX_NAMES, MAX_NUMBERS, MAX_TEXT = 64, 256, 200
"""The limits for one vehicle: on its names, on the numbers in all its values, and on the characters in a text."""
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_KINDS = "a number, a bool, a flat sequence of numbers or a text"

Value = bool | float | tuple[float, ...] | str


def check_value(name: Any, value: Any, latest: dict[str, Value]) -> Value:
    """Validate a value, and return it as a plain type. `latest` is one vehicle's values so far, and is updated.

    A name keeps the kind and length of its first value, since it is one ROS topic and fixed columns of a table.
    """
    if not isinstance(name, str) or not (name in latest or _NAME.fullmatch(name)):
        raise InputError(
            f"record: a name must be a letter followed by up to 63 letters, digits or _, not {name!r:.80}."
        )
    plain = value if type(value) is float else _to_plain(name, value)
    if (before := latest.get(name)) is None:
        if len(latest) >= MAX_NAMES:
            raise InputError(f'record: "{name}" is over the limit of {MAX_NAMES} names for one vehicle.')
        if sum(map(_count, [plain, *latest.values()])) > MAX_NUMBERS:
            raise InputError(f'record: "{name}" is over the limit of {MAX_NUMBERS} numbers in one vehicle\'s values.')
    elif type(before) is not type(plain) or _count(before) != _count(plain):
        raise InputError(
            f'record: "{name}" was {_describe(before)}, so it cannot be {_describe(plain)} now. Use another name.'
        )
    latest[name] = plain
    return plain


def _to_plain(name: str, value: Any) -> Value:
    if isinstance(value, str):
        if len(value) > MAX_TEXT or not value.isprintable():
            raise InputError(f'record: "{name}" must be one line of at most {MAX_TEXT} printable characters.')
        return "".join(value)
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError):
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise InputError(f'record: "{name}" must be {_KINDS}, not {" ".join(f"{value!r:.80}".split())}.')
    # A reading's arrays have the environment as their first axis, and a run has one environment.
    if isinstance(value, np.ndarray) and array.shape[:1] == (1,):
        array = array[0]
    if array.ndim == 0:
        return bool(array) if array.dtype.kind == "b" else float(array)
    if array.ndim > 1 or not array.size:
        raise InputError(f'record: "{name}" must be {_KINDS}, not an array of shape {array.shape}.')
    return tuple(array.astype(float).tolist())


def _count(value: Value) -> int:
    return len(value) if isinstance(value, tuple) else int(not isinstance(value, str))


def _describe(value: Value) -> str:
    if isinstance(value, tuple):
        return f"a sequence of {len(value)}"
    return "a bool" if isinstance(value, bool) else "a text" if isinstance(value, str) else "a number"
