"""The errors that reach users. Each message is one line: the place, the cause and, where known, the cure."""

import difflib
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


class HaloclineError(Exception):
    """Base of every error that Halocline raises on purpose."""


class InputError(HaloclineError, ValueError):
    """A file, setting or argument cannot be used."""


class DivergenceError(HaloclineError):
    """A vehicle's state left the range of physical values."""

    def __init__(self, vehicle: str, time: float, env: int | None = None) -> None:
        super().__init__(vehicle, time, env)
        self.vehicle = vehicle
        self.time = time
        self.env = env

    def __str__(self) -> str:
        where = "" if self.env is None else f" in environment {self.env}"
        return (
            f'vehicle "{self.vehicle}" diverged at t = {self.time:.4f} s{where}. '
            "Check its mass, inertia and the forces on it, or use a smaller dt."
        )


def suggest(word: str, known: Iterable[str]) -> str:
    """The cure for a name that is not among `known`: the nearest one, or else the choices."""
    choices = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    if close:
        return f'Did you mean "{choices[close[0]]}"?'
    return f"Choose from {', '.join(choices.values())}." if choices else "There are none."


class ByName(dict[str, T]):
    """A dict whose KeyError offers the names that it has."""

    def __missing__(self, name: str) -> T:
        raise KeyError(f"there is no {name!r}. {suggest(str(name), self)}")


class SetOnce:
    """Refuses to rebind a public attribute, which would look like a change to the simulation and be none."""

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_") and (name in vars(self) or hasattr(type(self), name)):
            raise AttributeError(f"{name} cannot be changed here. Set it in the scenario, and load that again.")
        super().__setattr__(name, value)
