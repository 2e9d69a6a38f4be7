"""File staging: copies the files that jobs read to nodes that do not share this machine's disk.

    with staging_files() as staged:
        load_scenario(scenario, seed, settings)
    imap(work, jobs, executor, staged)

A node mirrors their paths under a folder of its own, and works from its copy of the working folder. So a job names
them as it would here, provided that it opens them through `_spec.files` or the scenario loader.
"""

import hashlib
import os
import sys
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
class FileBundle:
    """File contents by path. Paths are absolute, as on the driver, and may hold `..`."""

    folder: str
    """The driver's working folder."""
    contents: dict[str, bytes]
    import_paths: tuple[str, ...] = ()


class StagedFiles:
    def __init__(self) -> None:
        self._stamps: dict[Path, tuple[int, int]] = {}
        self._digests: dict[Path, bytes] = {}
        self.import_paths: list[Path] = []
        """Folders whose copies a node adds to its `sys.path`."""

    def add(self, path: Path) -> None:
        if (path := path.absolute()) not in self._digests:
            self._stamps[path], self._digests[path] = _stamp(path), _digest(path)

    @property
    def files(self) -> list[Path]:
        """Absolute paths, with their links and `..` unresolved."""
        return list(self._digests)

    @property
    def digest(self) -> str:
        """A hash of the files' contents when they were added, independent of their paths."""
        return hashlib.sha256(b"".join(sorted(set(self._digests.values())))).hexdigest()

    def find_changed(self) -> Path | None:
        """A file whose contents have changed since it was added, if there is one."""
        for path, digest in self._digests.items():
            try:
                if _stamp(path) != self._stamps[path] and _digest(path) != digest:
                    return path
            except OSError:
                return path
        return None

    def bundle(self) -> FileBundle:
        sizes = {path.resolve(): path.stat().st_size for path in self.files}
        if sum(sizes.values()) > MAX_BYTES or len(sizes) > MAX_FILES:
            largest = max(sizes, key=sizes.__getitem__)
            raise InputError(
                f"--ray: the scenario needs {len(sizes):,} files of {sum(sizes.values()) / 1e6:,.0f} MB in all, and "
                f"the most that is sent to a cluster is {MAX_FILES:,} files and {MAX_BYTES / 1e6:,.0f} MB. "
                f"The largest is {largest}."
            )
        contents = {path: path.read_bytes() for path in sizes}
        by_name = {str(path): contents[path.resolve()] for path in self.files}
        return FileBundle(str(Path.cwd()), by_name, tuple(map(str, self.import_paths)))


@contextmanager
def staging_files() -> Iterator[StagedFiles]:
    """Track reads. On exit it holds each file that settings led to meanwhile, and their USD dependencies."""
    staged = StagedFiles()
    with files.track_files() as noted:
        yield staged
    for path in with_dependencies(noted):
        staged.add(path)


def with_dependencies(paths: Iterable[Path]) -> Iterator[Path]:
    """These files, and the layers and assets that those in USD refer to. Nothing is read until one is asked for."""
    named = [path.absolute() for path in paths]
    referred = [each for path in named if path.suffix.lower() in (*_LAYERS, ".usdz") for each in _dependencies(path)]
    yield from filter(Path.is_file, dict.fromkeys(named + referred))


def _stamp(path: Path) -> tuple[int, int]:
    return (status := path.stat()).st_mtime_ns, status.st_size


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _dependencies(path: Path) -> list[Path]:
    from pxr import UsdUtils

    from halocline._usd.stage import usd_errors

    with usd_errors(str(path)):
        layers, assets, _ = UsdUtils.ComputeAllDependencies(str(path))
    # USD names a file in a package as package.usdz[file].
    names = [layer.realPath for layer in layers] + list(assets)
    return [Path(name[: name.lower().find(".usdz[") + 5] if name.endswith("]") else name).absolute() for name in names]


def unpack(bundle: FileBundle, root: Path) -> None:
    """Unpack so that this process finds the files under `root`, which other workers may be filling too."""
    if not root.exists():
        with tempfile.TemporaryDirectory(dir=root.parent, prefix=f"{root.name}-") as scratch:
            _write_bundle(bundle, whole := Path(scratch, "whole"), root)
            with suppress(OSError):
                whole.rename(root)
    files.path_remap.update({os.path.normpath(name): _mirror_path(root, name) for name in bundle.contents})
    sys.path += [str(_mirror_path(root, name)) for name in bundle.import_paths]
    os.chdir(_mirror_path(root, bundle.folder))


def _mirror_path(root: Path, name: str | Path) -> Path:
    return root.joinpath(*Path(os.path.normpath(name)).parts[1:])


def _write_bundle(bundle: FileBundle, folder: Path, root: Path) -> None:
    folder.mkdir(mode=0o700)
    _mirror_path(folder, bundle.folder).mkdir(parents=True, exist_ok=True)
    for name, content in bundle.contents.items():
        # A path may pass through a folder that holds nothing of ours, and leave it again by `..`.
        for parent in Path(name).parents:
            _mirror_path(folder, parent).mkdir(parents=True, exist_ok=True)
        (copy := _mirror_path(folder, name)).write_bytes(content)
        if copy.suffix.lower() in _LAYERS:
            _remap_references(copy, root)


def _remap_references(path: Path, root: Path) -> None:
    """Point a layer's absolute references at the copies."""
    from pxr import Sdf, UsdUtils

    from halocline._usd.stage import usd_errors

    moved = []

    def remap(name: str) -> str:
        if not Path(name).is_absolute():
            return name
        moved.append(name)
        return str(_mirror_path(root, name))

    # A layer that cannot be read may be one that the stage never opens.
    with suppress(InputError), usd_errors(str(path)):
        if layer := Sdf.Layer.OpenAsAnonymous(str(path)):
            UsdUtils.ModifyAssetPaths(layer, remap)
            if moved:
                layer.Export(str(path))
