"""Contact between vehicles: the smaller one's spheres against the larger one's mesh, by projected Gauss-Seidel.

One thread takes a whole environment, since an impulse moves two bodies, and either may rest on a third or on the bed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp

from halocline._dynamics.builder import Body
from halocline._dynamics.contact_static import (
    ITERATIONS,
    MARGIN,
    SETTLED,
    better_impulse,
    change_between,
    give,
    is_landing,
    least_speed,
    pushed,
    recorded,
    travel_of,
    velocity_at,
    within_friction,
)
from halocline._dynamics.types import (
    ContactState,
    Control,
    Model,
    Pair,
    SpatialMatrix,
    State,
    body_to_world,
    narrow,
    row_of,
)

wp.set_module_options({"enable_backward": False})


@wp.struct
class Meeting:
    """A contact between one sphere and another body."""

    tick: wp.int64
    """The step in which it was last found."""
    body: int
    other: int
    arm_b: wp.vec3
    other_arm_b: wp.vec3
    normal: wp.vec3
    """Out of the other body, in the world frame, as is the impulse."""
    impulse: wp.vec3
    least_speed: float
    landing: int


@wp.struct
class Party:
    """A body's state in the contact solver, over the coming step."""

    position: wp.vec3
    rotation: wp.mat33
    twist_b: Pair
    mobility: SpatialMatrix
    """Zero for a docked body."""
    travel: float
    involved: int


@wp.struct
class Crowd:
    meshes: wp.array(dtype=wp.uint64)
    """Each body's collision mesh, about its centre of mass."""
    rooms: wp.array2d(dtype=float)
    """For each environment, a cached lower bound on the distance between any two bodies."""
    parties: wp.array2d(dtype=Party)
    meetings: wp.array2d(dtype=Meeting)
    """One for each sphere."""
    active: wp.array2d(dtype=int)


def collision_meshes(bodies: Sequence[Body], device: Any) -> list[Any]:
    """Warp meshes, which must outlive the `PairContactState` that has their ids."""
    return [
        wp.Mesh(
            wp.array((body.collision.points - body.center_of_mass).astype(np.float32), dtype=wp.vec3, device=device),
            wp.array(body.collision.faces.astype(np.int32).ravel(), device=device),
        )
        for body in bodies
    ]


@wp.func
def party_of(model: Model, state: State, control: Control, env: int, index: int) -> Party:
    motion = state.motion[env, index]
    proposal = state.proposals[env, index]
    party = Party()
    party.position = narrow(motion.position)
    party.rotation = body_to_world(motion)
    party.twist_b.linear = wp.transpose(party.rotation) * proposal.velocity
    party.twist_b.angular = proposal.spin_b
    party.travel = travel_of(party.twist_b, model.bodies[row_of(model, env), index].reach, float(model.dt))
    if control.held[env, index] == 0:
        party.mobility = proposal.mobility
    return party


@wp.func
def closing_velocity(meeting: Meeting, one: Party, two: Party) -> wp.vec3:
    """The sphere's velocity at the contact, relative to the other body."""
    return one.rotation * velocity_at(one.twist_b, meeting.arm_b) - two.rotation * velocity_at(
        two.twist_b, meeting.other_arm_b
    )


