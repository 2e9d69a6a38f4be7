"""What surrounds a vehicle's start: the ground, the other solids, and the vehicles that are placed already."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from halocline._frames import Array, matrix_from_rpy, rpy_from_matrix, transform, transform_points
from halocline._geometry import shapes
from halocline._geometry.mesh import Mesh, compacted, join
from halocline._geometry.overlap import Obstacle, overlapping
from halocline._geometry.solids import Solid
from halocline._sim.bodies import bare_body
from halocline._spec.environment import WaterSpec
from halocline._spec.scenario import VehicleSpec
from halocline._spec.schema import Place
from halocline._stage.meshfiles import load_shape
from halocline._worlds.bed import Bed
from halocline._worlds.compose import bed_heights

TOUCHING = 0.02
"""An overlap up to this deep is contact [m]. For a vehicle over 1 m across, it is this share of its size."""
BED_LABELS = ("terrain", "floor")
_ICE = 1.0
"""How far from the water level a sheet of ice may reach [m]."""


@dataclass(frozen=True)
class Outline:
    """A vehicle's collision shape, in its body frame."""

    mesh: Mesh
    points: Array
    """Some of its vertices, and the bottom of each wheel."""

    @classmethod
    def of(cls, vehicle: VehicleSpec) -> "Outline":
        model = vehicle.model
        mesh = join(load_shape(model.collision or model.hull, model.units, model.up).parts)
        feet = (np.subtract(wheel.position, (0.0, 0.0, wheel.radius)) for wheel in model.wheels)
        return cls(compacted(mesh.points, mesh.faces), np.vstack([mesh.points[:: len(mesh.points) // 2000 + 1], *feet]))

    @cached_property
    def reach(self) -> float:
        return float(np.linalg.norm(np.vstack([self.mesh.points, self.points]), axis=1).max())

    @cached_property
    def middle(self) -> Array:
        return np.asarray(self.mesh.bounds.mean(axis=0))

    @cached_property
    def core(self) -> Mesh:
        """Shrunk, so that it meets nothing that the vehicle only touches."""
        extent = np.maximum(np.ptp(self.mesh.bounds, axis=0), 1e-9)
        scale = np.maximum(1.0 - 2.0 * TOUCHING * max(self.mesh.size, 1.0) / extent, 0.5)
        return replace(self.mesh, points=self.middle + (self.mesh.points - self.middle) * scale)

    def box(self, margin: float) -> Mesh:
        """Round its core, with this much room on every side but under it and over it."""
        return shapes.box(np.ptp(self.core.bounds, axis=0) + np.array([2 * margin, 2 * margin, 0.0]), self.middle)


def pose_of(vehicle: VehicleSpec) -> Array:
    assert vehicle.position is not None and vehicle.rpy_deg is not None
    return transform(vehicle.position, matrix_from_rpy(np.radians(vehicle.rpy_deg)))


def standing(vehicle: VehicleSpec, outline: Outline, bed: Bed, place: Place) -> VehicleSpec:
    """Tilted to the plane that fits the bed under it, and lowered until its z is the gap between them."""
    assert vehicle.position is not None and vehicle.rpy_deg is not None
    x, y, gap = vehicle.position
    upright = matrix_from_rpy(np.radians(vehicle.rpy_deg))
    level = np.vstack([np.zeros(2), (outline.points @ upright.T)[:, :2]])
    heights = bed_heights(bed, level + np.array([x, y]), place)
    east, north, _ = np.linalg.lstsq(np.column_stack([level, np.ones(len(level))]), heights, rcond=None)[0]
    slope = np.hypot(east, north) + 1e-12
    rotation = Rotation.from_rotvec(np.array([north, -east, 0.0]) * np.arctan(slope) / slope).as_matrix() @ upright
    placed = outline.points @ rotation.T + np.array([x, y, 0.0])
    z = round(float((bed_heights(bed, placed, place) - placed[:, 2]).max()) + gap, 3)
    return replace(vehicle, position=(x, y, z), rpy_deg=tuple(np.degrees(rpy_from_matrix(rotation)).round(2)))


class Site:
    def __init__(self, stage: Any, source: str, solids: list[Solid], water: WaterSpec) -> None:
        self.water, self.solids, self.bed = water, solids, Bed(stage, source).among(solids)
        self._fixed = [Obstacle(solid) for solid in solids]
        known = {id(each.solid): each for each in self._fixed}
        self.ground = [known.get(id(solid)) or Obstacle(solid) for solid in self.bed.solids]
        self.placed: list[tuple[VehicleSpec, Outline]] = []
        self._hulls: dict[str, Obstacle] = {}

    @cached_property
    def tops(self) -> Bed:
        """The top of whatever is there."""
        return self.bed.of(self.solids)

    def obstruction(self, vehicle: VehicleSpec, outline: Outline, margin: float = 0.0) -> str | None:
        """What the vehicle is inside or cuts into, as a message would name it."""
        mesh, pose = outline.box(margin) if margin else outline.core, pose_of(vehicle)
        if found := next(overlapping(mesh, pose, self._fixed), None):
            return _name_of(found.solid)
        for other in self._near(vehicle, outline.reach + 2 * margin):
            if any(overlapping(mesh, pose, [self._hull(other)])):
                return f'the vehicle "{other.name}"'
        return None

    def bed_over(self, vehicle: VehicleSpec, outline: Outline) -> float | None:
        """The z of the bed, if the vehicle is under all of it."""
        middle = transform_points(pose_of(vehicle), outline.middle[None])[0]
        found = [(each, heights) for each in self.ground if len(heights := each.heights_over(middle))]
        if not found or min(heights.min() for _, heights in found) < 0:
            return None
        tops = [middle[2] + heights.max() for each, heights in found if self._is_bed(each, len(heights))]
        return float(max(tops)) if tops else None

    def _is_bed(self, ground: Obstacle, crossings: int) -> bool:
        """On a stage that labels no terrain, a closed mesh may be a hull, and a sheet along the surface may be ice."""
        if ground.solid.label != "object":
            return ground.solid.label in BED_LABELS
        return crossings % 2 == 1 and bool(np.abs(ground.bounds[..., 2] - self.water.level).max() > _ICE)

    def drop(self, vehicle: VehicleSpec, outline: Outline) -> float:
        """From the vehicle's lowest point to the solid or the vehicle under its middle [m]."""
        pose = pose_of(vehicle)
        middle, lowest = transform_points(pose, outline.middle[None])[0], transform_points(pose, outline.points)[:, 2]
        below = [*self._fixed, *map(self._hull, self._near(vehicle, outline.reach))]
        heights = np.concatenate([[-np.inf], *(each.heights_over(middle) for each in below)])
        return float(lowest.min() - middle[2] - heights[heights < 0].max())

    def _near(self, vehicle: VehicleSpec, reach: float) -> list[VehicleSpec]:
        places = np.reshape([other.position for other, _ in self.placed], (-1, 3))
        gaps = np.linalg.norm(places - vehicle.position, axis=1) - reach
        near = (other for (other, outline), gap in zip(self.placed, gaps, strict=True) if gap < outline.reach)
        return [other for other in near if other.name != vehicle.name]

    def _hull(self, vehicle: VehicleSpec) -> Obstacle:
        if vehicle.name not in self._hulls:
            closed = bare_body(vehicle.model, self.water, f'vehicle "{vehicle.name}"')[0].collision
            self._hulls[vehicle.name] = Obstacle(Solid(closed, pose_of(vehicle)[None]))
        return self._hulls[vehicle.name]


def _name_of(solid: Solid) -> str:
    if solid.prop is not None:
        return f'the prop "{solid.prop}"'
    return {"terrain": "the bed", "object": "a mesh of the world"}.get(solid.label, f"the world's {solid.label}")
