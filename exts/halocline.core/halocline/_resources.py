"""Where the shipped `config/` and `usd/` folders are, in a checkout and in an installed wheel; and the extras."""

import importlib
from pathlib import Path
from typing import Any

from halocline._errors import InputError


def resource(*parts: str) -> Path:
    package = Path(__file__).resolve().parent
    installed = package / "_data"
    return (installed if installed.is_dir() else package.parents[2]).joinpath(*parts)


def built_in(kind: str) -> dict[str, Path]:
    """The shipped settings files of one kind (scenarios, vehicles or worlds), by name."""
    return dict(sorted((path.stem, path) for path in resource("config", kind).glob("*.yaml")))


def optional(module: str, extra: str) -> Any:
    """Import a module that one of the extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError:
        cure = f'Install it from the checkout with: pip install ".[{extra}]"'
        raise InputError(f"halocline: this needs {module.partition('.')[0]}. {cure}") from None
