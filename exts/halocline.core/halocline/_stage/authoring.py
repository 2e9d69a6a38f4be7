"""Put prims on a stage."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pxr import Gf, Sdf, Tf, UsdGeom, Vt

from halocline._frames import Array, quat_from_rpy
from halocline._geometry.mesh import Indices, Mesh
from halocline._geometry.precision import far_offset
from halocline._stage.attributes import write_settings
from halocline._stage.materials import write_skin


def free_path(parent: Any, name: str) -> Any:
    base = Tf.MakeValidIdentifier(name[:1].upper() + name[1:])
    candidates = (base if number == 1 else f"{base}_{number}" for number in range(1, 1 << 30))
    return parent.GetPath().AppendChild(next(each for each in candidates if not parent.GetChild(each)))


def add_group(parent: Any, name: str, **settings: Any) -> Any:
    prim = UsdGeom.Xform.Define(parent.GetStage(), free_path(parent, name)).GetPrim()
    write_settings(prim, settings)
    return prim


def add_placed(parent: Any, name: str, kind: str, position: ArrayLike, rpy_deg: ArrayLike = (0, 0, 0)) -> Any:
    """A prim that stands for something with a name and a pose."""
    prim = add_group(parent, name, kind=kind)
    if prim.GetName().lower() != name:
        write_settings(prim, {"name": name})
    x, y, z, w = quat_from_rpy(np.radians(rpy_deg))
    xform = UsdGeom.Xformable(prim)
    xform.AddTranslateOp().Set(Gf.Vec3d(*np.asarray(position, dtype=float)))
    xform.AddOrientOp(UsdGeom.XformOp.PrecisionDouble).Set(Gf.Quatd(w, x, y, z))
    return prim


def _vectors(values: ArrayLike) -> Any:
    return Vt.Vec3fArray.FromNumpy(np.ascontiguousarray(values, dtype=np.float32).reshape(-1, 3))


def add_polygons(parent: Any, name: str, points: Array, faces: Indices, colors: ArrayLike, interpolation: str) -> Any:
    usd = UsdGeom.Mesh.Define(parent.GetStage(), free_path(parent, name))
    usd.CreatePointsAttr(_vectors(points))
    usd.CreateFaceVertexCountsAttr(Vt.IntArray.FromNumpy(np.full(len(faces), faces.shape[1], dtype=np.int32)))
    usd.CreateFaceVertexIndicesAttr(Vt.IntArray.FromNumpy(faces.astype(np.int32).ravel()))
    usd.CreateExtentAttr(_vectors([points.min(axis=0), points.max(axis=0)]))
    usd.CreateSubdivisionSchemeAttr(UsdGeom.Tokens.none)
    usd.CreateDisplayColorPrimvar(interpolation).Set(_vectors(colors))
    return usd.GetPrim()


def add_mesh(parent: Any, name: str, mesh: Mesh) -> Any:
    interpolation = UsdGeom.Tokens.constant if mesh.colors.ndim == 1 else UsdGeom.Tokens.faceVarying
    offset = far_offset(mesh.bounds)
    prim = add_polygons(parent, name, mesh.points - offset, mesh.faces, mesh.colors, interpolation)
    if offset.any():
        # USD's points are float32, and its transforms float64.
        UsdGeom.Xformable(prim).AddTranslateOp().Set(Gf.Vec3d(*offset))
    if mesh.skin is not None:
        write_skin(prim, mesh.skin)
    return prim


def add_decoration(parent: Any, name: str, mesh: Mesh, opacity: float) -> None:
    """A stand-in, for other viewers, of something that Halocline draws by itself and that nothing touches."""
    prim = add_mesh(parent, name, mesh)
    UsdGeom.Gprim(prim).CreateDisplayOpacityAttr([opacity])
    write_settings(prim, {"solid": False})


def add_scatter(parent: Any, name: str, prototypes: Sequence[Mesh], positions: Array, sizes: Array, yaws: Array) -> Any:
    """A PointInstancer that takes the prototypes in turn."""
    instancer = UsdGeom.PointInstancer.Define(parent.GetStage(), free_path(parent, name))
    paths = [add_mesh(instancer.GetPrim(), "prototype", mesh).GetPath() for mesh in prototypes]
    instancer.CreatePrototypesRel().SetTargets([Sdf.Path(path) for path in paths])
    instancer.CreateProtoIndicesAttr([index % len(prototypes) for index in range(len(positions))])
    instancer.CreatePositionsAttr(_vectors(positions))
    instancer.CreateScalesAttr(_vectors(np.repeat(sizes, 3)))
    instancer.CreateOrientationsAttr([Gf.Quath(float(np.cos(yaw / 2)), 0, 0, float(np.sin(yaw / 2))) for yaw in yaws])
    instancer.CreateExtentAttr(instancer.ComputeExtentAtTime(0, 0))
    return instancer.GetPrim()


def add_instances(
    parent: Any,
    name: str,
    prototypes: Sequence[tuple[Array, Indices, Array]],
    which: Indices,
    positions: Array,
    orientations: Array,
    sizes: Array,
) -> Any:
    """A PointInstancer of two-sided prototypes, each of which is points, faces and a colour for each point."""
    instancer = UsdGeom.PointInstancer.Define(parent.GetStage(), free_path(parent, name))
    for prototype in prototypes:
        mesh = UsdGeom.Mesh(add_polygons(instancer.GetPrim(), "prototype", *prototype, UsdGeom.Tokens.vertex))
        mesh.CreateDoubleSidedAttr(True)
        instancer.CreatePrototypesRel().AddTarget(mesh.GetPath())
    instancer.CreateProtoIndicesAttr(Vt.IntArray.FromNumpy(which.astype(np.int32)))
    instancer.CreatePositionsAttr(_vectors(positions))
    instancer.CreateScalesAttr(_vectors(np.repeat(sizes, 3)))
    # Half-precision quaternions are far enough from unit length to stretch a copy, which could then share no
    # triangles. They are there for viewers that know no others.
    instancer.CreateOrientationsAttr(Vt.QuathArray.FromNumpy(orientations.astype(np.float16)))
    instancer.CreateOrientationsfAttr(Vt.QuatfArray.FromNumpy(orientations.astype(np.float32)))
    instancer.CreateExtentAttr(instancer.ComputeExtentAtTime(0, 0))
    return instancer.GetPrim()
