"""A stereo rig as two UsdGeom.Camera prims under its sensor's prim, told apart by their `stereoRole`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from pxr import Gf, Usd, UsdGeom

from halocline._errors import InputError
from halocline._frames import quat_from_matrix
from halocline._spec.schema import ConfigPath
from halocline._spec.vehicle import SensorSpec
from halocline._spec.zed import ZED_TYPE, RigCamera, StereoRig, ZedMode
from halocline._usd.prims import USD_AXES, get_look, get_setting, read_settings, unique_path, world_pose
from halocline._usd.stage import authored_path, start_time

NEAR_CLIP, _MAX_DISTANCE = 0.01, 1000.0
_FOCAL_LENGTHS = (1.0, 1e6)
"""The range of focal lengths that can be rendered [px]."""


def is_zed(sensor: Any) -> bool:
    return str(get_setting(sensor, "type")).strip().lower() == ZED_TYPE


def find_cameras(sensor: Any) -> list[Any]:
    prims = Usd.PrimRange(sensor, Usd.TraverseInstanceProxies())
    return [UsdGeom.Camera(prim) for prim in prims if prim.IsA(UsdGeom.Camera) and get_look(prim) is None]


def write_rig(sensor: Any, spec: SensorSpec) -> None:
    """Write the spec's rig, or else the calibrated one. In another mode, a rig keeps only its cameras' poses."""
    mode = ZedMode.from_settings(spec.settings, spec.place)
    calibrated = StereoRig.calibrated(mode)
    rig = spec.rig or calibrated
    for role, eye in rig.eyes.items():
        if rig.mode != mode:
            eye = replace(calibrated.eyes[role], position=eye.position, axes=eye.axes)
        camera = UsdGeom.Camera.Define(sensor.GetStage(), unique_path(sensor, role))
        x, y, z, w = quat_from_matrix(eye.rotation @ USD_AXES).round(14)
        camera.AddTranslateOp().Set(Gf.Vec3d(*eye.position))
        camera.AddOrientOp(UsdGeom.XformOp.PrecisionDouble).Set(Gf.Quatd(w, x, y, z))
        camera.CreateStereoRoleAttr(role)
        # In millimetres, as USD's own defaults are. Only their ratios shape the image.
        across, down = mode.pitch_mm, mode.pitch_mm * eye.fx / eye.fy
        camera.CreateFocalLengthAttr(eye.fx * across)
        camera.CreateHorizontalApertureAttr(mode.width * across)
        camera.CreateVerticalApertureAttr(mode.height * down)
        camera.CreateHorizontalApertureOffsetAttr(((mode.width - 1) / 2 - eye.cx) * across)
        camera.CreateVerticalApertureOffsetAttr((eye.cy - (mode.height - 1) / 2) * down)
        camera.CreateClippingRangeAttr(Gf.Vec2f(NEAR_CLIP, spec.settings["max_range"]))


def read_rig(sensor: Any, source: str) -> StereoRig | None:
    """The rig in world units, whatever scales its parents. None for a sensor with no cameras."""
    if not (cameras := find_cameras(sensor)):
        return None
    mode = ZedMode.from_settings(read_settings(sensor), ConfigPath(f"{source}: {authored_path(sensor)}"))
    eyes = []
    for role in (UsdGeom.Tokens.left, UsdGeom.Tokens.right):
        found = [camera for camera in cameras if camera.GetStereoRoleAttr().Get() == role]
        if len(found) != 1:
            raise InputError(
                f'{source}: {authored_path(sensor)} needs one camera whose stereoRole is "{role}", but has '
                f"{len(found)}. With no cameras at all, it gets the ZED 2i's own pair."
            )
        eyes.append(_read_camera(found[0], sensor, mode, source))
    return StereoRig(mode, *eyes)


def _read_camera(camera: Any, sensor: Any, mode: ZedMode, source: str) -> RigCamera:
    prim, time = camera.GetPrim(), start_time(sensor.GetStage())
    where = f"{source}: {authored_path(prim)}"

    def number(name: str, least: float = -np.inf) -> float:
        value = prim.GetAttribute(name).Get(time)
        if not isinstance(value, int | float) or not least < value < np.inf:
            raise InputError(f"{where}: {name} must be a {'positive' if least == 0 else 'finite'} number, not {value}.")
        return float(value)

    if (projection := camera.GetProjectionAttr().Get(time)) != UsdGeom.Tokens.perspective:
        raise InputError(f'{where}: projection must be "perspective", not "{projection}".')
    across, down = number("horizontalAperture", 0) / mode.width, number("verticalAperture", 0) / mode.height
    fx, fy = (number("focalLength", 0) / pitch for pitch in (across, down))
    for name, value in (("fx", fx), ("fy", fy)):
        if not _FOCAL_LENGTHS[0] <= value <= _FOCAL_LENGTHS[1]:
            raise InputError(f"{where}: focalLength and the aperture give {name} = {value:.3g} px. Use the same unit.")
    cx = (mode.width - 1) / 2 - number("horizontalApertureOffset") / across
    cy = (mode.height - 1) / 2 + number("verticalApertureOffset") / down

    pose = np.linalg.inv(world_pose(sensor, source)) @ world_pose(prim, source)
    if (distance := math.hypot(*pose[:3, 3])) > _MAX_DISTANCE:
        raise InputError(f"{where}: is {distance:.3g} m from its sensor; the limit is {_MAX_DISTANCE:g} m.")
    # Rounded, since a camera's attributes are float32 and a vehicle may stand at map coordinates.
    fx, fy, cx, cy = (round(value, 3) for value in (fx, fy, cx, cy))
    forward, left, up = map(tuple, ((pose[:3, :3] @ USD_AXES.T).T.round(9) + 0.0).tolist())
    return RigCamera(fx, fy, cx, cy, tuple((pose[:3, 3].round(7) + 0.0).tolist()), (forward, left, up))
