"""Leapfrog integrator for Fossen's equations of motion: velocities first, then the pose by the new velocities.

A kinematic override replaces the velocities with commanded ones, whatever the forces. Contact still applies.
"""

import warp as wp

from halocline._dynamics.forces import Forces, sum_forces
from halocline._dynamics.types import (
    BodyModel,
    Control,
    Model,
    Motion,
    Pair,
    Proposal,
    SpatialMatrix,
    State,
    body_to_world,
    row_of,
    times,
    widen,
)
from halocline._ocean.waves import Sea, set_time

wp.set_module_options({"enable_backward": False})

FASTEST = 1000.0
"""A body has diverged above this speed [m/s], or above MAX_STEP_ANGLE in one step [rad]."""
WIDEST_TURN = 2.0


@wp.func
def invert(m: wp.mat33) -> wp.mat33:
    # Scaled first, because the determinant of a ship's inertia overflows a float32.
    scale = 1.0 / wp.trace(m)
    return wp.inverse(m * scale) * scale


@wp.func
def steadied(mass: wp.mat33, stiffness: wp.vec3, dt: float) -> wp.mat33:
    """Damping too stiff for the step is made just implicit enough not to overshoot. Steady states are unchanged."""
    return mass + wp.diag(wp.max(stiffness * dt - wp.get_diag(mass), wp.vec3()))


@wp.func
def mobility(body: BodyModel, forces: Forces, dt: float) -> SpatialMatrix:
    """The inverse of rigid plus added mass. As a lagged force, added mass would diverge once above the dry mass."""
    added = body.added_mass
    linear = steadied(wp.diag(wp.vec3(body.mass)) + added.linear * forces.wetness, forces.stiffness.linear, dt)
    angular = steadied(body.inertia + added.angular * forces.wetness, forces.stiffness.angular, dt)
    coupling = added.coupling * forces.wetness
    linear_inverse = invert(linear)
    reduced = linear_inverse * coupling
    inverse = SpatialMatrix()
    inverse.angular = invert(angular - wp.transpose(coupling) * reduced)
    inverse.coupling = -(reduced * inverse.angular)
    inverse.linear = linear_inverse - inverse.coupling * wp.transpose(reduced)
    return inverse


@wp.func
def acceleration(body: BodyModel, forces: Forces, inverse: SpatialMatrix, velocity_b: wp.vec3, spin_b: wp.vec3) -> Pair:
    """The acceleration of the centre of mass over the ground, in body axes."""
    slip_b = velocity_b - forces.water_velocity_b
    momentum = times(body.added_mass, slip_b, spin_b)
    # Added mass resists acceleration relative to the water, as seen from the turning body.
    carried = times(body.added_mass, forces.water_acceleration_b + wp.cross(spin_b, slip_b), wp.vec3())
    force = carried.linear - wp.cross(spin_b, momentum.linear)
    torque = carried.angular - wp.cross(spin_b, momentum.angular) - wp.cross(slip_b, momentum.linear)
    return times(
        inverse,
        forces.wrench_b.linear + force * forces.wetness,
        forces.wrench_b.angular + torque * forces.wetness - wp.cross(spin_b, body.inertia * spin_b),
    )


@wp.func
def mid_step_rate(body: BodyModel, forces: Forces, inverse: SpatialMatrix, motion: Motion, dt: float) -> Pair:
    """Coriolis terms are evaluated again at mid-step; at the old velocities alone they would add energy."""
    velocity_b = wp.transpose(body_to_world(motion)) * motion.velocity
    half = 0.5 * dt
    rate = Pair()
    for _ in range(2):
        rate = acceleration(body, forces, inverse, velocity_b + rate.linear * half, motion.spin_b + rate.angular * half)
    return rate


