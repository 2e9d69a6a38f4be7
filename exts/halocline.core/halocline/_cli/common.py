"""Options and output that commands share."""

import json
import os
import re
import sys
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from halocline._errors import InputError
from halocline._jobs.backend import MAX_WORKERS, ExecutorConfig, parse_address
from halocline._outputs import OutputLock, check_not_inputs, check_target, lock_file, new_folder, write_errors

if TYPE_CHECKING:
    from halocline._autonomy.pilot import PilotFactory

ScenarioArgument = Annotated[str, typer.Argument(help="A built-in name (see `halocline list`), or a YAML or USD file.")]
SeedOption = Annotated[int | None, typer.Option("--seed", help="Override the scenario's seed.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, such as water.waves.hs=0.5. May be repeated."),
]
PilotOption = Annotated[
    list[str] | None,
    typer.Option(
        "--pilot",
        metavar="VEHICLE=FILE.py:CLASS",
        help="Have your own Pilot fly a vehicle. Also MODULE:CLASS, or an installed name. May be repeated.",
    ),
]
DeviceOption = Annotated[str, typer.Option("--device", help="cpu, or a GPU such as cuda:0.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace existing output.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]
COMPILING = "Compiling kernels. They are kept, so only the first run waits for this."


def log(message: str) -> None:
    """Print progress, a note or an error to standard error, as one line."""
    print(" ".join(message.splitlines()), file=sys.stderr, flush=True)


def load_pilot_options(options: Sequence[str], vehicles: Collection[str]) -> "dict[str, PilotFactory | None]":
    """The pilots that --pilot names. If a user's file raises an exception, its traceback is printed."""
    from halocline._runner.pilot_loading import PilotImportError, load_pilots, parse_pilot_options

    try:
        with redirect_stdout(sys.stderr):
            return load_pilots(parse_pilot_options(options), vehicles)
    except PilotImportError as error:
        print(error.traceback, end="", file=sys.stderr)
        raise


def reserve_stdout(as_json: bool) -> AbstractContextManager[Any]:
    """Send what a user's pilot prints to standard error, if standard output is for JSON."""
    return redirect_stdout(sys.stderr) if as_json else nullcontext()


def check_suffix(out: Path, suffixes: tuple[str, ...]) -> str:
    """Check the suffix of --out, and return it in lower case."""
    if (suffix := out.suffix.lower()) not in suffixes:
        raise InputError(f"{out}: --out must end in {', '.join(suffixes[:-1])} or {suffixes[-1]}.")
    return suffix


@contextmanager
def track_inputs() -> Iterator[Callable[[], Iterator[Path]]]:
    """Track input files. Yields a function that lists those which the command has read so far."""
    from halocline._jobs.file_staging import with_dependencies
    from halocline._spec.files import track_files

    with track_files() as noted:
        yield lambda: with_dependencies(noted)


class OutputFile:
    """The file that --out names, written atomically. Made by `output_file`."""

    def __init__(self, path: Path, lock: OutputLock, force: bool, inputs: Callable[[], Iterator[Path]]) -> None:
        self._path, self._lock, self._force, self._inputs = path, lock, force, inputs
        self.check()

    def check(self) -> None:
        """Refuse a file that exists, unless --force was given and it is none of the inputs read so far."""
        check_not_inputs([self._path], self._inputs())
        check_target(self._path, self._force)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Stage the output in a temporary file, which replaces it once complete."""
        self.check()
        with write_errors(self._path):
            yield self._lock.staged(self._path.name)
            self.check()
            self._lock.commit([self._path.name])

    def write(self, data: bytes) -> None:
        with self.staging() as staged:
            staged.write_bytes(data)


@contextmanager
def output_file(out: Path, force: bool) -> Iterator[OutputFile]:
    """Lock the output for the whole command, which must read its inputs inside this block."""
    with lock_file(out) as lock, track_inputs() as inputs:
        yield OutputFile(out, lock, force, inputs)


def numbered_folder(stem: Path, first: int = 1) -> Path:
    """A new folder, for a command that was given no --out."""
    with write_errors(stem.parent):
        return new_folder(stem, first)


def open_in_browser(url: str) -> None:
    """Open a URL, only at a terminal that has a screen, since a text browser would take the terminal over."""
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


def finish(name: str, summary: dict[str, Any], lines: Iterable[str] | None) -> None:
    """Print the lines or, with none, the summary as JSON. A failure is logged, and ends the command with status 1."""
    if lines is None:
        print_json(summary)
    for line in lines or ():
        print(line)
    if not summary["success"]:
        print(summary.get("traceback", ""), end="", file=sys.stderr)
        log(f"{name}: failed: {'; '.join(summary['faults'])}.")
        raise typer.Exit(1)


WorkersOption = Annotated[
    int | None,
    typer.Option("--workers", metavar="N", help="Parallel jobs. By default as many as cores and memory allow."),
]
RayOption = Annotated[
    str | None,
    typer.Option("--ray", metavar="ADDRESS", help="Use a running Ray cluster: HOST:PORT, ray://HOST:PORT or auto."),
]


def make_executor(workers: int | None, ray: str | None, device: str = "cpu") -> ExecutorConfig:
    """The executor's settings. Checks the device or, with --ray, the cluster; this machine then needs no GPU."""
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"--workers must be between 1 and {MAX_WORKERS}, not {workers}.")
    if ray is None:
        from halocline._device import get_device

        get_device(device)
        return ExecutorConfig(workers, None, device.lower())
    if (ray := ray.strip().lower()) != "auto":
        parse_address(ray)
    if not re.fullmatch("cpu|cuda(:0)?", device.lower()):
        raise InputError(f"--device {device}: with --ray, give cpu or cuda. The cluster chooses each worker's GPU.")
    from halocline._jobs.ray_cluster import find_cluster

    find_cluster(ray)
    return ExecutorConfig(workers, ray, device.lower())
