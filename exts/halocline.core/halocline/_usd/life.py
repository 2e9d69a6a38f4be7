"""USD reading and writing of a scenario's `life`, and the animals as a PointInstancer for other renderers.

Species are written out in full. Halocline's own sensors ignore the instancer.
"""

from typing import Any

import numpy as np
from pxr import Gf, UsdGeom, Vt

from halocline._frames import Array
from halocline._mesh.mesh import corner_normals
from halocline._raycast.animated import AnimalPoses, AnimatedInstances
from halocline._spec.life import LifeSpec
from halocline._usd.prims import (
    add_group,
    add_polygons,
    get_fields,
    get_kind,
    get_look,
    get_name,
    read_settings,
    unique_path,
    write_settings,
)

LIFE_KINDS = ("life", "fish", "mark", "swimmer")


def write_life(scenario_prim: Any, life: LifeSpec) -> None:
    if not (life.fish or life.swimmers):
        return
    holder = add_group(scenario_prim, "life", kind="life", abundance=life.abundance)
    for group in life.fish:
        look = group.species.look
        prim = add_group(holder, group.name, kind="fish")
        write_settings(prim, get_fields(group, ("species",)))
        write_settings(prim, {"species": get_fields(group.species) | {"look": get_fields(look, ("marks",))}})
        for number, mark in enumerate(look.marks, start=1):
            add_group(prim, f"mark{number}", kind="mark", **get_fields(mark))
    for swimmer in life.swimmers:
        write_settings(add_group(holder, swimmer.name, kind="swimmer"), get_fields(swimmer))


def read_life(scenario_prim: Any) -> dict[str, Any]:
    """The key `life`, if the scenario has any."""
    for holder in _children(scenario_prim, "life"):
        fish = {get_name(prim): _read_fish(prim) for prim in _children(holder, "fish")}
        swimmers = [
            _read_with_points(prim, "path", 3) | {"name": get_name(prim)} for prim in _children(holder, "swimmer")
        ]
        return {"life": read_settings(holder) | {"fish": fish, "swimmers": swimmers}}
    return {}


def _children(prim: Any, kind: str) -> list[Any]:
    return [child for child in prim.GetChildren() if get_kind(child) == kind]


def _read_fish(prim: Any) -> dict[str, Any]:
    keys, marks = read_settings(prim), [_read_with_points(mark, "line", 2) for mark in _children(prim, "mark")]
    if isinstance(species := keys.get("species"), dict) and isinstance(look := species.get("look"), dict):
        look["marks"] = marks
    return keys


def _read_with_points(prim: Any, key: str, width: int) -> dict[str, Any]:
    """The prim's settings, with the flat array under `key` reshaped into points."""
    keys = read_settings(prim)
    if isinstance(flat := keys.get(key), list) and not any(isinstance(each, list) for each in flat):
        keys[key] = [flat[start : start + width] for start in range(0, len(flat), width)]
    return keys


_LOOK = "life"


def find_instancers(stage: Any) -> list[Any]:
    return [prim for prim in stage.Traverse() if get_look(prim) == _LOOK]


class AnimalInstancer:
    """The animals as a PointInstancer, authored in the stage's edit target."""

    def __init__(self, parent: Any, name: str, animals: AnimatedInstances, origin: Array) -> None:
        self._animals = animals
        self._usd = usd = UsdGeom.PointInstancer.Define(parent.GetStage(), unique_path(parent, name))
        self.path = usd.GetPath()
        write_settings(usd.GetPrim(), {"look": _LOOK, "solid": False})
        usd.AddTranslateOp().Set(Gf.Vec3d(*origin))
        for label, mesh in animals.meshes:
            colors, normals = np.zeros((2, *mesh.points.shape))
            colors[mesh.faces], normals[mesh.faces] = mesh.corner_colors, corner_normals(mesh, 180.0)
            prim = add_polygons(usd.GetPrim(), label, mesh.points.round(4), mesh.faces, colors.round(3), "vertex")
            UsdGeom.Mesh(prim).CreateDoubleSidedAttr(True)
            UsdGeom.Mesh(prim).CreateNormalsAttr(Vt.Vec3fArray.FromNumpy(normals.round(3).astype(np.float32)))
            usd.CreatePrototypesRel().AddTarget(prim.GetPath())
        usd.CreateScalesAttr(Vt.Vec3fArray.FromNumpy(np.repeat(animals.scales[:, None], 3, axis=1).astype(np.float32)))

    @property
    def exists(self) -> bool:
        """Whether the prim still exists, since a user may delete it."""
        return bool(self._usd)

    def update(self, poses: AnimalPoses) -> None:
        usd, parts = self._usd, self._animals.pose_parts(poses)
        usd.CreateProtoIndicesAttr().Set(Vt.IntArray.FromNumpy(parts.meshes.astype(np.int32)))
        usd.CreatePositionsAttr().Set(Vt.Vec3fArray.FromNumpy(parts.positions.astype(np.float32)))
        usd.CreateOrientationsAttr().Set(Vt.QuathArray.FromNumpy(parts.orientations.astype(np.float16)))
        reach = self._animals.scales.max()
        extent = np.array([parts.positions.min(axis=0) - reach, parts.positions.max(axis=0) + reach])
        usd.CreateExtentAttr().Set(Vt.Vec3fArray.FromNumpy(extent.astype(np.float32)))