@wp.kernel
def accelerate(model: Model, state: State, control: Control, sea: Sea) -> None:
    env, index = wp.tid()
    dt = float(model.dt)
    body = model.bodies[row_of(model, env), index]
    motion = state.motion[env, index]
    forces = sum_forces(model, state, control, sea, env, index)
    proposal = Proposal()
    proposal.mobility = mobility(body, forces, dt)
    if control.held[env, index] == 0:
        rate = mid_step_rate(body, forces, proposal.mobility, motion, dt)
        proposal.velocity = motion.velocity + body_to_world(motion) * rate.linear * dt
        proposal.spin_b = motion.spin_b + rate.angular * dt
    state.proposals[env, index] = proposal


@wp.func
def settled(rate: wp.vec3) -> wp.vec3:
    """Flush tiny values to zero before they decay to denormal numbers, which are slow."""
    return wp.vec3(
        wp.where(wp.abs(rate[0]) < 1.0e-15, 0.0, rate[0]),
        wp.where(wp.abs(rate[1]) < 1.0e-15, 0.0, rate[1]),
        wp.where(wp.abs(rate[2]) < 1.0e-15, 0.0, rate[2]),
    )


@wp.func
def moved(before: Motion, velocity: wp.vec3, spin_b: wp.vec3, center_of_mass_b: wp.vec3, dt: wp.float64) -> Motion:
    half_turn = widen(spin_b) * (wp.float64(0.5) * dt)
    tangent = half_turn * (wp.float64(1.0) + wp.length_sq(half_turn) / wp.float64(3.0))
    after = Motion()
    after.position = before.position + widen(velocity) * dt
    after.orientation = wp.normalize(before.orientation * wp.quatd(tangent[0], tangent[1], tangent[2], wp.float64(1.0)))
    after.origin = after.position - wp.quat_rotate(after.orientation, widen(center_of_mass_b))
    after.velocity = velocity
    after.spin_b = spin_b
    after.acceleration = (velocity - before.velocity) / float(dt)
    after.spin_rate_b = (spin_b - before.spin_b) / float(dt)
    after.delta_velocity = before.delta_velocity + widen(velocity) - widen(before.velocity)
    after.delta_angle_b = before.delta_angle_b + widen(spin_b) * dt
    return after


@wp.func
def take_samples(state: State, env: int, index: int, tick: wp.int64, motion: Motion) -> None:
    for sampler in range(state.samplers.shape[0]):
        if state.samplers[sampler].next_tick == tick:
            state.previous_samples[env, index, sampler] = state.samples[env, index, sampler]
            state.samples[env, index, sampler] = motion


@wp.kernel
def advance(model: Model, state: State) -> None:
    env, index = wp.tid()
    tick = state.tick[0] + wp.int64(1)
    motion = state.motion[env, index]
    velocity = settled(state.proposals[env, index].velocity)
    spin_b = settled(state.proposals[env, index].spin_b)
    if state.diverged[env, index] == wp.int64(0):
        if wp.length(velocity) < FASTEST and wp.length(spin_b) * float(model.dt) < WIDEST_TURN:
            center_of_mass_b = model.bodies[row_of(model, env), index].center_of_mass_b
            motion = moved(motion, velocity, spin_b, center_of_mass_b, model.dt)
            state.motion[env, index] = motion
        else:
            state.diverged[env, index] = tick
            state.any_diverged[0] = 1
    take_samples(state, env, index, tick, motion)


@wp.kernel
def end_tick(model: Model, state: State, sea: Sea) -> None:
    tick = state.tick[0] + wp.int64(1)
    state.tick[0] = tick
    set_time(sea, wp.float64(tick) * model.dt)
    for index in range(state.samplers.shape[0]):
        sampler = state.samplers[index]
        if sampler.next_tick == tick:
            # Counted from the start, not from the last sample, so a period of 13.3 ticks does not become 14.
            sampler.count += wp.int64(1)
            sampler.previous_tick = sampler.last_tick
            sampler.last_tick = tick
            sampler.next_tick = wp.int64(wp.ceil(wp.float64(sampler.count) * sampler.period - wp.float64(1.0e-5)))
            state.samplers[index] = sampler


EASING = 0.08
"""The lag of the kinematic override, so that an IMU sees a finite acceleration [s]."""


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
