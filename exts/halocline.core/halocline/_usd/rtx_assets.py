"""USD cameras and UsdLux lights (sun, sky, lamps) for RTX and other renderers, in the UsdLux specification's units."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pxr import Gf, Usd, UsdGeom, UsdLux

from halocline._frames import Array, matrix_from_rpy
from halocline._mesh.mesh import join
from halocline._ocean.optics import make_optics
from halocline._ocean.sky import RTX_WHITE, DryLight, sky_of
from halocline._spec.scenario import Scenario, VehicleSpec
from halocline._spec.vehicle import LampSpec, SensorSpec
from halocline._spec.zed import Mode, Rig
from halocline._usd.mesh_files import load_shape
from halocline._usd.prims import (
    USD_AXES,
    Put,
    add_fixture,
    children_of,
    facing,
    find_look,
    in_stage,
    is_editable,
    kind_of,
    look_of,
    name_of,
    on_parent,
    place,
    put,
    top_of,
    unit_of,
    world_matrix,
)
from halocline._usd.rooms import Room, lamps_of, read_rooms
from halocline._usd.scenario import find_prims
from halocline._usd.stage import start_time, to_metres_z_up, up_axis
from halocline._usd.stereo_rig import NEAR_CLIP, cameras_under, is_zed, read_rig, write_rig

_LAMP_RADIUS = 0.01
_SUN_DEG = 0.05
"""A tenth of the real sun, because the cameras' water model has to find the edges of its shadows."""
_SKY_COLOR = (0.7, 1.0, 1.5)
_DIMMEST = 150.0
"""The illuminance assumed for the lamps in setting the lights' exposure [lx]."""


def find_daylights(stage: Any) -> list[Any]:
    """Every distant light and dome, ours or not."""
    prims = Usd.PrimRange(stage.GetPseudoRoot(), Usd.TraverseInstanceProxies())
    return [prim for prim in prims if prim.GetTypeName() in ("DistantLight", "DomeLight", "DomeLight_1")]


def add_daylight(stage: Any) -> None:
    """Add a sun and a sky, unless the stage has either already."""
    top = top_of(stage)
    if find_daylights(stage) or any(look_of(child) in ("sun", "sky") for child in children_of(top)):
        return
    sun = add_fixture(UsdLux.DistantLight, top, "sun", "sun")
    sun.CreateAngleAttr(_SUN_DEG)
    sun.CreateNormalizeAttr(True)
    add_fixture(UsdLux.DomeLight, top, "sky", "sky").CreateColorAttr(Gf.Vec3f(*_SKY_COLOR))


def stops_for(scenario: Scenario, daylights: Sequence[Any]) -> float:
    """The `exposure` of our lights, which fits the scene into the 8 bits of a camera with RTX's default settings.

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
    """The illumination from these lights as authored. A dome's texture counts as white."""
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
    """Add or update a lamp's light, unless it has one of the user's own. `vehicle` is None for a room's lamp."""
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
    # The beam is cos(angle) ** focus, and a sphere of this luminance emits the lamp's lumens.
    focus = np.log(0.5) / np.log(np.cos(np.radians(spec.beam_deg / 2)))
    candela = spec.lumens * (focus + 1.0) / (2 * np.pi)
    put(UsdLux.ShapingAPI(light).GetShapingFocusAttr(), float(focus))
    put(UsdLux.LightAPI(light).GetIntensityAttr(), float(candela / (np.pi * _LAMP_RADIUS**2)))
    put(UsdLux.LightAPI(light).GetExposureAttr(), stops)
    place(light, on_parent(light, np.zeros(3), USD_AXES))
    switch(light, spec.on)


_OWNERS = ("vehicle", "prop", "room")
_APERTURE = 20.955
"""USD's default. Only its ratio to the focal length affects the image."""
_VIEWPORT_FOV_DEG, _VIEWPORT_RANGE = 80.0, (0.05, 2e4)


