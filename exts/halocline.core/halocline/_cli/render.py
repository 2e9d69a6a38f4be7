"""The `halocline render` command."""

from pathlib import Path
from typing import Annotated

import typer

from halocline._cli.common import (
    COMPILING,
    DeviceOption,
    ForceOption,
    JsonOption,
    ScenarioArgument,
    SeedOption,
    SetOption,
    check_suffix,
    output_file,
    print_json,
    tell,
)
from halocline._errors import HaloclineError, InputError, suggest
from halocline._resources import optional

_STILLS, _VIDEO = (".png", ".jpg", ".jpeg"), ".mp4"
_LONGEST = 86400


def render(
    scenario: ScenarioArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .png or .jpg for a still, or an .mp4 for a video.")],
    sensor: Annotated[
        str | None, typer.Option(metavar="[OWNER/]NAME", help="A camera or sonar. By default the first camera.")
    ] = None,
    at: Annotated[
        float | None,
        typer.Option(
            metavar="S", help="The time of the still or first frame. By default, as soon as there is a picture."
        ),
    ] = None,
    duration: Annotated[float | None, typer.Option(metavar="S", help="The length of a video. By default 10.")] = None,
    view: Annotated[str, typer.Option(help="For a camera: rgb, depth, labels or instances.")] = "rgb",
    seed: SeedOption = None,
    settings: SetOption = None,
    device: DeviceOption = "cpu",
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a still or a video of any camera or sonar, while the scenario's pilots fly."""
    moving, view = _check(out, at, duration), view.lower()
    from halocline._cli.progress import showing_progress, stopping_on_signals
    from halocline._device import get_device, kernels_are_cached
    from halocline._recording.pictures import still, video
    from halocline._runner.run import Run
    from halocline._runner.video import VIEWS, choose_sensor, filling_time, film, frame_stride
    from halocline._sensors.camera import Imager
    from halocline._sim.scenario_loader import prepare
    from halocline._sim.simulation import Simulation

    if view not in VIEWS:
        raise InputError(f'--view cannot be "{view}". {suggest(view, VIEWS)}')
    with output_file(out, force) as output:
        found, first_time = get_device(device), not kernels_are_cached()
        session = Run(Simulation(prepare(scenario, seed, settings or ()), 1, found))
        name, chosen = choose_sensor(session.sim, sensor, scenario)
        if view != "rgb" and not isinstance(chosen, Imager):
            raise InputError(f'--view {view} is for cameras, and "{name}" is a sonar.')
        start, rate = (
            (0.0 if moving else filling_time(chosen)) if at is None else at,
            chosen.rate_hz / frame_stride(chosen),
        )
        frames = max(round((10.0 if duration is None else duration) * rate), 1) if moving else 1
        if start > session.end_time:
            raise InputError(
                f"{scenario}: ends by {session.end_time:g} s, before the picture at {start:g} s. Give an earlier --at."
            )
        if first_time:
            tell(COMPILING)

        with (
            stopping_on_signals(session),
            output.staging() as scratch,
            video(scratch, rate) if moving else still(scratch) as add,
        ):
            times = film(session, chosen, view, start, frames, add)
            with showing_progress(session) as show:
                session.play(None, show)
            ended = f"the run ended at {session.sim.time:.1f} s (stopped by: {session.stopped_by})"
            if session.error or not times:
                raise HaloclineError(
                    f"{out}: was not written: {session.error or f'{ended}, before the first picture.'}"
                )
    if not chosen.read().valid[0]:
        tell(f'"{name}" is out of the water at {chosen.read().time:g} s, and hears nothing.')
    if len(times) < frames:
        tell(f"The video is shorter than was asked for: {ended}.")
    if as_json:
        print_json({"file": str(out), "sensor": name, "time": times[0], "frames": len(times)})
    else:
        print(f"Wrote {out}: {name}, {f'{len(times)} frames from' if moving else 'at'} {times[0]:g} s")


def _check(out: Path, at: float | None, duration: float | None) -> bool:
    """Validate the options, and return whether the output is a video."""
    moving = check_suffix(out, (*_STILLS, _VIDEO)) == _VIDEO
    for flag, seconds in (("--at", at), ("--duration", duration)):
        if seconds is not None and not 0 <= seconds <= _LONGEST:
            raise InputError(f"{flag} must be between 0 and {_LONGEST:,} seconds, not {seconds:g}.")
    if duration is not None and not moving:
        raise InputError("--duration is for a video. To choose the time of a still, use --at.")
    if moving:
        optional("av", "video")
    return moving
