"""Options and output that commands share."""

import json
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from halocline._errors import InputError
from halocline._recording.files import replacing

ScenarioArgument = Annotated[str, typer.Argument(help="A built-in name (see `halocline list`), or a YAML or USD file.")]
SeedOption = Annotated[int | None, typer.Option("--seed", help="Replaces the scenario's seed.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change one setting, such as water.waves.hs=0.5. May be repeated."),
]
DeviceOption = Annotated[str, typer.Option("--device", help="cpu, or a GPU such as cuda:0.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace existing output.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]
COMPILING = "Compiling kernels. They are kept, so only the first run waits for this."


def tell(message: str) -> None:
    """Progress, notes and errors go to standard error, one line each."""
    print(" ".join(message.splitlines()), file=sys.stderr, flush=True)


def check_out(out: Path, suffixes: tuple[str, ...], force: bool) -> str:
    """Its suffix, in lower case."""
    if (suffix := out.suffix.lower()) not in suffixes:
        raise InputError(f"{out}: --out must end in {', '.join(suffixes[:-1])} or {suffixes[-1]}.")
    if out.is_dir():
        raise InputError(f"{out}: is a folder, but --out needs a file.")
    if os.path.lexists(out) and not force:
        raise InputError(f"{out}: exists already. Choose another --out, or add --force to replace it.")
    return suffix


@contextmanager
def writing(out: Path) -> Iterator[Path]:
    """A scratch file, which takes the place of `out` once it is whole."""
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out) as scratch:
            yield scratch
    except OSError as error:
        raise InputError(f"{out}: cannot be written: {error.strerror}.") from None


def open_in_browser(url: str) -> None:
    """Only for someone at a terminal who has a screen, since a text browser would take the terminal over."""
    import webbrowser

    has_screen = sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
    if has_screen and sys.stderr.isatty():
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()


def print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, indent=2))


def print_table(rows: list[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def conclude(name: str, summary: dict[str, Any], lines: Iterable[str] | None) -> None:
    """Print the lines or, with none, the summary as JSON. A failure is told, and ends the command with status 1."""
    if lines is None:
        print_json(summary)
    for line in lines or ():
        print(line)
    if not summary["success"]:
        tell(f"{name}: failed: {'; '.join(summary['faults'])}.")
        raise typer.Exit(1)
