"""Progress display for long commands, as one live line or as occasional log lines, and Ctrl-C handling."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from typing import Any, Protocol, TypeVar

from rich.console import Console
from rich.text import Text

from halocline._cli.common import COMPILING, tell
from halocline._device import announcing_compilation
from halocline._runner.mission_config import medium_of
from halocline._runner.run import Run
from halocline._sim.vehicle import handle_of

T = TypeVar("T")


class Stoppable(Protocol):
    stopped_by: str | None


def _status(run: Run) -> str:
    parts = [f"t = {run.sim.time:6.1f} s"]
    for seat in run.seats[:2]:
        vehicle, phase = seat.vehicle, f" {seat.pilot.phases[-1][1]}," if seat.pilot and seat.pilot.phases else ""
        height = vehicle.position[0, 2] - run.scenario.water.level
        places = {"underwater": f"depth {-height:.1f} m", "air": f"height {height:.1f} m"}
        place = places.get(medium_of(handle_of(vehicle).body), "at ({:.1f}, {:.1f})".format(*vehicle.position[0, :2]))
        parts.append(f"{vehicle.name}:{phase} {place}")
    return "   ".join(parts + ([f"score {run.referee.score:g}"] if run.referee.standings else []))


@contextmanager
def telling_of_compilation() -> Iterator[Callable[[], None]]:
    """Yields a function that logs, once, that kernels are compiling. At a terminal any compilation triggers it."""
    announce = cache(partial(tell, COMPILING))
    with announcing_compilation(announce) if sys.stderr.isatty() else nullcontext():
        yield announce


@contextmanager
def showing(work: T, status: Callable[[T], str]) -> Iterator[Callable[[T], None]]:
    console = Console(stderr=True)
    interval = 0.2 if console.is_terminal else 5.0
    due = time.monotonic() + interval
    line = console.status(Text(status(work)))

    def show(work: T) -> None:
        nonlocal due
        if time.monotonic() < due:
            return
        due = time.monotonic() + interval
        if console.is_terminal:
            line.update(Text(status(work)))
        else:
            tell(status(work))

    with line if console.is_terminal else nullcontext():
        yield show


def showing_progress(run: Run) -> AbstractContextManager[Callable[[Run], None]]:
    return showing(run, _status)


@contextmanager
def stopping_on_signals(session: Stoppable) -> Iterator[None]:
    """Ctrl-C ends the work between steps, and cannot cut the writing of its files short."""

    def stop(*_: Any) -> None:
        session.stopped_by = session.stopped_by or "interrupt"

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
