"""Progress display for long commands, as one live line or as occasional log lines."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from typing import TypeVar

from rich.console import Console
from rich.text import Text

from halocline._cli.common import COMPILING, log
from halocline._device import announcing_compilation
from halocline._runner.run import Run
from halocline._sim.vehicle import handle_of
from halocline._sim.vehicle_params import infer_medium

T = TypeVar("T")


def _status(run: Run) -> str:
    parts = [f"t = {run.sim.time:6.1f} s"]
    for slot in run.slots[:2]:
        vehicle, phase = slot.vehicle, f" {slot.phase}," if slot.phase else ""
        height = vehicle.position[0, 2] - run.scenario.water.level
        places = {"underwater": f"depth {-height:.1f} m", "air": f"height {height:.1f} m"}
        place = places.get(
            infer_medium(handle_of(vehicle).body), "at ({:.1f}, {:.1f})".format(*vehicle.position[0, :2])
        )
        parts.append(f"{vehicle.name}:{phase} {place}")
    return "   ".join(parts + ([f"score {run.referee.score:g}"] if run.referee.statuses else []))


@contextmanager
def log_compilation() -> Iterator[Callable[[], None]]:
    """Log kernel compilation once, through the function yielded. At a terminal any compilation triggers it."""
    announce = cache(partial(log, COMPILING))
    with announcing_compilation(announce) if sys.stderr.isatty() else nullcontext():
        yield announce


@contextmanager
def live_status(work: T, status: Callable[[T], str]) -> Iterator[Callable[[T], None]]:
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
            log(status(work))

    with line if console.is_terminal else nullcontext():
        yield show


def run_status(run: Run) -> AbstractContextManager[Callable[[Run], None]]:
    return live_status(run, _status)
