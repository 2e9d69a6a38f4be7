"""Import and validation of users' room models, whose size and doors are found from their meshes."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray
from pxr import Usd
from scipy import ndimage

from halocline._device import get_device
from halocline._errors import InputError
from halocline._frames import Array, transform_points
from halocline._raycast.instances import Solid
from halocline._raycast.scene import NO_BODIES, RayScene
from halocline._spec.worlds import RoomFileSpec
from halocline._usd.prims import add_group, get_kind
from halocline._usd.read_geometry import read_solids
from halocline._usd.rooms import read_lamps
from halocline._usd.stage import WORLD, authored_path, editable_copy, new_stage
from halocline._worlds.house.floor_plan import CELL, SLOTS, GridPoint, edges_of, rotate_quarters
from halocline._worlds.house.layout import WALL, RoomLayout, boards
from halocline._worlds.house.parts import CREAM, OAK
from halocline._worlds.house.shell import CEILING, set_pose, write_layout

DOORWAY = (1.0, 2.0, 1.0)
"""What must be clear at a door: its width, its height, and how far in from the edge of the cell [m]."""
LANE = (0.8, 0.6)
"""The width and the height of the clear path between the doors [m]."""
MIN_INSET = 1.5
"""That path must lead this far in from the edges [m]."""
_TOLERANCE, _MAX_HEIGHT, _MAX_WALL = 0.02, 4.0, 0.2
_VOXEL = 0.05
_PROBE_RADIUS = 0.87 * _VOXEL
"""Half a voxel's diagonal, so that no surface slips between the sample points."""
_MIN_PROBE_Z = 0.03 + _PROBE_RADIUS
"""What is under 3 cm high can be driven over."""


@dataclass(frozen=True, eq=False)
class ImportedRoom:
    stage: Any
    """A stage whose /World holds the room about the origin, with any long side along x."""
    doors: frozenset[GridPoint]


def import_room(spec: RoomFileSpec) -> ImportedRoom:
    stage = editable_copy(spec.file, force_site=True)
    return _import_cached(spec.file, spec.type, spec.shell, _StageKey(stage))


class _StageKey:
    """Cache key that compares stages by content, so that an unchanged model is checked only once."""

    def __init__(self, stage: Any) -> None:
        self.stage, self._content = stage, hash(stage.GetRootLayer().ExportToString())

    def __hash__(self) -> int:
        return self._content

    def __eq__(self, other: object) -> bool:
        return hash(self) == hash(other)


@lru_cache(maxsize=32)
def _import_cached(path: Path, kind: str, shell: bool, given: _StageKey) -> ImportedRoom:
    model = _RoomValidator(path, kind, given.stage)
    stage = new_stage()
    holder = add_group(stage.GetPrimAtPath(WORLD), "model")
    holder.GetReferences().AddReference(given.stage.GetRootLayer().identifier, WORLD)
    if shell:
        model.check_fits_inside()
        write_layout(stage.GetPrimAtPath(WORLD), RoomLayout(SLOTS[kind][0], CREAM, boards(OAK)))
    else:
        middle, model.quarters = model.find_frame()
        x, y = -middle
        set_pose(holder, (*((-y, x) if model.quarters else (x, y)), 0.0), 90.0 * model.quarters)
    stage = new_stage(stage.Flatten(False))
    return ImportedRoom(stage, model.find_doors(read_solids(stage.GetPseudoRoot(), str(path))))


