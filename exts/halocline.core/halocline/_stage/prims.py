"""Triangles from one USD mesh or primitive."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from pxr import UsdGeom, UsdShade

from halocline._frames import Array, transform
from halocline._geometry import shapes
from halocline._geometry.mesh import Indices, Mesh, Skin, Texture
from halocline._geometry.polygons import triangulate
from halocline._stage.attributes import value_of
from halocline._stage.materials import Color, Paint, Paints

_SIDES = 64
_Z_ONTO = {"X": np.eye(3)[[2, 0, 1]], "Y": np.eye(3)[[1, 2, 0]], "Z": np.eye(3)}


class BrokenPrim(Exception):
    """The cause; the caller knows the place."""


def read_geometry(prim: Any, time: Any, color: Color, paint: Paint | None, paints: Paints) -> tuple[Mesh, Array] | None:
    """A mesh and its transform into the prim's frame; None for a prim that has no surface."""
    kind = prim.GetTypeName()
    if kind == "Mesh":
        mesh = _polygon_mesh(UsdGeom.Mesh(prim), time, color, paint, paints)
        return None if mesh is None else (mesh, np.eye(4))

    def size(name: str) -> float:
        value = float(prim.GetAttribute(name).Get(time))
        if not 0 <= value < np.inf:
            raise BrokenPrim(f"has a {name} of {value:g}.")
        return value

    # Each primitive is a shared unit mesh and a scale, so that a thousand spheres cost the triangles of one.
    proportions: tuple[float, ...] = ()
    if kind == "Cube":
        scale = [size("size")] * 3
    elif kind == "Sphere":
        scale = [size("radius")] * 3
    elif kind == "Plane":
        scale = [size("width"), size("length"), 1.0]
        scale = scale if prim.GetAttribute("axis").Get(time) == "Z" else [scale[1], scale[0], 1.0]
    elif kind in ("Cylinder", "Cone", "Capsule", "Cylinder_1", "Capsule_1"):
        radii = [size("radiusBottom"), size("radiusTop")] if kind.endswith("_1") else [size("radius")] * 2
        scale = [max(radii)] * 3
        lengths = (radii[0], 0.0 if kind == "Cone" else radii[1], size("height"))
        proportions = tuple(length / (scale[0] or 1.0) for length in lengths)
    else:
        return None
    axis = prim.GetAttribute("axis").Get(time) if prim.HasAttribute("axis") else "Z"
    color = (paint and paint.color) or color
    return _unit_mesh(kind, proportions, color), transform(rotation=_Z_ONTO.get(axis, _Z_ONTO["Z"]), scale=scale)


@cache
def _unit_mesh(kind: str, proportions: tuple[float, ...], color: Color) -> Mesh:
    if kind == "Cube":
        mesh = shapes.box((1, 1, 1))
    elif kind == "Sphere":
        mesh = shapes.sphere(1.0, _SIDES)
    elif kind == "Plane":
        mesh = Mesh(shapes.box((1, 1, 0)).points[:4], shapes.split_quads(shapes.grid_quads(2, 2)))
    elif kind.startswith("Capsule"):
        mesh = shapes.capsule(proportions[0], proportions[2], _SIDES, top_radius=proportions[1])
    else:
        mesh = shapes.cylinder(proportions[0], proportions[2], _SIDES, top_radius=proportions[1])
    return mesh.painted(color)


def constant_color(prim: Any, time: Any) -> Color | None:
    """A display colour that the prim's children inherit."""
    values = value_of(prim, "primvars:displayColor", time)
    return tuple(values[0]) if hasattr(values, "__len__") and np.shape(values) == (1, 3) else None


