"""The `halocline navigate` command."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from halocline._cli.common import ForceOption, JsonOption, ScenarioArgument, SetOption, conclude, numbered_folder, tell
from halocline._cli.zed import shield_stdout
from halocline._errors import HaloclineError, InputError
from halocline._outputs import lock_folder
from halocline._runner.metrics import describe_spread

if TYPE_CHECKING:
    from halocline._onboard.pilot import Navigator

_KIND = "navigate command"


def navigate(
    scenario: ScenarioArgument,
    ros2: Annotated[bool, typer.Option("--ros2", help="Be a ROS 2 node, and fly the vehicle.")] = False,
    bag: Annotated[Path | None, typer.Option(metavar="PATH", help="A rosbag2 folder, .mcap or .db3 file.")] = None,
    vehicle: Annotated[str | None, typer.Option(metavar="NAME", help="By default the one that has tasks.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default a new folder under runs/.")] = None,
    settings: SetOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Run the mission pilot with no simulator: as a ROS 2 node, or over a bag. The scenario is only its briefing."""
    if ros2 == (bag is not None):
        raise InputError("navigate needs either --ros2 or --bag PATH, and not both.")
    from halocline._bridges.ros.client import Client
    from halocline._bridges.ros.link import LinkError
    from halocline._bridges.ros.start import check_rclpy
    from halocline._cli.progress import showing, stopping_on_signals
    from halocline._onboard.bag_replay import check_bag, replay, timeline_for_bags
    from halocline._onboard.pilot import Navigator, choose_vehicle
    from halocline._onboard.ros_node import TYPES, Onboard, timeline_for_nodes
    from halocline._onboard.summary import debrief
    from halocline._recording.navigation_log import Logbook, earlier_log
    from halocline._recording.playback import Bag
    from halocline._sim.scenario_loader import prepare
    from halocline._spec.schema import identifier

    if ros2:
        check_rclpy("record a bag, and use --bag")
    name = Path(scenario).stem
    with ExitStack() as opened:
        if out is not None:
            opened.enter_context(lock_folder(out, _KIND))
            earlier_log(out, force)
        recorded = None if bag is None else opened.enter_context(Bag(bag))
        prepared = prepare(scenario, None, settings or ())
        spec = choose_vehicle(prepared.scenario, vehicle, scenario)
        navigator = Navigator(prepared, spec, scenario, timeline_for_nodes() if ros2 else timeline_for_bags())
        opened.enter_context(stopping_on_signals(navigator))
        if recorded is not None:
            check_bag(navigator, recorded)
        else:
            shield_stdout()
            try:
                client = opened.enter_context(Client(f"halocline_pilot_{identifier(spec.name)}", TYPES, tell))
            except LinkError as error:
                raise HaloclineError(f"ROS 2: {error}") from None
        if out is None:
            opened.enter_context(lock_folder(out := numbered_folder(Path("runs", f"{name}-navigate")), _KIND))
        navigator.logbook = logbook = Logbook(out, len(navigator.commands), force)
        with showing(navigator, _status) as show:
            if recorded is not None:
                replay(navigator, recorded, show)
            else:
                (onboard := Onboard(navigator, client, tell)).fly(show)
        navigator.faults += logbook.failures
        about = {"scenario": name, "settings": settings or [], "bag": None if bag is None else str(bag)}
        summary = debrief(navigator, onboard.offered if recorded is None else recorded.topics, **about)
        logbook.close(summary)
    for note in summary["notes"]:
        tell(f"Note: {note}.")
    conclude(name, summary, None if as_json else _describe(summary, out))


def _status(navigator: "Navigator") -> str:
    phase = f" {navigator.pilot.phases[-1][1]}," if navigator.pilot.phases else ""
    place = ", ".join(f"{value:.1f}" for value in navigator.pilot.position)
    return f"t = {navigator.time:6.1f} s   {navigator.vehicle.name}:{phase} at ({place})"


def _describe(summary: dict[str, Any], out: Path) -> list[str]:
    topics = summary["topics"].values()
    count = f"{sum(each['messages'] for each in topics):,} messages on {len(topics)} topics"
    verdict = "Finished" if summary["success"] else "Failed"
    lines = [f"{verdict} after {summary['time']:.1f} s and {count} (stopped by: {summary['stopped_by']})."]
    if summary["position"] and topics:
        lines.append(f"{summary['vehicle']} ends at ({', '.join(f'{each:.2f}' for each in summary['position'])}).")
    if summary["estimate_error"]:
        lines.append(f"Against ground truth: {describe_spread(summary['estimate_error'])}.")
    return [*lines, f"Output: {out}"]
