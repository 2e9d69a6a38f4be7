"""Write a room layout's meshes under a USD prim."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from pxr import Gf, UsdGeom

from halocline._mesh.mesh import Mesh
from halocline._usd.prims import add_group, add_mesh, write_settings
from halocline._worlds.house.layout import Layout, Standing
from halocline._worlds.house.shell import fixtures, scenery


@lru_cache(maxsize=64)
def _shell_of(layout: Layout) -> tuple[dict[str, dict[str, Mesh]], list[Standing]]:
    return scenery(layout), fixtures(layout)


def write_layout(room: Any, layout: Layout) -> None:
    surfaces, fitted = _shell_of(layout)
    for label, meshes in surfaces.items():
        _add_labelled(room, label, meshes)
    for each in (*fitted, *layout.furniture):
        move(_add_labelled(room, each.piece.label, each.piece.meshes), each.position.tolist(), each.yaw_deg)


def _add_labelled(parent: Any, label: str, meshes: dict[str, Mesh]) -> Any:
    prim = add_group(parent, label.title().replace("-", ""), label=label)
    for material, mesh in meshes.items():
        write_settings(add_mesh(prim, material, mesh), {"material": material})
    return prim


def move(prim: Any, position: Sequence[float], yaw_deg: float) -> None:
    xform = UsdGeom.Xformable(prim)
    xform.AddTranslateOp().Set(Gf.Vec3d(*(round(each, 6) for each in position)))
    xform.AddRotateZOp().Set(yaw_deg % 360)
