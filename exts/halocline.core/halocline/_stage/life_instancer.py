"""The animals as a PointInstancer, for other renderers. Halocline's own sensors pay it no heed."""

from typing import Any

import numpy as np
from pxr import Gf, UsdGeom, Vt

from halocline._frames import Array
from halocline._geometry.mesh import corner_normals
from halocline._geometry.troupe import Poses, Troupe
from halocline._stage.attributes import write_settings
from halocline._stage.authoring import add_polygons, free_path
from halocline._stage.fixtures import look_of

_LOOK = "life"


def find_instancers(stage: Any) -> list[Any]:
    return [prim for prim in stage.Traverse() if look_of(prim) == _LOOK]


class Instancer:
    """It writes to the stage's edit target."""

    def __init__(self, parent: Any, name: str, troupe: Troupe, origin: Array) -> None:
        self._troupe = troupe
        self._usd = usd = UsdGeom.PointInstancer.Define(parent.GetStage(), free_path(parent, name))
        self.path = usd.GetPath()
        write_settings(usd.GetPrim(), {"look": _LOOK, "solid": False})
        usd.AddTranslateOp().Set(Gf.Vec3d(*origin))
        for label, mesh in troupe.meshes:
            colors, normals = np.zeros((2, *mesh.points.shape))
            colors[mesh.faces], normals[mesh.faces] = mesh.corner_colors, corner_normals(mesh, 180.0)
            prim = add_polygons(usd.GetPrim(), label, mesh.points.round(4), mesh.faces, colors.round(3), "vertex")
            UsdGeom.Mesh(prim).CreateDoubleSidedAttr(True)
            UsdGeom.Mesh(prim).CreateNormalsAttr(Vt.Vec3fArray.FromNumpy(normals.round(3).astype(np.float32)))
            usd.CreatePrototypesRel().AddTarget(prim.GetPath())
        usd.CreateScalesAttr(Vt.Vec3fArray.FromNumpy(np.repeat(troupe.scales[:, None], 3, axis=1).astype(np.float32)))

    @property
    def exists(self) -> bool:
        """A user may delete it."""
        return bool(self._usd)

    def show(self, poses: Poses) -> None:
        usd, parts = self._usd, self._troupe.parts(poses)
        usd.CreateProtoIndicesAttr().Set(Vt.IntArray.FromNumpy(parts.meshes.astype(np.int32)))
        usd.CreatePositionsAttr().Set(Vt.Vec3fArray.FromNumpy(parts.positions.astype(np.float32)))
        usd.CreateOrientationsAttr().Set(Vt.QuathArray.FromNumpy(parts.orientations.astype(np.float16)))
        reach = self._troupe.scales.max()
        extent = np.array([parts.positions.min(axis=0) - reach, parts.positions.max(axis=0) + reach])
        usd.CreateExtentAttr().Set(Vt.Vec3fArray.FromNumpy(extent.astype(np.float32)))
