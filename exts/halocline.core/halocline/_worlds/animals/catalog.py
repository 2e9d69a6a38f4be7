"""The animated meshes, names and sizes of the animals in a scenario's `life`."""

import numpy as np

from halocline._raycast.animated import AnimatedInstances, InstanceGroup
from halocline._spec.life import LifeSpec
from halocline._worlds.animals import diver, turtle
from halocline._worlds.animals.fish import fish_mesh

STRIDES = {"turtle": 1.3, "diver": 0.9}
"""Distance travelled in one stroke [m]."""
_SWIMMERS = {"turtle": (turtle.turtle_mesh, 1.15), "diver": (diver.diver_mesh, diver.LENGTH)}


def build_animals(life: LifeSpec, seed: int) -> AnimatedInstances | None:
    """An instance group for each fish entry, then one for each swimmer. A fish is named by its row among all fish."""
    life, groups, first = life.scaled, [], 0
    for group in life.fish:
        species, random = group.species, np.random.default_rng([seed, *b"lengths", *group.name.encode()])
        names = [f"{group.name}[{row}]" for row in range(first, first + group.count)]
        groups.append(
            InstanceGroup(fish_mesh(species.name, species.look), names, random.uniform(*species.length, group.count))
        )
        first += group.count
    for swimmer in life.swimmers:
        animation, length = _SWIMMERS[swimmer.model]
        groups.append(InstanceGroup(animation(), [swimmer.name], np.array([length])))
    return AnimatedInstances(groups) if groups else None
