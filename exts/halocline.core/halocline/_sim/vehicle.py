"""One vehicle, in every environment at once."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from halocline._device import wait_for_background
from halocline._errors import RELOAD, ByName, InputError, SetOnce, suggest
from halocline._frames import Array, cross, matrix_from_quat, rotate
from halocline._sensors.base import Sensor, Surroundings
from halocline._sim.arguments import choose_envs, per_env
from halocline._sim.engine import Engine
from halocline._sim.mounting import mount
from halocline._sim.state_arrays import read_only
from halocline._sim.telemetry import Telemetry, read_telemetry
from halocline._stage.landmarks import Landmark

_SWITCH = "Call switch_lamp(name, on)."
_RELEASE = "Call release() to let the vehicle go, or reset() to put it back."


class Vehicle(SetOnce):
    """Every array has the environment as its first axis, and is read-only. Motion is the body origin's."""

    def __init__(self, engine: Engine, index: int, world: Surroundings, station: Landmark | None) -> None:
        self._engine, self._index, self._world = engine, index, world
        self._spec, self._body = engine.scenario.vehicles[index], engine.bodies[index]
        self._home = np.array(self._spec.position) if station is None else station.focus
        self.name: str = self._spec.name
        self.num_actuators: int = self._body.actuators

        first = sum(body.actuators for body in engine.bodies[:index])
        self._commands = engine.commands.host[:, first : first + self.num_actuators]
        self._motion = engine.motion.host[:, index]
        self._origins, self._orientations = self._motion["origin"], self._motion["orientation"]
        self._lamps = {lamp.name: slot for slot, (body, lamp) in enumerate(world.lighting.lamps) if body == index}
        self._reset_lamps(None)
        self.sensors: Mapping[str, Sensor] = mount(
            self._body.model.sensors, engine, world, self.name, index, self._body.center_of_mass
        )

    def _cure_for(self, name: str) -> str:
        return {"lamps": _SWITCH, "docked": _RELEASE}.get(name, RELOAD)

    def command(self, u: ArrayLike) -> None:
        """Set the actuators, shape (actuators,) or (envs, actuators), until changed. Values past -1 or 1 saturate."""
        self._commands[...] = per_env(u, self.num_actuators, self._engine.envs, "command")
        self._engine.commands.push()

    def apply_wrench(self, wrench: ArrayLike) -> None:
        """Push with a force [N] and a torque [N m] about the centre of mass, in the body frame, until changed."""
        given, held = per_env(wrench, 6, self._engine.envs, "apply_wrench"), self._engine.wrenches.host[:, self._index]
        held["linear"], held["angular"] = np.clip(given[..., :3], -1e30, 1e30), np.clip(given[..., 3:], -1e30, 1e30)
        self._engine.wrenches.push()

    def release(self, envs: ArrayLike | None = None) -> None:
        """Let a docked vehicle go."""
        self._engine.held.host[choose_envs(envs, self._engine.envs, "release"), self._index] = 0
        self._engine.held.push()

    def switch_lamp(self, name: str, on: bool, envs: ArrayLike | None = None) -> None:
        if name not in self._lamps:
            raise InputError(f'vehicle "{self.name}" has no lamp "{name}". {suggest(str(name), self._lamps)}')
        wait_for_background()
        self._world.lighting.lit[choose_envs(envs, self._engine.envs, "switch_lamp"), self._lamps[name]] = on
        self._update_load()

    def _reset_lamps(self, envs: NDArray[np.integer] | None) -> None:
        wait_for_background()
        for lamp in self._body.model.lamps:
            self._world.lighting.lit[slice(None) if envs is None else envs, self._lamps[lamp.name]] = lamp.on
        self._update_load()

    def _update_load(self) -> None:
        model, engine = self._body.model, self._engine
        lamps = self._world.lighting.lit[:, list(self._lamps.values())] @ np.array([lamp.power for lamp in model.lamps])
        engine.loads.host[:, self._index] = lamps + (model.battery.idle_power if model.battery else 0.0)
        engine.loads.push()
        engine.edits += 1

    @property
    def lamps(self) -> dict[str, NDArray[np.bool_]]:
        """Whether each is on."""
        lit = read_only(self._world.lighting.lit.copy(), _SWITCH)
        return ByName({name: lit[:, slot] for name, slot in self._lamps.items()}, _SWITCH)

    @property
    def docked(self) -> NDArray[np.bool_]:
        return read_only(self._engine.held.host[:, self._index] != 0, _RELEASE)

    @property
    def position(self) -> Array:
        """World frame [m], shape (envs, 3)."""
        self._engine.fetch(self._engine.motion)
        return read_only(self._origins + self._engine.origin)

    @property
    def orientation(self) -> Array:
        """Body to world, as quaternions xyzw, shape (envs, 4)."""
        self._engine.fetch(self._engine.motion)
        return read_only(self._orientations.copy())

    @property
    def linear_velocity(self) -> Array:
        """Over the ground, world frame [m/s], shape (envs, 3)."""
        swing = rotate(self._rotation(), cross(self._motion["spin_b"], self._body.center_of_mass))
        return read_only(self._motion["velocity"] - swing)

    @property
    def angular_velocity(self) -> Array:
        """World frame [rad/s], shape (envs, 3)."""
        return read_only(rotate(self._rotation(), self._motion["spin_b"]))

    def _rotation(self) -> Array:
        self._engine.fetch(self._engine.motion)
        return matrix_from_quat(self._orientations)

    def telemetry(self) -> Telemetry:
        """The true figures that an operator's panel shows."""
        position, velocity = np.asarray(self.position), np.asarray(self.linear_velocity)
        return read_telemetry(self._engine, self._index, self._world, position, velocity, self._home)
