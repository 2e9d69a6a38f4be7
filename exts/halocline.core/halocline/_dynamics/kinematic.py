"""Motion that is commanded, and owes nothing to forces or mass. Contact still stops it."""

import warp as wp

from halocline._dynamics.types import Control, Model, Pair, State, body_to_world

wp.set_module_options({"enable_backward": False})

EASING = 0.08
"""The time constant with which it follows, so that an IMU feels no infinite jolt [s]."""


@wp.struct
class Order:
    on: int
    twist_b: Pair


@wp.kernel
def overrule(model: Model, state: State, control: Control, orders: wp.array(dtype=Order)) -> None:
    env, index = wp.tid()
    order = orders[index]
    if order.on == 0 or control.held[env, index] != 0:
        return
    motion = state.motion[env, index]
    share = wp.min(float(model.dt) / EASING, 1.0)
    proposal = state.proposals[env, index]
    proposal.velocity = wp.lerp(motion.velocity, body_to_world(motion) * order.twist_b.linear, share)
    proposal.spin_b = wp.lerp(motion.spin_b, order.twist_b.angular, share)
    state.proposals[env, index] = proposal
