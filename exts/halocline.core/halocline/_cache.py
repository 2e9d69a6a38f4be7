"""Disk cache for generated assets, keyed by source hash and settings. It lies beside Warp's kernel cache."""

import hashlib
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import scipy
import warp as wp
from numpy.typing import NDArray

from halocline._device import start_warp

MAX_BYTES = 400_000_000
"""Past this size, the least recently used files are evicted."""
T = TypeVar("T")


@cache
def _source_hash() -> bytes:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(b"".join([*sources, f"{np.__version__} {scipy.__version__}".encode()])).digest()


def _folder() -> Path:
    start_warp()
    return Path(wp.config.kernel_cache_dir, "halocline-kept")


def disk_cached(
    name: str, key: str, make: Callable[[], T], save: Callable[[T, Path], object], load: Callable[[Path], T]
) -> T:
    """Load a value, or make and save it if the key or source changed or the file is damaged. `name` has its suffix."""
    folder = _folder()
    stem = hashlib.sha256(_source_hash() + f"{name} {key}".encode()).hexdigest()[:24]
    # USD's own errors are RuntimeErrors.
    with suppress(OSError, RuntimeError):
        for path in folder.glob(f"{stem}-*"):
            if path.name == _file_name(stem, path, name):
                with suppress(OSError):
                    path.touch()
                return load(path)
            path.unlink()
    value, temporary = make(), folder / f"new-{os.getpid()}-{stem}-{name}"
    with suppress(OSError, RuntimeError):
        folder.mkdir(exist_ok=True)
        try:
            save(value, temporary)
            temporary.replace(folder / _file_name(stem, temporary, name))
        finally:
            temporary.unlink(missing_ok=True)
        _evict(folder)
    return value


def _file_name(stem: str, path: Path, name: str) -> str:
    return f"{stem}-{zlib.crc32(path.read_bytes()):08x}-{name}"


def _evict(folder: Path) -> None:
    total = 0
    for path, status in sorted(((path, path.stat()) for path in folder.iterdir()), key=lambda each: -each[1].st_mtime):
        if (total := total + status.st_size) > MAX_BYTES:
            path.unlink()


def cached_array(name: str, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    return disk_cached(f"{name}.npy", "", make, lambda array, path: np.save(path, array), np.load)
