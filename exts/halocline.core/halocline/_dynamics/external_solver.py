"""Coupling to an external solver, such as PhysX, that owns the bodies, their joints and their contacts.

That solver knows only the dry mass. So each body is given the one wrench under which it accelerates as it would with
its added mass. The solver's constraint forces must act on that mass too. They are recovered from how the last step
differed from the prediction, so any impulse ends by moving the whole mass, after a lag of a few steps.

A sustained force, such as a joint's, would leave one step's impulse as a permanent error, and a neutral pair of links
would drift. So jointed bodies also correct that error, except in contact, where it would make them bounce.
"""

import warp as wp

from halocline._dynamics.contact_solver import COLLISION_DEBOUNCE, count_collision, is_landing
from halocline._dynamics.forces import sum_forces
from halocline._dynamics.integrator import FASTEST, invert, mid_step_rate, mobility, take_samples
from halocline._dynamics.types import ContactState, Control, Model, Motion, Pair, State, body_to_world, narrow, widen
from halocline._ocean.waves import Sea
from halocline._raycast.heightfield import Hit
from halocline._raycast.queries import Scene, nearest_fixed, nearest_on_mesh

wp.set_module_options({"enable_backward": False})

WARM_UP_STEPS = 2.0
"""Isaac Sim takes this many steps before forces can be applied."""
DOCK_PULL = 0.2
"""The fraction of its offset from its dock that a held body corrects in one step."""
FAINTEST_TOUCH = 0.01
"""The acceleration that the solver must add for a body to be touching something [m/s^2]."""
NEAR = 0.06
"""The solver's shapes differ from our spheres by up to this share of a body's reach."""


@wp.struct
class Link:
    """One body's coupling state between steps. All in the world frame."""

    gravity: wp.vec3
    """The gravity that the solver applies itself."""
    group: int
    """Shared by bodies that joints connect."""
    jointed: int
    dock: wp.vec3d
    dock_orientation: wp.quatd
    before: Pair
    """Linear and angular velocity at the start of the step."""
    expected: Pair
    """The predicted velocity at its end, if the solver adds no force."""
    outside: Pair
    """The solver's own force and torque in the last step."""
    guess: Pair
    """The prediction of `constraint_wrench` that was used."""
    debt: Pair
    """The accumulated error of those predictions."""


@wp.struct
class Solver:
    """Arrays exchanged with the external solver. The rows are the vehicles, and then the other moving bodies."""

    transforms: wp.array2d(dtype=float)
    """The origin in the stage, and a quaternion xyzw."""
    velocities: wp.array2d(dtype=float)
    """Velocity of the centre of mass, linear then angular."""
    forces: wp.array2d(dtype=float)
    torques: wp.array2d(dtype=float)
    links: wp.array(dtype=Link)
    last_touches: wp.array(dtype=wp.int64)
    """By group: the last tick of contact, or 0 for never."""
    origin: wp.vec3d
    vehicles: int
    history: wp.array2d(dtype=Motion)
    """A ring buffer, by tick and body."""


@wp.func
def triple(rows: wp.array2d(dtype=float), row: int, first: int) -> wp.vec3:
    return wp.vec3(rows[row, first], rows[row, first + 1], rows[row, first + 2])


@wp.func
def fallen(link: Link, velocity: wp.vec3, dt: float) -> wp.vec3:
    """The part of the initial velocity that came from free fall during the warm-up. The first step removes it."""
    steps = wp.dot(velocity, link.gravity) / wp.max(wp.length_sq(link.gravity) * dt, 1.0e-20)
    return link.gravity * (dt * wp.clamp(steps, 0.0, WARM_UP_STEPS))


