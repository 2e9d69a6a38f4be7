"""Contact solver for a body's spheres against static geometry: projected Gauss-Seidel (PGS) with Coulomb friction.

Contacts are inelastic and speculative: each is made before the gap closes, and allows just the speed that would close
it, so nothing tunnels. Collision queries are skipped while a sphere stays within its cached clearance.
"""

import warp as wp

from halocline._dynamics.types import (
    BodyModel,
    Contact,
    ContactRecord,
    ContactState,
    Control,
    Model,
    Pair,
    SpatialMatrix,
    Sphere,
    State,
    body_to_world,
    narrow,
    row_of,
    times,
)
from halocline._raycast.heightfield import Hit, no_hit
from halocline._raycast.queries import Scene, cast_fixed, nearest_fixed

wp.set_module_options({"enable_backward": False})

MARGIN = 0.005
"""Contacts are made this much before they could be needed [m]."""
OVERLAP = 1.0e-4
"""Penetration that is left uncorrected, so that a resting body stays in contact [m]."""
FASTEST_PUSH = 0.3
"""The speed limit for correcting deeper penetration [m/s]."""
LOOK_AHEAD = 1.0
ITERATIONS = 32
SETTLED = 1.0e-7
"""A change of speed at which the iterations stop [m/s]."""
SAME_COLLISION = 0.5
"""Contact that resumes within this time is not a new collision [s]."""


@wp.struct
class Path:
    """A body's motion over the coming step."""

    position: wp.vec3
    rotation: wp.mat33
    twist_b: Pair
    dt: float
    travel: float
    """The most that any of its points can move [m]."""


@wp.func
def find_nearest(scene: Scene, path: Path, sphere: Sphere, needed: float) -> Hit:
    """The nearest surface. Surfaces have no inside, so a centre that starts beyond one is given a negative distance."""
    center = path.position + path.rotation * sphere.center_b
    hit = nearest_fixed(scene, center, sphere.radius + needed, sphere.radius + needed + 0.25 * LOOK_AHEAD)
    outward = path.rotation * (sphere.center_b - sphere.anchor_b)
    if hit.solid >= 0 and wp.dot(hit.normal, outward) > hit.distance:
        between = cast_fixed(scene, center - outward, wp.normalize(outward), wp.length(outward))
        if between.solid >= 0:
            hit.distance = -hit.distance
            hit.normal = -hit.normal
    return hit


@wp.func
def find_ahead(scene: Scene, center: wp.vec3, radius: float, shift: wp.vec3) -> Hit:
    """The surface in a fast sphere's path, which need not be the nearest, as a distance to its plane."""
    length = wp.length(shift)
    if length < 0.5 * radius:
        return no_hit(0.0)
    hit = cast_fixed(scene, center, shift / length, length + 2.0 * radius)
    hit.distance = -hit.distance * wp.dot(shift, hit.normal) / length
    return hit


@wp.func
def least_speed(gap: float, dt: float) -> float:
    return -wp.max(gap, 0.0) / dt + wp.clamp(0.2 * (-gap - OVERLAP) / dt, 0.0, FASTEST_PUSH)


@wp.func
def make_contact(scene: Scene, path: Path, sphere: Sphere, hit: Hit, last_impulse_b: wp.vec3) -> Contact:
    gap = hit.distance - sphere.radius
    contact = Contact()
    contact.normal_b = wp.transpose(path.rotation) * hit.normal
    contact.arm_b = sphere.center_b - contact.normal_b * sphere.radius
    contact.least_speed = least_speed(gap, path.dt)
    # In two steps, because Warp 1.15 and 1.17 cannot compile a field of an element whose index is itself a field.
    solid = scene.solids[hit.solid]
    contact.prop = solid.prop
    if gap < MARGIN:
        contact.impulse_b = last_impulse_b
    return contact


