"""The USD stage of a surveyed seabed: its mesh, colours or orthophoto, procedural life, a viewpoint and a scenario."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pxr import Sdf, UsdGeom, UsdShade, Vt
from scipy.spatial import cKDTree

from halocline._frames import Array, transform_points
from halocline._importers.survey.crs import SurveyFrame
from halocline._importers.survey.gridding import ElevationGrid
from halocline._importers.survey.meshing import SeabedMesh
from halocline._importers.survey.soundings import SurveySource
from halocline._mesh.mesh import Texture
from halocline._spec.environment import DENSITIES, WaterSpec
from halocline._spec.life import LifeSpec
from halocline._spec.scenario import OriginSpec, Scenario
from halocline._spec.schema import ConfigPath, parse
from halocline._spec.worlds import ReefSpec
from halocline._usd.materials import write_material
from halocline._usd.prims import add_group, add_polygons, add_xform, get_setting, world_matrix, write_settings
from halocline._usd.scenario import write_scenario
from halocline._usd.stage import WORLD, new_stage
from halocline._worlds.reef import populate

_FISH = {"fusilier": 240, "surgeonfish": 60, "parrotfish": 24, "clownfish": 16}
_REEF_DEPTHS = (2.0, 40.0)


def add_corals(source: SurveySource, stage: Any) -> Array:
    """Add corals, with seagrass, rocks and trees. Returns the positions of the colonies."""
    populate(stage, ReefSpec(), source.options.seed, source.options.water_level, source=str(source.path))
    corals = (
        transform_points(world_matrix(prim), np.array(UsdGeom.PointInstancer(prim).GetPositionsAttr().Get()))
        for prim in stage.Traverse()
        if prim.IsA(UsdGeom.PointInstancer) and str(get_setting(prim, "label")).endswith("coral")
    )
    return np.concatenate([np.zeros((0, 3)), *corals])


def reef_fish(source: SurveySource, surface: SeabedMesh) -> LifeSpec:
    depths = source.options.water_level - surface.grid.z
    if ((depths > _REEF_DEPTHS[0]) & (depths < _REEF_DEPTHS[1])).mean() > 0.01:
        return parse(LifeSpec, {"fish": _FISH}, ConfigPath("import survey"))
    source.notes.append("has next to no bed between {:g} and {:g} m deep, so it gets no fish.".format(*_REEF_DEPTHS))
    return LifeSpec()


_ALBEDO_BY_HEIGHT = {
    -200.0: (0.17, 0.16, 0.13),
    -40.0: (0.27, 0.24, 0.17),
    -8.0: (0.42, 0.37, 0.26),
    0.0: (0.52, 0.46, 0.33),
    1.0: (0.56, 0.50, 0.37),
    2.5: (0.13, 0.19, 0.06),
    300.0: (0.10, 0.14, 0.05),
    2000.0: (0.24, 0.22, 0.19),
}
_ROCK_ALBEDO = (0.17, 0.15, 0.13)


def natural_colors(grid: ElevationGrid, points: Array, water_level: float) -> Array:
    """Linear albedo: silt, sand, beach and green land by height, and rock where it is too steep for those."""
    heights, shades = list(_ALBEDO_BY_HEIGHT), np.array(list(_ALBEDO_BY_HEIGHT.values()))
    colors = np.column_stack([np.interp(points[:, 2] - water_level, heights, band) for band in shades.T])
    slope = grid.sample(points[:, :2], np.hypot(*np.gradient(grid.z, *grid.cell[::-1])))
    return colors + (np.array(_ROCK_ALBEDO) - colors) * np.clip((slope - 0.45) / 0.5, 0.0, 1.0)[:, None]


_VIEW_ALTITUDE = 2.0
_VIEW_DEPTH = 5.0
_TILT_DEG = 15.0
_CANDIDATES = 20_000


def choose_viewpoint(surface: SeabedMesh, water_level: float, corals: Array) -> tuple[Array, Array]:
    """A position and its roll, pitch and yaw [deg]: under water over the measured bed, or in the air if that is dry."""
    known = surface.points[surface.measured]
    known, size = known[:: len(known) // _CANDIDATES + 1], np.ptp(surface.grid.bounds, axis=0)
    if not len(wet := known[known[:, 2] < water_level - 1.0]):
        top = max(known[:, 2].max(), water_level) + 0.25 * size.max()
        return np.array([0.0, surface.grid.bounds[0, 1], top]).round(3), np.array([0.0, 35.0, 90.0])
    # In good light, away from the edges, and among the corals if there are any.
    cost = np.abs(np.log((water_level - wet[:, 2]) / _VIEW_DEPTH)) + 8 * ((wet[:, :2] / size) ** 2).sum(axis=1)
    if len(corals):
        cost += np.log(cKDTree(corals).query(wet, [min(100, len(corals))])[0][:, 0] + 1.0)
    x, y, z = wet[cost.argmin()]
    z += min(_VIEW_ALTITUDE, (water_level - z) / 2)
    # Towards ground that lies a little below the eye.
    yaws = np.arange(0.0, 360.0, 15.0)
    ahead = surface.grid.sample(
        np.array([x, y]) + 5.0 * np.column_stack([np.cos(np.radians(yaws)), np.sin(np.radians(yaws))])
    )
    return np.array([x, y, z]).round(3), np.array([0.0, _TILT_DEG, yaws[np.abs(ahead - (z - 1.0)).argmin()]])


_DAYLIGHT = 50_000.0


def _add_photo(bed: Any, surface: SeabedMesh, file: str) -> None:
    bounds, types = surface.grid.bounds, Sdf.ValueTypeNames
    st = ((surface.points[:, :2] - bounds[0]) / np.ptp(bounds, axis=0)).astype(np.float32)
    UsdGeom.PrimvarsAPI(bed).CreatePrimvar("st", types.TexCoord2fArray, "vertex").Set(Vt.Vec2fArray.FromNumpy(st))
    texture = Texture(f"./{file}", "rgb", True, ("clamp", "clamp"), (1.0,) * 4, (0.0,) * 4)
    material = write_material(bed.GetStage(), bed.GetPath().AppendChild("Orthophoto"), texture)
    UsdShade.MaterialBindingAPI.Apply(bed).Bind(material)


def _add_viewpoint(stage: Any, position: Array, rpy_deg: Array) -> None:
    """Add a tiny prop whose camera gives `halocline render` something to show."""
    prop = add_xform(stage.GetPrimAtPath(WORLD), "viewpoint", "prop", position)
    write_settings(prop, {"size": (0.01,) * 3})
    camera = add_xform(prop, "view", "sensor", (0, 0, 0), rpy_deg)
    write_settings(camera, {"type": "camera", "width": 1280, "height": 720, "max_range": 10_000.0})


def build_stage(
    source: SurveySource, surface: SeabedMesh, frame: SurveyFrame, facts: Mapping[str, Any], photo: str | None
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
        corals, life = add_corals(source, stage), reef_fish(source, surface)
        description += " Whatever lives on it or swims over it is invented."
    invented = {"corals": len(corals), "fish": sum(group.count for group in life.fish)} if options.populate else None
    write_settings(survey, {"invented": invented})
    _add_viewpoint(stage, *choose_viewpoint(surface, options.water_level, corals))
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
