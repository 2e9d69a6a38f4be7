"""Where the shipped `config/` and `usd/` folders are, in a checkout and in an installed wheel."""

from pathlib import Path


def resource(*parts: str) -> Path:
    package = Path(__file__).resolve().parent
    installed = package / "_data"
    return (installed if installed.is_dir() else package.parents[2]).joinpath(*parts)


def built_in(kind: str) -> dict[str, Path]:
    """The shipped settings files of one kind (scenarios, vehicles or worlds), by name."""
    return dict(sorted((path.stem, path) for path in resource("config", kind).glob("*.yaml")))
