"""A parallel map over a worker pool, with ordered results and retries after crashes."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeVar

from halocline._errors import HaloclineError
from halocline._jobs.backend import Backend, ExecutorConfig, JobOutcome, max_workers_for
from halocline._jobs.file_staging import StagedFiles
from halocline._jobs.local import LocalBackend

J = TypeVar("J")
R = TypeVar("R")

MAX_ATTEMPTS = 3
BACKLOG = 3
"""Jobs that are running, or finished and not yet yielded, for each worker."""


class WorkerCrashError(HaloclineError):
    """A job's worker died at every attempt."""


@dataclass
class _PendingJob:
    job: Any
    attempts: int = 1
    outcome: JobOutcome | None = None


def imap(
    work: Callable[[J], R],
    jobs: Iterable[J],
    executor: ExecutorConfig,
    staged: StagedFiles | None = None,
    *,
    memory: float = 1e9,
    in_order: bool = True,
    on_crash: Callable[[J, str], R] | None = None,
) -> Generator[tuple[J, R], None, None]:
    """Yield each job with its result. Hold it in `contextlib.closing`, which ends the workers.

    `work` is a function at the top level of a module that workers can import, or a partial of one. Workers persist
    between jobs. What it raises is raised here, in that job's turn. `staged` holds the files that it reads, for a
    cluster's nodes, and `memory` is what one worker needs [bytes].

    `on_crash` makes a result from a job that keeps killing its worker and from the cause. With it, even a single
    worker is a separate process; otherwise a single worker is this process.
    """
    jobs = iter(jobs)
    backend: Backend
    if executor.ray is not None:
        from halocline._jobs.ray_cluster import RayBackend

        backend = RayBackend(work, executor, staged)
    else:
        first = list(islice(jobs, executor.workers or (1 if executor.on_gpu else max_workers_for(memory))))
        size, jobs = len(first), chain(first, jobs)
        if size <= (0 if on_crash else 1):
            yield from ((job, work(job)) for job in jobs)
            return
        backend = LocalBackend(work, size)
    with closing(backend):
        for job, outcome in dispatch(backend, jobs, in_order):
            if outcome.error is not None:
                raise outcome.error
            if outcome.crash is None:
                yield job, outcome.result
                continue
            cause = f"its worker died {MAX_ATTEMPTS} times over ({outcome.crash})"
            if on_crash is None:
                raise WorkerCrashError(f"halocline: a job failed, as {cause}. If memory ran out, use fewer --workers.")
            yield job, on_crash(job, cause)


def dispatch(backend: Backend, jobs: Iterable[J], in_order: bool) -> Generator[tuple[J, JobOutcome], None, None]:
    numbered, running = enumerate(jobs), 0
    pending: dict[int, _PendingJob] = {}
    while True:
        for number, job in islice(numbered, max(min(backend.size - running, BACKLOG * backend.size - len(pending)), 0)):
            pending[number] = _PendingJob(job)
            backend.start(number, job)
            running += 1
        if not pending:
            return
        for number, entry in islice(pending.items(), 1 if in_order else None):
            if entry.outcome is not None:
                del pending[number]
                yield entry.job, entry.outcome
                break
        else:
            number, outcome = backend.collect()
            entry = pending[number]
            if outcome.crash is not None and entry.attempts < MAX_ATTEMPTS:
                entry.attempts += 1
                backend.start(number, entry.job)
            else:
                entry.outcome, running = outcome, running - 1
