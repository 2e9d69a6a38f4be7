"""USD reading and writing of observation markers and transects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pxr import Gf, Sdf, UsdGeom, Vt

from halocline._frames import Array, transform_points
from halocline._observations.coordinates import Georeference
from halocline._spec.observations import PIN_COLORS, Health, Notes, Percent
from halocline._spec.scenario import OriginSpec
from halocline._spec.schema import ConfigPath, Distance, describe, parse
from halocline._usd.prims import PREFIX, add_group, get_setting, get_value, world_matrix, write_settings
from halocline._usd.scenario import find_prims, remove_prims
from halocline._usd.stage import WORLD, authored_path

_PIN_HEIGHT, _HEAD_RADIUS, _SHAFT_RADIUS = 1.5, 0.14, 0.015
_TAPE_WIDTH, _TAPE_COLOR, _SHAFT_COLOR = 0.05, (0.9, 0.75, 0.05), (0.7, 0.7, 0.7)


@dataclass(frozen=True)
class Marker:
    notes: Notes
    position: Array
    """World frame [m]."""
    transect: str | None = None
    """The title of the transect that it is on."""
    distance: float | None = None
    """Distance along that transect's tape [m]."""


@dataclass(frozen=True)
class TransectLine:
    notes: Notes
    corners: Array
    """World frame [m], shape (n, 3)."""


def read_georeference(stage: Any, origin: OriginSpec) -> Georeference:
    for prim in find_prims(stage.GetPseudoRoot(), "survey"):
        if crs := get_setting(prim, "crs"):
            return Georeference(origin, str(crs))
        extent, size = get_setting(prim, "extent"), get_setting(prim, "size")
        if all(isinstance(each, Vt.DoubleArray) for each in (extent, size)) and (len(extent), len(size)) == (4, 2):
            west, south, east, north = extent
            scale = sum(size) / (east - west + north - south or np.nan)
            return Georeference(origin, None, ((west + east) / 2, (south + north) / 2, scale))
    return Georeference(origin)


def remove_observations(stage: Any) -> None:
    for kind in ("observation", "transect"):
        remove_prims(stage, find_prims(stage.GetPseudoRoot(), kind))


def write_observations(
    stage: Any, markers: Sequence[tuple[Marker, float]], transects: Sequence[tuple[TransectLine, Array]]
) -> None:
    """Replace the stage's observations. A marker comes with the z of the bed there, and a transect with its line."""
    remove_observations(stage)
    group = stage.GetPrimAtPath(f"{WORLD}/Observations")
    if not group or get_setting(group, "solid") is not False:
        group = add_group(stage.GetPrimAtPath(WORLD), "observations", solid=False)
    for number, (transect, line) in enumerate(transects, start=1):
        start = transect.corners[0]
        prim = _add_annotated(group, "transect", number, transect.notes, start)
        corners = Vt.Vec3dArray.FromNumpy(transect.corners - start)
        prim.CreateAttribute(PREFIX + "corners", Sdf.ValueTypeNames.Point3dArray).Set(corners)
        _add_line(prim, line - start)
    for number, (marker, floor) in enumerate(markers, start=1):
        prim = _add_annotated(group, "observation", number, marker.notes, marker.position)
        write_settings(prim, {"transect": marker.transect, "distance": marker.distance})
        # A diver's depth can be under the bed by a tide, and the head must still show.
        _add_pin(prim, _PIN_HEIGHT + float(np.fmax(floor - marker.position[2], 0.0)), PIN_COLORS[marker.notes.rating])


def _add_annotated(group: Any, kind: str, number: int, notes: Notes, position: Array) -> Any:
    prim = add_group(group, f"{kind}{number}", kind=kind, solid=False, title=notes.title, text=notes.text or None)
    write_settings(prim, {"health": notes.health, "healthy_percent": notes.healthy_percent})
    UsdGeom.Xformable(prim).AddTranslateOp().Set(Gf.Vec3d(*position))
    types = Sdf.ValueTypeNames
    if notes.photos:
        prim.CreateAttribute(PREFIX + "photos", types.AssetArray).Set([Sdf.AssetPath(each) for each in notes.photos])
    for key, values in zip(("detail_names", "detail_values"), zip(*notes.details, strict=True), strict=False):
        prim.CreateAttribute(PREFIX + key, types.StringArray).Set(values)
    return prim


