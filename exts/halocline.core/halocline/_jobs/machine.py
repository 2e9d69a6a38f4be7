"""How many workers this machine, or the container that we are in, has room for."""

import math
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

_GROUP = Path("/sys/fs/cgroup")
_MEMORY = Path("/proc/meminfo")


def cores() -> int:
    from halocline._device import CORES

    with suppress(OSError, ValueError):
        quota, period = map(int, (_GROUP / "cpu.max").read_text().split())
        return min(CORES, math.ceil(quota / period))
    return CORES


def free_memory() -> float:
    """In bytes; infinite where the system does not say."""
    limits = [math.inf]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError):
        limits += [1024 * int(kilobytes) for kilobytes in re.findall(r"MemAvailable:\s*(\d+)", _MEMORY.read_text())]
    with suppress(OSError, ValueError):
        limits.append(int((_GROUP / "memory.max").read_text()))
    return min(limits)


def peak_memory() -> float:
    """The most that this process has held [bytes], or a guess where the system does not say."""
    if sys.platform == "win32":
        return 1e9
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def room_for(memory: float) -> int:
    """Workers that need this many bytes each."""
    return max(int(min(cores(), free_memory() / memory)), 1)
