"""File staging: copies the files that jobs read to nodes that do not share this machine's disk.

    with staging_files() as staged:
        prepare(scenario, seed, settings)
    imap(work, jobs, executor, staged)

A node mirrors their paths under a folder of its own, and works from its copy of the working folder. So a job names
them as it would here, provided that it opens them through `_spec.files` or the scenario loader.
"""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from halocline._errors import InputError
from halocline._spec import files

MAX_BYTES = 1_000_000_000
MAX_FILES = 20_000
_LAYERS = (".usd", ".usda", ".usdc")


@dataclass(frozen=True)
class Parcel:
    """File contents by path. Paths are absolute, as on the driver, and may hold `..`."""

    folder: str
    """The driver's working folder."""
    contents: dict[str, bytes]


class Luggage:
    def __init__(self) -> None:
        self._stamps: dict[Path, tuple[int, int]] = {}
        self._digests: dict[Path, bytes] = {}

    def add(self, path: Path) -> None:
        self._stamps[path.absolute()], self._digests[path.absolute()] = _stamp(path), _digest(path)

    @property
    def files(self) -> list[Path]:
        """Absolute paths, with their links and `..` unresolved."""
        return list(self._digests)

    @property
    def digest(self) -> str:
        """A hash of the files' contents when they were added, independent of their paths."""
        return hashlib.sha256(b"".join(sorted(set(self._digests.values())))).hexdigest()

    def changed(self) -> Path | None:
        """A file whose contents have changed since it was added, if there is one."""
        for path, digest in self._digests.items():
            try:
                if _stamp(path) != self._stamps[path] and _digest(path) != digest:
                    return path
            except OSError:
                return path
        return None

    def parcel(self) -> Parcel:
        sizes = {path.resolve(): path.stat().st_size for path in self.files}
        if sum(sizes.values()) > MAX_BYTES or len(sizes) > MAX_FILES:
            largest = max(sizes, key=sizes.__getitem__)
            raise InputError(
                f"--ray: the scenario needs {len(sizes):,} files of {sum(sizes.values()) / 1e6:,.0f} MB in all, and "
                f"the most that is sent to a cluster is {MAX_FILES:,} files and {MAX_BYTES / 1e6:,.0f} MB. "
                f"The largest is {largest}."
            )
        contents = {path: path.read_bytes() for path in sizes}
        return Parcel(str(Path.cwd()), {str(path): contents[path.resolve()] for path in self.files})


@contextmanager
def packing() -> Iterator[Luggage]:
    """Track reads. On exit it holds each file that settings led to meanwhile, and their USD dependencies."""
    luggage = Luggage()
    with files.noting() as noted:
        yield luggage
    for path in with_dependencies(noted):
        luggage.add(path)


def with_dependencies(paths: Iterable[Path]) -> Iterator[Path]:
    """These files, and the layers and assets that those in USD refer to. Nothing is read until one is asked for."""
    named = [path.absolute() for path in paths]
    referred = [each for path in named if path.suffix.lower() in (*_LAYERS, ".usdz") for each in _referred_to(path)]
    yield from filter(Path.is_file, dict.fromkeys(named + referred))


def _stamp(path: Path) -> tuple[int, int]:
    return (status := path.stat()).st_mtime_ns, status.st_size


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _referred_to(path: Path) -> list[Path]:
    from pxr import UsdUtils

    from halocline._usd.stage import usd_errors

    with usd_errors(str(path)):
        layers, assets, _ = UsdUtils.ComputeAllDependencies(str(path))
    # USD names a file in a package as package.usdz[file].
    names = [layer.realPath for layer in layers] + list(assets)
    return [Path(name[: name.lower().find(".usdz[") + 5] if name.endswith("]") else name).absolute() for name in names]


def unpack(parcel: Parcel, root: Path) -> None:
    """Unpack so that this process finds the files under `root`, which other workers may be filling too."""
    if not root.exists():
        with tempfile.TemporaryDirectory(dir=root.parent, prefix=f"{root.name}-") as scratch:
            _lay_out(parcel, whole := Path(scratch, "whole"), root)
            with suppress(OSError):
                whole.rename(root)
    files.copies.update({os.path.normpath(name): _under(root, name) for name in parcel.contents})
    os.chdir(_under(root, parcel.folder))


def _under(root: Path, name: str | Path) -> Path:
    return root.joinpath(*Path(os.path.normpath(name)).parts[1:])


def _lay_out(parcel: Parcel, folder: Path, root: Path) -> None:
    folder.mkdir(mode=0o700)
    _under(folder, parcel.folder).mkdir(parents=True, exist_ok=True)
    for name, content in parcel.contents.items():
        # A path may pass through a folder that holds nothing of ours, and leave it again by `..`.
        for parent in Path(name).parents:
            _under(folder, parent).mkdir(parents=True, exist_ok=True)
        (copy := _under(folder, name)).write_bytes(content)
        if copy.suffix.lower() in _LAYERS:
            _redirect(copy, root)


def _redirect(path: Path, root: Path) -> None:
    """Point a layer's absolute references at the copies."""
    from pxr import Sdf, UsdUtils

    from halocline._usd.stage import usd_errors

    moved = []

    def redirected(name: str) -> str:
        if not Path(name).is_absolute():
            return name
        moved.append(name)
        return str(_under(root, name))

    # A layer that cannot be read may be one that the stage never opens.
    with suppress(InputError), usd_errors(str(path)):
        if layer := Sdf.Layer.OpenAsAnonymous(str(path)):
            UsdUtils.ModifyAssetPaths(layer, redirected)
            if moved:
                layer.Export(str(path))
