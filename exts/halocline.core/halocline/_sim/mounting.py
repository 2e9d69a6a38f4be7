"""Join sensors to whatever carries them, and to the engine's clocks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from halocline._errors import ByName, sealed
from halocline._sensors.base import Carrier, Sensor, Surroundings
from halocline._sensors.registry import sensor_class
from halocline._sim.engine import Engine
from halocline._spec.schema import ZERO
from halocline._spec.vehicle import SensorSpec

NO_BODY = 2**30
"""So that rays pass through none. With -1 they would pass through a hull where they cross the surface beside it."""


def mount(
    specs: Sequence[SensorSpec],
    engine: Engine,
    world: Surroundings,
    owner: str,
    body: int = NO_BODY,
    center_of_mass: ArrayLike = ZERO,
    standing: NDArray[Any] | None = None,
) -> ByName[Sensor]:
    """On one of the engine's bodies, or else on something `standing` still."""

    def make(spec: SensorSpec) -> Sensor:
        scenario = engine.scenario
        faults = [each for each in scenario.faults if each.sensor == spec.name and scenario.vehicle_for(each) == owner]
        sampler = engine.sampler_for(spec.rate_hz or 0.0)
        carrier = Carrier(
            owner,
            body,
            np.asarray(center_of_mass),
            last_sample=lambda: (int(engine.fetch(engine.samplers)["last_tick"][sampler]), engine.edits),
            motions=lambda: engine.fetch(engine.samples)[:, :, sampler].copy(),
            motions_at=engine.motions_at,
            standing=standing,
            faults=faults,
            previous_sample=lambda: engine.previous_sample(sampler),
        )
        sensor = sensor_class(spec.type)(spec, world, carrier)
        # Another package's type may keep whatever state it likes.
        return sealed(sensor) if type(sensor).__module__.startswith("halocline.") else sensor

    return ByName({spec.name: make(spec) for spec in specs})
