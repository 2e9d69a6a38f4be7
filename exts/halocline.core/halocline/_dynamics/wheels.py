"""Driven wheels on static geometry. A tyre is a spring-damper, both normal and tangential to the ground.

That makes them forces, like thrust, so they roll the same whichever solver moves the body.
"""

import warp as wp

from halocline._dynamics.actuators import first_order_lag, read_command
from halocline._dynamics.types import (
    ActuatorOutput,
    Control,
    Model,
    State,
    Tyre,
    Wheel,
    add_force,
    body_to_world,
    row_of,
    to_f32,
)
from halocline._raycast.heightfield import Hit
from halocline._raycast.queries import SceneData, cast_static, nearest_static

wp.set_module_options({"enable_backward": False})

ROLLING_RESISTANCE = 0.04
"""A fraction of the load. The motor compensates for it, so it costs only power."""


@wp.func
def find_ground(scene: SceneData, env: int, wheel: Wheel, hub: wp.vec3, rotation: wp.mat33) -> Hit:
    """The nearest surface, so that a wheel climbs a step; except a wall beside it, which a disc would not touch."""
    down = rotation * wp.vec3(0.0, 0.0, -1.0)
    hit = nearest_static(scene, env, hub, wheel.radius, wheel.radius)
    if hit.solid >= 0 and wp.abs(wp.dot(hit.normal, wp.cross(rotation * wheel.direction_b, down))) > 0.7:
        hit = cast_static(scene, env, hub, down, wheel.radius)
    return hit


@wp.func
def clamp_traction(force: wp.vec3, along: wp.vec3, max_drive: float, max_grip: float) -> wp.vec3:
    drive = wp.dot(force, along)
    limited = force + along * (wp.clamp(drive, -max_drive, max_drive) - drive)
    return limited * wp.min(max_grip / wp.max(wp.length(limited), 1.0e-20), 1.0)


@wp.kernel
def wheel_forces(model: Model, state: State, control: Control, scene: SceneData) -> None:
    env, index = wp.tid()
    env += state.first_env
    motion = state.motion[env, index]
    rotation = body_to_world(motion)
    output = ActuatorOutput()
    span = model.bodies[row_of(model, env), index].wheels
    for slot in range(span.first, span.end):
        wheel = model.wheels[slot]
        before = state.tyres[env, slot]
        tyre = Tyre()
        tyre.speed = first_order_lag(
            before.speed, read_command(model, state, control, env, index, wheel.channel), wheel.lag_alpha
        )
        hub = rotation * wheel.arm_b
        hit = find_ground(scene, env, wheel, to_f32(motion.position) + hub, rotation)
        if hit.solid >= 0 and hit.distance < wheel.radius:
            up = hit.normal
            arm = hub - up * hit.distance
            velocity = motion.velocity + wp.cross(rotation * motion.angular_velocity_b, arm)
            load = wp.max(wheel.stiffness * (wheel.radius - hit.distance) - wheel.damping * wp.dot(velocity, up), 0.0)

            along = wp.normalize(wp.cross(rotation * wp.cross(wp.vec3(0.0, 0.0, 1.0), wheel.direction_b), up))
            rim = tyre.speed * wheel.max_speed
            slip = velocity - along * rim
            slip -= up * wp.dot(slip, up)
            tread_force = (
                before.tread_force - up * wp.dot(before.tread_force, up) - slip * (wheel.stiffness * float(model.dt))
            )
            tyre.tread_force = clamp_traction(tread_force, along, wheel.max_force, wheel.friction * load)
            grip = clamp_traction(
                tyre.tread_force - slip * wheel.damping, along, wheel.max_force, wheel.friction * load
            )

            to_body = wp.transpose(rotation)
            output = add_force(output, to_body * arm, to_body * (up * load + grip))
            work = wp.dot(grip, along) * rim + ROLLING_RESISTANCE * load * wp.abs(rim)
            output.watts += wp.max(work, 0.0) / wheel.efficiency
        state.tyres[env, slot] = tyre
    state.traction[env, index] = output