def _add_pin(prim: Any, height: float, color: str) -> None:
    stage, path = prim.GetStage(), prim.GetPath()
    head = UsdGeom.Sphere.Define(stage, path.AppendChild("Head"))
    shaft = UsdGeom.Cylinder.Define(stage, path.AppendChild("Shaft"))
    shaft.CreateHeightAttr(height)
    linear = tuple((value / 255) ** 2.2 for value in bytes.fromhex(color[1:]))
    for shape, radius, half, z, rgb in (
        (head, _HEAD_RADIUS, _HEAD_RADIUS, height, linear),
        (shaft, _SHAFT_RADIUS, height / 2, height / 2, _SHAFT_COLOR),
    ):
        shape.CreateRadiusAttr(radius)
        shape.CreateExtentAttr([(-radius, -radius, -half), (radius, radius, half)])
        shape.CreateDisplayColorAttr([rgb])
        shape.AddTranslateOp().Set(Gf.Vec3d(0.0, 0.0, z))


def _add_line(prim: Any, points: Array) -> None:
    line = UsdGeom.BasisCurves.Define(prim.GetStage(), prim.GetPath().AppendChild("Line"))
    points = points + np.array([0.0, 0.0, _TAPE_WIDTH])
    line.CreateTypeAttr(UsdGeom.Tokens.linear)
    line.CreatePointsAttr(points.astype(np.float32))
    line.CreateCurveVertexCountsAttr([len(points)])
    line.CreateWidthsAttr([_TAPE_WIDTH])
    line.SetWidthsInterpolation(UsdGeom.Tokens.constant)
    line.CreateExtentAttr(np.array([points.min(axis=0) - _TAPE_WIDTH, points.max(axis=0) + _TAPE_WIDTH], np.float32))
    line.CreateDisplayColorAttr([_TAPE_COLOR])


def read_markers(stage: Any, source: str) -> list[Marker]:
    """The markers in the order of their prims, which gives them their numbers."""
    markers = []
    for prim in find_prims(stage.GetPseudoRoot(), "observation"):
        place, transect = ConfigPath(f"{source}: {authored_path(prim)}"), get_setting(prim, "transect")
        distance = parse(Distance | None, get_setting(prim, "distance"), place / "distance")
        position = _to_world(prim, np.zeros((1, 3)), place)[0]
        markers.append(Marker(_read_notes(prim, place), position, str(transect) if transect else None, distance))
    return markers


def read_transects(stage: Any, source: str) -> list[TransectLine]:
    transects = []
    for prim in find_prims(stage.GetPseudoRoot(), "transect"):
        place = ConfigPath(f"{source}: {authored_path(prim)}")
        if not isinstance(corners := get_setting(prim, "corners"), Vt.Vec3dArray | Vt.Vec3fArray) or len(corners) < 2:
            (place / "corners").fail("must be at least two points.")
        transects.append(TransectLine(_read_notes(prim, place), _to_world(prim, np.array(corners), place)))
    return transects


def _to_world(prim: Any, points: Array, place: ConfigPath) -> Array:
    if not np.isfinite(points := transform_points(world_matrix(prim), points)).all():
        (place / "xformOp").fail("must give a finite place.")
    return points


def _read_notes(prim: Any, place: ConfigPath) -> Notes:
    def listed(key: str, kind: Any) -> list[Any]:
        if (values := get_value(prim, PREFIX + key)) is not None and not isinstance(values, kind):
            (place / key).fail(f"must be a {kind.__name__}, not {describe(values)}.")
        return list(values or ())

    return Notes(
        str(get_setting(prim, "title") or prim.GetName()),
        str(get_setting(prim, "text") or ""),
        parse(Health | None, get_setting(prim, "health"), place / "health"),
        parse(Percent | None, get_setting(prim, "healthy_percent"), place / "healthy_percent"),
        tuple(photo.resolvedPath or photo.path for photo in listed("photos", Sdf.AssetPathArray)),
        tuple(zip(listed("detail_names", Vt.StringArray), listed("detail_values", Vt.StringArray), strict=False)),
    )
