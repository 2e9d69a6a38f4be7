"""Integrity checks for Warp's kernel cache, so that a damaged file is compiled again and never loaded.

Warp trusts any file that has the right name, and its loader may crash on a bad one. So each binary and metadata file
gets a checksum when it is first loaded, as the name of an empty file beside it. No step here needs a lock.
"""

import json
import logging
import os
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

import warp as wp

from halocline._errors import HaloclineError

_log = logging.getLogger("halocline")
_ENTRY = re.compile(r"wp_(.+)_[0-9a-f]{7}")
"""The folder of one version of a module. One that is still being built has a process id after this."""
_LOADED_SUFFIXES = (".o", ".ptx", ".cubin", ".meta")
_CHECKSUM = ".crc32"
_DISCARDED = "halocline-discarded"
_ELF, _MACH_O = b"\x7fELF", b"\xcf\xfa\xed\xfe"


def install_cache_check() -> None:
    """Make Warp check a module's cached files before it first loads them."""
    module_class = type(wp.get_module(__name__))
    load = module_class.load

    @wraps(load)
    def checked_load(module: Any, *args: Any, **kwargs: Any) -> Any:
        # Every launch comes through here, so a module that is loaded must cost next to nothing.
        if not module.execs:
            for entry in entries(module.name):
                if damaged := discard_if_damaged(entry):
                    _log.warning(f"{damaged}: was damaged, so its kernels are compiled again.")
        loaded = load(module, *args, **kwargs)
        if loaded is not None and not hasattr(loaded, "has_checksums"):
            loaded.has_checksums = True
            for entry in entries(module.name):
                _add_checksums(entry)
        return loaded

    module_class.load = checked_load


def entries(module: str | None = None) -> Iterator[Path]:
    """The cache's folders for every version of that module, or of all modules."""
    cache = Path(wp.config.kernel_cache_dir)
    with suppress(OSError):
        for name in sorted(os.listdir(cache)):  # noqa: PTH208
            if (match := _ENTRY.fullmatch(name)) and module in (None, match[1]):
                yield cache / name


def module_of(entry: Path) -> str:
    return entry.name.removeprefix("wp_").rpartition("_")[0]


def discard_if_damaged(entry: Path) -> Path | None:
    """Discard a damaged cache entry, so that Warp compiles the module again. Returns the damaged file, if any."""
    try:
        identity = _identity(entry)
        if (damaged := _damaged_file(entry)) is None:
            return None
    except (FileNotFoundError, NotADirectoryError):
        # Another process has just discarded it.
        return None
    # Processes that found the same damage choose the same name, and only the first rename to it can succeed. So a slow
    # one cannot take away the folder that a quick one has rebuilt meanwhile. The note keeps that name taken.
    discarded = entry.with_name(_DISCARDED) / identity
    try:
        discarded.parent.mkdir(exist_ok=True)
        entry.rename(discarded)
    except OSError as error:
        if discarded.exists() or not entry.exists():
            return damaged
        raise HaloclineError(
            f"{damaged}: is damaged, and cannot be replaced: {error.strerror}. "
            "Delete its folder, or set WARP_CACHE_PATH to a folder that you can write to."
        ) from None
    with suppress(OSError):
        files = list(discarded.iterdir())
        (discarded / "note.txt").write_text(f"{damaged.name} was damaged.\n")
        for file in files:
            file.unlink()
    return damaged


def _identity(entry: Path) -> str:
    status = entry.stat()
    return f"{status.st_ino}-{status.st_mtime_ns}"


def _damaged_file(entry: Path) -> Path | None:
    files = sorted(entry.iterdir())
    for file in (each for each in files if each.suffix in _LOADED_SUFFIXES):
        try:
            data = file.read_bytes()
        except FileNotFoundError:
            raise
        except OSError:
            return file
        checksums = _checksums(file, files)
        if not (_checksum_name(file, data) in checksums if checksums else _is_well_formed(file.suffix, data)):
            return file
    suffixes = {file.suffix for file in files}
    if ".meta" not in suffixes and suffixes.intersection(_LOADED_SUFFIXES):
        return entry / f"{entry.name}.meta"
    return None


def _add_checksums(entry: Path) -> None:
    # A cache that cannot be written to is still good to read from.
    with suppress(OSError):
        files = list(entry.iterdir())
        for file in files:
            if file.suffix in _LOADED_SUFFIXES and not _checksums(file, files):
                data = file.read_bytes()
                if _is_well_formed(file.suffix, data):
                    _checksum_name(file, data).touch()


def _checksums(file: Path, files: list[Path]) -> list[Path]:
    return [each for each in files if each.suffix == _CHECKSUM and each.name.rsplit(".", 2)[0] == file.name]


def _checksum_name(file: Path, data: bytes) -> Path:
    return file.with_name(f"{file.name}.{zlib.crc32(data):08x}{_CHECKSUM}")


def _is_well_formed(suffix: str, data: bytes) -> bool:
    """Whether a file that has no checksum yet begins and ends as its format must."""
    if suffix == ".meta":
        try:
            return isinstance(json.loads(data), dict)
        except (ValueError, RecursionError):
            return False
    if suffix == ".ptx":
        return b".version" in data and data.removesuffix(b"\0").rstrip().endswith(b"}")
    if not data.startswith(_ELF) or len(data) < 64:
        return data.startswith(_MACH_O)
    # ELF64's tables of program headers and of section headers come last.
    programs, sections, program_size, program_count, size, count = struct.unpack_from("<2Q6x4H", data, 32)
    end = sections + size * count
    return max(end, programs + program_size * program_count) <= len(data) and any(data[end - size : end])
