"""Where work is to be done."""

import re
from dataclasses import dataclass

from halocline._errors import InputError

MAX_WORKERS = 4096
_ADDRESS = re.compile(r"(ray://)?(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+)):([0-9]{1,5})", re.IGNORECASE)


@dataclass(frozen=True)
class Spread:
    workers: int | None = None
    """By default as many as cores and memory allow, or as the cluster has room for."""
    ray: str | None = None
    """The address of a running cluster. Without one the work stays on this machine."""
    device: str = "cpu"
    """What the work runs on, so that a cluster can be asked for GPUs."""

    @property
    def on_gpu(self) -> bool:
        return self.device.lower().startswith("cuda")


def host_and_port(address: str) -> tuple[str, int]:
    if not (match := _ADDRESS.fullmatch(address)) or not 0 < int(match[4]) < 65536:
        raise InputError(
            f"--ray {address}: is not the address of a running cluster. "
            "Give HOST:PORT as `ray start --head` prints it, ray://HOST:PORT, or auto."
        )
    return match[2] or match[3], int(match[4])