@wp.func
def find_meetings(model: Model, crowd: Crowd, env: int, index: int, other: int, tick: wp.int64, count: int) -> int:
    """Append one pair's contacts to the `count` in `pairs.active`, and return the new count."""
    body = model.bodies[row_of(model, env), index]
    one = crowd.parties[env, index]
    two = crowd.parties[env, other]
    # An impact can spin the far side of a body faster than any point moved before.
    needed = 2.0 * (one.travel + two.travel) + MARGIN
    to_other = wp.transpose(two.rotation)
    center = to_other * (one.position - two.position)
    mesh = crowd.meshes[other]
    if not wp.mesh_query_point_no_sign(mesh, center, body.reach + needed).result:
        return count
    total = int(count)
    for slot in range(body.spheres.first, body.spheres.end):
        sphere = model.spheres[slot]
        local = center + to_other * (one.rotation * sphere.center_b)
        found = wp.mesh_query_point_sign_normal(mesh, local, sphere.radius + needed)
        if found.result:
            meeting = Meeting()
            meeting.tick = tick
            meeting.body = index
            meeting.other = other
            meeting.other_arm_b = wp.mesh_eval_position(mesh, found.face, found.u, found.v)
            away = local - meeting.other_arm_b
            meeting.normal = two.rotation * wp.normalize(away) * found.sign
            normal_b = wp.transpose(one.rotation) * meeting.normal
            meeting.arm_b = sphere.center_b - normal_b * sphere.radius
            gap = wp.length(away) * found.sign - sphere.radius
            meeting.least_speed = least_speed(gap, float(model.dt))
            speed = -wp.dot(closing_velocity(meeting, one, two), meeting.normal)
            meeting.landing = wp.where(is_landing(body, normal_b, speed), 1, 0)
            last = crowd.meetings[env, slot]
            if gap < MARGIN and last.other == other and last.tick + wp.int64(1) == tick:
                meeting.impulse = last.impulse
            if wp.length_sq(meeting.normal) > 0.5 and (last.tick != tick or meeting.least_speed > last.least_speed):
                crowd.meetings[env, slot] = meeting
                if last.tick != tick:
                    crowd.active[env, total] = slot
                    total += 1
    return total


@wp.func
def push(crowd: Crowd, env: int, index: int, arm_b: wp.vec3, impulse: wp.vec3) -> float:
    """Apply an impulse to one body, and return the approximate change of speed."""
    party = crowd.parties[env, index]
    before_b = party.twist_b
    party.twist_b = pushed(before_b, party.mobility, arm_b, wp.transpose(party.rotation) * impulse)
    party.involved = 1
    crowd.parties[env, index] = party
    return change_between(before_b, party.twist_b, wp.length(arm_b))


@wp.func
def exchange(crowd: Crowd, env: int, meeting: Meeting, impulse: wp.vec3) -> float:
    change = push(crowd, env, meeting.body, meeting.arm_b, impulse)
    return change + push(crowd, env, meeting.other, meeting.other_arm_b, -impulse)


@wp.func
def joint_give(meeting: Meeting, one: Party, two: Party, direction: wp.vec3) -> float:
    own = give(one.mobility, meeting.arm_b, wp.transpose(one.rotation) * direction)
    return wp.max(own + give(two.mobility, meeting.other_arm_b, wp.transpose(two.rotation) * direction), 1.0e-20)


@wp.func
def improve(model: Model, crowd: Crowd, env: int, slot: int) -> float:
    meeting = crowd.meetings[env, slot]
    one = crowd.parties[env, meeting.body]
    two = crowd.parties[env, meeting.other]
    n = meeting.normal
    before = wp.dot(meeting.impulse, n)
    velocity = closing_velocity(meeting, one, two)
    pressing = wp.max(before + (meeting.least_speed - wp.dot(velocity, n)) / joint_give(meeting, one, two, n), 0.0)
    if pressing == 0.0 and wp.length_sq(meeting.impulse) == 0.0:
        return 0.0
    change = exchange(crowd, env, meeting, n * (pressing - before))

    velocity = closing_velocity(meeting, crowd.parties[env, meeting.body], crowd.parties[env, meeting.other])
    sliding = velocity - n * wp.dot(velocity, n)
    held = meeting.impulse - n * before
    grip = held
    if wp.length_sq(sliding) > 1.0e-20:
        grip = held - sliding / joint_give(meeting, one, two, wp.normalize(sliding))
    first = model.bodies[row_of(model, env), meeting.body]
    second = model.bodies[row_of(model, env), meeting.other]
    grip = within_friction(grip, wp.min(first.friction, second.friction) * pressing)
    meeting.impulse = n * pressing + grip
    crowd.meetings[env, slot] = meeting
    return change + exchange(crowd, env, meeting, grip - held)