@wp.kernel
def adopt(model: Model, state: State, solver: Solver, stepped: bool) -> None:
    index = wp.tid()
    motion = state.motion[0, index]
    axis = widen(triple(solver.transforms, index, 3))
    motion.orientation = wp.normalize(wp.quatd(axis[0], axis[1], axis[2], wp.float64(solver.transforms[index, 6])))
    motion.origin = widen(triple(solver.transforms, index, 0)) - solver.origin
    motion.position = motion.origin
    if index < solver.vehicles:
        motion.position += wp.quat_rotate(motion.orientation, widen(model.bodies[0, index].center_of_mass_b))
    motion.velocity = triple(solver.velocities, index, 0)
    if not stepped and state.tick[0] == wp.int64(0) and index < solver.vehicles:
        motion.velocity -= fallen(solver.links[index], motion.velocity, float(model.dt))
    motion.spin_b = wp.transpose(body_to_world(motion)) * triple(solver.velocities, index, 3)
    if wp.length(motion.velocity) < FASTEST and wp.length(motion.spin_b) + wp.length(narrow(motion.position)) < wp.inf:
        state.motion[0, index] = motion
    elif index < solver.vehicles and state.any_diverged[0] == 0:
        state.diverged[0, index] = state.tick[0] + wp.int64(1)
        state.any_diverged[0] = 1


@wp.func
def back_to_dock(link: Link, motion: Motion, dt: float) -> Pair:
    """The acceleration, in body axes, that stops a body and takes it part of the way back."""
    turn = wp.quat_inverse(motion.orientation) * link.dock_orientation
    angle_b = narrow(wp.vec3d(turn[0], turn[1], turn[2])) * wp.where(float(turn[3]) < 0.0, -2.0, 2.0)
    wanted = narrow(link.dock - motion.position) * (DOCK_PULL / dt)
    rate = Pair()
    rate.linear = wp.transpose(body_to_world(motion)) * (wanted - motion.velocity) / dt
    rate.angular = (angle_b * (DOCK_PULL / dt) - motion.spin_b) / dt
    return rate


@wp.func
def guessed(solver: Solver, link: Link, tick: wp.int64, dt: float) -> Pair:
    """The solver's force and torque in the coming step."""
    last_touch = solver.last_touches[link.group]
    clear = last_touch == wp.int64(0) or float(tick - last_touch) * dt > COLLISION_DEBOUNCE
    repaid = wp.where(clear, float(link.jointed), 0.0)
    guess = Pair()
    guess.linear = link.outside.linear + link.debt.linear * repaid
    guess.angular = link.outside.angular + link.debt.angular * repaid
    return guess


@wp.kernel
def push(model: Model, state: State, control: Control, sea: Sea, solver: Solver) -> None:
    index = wp.tid()
    dt = float(model.dt)
    body = model.bodies[0, index]
    link = solver.links[index]
    motion = state.motion[0, index]
    rotation = body_to_world(motion)
    to_body = wp.transpose(rotation)

    forces = sum_forces(model, state, control, sea, 0, index)
    lagged = guessed(solver, link, state.tick[0], dt)
    rate = Pair()
    if control.held[0, index] == 0:
        forces.wrench_b.linear = forces.wrench_b.linear + to_body * lagged.linear
        forces.wrench_b.angular = forces.wrench_b.angular + to_body * lagged.angular
        rate = mid_step_rate(body, forces, mobility(body, forces, dt), motion, dt)
    else:
        lagged = Pair()
        link.debt = Pair()
        rate = back_to_dock(link, motion, dt)

    force = body.mass * (rotation * rate.linear - link.gravity) - lagged.linear
    actual = triple(solver.velocities, index, 0)
    force += (motion.velocity - actual) * (body.mass / dt)
    net_b = body.inertia * rate.angular - to_body * lagged.angular
    # The solver adds the gyroscopic torque of the dry body, which `rate` has in it already.
    torque = rotation * (net_b + wp.cross(motion.spin_b, body.inertia * motion.spin_b))
    if state.any_diverged[0] == 1 or not wp.length_sq(force) + wp.length_sq(torque) < wp.inf:
        force = wp.vec3()
        torque = wp.vec3()
    for axis in range(3):
        solver.forces[index, axis] = force[axis]
        solver.torques[index, axis] = torque[axis]

    link.guess = lagged
    link.before.linear = motion.velocity
    link.before.angular = rotation * motion.spin_b
    link.expected.linear = actual + (force / body.mass + link.gravity) * dt
    link.expected.angular = rotation * (motion.spin_b + invert(body.inertia) * net_b * dt)
    solver.links[index] = link


