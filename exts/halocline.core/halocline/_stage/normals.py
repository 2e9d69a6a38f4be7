"""Shading normals, which Halocline works out for itself but other renderers want to be given."""

from typing import Any

import numpy as np
from pxr import Usd, UsdGeom, Vt

from halocline._frames import Array

_CREASE = np.cos(np.radians(30.0))
"""As in the core's cameras."""
_NEARLY_ALL = 0.98


def add_normals(stage: Any) -> None:
    """To each polygon mesh that has none. It takes time and room, so it is for a stage that is about to be saved."""
    for prim in Usd.PrimRange(stage.GetPseudoRoot(), Usd.PrimAllPrimsPredicate):
        mesh = UsdGeom.Mesh(prim)
        if not mesh or mesh.GetSubdivisionSchemeAttr().Get() != UsdGeom.Tokens.none:
            continue
        given = mesh.GetNormalsAttr().HasAuthoredValue() or UsdGeom.PrimvarsAPI(prim).HasPrimvar("normals")
        if not given and not mesh.GetPointsAttr().GetNumTimeSamples():
            _add_to(mesh)


def _add_to(mesh: Any) -> None:
    points = np.array(mesh.GetPointsAttr().Get() or [], dtype=float).reshape(-1, 3)
    counts = np.array(mesh.GetFaceVertexCountsAttr().Get() or [], dtype=int)
    indices = np.array(mesh.GetFaceVertexIndicesAttr().Get() or [], dtype=int)
    if not len(counts) or counts.min() < 1 or counts.sum() != len(indices):
        return
    if indices.min() < 0 or indices.max() >= len(points) or not np.isfinite(points).all():
        return
    starts = np.cumsum(counts) - counts
    spokes = points[indices] - np.repeat(points[indices[starts]], counts, axis=0)
    # The spoke after a face's last is the next face's first, which is zero, as its own first is.
    areas = np.add.reduceat(np.cross(spokes, np.roll(spokes, -1, axis=0)), starts)
    handed = -1.0 if mesh.GetOrientationAttr().Get() == UsdGeom.Tokens.leftHanded else 1.0
    flat = np.repeat(_unit(handed * areas), counts, axis=0)
    smooth = _unit(np.stack([np.bincount(indices, flat[:, axis], len(points)) for axis in range(3)], axis=-1))
    gentle = (smooth[indices] * flat).sum(axis=-1, keepdims=True) > _CREASE
    shared = gentle.mean() > _NEARLY_ALL
    normals = smooth if shared else np.where(gentle, smooth[indices], flat)
    mesh.CreateNormalsAttr(Vt.Vec3fArray.FromNumpy(normals.round(4).astype(np.float32) + 0.0))
    mesh.SetNormalsInterpolation(UsdGeom.Tokens.vertex if shared else UsdGeom.Tokens.faceVarying)


def _unit(vectors: Array) -> Array:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.where(lengths > 1e-30, vectors / np.maximum(lengths, 1e-30), [0.0, 0.0, 1.0])
