"""An imported vehicle's hydrodynamics, drives and sensors, as lines of its file."""

import itertools
import re
import unicodedata
from typing import Any

import numpy as np

from halocline._dynamics.builder import Body
from halocline._errors import InputError
from halocline._frames import rpy_from_matrix
from halocline._importers.asset import THRUSTER, Asset, Fitting
from halocline._importers.estimates import Entry, Estimates, pushing_ahead
from halocline._importers.vehiclefile import Line
from halocline._sensors.registry import completed
from halocline._spec.schema import Place, describe, parse
from halocline._spec.vehicle import VEHICLES_OWN_NAMES, Sensors

_MOST = 64
"""The most sensors, and the most actuators of a kind, that a vehicle may have."""


def outfit(asset: Asset, body: Body) -> list[Line]:
    estimates = Estimates(body)
    where = "wholly under" if estimates.waterline is None else f"afloat with the water at z = {estimates.waterline:.4g}"
    lines: list[Line] = [
        ("added_mass", _rough(estimates.added_mass), f"Estimate: potential flow round the hull, {where}."),
        ("linear_damping", _rough(estimates.linear_damping), "Estimate: enough to still its bobbing and drifting."),
        ("quadratic_damping", _rough(estimates.quadratic_damping), "Estimate: form drag and friction on the wet hull."),
    ]
    if fins := estimates.fins():
        remark = "Estimate: no real fins, but the lift of the hull, which keeps it on course."
        lines.append(("fins", [_rough_entry(fin) for fin in fins], remark))
    lines.append(_drives(asset, estimates))
    if sensors := _sensors(asset):
        lines.append(("sensors", sensors, "Mounts from the source. Each looks along its own +x."))
    else:
        remark = "Estimate: stand-ins, enough for a pilot to navigate by, as the source has no sensors."
        lines.append(("sensors", _navigation_sensors(body, estimates.waterline is None), remark))
    return lines


def _navigation_sensors(body: Body, dives: bool) -> list[Entry]:
    (x, y, z), (bottom, top) = body.center_of_mass.round(6), body.hull.bounds[:, 2].round(6)
    heights = {"imu": z, "compass": z} | ({"pressure": z, "dvl": bottom, "usbl": top} if dives else {"gps": top + 0.1})
    return [
        {"name": kind, "type": kind, "position": np.round([x, y, height], 6)}
        | ({"rpy_deg": np.array([0, 90, 0])} if kind == "dvl" else {})
        for kind, height in heights.items()
    ]


def _rough(values: Any) -> Any:
    """Round to four significant figures, which is ample for an estimate."""
    return np.vectorize(lambda value: float(f"{value:.4g}"))(values)


def _rough_entry(entry: Entry) -> Entry:
    return {
        key: value if isinstance(value, str) else np.round(value, 6) if np.ndim(value) else float(_rough(value))
        for key, value in entry.items()
    }


def _first(fittings: list[Fitting], what: str, notes: list[str]) -> list[Fitting]:
    if len(fittings) > _MOST:
        notes.append(f"It has {len(fittings)} {what}, and only the first {_MOST} were kept.")
    return fittings[:_MOST]


def _drives(asset: Asset, estimates: Estimates) -> Line:
    shown = _first([each for each in asset.fittings if each.kind == THRUSTER], "thrusters", asset.notes)
    thrusts = [(each.pose[:3, 3], each.pose[:3, 0]) for each in shown] or estimates.stand_ins()
    key, entries = estimates.drives(thrusts)
    size = "T200s" if key == "thrusters" else f"sized for {estimates.speed:.2g} m/s"
    if shown:
        names = ", ".join(describe(each.name) for each in shown)
        remark = f"Estimate of thrust: {size}, where the source has {names}. A command has that order."
        if any(each.by_name for each in shown):
            asset.notes.append("Its thrusters were found by name, and push along their joint's axis or their own +x.")
    else:
        order = "ahead to port, ahead to starboard"
        order += "" if len(thrusts) == 2 else ", sideways to port, then up: aft, forward to port and to starboard"
        remark = f"Estimate: stand-ins, {size}, as the source has no thrusters. A command is {order}."
        asset.notes.append(f"It has no thrusters, so it was given {len(thrusts)} stand-ins. Replace them with its own.")
    for each in shown:
        if (wet := estimates.immersion(each.pose[2, 3], estimates.diameter(pushing_ahead(thrusts)))) < 0.9:
            asset.notes.append(
                f"At rest {describe(each.name)} is {wet:.0%} under water, and so gives that much thrust."
            )
    return key, [_rough_entry(entry) for entry in entries], remark


def _sensors(asset: Asset) -> list[Entry]:
    fittings = _first([each for each in asset.fittings if each.kind != THRUSTER], "sensors", asset.notes)
    taken, entries = set(VEHICLES_OWN_NAMES), []
    for fitting in fittings:
        name = _free_name(fitting, taken)
        entry = {"name": name, "type": fitting.kind, "position": fitting.pose[:3, 3].round(6)}
        if (angles := np.degrees(rpy_from_matrix(fitting.pose[:3, :3])).round(4)).any():
            entry["rpy_deg"] = angles
        try:
            completed(parse(Sensors, [entry | fitting.settings], Place(name))[0])
            entry |= fitting.settings
        except InputError as error:
            asset.notes.append(f"The sensor {name} has default settings, as {str(error).partition('].')[2]}")
        entries.append(entry)
    if guessed := [str(entry["name"]) for entry, each in zip(entries, fittings, strict=True) if each.by_name]:
        asset.notes.append(f"Took these for sensors by their names alone: {', '.join(guessed)}.")
    return entries


def _free_name(fitting: Fitting, taken: set[str]) -> str:
    letters = unicodedata.normalize("NFKD", fitting.name).encode("ascii", errors="ignore").decode()
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]+", "_", letters).lower()
    base = re.sub(r"^[^a-z]+|(_link|_frame)?_*$", "", words[:56]) or fitting.kind
    names = (base if number == 1 else f"{base}_{number}" for number in itertools.count(1))
    taken.add(name := next(each for each in names if each not in taken))
    return name
