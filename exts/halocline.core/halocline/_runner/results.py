"""Read back the folders that runs have written."""

import csv
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from halocline._errors import InputError
from halocline._runner.measures import MEASURES, SUMMARY_VERSION
from halocline._spec.documents import decode_text, read_bytes
from halocline._spec.schema import Place, describe

Point = tuple[float, float]
_MOST_BYTES, _MOST_POINTS, _LARGEST = 50_000_000, 600, 1e15


@dataclass(frozen=True)
class Result:
    folder: Path
    scenario: str
    settings: tuple[str, ...]
    seed: int
    success: bool
    faults: tuple[str, ...]
    vehicles: dict[str, Any]
    """As in summary.json."""
    waypoints: dict[str, list[Point]]
    tracks: dict[str, list[Point]]
    """East and north, by vehicle. Empty if trajectory.csv is gone."""


def _get(content: Any, key: Any, kind: Any, place: Place) -> Any:
    if isinstance(content, dict) and key not in content:
        (place / key).fail("is missing.")
    value = content[key]
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not isinstance(value, kind) or (is_number and key != "seed" and not abs(value) < _LARGEST):
        (place / key).fail(f"cannot be {describe(value)}.")
    return value


def _each(content: Any, key: str, kind: Any, place: Place) -> tuple[Any, ...]:
    values = _get(content, key, list, place)
    return tuple(_get(values, index, kind, place / key) for index in range(len(values)))


def _check_vehicle(entry: Any, place: Place) -> None:
    for key, kind in {"domain": str, "tasks": int, "tasks_done": int}.items():
        _get(entry, key, kind, place)
    for first, *inner in (each.keys for each in MEASURES):
        value = _get(entry, first, dict | None if inner else int | float | None, place)
        if inner and value is not None:
            value = _get(value, inner[0], int | float, place / first)
        if value is not None and value < 0:
            (place / first).fail("cannot be negative.")


def _read_tracks(path: Path) -> dict[str, list[Point]]:
    tracks: dict[str, list[Point]] = {}
    if not path.is_file():
        return tracks
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        rows = csv.reader(file)
        try:
            name, east, north = map(next(rows, []).index, ("vehicle", "x", "y"))
            for row in filter(None, rows):
                if math.hypot(*(point := (float(row[east]), float(row[north])))) < _LARGEST:
                    tracks.setdefault(row[name], []).append(point)
        except (csv.Error, IndexError, ValueError):
            raise InputError(f"{path}: line {max(rows.line_num, 1)} has no usable vehicle, x and y.") from None
    return {name: [*points[:: len(points) // _MOST_POINTS + 1], points[-1]] for name, points in tracks.items()}


def read_result(given: Path) -> Result:
    folder = given.parent if given.name == "summary.json" else given
    if not (path := folder / "summary.json").exists():
        cause = "holds no summary.json" if folder.is_dir() else "is not a folder"
        raise InputError(f"{given}: {cause}. Give the --out folders of `halocline run`.")
    place = Place(str(path))
    try:
        summary = json.loads(decode_text(read_bytes(path, _MOST_BYTES)))
    except json.JSONDecodeError as error:
        place.fail(f"is not JSON: {error.msg}, at line {error.lineno}.")
    except (RecursionError, ValueError) as error:
        raise error if isinstance(error, InputError) else InputError(f"{path}: is not a run's summary.") from None
    if not isinstance(summary, dict):
        place.fail("is not a run's summary.")
    if (version := _get(summary, "version", object, place)) != SUMMARY_VERSION:
        (place / "version").fail(f"is {describe(version)}, but this release reads version {SUMMARY_VERSION}.")
    vehicles = _get(summary, "vehicles", dict, place)
    for name in vehicles:
        _check_vehicle(_get(vehicles, name, dict, place / "vehicles"), place / "vehicles" / name)
    waypoints: dict[str, list[Point]] = {}
    for index, task in enumerate(_each(summary, "tasks", dict, place)):
        where = place / "tasks" / index
        if _get(task, "type", str, where) == "reach":
            if len(target := _each(task, "target", int | float, where)) != 3:
                (where / "target").fail("must be three numbers.")
            waypoints.setdefault(_get(task, "vehicle", str, where), []).append((target[0], target[1]))
    return Result(
        folder,
        _get(summary, "scenario", str, place),
        _each(summary, "settings", str, place),
        _get(summary, "seed", int, place),
        _get(summary, "success", bool, place),
        _each(summary, "faults", str, place),
        vehicles,
        waypoints,
        _read_tracks(folder / "trajectory.csv"),
    )
