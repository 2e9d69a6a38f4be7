"""Asset path relocation on save, so that a layer's folder is portable."""

import itertools
import os
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from pxr import Ar, Sdf, UsdUtils

from halocline._outputs import write_atomic
from halocline._resources import resource
from halocline._sensors.render.textures import read_image

PendingCopies = dict[Path, bytes]
"""Files that are still to be written, with their contents."""


def relocate_assets(layer: Any, final: Path, copy_all: bool = False) -> tuple[Any, PendingCopies]:
    """The layer as it should be at `final`, and the copies that it then refers to, in the folder `NAME-files`.

    Halocline's own files are copied, as their location differs from one install to the next; with `copy_all`, all are.
    The layer that is given is not changed.
    """
    names: dict[str, str] = {}
    copies: PendingCopies = {}
    for name in _absolute_paths(layer):
        if (copy_all or _is_shipped(name)) and (content := _read_asset(name)) is not None:
            copy = _unique_path(final.with_name(f"{final.stem}-files"), _file_name(name), content, copies)
            copies[copy], names[name] = content, f"./{copy.parent.name}/{copy.name}"
        else:
            file, member = Ar.SplitPackageRelativePathOuter(name)
            file = _relative_path(Path(file), final.parent)
            names[name] = Ar.JoinPackageRelativePath(file, member) if member else file
    return _remap_paths(layer, names), copies


def unpack_assets(layer: Any, folder: Path) -> Any:
    """The layer with its packaged assets extracted to a folder, or else a new package would nest the old ones whole."""
    names: dict[str, str] = {}
    copies: PendingCopies = {}
    for name in filter(Ar.IsPackageRelativePath, _absolute_paths(layer)):
        if (content := _read_asset(name)) is not None:
            copy = _unique_path(folder.absolute(), _file_name(name), content, copies)
            copies[copy], names[name] = content, str(copy)
    write_copies(copies)
    return _remap_paths(layer, names)


def write_copies(copies: PendingCopies) -> None:
    for path, content in copies.items():
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomic(path, content)


def _absolute_paths(layer: Any) -> list[str]:
    names: dict[str, str] = {}
    UsdUtils.ModifyAssetPaths(layer, lambda name: names.setdefault(name, name))
    return [name for name in names if Path(name).is_absolute()]


def _remap_paths(layer: Any, names: dict[str, str]) -> Any:
    if not names:
        return layer
    copy = Sdf.Layer.CreateAnonymous(".usdc")
    copy.TransferContent(layer)
    UsdUtils.ModifyAssetPaths(copy, lambda name: names.get(name, name))
    return copy


def _is_shipped(name: str) -> bool:
    return any(Path(name).resolve().is_relative_to(resource(folder).resolve()) for folder in ("config", "usd"))


def _read_asset(name: str) -> bytes | None:
    """A file's bytes, or None if it cannot be read. Whatever displays it reports that."""
    try:
        return read_image(name)
    except (OSError, ValueError, KeyError, zipfile.BadZipFile):
        return None


def _file_name(name: str) -> Path:
    return Path(Path(Ar.SplitPackageRelativePathInner(name)[1] or name).name)


def _unique_path(folder: Path, name: Path, content: bytes, planned: PendingCopies) -> Path:
    """A path for the content. An existing file is reused if it is identical, and is never overwritten."""

    def is_usable(path: Path) -> bool:
        if path in planned:
            return planned[path] == content
        return not os.path.lexists(path) or (path.is_file() and path.read_bytes() == content)

    numbered = (folder / f"{name.stem}-{number}{name.suffix}" for number in itertools.count(2))
    return next(filter(is_usable, itertools.chain([folder / name], numbered)))


def _relative_path(file: Path, folder: Path) -> str:
    """The path relative to the folder, or the absolute one if the two share no project that could move as a whole."""
    spelt, real = Path(os.path.normpath(folder.absolute())), folder.resolve()
    general = {*Path.home().parents, Path.home(), Path(tempfile.gettempdir())}
    for start, target in itertools.product((spelt, real), (Path(os.path.normpath(file)), file.resolve())):
        shared = next((each for each in (start, *start.parents) if target.is_relative_to(each)), None)
        if shared is None or (shared != start and (shared in general or shared == shared.parent)):
            continue
        path = Path(os.path.relpath(target, start))
        # USD resolves ".." lexically, so it must lead to the file whether or not the stage is opened through a link.
        if all(Path(os.path.normpath(each / path)).resolve() == file.resolve() for each in (spelt, real)):
            # Without a leading dot it would be a search path, which USD also tries in the working folder.
            return path.as_posix() if path.parts[:1] == ("..",) else f"./{path.as_posix()}"
    return str(file)
