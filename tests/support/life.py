"""Scenarios and measures that the tests of the animals share."""

import numpy as np

from halocline._sim.simulation import core_of
from support.common import block, slab, world

BED = slab(position=(0, 0, -6.5), size=(80, 80, 1), label="terrain", material="sand")
"""Its top is at z = -6."""


def life_scene(fish=None, swimmers=(), vehicles=(), props=(BED,), **keys):
    life = {"fish": fish or {}, "swimmers": list(swimmers)}
    return world(vehicles, **{"dt": 0.02, "props": list(props), "life": life, **keys})


def variant(base="fusilier", count=60, **keys):
    """An entry of a built-in species with some of its keys changed."""
    return {"count": count, "species": {"extends": base, "name": base, **keys}}


def watcher(*sensors, position=(-3, 0, -3), **keys):
    return {"name": "v", "model": block(), "position": position, "docked": True, "sensors": list(sensors), **keys}


def track(sim, seconds, every=0.1):
    """The fish's positions, shape (times, fish, 3)."""
    positions = [sim.fish.position]
    for _ in range(round(seconds / every)):
        sim.step(round(every / sim.dt))
        positions.append(sim.fish.position)
    return np.array(positions)


def polarisation(velocities):
    """The length of the mean direction (Couzin et al. 2002): 1 for fish that all go one way. Fish are axis -2."""
    directions = velocities / np.maximum(np.linalg.norm(velocities, axis=-1, keepdims=True), 1e-12)
    return np.linalg.norm(directions.mean(axis=-2), axis=-1)


def lengths(sim):
    return core_of(sim).life.instances.lengths[: len(sim.fish.species)]
