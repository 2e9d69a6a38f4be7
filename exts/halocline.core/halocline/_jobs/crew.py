"""What the pool asks of its workers, wherever they are, and how an answer travels back."""

import pickle
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from halocline._errors import HaloclineError


@dataclass(frozen=True)
class Outcome:
    result: Any = None
    error: BaseException | None = None
    death: str | None = None
    """How the worker ended, if it gave no answer."""


class Crew(Protocol):
    size: int
    """The most jobs that it takes at once."""

    def start(self, number: int, job: Any) -> None: ...

    def collect(self) -> tuple[int, Outcome]:
        """Wait for any job to end."""

    def close(self) -> None:
        """End every worker, busy or not."""


def worker_settings(cores: int) -> dict[str, str]:
    """Environment variables that keep a worker to its share of the machine."""
    return {"_HALOCLINE_CORES": str(cores), "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def answer(call: Callable[[], Any]) -> bytes:
    """The pickled `Outcome` of a call."""
    try:
        return pickle.dumps(Outcome(call()))
    except Exception as error:
        trace = f"In a worker:\n{traceback.format_exc()}"
        if not isinstance(error, HaloclineError):
            error.add_note(trace)
        try:
            pickle.loads(packed := pickle.dumps(Outcome(error=error)))
        except Exception:
            return pickle.dumps(Outcome(error=RuntimeError(trace)))
        return packed
