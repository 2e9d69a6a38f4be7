"""The local backend: one single-process `ProcessPoolExecutor` for each worker, so that a crash fails only its own job.

Workers are spawned, since Warp and USD do not survive a fork. Each imports the main module before it gets its share
of the cores, so that module must not import NumPy or Warp.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import ExitStack, suppress
from functools import cache
from typing import Any

from halocline._jobs.backend import JobOutcome, available_cores, run_and_pickle, worker_environment


class LocalBackend:
    def __init__(self, work: Callable[[Any], Any], size: int) -> None:
        self.size, self._work = size, pickle.dumps(work)
        self._workers: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._running: dict[Future[bytes], tuple[int, _Worker]] = {}

    def start(self, number: int, job: Any) -> None:
        worker = self._idle.pop() if self._idle else _Worker(max(available_cores() // self.size, 1))
        self._workers.add(worker)
        try:
            self._running[worker.submit(_run_job, self._work, pickle.dumps(job))] = number, worker
        except BrokenExecutor:
            self.start(number, job)

    def collect(self) -> tuple[int, JobOutcome]:
        # On Windows a wait with no timeout ignores Ctrl-C.
        while not (done := wait(self._running, 0.5, FIRST_COMPLETED).done):
            pass
        number, worker = self._running.pop(future := done.pop())
        if future.exception():
            return number, JobOutcome(crash=worker.kill())
        self._idle.append(worker)
        return number, pickle.loads(future.result())

    def close(self) -> None:
        for worker in self._workers:
            worker.kill()


class _Worker(ProcessPoolExecutor):
    def __init__(self, cores: int) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"), _initialize, (worker_environment(cores),))
        with ExitStack() as stack:
            if sys.platform != "win32":
                # The process inherits the mask, so Ctrl-C cannot reach it before it has a session of its own.
                mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            self.submit(os.getpid)
        (self._process,) = self._processes.values()
        # While the driver holds the worker's ends of the pipes, a kill in mid-message hangs the executor.
        self._result_queue._writer.close()  # type: ignore[attr-defined]  # noqa: SLF001
        self._call_queue._reader.close()  # type: ignore[attr-defined]  # noqa: SLF001

    def kill(self) -> str:
        """End the process, and return how it ended."""
        self._process.kill()
        self.shutdown()
        with suppress(ValueError):
            return f"killed by {signal.Signals(-(self._process.exitcode or 0)).name}"
        return f"exit status {self._process.exitcode}"


def _initialize(environment: dict[str, str]) -> None:
    def exit_with_driver(driver: Any) -> None:
        driver.join()
        os._exit(0)

    if sys.platform != "win32":
        os.setsid()
    os.environ.update(environment)
    # Whatever the work prints must stay off the command's own output.
    os.dup2(2, 1)
    threading.Thread(target=exit_with_driver, args=(multiprocessing.parent_process(),), daemon=True).start()


_load_work = cache(pickle.loads)


def _run_job(work: bytes, job: bytes) -> bytes:
    try:
        return run_and_pickle(lambda: _load_work(work)(pickle.loads(job)))
    except SystemExit as error:
        os._exit(error.code if isinstance(error.code, int) else 1)
    finally:
        sys.stdout.flush()