@wp.kernel
def recover(model: Model, state: State, solver: Solver) -> None:
    index = wp.tid()
    dt = float(model.dt)
    tick = state.tick[0] + wp.int64(1)
    motion = state.motion[0, index]
    if index < solver.vehicles:
        body = model.bodies[0, index]
        link = solver.links[index]
        rotation = body_to_world(motion)
        to_body = wp.transpose(rotation)
        link.outside.linear = (motion.velocity - link.expected.linear) * (body.mass / dt)
        link.outside.angular = rotation * (body.inertia * (motion.spin_b - to_body * link.expected.angular)) / dt
        link.debt.linear = link.debt.linear + link.outside.linear - link.guess.linear
        link.debt.angular = link.debt.angular + link.outside.angular - link.guess.angular
        solver.links[index] = link
        motion.acceleration = (motion.velocity - link.before.linear) / dt
        motion.spin_rate_b = (motion.spin_b - to_body * link.before.angular) / dt
        motion.delta_velocity = motion.delta_velocity + widen(motion.velocity) - widen(link.before.linear)
        motion.delta_angle_b = motion.delta_angle_b + widen(motion.spin_b) * model.dt
        state.motion[0, index] = motion
    solver.history[int(tick % wp.int64(solver.history.shape[0])), index] = motion
    take_samples(state, 0, index, tick, motion)


@wp.func
def nearest_other(scene: Scene, state: State, solver: Solver, index: int, p: wp.vec3, limit: float) -> Hit:
    """The nearest of the fixed solids and the bodies that no joints connect to this one."""
    best = nearest_fixed(scene, p, limit, limit)
    for other in range(scene.bodies):
        if solver.links[other].group != solver.links[index].group:
            solid = scene.solids[other]
            solid.to_local = wp.transpose(body_to_world(state.motion[0, other]))
            solid.position = narrow(state.motion[0, other].origin)
            hit = nearest_on_mesh(solid, p, best.distance)
            if hit.solid >= 0:
                best = hit
                best.solid = other
    return best


@wp.func
def lands(model: Model, state: State, solver: Solver, index: int, solid: int, normal: wp.vec3) -> bool:
    velocity = solver.links[index].before.linear
    if solid < solver.vehicles:
        velocity -= solver.links[solid].before.linear
    normal_b = wp.transpose(body_to_world(state.motion[0, index])) * normal
    return is_landing(model.bodies[0, index], normal_b, -wp.dot(velocity, normal))


@wp.kernel
def note_touches(
    model: Model, state: State, control: Control, contacts: ContactState, scene: Scene, solver: Solver
) -> None:
    """Infer contacts: where the solver has pushed a body and a solid is near, the body has touched that solid."""
    index = wp.tid()
    body = model.bodies[0, index]
    motion = state.motion[0, index]
    link = solver.links[index]
    position = narrow(motion.position)
    near = NEAR * body.reach + wp.length(link.before.linear) * float(model.dt)
    if control.held[0, index] == 1 or wp.length(link.outside.linear) < FAINTEST_TOUCH * body.mass:
        return
    if nearest_other(scene, state, solver, index, position, body.reach + near).solid < 0:
        return
    tick = state.tick[0] + wp.int64(1)
    rotation = body_to_world(motion)
    record = contacts.records[0, index]
    for slot in range(body.spheres.first, body.spheres.end):
        sphere = model.spheres[slot]
        hit = nearest_other(scene, state, solver, index, position + rotation * sphere.center_b, sphere.radius + near)
        if hit.solid >= 0:
            solid = scene.solids[hit.solid]
            solver.last_touches[link.group] = tick
            contacts.touches[0, index, solid.prop] = tick
            landed_on = False
            if hit.solid < solver.vehicles:
                contacts.encounters[0, index, hit.solid] = tick
                landed_on = lands(model, state, solver, hit.solid, index, -hit.normal)
            gentle = landed_on or lands(model, state, solver, index, hit.solid, hit.normal)
            if model.harmless[index, solid.prop] == 0 and not gentle:
                record = count_collision(record, True, True, tick, float(model.dt))
    contacts.records[0, index] = record
