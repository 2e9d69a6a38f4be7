"""The `halocline dataset` command."""

import time
from pathlib import Path
from typing import Annotated

import typer

from halocline._cli.common import (
    COMPILING,
    DeviceOption,
    ForceOption,
    JsonOption,
    RayOption,
    ScenarioArgument,
    WorkersOption,
    log,
    make_executor,
    print_json,
)


class _FrameProgress:
    def __init__(self) -> None:
        self.done, self.total = 0, 0
        self._first: tuple[float, int] | None = None

    def update(self, done: int, total: int) -> None:
        self.done, self.total, self._first = done, total, self._first or (time.monotonic(), done)

    def __str__(self) -> str:
        if self._first is None:
            return "Building the first scene"
        (start, before), line = self._first, f"{self.done:,} of {self.total:,} frames"
        if not before < self.done < self.total:
            return line
        left = (time.monotonic() - start) / (self.done - before) * (self.total - self.done)
        return f"{line}; about {f'{left:.0f} s' if left < 100 else f'{left / 60:.0f} min'} left"


def dataset(
    scenario: ScenarioArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The dataset's folder.")],
    frames: Annotated[int | None, typer.Option(metavar="N", help="Total frames, up to 10 million.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Random seed. The scenario's is ignored.")] = 0,
    settings: Annotated[
        str | None, typer.Option(metavar="FILE", help="Randomisation and outputs: a YAML file or a preset.")
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Override a key of the scenario, or of the settings as in dataset.camera.width=320. May be repeated.",
        ),
    ] = None,
    only: Annotated[
        list[int] | None, typer.Option(metavar="INDEX", help="Render only this frame, from 0. May be repeated.")
    ] = None,
    workers: WorkersOption = None,
    ray: RayOption = None,
    device: DeviceOption = "cpu",
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Render labelled images, depth and sonar, as COCO and YOLO. Repeat the command to resume."""
    from halocline._cli.progress import live_status
    from halocline._datasets.generate import DatasetRequest, make_dataset, summary_lines
    from halocline._device import kernels_are_cached

    request, counter = (
        DatasetRequest(scenario, out, frames, only or (), seed, settings, changes or (), force),
        _FrameProgress(),
    )
    request.source()
    executor = make_executor(workers, ray, device)
    if not kernels_are_cached("_sensors.render"):
        log(COMPILING)
    try:
        with live_status(counter, str) as show:

            def progress(done: int, total: int) -> None:
                counter.update(done, total)
                show(counter)

            summary = make_dataset(request, executor, log, progress)
    except KeyboardInterrupt:
        if counter.total:
            log(f"Stopped with {counter.done:,} of {counter.total:,} frames made. The same command goes on from there.")
        raise
    if as_json:
        print_json(summary)
    else:
        print("\n".join(summary_lines(summary)))
