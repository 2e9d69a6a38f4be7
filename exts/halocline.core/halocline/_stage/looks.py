"""Give a stage the cameras and the lights that another renderer needs in order to show a scenario."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pxr import Gf, UsdGeom

from halocline._frames import Array, matrix_from_rpy
from halocline._geometry.mesh import join
from halocline._spec.scenario import Scenario, VehicleSpec
from halocline._spec.vehicle import SensorSpec
from halocline._spec.zed import Mode, Rig
from halocline._stage.attributes import kind_of, name_of
from halocline._stage.fixtures import (
    USD_AXES,
    add_fixture,
    children_of,
    facing,
    find_look,
    in_stage,
    is_editable,
    on_parent,
    place,
    put,
    top_of,
    unit_of,
)
from halocline._stage.lights import add_daylight, dress_lamp, find_daylights, set_daylight, stops_for
from halocline._stage.meshfiles import load_shape
from halocline._stage.opening import to_metres_z_up, up_axis
from halocline._stage.poses import world_matrix
from halocline._stage.rig import NEAR_CLIP, cameras_under, is_zed, read_rig, write_rig
from halocline._stage.rooms import Room, lamps_of, read_rooms
from halocline._stage.scenarios import find_prims

_OWNERS = ("vehicle", "prop", "room")
_APERTURE = 20.955
"""USD's default. Only its ratio to the focal length shapes a picture."""
_VIEWPORT_FOV_DEG, _VIEWPORT_RANGE = 80.0, (0.05, 2e4)


def dress(stage: Any, scenario: Scenario) -> None:
    """Add what is missing, in the edit target, and bring what was added before into line with the scenario.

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
        for lamp, spec in paired(room.prim, "lamp", lamps_of(room, source)):
            dress_lamp(lamp, None, spec, stops_for(scenario, daylights))
    if not overview_camera(stage):
        _add_inside_view(stage, rooms[0]) if rooms else _add_overview(stage, scenario.water.level)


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
    """Its prim, or None."""
    return find_look(children_of(top_of(stage)), "overview")


def chase_camera(vehicle: Any) -> Any:
    """Its prim, or None."""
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
        _set_optics(lens, spec.settings["fov_deg"], aspect, (near, max(spec.settings["max_range"], 2 * near)))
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
    """A simulation that is already running has the calibrated rig, so its cameras must stand as that does."""
    if np.allclose(unit_of(sensor.GetStage()) * np.linalg.norm(world_matrix(sensor)[:3, :3], axis=0), 1.0):
        return
    rig = spec.rig or Rig.calibrated(Mode.among(spec.settings, spec.place))
    for prim, eye in zip(lenses_of(sensor), rig.eyes.values(), strict=True):
        UsdGeom.Xformable(prim).MakeMatrixXform()
        place(prim, on_parent(prim, np.array(eye.position), eye.rotation @ USD_AXES))


def _set_optics(prim: Any, fov_deg: float, aspect: float, clipping: tuple[float, float]) -> None:
    camera = UsdGeom.Camera(prim)
    put(camera.GetFocalLengthAttr(), float(_APERTURE / 2 / np.tan(np.radians(fov_deg / 2))))
    put(camera.GetHorizontalApertureAttr(), _APERTURE)
    put(camera.GetVerticalApertureAttr(), _APERTURE * aspect)
    put(camera.GetClippingRangeAttr(), Gf.Vec2f(*clipping) / unit_of(prim.GetStage()))


def _add_viewpoint(parent: Any, look: str) -> Any:
    """For the viewport. It is the user's to move, so it is never touched again."""
    prim = add_fixture(UsdGeom.Camera, parent, look, look).GetPrim()
    _set_optics(prim, _VIEWPORT_FOV_DEG, 9 / 16, _VIEWPORT_RANGE)
    return prim


def _add_inside_view(stage: Any, room: Room) -> None:
    """From under the ceiling in a corner, since a roof would hide everything."""
    position = room.middle + (room.bounds[1] - room.middle) * (-0.68, -0.68, 0.88)
    place(
        _add_viewpoint(top_of(stage), "overview"),
        in_stage(stage, position, facing(room.middle - position + (0, 0, 0.8))),
    )


def _add_overview(stage: Any, level: float) -> None:
    """From the south-west and above the water, on the vehicles and the props."""
    root, to_metres = stage.GetPseudoRoot(), to_metres_z_up(unit_of(stage), up_axis(stage))
    prims = [*find_prims(root, "vehicle"), *find_prims(root, "prop")]
    places = np.array([(to_metres @ world_matrix(prim))[:3, 3] for prim in prims] or [np.array([0.0, 0.0, level])])
    target = (places.min(axis=0) + places.max(axis=0)) / 2
    reach = max(float(np.linalg.norm(np.ptp(places, axis=0))), 8.0)
    position = np.array([target[0] - 0.6 * reach, target[1] - 0.6 * reach, max(target[2], level) + 0.45 * reach])
    place(_add_viewpoint(top_of(stage), "overview"), in_stage(stage, position, facing(target - position)))
