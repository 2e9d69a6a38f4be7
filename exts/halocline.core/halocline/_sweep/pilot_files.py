"""The files of a user's pilot, for staging: the modules that it imports, and the data that it reads as it starts."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from halocline._jobs.file_staging import StagedFiles
from halocline._runner.pilot_loading import pilot_file
from halocline._runner.user_code import forget_user_modules, is_users, tracking_opened_files, user_modules


def _imported_since(before: set[str]) -> list[str]:
    """The modules of packages that were not in use before. Those of ours may lie anywhere, and import late."""
    return sorted(name for name in list(sys.modules) if name.partition(".")[0] not in before)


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
    before = set(sys.modules)
    with tracking_opened_files() as opened:
        yield
    named = [name for name in map(_named_module, sources) if name]
    modules = user_modules([*named, *_imported_since(before)])
    roots = list(dict.fromkeys(filter(None, (_import_root(*each) for each in modules.items()))))
    files = list(dict.fromkeys(modules.values()))
    for file in files:
        files += (each for each in dict.fromkeys(_imported_by(file, roots)) if each not in files)
    for path in (path for path, is_written in opened.items() if not is_written and path.is_file()):
        real = path.resolve()
        parts = [real.relative_to(root).parts for root in (*roots, Path.cwd()) if real.is_relative_to(root)]
        if any(not any(part.startswith(".") for part in each) for each in parts) and is_users(str(real)):
            files.append(path)
    # An installed pilot is not imported from its copy, but a sweep must not resume across a change to it.
    files += (Path(found) for name in named if (found := getattr(sys.modules.get(name), "__file__", None)))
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
        forget_user_modules(_imported_since(before))
