"""Benchmark of the reef with every feature on, as `halocline run` plays it, against the wall clock."""

import tempfile
from pathlib import Path

from halocline._bench.timing import Result
from halocline._recording.recorder import Recorder
from halocline._runner.run import Run
from halocline._sim.simulation import load

_SECONDS = 20.0
_TILTED = {"rpy_deg": [0, 20, 0], "rate_hz": 10}
_SENSORS = [
    *({"name": kind, "type": kind} for kind in ("imu", "compass", "pressure")),
    {"name": "dvl", "type": "dvl", "position": [-0.15, 0, -0.165], "rpy_deg": [0, 90, 0]},
    {"name": "fls", "type": "imaging-sonar", "position": [0.23, 0, -0.05], "max_range": 20, **_TILTED},
    {"name": "front", "type": "camera", "position": [0.22, 0, 0.03], "max_range": 40, **_TILTED},
]


def everything_on(device: str) -> Result:
    """The ROV is pushed along the line of `reef-survey`, from 3 m down at its start."""
    rov = {"name": "rov", "model": "bluerov2-heavy", "position": [-25, -95, -3], "sensors": _SENSORS}
    sim = load({"version": 1, "world": "reef", "vehicles": [rov], "recording": {"camera_rate_hz": 10}}, device=device)
    sim.vehicles["rov"].apply_wrench([20, 0, 0, 0, 0, 0])
    run = Run(sim, _SECONDS)
    run.warm_up()
    with tempfile.TemporaryDirectory() as folder:
        run.play(recorder := Recorder(Path(folder), sim))
        recorder.close_streams()
    description = f"A second of the reef: {len(sim.fish.position):,} fish, a sonar and a camera, recorded"
    return Result("reef", description, "real time", run.wall_time / sim.time, 1.0, sim.time / run.wall_time, 1, True)