class _RoomValidator:
    def __init__(self, path: Path, kind: str, stage: Any) -> None:
        self._path, self._kind, self.quarters = path, kind, 0
        self._size = np.array([CELL * len(SLOTS[kind][0].cells), CELL])
        for prim in Usd.PrimRange(stage.GetPseudoRoot(), Usd.TraverseInstanceProxies()):
            if get_kind(prim) not in (None, "lamp"):
                self._fail(f"{authored_path(prim)} has a halocline:kind, but a room holds only solids and lamps.")
        read_lamps(stage.GetPrimAtPath(WORLD), str(path))
        if not (solids := read_solids(stage.GetPseudoRoot(), str(path))):
            self._fail("holds no mesh or primitive.")
        self._corners = [
            np.array([points.min(axis=0), points.max(axis=0)])
            for solid in solids
            for points in (transform_points(each, solid.mesh.points) for each in solid.transforms)
        ]
        self._low, self._high = np.min(self._corners, axis=(0, 1)), np.max(self._corners, axis=(0, 1))

    def _fail(self, cause: str) -> NoReturn:
        raise InputError(f"{self._path}: {cause}")

    def _span(self) -> str:
        return " by ".join(f"{each:.3g}" for each in self._high - self._low) + " m"

    def check_fits_inside(self) -> None:
        high = np.append(self._size / 2 - WALL, CEILING)
        low = np.append(-high[:2], 0.0)
        for axis in np.flatnonzero((self._low < low - _TOLERANCE) | (self._high > high + _TOLERANCE)):
            self._fail(
                f"reaches from {self._low[axis]:.3g} to {self._high[axis]:.3g} m in {'xyz'[axis]}, but the shell of a "
                f"{self._kind} room has space from {low[axis]:g} to {high[axis]:g}. Check its metersPerUnit and upAxis."
            )

    def find_frame(self) -> tuple[Array, int]:
        """The model's centre, and the quarter turns that lay its long side along x."""
        extent = self._high - self._low
        if np.abs(np.sort(extent[:2])[::-1] - self._size).max() > 2 * _TOLERANCE or extent[2] > _MAX_HEIGHT:
            self._fail(
                f"measures {self._span()}, but a {self._kind} room is {self._size[0]:g} by {self._size[1]:g} m over "
                f"its walls, and up to {_MAX_HEIGHT:g} m high. Check its metersPerUnit and upAxis; for furniture "
                "alone, give it shell: true."
            )
        return (self._low + self._high)[:2] / 2, int(extent[1] > extent[0] + 1.0)

    def find_doors(self, solids: list[Solid]) -> frozenset[GridPoint]:
        scene = RayScene(solids, {}, np.zeros(3), get_device("cpu"))
        cells = [(0, 0)] if self._size[0] == CELL else [(-1, 0), (1, 0)]
        doorways = {edge: self._doorway(edge) for edge in sorted(edges_of(cells))}
        occupied = {edge: _occupied(scene, points) for edge, points in doorways.items()}
        in_wall = round(_MAX_WALL / _VOXEL)
        # A door shows as a hole, however much of it is then found to be blocked.
        doors = frozenset(edge for edge in doorways if (~occupied[edge][:in_wall].any(axis=0)).mean() > 0.2)
        if all(slot.turn_for(doors) is None for slot in SLOTS[self._kind]):
            self._fail(self._explain_doors(doors))
        for door in sorted(doors):
            if occupied[door].any():
                cause = _name_at(solids, doorways[door][occupied[door]][occupied[door].sum() // 2])
                clear = f"{DOORWAY[0]:g} m wide, {DOORWAY[1]:g} m high and {DOORWAY[2]:g} m deep"
                self._fail(f"the door {self._name(door)} is blocked by {cause}. A doorway must be clear for {clear}.")
        self._check_paths(scene, sorted(doors))
        return doors

    def _doorway(self, edge: GridPoint) -> Array:
        """Sample points that fill a doorway, indexed by depth, width and height."""
        width, height, depth = DOORWAY
        axis = int(abs(edge[0]) * CELL < self._size[0] - 1.0 or (edge[1] != 0))
        inward = -np.sign(edge[axis]) * np.eye(3)[axis]
        steps = (
            np.arange(0.0, depth - _PROBE_RADIUS, _VOXEL),
            np.linspace(-1.0, 1.0, round(width / _VOXEL)) * (width / 2 - _PROBE_RADIUS - 0.005),
            np.linspace(_MIN_PROBE_Z, height - _PROBE_RADIUS - 0.005, round(height / _VOXEL)),
        )
        axes = np.array([inward, np.eye(3)[1 - axis], np.eye(3)[2]])
        return np.stack(np.meshgrid(*steps, indexing="ij"), axis=-1) @ axes + np.append(edge, 0.0) * CELL / 2

    def _name(self, door: GridPoint) -> str:
        x, y = np.multiply(rotate_quarters(door, -self.quarters), CELL / 2)
        return f"at ({x:g}, {y:g})"

    def _explain_doors(self, doors: frozenset[GridPoint]) -> str:
        found = f"doors {' and '.join(map(self._name, sorted(doors)))}" if doors else "no door"
        slots = sorted(SLOTS[self._kind], key=lambda slot: slot.middle != SLOTS[self._kind][0].middle)
        options = [{rotate_quarters(door, turn) for door in slot.doors} for slot in slots for turn in range(4)]
        possible = edges_of([(0, 0)] if self._size[0] == CELL else [(-1, 0), (1, 0)])
        nearest = min((each for each in options if each <= possible), key=lambda each: len(each ^ doors))
        cures = [f"open one {self._name(door)}" for door in sorted(nearest - doors)]
        cures += [f"wall up the one {self._name(door)}" for door in sorted(doors - nearest)]
        return (
            f"has {found}, in metres from its middle, but a {self._kind} room needs {len(nearest)} that meet its "
            f"neighbours'. To make it fit, {' and '.join(cures)}."
        )

    def _check_paths(self, scene: RayScene, doors: list[GridPoint]) -> None:
        x, y = (np.arange(-side / 2 + _VOXEL / 2, side / 2, _VOXEL) for side in self._size)
        points = np.stack(np.meshgrid(x, y, np.arange(_MIN_PROBE_Z, LANE[1], _VOXEL), indexing="ij"), axis=-1)
        # A little off the lattice, on which the joints between tiles often lie.
        tops = (points[:, :, 0] + (0.007, 0.011, 0.0)).reshape(1, -1, 3)
        drops = scene.cast(NO_BODIES, tops, np.broadcast_to([0.0, 0.0, -1.0], tops.shape), 1.0)[0]
        floored = (drops < _MIN_PROBE_Z + _TOLERANCE).reshape(len(x), len(y))
        free = floored & ~_occupied(scene, points).any(axis=2)
        lanes, _ = ndimage.label(ndimage.distance_transform_edt(free) * _VOXEL > LANE[0] / 2 - _VOXEL)
        mouths = [tuple(((np.multiply(door, CELL / 2) + self._size / 2) / _VOXEL).astype(int)) for door in doors]
        mouths = [(min(max(i, 1), len(x) - 2), min(max(j, 1), len(y) - 2)) for i, j in mouths]
        lane = f"a way {LANE[0]:g} m wide and {LANE[1]:g} m high"
        for door, mouth in zip(doors, mouths, strict=True):
            if not free[mouth]:
                self._fail(f"has no floor at the door {self._name(door)}. The top of the floor must be at height 0.")
            if not lanes[mouth] or lanes[mouth] != lanes[mouths[0]]:
                other = doors[door == doors[0]]
                self._fail(f"the door {self._name(door)} cannot be reached from that {self._name(other)} by {lane}.")
        if self._kind == "centre" and lanes[len(x) // 2, len(y) // 2] != lanes[mouths[0]]:
            self._fail(f"needs {lane} from its doors to its middle, where vehicles start.")
        inset = round(MIN_INSET / _VOXEL)
        if not (lanes[inset:-inset, inset:-inset] == lanes[mouths[0]]).any():
            self._fail(f"needs {lane} from its doors to somewhere {MIN_INSET:g} m from all its edges.")


def _occupied(scene: RayScene, points: Array) -> NDArray[np.bool_]:
    return np.isfinite(scene.clearance(points.reshape(-1, 3), _PROBE_RADIUS)).reshape(points.shape[:-1])


def _name_at(solids: list[Solid], point: Array) -> str:
    """Describe the smallest solid whose bounding box is near a point."""
    found = [
        (float(np.prod(high - low + _VOXEL)), owner.rpartition("/")[2] or f"part of its {solid.label}s")
        for solid in solids
        for (low, high), owner in zip(solid.bounds, solid.ownership["name"], strict=True)
        if (point > low - _VOXEL).all() and (point < high + _VOXEL).all()
    ]
    return f"{min(found)[1]}, {point[2]:.1f} m over the floor"
