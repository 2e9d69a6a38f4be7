"""The files of a user's pilot, for staging: the modules that it imports, and the data that it reads as it starts."""

import ast
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from halocline._jobs.file_staging import StagedFiles
from halocline._runner.pilot_loading import pilot_file

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = (_PACKAGE, Path(sys.base_prefix, "DLLs"), *map(Path, map(sysconfig.get_path, ("stdlib", "platstdlib"))))
_listening: list[dict[Path, bool]] = []
"""While files are being tracked: each that the user's code opened, and whether it ever did so to write."""


@cache
def _is_users(file: str) -> bool:
    """Whether a source file is the user's own: not part of Python, of Halocline or of an installed package."""
    path = Path(file)
    is_installed = {"site-packages", "dist-packages"} & set(path.parts) or any(map(path.is_relative_to, _LIBRARIES))
    return path.is_absolute() and not is_installed and path.is_file()


def _user_modules(names: Iterable[str]) -> dict[str, Path]:
    # Through the dict, since some modules import more when an attribute is looked up.
    files = {name: getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in names}
    return {name: Path(file) for name, file in files.items() if isinstance(file, str) and _is_users(file)}


def _imported_since(before: set[str]) -> list[str]:
    """The modules of packages that were not in use before. Those of ours may lie anywhere, and import late."""
    return sorted(name for name in list(sys.modules) if name.partition(".")[0] not in before)


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _listening or not isinstance(arguments[0], str | bytes | os.PathLike):
        return
    frame: FrameType | None = sys._getframe(1)  # noqa: SLF001  (documented, despite its name)
    while frame is not None and not frame.f_code.co_filename.startswith((f"{_PACKAGE}{os.sep}", "<frozen importlib")):
        if _is_users(frame.f_code.co_filename):
            path, opened = Path(os.fsdecode(arguments[0])).absolute(), _listening[-1]
            opened[path] = opened.get(path, False) or bool(arguments[2] & (os.O_WRONLY | os.O_RDWR))
            return
        frame = frame.f_back


@cache
def _listen() -> None:
    """Install the audit hook, once, since none can be removed."""
    sys.addaudithook(_on_audit_event)


def _imported_by(file: Path, roots: Iterable[Path]) -> Iterator[Path]:
    """The files under `roots` that a module's import statements name, those inside its functions too."""
    with suppress(OSError, SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if not isinstance(node, ast.Import | ast.ImportFrom):
                continue
            level, stem = (node.level, node.module) if isinstance(node, ast.ImportFrom) else (0, None)
            for name in (f"{stem}.{each.name}" if stem else each.name for each in node.names):
                for folder in file.parents[level - 1 : level] if level else roots:
                    for part in name.split("."):
                        folder /= part
                        yield from filter(Path.is_file, (folder.with_suffix(".py"), folder / "__init__.py"))


def _import_root(name: str, file: Path) -> Path | None:
    """The entry of `sys.path` under which a module of this name was found."""
    depth = name.count(".") + (file.stem == "__init__")
    return file.parents[depth] if depth < len(file.parents) else None


def _named_module(source: str) -> str | None:
    return source.rpartition(":")[0] if ":" in source and pilot_file(source) is None else None


@contextmanager
def tracking_pilot_files(sources: Iterable[str], staged: StagedFiles) -> Iterator[None]:
    """Stage the files of the pilots that are loaded and started meanwhile.

    Data is staged only from under the working folder or a folder that the pilot's modules come from, and never from a
    hidden file or folder, where credentials are kept.
    """
    before, opened = set(sys.modules), dict[Path, bool]()
    _listen()
    _listening.append(opened)
    try:
        yield
    finally:
        _listening.pop()
    named = [name for name in map(_named_module, sources) if name]
    modules = _user_modules([*named, *_imported_since(before)])
    roots = list(dict.fromkeys(filter(None, (_import_root(*each) for each in modules.items()))))
    files = list(dict.fromkeys(modules.values()))
    for file in files:
        files += (each for each in dict.fromkeys(_imported_by(file, roots)) if each not in files)
    for path in (path for path, is_written in opened.items() if not is_written and path.is_file()):
        real = path.resolve()
        parts = [real.relative_to(root).parts for root in (*roots, Path.cwd()) if real.is_relative_to(root)]
        if any(not any(part.startswith(".") for part in each) for each in parts) and _is_users(str(real)):
            files.append(path)
    # An installed pilot is not imported from its copy, but a sweep must not resume across a change to it.
    files += (Path(file) for name in named if (file := getattr(sys.modules.get(name), "__file__", None)))
    for file in files:
        staged.add(file)
    staged.import_paths += [root for root in roots if root not in staged.import_paths]


@contextmanager
def fresh_user_modules() -> Iterator[None]:
    """Forget the user's modules that are imported meanwhile, so that their globals do not outlive one run."""
    before = set(sys.modules)
    try:
        yield
    finally:
        modules = _user_modules(new := _imported_since(before))
        # A package with a compiled part cannot safely be imported twice.
        compiled = {name.partition(".")[0] for name, file in modules.items() if file.suffix != ".py"}
        tops = {name.partition(".")[0] for name in modules} - compiled
        for name in new:
            if name.partition(".")[0] in tops:
                del sys.modules[name]
