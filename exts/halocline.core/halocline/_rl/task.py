"""Base class of the reinforcement learning tasks: a vehicle in its water, and the kernels that each must provide."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from halocline._device import get_device
from halocline._mesh import primitives
from halocline._mesh.mesh import Mesh
from halocline._ocean.waves import Water, water_at
from halocline._raycast.instances import Solid
from halocline._raycast.scene import RayScene
from halocline._rl.observations import NAVIGATION_LIMITS
from halocline._sim.bodies import make_body, start_height
from halocline._spec.scenario import Scenario, VehicleSpec
from halocline._spec.schema import ZERO, ConfigPath

START_EXTENT = 50.0
"""Open-water episodes start within this of the origin, east and north, so that each has different waves [m]."""
GOAL_COLOR = (0.95, 0.4, 0.03)


def ring(radius: float, thickness: float = 0.07) -> Mesh:
    """A horizontal torus, for markers. Its thickness is a fraction of its radius."""
    angle = np.linspace(0.0, 2.0 * np.pi, 9)
    return primitives.revolve(
        radius / 2 * np.column_stack([2.0 + thickness * np.cos(angle), thickness * np.sin(angle)])
    )


class Task:
    """Base class of a reinforcement learning task: its scenario, its observation limits and its kernels."""

    Settings: ClassVar[type]
    kernels: ClassVar[tuple[Any, Any, Any]]
    """The kernels that place a vehicle on reset, score a step, and observe. Each takes `data` first."""
    failure_reward: ClassVar[float] = 0.0
    """The reward for a step that ends in failure."""

    def __init__(self, settings: Any, place: ConfigPath) -> None:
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
        """The task's nominal height."""
        if not self.afloat and settings.depth < self.body.radius:
            (place / "depth").fail(f"must be at least {self.body.radius:.2f}, to cover this vehicle.")
        self.ceiling = self.z if self.afloat else -self.body.radius
        """No start and no goal is higher."""
        self.look_below = 0.0
        """How far below an episode's goal its rendered images must reach [m]."""
        self.data: Any = None

    def _finish_setup(self, low: Iterable[float], high: Iterable[float], solids: Sequence[Solid] = ()) -> None:
        """Set the observation limits, from those of the task's own part, and build the ray-casting scene."""
        self.low = np.array([*np.negative(NAVIGATION_LIMITS), *low], dtype=np.float32)
        self.high = np.array([*NAVIGATION_LIMITS, *high], dtype=np.float32)
        self.scene = RayScene(solids, {}, np.zeros(3), self.device)

    def build_world(self, stage: Any) -> None:
        """Add the task's solids to the stage, if it has any."""

    def markers(self) -> list[Mesh]:
        """Meshes to render at an episode's goal and, if there are two, at its next goal."""
        return []