@wp.func
def find_contacts(model: Model, state: ContactState, scene: Scene, env: int, index: int, path: Path) -> int:
    """Update the clearances, list the contacts in `state.active`, and return how many there are."""
    body = model.bodies[row_of(model, env), index]
    record = state.records[env, index]
    needed = path.travel + MARGIN
    around = nearest_fixed(scene, path.position, 0.0, body.reach + needed + LOOK_AHEAD).distance
    count = int(0)
    record.clearance = wp.inf
    for slot in range(body.spheres.first, body.spheres.end):
        sphere = model.spheres[slot]
        arm_b = sphere.center_b
        clearance = wp.max(state.clearances[env, slot] - record.travelled, around - wp.length(arm_b) - sphere.radius)
        hit = no_hit(0.0)
        center = path.position + path.rotation * arm_b
        if clearance < needed:
            hit = find_nearest(scene, path, sphere, needed)
            clearance = hit.distance - sphere.radius
        for kind in range(2):
            entry = 2 * slot + kind
            if kind == 1 and clearance < needed:
                shift = path.rotation * (path.twist_b.linear + wp.cross(path.twist_b.angular, arm_b)) * path.dt
                hit = find_ahead(scene, center, sphere.radius, shift)
            if clearance < needed and hit.solid >= 0 and wp.length_sq(hit.normal) > 0.5:
                state.contacts[env, entry] = make_contact(
                    scene, path, sphere, hit, state.contacts[env, entry].impulse_b
                )
                state.active[env, 2 * body.spheres.first + count] = entry
                count += 1
            else:
                state.contacts[env, entry] = Contact()
        state.clearances[env, slot] = clearance
        record.clearance = wp.min(record.clearance, clearance)
    record.travelled = 0.0
    state.records[env, index] = record
    return count


@wp.func
def pushed(twist_b: Pair, mobility: SpatialMatrix, arm_b: wp.vec3, impulse_b: wp.vec3) -> Pair:
    change = times(mobility, impulse_b, wp.cross(arm_b, impulse_b))
    change.linear += twist_b.linear
    change.angular += twist_b.angular
    return change


@wp.func
def velocity_at(twist_b: Pair, arm_b: wp.vec3) -> wp.vec3:
    return twist_b.linear + wp.cross(twist_b.angular, arm_b)


@wp.func
def give(mobility: SpatialMatrix, arm_b: wp.vec3, direction_b: wp.vec3) -> float:
    """The speed that a point gains along a direction from a unit impulse along it."""
    return wp.dot(direction_b, velocity_at(pushed(Pair(), mobility, arm_b, direction_b), arm_b))


@wp.func
def within_friction(grip: wp.vec3, most: float) -> wp.vec3:
    return grip * wp.min(most / wp.max(wp.length(grip), 1.0e-20), 1.0)


@wp.func
def change_between(before_b: Pair, after_b: Pair, reach: float) -> float:
    return wp.length(after_b.linear - before_b.linear) + reach * wp.length(after_b.angular - before_b.angular)


@wp.func
def better_impulse(contact: Contact, twist_b: Pair, mobility: SpatialMatrix, friction: float) -> wp.vec3:
    n = contact.normal_b
    before = wp.dot(contact.impulse_b, n)
    shortfall = contact.least_speed - wp.dot(velocity_at(twist_b, contact.arm_b), n)
    pressing = wp.max(before + shortfall / give(mobility, contact.arm_b, n), 0.0)
    velocity = velocity_at(pushed(twist_b, mobility, contact.arm_b, n * (pressing - before)), contact.arm_b)
    sliding = velocity - n * wp.dot(velocity, n)
    grip = contact.impulse_b - n * before
    if wp.length_sq(sliding) > 1.0e-20:
        grip -= sliding / give(mobility, contact.arm_b, wp.normalize(sliding))
    return n * pressing + within_friction(grip, friction * pressing)


