"""A surveyed bed as a stage that runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pxr import Sdf, UsdGeom, UsdShade, Vt

from halocline._frames import Array
from halocline._geometry.mesh import Texture
from halocline._importers.survey.colors import natural_colors
from halocline._importers.survey.frame import Frame
from halocline._importers.survey.inventing import grow_corals, reef_fish
from halocline._importers.survey.soundings import Source
from halocline._importers.survey.surface import Surface
from halocline._importers.survey.viewpoint import viewpoint
from halocline._spec.environment import DENSITIES, WaterSpec
from halocline._spec.life import LifeSpec
from halocline._spec.scenario import OriginSpec, Scenario
from halocline._stage.attributes import write_settings
from halocline._stage.authoring import add_group, add_placed, add_polygons
from halocline._stage.materials import write_material
from halocline._stage.opening import WORLD, new_stage
from halocline._stage.scenarios import write_scenario

_DAYLIGHT = 50_000.0


def _add_photo(bed: Any, surface: Surface, file: str) -> None:
    bounds, types = surface.grid.bounds, Sdf.ValueTypeNames
    st = ((surface.points[:, :2] - bounds[0]) / np.ptp(bounds, axis=0)).astype(np.float32)
    UsdGeom.PrimvarsAPI(bed).CreatePrimvar("st", types.TexCoord2fArray, "vertex").Set(Vt.Vec2fArray.FromNumpy(st))
    texture = Texture(f"./{file}", "rgb", True, ("clamp", "clamp"), (1.0,) * 4, (0.0,) * 4)
    material = write_material(bed.GetStage(), bed.GetPath().AppendChild("Orthophoto"), texture)
    UsdShade.MaterialBindingAPI.Apply(bed).Bind(material)


def _add_viewpoint(stage: Any, position: Array, rpy_deg: Array) -> None:
    """A prop of no substance, whose camera gives `halocline render` something to show."""
    prop = add_placed(stage.GetPrimAtPath(WORLD), "viewpoint", "prop", position)
    write_settings(prop, {"size": (0.01,) * 3})
    camera = add_placed(prop, "view", "sensor", (0, 0, 0), rpy_deg)
    write_settings(camera, {"type": "camera", "width": 1280, "height": 720, "max_range": 10_000.0})


def build_stage(
    source: Source, surface: Surface, frame: Frame, facts: Mapping[str, Any], photo: str | None
) -> tuple[Any, dict[str, int] | None]:
    """The stage, and the counts of what was invented for it.

    `facts` go on the survey's prim. `photo` is the name of a texture beside the stage.
    """
    stage, options = new_stage(), source.options
    survey = add_group(stage.GetPrimAtPath(WORLD), "survey", kind="survey", **facts)
    colors = natural_colors(surface.grid, surface.points, options.water_level)
    bed = add_polygons(survey, "bed", surface.points, surface.faces, colors, "vertex")
    write_settings(bed, {"label": "terrain", "material": "sand"})
    measured = UsdGeom.PrimvarsAPI(bed).CreatePrimvar("measured", Sdf.ValueTypeNames.FloatArray, "vertex")
    measured.Set(Vt.FloatArray.FromNumpy(surface.measured.astype(np.float32)))
    if photo is not None:
        _add_photo(bed, surface, photo)
    corals, life, description = np.zeros((0, 3)), LifeSpec(), f"The bed surveyed in {facts['source']}."
    if options.populate:
        source.progress("Growing corals")
        corals, life = grow_corals(source, stage), reef_fish(source, surface)
        description += " Whatever lives on it or swims over it is invented."
    invented = {"corals": len(corals), "fish": sum(group.count for group in life.fish)} if options.populate else None
    write_settings(survey, {"invented": invented})
    _add_viewpoint(stage, *viewpoint(surface, options.water_level, corals))
    scenario = Scenario(
        "open-water",
        description=description,
        seed=options.seed,
        daylight=_DAYLIGHT,
        origin=OriginSpec(frame.latitude_deg, frame.longitude_deg) if frame.crs else OriginSpec(),
        water=WaterSpec(DENSITIES["salt"], options.water_level),
        life=life,
    )
    write_scenario(stage, scenario)
    return stage, invented
