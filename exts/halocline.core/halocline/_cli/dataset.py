"""The `halocline dataset` command."""

import time
from pathlib import Path
from typing import Annotated

import typer

from halocline._cli.common import COMPILING, DeviceOption, ForceOption, JsonOption, ScenarioArgument, print_json, tell
from halocline._cli.workers import RayOption, WorkersOption, spread_of


class _Tally:
    def __init__(self) -> None:
        self.done, self.wanted = 0, 0
        self._first: tuple[float, int] | None = None

    def count(self, done: int, wanted: int) -> None:
        self.done, self.wanted, self._first = done, wanted, self._first or (time.monotonic(), done)

    def __str__(self) -> str:
        if self._first is None:
            return "Building the first scene"
        (start, before), line = self._first, f"{self.done:,} of {self.wanted:,} frames"
        if not before < self.done < self.wanted:
            return line
        left = (time.monotonic() - start) / (self.done - before) * (self.wanted - self.done)
        return f"{line}; about {f'{left:.0f} s' if left < 100 else f'{left / 60:.0f} min'} left"


def dataset(
    scenario: ScenarioArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The dataset's folder.")],
    frames: Annotated[int | None, typer.Option(metavar="N", help="How many it is to have.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="All that is random follows from it.")] = 0,
    settings: Annotated[
        str | None, typer.Option(metavar="FILE", help="What to vary and to write: a YAML file, or a built-in name.")
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Change a key of the scenario, or of the settings as in dataset.camera.width=320. May be repeated.",
        ),
    ] = None,
    only: Annotated[
        list[int] | None, typer.Option(metavar="INDEX", help="Make just this frame, counted from 0. May be repeated.")
    ] = None,
    workers: WorkersOption = None,
    ray: RayOption = None,
    device: DeviceOption = "cpu",
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Render labelled pictures, depth and sonar, as COCO and YOLO. The same command resumes a stopped job."""
    from halocline._cli.progress import showing
    from halocline._datasets.generate import Order, as_lines, make_dataset
    from halocline._device import kernels_are_cached

    order, tally = Order(scenario, out, frames, only or (), seed, settings, changes or (), force), _Tally()
    order.source()
    spread = spread_of(workers, ray, device)
    if not kernels_are_cached("_sensors.render"):
        tell(COMPILING)
    try:
        with showing(tally, str) as show:

            def progress(done: int, wanted: int) -> None:
                tally.count(done, wanted)
                show(tally)

            summary = make_dataset(order, spread, tell, progress)
    except KeyboardInterrupt:
        if tally.wanted:
            tell(f"Stopped with {tally.done:,} of {tally.wanted:,} frames made. The same command goes on from there.")
        raise
    if as_json:
        print_json(summary)
    else:
        print("\n".join(as_lines(summary)))
