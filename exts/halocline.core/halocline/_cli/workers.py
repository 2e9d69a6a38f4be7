"""The --workers and --ray options, which say where a command's jobs run."""

import re
from typing import Annotated

import typer

from halocline._errors import InputError
from halocline._jobs.backend import MAX_WORKERS, Spread, host_and_port

WorkersOption = Annotated[
    int | None,
    typer.Option("--workers", metavar="N", help="Jobs at once. By default as many as cores and memory allow."),
]
RayOption = Annotated[
    str | None,
    typer.Option("--ray", metavar="ADDRESS", help="Use a running Ray cluster: HOST:PORT, ray://HOST:PORT or auto."),
]


def spread_of(workers: int | None, ray: str | None, device: str = "cpu") -> Spread:
    """Checks that the device is there or, with a cluster, that the cluster is; this machine then needs no GPU."""
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"--workers must be between 1 and {MAX_WORKERS}, not {workers}.")
    if ray is None:
        from halocline._device import get_device

        get_device(device)
        return Spread(workers, None, device.lower())
    if (ray := ray.strip().lower()) != "auto":
        host_and_port(ray)
    if not re.fullmatch("cpu|cuda(:0)?", device.lower()):
        raise InputError(f"--device {device}: with --ray, give cpu or cuda. The cluster chooses each worker's GPU.")
    from halocline._jobs.ray_cluster import find_cluster

    find_cluster(ray)
    return Spread(workers, ray, device.lower())
