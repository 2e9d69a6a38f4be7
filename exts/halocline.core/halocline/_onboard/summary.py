"""navigation.json: the outcome of a mission without the simulator, and what was wrong with its messages."""

from typing import Any

import numpy as np

from halocline import __version__
from halocline._messages.wiring import Offered
from halocline._onboard.pilot import Navigator, Traffic

NAVIGATION_VERSION = 1
_MOSTLY = 0.5


def _troubles(navigator: Navigator, topic: str, traffic: Traffic) -> list[str]:
    feed, total = traffic.feed, traffic.messages
    found = [f"{count} of {total} messages on {topic} were left out: {why}" for why, count in traffic.refused.items()]
    if traffic.restamped:
        count = f"{traffic.restamped} of {total} messages on {topic}"
        found.append(f"{count} were timed by their arrival, as their stamps are not on the IMU's clock")
    if feed.sensor == navigator.imu and traffic.longest_gap > navigator.timeout * 1e9:
        found.append(f"{topic} was silent for {traffic.longest_gap / 1e9:.2f} s, so commands went to zero")
    if traffic.invalid and traffic.invalid + traffic.refused.total() == total:
        found.append(f"no message on {topic} held a valid reading")
    return found


def _notes(navigator: Navigator, offered: Offered) -> list[str]:
    wiring, notes = navigator.wiring, []
    for name in (each for each in wiring.sensors if each in navigator.used):
        own = [each for each in navigator.traffic.values() if each.feed.sensor == name]
        if not own:
            notes.append(f'"{name}" was not heard: {wiring.absence(name, offered)}')
        elif len(own) == 1 and own[0].invalid < own[0].messages and (source := own[0].feed.source) and source.aside:
            notes.append(f'"{name}" was heard only in part: there is nothing on {wiring.name(name, source.aside[0])}')
    notes += [each for topic, traffic in navigator.traffic.items() for each in _troubles(navigator, topic, traffic)]
    if jumps := navigator.timeline.jumps:
        notes.append(f"the IMU's clock jumped {jumps} time(s), and time was carried on across that")
    if navigator.stopped_by == "reset":
        notes.append(f"the stamps went back to zero after t = {navigator.time:.2f} s, and the rest was left out")
    return notes


def _unflyable(navigator: Navigator, offered: Offered) -> list[str]:
    """The fault, if unusable messages keep the pilot from running. A sensor with mostly those counts as absent."""
    primary = [each for each in navigator.traffic.values() if each.feed.source is not None]
    spoilt = [
        each
        for each in primary
        if each.refused.total() > _MOSTLY * each.messages or each.refused.total() + each.invalid == each.messages
    ]
    if spoilt and navigator.obstacle({each.feed.sensor for each in primary if each not in spoilt}, offered):
        return [f"the pilot cannot fly on what came on {' and '.join(each.feed.topic for each in spoilt)}"]
    return []


def debrief(navigator: Navigator, offered: Offered, **about: Any) -> dict[str, Any]:
    pilot, zero = navigator.pilot, navigator.timeline.zero
    faults = navigator.faults + _unflyable(navigator, offered)
    position = pilot.position
    return {
        "version": NAVIGATION_VERSION,
        "halocline": __version__,
        **about,
        "vehicle": navigator.vehicle.name,
        "success": not faults,
        "faults": faults,
        "notes": _notes(navigator, offered),
        "stopped_by": navigator.stopped_by,
        "start_stamp": None if zero is None else zero / 1e9,
        "time": round(navigator.time, 9),
        "finished": bool(navigator.tasks) and pilot.finished,
        "position": np.round(position, 4).tolist() if np.isfinite(position).all() else None,
        "estimate_error": navigator.estimate_error.report(),
        "phases": [{"time": round(time, 9), "phase": phase} for time, phase in pilot.phases],
        "marks": [{"task": index + 1, "position": np.round(at, 4).tolist()} for index, at in navigator.action.marks],
        "remarks": pilot.remarks,
        "topics": {
            topic: {
                "type": each.feed.type,
                "messages": each.messages,
                "invalid": each.invalid,
                "left_out": each.refused.total(),
                "restamped": each.restamped,
                "longest_gap": round(each.longest_gap / 1e9, 4),
            }
            for topic, each in navigator.traffic.items()
        },
    }
