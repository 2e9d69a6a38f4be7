"""The log files of `halocline navigate`: the pilot's state estimates and commands."""

import csv
import json
import math
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from halocline._errors import InputError
from halocline._frames import Array, quat_from_matrix
from halocline._outputs import own_files, starts_with, write_errors, write_whole

OUTPUTS = ("navigation.json", "estimate.csv", "commands.csv")
_ESTIMATE = ("x", "y", "z", "qx", "qy", "qz", "qw", "vx", "vy", "vz", "true_x", "true_y", "true_z", "error")
_SIGNATURES = {
    "navigation.json": starts_with(r'\{\n  "version": \d+,\n  "halocline": "[^"]+",\n  "scenario": '),
    "estimate.csv": starts_with(f"time,stamp,{','.join(_ESTIMATE)}\n"),
    "commands.csv": starts_with(r"time,stamp,(u\d+,)*phase\n"),
}


def earlier_log(folder: Path, force: bool) -> list[Path]:
    """The files of an earlier `navigate` in the folder, if they may be replaced."""
    if (files := own_files(folder, _SIGNATURES, "navigate command")) and not force:
        raise InputError(
            f"{folder}: already holds {files[0].name}. Choose another --out, or add --force to replace it."
        )
    return files


class Logbook:
    """CSV log of estimates and commands. A full disk ends the log, and not the mission."""

    def __init__(self, folder: Path, actuators: int, force: bool) -> None:
        self.folder, self._files = folder, ExitStack()
        self.failures: list[str] = []
        with write_errors(folder):
            for path in earlier_log(folder, force):
                path.unlink()
            self._estimate, self._commands = (
                csv.writer(
                    self._files.enter_context((folder / name).open("x", 1, "utf-8", newline="")), lineterminator="\n"
                )
                for name in OUTPUTS[1:]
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
        write_whole(self.folder / OUTPUTS[0], (json.dumps(summary, indent=2) + "\n").encode())
