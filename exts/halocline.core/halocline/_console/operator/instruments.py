"""Telemetry and mission configuration for the console's panels, as JSON-ready data."""

import math
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from halocline._console.operator.feeds import list_feeds
from halocline._console.operator.teleop import Hands
from halocline._frames import matrix_from_quat, rpy_from_matrix
from halocline._geodesy import to_geodetic
from halocline._messages.catalog import catalog_of
from halocline._runner.mission_config import brief
from halocline._runner.pilot_slot import Seat
from halocline._runner.run import Run
from halocline._sim.vehicle import handle_of
from halocline._usd.props import find_station


def _number(value: Any) -> Any:
    """Round a value. A non-finite one becomes None, since JSON has no infinity."""
    return value if isinstance(value, bool | int) else round(value, 7) if math.isfinite(value) else None


def pilots_of(run: Run, seat: Seat) -> list[str]:
    """The pilots that are available for a vehicle."""
    linked = {bridge.name for bridge in run.bridges}
    could = {"teleop": True, "mission": bool(seat.standings), "ros": bool(linked & {"ros2", "rosbridge"})}
    could["ardupilot"] = "ardupilot" in linked
    return [pilot for pilot, able in could.items() if able]


def _goals(run: Run, seat: Seat) -> list[dict[str, Any]]:
    """The goals, as approximate as those given to the mission pilot, which never reveal a leak's position."""
    goals = brief(seat.vehicle, [each.task for each in seat.standings], run.core.loaded).goals
    places = [None if goal.position is None else goal.position.tolist() for goal in goals]
    return [
        {"task": run.referee.standings.index(standing), "position": place}
        | {"area": [float(each) for each in goal.area] if goal.type == "mark" and goal.area else None}
        for standing, goal, place in zip(seat.standings, goals, places, strict=True)
    ]


def fittings(run: Run, hands: dict[str, Hands]) -> dict[str, Any]:
    """The data that stay constant through a mission."""
    catalog = catalog_of(run.sim)
    vehicles = [
        {
            "name": name,
            "medium": each.medium,
            "lamps": list(each.seat.vehicle.lamps),
            "pilots": pilots_of(run, each.seat),
            "can_hold": asdict(each.can_hold),
            "can_mark": any(standing.task.type == "mark" for standing in each.seat.standings),
            "has_station": find_station(run.core.loaded.landmarks) is not None,
            "goals": _goals(run, each.seat),
        }
        for name, each in hands.items()
    ]
    tasks = [{"title": each.title, "type": each.task.type, "vehicle": each.vehicle} for each in run.referee.standings]
    octomap = {"origin": catalog.map.origin.tolist(), "cell": catalog.map.cell_size} if catalog.mappers else None
    limits = {"end_time": _number(run.end_time), "max_score": run.referee.max_score}
    return {"vehicles": vehicles, "tasks": tasks, "feeds": list_feeds(run.sim), "map": octomap, **limits}


def readouts(run: Run, hands: Hands) -> dict[str, Any]:
    """Ground-truth telemetry of the selected vehicle, and the mission's status."""
    seat, referee = hands.seat, run.referee
    vehicle, origin = seat.vehicle, run.scenario.origin
    telemetry, position = vehicle.telemetry(), vehicle.position[0]
    latitude, longitude, _ = to_geodetic(position, origin.latitude_deg, origin.longitude_deg, origin.altitude)
    figures = {each.name: _number(np.ravel(getattr(telemetry, each.name))[0].item()) for each in fields(telemetry)}
    return figures | {
        "vehicle": vehicle.name,
        "position": np.round(position, 3).tolist(),
        "rpy": np.round(rpy_from_matrix(matrix_from_quat(vehicle.orientation[0])), 4).tolist(),
        "latitude": float(latitude),
        "longitude": float(longitude),
        "docked": bool(vehicle.docked[0]),
        "lamps": [bool(on[0]) for on in vehicle.lamps.values()],
        "commands": np.round(handle_of(vehicle).commands[0].astype(float), 3).tolist(),
        "pilot": seat.flown_by,
        "phase": seat.pilot.phases[-1][1] if seat.pilot and seat.pilot.phases else None,
        "holds": asdict(hands.holds),
        "kinematic": hands.kinematic,
        "score": referee.score,
        "done": [each.done_at is not None for each in referee.standings],
        "links": [f"{bridge.name}: {bridge.describe()}" for bridge in run.bridges if bridge.name != "console"],
    }
