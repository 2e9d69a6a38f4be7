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

MOST_BYTES = 400_000_000
"""Past this size, the least recently used files are evicted."""
Made = TypeVar("Made")


@cache
def _code() -> bytes:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return hashlib.sha256(b"".join([*sources, f"{np.__version__} {scipy.__version__}".encode()])).digest()


def _folder() -> Path:
    start_warp()
    return Path(wp.config.kernel_cache_dir, "halocline-kept")


def kept(
    name: str, key: str, make: Callable[[], Made], save: Callable[[Made, Path], object], load: Callable[[Path], Made]
) -> Made:
    """Load a value, or make and save it if the key or source changed or the file is damaged. `name` has its suffix."""
    folder = _folder()
    stem = hashlib.sha256(_code() + f"{name} {key}".encode()).hexdigest()[:24]
    # USD's own errors are RuntimeErrors.
    with suppress(OSError, RuntimeError):
        for path in folder.glob(f"{stem}-*"):
            if path.name == _named(stem, path, name):
                with suppress(OSError):
                    path.touch()
                return load(path)
            path.unlink()
    made, own = make(), folder / f"new-{os.getpid()}-{stem}-{name}"
    with suppress(OSError, RuntimeError):
        folder.mkdir(exist_ok=True)
        try:
            save(made, own)
            own.replace(folder / _named(stem, own, name))
        finally:
            own.unlink(missing_ok=True)
        _make_room(folder)
    return made


def _named(stem: str, path: Path, name: str) -> str:
    return f"{stem}-{zlib.crc32(path.read_bytes()):08x}-{name}"


def _make_room(folder: Path) -> None:
    total = 0
    for path, about in sorted(((path, path.stat()) for path in folder.iterdir()), key=lambda each: -each[1].st_mtime):
        if (total := total + about.st_size) > MOST_BYTES:
            path.unlink()


def kept_array(name: str, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    return kept(f"{name}.npy", "", make, lambda array, path: np.save(path, array), np.load)
