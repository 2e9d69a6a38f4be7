"""The benchmark of `import survey`: a file of soundings, against one a tenth as long."""

import tempfile
import time
from pathlib import Path

import numpy as np

from halocline._bench.timing import Result
from halocline._importers.survey.options import Options
from halocline._importers.survey.survey import import_survey

_DENSITY = 10.0
"""Soundings in a square metre."""
_CHUNK = 100_000


def write_soundings(path: Path, count: int) -> None:
    """Write unordered soundings of a square of rolling bed in UTM zone 48 S, with 2 cm of noise and 1 % of spikes."""
    random, side = np.random.default_rng(count), np.sqrt(count / _DENSITY)
    with path.open("w") as file:
        file.write("easting,northing,depth\n")
        for start in range(0, count, _CHUNK):
            x, y = random.uniform(0.0, side, (2, size := min(_CHUNK, count - start)))
            depth = 20.0 + 4.0 * np.sin(x / 17.0) * np.cos(y / 23.0) + random.normal(0.0, 0.02, size)
            depth += (random.random(size) < 0.01) * random.choice([-1.0, 1.0], size) * random.uniform(1.0, 10.0, size)
            rows = np.column_stack([x + 673_000.0, y + 9_371_000.0, depth])
            file.write(("%.3f,%.3f,%.3f\n" * size) % tuple(rows.ravel().tolist()))


def _seconds(folder: Path, count: int) -> float:
    write_soundings(path := folder / "soundings.csv", count)
    start = time.process_time()
    import_survey(path, folder / "world.usdc", Options(crs="EPSG:32748", force=True))
    return time.process_time() - start


def survey_import(device: str, count: int = 1_000_000) -> Result:
    """Time the import in CPU seconds, from the CSV to the stage and its map. It runs on the CPU whatever the device."""
    with tempfile.TemporaryDirectory() as folder:
        # The first only loads the libraries.
        _, few, many = (_seconds(Path(folder), size) for size in (1000, count // 10, count))
    return Result("survey-import", f"Import of {count:,} soundings", "a tenth of them", many, few, many / few, 13)
