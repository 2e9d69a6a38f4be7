"""Benchmark of moving a prop, in the largest built-in scene."""

import numpy as np
import warp as wp

from halocline._bench.timing import BenchResult, Workload, against_mujoco
from halocline._sim.simulation import load

_MOVES = 200


def prop_move(device: str) -> BenchResult:
    rov = {"name": "rov", "model": "bluerov2", "position": [0, -100, 2], "on_bed": True}
    crate = {"name": "crate", "model": "box", "position": [3, -100, 2], "on_bed": True}
    sim = load({"version": 1, "world": "reef", "vehicles": [rov], "props": [crate]}, device=device)
    prop = sim.props["crate"]
    positions = prop.position[0] + np.random.default_rng(0).uniform(-1.0, 1.0, (_MOVES, 3))

    def run() -> None:
        for position in positions:
            prop.set_state(position=position)
        wp.synchronize()

    return against_mujoco("prop-move", "Prop.set_state on the reef", Workload(run, _MOVES), 50)
