"""The local process-pool backend. Each worker is a new Python, since Warp and USD do not survive a fork."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from halocline._jobs.backend import Outcome, cores, worker_settings
from halocline._jobs.worker import receive, send

_START = "import sys; sys.path[:] = sys.argv[1:]; from halocline._jobs.worker import serve; serve()"

Process = subprocess.Popen[bytes]


class LocalCrew:
    def __init__(self, work: Callable[[Any], Any], size: int) -> None:
        self.size, self._work = size, pickle.dumps(work)
        self._environment = os.environ | worker_settings(max(cores() // size, 1))
        self._doing: dict[Process, int | None] = {}
        self._answers: SimpleQueue[tuple[Process, bytes | None]] = SimpleQueue()

    def start(self, number: int, job: Any) -> None:
        idle = (worker for worker, doing in self._doing.items() if doing is None and worker.poll() is None)
        worker = next(idle, None) or self._hire()
        self._doing[worker] = number
        _tell(worker, pickle.dumps(job))

    def _hire(self) -> Process:
        # In a session of its own, Ctrl-C reaches only the driver.
        worker = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._environment,
            start_new_session=True,
        )
        self._doing[worker] = None
        threading.Thread(target=self._listen, args=(worker,), daemon=True).start()
        _tell(worker, self._work)
        return worker

    def _listen(self, worker: Process) -> None:
        assert worker.stdout is not None
        try:
            with worker.stdout:
                for message in receive(worker.stdout):
                    self._answers.put((worker, message))
        finally:
            self._answers.put((worker, None))

    def collect(self) -> tuple[int, Outcome]:
        while True:
            try:
                # On Windows a wait with no timeout ignores Ctrl-C.
                worker, message = self._answers.get(timeout=0.5)
            except Empty:
                continue
            number, self._doing[worker] = self._doing[worker], None
            if message is None:
                _end(worker)
                del self._doing[worker]
            if number is not None:
                return number, Outcome(death=_fate(worker.returncode)) if message is None else pickle.loads(message)

    def close(self) -> None:
        for worker in self._doing:
            worker.kill()
        for worker in self._doing:
            _end(worker)


def _tell(worker: Process, message: bytes) -> None:
    assert worker.stdin is not None
    # The listener thread reports a crash.
    with suppress(OSError):
        send(worker.stdin, message)


def _end(worker: Process) -> None:
    assert worker.stdin is not None
    worker.kill()
    worker.wait()
    with suppress(OSError):
        worker.stdin.close()


def _fate(status: int) -> str:
    with suppress(ValueError):
        return f"killed by {signal.Signals(-status).name}"
    return f"exit status {status}"
