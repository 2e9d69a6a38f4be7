"""A run at the terminal: its progress, as one live line or as a line now and then in a log, and Ctrl-C."""

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from rich.console import Console
from rich.text import Text

from halocline._cli.common import tell
from halocline._runner.run import Run


def _status(run: Run) -> str:
    parts = [f"t = {run.sim.time:6.1f} s"]
    for seat in run.seats[:2]:
        phase = f" {seat.pilot.phases[-1][1]}," if seat.pilot and seat.pilot.phases else ""
        parts.append(
            f"{seat.vehicle.name}:{phase} depth {run.scenario.water.level - seat.vehicle.position[0, 2]:.1f} m"
        )
    return "   ".join(parts + ([f"score {run.referee.score:g}"] if run.referee.standings else []))


@contextmanager
def showing_progress(run: Run) -> Iterator[Callable[[Run], None]]:
    console = Console(stderr=True)
    interval = 0.2 if console.is_terminal else 5.0
    due = time.monotonic() + interval
    line = console.status(Text(_status(run)))

    def show(run: Run) -> None:
        nonlocal due
        if time.monotonic() < due:
            return
        due = time.monotonic() + interval
        if console.is_terminal:
            line.update(Text(_status(run)))
        else:
            tell(_status(run))

    with line if console.is_terminal else nullcontext():
        yield show


@contextmanager
def stopping_on_signals(session: Run) -> Iterator[None]:
    """Ctrl-C ends the run between steps, and cannot cut the writing of its files short."""

    def stop(*_: Any) -> None:
        session.stopped_by = session.stopped_by or "interrupt"

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
