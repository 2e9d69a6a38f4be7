"""Exclusion zones for scattering, around the vehicles, tasks and props that a scenario puts on the reef."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from halocline._frames import Array, matrix_from_rpy
from halocline._spec.scenario import PropSpec, Scenario
from halocline._usd.mesh_files import load_shape
from halocline._worlds.props import MODELS

_SLACK = 0.4
_LANDING = 3.5


@dataclass(frozen=True)
class Clearing:
    """An exclusion sphere, which no scattered instance may intersect."""

    center: Sequence[float]
    radius: float
    on_bed: bool = False
    """Whether z is relative to the bed."""


def clearings_of(scenario: Scenario) -> list[Clearing]:
    clearings = []
    for vehicle in scenario.vehicles:
        model = vehicle.model
        parts = load_shape(model.collision or model.hull, model.units, model.up).parts
        radius = max(float(np.linalg.norm(part.points, axis=1).max()) for part in parts) + _SLACK
        start = vehicle.position or (0.0, 0.0, scenario.water.level - 2.0)
        clearings.append(Clearing(start, radius + _LANDING * vehicle.on_bed, vehicle.on_bed))
    for task in scenario.tasks:
        if task.on_bed and task.position is not None:
            clearings.append(Clearing(task.position, _LANDING if task.type == "land" else 2 * _SLACK, True))
    for prop in scenario.props:
        if prop.on_bed and prop.label != "terrain":
            # A row of spheres along its x, so that a pipeline clears a lane and not a field.
            length, *section = _size_of(prop)
            radius = float(np.linalg.norm(section) / 2 + np.linalg.norm(prop.jitter)) + _SLACK
            steps = np.linspace(-length / 2, length / 2, min(int(length / radius), 200) + 2)
            centers = prop.position + np.outer(steps, matrix_from_rpy(np.radians(prop.rpy_deg))[:, 0])
            clearings += [Clearing(center, radius, True) for center in centers.tolist()]
    return clearings


def _size_of(prop: PropSpec) -> Array:
    """The size of a bounding box centred on the prop's origin."""
    if isinstance(prop.model, str):
        return np.array(prop.size or MODELS[prop.model][1])
    parts = load_shape(prop.model, prop.units, prop.up).parts
    return 2.0 * np.max([np.abs(part.points).max(axis=0) for part in parts], axis=0)
