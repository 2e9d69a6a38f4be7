"""Package resources: the shipped `config/` and `usd/` folders, in a checkout or a wheel; and optional dependencies."""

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


def install_hint(extra: str) -> str:
    """The install command for this copy's own source, since another project may have its name on an index."""
    import importlib.metadata
    import json

    named = f"halocline[{extra}]" if extra else "halocline"
    try:
        origin = json.loads(importlib.metadata.distribution("halocline").read_text("direct_url.json") or "{}")
    except importlib.metadata.PackageNotFoundError:
        origin = {"dir_info": {"editable": True}}
    if origin.get("dir_info", {}).get("editable"):
        return f'In the checkout, run: pip install "{named.replace("halocline", ".")}"'
    if vcs := origin.get("vcs_info"):
        # An older pip refuses such an address if it has no host.
        named += f" @ {vcs['vcs']}+{origin['url'].replace('file:///', 'file://localhost/')}@{vcs['commit_id']}"
    elif origin:
        named += f" @ {origin['url']}"
    return f'Run: pip install "{named}"'


def import_optional(module: str, extra: str) -> Any:
    """Import a module that one of the extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"halocline: this needs {module.partition('.')[0]}. {install_hint(extra)}") from None
