"""The animated meshes, names and sizes of the animals in a scenario's `life`."""

import numpy as np

from halocline._raycast.animated import Band, Troupe
from halocline._spec.life import LifeSpec
from halocline._worlds.animals import diver, turtle
from halocline._worlds.animals.fish import fish_figure

STRIDES = {"turtle": 1.3, "diver": 0.9}
"""Distance travelled in one stroke [m]."""
_SWIMMERS = {"turtle": (turtle.turtle_figure, 1.15), "diver": (diver.diver_figure, diver.LENGTH)}


def troupe_of(life: LifeSpec, seed: int) -> Troupe | None:
    """An instance group for each fish entry, then one for each swimmer. A fish is named by its row among all fish."""
    life, bands, first = life.present, [], 0
    for group in life.fish:
        species, random = group.species, np.random.default_rng([seed, *b"lengths", *group.name.encode()])
        names = [f"{group.name}[{row}]" for row in range(first, first + group.count)]
        bands.append(Band(fish_figure(species.name, species.look), names, random.uniform(*species.length, group.count)))
        first += group.count
    for swimmer in life.swimmers:
        figure, length = _SWIMMERS[swimmer.model]
        bands.append(Band(figure(), [swimmer.name], np.array([length])))
    return Troupe(bands) if bands else None
