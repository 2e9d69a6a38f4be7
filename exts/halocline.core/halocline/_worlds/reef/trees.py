"""Procedural land vegetation: palms, trees and shrubs."""

import numpy as np

from halocline._frames import Array
from halocline._worlds.reef.modelling import UP, Model, copies, mound, shoots, spread, together, tubes, unit

_TRIANGLE = np.array([[0, 1, 2]])


def palm(random: np.random.Generator) -> Model:
    """A coconut palm that leans along x."""
    lean, fronds, pairs = random.uniform(0.1, 0.4), 22, 17
    trunk = shoots(-0.04 * UP[None], np.array([[lean, 0, 0.84]]), np.array([-0.5 * lean, 0, 0]), np.linspace(0, 1, 9))
    crown, ways = trunk[0, -1], unit(spread(fronds, -0.35) + random.normal(0.0, 0.1, (fronds, 3)))
    lengths = random.uniform(0.27, 0.35, (fronds, 1))
    ribs = shoots(np.tile(crown, (fronds, 1)), ways * lengths, -0.42 * lengths * UP, np.linspace(0.08, 1.0, pairs + 1))
    along = np.diff(ribs, axis=1)
    aside = unit(np.cross(ways, UP))[:, None]
    reach = 0.062 * np.sin(np.linspace(0.45, 2.8, pairs))[:, None]
    age = np.linspace(0.8, -0.2, fronds)[:, None, None] + random.uniform(-0.15, 0.15, (fronds, pairs, 1))
    parts = [tubes(trunk, np.interp(np.arange(8), (0, 1, 7), (0.024, 0.016, 0.011)), -1.0, 7)]
    for side in (-1.0, 1.0):
        droop = random.uniform(0.25, 0.7, (fronds, pairs, 1)) * UP
        tips = ribs[:, 1:] + along + reach * (side * aside - droop)
        leaves = np.stack([ribs[:, :-1], ribs[:, 1:] + 0.15 * along, tips], axis=2)
        parts.append(copies(leaves.reshape(-1, 3, 3), _TRIANGLE, (age + np.array([0.2, 0.2, 0.0])).reshape(-1, 3)))
    return together([*parts, mound((0.026, 0.026, 0.026), -0.6, crown - 0.015 * UP)])


def _foliage(centers: Array, radius: float, leaf: float, random: np.random.Generator) -> list[Model]:
    """Leaves over a dark ball at each centre."""
    count = 110
    ways = unit(spread(count, -0.5) + random.normal(0.0, 0.15, (len(centers), count, 3)))
    spots = centers[:, None] + radius * ways * random.uniform(0.8, 1.15, (len(centers), count, 1)) * (1.0, 1.0, 0.75)
    normals = unit(ways + 0.6 * UP + random.normal(0.0, 0.35, ways.shape))
    first = unit(np.cross(normals, random.standard_normal(ways.shape)))
    second = np.cross(normals, first)
    leaves = spots[:, :, None] + leaf * np.stack([first, 0.7 * second - 0.5 * first, -0.7 * second - 0.5 * first], 2)
    tones = random.uniform(0.0, 0.5, (len(centers), 1)) + random.uniform(0.0, 0.5, (len(centers), count))
    cores = [mound(radius * np.array([0.8, 0.8, 0.6]), 0.0, center) for center in centers]
    return [*cores, copies(leaves.reshape(-1, 3, 3), _TRIANGLE, tones.reshape(-1, 1))]


def tree(random: np.random.Generator) -> Model:
    """A broad-leaved tree with a wide crown."""
    count = 13
    centers = spread(count, -0.1) * random.uniform(0.75, 1.1, (count, 1)) * (0.35, 0.35, 0.3) + 0.47 * UP
    rise = centers * (0.0, 0.0, 1.3)
    limbs = shoots(np.tile(-0.08 * UP, (count, 1)), rise, centers + 0.08 * UP - rise, (0.0, 0.4, 0.75, 1.0))
    return together([tubes(limbs, (0.035, 0.02, 0.012), -1.0, 5), *_foliage(centers, 0.17, 0.04, random)])


def shrub(random: np.random.Generator) -> Model:
    centers = spread(7, 0.1) * random.uniform(0.7, 1.1, (7, 1)) * (0.3, 0.3, 0.24)
    return together(_foliage(centers, 0.22, 0.05, random))
