"""CSV logs: a run's trajectory, and the state estimates and commands of `halocline navigate`."""

import csv
import dataclasses
import json
import math
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np

from halocline._errors import InputError
from halocline._frames import Array, quat_from_matrix
from halocline._outputs import own_files, starts_with, write_atomic, write_errors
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
    """trajectory.csv: each vehicle's true pose, velocity and telemetry, its estimate and its cross-track error."""

    def __init__(self, path: Path) -> None:
        self._file, self._size = path.open("xb", buffering=0), 0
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
            self._file.truncate(self._size)
            raise
        self._size += len(data)

    def close(self) -> None:
        self._file.close()


NAVIGATION_FILES = ("navigation.json", "estimate.csv", "commands.csv")
_ESTIMATE = ("x", "y", "z", "qx", "qy", "qz", "qw", "vx", "vy", "vz", "true_x", "true_y", "true_z", "error")
_SIGNATURES = {
    "navigation.json": starts_with(r'\{\n  "version": \d+,\n  "halocline": "[^"]+",\n  "scenario": '),
    "estimate.csv": starts_with(f"time,stamp,{','.join(_ESTIMATE)}\n"),
    "commands.csv": starts_with(r"time,stamp,(u\d+,)*phase\n"),
}


def find_earlier_log(folder: Path, force: bool) -> list[Path]:
    """The files of an earlier `navigate` in the folder, if they may be replaced."""
    if (files := own_files(folder, _SIGNATURES, "navigate command")) and not force:
        raise InputError(
            f"{folder}: already holds {files[0].name}. Choose another --out, or add --force to replace it."
        )
    return files


class NavigationLog:
    """CSV log of estimates and commands. A full disk ends the log, and not the mission."""

    def __init__(self, folder: Path, actuators: int, force: bool) -> None:
        self.folder, self._files = folder, ExitStack()
        self.failures: list[str] = []
        with write_errors(folder):
            for path in find_earlier_log(folder, force):
                path.unlink()
            self._estimate, self._commands = (
                csv.writer(
                    self._files.enter_context((folder / name).open("x", 1, "utf-8", newline="")), lineterminator="\n"
                )
                for name in NAVIGATION_FILES[1:]
            )
            self._estimate.writerow(["time", "stamp", *_ESTIMATE])
            self._commands.writerow(["time", "stamp", *(f"u{index + 1}" for index in range(actuators)), "phase"])

    def add_estimate(
        self, time: float, stamp: int, position: Array, rotation: Array, velocity: Array, truth: Array | None
    ) -> None:
        against = [math.nan] * 4 if truth is None else [*truth, math.dist(truth, position)]
        self._add(self._estimate, time, stamp, [*position, *quat_from_matrix(rotation), *velocity, *against])

    def add_commands(self, time: float, stamp: int, commands: Array, phase: str) -> None:
        self._add(self._commands, time, stamp, commands, phase)

    def _add(self, writer: Any, time: float, stamp: int, values: Iterable[float], *words: str) -> None:
        first, *numbers = (f"{round(float(each), 6) + 0.0:.15g}" for each in (time, *values))
        try:
            if not self.failures:
                writer.writerow([first, "{}.{:09d}".format(*divmod(stamp, 10**9)), *numbers, *words])
        except OSError as error:
            self.failures.append(f"{self.folder} could not be written to after t = {time:.2f} s: {error.strerror}")

    def close(self, summary: dict[str, Any]) -> None:
        with suppress(OSError):
            self._files.close()
        write_atomic(self.folder / NAVIGATION_FILES[0], (json.dumps(summary, indent=2) + "\n").encode())
