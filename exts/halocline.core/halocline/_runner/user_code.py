"""Users' own source files: which those are, importing the modules beside one, and tracking the files that they open."""

import importlib
import os
import pkgutil
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from halocline._spec.files import record_access

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = (_PACKAGE, Path(sys.base_prefix, "DLLs"), *map(Path, map(sysconfig.get_path, ("stdlib", "platstdlib"))))
_listening: list[dict[Path, bool]] = []
_imported_before: dict[Path, set[str]] = {}
"""For each pilot's folder, the modules that were imported before it was first used, which are the program's own."""


@cache
def is_users(file: str) -> bool:
    """Whether a source file is the user's own: not part of Python, of Halocline or of an installed package."""
    path = Path(file)
    is_installed = {"site-packages", "dist-packages"} & set(path.parts) or any(map(path.is_relative_to, _LIBRARIES))
    return path.is_absolute() and not is_installed and path.is_file()


def user_modules(names: Iterable[str]) -> dict[str, Path]:
    # Through the dict, since some modules import more when an attribute is looked up.
    files = {name: getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in names}
    return {name: Path(file) for name, file in files.items() if isinstance(file, str) and is_users(file)}


def forget_user_modules(names: Iterable[str]) -> dict[str, Any]:
    """Take the user's packages among these modules out of `sys.modules`, and return what was taken."""
    modules = user_modules(names := list(names))
    # A package with a compiled part cannot safely be imported twice.
    compiled = {name.partition(".")[0] for name, file in modules.items() if file.suffix != ".py"}
    tops = {name.partition(".")[0] for name in modules} - compiled
    return {name: sys.modules.pop(name) for name in names if name.partition(".")[0] in tops}


def add_to_path(folder: Path) -> None:
    """Make a folder's modules importable: after the libraries, so that none hides one, but before other pilots'."""
    others = {str(each) for each in _imported_before} - {str(folder)}
    moved = [entry for entry in sys.path[1:] if entry in others]
    sys.path[1:] = [entry for entry in sys.path[1:] if entry not in others]
    sys.path += [str(folder)] * (str(folder) not in sys.path) + moved
    importlib.invalidate_caches()


def _module_names(folder: Path) -> set[str]:
    return {each.name for each in pkgutil.iter_modules([str(folder)])} | {e.parent.name for e in folder.glob("*/*.py")}


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """Have imports meanwhile read this folder's modules afresh, though others of their names have been imported."""
    before = _imported_before.setdefault(folder, set(sys.modules))
    add_to_path(folder)
    offered = _module_names(folder) - {"__main__"}
    loaded = [name for name in list(sys.modules) if name.partition(".")[0] in offered]
    # What the program itself imported from this folder stays, as it may have set values there.
    own = {
        name for name, file in user_modules(loaded).items() if name in before and file.resolve().is_relative_to(folder)
    }
    kept = {name.partition(".")[0] for name in own}
    hidden = forget_user_modules(name for name in loaded if name.partition(".")[0] not in kept)
    sys.path.insert(0, str(folder))
    # Cached bytecode is matched by whole seconds and size, so it could outlast a quick edit.
    wrote, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = wrote
        programs = next(iter(_imported_before.values()))
        sys.modules.update({name: module for name, module in hidden.items() if name in programs})


def late_import_clash(folders: Iterable[Path]) -> tuple[str, Path] | None:
    """A module that two of these folders have, and a file there that imports it inside a function, if there is one."""
    offered = {folder: _module_names(folder) for folder in folders}
    for folder, names in offered.items():
        shared = names & {name for other, theirs in offered.items() if other != folder for name in theirs}
        for file in filter(Path.is_file, folder.glob("*.py") if shared else ()):
            late = re.findall(rb"^[ \t]+(?:import|from) +(\w+)", file.read_bytes(), re.MULTILINE)
            if clashes := shared.intersection(name.decode() for name in late):
                return min(clashes), file
    return None


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _listening or not isinstance(arguments[0], str | bytes | os.PathLike):
        return
    frame: FrameType | None = sys._getframe(1)  # noqa: SLF001  (documented, despite its name)
    while frame is not None and not frame.f_code.co_filename.startswith((f"{_PACKAGE}{os.sep}", "<frozen importlib")):
        if is_users(frame.f_code.co_filename):
            path, opened = Path(os.fsdecode(arguments[0])).absolute(), _listening[-1]
            opened[path] = opened.get(path, False) or bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
            return
        frame = frame.f_back


@cache
def _listen() -> None:
    """Install the audit hook, once, since none can be removed."""
    sys.addaudithook(_on_audit_event)


@contextmanager
def tracking_opened_files() -> Iterator[dict[Path, bool]]:
    """Yields each file that the user's code opens meanwhile, with whether it ever did so to write."""
    _listen()
    _listening.append({})
    try:
        yield _listening[-1]
    finally:
        _listening.pop()


@contextmanager
def protecting_pilot_inputs() -> Iterator[None]:
    """Count the files that users' code reads meanwhile among the command's inputs, which no output may replace."""
    with tracking_opened_files() as opened:
        yield
    for path in (path for path, is_written in opened.items() if not is_written and path.is_file()):
        record_access(path)
