"""The `halocline navigate` command."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from halocline._cli.common import (
    ForceOption,
    JsonOption,
    PilotOption,
    ScenarioArgument,
    SetOption,
    finish,
    load_pilot_options,
    log,
    numbered_folder,
    reserve_stdout,
)
from halocline._cli.zed import redirect_native_stdout
from halocline._errors import HaloclineError, InputError
from halocline._outputs import lock_folder
from halocline._runner.metrics import describe_error

if TYPE_CHECKING:
    from halocline._onboard.driver import PilotDriver

_KIND = "navigate command"


def navigate(
    scenario: ScenarioArgument,
    ros2: Annotated[bool, typer.Option("--ros2", help="Control the vehicle, as a ROS 2 node.")] = False,
    bag: Annotated[Path | None, typer.Option(metavar="PATH", help="A rosbag2 folder, .mcap or .db3 file.")] = None,
    vehicle: Annotated[str | None, typer.Option(metavar="NAME", help="By default the only one with tasks.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default a new folder under runs/.")] = None,
    settings: SetOption = None,
    pilots: PilotOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Run a pilot without the simulator, as a ROS 2 node or on a bag. The scenario is only its briefing."""
    if ros2 == (bag is not None):
        raise InputError("navigate needs either --ros2 or --bag PATH, and not both.")
    from halocline._bridges.ros.client import RosClient
    from halocline._bridges.ros.start import check_rclpy
    from halocline._bridges.ros.transport import TransportError
    from halocline._cli.progress import live_status
    from halocline._onboard.driver import PilotDriver, check_bag, choose_vehicle, make_bag_buffer, replay_bag
    from halocline._onboard.ros_node import MESSAGE_TYPES, PilotNode, make_live_buffer
    from halocline._onboard.summary import summarise_navigation
    from halocline._recording.bag import BagReader
    from halocline._recording.csv_logs import NavigationLog, find_earlier_log
    from halocline._runner.signals import stop_on_signals
    from halocline._sim.scenario_loader import load_scenario
    from halocline._spec.schema import to_identifier

    if ros2:
        check_rclpy("record a bag, and use --bag")
    name = Path(scenario).stem
    with ExitStack() as stack:
        if out is not None:
            stack.enter_context(lock_folder(out, _KIND))
            find_earlier_log(out, force)
        recorded = None if bag is None else stack.enter_context(BagReader(bag))
        loaded = load_scenario(scenario, None, settings or ())
        chosen = load_pilot_options(pilots or (), [each.name for each in loaded.scenario.vehicles])
        spec = choose_vehicle(loaded.scenario, vehicle or next(iter(chosen), None), scenario)
        if others := chosen.keys() - {spec.name}:
            raise InputError(f'--pilot {min(others)}: navigate flies only one vehicle, which is "{spec.name}".')
        with reserve_stdout(as_json):
            buffer = make_live_buffer() if ros2 else make_bag_buffer()
            navigator = PilotDriver(loaded, spec, scenario, buffer, chosen.get(spec.name))
        stack.enter_context(stop_on_signals(navigator))
        if recorded is not None:
            check_bag(navigator, recorded)
        else:
            redirect_native_stdout()
            try:
                client = stack.enter_context(
                    RosClient(f"halocline_pilot_{to_identifier(spec.name)}", MESSAGE_TYPES, log)
                )
            except TransportError as error:
                raise HaloclineError(f"ROS 2: {error}") from None
        if out is None:
            stack.enter_context(lock_folder(out := numbered_folder(Path("runs", f"{name}-navigate")), _KIND))
        navigator.log = nav_log = NavigationLog(out, len(navigator.commands), force)
        with live_status(navigator, _status) as show, reserve_stdout(as_json):
            if recorded is not None:
                replay_bag(navigator, recorded, show)
            else:
                (onboard := PilotNode(navigator, client, log)).spin(show)
            navigator.stop_pilot()
        navigator.faults += nav_log.failures
        about = {"scenario": name, "settings": settings or [], "bag": None if bag is None else str(bag)}
        summary = summarise_navigation(navigator, onboard.topics if recorded is None else recorded.topics, **about)
        nav_log.close(summary)
    for note in summary["notes"]:
        log(f"Note: {note}.")
    finish(name, summary, None if as_json else _describe(summary, out))


def _status(navigator: "PilotDriver") -> str:
    phase = f" {navigator.link.phase}," if navigator.link.phase else ""
    place = ", ".join(f"{value:.1f}" for value in navigator.link.position)
    return f"t = {navigator.time:6.1f} s   {navigator.vehicle.name}:{phase} at ({place})"


def _describe(summary: dict[str, Any], out: Path) -> list[str]:
    topics = summary["topics"].values()
    count = f"{sum(each['messages'] for each in topics):,} messages on {len(topics)} topics"
    verdict = "Finished" if summary["success"] else "Failed"
    lines = [f"{verdict} after {summary['time']:.1f} s and {count} (stopped by: {summary['stopped_by']})."]
    if summary["position"] and topics:
        lines.append(f"{summary['vehicle']} ends at ({', '.join(f'{each:.2f}' for each in summary['position'])}).")
    if summary["estimate_error"]:
        lines.append(f"Against ground truth: {describe_error(summary['estimate_error'])}.")
    return [*lines, f"Output: {out}"]
