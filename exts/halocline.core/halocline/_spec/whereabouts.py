"""Which files settings lead to, and where their copies are on a machine that was sent them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

copies: dict[str, Path] = {}
"""By the original's absolute path. Empty, except on a node of a cluster."""
_lists: list[dict[Path, None]] = []


def located(path: Path) -> Path:
    return copies.get(os.path.normpath(path), path) if copies else path


def note(path: Path) -> None:
    for noted in _lists:
        noted[path] = None


@contextmanager
def noting() -> Iterator[dict[Path, None]]:
    """Its keys are the files that are found or read meanwhile, as they were spelt."""
    _lists.append({})
    try:
        yield _lists[-1]
    finally:
        _lists.pop()
