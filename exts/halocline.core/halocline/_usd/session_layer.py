"""Undoable edits to the USD session layer, which is never saved, and the animated water surface mesh in it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pxr import Gf, Sdf, Usd, UsdGeom, UsdShade, Vt

from halocline._frames import Array, transform, transform_points
from halocline._mesh.primitives import grid_quads
from halocline._ocean.optics import REFRACTIVE_INDEX
from halocline._usd.prims import (
    get_kind,
    get_look,
    get_setting,
    mark_as_water,
    set_value,
    stage_unit,
    unique_path,
    world_matrix,
)
from halocline._usd.stage import to_metres_z_up, up_axis


class SessionEdits:
    """Undoable attribute edits in the session layer itself: adding a sublayer would make Kit reload the stage."""

    def __init__(self, stage: Any) -> None:
        self._stage, self._layer = stage, stage.GetSessionLayer()
        self._originals: dict[Any, tuple[bool, Any]] = {}
        """For each attribute's path, whether the layer had it already, and with what value."""

    def editing(self) -> Any:
        return Usd.EditContext(self._stage, self._layer)

    def set_value(self, attribute: Any, value: Any) -> None:
        self._remember(attribute.GetPath())
        with self.editing():
            set_value(attribute, value)

    def override(self, prim: Any, name: str, kind: Any, value: Any) -> None:
        """Set an attribute that the prim may not have yet, however small the change."""
        self._remember(prim.GetPath().AppendProperty(name))
        with self.editing():
            (prim.GetAttribute(name) or prim.CreateAttribute(name, kind, custom=False)).Set(value)

    def _remember(self, path: Any) -> None:
        if path not in self._originals:
            spec = self._layer.GetAttributeAtPath(path)
            self._originals[path] = bool(spec), spec.default if spec else None

    def undo(self, paths: Sequence[Any] | None = None) -> None:
        """Undo the edits of the attributes at these paths, or else all."""
        chosen = list(self._originals) if paths is None else [path for path in paths if path in self._originals]
        before = {path: self._originals.pop(path) for path in chosen}
        with Sdf.ChangeBlock():
            for path, (had, value) in before.items():
                if not (spec := self._layer.GetAttributeAtPath(path)):
                    continue
                if not had:
                    spec.owner.RemoveProperty(spec)
                    self._prune(path.GetPrimPath())
                elif value is None:
                    spec.ClearDefaultValue()
                else:
                    spec.default = value

    def _prune(self, path: Any) -> None:
        """Remove the `over`s that were there only to hold an attribute."""
        for each in reversed(path.GetPrefixes()):
            spec = self._layer.GetPrimAtPath(each)
            bare = spec.specifier == Sdf.SpecifierOver and set(spec.ListInfoKeys()) <= {"specifier"}
            if not bare or spec.nameChildren or spec.properties:
                return
            del spec.realNameParent.nameChildren[spec.name]


_OPACITY, _ROUGHNESS = 0.45, 0.06


def stage_to_metres(stage: Any) -> Array:
    return to_metres_z_up(stage_unit(stage), up_axis(stage))


def find_water_plane(stage: Any) -> Any:
    """The static placeholder for the water surface that a built-in world has, or None."""
    return next((prim for prim in stage.Traverse() if get_look(prim) == "sheet"), None)


def plane_bounds(plane: Any) -> Array | None:
    """The plane's south-west and north-east corners [m]."""
    if not plane.IsA(UsdGeom.Mesh) or not (points := UsdGeom.Mesh(plane).GetPointsAttr().Get()):
        return None
    xy = transform_points(stage_to_metres(plane.GetStage()) @ world_matrix(plane), np.array(points))[:, :2]
    return np.array([xy.min(axis=0), xy.max(axis=0)]) if (np.ptp(xy, axis=0) > 0).all() else None


def find_plumes(stage: Any) -> list[Any]:
    """The meshes that stand in for leaks' plumes."""
    leaks = (prim for prim in stage.Traverse() if get_kind(prim) == "leak")
    children = (child for leak in leaks for child in leak.GetChildren())
    return [child for child in children if child.IsA(UsdGeom.Gprim) and get_setting(child, "solid") is False]


class WaterSurfaceMesh:
    def __init__(self, stage: Any, lines: int) -> None:
        self._stage, self._layer = stage, stage.GetSessionLayer()
        with Usd.EditContext(stage, self._layer):
            self._mesh = mesh = UsdGeom.Mesh.Define(stage, unique_path(stage.GetPseudoRoot(), "haloclineSurface"))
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
        """Whether the prim still exists, since a user may delete it."""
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

    def update(self, origin: Array, points: NDArray[np.float32], normals: NDArray[np.float32], color: Array) -> None:
        """Write the surface mesh to the session layer. `points` are in metres from `origin`."""
        placement = np.linalg.solve(stage_to_metres(self._stage), transform(origin))
        extent = np.array([points[0], points[-1]])
        extent[:, 2] = points[:, 2].min(), points[:, 2].max()
        with Usd.EditContext(self._stage, self._layer):
            set_value(self._placement, Gf.Matrix4d(placement.T.tolist()))
            set_value(self._color, Gf.Vec3f(*color.tolist()))
            for attribute, values in zip(self._arrays, (points, normals, extent), strict=True):
                attribute.Set(Vt.Vec3fArray.FromNumpy(values))

    def remove(self) -> None:
        if self._layer.GetPrimAtPath(self._path):
            del self._layer.rootPrims[self._path.name]
