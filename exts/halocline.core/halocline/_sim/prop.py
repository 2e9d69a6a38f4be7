"""A fixed thing in the world, and the sensors that it carries."""

from collections.abc import Mapping

import numpy as np

from halocline._errors import SetOnce
from halocline._frames import Array, quat_from_rpy
from halocline._sensors.base import Sensor, Surroundings
from halocline._sim.engine import Engine
from halocline._sim.mounting import mount
from halocline._sim.state_arrays import read_only
from halocline._spec.scenario import PropSpec


class Prop(SetOnce):
    def __init__(self, spec: PropSpec, engine: Engine, world: Surroundings) -> None:
        self._spec, self._envs = spec, engine.envs
        standing = np.zeros(engine.envs if spec.sensors else 0, dtype=engine.motion.host.dtype)
        standing["position"] = standing["origin"] = spec.position - engine.origin
        standing["orientation"] = quat_from_rpy(np.radians(spec.rpy_deg))
        self.name: str = spec.name
        self.sensors: Mapping[str, Sensor] = mount(spec.sensors, engine, world, spec.name, standing=standing)

    @property
    def position(self) -> Array:
        """Where the seed put it, world frame [m], shape (envs, 3)."""
        return read_only(np.tile(self._spec.position, (self._envs, 1)))

    @property
    def orientation(self) -> Array:
        """Prop to world, as quaternions xyzw, shape (envs, 4)."""
        return read_only(np.tile(quat_from_rpy(np.radians(self._spec.rpy_deg)), (self._envs, 1)))