@wp.func
def improve_fixed(model: Model, contacts: ContactState, crowd: Crowd, env: int, index: int) -> float:
    """One more Gauss-Seidel sweep of a body's static contacts, continuing from `collide_static`."""
    body = model.bodies[row_of(model, env), index]
    party = crowd.parties[env, index]
    start_b = party.twist_b
    for slot in range(2 * body.spheres.first, 2 * body.spheres.first + contacts.records[env, index].contacts):
        entry = contacts.active[env, slot]
        contact = contacts.contacts[env, entry]
        impulse_b = better_impulse(contact, party.twist_b, party.mobility, body.friction)
        party.twist_b = pushed(party.twist_b, party.mobility, contact.arm_b, impulse_b - contact.impulse_b)
        contact.impulse_b = impulse_b
        contacts.contacts[env, entry] = contact
    crowd.parties[env, index] = party
    return change_between(start_b, party.twist_b, body.reach)


@wp.func
def note(contacts: ContactState, env: int, index: int, other: int, meeting: Meeting, dt: float) -> None:
    pressing = wp.length_sq(meeting.impulse) > 0.0
    if pressing:
        contacts.encounters[env, index, other] = meeting.tick
    if meeting.landing == 0:
        close = meeting.least_speed * dt > -MARGIN
        contacts.records[env, index] = recorded(contacts.records[env, index], pressing, close, meeting.tick, dt)


@wp.kernel
def meet(model: Model, state: State, control: Control, contacts: ContactState, crowd: Crowd) -> None:
    env = wp.tid()
    bodies = model.bodies.shape[1]
    dt = float(model.dt)
    tick = state.tick[0] + wp.int64(1)
    fastest = float(0.0)
    for index in range(bodies):
        proposal = state.proposals[env, index]
        fastest = wp.max(fastest, wp.length(proposal.velocity))
    room = crowd.rooms[env, 0] - 2.0 * fastest * dt
    crowd.rooms[env, 0] = room
    if room > 2.0 * fastest * dt + MARGIN or not fastest * dt < 1.0e3:
        return

    for index in range(bodies):
        crowd.parties[env, index] = party_of(model, state, control, env, index)
    count = int(0)
    room = float(wp.inf)
    for index in range(bodies):
        for other in range(bodies):
            reach = model.bodies[row_of(model, env), index].reach
            other_reach = model.bodies[row_of(model, env), other].reach
            free = control.held[env, index] + control.held[env, other] < 2
            if reach < other_reach or (reach == other_reach and index < other):
                apart = wp.length(crowd.parties[env, index].position - crowd.parties[env, other].position)
                room = wp.min(room, apart - reach - other_reach)
                if free and apart - reach - other_reach < 4.0 * fastest * dt + MARGIN:
                    count = find_meetings(model, crowd, env, index, other, tick, count)
    crowd.rooms[env, 0] = room - 2.0 * fastest * dt
    if count == 0:
        return

    for entry in range(count):
        known = crowd.meetings[env, crowd.active[env, entry]]
        exchange(crowd, env, known, known.impulse)
    for _ in range(ITERATIONS):
        change = float(0.0)
        for entry in range(count):
            change += improve(model, crowd, env, crowd.active[env, entry])
        for index in range(bodies):
            if crowd.parties[env, index].involved == 1:
                change += improve_fixed(model, contacts, crowd, env, index)
        if change < SETTLED:
            break

    for index in range(bodies):
        party = crowd.parties[env, index]
        if party.involved == 1:
            proposal = state.proposals[env, index]
            proposal.velocity = party.rotation * party.twist_b.linear
            proposal.spin_b = party.twist_b.angular
            state.proposals[env, index] = proposal
            record = contacts.records[env, index]
            record.travelled += travel_of(party.twist_b, model.bodies[row_of(model, env), index].reach, dt)
            contacts.records[env, index] = record
    for entry in range(count):
        meeting = crowd.meetings[env, crowd.active[env, entry]]
        note(contacts, env, meeting.body, meeting.other, meeting, dt)
        note(contacts, env, meeting.other, meeting.body, meeting, dt)
