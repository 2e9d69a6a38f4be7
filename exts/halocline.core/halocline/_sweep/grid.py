"""The parameter grid of `--vary`: its parser, and the combinations of its values."""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import yaml

from halocline._errors import InputError
from halocline._report.outcomes import Parameter
from halocline._spec.files import parse_yaml
from halocline._spec.overrides import parse_override
from halocline._sweep.seeds import MAX_SEEDS

MAX_KEYS, MAX_COMBINATIONS, MAX_RUNS = 10, 1000, MAX_SEEDS
_EXAMPLE = 'such as "water.waves.hs=[0, 0.5]" or "water.current=[[0, 0, 0], [0.2, 0, 0]]"'

Combination = tuple[str, ...]
"""A value for each varied key, as the text that --set takes."""


class Case(NamedTuple):
    """One run of a sweep."""

    values: Combination
    seed: int


def to_flow(value: Any) -> str:
    """A value as one line of YAML that `parse_yaml` reads back exactly. A TypeError if no setting could take it."""
    if value is None or isinstance(value, bool):
        return "null" if value is None else str(value).lower()
    if isinstance(value, int | float):
        return repr(value).replace("inf", ".inf").replace("nan", ".nan")
    if isinstance(value, list):
        return f"[{', '.join(map(to_flow, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{to_flow(key)}: {to_flow(each)}" for key, each in value.items()) + "}"
    if not isinstance(value, str):
        raise TypeError(type(value).__name__)
    if re.fullmatch(r"(\w|\.{0,2}/)[\w./-]*", value) and parse_yaml(value, "") == value:
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=math.inf).strip()


def _parse_parameter(option: str) -> Parameter:
    key, equals, text = (part.strip() for part in option.partition("="))

    def fail(cause: str) -> NoReturn:
        raise InputError(f"--vary {key[:200]}: {cause}")

    values = parse_yaml(text, f"--vary {key[:200]}") if equals and key.strip(".[]") and key.isprintable() else None
    if not isinstance(values, list) or not values:
        fail(f"expected KEY=[A, B], a list of values in brackets, {_EXAMPLE}.")
    if len(values) > MAX_COMBINATIONS:
        fail(f"has {len(values):,} values, and the limit is {MAX_COMBINATIONS:,}.")
    try:
        texts = tuple(map(to_flow, values))
    except TypeError as error:
        fail(f"a value cannot be of the type {error}.")
    for index, value in enumerate(values):
        if value in values[:index] or texts[index] in texts[:index]:
            nested = " A vector needs brackets of its own, inside the list's." * isinstance(value, int | float)
            fail(f"has the value {texts[index][:60]} twice.{nested}")
    return Parameter(key, tuple(values), texts)


def key_steps(key: str) -> list[str]:
    return parse_override(f"{key}=")[0]


def parse_grid(options: Sequence[str], settings: Sequence[str], seeds: int) -> list[Parameter]:
    """The varied parameters. One that would override another, or a --set, is refused."""
    if len(options) > MAX_KEYS:
        raise InputError(f"--vary: is given {len(options)} times, and the limit is {MAX_KEYS}.")
    parameters = [_parse_parameter(each) for each in options]
    earlier = [(f"--set {each.partition('=')[0]}", parse_override(each)[0]) for each in settings]
    for parameter in parameters:
        if (steps := key_steps(parameter.key)) == ["seed"]:
            raise InputError("--vary seed: a sweep's seeds come from --seeds.")
        for name, other in earlier:
            if other[: len(steps)] == steps:
                raise InputError(f"--vary {parameter.key}: would override {name}. Leave one of them out.")
        earlier.append((f"--vary {parameter.key}", steps))
    if (count := math.prod(len(each.values) for each in parameters)) > MAX_COMBINATIONS:
        raise InputError(f"--vary: gives {count:,} combinations, and the limit is {MAX_COMBINATIONS:,}.")
    if count * seeds > MAX_RUNS:
        raise InputError(f"--vary: {count:,} combinations of {seeds:,} seeds are over the limit of {MAX_RUNS:,} runs.")
    return parameters


def combinations(parameters: Sequence[Parameter]) -> list[Combination]:
    """Every combination, with the last key changing fastest. With no parameter there is one, which is empty."""
    return list(itertools.product(*(each.texts for each in parameters)))
