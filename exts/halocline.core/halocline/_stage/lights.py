"""The sun, the sky and the lamps as UsdLux lights, in the units of the UsdLux specification."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pxr import Gf, Usd, UsdGeom, UsdLux

from halocline._ocean.daylight import RTX_WHITE, DryLight
from halocline._ocean.optics import make_optics
from halocline._ocean.sun import sky_of
from halocline._spec.scenario import Scenario
from halocline._spec.vehicle import LampSpec
from halocline._stage.fixtures import (
    USD_AXES,
    Put,
    add_fixture,
    children_of,
    facing,
    find_look,
    in_stage,
    is_editable,
    look_of,
    on_parent,
    place,
    put,
    top_of,
    unit_of,
)
from halocline._stage.opening import start_time, to_metres_z_up, up_axis
from halocline._stage.poses import world_matrix

_LAMP_RADIUS = 0.01
_SUN_DEG = 0.05
"""A tenth of the real sun, because a camera's water has to find the edges of its shadows."""
_SKY_COLOR = (0.7, 1.0, 1.5)
_DIMMEST = 150.0
"""What is allowed for the lamps in setting the lights' exposure [lx]."""


def find_daylights(stage: Any) -> list[Any]:
    """Every distant light and dome, ours or not."""
    prims = Usd.PrimRange(stage.GetPseudoRoot(), Usd.TraverseInstanceProxies())
    return [prim for prim in prims if prim.GetTypeName() in ("DistantLight", "DomeLight", "DomeLight_1")]


def add_daylight(stage: Any) -> None:
    """Unless the stage has a sun or a sky already."""
    top = top_of(stage)
    if find_daylights(stage) or any(look_of(child) in ("sun", "sky") for child in children_of(top)):
        return
    sun = add_fixture(UsdLux.DistantLight, top, "sun", "sun")
    sun.CreateAngleAttr(_SUN_DEG)
    sun.CreateNormalizeAttr(True)
    add_fixture(UsdLux.DomeLight, top, "sky", "sky").CreateColorAttr(Gf.Vec3f(*_SKY_COLOR))


def stops_for(scenario: Scenario, daylights: Sequence[Any]) -> float:
    """The `exposure` of our lights, which fits the scene into the 8 bits of a camera that is left as RTX makes it.

    Bright days are brought down to its white, and dim ones halfway up. Beside a user's daylight it is 0.
    """
    if not all(map(look_of, daylights)):
        return 0.0
    stops = float(np.log2(RTX_WHITE / (sky_of(scenario).daylight + _DIMMEST)))
    return min(stops, stops / 2)


def set_daylight(daylights: Sequence[Any], scenario: Scenario, write: Put = put) -> None:
    """Make our own sun and sky give the scenario's illuminance on level ground."""
    optics = make_optics(scenario.water, sky := sky_of(scenario))
    toward, beam = np.array(list(optics.sun), dtype=float), sky.daylight * float(optics.sunshine)
    intensities = {"sun": beam / max(toward[2], 1e-6), "sky": (sky.daylight - beam) / np.pi}
    for prim in daylights:
        if (look := look_of(prim)) in intensities and not prim.IsInstanceProxy():
            write(UsdLux.LightAPI(prim).GetIntensityAttr(), intensities[look])
            write(UsdLux.LightAPI(prim).GetExposureAttr(), stops_for(scenario, daylights))
            axes = facing(-toward) if look == "sun" else np.eye(3)
            place(prim, in_stage(prim.GetStage(), np.zeros(3), axes), write)


def read_daylight(daylights: Sequence[Any], lamp_stops: float) -> DryLight:
    """What these lights give as they stand. A dome's texture counts as white."""
    toward, beam, sky, level, ours = np.array([0.0, 0.0, 1.0]), 0.0, np.zeros(3), 0.0, True
    for prim in filter(None, daylights):
        light, time = UsdLux.LightAPI(prim), start_time(prim.GetStage())
        if not prim.IsActive() or UsdGeom.Imageable(prim).ComputeVisibility(time) == UsdGeom.Tokens.invisible:
            continue
        ours &= look_of(prim) is not None
        strength = max(light.GetIntensityAttr().Get(time), 0.0) * 2.0 ** light.GetExposureAttr().Get(time)
        if prim.IsA(UsdLux.DistantLight):
            back = (to_metres_z_up(1.0, up_axis(prim.GetStage())) @ world_matrix(prim))[:3, 2]
            toward, beam = back / max(float(np.linalg.norm(back)), 1e-30), strength
            level += strength * max(toward[2], 0.0)
        else:
            # A user's tint is part of the look that they want, so only ours is taken out again.
            sky = np.pi * strength * np.array(light.GetColorAttr().Get(time))
            level += np.pi * strength
    if ours and sky.any():
        return DryLight(toward, beam, sky, 2.0**lamp_stops)
    return DryLight(toward, 0.0, np.full(3, level or (0.0 if ours and daylights else RTX_WHITE)), 2.0**lamp_stops, True)


def light_of(lamp: Any) -> Any:
    """Our light under a lamp's prim, or None."""
    light = find_look(children_of(lamp), "lamp")
    return light if light and light.IsActive() and not light.IsInstanceProxy() else None


def switch(light: Any, on: bool, write: Put = put) -> None:
    write(UsdGeom.Imageable(light).GetVisibilityAttr(), UsdGeom.Tokens.inherited if on else UsdGeom.Tokens.invisible)


def dress_lamp(lamp: Any, vehicle: Any, spec: LampSpec, stops: float) -> None:
    """A lamp with a light of the user's own is left to it. A room's has None for its vehicle."""
    has_light = lamp.HasAPI(UsdLux.LightAPI) or any(child.HasAPI(UsdLux.LightAPI) for child in children_of(lamp))
    if not has_light and is_editable(lamp):
        made = add_fixture(UsdLux.SphereLight, lamp, "light", "lamp")
        radius = _LAMP_RADIUS / unit_of(lamp.GetStage())
        made.CreateRadiusAttr(radius)
        made.CreateExtentAttr([Gf.Vec3f(-radius), Gf.Vec3f(radius)])
        UsdLux.ShapingAPI.Apply(made.GetPrim()).CreateShapingConeAngleAttr(90.0)
        if vehicle is not None:
            # It shines through its own vehicle, as it does for the core's cameras.
            made.LightAPI().GetShadowLinkCollectionAPI().CreateExcludesRel().SetTargets([vehicle.GetPath()])
    if (light := light_of(lamp)) is None:
        return
    # The beam is cos(angle) ** focus, and a ball of this luminance holds the lamp's lumens.
    focus = np.log(0.5) / np.log(np.cos(np.radians(spec.beam_deg / 2)))
    candela = spec.lumens * (focus + 1.0) / (2 * np.pi)
    put(UsdLux.ShapingAPI(light).GetShapingFocusAttr(), float(focus))
    put(UsdLux.LightAPI(light).GetIntensityAttr(), float(candela / (np.pi * _LAMP_RADIUS**2)))
    put(UsdLux.LightAPI(light).GetExposureAttr(), stops)
    place(light, on_parent(light, np.zeros(3), USD_AXES))
    switch(light, spec.on)
