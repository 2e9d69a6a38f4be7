"""A room's floor, walls, ceiling, doors and windows, and the writing of a whole room under a USD prim."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from pxr import Gf, UsdGeom

from halocline._mesh import primitives
from halocline._mesh.mesh import Mesh, join
from halocline._usd.prims import add_group, add_mesh, get_name, write_settings
from halocline._worlds.house.floor_plan import CELL
from halocline._worlds.house.furniture_props import ceiling_light
from halocline._worlds.house.layout import FACING, TRIM, WALL, Flooring, PlacedItem, RoomLayout
from halocline._worlds.house.parts import WHITE, Finish, Furniture, MeshBuilder, finish

CEILING, SLAB = 2.7, 0.1
DOOR_WIDTH, DOOR_HEIGHT = 1.2, 2.1
"""The clear opening of a door [m]."""
_LINING, _SILL, _HEAD, _DADO, _SKIRTING = 0.02, 1.1, 2.2, 1.05, 0.1
_JOINT = 0.002
"""Half the gap between boards or tiles [m]."""
_RENDER = finish("e4ddd0", "concrete")
_PANES = (finish("d9ecd9"), finish("e2f0fb"), finish("c4e0fb"))
"""Frosted glass, from the bottom up."""
Opening = tuple[float, float, float, float]
"""From and to along a wall, and its bottom and top."""


def doors_in(layout: RoomLayout, wall: str) -> list[float]:
    """The x or y of each door in a wall."""
    across, outward = int(wall in "SN"), 1 if wall in "NE" else -1
    edge = outward * round(layout.size[across] / CELL)
    return [door[1 - across] * CELL / 2 for door in sorted(layout.slot.doors) if door[across] == edge]


def shell_meshes(layout: RoomLayout) -> dict[str, dict[str, Mesh]]:
    """The floor, wall and ceiling meshes, by label and then by material."""
    walls, ceiling = MeshBuilder(), MeshBuilder()
    for wall in FACING:
        _add_wall(walls, layout, wall)
    ceiling.box(*layout.size, (CEILING, CEILING + SLAB), WHITE)
    return {"floor": _floor(layout.floor, layout.size), "wall": walls.meshes(), "ceiling": ceiling.meshes()}


def fixtures(layout: RoomLayout) -> list[PlacedItem]:
    """Door frames, windows and ceiling lights."""
    inset = [(wall, along, _door_frame(), 0.0) for wall in FACING for along in doors_in(layout, wall)]
    inset += [(wall, along, _window(width), _SILL) for wall, along, width in layout.windows]
    placed = [
        PlacedItem(piece, np.array([*layout.by_wall(wall, along, piece.size[0] / 2 - WALL), z]), FACING[wall])
        for wall, along, piece, z in inset
    ]
    light, cells = ceiling_light(), len(layout.slot.cells)
    return placed + [PlacedItem(light, np.array([x, 0.0, CEILING - light.size[2]]), 0.0) for x in cell_middles(cells)]


def cell_middles(cells: int) -> list[float]:
    return [CELL * (cell - (cells - 1) / 2) for cell in range(cells)]


def _floor(flooring: Flooring, size: tuple[float, float]) -> dict[str, Mesh]:
    (length, width), random, laid = flooring.size, np.random.default_rng(0), []
    is_boards, half = length != width, size[0] / 2
    for row in range(round(size[1] / width)):
        ends = np.arange(-half - length * (0.38 * row % 1) * is_boards, half + length, length).clip(-half, half)
        y = (row + 0.5) * width - size[1] / 2
        for column in np.flatnonzero(np.diff(ends) > 0.01):
            left, right = ends[column : column + 2]
            paint = flooring.other if flooring.other and (row + column) % 2 else flooring.finish
            top = primitives.box((right - left - 2 * _JOINT, width - 2 * _JOINT, 0), ((left + right) / 2, y, 0)).points[
                :4
            ]
            shade = 1 + random.uniform(-1, 1) * (0.13 if is_boards else 0.04)
            laid.append(
                Mesh(top, primitives.split_quads(primitives.grid_quads(2, 2))).colored(paint.shaded(shade).color)
            )
    slab = primitives.box((*size, SLAB - 0.001), (0, 0, -(SLAB + 0.001) / 2)).colored(flooring.finish.shaded(0.4).color)
    return {flooring.finish.material: join([*laid, slab])}


def _add_wall(parts: MeshBuilder, layout: RoomLayout, wall: str) -> None:
    def slab(along: tuple[float, float], out: tuple[float, float], z: tuple[float, float], paint: Finish) -> None:
        x, y = zip(*(layout.by_wall(wall, *each) for each in zip(along, out, strict=True)), strict=True)
        parts.box(x, y, z, paint)

    reach, doors = DOOR_WIDTH / 2 + _LINING, doors_in(layout, wall)
    openings: list[Opening] = [(along - reach, along + reach, 0.0, DOOR_HEIGHT + _LINING) for along in doors]
    openings += [(at - width / 2, at + width / 2, _SILL, _HEAD) for side, at, width in layout.windows if side == wall]
    half = layout.size[wall in "EW"] / 2
    edges = [-half, *(edge for opening in sorted(openings) for edge in opening[:2]), half]
    solid = [(start, end, 0.0, CEILING) for start, end in zip(edges[::2], edges[1::2], strict=True)]
    solid += [(*each[:2], *z) for each in openings for z in ((0.0, each[2]), (each[3], CEILING)) if z[1] > z[0]]
    # The paint stops short of the corners, so that only the outer leaf shows from outside.
    inner = half - WALL / 2
    for start, end, low, high in solid:
        slab((start, end), (-WALL, -WALL / 2), (low, high), _RENDER)
        along, split = (max(start, -inner), min(end, inner)), _DADO if layout.dado and not low else low
        slab(along, (-WALL / 2, 0.0), (split, high), layout.paint)
        if split > low:
            slab(along, (-WALL / 2, 0.0), (low, split), layout.dado or layout.paint)
        if not low:
            first, last = (0.07 * any(abs(abs(edge - door) - reach) < 1e-6 for door in doors) for edge in along)
            slab((along[0] + first, along[1] - last), (0.0, 0.7 * TRIM), (0.0, _SKIRTING), WHITE)


def _door_frame() -> Furniture:
    parts, half = MeshBuilder(), DOOR_WIDTH / 2
    for y, reach in (((0.0, WALL), _LINING), ((WALL, WALL + TRIM), _LINING + 0.07)):
        parts.box(DOOR_WIDTH + 2 * reach, y, (DOOR_HEIGHT, DOOR_HEIGHT + reach), WHITE)
        for side in (-1, 1):
            parts.box((side * half, side * (half + reach)), y, (0.0, DOOR_HEIGHT), WHITE)
    return parts.build("door-frame")


def _window(width: float) -> Furniture:
    parts, height = MeshBuilder(), _HEAD - _SILL
    parts.box(width, (0.0, WALL + TRIM), (0.0, 0.05), WHITE)
    parts.box(width, (0.0, WALL + 0.005), (height - 0.05, height), WHITE)
    for x in np.linspace(0.025 - width / 2, width / 2 - 0.025, max(round(width / 0.6), 1) + 1).tolist():
        parts.box((x - 0.025, x + 0.025), (0.0, WALL + 0.005), (0.05, height - 0.05), WHITE)
    parts.box(width - 0.1, (0.01, 0.06), (0.74, 0.77), WHITE)
    for pane, z in zip(_PANES, ((0.05, 0.3), (0.3, 0.75), (0.75, height - 0.05)), strict=True):
        parts.box(width - 0.1, (0.02, 0.03), z, pane)
    return parts.build("window")


@lru_cache(maxsize=64)
def _shell_of(layout: RoomLayout) -> tuple[dict[str, dict[str, Mesh]], list[PlacedItem]]:
    return shell_meshes(layout), fixtures(layout)


def write_layout(room: Any, layout: RoomLayout, movable: bool = False) -> None:
    """Add a room's shell and furniture. If that is `movable`, each piece is a prop, named as in `kitchen-chair-2`."""
    surfaces, fitted = _shell_of(layout)
    for label, meshes in surfaces.items():
        _add_labelled(room, label, meshes)
    counts = Counter[str]()
    for number, each in enumerate((*fitted, *layout.furniture)):
        label = each.piece.label
        set_pose(prim := _add_labelled(room, label, each.piece.meshes), each.position.tolist(), each.yaw_deg)
        if movable and number >= len(fitted):
            counts[label] += 1
            name = f"{get_name(room)}-{label}-{counts[label]}"
            write_settings(prim, {"kind": "prop", "name": name, "size": tuple(each.piece.size.tolist())})


def _add_labelled(parent: Any, label: str, meshes: dict[str, Mesh]) -> Any:
    prim = add_group(parent, label.title().replace("-", ""), label=label)
    for material, mesh in meshes.items():
        write_settings(add_mesh(prim, material, mesh), {"material": material})
    return prim


def set_pose(prim: Any, position: Sequence[float], yaw_deg: float) -> None:
    xform = UsdGeom.Xformable(prim)
    xform.AddTranslateOp().Set(Gf.Vec3d(*(round(each, 6) for each in position)))
    xform.AddRotateZOp().Set(yaw_deg % 360)
