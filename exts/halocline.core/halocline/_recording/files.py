"""Write files so that a failure leaves the old one, or none, and never half of one."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file of the same name, which takes the place of `path` once it is whole."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".halocline-") as folder:
        yield (scratch := Path(folder) / path.name)
        scratch.replace(path)


def write_whole(path: Path, data: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(data)
