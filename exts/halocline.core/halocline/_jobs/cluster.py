"""Workers that are Ray's. Each job is one task, which holds one CPU, and one GPU if the work runs on one."""

import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from halocline import __version__
from halocline._errors import HaloclineError, InputError
from halocline._jobs.connecting import connect
from halocline._jobs.crew import Outcome
from halocline._jobs.luggage import Luggage
from halocline._jobs.node import build
from halocline._jobs.spread import Spread

_TIDYING = 10.0
"""The longest wait for nodes to remove their copies of the files [s]."""


def _tasks() -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Nested functions travel whole, so these run even on a node that has no Halocline. They may use no global."""

    def halocline_job(version: str, wanted: str, name: str, setup: list, job: bytes) -> bytes | str:
        """The answer, or else what is wrong with the node."""
        import ray

        node = f"the node at {ray.util.get_node_ip_address()}"
        try:
            import halocline

            if halocline.__version__ != version:
                return f"{node} has Halocline {halocline.__version__}, and this machine has {version}"
            from halocline._jobs.node import build, do
        except (ImportError, AttributeError) as error:
            return f"{node} cannot import Halocline ({error})"
        if build() != wanted:
            return f"{node} has another build of Halocline {version} ({build()}) than this machine ({wanted})"
        return do(name, lambda: ray.get(setup[0]), job)

    def halocline_tidy(name: str) -> None:
        import pathlib
        import shutil
        import tempfile

        for folder in pathlib.Path(tempfile.gettempdir()).glob(f"{name}*"):
            shutil.rmtree(folder, ignore_errors=True)

    return halocline_job, halocline_tidy


class RayCrew:
    def __init__(self, work: Callable[[Any], Any], spread: Spread, luggage: Luggage | None) -> None:
        assert spread.ray is not None
        setup = pickle.dumps((pickle.dumps(work), luggage and luggage.parcel()))
        self._where, self._name = f"--ray {spread.ray}", f"halocline-{uuid.uuid4().hex}"
        self._running: dict[Any, int] = {}
        self._workers, self._needs = spread.workers, ("CPU", "GPU") if spread.on_gpu else ("CPU",)
        self._has_files = luggage is not None
        self._ray = ray = connect(spread.ray)
        try:
            resources = ray.cluster_resources()
            for need in self._needs:
                if not resources.get(need):
                    raise InputError(f"{self._where}: the cluster has no {need} for --device {spread.device}.")
            self._count_room()
            job, tidy = _tasks()
            # The pool does the retrying. Without max_calls=0, Ray would end a GPU's worker after every task.
            options = {"num_cpus": 1, "num_gpus": int(spread.on_gpu), "max_retries": 0, "max_calls": 0}
            self._job = ray.remote(**options, scheduling_strategy="SPREAD")(job)
            self._tidy = ray.remote(num_cpus=0, max_retries=0)(tidy)
            # Inside a list it is not sent with every task, but fetched by a worker that lacks it.
            self._setup = [ray.put(setup)]
        except BaseException:
            ray.shutdown()
            raise

    def _nodes(self) -> list[dict[str, Any]]:
        nodes = [node for node in self._ray.nodes() if node["Alive"]]
        return [node for node in nodes if all(node["Resources"].get(need) for need in self._needs)]

    def _count_room(self) -> None:
        room = sum(int(min(node["Resources"][need] for need in self._needs)) for node in self._nodes())
        self.size = self._workers or max(room, 1)

    def start(self, number: int, job: Any) -> None:
        self._running[self._job.remote(__version__, build(), self._name, self._setup, pickle.dumps(job))] = number

    def collect(self) -> tuple[int, Outcome]:
        ray, ended = self._ray, list[Any]()
        while not ended:
            ended, _ = ray.wait(list(self._running), timeout=1.0)
        number = self._running.pop(ended[0])
        try:
            reply = ray.get(ended[0])
        except ray.exceptions.RayTaskError as error:
            raise HaloclineError(f"{self._where}: a node could not start a job: {error.cause!r}.") from None
        except ray.exceptions.RayError as error:
            return number, Outcome(death=f"Ray reports {type(error).__name__}")
        if isinstance(reply, str):
            raise InputError(
                f"{self._where}: {reply}. Install the same Halocline on every node, and restart Ray there."
            )
        return number, pickle.loads(reply)

    def close(self) -> None:
        ray = self._ray
        try:
            with suppress(ray.exceptions.RayError):
                for task in self._running:
                    ray.cancel(task, force=True)
                if self._has_files:
                    pinned = ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy
                    places = [pinned(node["NodeID"], soft=False) for node in self._nodes()]
                    tasks = [self._tidy.options(scheduling_strategy=place).remote(self._name) for place in places]
                    ray.wait(tasks, num_returns=len(tasks), timeout=_TIDYING)
        finally:
            ray.shutdown()
