"""What an actuator is asked for, and how it follows."""

import warp as wp

from halocline._dynamics.types import Control, Model, State
from halocline._ocean.waves import Sea, still_level, surface_height


@wp.func
def demand(model: Model, state: State, control: Control, env: int, body: int, channel: int) -> float:
    """From -1 to 1. It is 0 once the battery is empty, and while the actuator is dead."""
    for index in range(model.outages.shape[0]):
        outage = model.outages[index]
        if outage.channel == channel and outage.first <= state.tick[0] and state.tick[0] < outage.end:
            return 0.0
    live = state.power[env, body].charge > wp.float64(0.0)
    return wp.where(live, wp.clamp(control.commands[env, channel], -1.0, 1.0), 0.0)


@wp.func
def followed(now: float, target: float, response: float) -> float:
    # A decay that is left to run ends in subnormal numbers, which are slow.
    return wp.where(wp.abs(target - now) < 1.0e-6, target, wp.lerp(now, target, response))


@wp.func
def immersion(sea: Sea, p: wp.vec3, height: float) -> float:
    """The share under water of something this tall."""
    if p[2] < still_level(sea) - sea.crest - height:
        return 1.0
    if p[2] > still_level(sea) + sea.crest + height:
        return 0.0
    return wp.clamp(0.5 + (surface_height(sea, p) - p[2]) / height, 0.0, 1.0)