def dress(stage: Any, scenario: Scenario) -> None:
    """Add the missing cameras and lights, in the edit target, and update those added before to match the scenario.

    Its vehicles, lamps and sensors are matched to prims by name, and its sensors must have all their settings.
    """
    add_daylight(stage)
    daylights = find_daylights(stage)
    set_daylight(daylights, scenario)
    for prim, vehicle in paired(stage.GetPseudoRoot(), "vehicle", scenario.vehicles):
        for lamp, spec in paired(prim, "lamp", vehicle.model.lamps):
            dress_lamp(lamp, prim, spec, stops_for(scenario, daylights))
        corners = _corners(vehicle)
        for sensor, spec in paired(prim, "sensor", vehicle.model.sensors):
            if is_zed(sensor):
                _dress_zed(sensor, spec, corners)
            elif spec.type == "camera":
                _dress_camera(sensor, spec, corners)
        if is_editable(prim) and not chase_camera(prim):
            size = max(float(np.linalg.norm(np.ptp(corners.reshape(-1, 3), axis=0))), 0.1)
            # Any further back, a docked ROV's would be behind the station's deck.
            position = size * np.array([-1.2, 0.0, 0.6])
            camera = _add_viewpoint(prim, "chase")
            place(camera, on_parent(camera, position, facing(np.array([0.4 * size, 0.0, 0.0]) - position)))
    for prim, prop in paired(stage.GetPseudoRoot(), "prop", scenario.props):
        for sensor, spec in paired(prim, "sensor", prop.sensors):
            if spec.type == "camera":
                _dress_camera(sensor, spec, np.zeros((0, 3, 3)))
    rooms = list(read_rooms(stage, source := stage.GetRootLayer().GetDisplayName()).values())
    for room in rooms:
        for lamp, spec in paired(room.prim, "lamp", lamps_of(room.prim, source)):
            dress_lamp(lamp, None, spec, stops_for(scenario, daylights))
    if rooms and not overview_camera(stage):
        _add_inside_view(stage, rooms[0])
    elif not overview_camera(stage):
        _add_overview(stage, scenario.water.level)


def paired(root: Any, kind: str, specs: Sequence[Any]) -> list[tuple[Any, Any]]:
    """Each prim of a kind that one of the specs names, with that spec."""
    named = {spec.name: spec for spec in specs}
    prims = [prim for prim in find_prims(root, kind) if kind in _OWNERS or _owner_of(prim) == root]
    return [(prim, named[name_of(prim)]) for prim in prims if name_of(prim) in named]


def _owner_of(prim: Any) -> Any:
    """The links of an articulation may lie one under another."""
    while prim and kind_of(prim) not in _OWNERS:
        prim = prim.GetParent()
    return prim


def overview_camera(stage: Any) -> Any:
    """The overview camera's prim, or None."""
    return find_look(children_of(top_of(stage)), "overview")


def chase_camera(vehicle: Any) -> Any:
    """The chase camera's prim, or None."""
    return find_look(children_of(vehicle), "chase")


def lenses_of(sensor: Any) -> list[Any]:
    """The camera prims through which a sensor looks, left first; none if any is missing."""
    if not is_zed(sensor):
        return [lens] if (lens := find_look(children_of(sensor), "lens")) and lens.IsActive() else []
    eyes = {camera.GetStereoRoleAttr().Get(): camera.GetPrim() for camera in cameras_under(sensor)}
    return [eyes["left"], eyes["right"]] if {"left", "right"} <= eyes.keys() else []


def _corners(vehicle: VehicleSpec) -> Array:
    model = vehicle.model
    return join(load_shape(model.visual or model.hull, model.units, model.up).parts).corners


def _clearance(corners: Array, spec: SensorSpec, offset: Array, slopes: tuple[float, float]) -> float:
    """A near plane past all that a lens would see of its own vehicle, which the core's cameras do not see [m]."""
    seen = (corners - spec.position) @ matrix_from_rpy(np.radians(spec.rpy_deg)) - offset
    outside = np.zeros(len(seen), dtype=bool)
    for axis, slope in enumerate(slopes, start=1):
        for side in (1.0, -1.0):
            outside |= (side * seen[..., axis] >= slope * seen[..., 0]).all(axis=1)
    return round(max(float(seen[~outside, :, 0].max(initial=0.0)) + 0.002, NEAR_CLIP), 4)


def _dress_camera(sensor: Any, spec: SensorSpec, corners: Array) -> None:
    if is_editable(sensor) and not find_look(children_of(sensor), "lens"):
        add_fixture(UsdGeom.Camera, sensor, "lens", "lens")
    for lens in lenses_of(sensor):
        if lens.IsInstanceProxy():
            continue
        slope, aspect = (
            np.tan(np.radians(spec.settings["fov_deg"] / 2)),
            spec.settings["height"] / spec.settings["width"],
        )
        near = _clearance(corners, spec, np.zeros(3), (slope, slope * aspect))
        set_optics(lens, spec.settings["fov_deg"], aspect, (near, max(spec.settings["max_range"], 2 * near)))
        place(lens, on_parent(lens, np.zeros(3), USD_AXES))


