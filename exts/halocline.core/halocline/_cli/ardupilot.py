"""The `halocline ardupilot` commands: params, mock and monitor."""

import math
import shlex
import sys
import time
from contextlib import closing, redirect_stdout, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from halocline._cli.common import ForceOption, JsonOption, SetOption, output_file, print_json, print_table, tell
from halocline._errors import HaloclineError, InputError
from halocline._outputs import check_target

if TYPE_CHECKING:
    from halocline._bridges.ardupilot.vehicle_lookup import Fitting

VehicleArgument = Annotated[
    str, typer.Argument(help="A built-in model or a vehicle file or, with --scenario, the name of a vehicle in it.")
]
ScenarioOption = Annotated[
    str | None,
    typer.Option("--scenario", metavar="SCENARIO", help="Take the vehicle, its port and its origin from this."),
]
PortOption = Annotated[
    int | None, typer.Option("--port", metavar="N", help="As given to `run --ardupilot-port`; 9002 by default.")
]
_USUAL_VEHICLE = "bluerov2-heavy"

app = typer.Typer(rich_markup_mode=None, help="Set up, watch or stand in for ArduPilot's SITL.")


def _find(vehicle: str, scenario: str | None, settings: list[str] | None) -> "Fitting":
    from halocline._bridges.ardupilot.vehicle_lookup import find_fitting

    return find_fitting(vehicle, scenario, settings or ())


def _first_port(port: int | None, fitting: "Fitting") -> int:
    from halocline._bridges.ardupilot.protocol import DEFAULT_PORT, check_port

    check_port(first := DEFAULT_PORT if port is None else port, fitting.instance + 1)
    return first


def _check_positive(**options: float | None) -> None:
    for name, value in options.items():
        if value is not None and not 0 < value <= 1e9:
            raise InputError(f"--{name} must be above 0 and at most 1e9, not {value:g}.")


@app.command("params")
def params(
    vehicle: VehicleArgument,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="By default VEHICLE.parm, here.")] = None,
    scenario: ScenarioOption = None,
    settings: SetOption = None,
    port: PortOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write the autopilot's parameters for a vehicle, and print the command that starts SITL with them."""
    from halocline._bridges.ardupilot.params import parameter_file, parameters, sitl_command

    out = out or Path(f"{Path(vehicle).stem}.parm")
    if "," in str(out.resolve()):
        raise InputError(f"{out.resolve()}: SITL would split this path at its comma. Give another with --out.")
    with output_file(out, force=True) as output:
        fitting = _find(vehicle, scenario, settings)
        first, text = _first_port(port, fitting), parameter_file(fitting).encode()
        output.check()
        check_target(out, force or (out.is_file() and out.read_bytes() == text))
        output.write(text)
    command = sitl_command(fitting, out.resolve(), first)
    firmware, wiring = fitting.firmware, fitting.wiring
    for doubt in wiring.doubts:
        tell(f"Warning: {doubt}")
    if warning := firmware.too_slow(fitting.scenario.dt):
        usual = f"The run needs dt: {1 / firmware.least_rate_hz:g} or less, as the scenario {firmware.binary} has."
        tell(f"Warning: {warning}" if scenario else usual)
    if as_json:
        outputs = {
            f"servo{servo}": asdict(output) | {"sets": wiring.pushes[output.actuator].quantity}
            for servo, output in wiring.outputs.items()
        }
        about = {"firmware": firmware.title, "frame": fitting.frame.name, "least_rate_hz": firmware.least_rate_hz}
        print_json(
            {"file": str(out), "command": command, **about, "parameters": parameters(fitting), "outputs": outputs}
        )
    else:
        tell(f"Wrote {out}, for {firmware.title}'s frame {fitting.frame.name}.")
        tell("Start SITL in a folder of its own, where it will leave its logs:")
        print(shlex.join(command))


@app.command("mock")
def mock(
    vehicle: VehicleArgument = _USUAL_VEHICLE,
    scenario: ScenarioOption = None,
    settings: SetOption = None,
    port: PortOption = None,
    speedup: Annotated[float, typer.Option(metavar="X", help="Go at most this many times real time.")] = 1.0,
    timeout: Annotated[float, typer.Option(metavar="S", help="How long to wait for each answer.")] = 30.0,
    as_json: JsonOption = False,
) -> None:
    """Play the autopilot to a run with --ardupilot: get under way, push along each axis, and check the motion."""
    _check_positive(speedup=speedup, timeout=timeout)
    from halocline._bridges.ardupilot.mock import Mock
    from halocline._bridges.ardupilot.protocol import PORT_STEP
    from halocline._bridges.ardupilot.self_test import try_axes

    fitting = _find(vehicle, scenario, settings)
    own_port = _first_port(port, fitting) + PORT_STEP * fitting.instance
    with closing(Mock(fitting.firmware, own_port, speedup, timeout)) as autopilot:
        tell(f"Playing {fitting.firmware.title} to UDP port {own_port}. It boots and tries each axis, in 10 to 20 s.")
        responses = try_axes(autopilot, fitting)
    pace = autopilot.time / max(autopilot.wall_time, 1e-6)
    wrong = [each.axis for each in responses if not each.ok]
    if as_json:
        times = {"sim_time": round(autopilot.time, 6), "wall_time": round(autopilot.wall_time, 4)}
        print_json({"ok": not wrong, "frames": autopilot.frames, **times, "axes": [asdict(each) for each in responses]})
    else:
        rows = [(each.axis, f"{each.change:+.2f} {each.unit}", "" if each.ok else "WRONG") for each in responses]
        print_table([("Push", "Response", ""), *rows])
        print(f"{autopilot.frames} frames in {autopilot.time:.1f} s, at {pace:.1f}x real time.")
    if wrong:
        raise HaloclineError(
            f"The vehicle did not follow these pushes: {', '.join(wrong)}. "
            f"Check that the run's vehicle is {vehicle}, that it has room, and its autopilot.outputs."
        )


@app.command("monitor")
def monitor(
    vehicle: VehicleArgument = _USUAL_VEHICLE,
    scenario: ScenarioOption = None,
    settings: SetOption = None,
    connect: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="By default udpin:127.0.0.1:14551, as `params` sets up.")
    ] = None,
    duration: Annotated[float | None, typer.Option(metavar="S", help="By default, until Ctrl-C.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the autopilot's heartbeat, mode and outputs, and warn of a frame that does not fit the vehicle."""
    _check_positive(duration=duration)
    from halocline._bridges.ardupilot.monitor import Monitor
    from halocline._bridges.ardupilot.protocol import LOOPBACK, MONITOR_PORT, PORT_STEP

    fitting = _find(vehicle, scenario, settings)
    address = connect or f"udpin:{LOOPBACK}:{MONITOR_PORT + PORT_STEP * fitting.instance}"
    lines = sys.stderr if as_json else sys.stdout
    # pymavlink prints its own errors, which must not corrupt --json.
    with redirect_stdout(sys.stderr), closing(Monitor(address, vehicle, fitting.wiring, tell)) as watcher:
        until = time.monotonic() + (duration or math.inf)
        with suppress(KeyboardInterrupt):
            while (left := until - time.monotonic()) > 0:
                watcher.watch(min(left, 1.0))
                print(watcher.describe(), file=lines, flush=True)
    status = watcher.status
    if as_json:
        print_json({"ok": bool(status.heartbeats) and not status.warnings, **asdict(status)})
    if not status.heartbeats:
        raise HaloclineError(
            f"No heartbeat came from {address}. SITL sends none until a run with --ardupilot answers it."
        )
    if status.warnings:
        raise typer.Exit(1)
