"""The public Prop class."""

from collections.abc import Mapping

import numpy as np

from halocline._errors import Freezable
from halocline._frames import Array, quat_from_rpy
from halocline._sensors.base import Sensor, SensorContext
from halocline._sim.arrays import read_only
from halocline._sim.engine import Engine
from halocline._sim.mounting import mount_sensors
from halocline._spec.scenario import PropSpec


class Prop(Freezable):
    """A static object in the world, and the sensors that it carries."""

    def __init__(self, spec: PropSpec, engine: Engine, world: SensorContext) -> None:
        self._spec, self._envs = spec, engine.envs
        state = np.zeros(engine.envs if spec.sensors else 0, dtype=engine.body_state.host.dtype)
        state["position"] = state["origin"] = spec.position - engine.origin
        state["orientation"] = quat_from_rpy(np.radians(spec.rpy_deg))
        self.name: str = spec.name
        self.sensors: Mapping[str, Sensor] = mount_sensors(spec.sensors, engine, world, spec.name, fixed_state=state)

    @property
    def position(self) -> Array:
        """Position after the seeded jitter, world frame [m], shape (envs, 3)."""
        return read_only(np.tile(self._spec.position, (self._envs, 1)))

    @property
    def orientation(self) -> Array:
        """Prop-to-world rotation, as quaternions xyzw, shape (envs, 4)."""
        return read_only(np.tile(quat_from_rpy(np.radians(self._spec.rpy_deg)), (self._envs, 1)))
