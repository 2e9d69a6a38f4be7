"""trajectory.csv: each vehicle's true pose, velocity and telemetry, its estimate and its cross-track error."""

import dataclasses
from pathlib import Path

import numpy as np

from halocline._frames import Array
from halocline._sim.vehicle import Telemetry, Vehicle

_TELEMETRY = [field.name for field in dataclasses.fields(Telemetry) if field.name != "time"]
_NAVIGATION = ["estimated_x", "estimated_y", "estimated_z", "cross_track"]
COLUMNS = ["time", "x", "y", "z", "qx", "qy", "qz", "qw", "vx", "vy", "vz", "wx", "wy", "wz", *_TELEMETRY, *_NAVIGATION]
"""The numeric columns. In the file, `vehicle` follows `time`."""


def trajectory_row(vehicle: Vehicle, telemetry: Telemetry, estimate: Array | None, cross_track: float) -> list[float]:
    motion = [vehicle.position, vehicle.orientation, vehicle.linear_velocity, vehicle.angular_velocity]
    return [
        telemetry.time,
        *np.hstack(motion)[0].tolist(),
        *(float(getattr(telemetry, name)[0]) for name in _TELEMETRY),
        *([np.nan] * 3 if estimate is None else estimate.tolist()),
        cross_track,
    ]


class TrajectoryWriter:
    def __init__(self, path: Path) -> None:
        self._file, self._whole = path.open("xb", buffering=0), 0
        self._append(",".join([COLUMNS[0], "vehicle", *COLUMNS[1:]]))

    def write(self, name: str, row: list[float]) -> None:
        time, *values = (f"{round(value, 6) + 0.0:.15g}" for value in row)
        self._append(",".join([time, name, *values]))

    def _append(self, line: str) -> None:
        data = f"{line}\n".encode()
        try:
            left = data
            while left:
                left = left[self._file.write(left) :]
        except OSError:
            self._file.truncate(self._whole)
            raise
        self._whole += len(data)

    def close(self) -> None:
        self._file.close()
