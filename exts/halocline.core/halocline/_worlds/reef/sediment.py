"""Sediment types, and the ripples and scars in the sediment."""

import numpy as np

from halocline._frames import Array
from halocline._spec.worlds import SedimentSpec
from halocline._worlds.noise import ramp
from halocline._worlds.reef.lattice import Lattice
from halocline._worlds.reef.plan import Plan

_TYPES = {
    "coral-sand": (0.5, (0.72, 0.68, 0.54)),
    "volcanic-sand": (0.7, (0.09, 0.085, 0.08)),
    "silt": (0.02, (0.36, 0.32, 0.22)),
    "rubble": (30.0, (0.55, 0.49, 0.39)),
}
"""Grain size [mm] and albedo."""
SCAR_DEPTH = 0.25


def grain_size(spec: SedimentSpec) -> float:
    return spec.grain_size or _TYPES[spec.type][0]


def color_of(spec: SedimentSpec) -> Array:
    return np.array(_TYPES[spec.type][1])


def material_of(spec: SedimentSpec) -> str:
    """The material for a grain size, by the Wentworth scale."""
    return "mud" if grain_size(spec) < 0.0625 else "sand" if grain_size(spec) < 2.0 else "gravel"


def ripples(plan: Plan, spec: SedimentSpec, random: np.random.Generator) -> Array:
    """Ripple heights [m]. Coarser grains make longer ripples; those too short for the grid are left to the texture."""
    lattice = plan.lattice
    wavelength = max(6.0 * (grain_size(spec) / 0.5) ** 0.15, 4.0 * lattice.cell)
    phase = 2.0 * np.pi * (0.3 * lattice.x + 0.954 * lattice.y) / wavelength
    return spec.ripples / 2 * np.sin(phase + 1.5 * lattice.noise(random, 16.0)) * ramp(plan.heights, -0.3, -1.0)


def scars(plan: Plan, spec: SedimentSpec, random: np.random.Generator) -> Array:
    """Scar intensity, from 0 to 1 in the middle of a furrow. Each is a gentle arc."""
    lattice, furrows = plan.lattice, np.zeros(plan.lattice.shape)
    wet = (plan.heights < -1.0) & (plan.heights > -15.0)
    sheltered = wet & (plan.seaward < -20.0)
    spots = np.flatnonzero(sheltered if sheltered.any() else wet)
    for spot in random.choice(spots, spec.scars) if len(spots) else ():
        _plough(lattice, furrows, *divmod(int(spot), lattice.shape[1]), random)
    return furrows * ramp(plan.heights, -0.3, -0.8)


def _plough(lattice: Lattice, furrows: Array, row: int, column: int, random: np.random.Generator) -> None:
    heading, half, bend = random.uniform(0.0, np.pi), random.uniform(8.0, 16.0), random.uniform(-0.015, 0.015)
    reach = int(1.3 * half / lattice.cell) + 2
    near = np.s_[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1]
    x, y = lattice.x[near] - lattice.x[row, column], lattice.y[near] - lattice.y[row, column]
    along = x * np.cos(heading) + y * np.sin(heading)
    across = y * np.cos(heading) - x * np.sin(heading) - bend * along**2
    furrow = np.exp(-((across / lattice.cell) ** 2)) * ramp(np.abs(along), half, 0.7 * half)
    furrows[near] = np.maximum(furrows[near], furrow)
