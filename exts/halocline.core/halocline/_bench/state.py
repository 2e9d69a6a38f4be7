"""Benchmarks of snapshots, and of the rollouts that a sampling MPC makes from one."""

import time

import numpy as np
import warp as wp

from halocline._bench.timing import BenchResult, Workload, compare
from halocline._sim.simulation import Simulation, load

_ROLLOUTS, _STAGES, _PERIOD = 256, 6, 0.2
"""As in scripts/examples/mpc_station_keeping.py, which plans once in each period [s]."""


def _plant_and_model(scenario: str, device: str, **overrides: float) -> tuple[Simulation, Simulation]:
    keys = {"water.current": [0.3, 0.2, 0.0], **overrides}
    return load(scenario, 1, device, overrides=keys), load(scenario, _ROLLOUTS, device, overrides=keys)


def snapshot_restore(device: str) -> BenchResult:
    plant, model = _plant_and_model("pool", device)

    def copies() -> None:
        for _ in range(50):
            model.restore(plant.snapshot())
        wp.synchronize()

    def steps() -> None:
        model.step(200)
        wp.synchronize()

    description = f"A snapshot of one environment, restored to {_ROLLOUTS}, in CPU time"
    times = compare(Workload(copies, 50), Workload(steps, 200), time.process_time)
    return BenchResult("restore", description, f"a step of the {_ROLLOUTS}", *times, 8)


def mpc_rollouts(device: str) -> BenchResult:
    plant, model = _plant_and_model("open-water", device, dt=0.01)
    rov, wrenches = model.vehicles["rov"], np.random.default_rng(0).normal(size=(_STAGES, _ROLLOUTS, 6))

    def plan() -> None:
        model.restore(plant.snapshot())
        for wrench in wrenches:
            rov.command_wrench(wrench)
            model.step(round(_PERIOD / model.dt))
            _ = rov.position, rov.orientation, rov.linear_velocity, rov.angular_velocity

    seconds = compare(Workload(plan, 1), Workload(lambda: plant.step(round(_PERIOD / plant.dt)), 1))
    period = seconds[0] + seconds[1]
    description = f"A period of sampling MPC at {1 / _PERIOD:g} Hz: {_ROLLOUTS} rollouts of {_STAGES * _PERIOD:g} s"
    return BenchResult("mpc", description, "real time", period, _PERIOD, _PERIOD / period, 1, True)
