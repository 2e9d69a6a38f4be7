"""What the tasks share: a vehicle in its water, and the parts that each of them must give."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from halocline._device import get_device
from halocline._mesh import primitives
from halocline._mesh.mesh import Mesh
from halocline._ocean.waves import Water
from halocline._ocean.weather import water_at
from halocline._raycast.instances import Solid
from halocline._raycast.scene import RayScene
from halocline._rl.observations import NAVIGATION_LIMITS
from halocline._sim.bodies import make_body, start_height
from halocline._spec.scenario import Scenario, VehicleSpec
from halocline._spec.schema import ZERO, Place

PATCH = 50.0
"""An episode in open water is set within this of the origin, east and north, so that each meets other waves [m]."""
GOAL_COLOR = (0.95, 0.4, 0.03)


def ring(radius: float, thickness: float = 0.07) -> Mesh:
    """Level, for markers. Its thickness is a share of its radius."""
    angle = np.linspace(0.0, 2.0 * np.pi, 9)
    return primitives.revolve(
        radius / 2 * np.column_stack([2.0 + thickness * np.cos(angle), thickness * np.sin(angle)])
    )


class Task:
    Settings: ClassVar[type]
    kernels: ClassVar[tuple[Any, Any, Any]]
    """To place a vehicle that is due, to score a step, and to observe. Each takes `data` first."""
    failure: ClassVar[float] = 0.0
    """The reward for a step that ends badly."""

    def __init__(self, settings: Any, place: Place) -> None:
        self.settings, self.device = settings, get_device(settings.device)
        vehicle = VehicleSpec("vehicle", replace(settings.vehicle, sensors=()), ZERO, ZERO)
        water = water_at(settings.water, settings.wind, 0.0)
        self.scenario = Scenario(
            "open-water", seed=settings.world_seed, dt=settings.dt, water=water, wind=settings.wind, vehicles=(vehicle,)
        )
        self.body = make_body(vehicle, self.scenario)
        self.water = Water(water, settings.world_seed, np.zeros(3), self.device)
        self.afloat = self.body.is_boat
        self.z = start_height(vehicle, water) if self.afloat else -settings.depth
        """About which the task is set."""
        if not self.afloat and settings.depth < self.body.reach:
            (place / "depth").fail(f"must be at least {self.body.reach:.2f}, to cover this vehicle.")
        self.ceiling = self.z if self.afloat else -self.body.reach
        """No start and no goal is higher."""
        self.look_below = 0.0
        """How far under an episode's goal its pictures must reach [m]."""
        self.data: Any = None

    def _equip(self, low: Iterable[float], high: Iterable[float], solids: Sequence[Solid] = ()) -> None:
        """With the limits of the task's own part of an observation."""
        self.low = np.array([*np.negative(NAVIGATION_LIMITS), *low], dtype=np.float32)
        self.high = np.array([*NAVIGATION_LIMITS, *high], dtype=np.float32)
        self.scene = RayScene(solids, {}, np.zeros(3), self.device)

    def build_world(self, stage: Any) -> None:
        """Whatever solids it has."""

    def markers(self) -> list[Mesh]:
        """What pictures show at an episode's goal and, if there are two, at its next goal."""
        return []
