"""The worker's side of the Ray backend, on a node of a cluster."""

import hashlib
import os
import pickle
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from halocline._errors import HaloclineError, InputError
from halocline._jobs.backend import run_and_pickle, worker_environment
from halocline._resources import resource

_functions: dict[str, Callable[[Any], Any]] = {}


@cache
def build_hash() -> str:
    """A hash of the source and data, which distinguishes two checkouts with the same version number."""
    package = Path(__file__).resolve().parents[1]
    files = [*package.rglob("*.py"), *resource("config").rglob("*.yaml"), *resource("usd").rglob("*.usd*")]
    digests = (hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).digest() for path in files if path.is_file())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:8]


def run_job(name: str, fetch: Callable[[], bytes], job: bytes) -> bytes:
    """Run one job. `fetch` gets the work and its files, and is called only on this process's first job of `name`."""
    root = Path(tempfile.gettempdir(), name)

    def call() -> Any:
        if name not in _functions:
            os.environ.update(worker_environment(1))
            from halocline._jobs.file_staging import unpack

            work, bundle = pickle.loads(fetch())
            if bundle is not None:
                try:
                    unpack(bundle, root)
                except OSError as error:
                    raise HaloclineError(f"--ray: a node cannot write to {root.parent}: {error.strerror}.") from None
            _functions[name] = pickle.loads(work)
        try:
            return _functions[name](pickle.loads(job))
        except InputError as error:
            error.args = (str(error).replace(str(root), ""),)
            raise

    return run_and_pickle(call)
