"""Benchmark of a user's pilot in a scored run, against the same controller in a bare loop."""

import warp as wp

from halocline._autonomy.pilot import Pilot, PilotedVehicle, PilotFactory
from halocline._bench.timing import BenchResult, Workload, compare
from halocline._runner.run import CONTROL_PERIOD, Run
from halocline._sim.simulation import load
from halocline._sim.vehicle import Vehicle

_PERIODS = 250


def _hold_depth(vehicle: Vehicle | PilotedVehicle) -> None:
    depth = vehicle.sensors["pressure"].read().depth[0]
    vehicle.command_wrench([10.0, 0.0, 40.0 * (depth - 20.0), 0.0, 0.0, 0.0])


class _DepthHold(Pilot):
    def control(self, vehicle: PilotedVehicle, time: float) -> None:
        _hold_depth(vehicle)


def pilot_run(device: str) -> BenchResult:
    rov = {"name": "rov", "model": "bluerov2-heavy", "position": [0, 0, -20]}
    task = {"type": "reach", "position": [1000, 0, -20]}
    sim = load({"version": 1, "world": "open-water", "vehicles": [rov], "tasks": [task]}, 1, device)

    def scored() -> None:
        sim.reset()
        Run(sim, _PERIODS * CONTROL_PERIOD, pilots={"rov": PilotFactory("depth hold", _DepthHold)}).play(None)

    def bare() -> None:
        sim.reset()
        for _ in range(_PERIODS):
            _hold_depth(sim.vehicles["rov"])
            sim.step(round(CONTROL_PERIOD / sim.dt))
        wp.synchronize()

    times = compare(Workload(scored, _PERIODS), Workload(bare, _PERIODS))
    return BenchResult("pilot-run", "20 ms of a scored run with a user's pilot", "The same in a bare loop", *times, 3.0)
