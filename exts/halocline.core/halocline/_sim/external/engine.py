"""Single-environment engine coupled to an external rigid-body solver such as PhysX."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import Launch, Mirror, record
from halocline._dynamics import external_solver
from halocline._dynamics.builder import Body
from halocline._dynamics.integrator import end_tick
from halocline._dynamics.types import Motion
from halocline._errors import HaloclineError, InputError
from halocline._frames import Array, quat_from_matrix
from halocline._ocean.waves import Water
from halocline._raycast.scene import RayScene
from halocline._sim.engine import Engine
from halocline._spec.scenario import Scenario

MOST_POSED = 32
"""Limit on the prims that move without physics."""
_MEMORY = 1.0
"""How long the bodies' state history is retained, for images that are rendered late [s]."""
_MOST_REMEMBERED = 2048
_FURTHEST = 65_536.0
"""The solver's positions are float32 from the stage's origin, and beyond this their steps are 8 mm or more [m]."""


class RigidBodies(Protocol):
    """An ordered view of a solver's rigid bodies. Warp arrays are float32, on `device`, and in the world frame."""

    device: Any

    def transforms(self) -> Any:
        """Shape (bodies, 7): the origin, and a quaternion xyzw."""

    def velocities(self) -> Any:
        """Shape (bodies, 6): the linear velocity of the centre of mass, and the angular velocity."""

    def apply(self, forces: Any, torques: Any) -> None:
        """Apply forces and torques for the next step, each of shape (bodies, 3), about the centre of mass."""

    def mass_properties(self) -> tuple[Array, Array, Array]:
        """Masses, centres of mass and inertias about them, in each body's own axes."""

    def set_mass_properties(self, index: int, mass: float, center: Array, inertia: Array) -> None: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class Outside:
    """The solver's bodies: first the vehicles, and then any others."""

    bodies: RigidBodies
    gravities: Array
    """Shape (bodies, 3)."""
    groups: Sequence[int]
    """For each body, the index of one of the bodies that joints connect it to, or its own."""


class CoupledEngine(Engine):
    def __init__(
        self, scenario: Scenario, bodies: Sequence[Body], scene: RayScene, water: Water, outside: Outside
    ) -> None:
        for vehicle in scenario.vehicles:
            if (distance := math.hypot(*(vehicle.position or ()))) > _FURTHEST:
                raise InputError(
                    f"vehicle \"{vehicle.name}\": is {distance / 1000:,.0f} km from the stage's origin, where PhysX's "
                    "single precision cannot follow it. Move the site to the origin, or run it without Isaac Sim."
                )
        self._outside, self._count = outside, len(outside.groups)
        rows, device = self._count + MOST_POSED, scene.device
        self._links = Mirror.zeros(rows, external_solver.Link, device)
        length = min(math.ceil(_MEMORY / scenario.dt) + 1, _MOST_REMEMBERED)
        self._solver = solver = external_solver.Solver()
        solver.links, solver.origin, solver.vehicles = self._links.array, wp.vec3d(*scene.origin), len(bodies)
        solver.last_touches = wp.zeros(rows, dtype=wp.int64, device=device)
        solver.history = wp.zeros((length, rows), dtype=Motion, device=device)
        solver.transforms = wp.array(np.tile([0, 0, 0, 0, 0, 0, 1], (rows, 1)), dtype=float, device=device)
        solver.velocities = wp.zeros((rows, 6), dtype=float, device=device)
        solver.forces, solver.torques = (wp.zeros((self._count, 3), dtype=float, device=device) for _ in range(2))
        self._wrench = [each.to(outside.bodies.device) for each in (solver.forces, solver.torques)]
        self._before: Callable[[], None] | None = None
        super().__init__(scenario, bodies, scene, water, 1, rows)
        super().reset(None)

        links, start = self._links.host, self.motion.host[0]
        links["dock"], links["dock_orientation"] = start["position"], start["orientation"]
        links["gravity"][: self._count] = outside.gravities
        links["group"] = [*outside.groups, *range(self._count, rows)]
        links["jointed"] = np.bincount(links["group"])[links["group"]] > 1
        self._links.push()

    def begin(self) -> None:
        """Take the solver's state as that of tick 0."""
        self._read()
        inputs = [self._model, self._state, self._solver, False]
        wp.launch(external_solver.adopt, len(self._links.host), inputs, device=self.device)
        self.samples.host[...] = self.fetch(self.motion)[..., None]
        self.samples.push()
        self._solver.history[0].assign(self.motion.host[0])
        self.edits += 1

    def _plan(self, scene: RayScene) -> None:
        self._before = None

    def prepare_steps(self) -> None:
        if self._before is not None:
            return
        model, state, solver, vehicles = self._model, self._state, self._solver, (len(self.bodies),)
        movers = self._links.host.shape
        adopt = [Launch(external_solver.adopt, movers, (model, state, solver, stepped)) for stepped in (False, True)]
        push = Launch(external_solver.push, vehicles, (model, state, self._control, self._sea, solver))
        touch = (model, state, self._control, self._contact, self._scene.data, solver)
        after = [adopt[1], Launch(external_solver.recover, movers, (model, state, solver))]
        after += [
            Launch(external_solver.note_touches, vehicles, touch),
            Launch(end_tick, (1,), (model, state, self._sea)),
        ]
        # Not as graphs: capturing one on a GPU would disturb the solver's and the renderer's own work.
        self._before = record([adopt[0], *self._force_launches(self._scene), push], self.device)
        self._after = record(after, self.device)

    def place(self, slot: int, pose: Array) -> None:
        """Set the 4x4 pose of a kinematic prim."""
        self._solver.transforms[self._count + slot].assign(
            np.array([*pose[:3, 3], *quat_from_matrix(pose[:3, :3])], dtype=np.float32)
        )

    def before_step(self) -> None:
        # Read again, since a script may have moved a body between steps, and that is no force.
        self.prepare_steps()
        self._read()
        assert self._before is not None
        self._before()
        for theirs, ours in zip(self._wrench, (self._solver.forces, self._solver.torques), strict=True):
            if theirs is not ours:
                wp.copy(theirs, ours)
        if self.device.is_cuda:
            # The solver works on a stream of its own.
            wp.synchronize_stream(self.device)
        self._outside.bodies.apply(*self._wrench)

    def after_step(self) -> None:
        self.prepare_steps()
        self._read()
        self._after()
        self.tick += 1
        if self._any_diverged.host[0]:
            self._raise_divergence()

    def _read(self) -> None:
        bodies, solver = self._outside.bodies, self._solver
        wp.copy(solver.transforms, bodies.transforms(), count=7 * self._count)
        wp.copy(solver.velocities, bodies.velocities(), count=6 * self._count)

    def motions_at(self, tick: int) -> NDArray[Any] | None:
        length = self._solver.history.shape[0]
        if not max(self.tick - length, -1) < tick <= self.tick:
            return None
        return self._solver.history[tick % length].numpy()[None].copy()

    def step(self, count: int) -> None:
        raise HaloclineError("this simulation is stepped by Isaac Sim. Press Play, or step the app or its World.")

    def reset(self, envs: NDArray[np.integer] | None) -> None:
        raise HaloclineError("this simulation is reset by Isaac Sim. Press Stop and Play, or reset its World.")