@wp.func
def solve(state: ContactState, env: int, body: BodyModel, count: int, free_b: Pair, mobility: SpatialMatrix) -> Pair:
    """Projected Gauss-Seidel, warm-started from the last step's impulses."""
    first = 2 * body.spheres.first
    twist_b = free_b
    for slot in range(first, first + count):
        known = state.contacts[env, state.active[env, slot]]
        twist_b = pushed(twist_b, mobility, known.arm_b, known.impulse_b)
    for _ in range(ITERATIONS):
        start_b = twist_b
        for slot in range(first, first + count):
            entry = state.active[env, slot]
            contact = state.contacts[env, entry]
            impulse_b = better_impulse(contact, twist_b, mobility, body.friction)
            twist_b = pushed(twist_b, mobility, contact.arm_b, impulse_b - contact.impulse_b)
            contact.impulse_b = impulse_b
            state.contacts[env, entry] = contact
        if change_between(start_b, twist_b, body.reach) < SETTLED:
            break
    return twist_b


@wp.func
def travel_of(twist_b: Pair, reach: float, dt: float) -> float:
    return (wp.length(twist_b.linear) + wp.length(twist_b.angular) * reach) * dt


@wp.func
def is_landing(body: BodyModel, normal_b: wp.vec3, speed: float) -> bool:
    return body.landing_speed > 0.0 and normal_b[2] > 0.7 and speed < body.landing_speed


@wp.func
def recorded(record: ContactRecord, pressing: bool, close: bool, tick: wp.int64, dt: float) -> ContactRecord:
    """Count collisions. A body that stays close to what it hit is still in the same collision."""
    ongoing = record.collisions > 0 and float(tick - record.last_collision) * dt <= SAME_COLLISION
    if pressing or (ongoing and close):
        record.collisions += wp.where(ongoing, 0, 1)
        record.last_collision = tick
    return record


@wp.kernel
def collide(model: Model, state: State, control: Control, contact_state: ContactState, scene: Scene) -> None:
    env, index = wp.tid()
    body = model.bodies[row_of(model, env), index]
    proposal = state.proposals[env, index]
    motion = state.motion[env, index]
    path = Path()
    path.position = narrow(motion.position)
    path.rotation = body_to_world(motion)
    path.twist_b.linear = wp.transpose(path.rotation) * proposal.velocity
    path.twist_b.angular = proposal.spin_b
    path.dt = float(model.dt)
    # An impact can spin the far side of a body faster than any point moved before.
    path.travel = 2.0 * travel_of(path.twist_b, body.reach, path.dt)
    if control.held[env, index] == 1 or not path.travel < 1.0e3:
        return

    record = contact_state.records[env, index]
    record.contacts = 0
    twist_b = path.twist_b
    if record.travelled + path.travel + MARGIN > record.clearance:
        count = find_contacts(model, contact_state, scene, env, index, path)
        record = contact_state.records[env, index]
        record.contacts = count
        if count > 0:
            twist_b = solve(contact_state, env, body, count, twist_b, proposal.mobility)
            proposal.velocity += path.rotation * (twist_b.linear - path.twist_b.linear)
            proposal.spin_b = twist_b.angular
            state.proposals[env, index] = proposal
        tick = state.tick[0] + wp.int64(1)
        for slot in range(2 * body.spheres.first, 2 * body.spheres.first + count):
            contact = contact_state.contacts[env, contact_state.active[env, slot]]
            pressing = wp.length_sq(contact.impulse_b) > 0.0
            if pressing:
                contact_state.touches[env, index, contact.prop] = tick
            speed = -wp.dot(velocity_at(path.twist_b, contact.arm_b), contact.normal_b)
            if model.harmless[index, contact.prop] == 0 and not is_landing(body, contact.normal_b, speed):
                record = recorded(record, pressing, contact.least_speed * path.dt > -MARGIN, tick, path.dt)
    record.travelled += travel_of(twist_b, body.reach, path.dt)
    contact_state.records[env, index] = record
