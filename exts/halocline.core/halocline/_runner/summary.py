"""The contents of a run's summary.json."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from halocline import __version__
from halocline._frames import Array
from halocline._runner.metrics import SUMMARY_VERSION
from halocline._runner.mission_config import medium_of
from halocline._runner.pilot_slot import Seat
from halocline._runner.run import Run
from halocline._sim.vehicle import handle_of


def _listed(point: Array | None) -> list[float] | None:
    return None if point is None else np.round(point, 4).tolist()


def _vehicle(run: Run, seat: Seat) -> dict[str, Any]:
    vehicle, engine, tally = handle_of(seat.vehicle), run.core.engine, run.tallies[seat.vehicle.name]
    times = [each.done_at for each in seat.standings if each.done_at is not None]
    return {
        "domain": medium_of(vehicle.body),
        "pilot": seat.flown_by,
        "tasks": len(seat.standings),
        "tasks_done": len(times),
        "cross_track": tally.cross_track.report(),
        "estimate_error": tally.estimate_error.report(),
        "time": round(max(times), 9) if times and len(times) == len(seat.standings) else None,
        "distance": round(tally.distance, 3),
        "energy_wh": round(float(engine.power.pull()["energy"][0, vehicle.index]) / 3600.0, 4),
        "collisions": int(engine.records.pull()["collisions"][0, vehicle.index]),
    } | ({"transect": transect.report()} if (transect := run.transects.get(seat.vehicle.name)) else {})


def summarise(
    run: Run, name: str, map_origin: Array, output_failures: list[str], settings: Sequence[str] = ()
) -> dict[str, Any]:
    referee, engine = run.referee, run.core.engine
    faults = run.faults() + output_failures
    summary = {
        "version": SUMMARY_VERSION,
        "halocline": __version__,
        "scenario": name,
        "seed": run.scenario.seed,
        "settings": list(settings),
        "success": not faults,
        "faults": faults,
        "stopped_by": run.stopped_by or run.ended_by,
        "sim_time": round(run.sim.time, 9),
        "wall_time": round(run.wall_time, 4),
        "collisions": referee.collisions,
        "energy_wh": round(float(engine.power.pull()["energy"][0].sum()) / 3600.0, 4),
        "map_origin": _listed(map_origin),
        "score": referee.score,
        "max_score": referee.max_score,
        "gates_passed": referee.gates_passed,
        "vehicles": {seat.vehicle.name: _vehicle(run, seat) for seat in run.seats},
        "tasks": [
            {
                "type": standing.task.type,
                "prop": standing.task.prop,
                "vehicle": standing.vehicle,
                "target": _listed(standing.target),
                "done_at": None if standing.done_at is None else round(standing.done_at, 9),
                "points": 0.0 if standing.done_at is None else standing.task.points,
            }
            | ({"marked": _listed(standing.marked), "error": standing.error} if standing.task.type == "mark" else {})
            | ({"room": standing.task.room} if standing.task.room else {})
            for standing in referee.standings
        ],
        **{bridge.name: bridge.report() for bridge in run.bridges},
    }
    for standing in referee.standings:
        if standing.task.type == "mark" and standing.prop is not None and standing.prop.attributes.model == "pipeline":
            return summary | {"leak_marked": _listed(standing.marked), "leak_error": standing.error}
    return summary
