"""The wind, which is the same everywhere, and its push on what stands out of the water."""

from typing import Any

import numpy as np
import warp as wp

from halocline._device import struct_array
from halocline._dynamics.commands import immersion
from halocline._dynamics.types import BodyModel, Effort, Gust, Model, Situation, State, with_force
from halocline._ocean.waves import Sea
from halocline._spec.environment import WindSpec

AIR_DENSITY = 1.225
_PERIODS = np.geomspace(2.0, 60.0, 12)


def add_wind(model: Any, spec: WindSpec, seed: int, device: Any) -> None:
    """Gusts are sinusoids, by turns along the wind and across it, whose spectrum falls as Kolmogorov's does."""
    heading = np.radians(spec.direction_deg)
    axes = np.array([[np.cos(heading), np.sin(heading), 0.0], [-np.sin(heading), np.cos(heading), 0.0]])
    sizes = np.cbrt(_PERIODS).reshape(-1, 2)
    sizes *= spec.gust * spec.speed * np.sqrt(2.0) / np.linalg.norm(sizes, axis=0)
    model.wind = wp.vec3(*(spec.speed * axes[0]))
    model.gusts = struct_array(
        Gust,
        len(_PERIODS) if sizes.any() else 0,
        device,
        amplitude=(sizes[..., None] * axes).reshape(-1, 3),
        frequency=1.0 / _PERIODS,
        phase=np.random.default_rng([seed, *b"wind"]).uniform(size=len(_PERIODS)),
    )


@wp.func
def wind_now(model: Model, state: State) -> wp.vec3:
    wind = wp.vec3()
    for index in range(model.gusts.shape[0]):
        gust = model.gusts[index]
        turns = gust.phase + gust.frequency * wp.float64(state.tick[0]) * model.dt
        wind += gust.amplitude * wp.sin(wp.tau * float(turns - wp.floor(turns)))
    return wind + model.wind


@wp.func
def with_windage(effort: Effort, body: BodyModel, sea: Sea, at: Situation) -> Effort:
    arm_b = body.center_of_windage_b
    slip_b = at.air_slip_b + wp.cross(at.spin_b, arm_b)
    dry = 1.0 - immersion(sea, at.position + at.rotation * arm_b, 0.1 * body.reach)
    return with_force(effort, arm_b, wp.cw_mul(body.windage, slip_b) * (-0.5 * AIR_DENSITY * wp.length(slip_b) * dry))
