"""A fixed thing in the world, and the sensors that it carries."""

from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

from halocline._errors import SetOnce
from halocline._frames import quat_from_rpy
from halocline._sensors.base import Sensor, Surroundings
from halocline._sim.engine import Engine
from halocline._sim.mounting import mount
from halocline._spec.scenario import PropSpec


class Prop(SetOnce):
    def __init__(self, spec: PropSpec, engine: Engine, world: Surroundings) -> None:
        self._spec = spec
        standing = np.zeros(engine.envs, dtype=engine.motion.host.dtype)
        standing["position"] = standing["origin"] = spec.position - engine.origin
        standing["orientation"] = quat_from_rpy(np.radians(spec.rpy_deg))
        self.name: str = spec.name
        self.sensors: Mapping[str, Sensor] = MappingProxyType(
            mount(spec.sensors, engine, world, spec.name, standing=standing)
        )
