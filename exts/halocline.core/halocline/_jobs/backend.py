"""The worker pool's backend interface, its configuration, and the machine's or container's resource limits."""

import math
import os
import pickle
import re
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from halocline._errors import HaloclineError, InputError


@dataclass(frozen=True)
class JobOutcome:
    result: Any = None
    error: BaseException | None = None
    crash: str | None = None
    """How the worker died, if it gave no reply."""


class Backend(Protocol):
    size: int
    """The maximum number of concurrent jobs."""

    def start(self, number: int, job: Any) -> None: ...

    def collect(self) -> tuple[int, JobOutcome]:
        """Wait for any job to end."""

    def close(self) -> None:
        """Terminate every worker, busy or not."""


def worker_environment(cores: int) -> dict[str, str]:
    """Environment variables that limit a worker to its share of the machine."""
    return {"_HALOCLINE_CORES": str(cores), "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def run_and_pickle(call: Callable[[], Any]) -> bytes:
    """The pickled `JobOutcome` of a call."""
    try:
        return pickle.dumps(JobOutcome(call()))
    except Exception as error:
        trace = f"In a worker:\n{traceback.format_exc()}"
        if not isinstance(error, HaloclineError):
            error.add_note(trace)
        try:
            pickle.loads(packed := pickle.dumps(JobOutcome(error=error)))
        except Exception:
            return pickle.dumps(JobOutcome(error=RuntimeError(trace)))
        return packed


_CGROUP = Path("/sys/fs/cgroup")
_MEMINFO = Path("/proc/meminfo")


def available_cores() -> int:
    from halocline._device import CORES

    with suppress(OSError, ValueError):
        quota, period = map(int, (_CGROUP / "cpu.max").read_text().split())
        return min(CORES, math.ceil(quota / period))
    return CORES


def free_memory() -> float:
    """Available memory [bytes]; infinite where the system does not say."""
    limits = [math.inf]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError):
        limits += [1024 * int(kilobytes) for kilobytes in re.findall(r"MemAvailable:\s*(\d+)", _MEMINFO.read_text())]
    with suppress(OSError, ValueError):
        limits.append(int((_CGROUP / "memory.max").read_text()))
    return min(limits)


def peak_memory() -> float:
    """This process's peak resident memory [bytes], or a guess where the system does not say."""
    if sys.platform == "win32":
        return 1e9
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def max_workers_for(memory: float) -> int:
    """How many workers fit on this machine, if each needs this many bytes."""
    return max(int(min(available_cores(), free_memory() / memory)), 1)


MAX_WORKERS = 4096
_ADDRESS = re.compile(r"(ray://)?(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+)):([0-9]{1,5})", re.IGNORECASE)


@dataclass(frozen=True)
class ExecutorConfig:
    workers: int | None = None
    """By default as many as cores and memory allow, or as the cluster has room for."""
    ray: str | None = None
    """The address of a running cluster. Without one the work stays on this machine."""
    device: str = "cpu"
    """What the work runs on, so that a cluster can be asked for GPUs."""

    @property
    def on_gpu(self) -> bool:
        return self.device.lower().startswith("cuda")


def parse_address(address: str) -> tuple[str, int]:
    if not (match := _ADDRESS.fullmatch(address)) or not 0 < int(match[4]) < 65536:
        raise InputError(
            f"--ray {address}: is not the address of a running cluster. "
            "Give HOST:PORT as `ray start --head` prints it, ray://HOST:PORT, or auto."
        )
    return match[2] or match[3], int(match[4])
