"""Rooms on a stage: their bounds, their lamps, and a cutaway for floor plans."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from halocline._errors import InputError
from halocline._frames import Array, transform_points
from halocline._mesh import primitives
from halocline._mesh.mesh import components
from halocline._raycast.instances import Solid
from halocline._spec.schema import ConfigPath, Length, parse_record
from halocline._spec.vehicle import LampSpec
from halocline._usd.prims import get_name, read_settings, world_matrix, world_pose
from halocline._usd.scenario import find_prims, read_mounted
from halocline._usd.stage import authored_path

MAX_LAMPS = 64
_CUTAWAY_HEIGHT = 1.95
"""A floor plan leaves out what is wholly higher than this over the floor [m]."""


@dataclass(frozen=True)
class RoomAttributes:
    size: tuple[Length, Length, Length]
    """Extent, centred on the prim's origin in x and y, and upward from it."""
    model: str = ""
    cell: str = ""


@dataclass(frozen=True)
class Room:
    name: str
    prim: Any
    attributes: RoomAttributes
    bounds: Array
    """World-frame bounding box, as its minimum and maximum corners, shape (2, 3)."""

    @property
    def center(self) -> Array:
        """The centre of its floor."""
        return np.append(self.bounds[:, :2].mean(axis=0), self.bounds[0, 2])

    @property
    def floor(self) -> Solid:
        """A slab under the whole room, whatever its own meshes are labelled."""
        slab = primitives.box((*self.attributes.size[:2], 0.1), (0.0, 0.0, -0.05))
        return Solid(slab, world_matrix(self.prim)[None], "floor")

    @property
    def entry_margin(self) -> float:
        """How far from every edge a vehicle must get to have visited it [m]."""
        return min(1.0, 0.25 * float(np.ptp(self.bounds[:, :2], axis=0).min()))

    def distance_inside(self, point: Array) -> float:
        """How far a point is from the nearest edge of the plan; negative outside, and over or under the room."""
        if not self.bounds[0, 2] <= point[2] <= self.bounds[1, 2]:
            return -np.inf
        return float(np.minimum(point - self.bounds[0], self.bounds[1] - point)[:2].min())


def read_rooms(stage: Any, source: str) -> dict[str, Room]:
    rooms: dict[str, Room] = {}
    for prim in find_prims(stage.GetPseudoRoot(), "room"):
        if (name := get_name(prim)) in rooms:
            raise InputError(f'{source}: {authored_path(prim)} repeats the name "{name}"; each room needs its own.')
        attributes = parse_record(RoomAttributes, read_settings(prim), ConfigPath(f"{source}: {authored_path(prim)}"))
        own = np.array([(x, y, z) for x in (-0.5, 0.5) for y in (-0.5, 0.5) for z in (0, 1)]) * attributes.size
        corners = transform_points(world_matrix(prim), own).round(6)
        rooms[name] = Room(name, prim, attributes, np.array([corners.min(axis=0), corners.max(axis=0)]))
    return rooms


def rooms_bounds(rooms: dict[str, Room]) -> Array:
    corners = np.concatenate([room.bounds for room in rooms.values()])
    return np.array([corners.min(axis=0), corners.max(axis=0)])


def read_lamps(room: Any, source: str) -> list[LampSpec]:
    """A room's lamps, in the frame of its prim."""
    place = ConfigPath(f"{source}: {authored_path(room)}") / "lamps"
    lamps = read_mounted(room, "lamp", source)
    return [parse_record(LampSpec, keys, place / index) for index, keys in enumerate(lamps)]


def read_lit_lamps(rooms: dict[str, Room], source: str) -> list[tuple[Array, LampSpec]]:
    """The lamps that are on, each with the pose of its room."""
    lamps = [
        (world_pose(room.prim, source), lamp)
        for room in rooms.values()
        for lamp in read_lamps(room.prim, source)
        if lamp.on
    ]
    if len(lamps) > MAX_LAMPS:
        raise InputError(f"{source}: its rooms have {len(lamps)} lamps lit; the limit is {MAX_LAMPS}.")
    return lamps


def cutaway_height(rooms: dict[str, Room]) -> float:
    """The z above which geometry would hide the rooms from above."""
    return float(rooms_bounds(rooms)[0, 2] + _CUTAWAY_HEIGHT)


def cut_away(solids: list[Solid], rooms: dict[str, Room]) -> list[Solid]:
    """The solids without ceilings, or any separate overhead part of a mesh, such as the wall over a door."""
    if not rooms:
        return solids
    cut, kept = cutaway_height(rooms), []
    for solid in (each for each in solids if each.label != "ceiling"):
        solid = solid.select(solid.bounds[:, 0, 2] < cut)
        if len(solid.transforms) == 1:
            mesh = solid.mesh
            parts = components(len(mesh.points), mesh.faces, np.roll(mesh.faces, 1, axis=1))
            low = np.unique(parts[transform_points(solid.transforms[0], mesh.points)[:, 2] < cut])
            solid = replace(solid, mesh=mesh.reordered(np.flatnonzero(np.isin(parts[mesh.faces[:, 0]], low))))
        if len(solid.transforms) and len(solid.mesh.faces):
            kept.append(solid)
    return kept
