"""USD vehicle importer: the asset as one rigid body."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from pxr import UsdGeom, UsdPhysics

from halocline._dynamics.builder import Lump
from halocline._errors import InputError
from halocline._frames import Array, matrix_from_quat, transform, transform_points
from halocline._importers.asset import Asset, Fitting, kind_named, named_fitting
from halocline._mesh.hydrostatics import enclosed_volume, solid_properties
from halocline._mesh.mesh import Mesh, join
from halocline._mesh.primitives import convex_hull
from halocline._spec.vehicle import UNITS, MeshFile
from halocline._usd.mesh_files import load_shape
from halocline._usd.physics import all_prims, is_rigid
from halocline._usd.prims import value_of, world_matrix
from halocline._usd.read_geometry import read_parts, read_solids
from halocline._usd.stage import open_stage, start_time, to_metres_z_up, up_axis, usd_errors

_SENSOR_IN_CAMERA = transform(rotation=[[0, -1, 0], [0, 0, 1], [-1, 0, 0]])
"""A USD camera looks along its -z, with its y up."""
_VIEWPORTS = "OmniverseKit_"


def read_usd(file: MeshFile, units: str | None, up: str | None) -> Asset:
    looks, stage = load_shape(file, units, up), open_stage(file.path)
    metres = UNITS[units] if units else UsdGeom.GetStageMetersPerUnit(stage)
    reader = _Reader(str(file.path), metres, up or up_axis(stage), UsdPhysics.GetStageKilogramsPerUnit(stage))
    root = stage.GetPrimAtPath(file.prim or "/")
    asset = Asset(
        looks.parts, notes=list(looks.notes), has_units=bool(units) or stage.HasAuthoredMetadata("metersPerUnit")
    )
    with usd_errors(str(file.path)):
        asset.collision = reader.colliders(root)
        asset.lumps = list(reader.lumps(root, asset.notes))
        asset.fittings = reader.fittings(root)
    return asset


class _Reader:
    def __init__(self, source: str, metres: float, up: str, kilograms: float) -> None:
        self._source, self._metres, self._kilograms = source, metres, kilograms
        self._correction, self._upright = to_metres_z_up(metres, up), to_metres_z_up(1.0, up)

    def _parts(self, prim: Any) -> list[Mesh]:
        if not read_solids(prim, self._source, True):
            return []
        return [part.transformed(self._correction) for part in read_parts(prim, self._source)]

    def _pose(self, prim: Any) -> Array:
        """The prim's pose, without its scale."""
        if not np.isfinite(matrix := self._correction @ world_matrix(prim)).all():
            raise InputError(f"{self._source}: {prim.GetPath()} is not at a finite place.")
        left, _, right = np.linalg.svd(matrix[:3, :3])
        return transform(matrix[:3, 3], left @ right * [1.0, np.sign(np.linalg.det(left @ right)), 1.0])

    def colliders(self, root: Any) -> list[Mesh]:
        parts, prims = [], iter(all_prims(root))
        for prim in prims:
            if prim.HasAPI(UsdPhysics.CollisionAPI) and value_of(prim, "physics:collisionEnabled") is not False:
                parts += self._parts(prim)
                prims.PruneChildren()
        return parts

    def lumps(self, root: Any, notes: list[str]) -> Iterator[Lump]:
        """As in UsdPhysics, a prim's mass stands for all that is under it, but for other bodies."""
        weighed: set[Any] = set()
        unweighed = []
        for prim in all_prims(root):
            if not is_rigid(prim) and prim.GetPath().GetParentPath() in weighed:
                weighed.add(prim.GetPath())
            elif value_of(prim, "physics:mass") or value_of(prim, "physics:density"):
                weighed.add(prim.GetPath())
                yield self._lump(prim)
            elif is_rigid(prim):
                unweighed.append(prim.GetPath())
        if weighed and (left := [path for path in unweighed if not any(each.HasPrefix(path) for each in weighed)]):
            notes.append(f"{len(left)} rigid bodies, such as {left[0]}, have no mass or density, and add no weight.")

    def _lump(self, prim: Any) -> Lump:
        pose, parts = self._pose(prim), self.colliders(prim) or self._parts(prim)
        # An open mesh has no inside, so the convex hull supplies whatever the prim does not author.
        outline = convex_hull(join(parts).points) if parts else None
        _, center, spread = solid_properties(outline) if outline else (0.0, pose[:3, 3], np.zeros((3, 3)))
        volume = sum(map(enclosed_volume, parts)) / self._metres**3
        mass = self._kilograms * (value_of(prim, "physics:mass") or value_of(prim, "physics:density") * volume)
        if not 0 <= mass <= 1e9:
            raise InputError(f"{self._source}: {prim.GetPath()} has a mass of {mass:g} kg; it must be from 0 to 1e9.")
        if (given := value_of(prim, "physics:centerOfMass")) is not None and np.isfinite(given).all():
            center = transform_points(self._correction @ world_matrix(prim), np.array(given))
        if not (moments := np.array(value_of(prim, "physics:diagonalInertia") or 0.0)).any():
            return Lump(mass, center, mass * spread)
        axes = value_of(prim, "physics:principalAxes")
        turn = pose[:3, :3]
        if axes and axes.GetLength():
            turn = turn @ matrix_from_quat(np.array([*axes.imaginary, axes.real]) / axes.GetLength())
        return Lump(mass, center, turn * (moments * self._kilograms * self._metres**2) @ turn.T)

    def fittings(self, root: Any) -> list[Fitting]:
        """A named group counts unless it holds something of the same kind, as `Thrusters` or `CameraLink` would."""
        found: list[Fitting] = []
        holding: set[tuple[Any, str]] = set()
        for prim in reversed([each for each in all_prims(root) if each != root and each.IsA(UsdGeom.Xformable)]):
            name, kind = prim.GetName(), kind_named(prim.GetTypeName()) or kind_named(prim.GetName())
            if not kind or (prim.GetPath(), kind) in holding or name.startswith(_VIEWPORTS):
                continue
            if prim.IsA(UsdGeom.Camera):
                found.append(Fitting(name, kind, self._pose(prim) @ _SENSOR_IN_CAMERA, _lens(prim)))
            elif prim.IsA(UsdGeom.Gprim) and np.array_equal(world_matrix(prim), world_matrix(prim.GetParent())):
                # A mesh with no transform of its own is where its points are, which says nothing of its axes.
                continue
            else:
                found.append(named_fitting(name, kind, self._pose(prim) @ self._upright.T))
            holding |= {(path, kind) for path in prim.GetPath().GetPrefixes()}
        return found[::-1]


def _lens(prim: Any) -> dict[str, Any]:
    time = start_time(prim.GetStage())
    focal, wide, high = (value_of(prim, key, time) for key in ("focalLength", "horizontalAperture", "verticalAperture"))
    if not all(0 < each < math.inf for each in (focal, wide, high)):
        return {}
    return {"width": 320, "height": round(320 * high / wide), "fov_deg": 2 * math.degrees(math.atan(wide / focal / 2))}
