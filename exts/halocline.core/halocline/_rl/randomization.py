"""Domain randomization and reset of one environment's single body, from inside a kernel."""

import warp as wp

from halocline._dynamics.types import (
    BodyModel,
    Contact,
    ContactRecord,
    ContactState,
    HullModel,
    Model,
    Power,
    SpatialMatrix,
    State,
)


@wp.struct
class RandomizationRanges:
    """The nominal body, and the minimum and maximum of each randomised parameter. Most are factors."""

    body: wp.array(dtype=BodyModel)
    hull: wp.array(dtype=HullModel)
    density: float
    mass: wp.vec2
    """Also scales the inertia and the displaced volume, to preserve the trim."""
    buoyancy: wp.vec2
    inertia: wp.vec2
    added_mass: wp.vec2
    damping: wp.vec2
    thrust: wp.vec2
    buoyancy_shift: wp.vec2
    """[m]"""
    current: wp.vec2
    """Horizontal speed, in a random direction [m/s]."""
    charge: wp.vec2
    """The battery's state of charge, from 0 to 1."""


@wp.func
def uniform(limits: wp.vec2, key: int, stream: int) -> float:
    """A uniform sample. The same key and stream always give the same number."""
    random = wp.rand_init(key, stream)
    return wp.randf(random, limits[0], limits[1])


@wp.func
def uniform_vec3(limits: wp.vec2, key: int, stream: int) -> wp.vec3:
    random = wp.rand_init(key, stream)
    return wp.vec3(limits[0]) + wp.vec3(wp.randf(random), wp.randf(random), wp.randf(random)) * (limits[1] - limits[0])


@wp.func
def level_direction(bearing: float) -> wp.vec3:
    return wp.vec3(wp.cos(bearing), wp.sin(bearing), 0.0)


@wp.func
def scale_diagonal(m: SpatialMatrix, linear: wp.vec3, angular: wp.vec3) -> SpatialMatrix:
    """Scale each diagonal entry, by the factor's root on its row and column so that the matrix stays positive."""
    along = wp.diag(wp.vec3(wp.sqrt(linear[0]), wp.sqrt(linear[1]), wp.sqrt(linear[2])))
    about = wp.diag(wp.vec3(wp.sqrt(angular[0]), wp.sqrt(angular[1]), wp.sqrt(angular[2])))
    result = SpatialMatrix()
    result.linear = along * m.linear * along
    result.coupling = along * m.coupling * about
    result.angular = about * m.angular * about
    return result


@wp.func
def randomize(model: Model, ranges: RandomizationRanges, env: int, key: int) -> None:
    body = ranges.body[0]
    size = uniform(ranges.mass, key, 0)
    body.mass = body.mass * size
    body.inertia = body.inertia * (size * uniform(ranges.inertia, key, 1))
    body.added_mass = scale_diagonal(
        body.added_mass, uniform_vec3(ranges.added_mass, key, 2), uniform_vec3(ranges.added_mass, key, 3)
    )
    along = uniform_vec3(ranges.damping, key, 4)
    about = uniform_vec3(ranges.damping, key, 5)
    body.linear_damping.linear = wp.cw_mul(body.linear_damping.linear, along)
    body.linear_damping.angular = wp.cw_mul(body.linear_damping.angular, about)
    body.quadratic_damping.linear = wp.cw_mul(body.quadratic_damping.linear, along)
    body.quadratic_damping.angular = wp.cw_mul(body.quadratic_damping.angular, about)
    model.bodies[env, 0] = body

    hull = ranges.hull[0]
    volume_scale = size * uniform(ranges.buoyancy, key, 6)
    hull.volume = hull.volume * volume_scale
    hull.solidity = hull.solidity * volume_scale
    hull.resting_volume = wp.min(hull.volume, body.mass / ranges.density)
    hull.drag_factor = along[0]
    hull.buoyancy_shift_b = uniform_vec3(ranges.buoyancy_shift, key, 7)
    model.hulls[env, 0] = hull

    model.currents[env] = level_direction(uniform(wp.vec2(0.0, wp.tau), key, 8)) * uniform(ranges.current, key, 9)
    for channel in range(model.gains.shape[1]):
        model.gains[env, channel] = uniform(ranges.thrust, key, 11 + channel)


@wp.func
def recharge(model: Model, state: State, ranges: RandomizationRanges, env: int, key: int) -> None:
    battery = model.batteries[0]
    charge = uniform(ranges.charge, key, 10)
    power = Power()
    power.charge = wp.float64(charge)
    power.voltage = wp.lerp(battery.empty_voltage, battery.full_voltage, charge)
    state.power[env, 0] = power


@wp.func
def clear_state(state: State, contacts: ContactState, env: int) -> None:
    """Clear what `Engine.reset` does for a single body without wheels or sensors, except its motion and power."""
    state.diverged[env, 0] = wp.int64(0)
    for thruster in range(state.outputs.shape[1]):
        state.outputs[env, thruster] = wp.vec2()
    for propeller in range(state.shaft_speeds.shape[1]):
        state.shaft_speeds[env, propeller] = 0.0
    for fin in range(state.fin_angles.shape[1]):
        state.fin_angles[env, fin] = 0.0
    contacts.records[env, 0] = ContactRecord()
    for sphere in range(contacts.clearances.shape[1]):
        contacts.clearances[env, sphere] = 0.0
    for entry in range(contacts.contacts.shape[1]):
        contacts.contacts[env, entry] = Contact()
    for prop in range(contacts.prop_contact_ticks.shape[2]):
        contacts.prop_contact_ticks[env, 0, prop] = wp.int64(0)
