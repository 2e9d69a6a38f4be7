"""The moving surface as a mesh in the session layer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pxr import Gf, Sdf, Usd, UsdGeom, UsdShade, Vt

from halocline._frames import Array, transform, transform_points
from halocline._geometry.shapes import grid_quads
from halocline._ocean.optics import REFRACTIVE_INDEX
from halocline._stage.attributes import kind_of, setting
from halocline._stage.authoring import free_path
from halocline._stage.fixtures import look_of, mark_as_water, put, unit_of
from halocline._stage.opening import to_metres_z_up, up_axis
from halocline._stage.poses import world_matrix

_OPACITY, _ROUGHNESS = 0.45, 0.06


def to_metres(stage: Any) -> Array:
    return to_metres_z_up(unit_of(stage), up_axis(stage))


def find_sheet(stage: Any) -> Any:
    """The still stand-in for the surface that a built-in world has, or None."""
    return next((prim for prim in stage.Traverse() if look_of(prim) == "sheet"), None)


def sheet_bounds(sheet: Any) -> Array | None:
    """Its south-west and north-east corners [m]."""
    if not sheet.IsA(UsdGeom.Mesh) or not (points := UsdGeom.Mesh(sheet).GetPointsAttr().Get()):
        return None
    xy = transform_points(to_metres(sheet.GetStage()) @ world_matrix(sheet), np.array(points))[:, :2]
    return np.array([xy.min(axis=0), xy.max(axis=0)]) if (np.ptp(xy, axis=0) > 0).all() else None


def find_plumes(stage: Any) -> list[Any]:
    """The meshes that stand in for leaks' plumes."""
    leaks = (prim for prim in stage.Traverse() if kind_of(prim) == "leak")
    children = (child for leak in leaks for child in leak.GetChildren())
    return [child for child in children if child.IsA(UsdGeom.Gprim) and setting(child, "solid") is False]


class SurfaceMesh:
    def __init__(self, stage: Any, lines: int) -> None:
        self._stage, self._layer = stage, stage.GetSessionLayer()
        with Usd.EditContext(stage, self._layer):
            self._mesh = mesh = UsdGeom.Mesh.Define(stage, free_path(stage.GetPseudoRoot(), "haloclineSurface"))
            self._path, quads = mesh.GetPath(), grid_quads(lines, lines)
            mark_as_water(mesh.GetPrim(), "surface")
            mesh.CreateFaceVertexCountsAttr(Vt.IntArray.FromNumpy(np.full(len(quads), 4, dtype=np.int32)))
            mesh.CreateFaceVertexIndicesAttr(Vt.IntArray.FromNumpy(quads.astype(np.int32).ravel()))
            mesh.CreateSubdivisionSchemeAttr(UsdGeom.Tokens.none)
            mesh.CreateDoubleSidedAttr(True)
            mesh.SetNormalsInterpolation(UsdGeom.Tokens.vertex)
            self._placement = mesh.AddTransformOp().GetAttr()
            self._arrays = mesh.CreatePointsAttr(), mesh.CreateNormalsAttr(), mesh.CreateExtentAttr()
            self._color = self._add_material()

    @property
    def exists(self) -> bool:
        """A user may delete it."""
        return bool(self._mesh)

    def _add_material(self) -> Any:
        types, material = Sdf.ValueTypeNames, UsdShade.Material.Define(self._stage, self._path.AppendChild("Water"))
        shader = UsdShade.Shader.Define(self._stage, material.GetPath().AppendChild("Surface"))
        shader.CreateIdAttr("UsdPreviewSurface")
        for name, value in (("opacity", _OPACITY), ("roughness", _ROUGHNESS), ("ior", REFRACTIVE_INDEX)):
            shader.CreateInput(name, types.Float).Set(value)
        material.CreateSurfaceOutput().ConnectToSource(shader.CreateOutput("surface", types.Token))
        UsdShade.MaterialBindingAPI.Apply(self._mesh.GetPrim()).Bind(material)
        return shader.CreateInput("diffuseColor", types.Color3f).GetAttr()

    def show(self, origin: Array, points: NDArray[np.float32], normals: NDArray[np.float32], color: Array) -> None:
        """`points` are in metres from `origin`."""
        placement = np.linalg.solve(to_metres(self._stage), transform(origin))
        extent = np.array([points[0], points[-1]])
        extent[:, 2] = points[:, 2].min(), points[:, 2].max()
        with Usd.EditContext(self._stage, self._layer):
            put(self._placement, Gf.Matrix4d(placement.T.tolist()))
            put(self._color, Gf.Vec3f(*color.tolist()))
            for attribute, values in zip(self._arrays, (points, normals, extent), strict=True):
                attribute.Set(Vt.Vec3fArray.FromNumpy(values))

    def remove(self) -> None:
        if self._layer.GetPrimAtPath(self._path):
            del self._layer.rootPrims[self._path.name]