def _polygon_mesh(usd: Any, time: Any, color: Color, paint: Paint | None, paints: Paints) -> Mesh | None:
    def array(attribute: Any, dtype: type) -> np.ndarray:
        value = attribute.Get(time)
        return np.array([] if value is None else value, dtype=dtype)

    points = array(usd.GetPointsAttr(), np.float64).reshape(-1, 3)
    counts, indices = array(usd.GetFaceVertexCountsAttr(), np.int64), array(usd.GetFaceVertexIndicesAttr(), np.int32)
    if (counts < 0).any() or counts.sum() != len(indices):
        raise BrokenPrim(f"has {len(indices)} faceVertexIndices, but its faceVertexCounts add up to {counts.sum()}.")
    if len(indices) and not 0 <= indices.min() <= indices.max() < len(points):
        worst = indices.min() if indices.min() < 0 else indices.max()
        raise BrokenPrim(f"refers to point {worst}, but has {len(points)} points.")
    if not np.isfinite(points).all():
        raise BrokenPrim("has a point that is not a finite number.")
    corners: Indices
    polygons: Indices
    if (counts == 3).all():
        corners, polygons = np.arange(len(indices)).reshape(-1, 3), np.arange(len(counts))
    else:
        corners, polygons = triangulate(points, counts, indices)
    if len(holes := array(usd.GetHoleIndicesAttr(), np.int64)):
        kept = ~np.isin(polygons, holes)
        corners, polygons = corners[kept], polygons[kept]
    if not len(corners):
        return None
    if usd.GetOrientationAttr().Get() == UsdGeom.Tokens.leftHanded:
        corners = corners[:, ::-1]

    places = {"uniform": np.repeat(polygons[:, None], 3, axis=1), "faceVarying": corners, "vertex": indices[corners]}
    places |= {"varying": places["vertex"], "constant": np.broadcast_to(0, corners.shape)}

    def by_corner(name: str, width: int) -> np.ndarray | None:
        """A primvar's values at each corner of each triangle, unless it is missing or does not fit."""
        primvar = UsdGeom.PrimvarsAPI(usd).FindPrimvarWithInheritance(name) if name.isidentifier() else None
        if not primvar or not primvar.HasAuthoredValue():
            return None
        flattened, place = primvar.ComputeFlattened(time), places[primvar.GetInterpolation()]
        values = np.atleast_2d([] if flattened is None else np.array(flattened))
        fits = values.dtype.kind == "f" and values.shape[1] >= width and place.max() < len(values)
        return np.nan_to_num(values[:, :width].astype(np.float32)).take(place, axis=0) if fits else None

    varied = usd.GetDisplayColorPrimvar().GetInterpolation() != UsdGeom.Tokens.constant
    own = by_corner("displayColor", 3) if varied else None
    mesh = Mesh(points, places["vertex"], np.array(color) if own is None else own)
    coats: list[tuple[Paint | None, Any]] = [(paint, slice(None))]
    for subset in UsdShade.MaterialBindingAPI(usd).GetMaterialBindSubsets():
        coats.append((paints.bound_to(subset.GetPrim()), np.isin(polygons, array(subset.GetIndicesAttr(), np.int64))))
    return _coated(mesh, [(coat, faces) for coat, faces in coats if coat], by_corner)


def _coated(mesh: Mesh, coats: list[tuple[Paint, Any]], by_corner: Callable[[str, int], Any]) -> Mesh:
    """Each paint over its faces. The first may be for all of them."""
    if not coats:
        return mesh
    if len(coats) == 1 and isinstance(coats[0][1], slice) and coats[0][0].color:
        return mesh.painted(coats[0][0].color)
    colors = mesh.corner_colors.astype(np.float32)
    textures: list[Texture] = []
    which, uv = np.full(len(mesh.faces), -1), np.zeros((len(mesh.faces), 3, 2), dtype=np.float32)
    for paint, faces in coats:
        which[faces] = -1
        if paint.color:
            colors[faces] = paint.color
        elif paint.color_primvar and (values := by_corner(paint.color_primvar, 3)) is not None:
            colors[faces] = values[faces]
        elif paint.texture and (values := by_corner(paint.uv_primvar, 2)) is not None:
            uv[faces] = values[faces] @ paint.uv_transform[:2, :2].T + paint.uv_transform[:2, 2]
            which[faces] = len(textures)
            textures.append(paint.texture)
    return Mesh(mesh.points, mesh.faces, colors, Skin(tuple(textures), which, uv) if textures else None)
