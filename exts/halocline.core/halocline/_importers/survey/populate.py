"""Procedural corals and fish for a surveyed seabed. None of them comes from the survey."""

from typing import Any

import numpy as np
from pxr import UsdGeom

from halocline._frames import Array, transform_points
from halocline._importers.survey.soundings import Source
from halocline._importers.survey.surface import Surface
from halocline._spec.life import LifeSpec
from halocline._spec.schema import Place, parse
from halocline._spec.worlds import ReefSpec
from halocline._usd.prims import setting, world_matrix
from halocline._worlds.reef import populate

_FISH = {"fusilier": 240, "surgeonfish": 60, "parrotfish": 24, "clownfish": 16}
_REEF_DEPTHS = (2.0, 40.0)


def grow_corals(source: Source, stage: Any) -> Array:
    """Returns the positions of the colonies. Seagrass, rocks and trees come with them."""
    populate(stage, ReefSpec(), source.options.seed, source.options.water_level, source=str(source.path))
    corals = (
        transform_points(world_matrix(prim), np.array(UsdGeom.PointInstancer(prim).GetPositionsAttr().Get()))
        for prim in stage.Traverse()
        if prim.IsA(UsdGeom.PointInstancer) and str(setting(prim, "label")).endswith("coral")
    )
    return np.concatenate([np.zeros((0, 3)), *corals])


def reef_fish(source: Source, surface: Surface) -> LifeSpec:
    depths = source.options.water_level - surface.grid.z
    if ((depths > _REEF_DEPTHS[0]) & (depths < _REEF_DEPTHS[1])).mean() > 0.01:
        return parse(LifeSpec, {"fish": _FISH}, Place("import survey"))
    source.notes.append("has next to no bed between {:g} and {:g} m deep, so it gets no fish.".format(*_REEF_DEPTHS))
    return LifeSpec()
