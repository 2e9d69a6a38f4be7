"""A parallel map over a worker pool, with ordered results and retries after crashes."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TypeVar

from halocline._errors import HaloclineError
from halocline._jobs.backend import Crew, Outcome, Spread, room_for
from halocline._jobs.file_staging import Luggage
from halocline._jobs.local import LocalBackend

J = TypeVar("J")
R = TypeVar("R")

TRIES = 3
AHEAD = 3
"""Jobs that are running, or finished and not yet yielded, for each worker."""


class WorkerLost(HaloclineError):
    """A job's worker died at every attempt."""


@dataclass
class _Ticket:
    job: Any
    tries: int = 1
    outcome: Outcome | None = None


def work_through(
    work: Callable[[J], R],
    jobs: Iterable[J],
    spread: Spread,
    luggage: Luggage | None = None,
    *,
    memory: float = 1e9,
    in_order: bool = True,
    if_lost: Callable[[J, str], R] | None = None,
) -> Generator[tuple[J, R], None, None]:
    """Yield each job with its result. Hold it in `contextlib.closing`, which ends the workers.

    `work` is a function at the top level of a module that workers can import, or a partial of one. Workers persist
    between jobs. What it raises is raised here, in that job's turn. `staged` holds the files that it reads, for a
    cluster's nodes, and `memory` is what one worker needs [bytes].

    `on_crash` makes a result from a job that keeps killing its worker and from the cause. With it, even a single
    worker is a separate process; otherwise a single worker is this process.
    """
    jobs = iter(jobs)
    crew: Crew
    if spread.ray is not None:
        from halocline._jobs.ray_cluster import RayCrew

        crew = RayCrew(work, spread, luggage)
    else:
        first = list(islice(jobs, spread.workers or (1 if spread.on_gpu else room_for(memory))))
        size, jobs = len(first), chain(first, jobs)
        if size <= (0 if if_lost else 1):
            yield from ((job, work(job)) for job in jobs)
            return
        crew = LocalBackend(work, size)
    with closing(crew):
        for job, outcome in share_out(crew, jobs, in_order):
            if outcome.error is not None:
                raise outcome.error
            if outcome.death is None:
                yield job, outcome.result
                continue
            cause = f"its worker died {TRIES} times over ({outcome.death})"
            if if_lost is None:
                raise WorkerLost(f"halocline: a job failed, as {cause}. If memory ran out, use fewer --workers.")
            yield job, if_lost(job, cause)


def share_out(crew: Crew, jobs: Iterable[J], in_order: bool) -> Generator[tuple[J, Outcome], None, None]:
    numbered, running = enumerate(jobs), 0
    tickets: dict[int, _Ticket] = {}
    while True:
        for number, job in islice(numbered, max(min(crew.size - running, AHEAD * crew.size - len(tickets)), 0)):
            tickets[number] = _Ticket(job)
            crew.start(number, job)
            running += 1
        if not tickets:
            return
        for number, ticket in islice(tickets.items(), 1 if in_order else None):
            if ticket.outcome is not None:
                del tickets[number]
                yield ticket.job, ticket.outcome
                break
        else:
            number, outcome = crew.collect()
            ticket = tickets[number]
            if outcome.death is not None and ticket.tries < TRIES:
                ticket.tries += 1
                crew.start(number, ticket.job)
            else:
                ticket.outcome, running = outcome, running - 1
