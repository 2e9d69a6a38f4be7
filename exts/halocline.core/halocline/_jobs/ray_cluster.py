"""The Ray backend. Each job is one task, which holds one CPU, and one GPU if the work runs on one.

It joins a running cluster, or fails at once with the cause. Ray itself would retry for minutes.
"""

import logging
import os
import pickle
import socket
import uuid
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from halocline import __version__
from halocline._errors import HaloclineError, InputError
from halocline._jobs.backend import ExecutorConfig, JobOutcome, parse_address
from halocline._jobs.file_staging import StagedFiles
from halocline._jobs.ray_worker import build_hash
from halocline._resources import import_optional

_CONNECT_TIMEOUT = 4.0
"""[s]"""
_HTTP2_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
"""Ray speaks gRPC. This is HTTP/2's preface and an empty SETTINGS frame, which a server answers with its own."""
_RAY_ENVIRONMENT = {"RAY_GCS_SERVER_REQUEST_TIMEOUT_SECONDS": "10", "RAY_NUM_REDIS_GET_RETRIES": "2"}


def import_ray() -> Any:
    # Ray reads these as it is imported.
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    for key, value in _RAY_ENVIRONMENT.items():
        os.environ.setdefault(key, value)
    return import_optional("ray", "ray")


def find_cluster(given: str) -> str:
    """Return the address, once something that could be Ray has answered there."""
    ray, address = import_ray(), given
    if given == "auto":
        logging.getLogger("ray").setLevel(logging.CRITICAL)
        try:
            # Ray has no public way to resolve "auto" without connecting.
            address = ray._private.services.get_ray_address_from_environment("auto", None)  # noqa: SLF001
        except ConnectionError:
            raise InputError("--ray auto: no cluster is running here. Start one with: ray start --head") from None
    host_port = parse_address(address)
    try:
        with socket.create_connection(host_port, _CONNECT_TIMEOUT) as connection:
            if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
                connection.sendall(_HTTP2_PREFACE)
                if connection.recv(4, socket.MSG_WAITALL)[3:] != b"\x04":
                    raise OSError("something else does")
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", None) or error).lower()
        raise InputError(
            f"--ray {given}: no Ray cluster answers at {address} ({cause}). "
            "Give the address that `ray start --head` printed."
        ) from None
    return address


def connect(given: str, tries: int = 4) -> Any:
    """Connect to the cluster, and return the `ray` module."""
    ray, address = import_ray(), find_cluster(given)
    # Whatever log_to_driver says, Ray prints a paragraph on standard output for each worker that dies.
    ray._private.worker._worker_logs_enabled = False  # noqa: SLF001
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ray.init(address=address, logging_level=logging.CRITICAL, log_to_driver=False)
    except Exception as error:
        ray.shutdown()
        # Through Ray's client, the error holds the server's traceback, whose last line is the cause.
        message = str(error).strip()
        cause = " ".join((message.splitlines()[-1] if "Traceback" in message else message).split())[:400].rstrip(".")
        # The head starts a server for each client, which now and then dies at once.
        if "Starting Ray client server failed" in cause and tries > 1:
            return connect(given, tries - 1)
        if "node to connect to" in cause:
            cause = "this machine is not one of its nodes. Run this on one that is, or give ray://HOST:10001"
        raise InputError(f"--ray {given}: the cluster cannot be joined: {cause}.") from None
    return ray


_CLEANUP_TIMEOUT = 10.0
"""The longest wait for nodes to remove their copies of the files [s]."""


def _tasks() -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Remote tasks. Nested functions are pickled by value, so they run with no Halocline. They may use no global."""

    def halocline_job(version: str, wanted: str, name: str, setup: list, job: bytes) -> bytes | str:
        """Run a job on a node. Returns the pickled outcome, or else what is wrong with the node."""
        import ray

        node = f"the node at {ray.util.get_node_ip_address()}"
        try:
            import halocline

            if halocline.__version__ != version:
                return f"{node} has Halocline {halocline.__version__}, and this machine has {version}"
            from halocline._jobs.ray_worker import build_hash, run_job
        except (ImportError, AttributeError) as error:
            return f"{node} cannot import Halocline ({error})"
        if build_hash() != wanted:
            return f"{node} has another build of Halocline {version} ({build_hash()}) than this machine ({wanted})"
        return run_job(name, lambda: ray.get(setup[0]), job)

    def halocline_tidy(name: str) -> None:
        import pathlib
        import shutil
        import tempfile

        for folder in pathlib.Path(tempfile.gettempdir()).glob(f"{name}*"):
            shutil.rmtree(folder, ignore_errors=True)

    return halocline_job, halocline_tidy


class RayBackend:
    def __init__(self, work: Callable[[Any], Any], executor: ExecutorConfig, staged: StagedFiles | None) -> None:
        assert executor.ray is not None
        setup = pickle.dumps((pickle.dumps(work), staged and staged.bundle()))
        self._where, self._name = f"--ray {executor.ray}", f"halocline-{uuid.uuid4().hex}"
        self._running: dict[Any, int] = {}
        self._workers, self._needs = executor.workers, ("CPU", "GPU") if executor.on_gpu else ("CPU",)
        self._has_files = staged is not None
        self._ray = ray = connect(executor.ray)
        try:
            resources = ray.cluster_resources()
            for need in self._needs:
                if not resources.get(need):
                    raise InputError(f"{self._where}: the cluster has no {need} for --device {executor.device}.")
            self._update_size()
            job, cleanup = _tasks()
            # The pool does the retrying. Without max_calls=0, Ray would end a GPU's worker after every task.
            options = {"num_cpus": 1, "num_gpus": int(executor.on_gpu), "max_retries": 0, "max_calls": 0}
            self._job = ray.remote(**options, scheduling_strategy="SPREAD")(job)
            self._cleanup = ray.remote(num_cpus=0, max_retries=0)(cleanup)
            # Inside a list it is not sent with every task, but fetched by a worker that lacks it.
            self._setup = [ray.put(setup)]
        except BaseException:
            ray.shutdown()
            raise

    def _nodes(self) -> list[dict[str, Any]]:
        nodes = [node for node in self._ray.nodes() if node["Alive"]]
        return [node for node in nodes if all(node["Resources"].get(need) for need in self._needs)]

    def _update_size(self) -> None:
        capacity = sum(int(min(node["Resources"][need] for need in self._needs)) for node in self._nodes())
        self.size = self._workers or max(capacity, 1)

    def start(self, number: int, job: Any) -> None:
        self._running[self._job.remote(__version__, build_hash(), self._name, self._setup, pickle.dumps(job))] = number

    def collect(self) -> tuple[int, JobOutcome]:
        ray, ended = self._ray, list[Any]()
        while not ended:
            ended, _ = ray.wait(list(self._running), timeout=1.0)
        number = self._running.pop(ended[0])
        try:
            reply = ray.get(ended[0])
        except ray.exceptions.RayTaskError as error:
            raise HaloclineError(f"{self._where}: a node could not start a job: {error.cause!r}.") from None
        except ray.exceptions.RayError as error:
            return number, JobOutcome(crash=f"Ray reports {type(error).__name__}")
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
                    pins = [pinned(node["NodeID"], soft=False) for node in self._nodes()]
                    tasks = [self._cleanup.options(scheduling_strategy=pin).remote(self._name) for pin in pins]
                    ray.wait(tasks, num_returns=len(tasks), timeout=_CLEANUP_TIMEOUT)
        finally:
            ray.shutdown()
