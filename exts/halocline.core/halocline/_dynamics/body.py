"""Work out what a vehicle's settings leave unsaid, from its meshes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from halocline._frames import GRAVITY, Array
from halocline._geometry.hydrostatics import at_waterline, solid_properties, waterline_for
from halocline._geometry.mesh import Mesh, refine
from halocline._geometry.spheres import fill_with_spheres
from halocline._spec.environment import WaterSpec
from halocline._spec.vehicle import VehicleModel

RADIATION_DAMPING = 0.1
"""Of heave, as a share of critical, for a floating hull with no measured damping."""
_MOST_REFINED_FACES = 4000
_OF_THE_SHAPE = ("_filled", "spheres", "reach")


@dataclass(frozen=True, eq=False)
class Body:
    """A vehicle in a given water. Both meshes are closed, and in the body frame."""

    model: VehicleModel
    hull: Mesh
    collision: Mesh
    water: WaterSpec

    def in_water(self, water: WaterSpec) -> "Body":
        if water == self.water:
            return self
        body = replace(self, water=water)
        vars(body).update({key: value for key, value in vars(self).items() if key in _OF_THE_SHAPE})
        return body

    @cached_property
    def _filled(self) -> tuple[float, Array, Array]:
        return solid_properties(self.hull)

    @property
    def center_of_mass(self) -> Array:
        return self._filled[1] if self.model.center_of_mass is None else np.array(self.model.center_of_mass)

    @property
    def center_of_buoyancy(self) -> Array:
        """When wholly under."""
        return self._filled[1] if self.model.center_of_buoyancy is None else np.array(self.model.center_of_buoyancy)

    @property
    def center_of_windage(self) -> Array:
        return self.center_of_mass if self.model.center_of_windage is None else np.array(self.model.center_of_windage)

    @property
    def inertia(self) -> Array:
        return self.model.mass * self._filled[2] if self.model.inertia is None else np.array(self.model.inertia)

    @property
    def added_mass(self) -> Array:
        return np.zeros((6, 6)) if self.model.added_mass is None else np.array(self.model.added_mass)

    @property
    def volume(self) -> float:
        return self.model.volume or self._filled[0]

    @property
    def solidity(self) -> float:
        return self.volume / self._filled[0]

    @property
    def resting_volume(self) -> float:
        return min(self.volume, self.model.mass / self.water.density)

    @property
    def is_boat(self) -> bool:
        """Whether it floats with a good part of it out of the water."""
        return self.resting_volume <= 0.9 * self.volume

    @property
    def triangle_drag(self) -> bool:
        return self.model.linear_damping is None and self.model.quadratic_damping is None

    @cached_property
    def radiation_time(self) -> float:
        if not self.triangle_drag or self.resting_volume > 0.999 * self.volume:
            return 0.0
        waterplane = at_waterline(self.hull, waterline_for(self.hull, self.resting_volume / self.solidity))
        stiffness = self.water.density * GRAVITY * waterplane.waterplane_area * self.solidity
        period_over_tau = np.sqrt((self.model.mass + self.added_mass[2, 2]) / max(stiffness, 1e-9))
        return float(2 * RADIATION_DAMPING * period_over_tau * self.solidity)

    @property
    def displacing_hull(self) -> Mesh:
        """The hull, moved so that its centroid is the centre of buoyancy. `solidity` of it displaces water."""
        return self.hull.moved(self.center_of_buoyancy - self._filled[1])

    @cached_property
    def working_hull(self) -> Mesh:
        """About the centre of mass, and fine enough to follow the flow, which is sampled at its vertices."""
        longest = self.hull.size / 4 if self.triangle_drag else np.inf
        if self.water.waves.hs > 0:
            longest = min(longest, GRAVITY * self.water.waves.tp**2 / (2 * np.pi) / 16)
        shift = self.center_of_buoyancy - self._filled[1] - self.center_of_mass
        return refine(self.hull.moved(shift), longest, _MOST_REFINED_FACES)

    @cached_property
    def spheres(self) -> Array:
        """About the centre of mass."""
        return fill_with_spheres(self.collision.moved(-self.center_of_mass))

    @cached_property
    def reach(self) -> float:
        return float(np.linalg.norm(self.collision.points - self.center_of_mass, axis=1).max())

    @property
    def actuators(self) -> int:
        return self.model.num_actuators
