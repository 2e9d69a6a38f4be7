"""Join a Ray cluster that is running already, or say at once why not. Ray itself would try for minutes."""

import logging
import os
import socket
import warnings
from typing import Any

from halocline._errors import InputError
from halocline._jobs.spread import host_and_port
from halocline._resources import optional

_PATIENCE = 4.0
"""[s]"""
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0])
"""Ray speaks gRPC. This is HTTP/2's preface and an empty SETTINGS frame, which a server answers with its own."""
_SETTINGS = {"RAY_GCS_SERVER_REQUEST_TIMEOUT_SECONDS": "10", "RAY_NUM_REDIS_GET_RETRIES": "2"}


def import_ray() -> Any:
    # Ray reads these as it is imported.
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    for key, value in _SETTINGS.items():
        os.environ.setdefault(key, value)
    return optional("ray", "ray")


def find_cluster(given: str) -> str:
    """The address, once something that could be Ray has answered there."""
    ray, address = import_ray(), given
    if given == "auto":
        logging.getLogger("ray").setLevel(logging.CRITICAL)
        try:
            address = ray._private.services.get_ray_address_from_environment("auto", None)
        except ConnectionError:
            raise InputError("--ray auto: no cluster is running here. Start one with: ray start --head") from None
    place = host_and_port(address)
    try:
        with socket.create_connection(place, _PATIENCE) as link:
            if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
                link.sendall(_GREETING)
                if link.recv(4, socket.MSG_WAITALL)[3:] != b"\x04":
                    raise OSError("something else does")
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", None) or error).lower()
        raise InputError(
            f"--ray {given}: no Ray cluster answers at {address} ({cause}). "
            "Give the address that `ray start --head` printed."
        ) from None
    return address


def connect(given: str, tries: int = 4) -> Any:
    """Returns the module."""
    ray, address = import_ray(), find_cluster(given)
    # Whatever log_to_driver says, Ray prints a paragraph on standard output for each worker that dies.
    ray._private.worker._worker_logs_enabled = False
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ray.init(address=address, logging_level=logging.CRITICAL, log_to_driver=False)
    except Exception as error:
        ray.shutdown()
        # Through Ray's client, the error holds the server's traceback, whose last line is the cause.
        said = str(error).strip()
        cause = " ".join((said.splitlines()[-1] if "Traceback" in said else said).split())[:400].rstrip(".")
        # The head starts a server for each client, which now and then dies at once.
        if "Starting Ray client server failed" in cause and tries > 1:
            return connect(given, tries - 1)
        if "node to connect to" in cause:
            cause = "this machine is not one of its nodes. Run this on one that is, or give ray://HOST:10001"
        raise InputError(f"--ray {given}: the cluster cannot be joined: {cause}.") from None
    return ray
