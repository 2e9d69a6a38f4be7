"""Ctrl-C handling for work that must end between steps, so that no file is cut short."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol


class Stoppable(Protocol):
    stopped_by: str | None

    @property
    def is_in_pilot(self) -> bool:
        """Whether a pilot's code is running."""


@contextmanager
def stop_on_signals(work: Stoppable) -> Iterator[None]:
    """Set `stopped_by` at Ctrl-C or SIGTERM. A second one also interrupts a pilot that has not returned since."""

    def stop(*_: Any) -> None:
        if work.stopped_by and work.is_in_pilot:
            raise KeyboardInterrupt
        work.stopped_by = work.stopped_by or "interrupt"

    # Only the main thread is sent signals, or may set their handlers.
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
