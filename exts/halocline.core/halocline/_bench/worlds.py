"""Benchmarks of worlds: the reef's fish, the whole reef in real time, and survey import."""

import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
import warp as wp

from halocline._bench.timing import BenchResult, Workload, compare
from halocline._importers.survey.soundings import SurveyOptions
from halocline._importers.survey.survey import import_survey
from halocline._recording.recorder import Recorder
from halocline._runner.run import Run
from halocline._sim.simulation import load

_FISH_COUNTS = {"fusilier": 3150, "surgeonfish": 1350, "parrotfish": 380, "clownfish": 120}
_WARM_UP_TIME, _ROUND_TIME = 5.0, 0.6
"""[s]"""


def _fish_workload(abundance: float, device: str) -> Workload:
    """A workload counted in simulated tenths of a second. The fish gather round a vehicle on the reef's slope."""
    rov = {"name": "rov", "model": "bluerov2-heavy", "position": [0, -100, 2], "on_bed": True, "docked": True}
    life = {"abundance": abundance, "fish": _FISH_COUNTS}
    sim = load({"version": 1, "world": "reef", "life": life, "vehicles": [rov]}, device=device)
    sim.step(round(_WARM_UP_TIME / sim.dt))

    def run() -> None:
        sim.step(round(_ROUND_TIME / sim.dt))
        wp.synchronize()

    return Workload(run, round(10 * _ROUND_TIME))


@cache
def _time_fish(device: str) -> tuple[float, float, float]:
    """CPU seconds for a simulated second of the many fish and of the few, and their ratio."""
    many, few, ratio = compare(_fish_workload(10, device), _fish_workload(1, device), time.process_time)
    return 10 * many, 10 * few, ratio


def fish_realtime(device: str) -> BenchResult:
    _, few, _ = _time_fish(device)
    description = f"A second of {sum(_FISH_COUNTS.values()):,} fish on the reef, in CPU time"
    return BenchResult("fish", description, "real time", few, 1.0, few, 0.25)


def fish_scaling(device: str) -> BenchResult:
    count = sum(_FISH_COUNTS.values())
    return BenchResult("fish-scaling", f"The same for {10 * count:,} fish", f"{count:,} fish", *_time_fish(device), 13)


_REEF_DURATION = 20.0
_TILTED = {"rpy_deg": [0, 20, 0], "rate_hz": 10}
_SENSORS = [
    *({"name": kind, "type": kind} for kind in ("imu", "compass", "pressure")),
    {"name": "dvl", "type": "dvl", "position": [-0.15, 0, -0.165], "rpy_deg": [0, 90, 0]},
    {"name": "fls", "type": "imaging-sonar", "position": [0.23, 0, -0.05], "max_range": 20, **_TILTED},
    {"name": "front", "type": "camera", "position": [0.22, 0, 0.03], "max_range": 40, **_TILTED},
]


def reef_realtime(device: str) -> BenchResult:
    """Time the whole reef. The ROV is pushed along the line of `reef-survey`, from 3 m down at its start."""
    rov = {"name": "rov", "model": "bluerov2-heavy", "position": [-25, -95, -3], "sensors": _SENSORS}
    sim = load({"version": 1, "world": "reef", "vehicles": [rov], "recording": {"camera_rate_hz": 10}}, device=device)
    sim.vehicles["rov"].apply_wrench([20, 0, 0, 0, 0, 0])
    run = Run(sim, _REEF_DURATION)
    run.warm_up()
    with tempfile.TemporaryDirectory() as folder:
        run.play(recorder := Recorder(Path(folder), sim))
        recorder.close_streams()
    description = f"A second of the reef: {len(sim.fish.position):,} fish, a sonar and a camera, recorded"
    return BenchResult(
        "reef", description, "real time", run.wall_time / sim.time, 1.0, sim.time / run.wall_time, 1, True
    )


_SOUNDING_DENSITY = 10.0
"""Soundings in a square metre."""
_CHUNK = 100_000


def write_soundings(path: Path, count: int) -> None:
    """Write unordered soundings of a square of rolling bed in UTM zone 48 S, with 2 cm of noise and 1 % of spikes."""
    random, side = np.random.default_rng(count), np.sqrt(count / _SOUNDING_DENSITY)
    with path.open("w") as file:
        file.write("easting,northing,depth\n")
        for start in range(0, count, _CHUNK):
            x, y = random.uniform(0.0, side, (2, size := min(_CHUNK, count - start)))
            depth = 20.0 + 4.0 * np.sin(x / 17.0) * np.cos(y / 23.0) + random.normal(0.0, 0.02, size)
            depth += (random.random(size) < 0.01) * random.choice([-1.0, 1.0], size) * random.uniform(1.0, 10.0, size)
            rows = np.column_stack([x + 673_000.0, y + 9_371_000.0, depth])
            file.write(("%.3f,%.3f,%.3f\n" * size) % tuple(rows.ravel().tolist()))


def _time_import(folder: Path, count: int) -> float:
    write_soundings(path := folder / "soundings.csv", count)
    start = time.process_time()
    import_survey(path, folder / "world.usdc", SurveyOptions(crs="EPSG:32748", force=True))
    return time.process_time() - start


def survey_import(device: str, count: int = 1_000_000) -> BenchResult:
    """Time the import in CPU seconds, from the CSV to the stage and its map. It runs on the CPU whatever the device."""
    with tempfile.TemporaryDirectory() as folder:
        # The first only loads the libraries.
        _, few, many = (_time_import(Path(folder), size) for size in (1000, count // 10, count))
    return BenchResult("survey-import", f"Import of {count:,} soundings", "a tenth of them", many, few, many / few, 13)