def _dress_zed(sensor: Any, spec: SensorSpec, corners: Array) -> None:
    if is_editable(sensor) and not cameras_under(sensor):
        write_rig(sensor, spec)
        _unscale_rig(sensor, spec)
    if (rig := read_rig(sensor, sensor.GetStage().GetRootLayer().GetDisplayName())) is None:
        return
    unit = unit_of(sensor.GetStage())
    for prim, eye in zip(lenses_of(sensor), rig.eyes.values(), strict=True):
        clipping = UsdGeom.Camera(prim).GetClippingRangeAttr()
        near, far = clipping.Get()
        # Any other near plane is the user's choice.
        if np.isclose(near, NEAR_CLIP) and not prim.IsInstanceProxy():
            slopes = rig.mode.width / (2 * eye.fx), rig.mode.height / (2 * eye.fx)
            near = _clearance(corners, spec, unit * np.array(eye.position), slopes) / unit
            put(clipping, Gf.Vec2f(near, max(far, spec.settings["max_range"] / unit, 2 * near)))


def _unscale_rig(sensor: Any, spec: SensorSpec) -> None:
    """Undo the parents' scale on the cameras, to match the calibrated rig that a running simulation has."""
    if np.allclose(unit_of(sensor.GetStage()) * np.linalg.norm(world_matrix(sensor)[:3, :3], axis=0), 1.0):
        return
    rig = spec.rig or Rig.calibrated(Mode.among(spec.settings, spec.place))
    for prim, eye in zip(lenses_of(sensor), rig.eyes.values(), strict=True):
        UsdGeom.Xformable(prim).MakeMatrixXform()
        place(prim, on_parent(prim, np.array(eye.position), eye.rotation @ USD_AXES))


def set_optics(prim: Any, fov_deg: float, aspect: float, clipping: tuple[float, float]) -> None:
    camera = UsdGeom.Camera(prim)
    put(camera.GetFocalLengthAttr(), float(_APERTURE / 2 / np.tan(np.radians(fov_deg / 2))))
    put(camera.GetHorizontalApertureAttr(), _APERTURE)
    put(camera.GetVerticalApertureAttr(), _APERTURE * aspect)
    put(camera.GetClippingRangeAttr(), Gf.Vec2f(*clipping) / unit_of(prim.GetStage()))


def _add_viewpoint(parent: Any, look: str) -> Any:
    """Add a viewport camera. The user may move it, so it is never updated."""
    prim = add_fixture(UsdGeom.Camera, parent, look, look).GetPrim()
    set_optics(prim, _VIEWPORT_FOV_DEG, 9 / 16, _VIEWPORT_RANGE)
    return prim


def _add_inside_view(stage: Any, room: Room) -> None:
    """Add an overview camera under the ceiling in a corner, since a roof would hide everything."""
    position = room.middle + (room.bounds[1] - room.middle) * (-0.68, -0.68, 0.88)
    place(
        _add_viewpoint(top_of(stage), "overview"),
        in_stage(stage, position, facing(room.middle - position + (0, 0, 0.8))),
    )


def _add_overview(stage: Any, level: float) -> None:
    """Add an overview camera, south-west and above the water, aimed at the vehicles and the props."""
    root, to_metres = stage.GetPseudoRoot(), to_metres_z_up(unit_of(stage), up_axis(stage))
    prims = [*find_prims(root, "vehicle"), *find_prims(root, "prop")]
    places = np.array([(to_metres @ world_matrix(prim))[:3, 3] for prim in prims] or [np.array([0.0, 0.0, level])])
    target = (places.min(axis=0) + places.max(axis=0)) / 2
    reach = max(float(np.linalg.norm(np.ptp(places, axis=0))), 8.0)
    position = np.array([target[0] - 0.6 * reach, target[1] - 0.6 * reach, max(target[2], level) + 0.45 * reach])
    place(_add_viewpoint(top_of(stage), "overview"), in_stage(stage, position, facing(target - position)))
