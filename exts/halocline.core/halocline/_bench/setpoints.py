"""Benchmarks of velocity setpoints: the cost of a control loop that sends them, against one that sets the actuators."""

import numpy as np
import warp as wp

from halocline._bench.timing import BenchResult, Workload, compare
from halocline._sim.simulation import load

_TWIST = np.array([0.3, 0.05, 0.0, 0.0, 0.0, 0.1])
_STEPS = 8
"""Steps in the controller's period, at the default step length."""


def _against_actuator_commands(name: str, envs: int, periods: int, device: str) -> BenchResult:
    rov = {"name": "rov", "model": "bluerov2-heavy", "position": [0, 0, -200], "sensors": []}
    tracked, direct = (load({"version": 1, "world": "open-water", "vehicles": [rov]}, envs, device) for _ in range(2))
    twists, commands = np.tile(_TWIST, (envs, 1)), np.full((envs, direct.vehicles["rov"].num_actuators), 0.2)

    def with_setpoints() -> None:
        for _ in range(periods):
            tracked.vehicles["rov"].command_velocity(twists)
            tracked.step(_STEPS)
        wp.synchronize()

    def with_commands() -> None:
        for _ in range(periods):
            direct.vehicles["rov"].command(commands)
            direct.step(_STEPS)
        wp.synchronize()

    times = compare(Workload(with_setpoints, periods), Workload(with_commands, periods))
    description = f"command_velocity and 20 ms of steps, {envs:,} environment{'s' * (envs > 1)}"
    return BenchResult(name, description, "The same with command", *times, 1.5)


def setpoint_loop(device: str) -> BenchResult:
    return _against_actuator_commands("setpoint-loop", 1, 500, device)


def setpoint_batch(device: str) -> BenchResult:
    return _against_actuator_commands("setpoint-batch", 4096, 3, device)
