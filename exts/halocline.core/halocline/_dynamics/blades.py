"""Propellers, rotors and fins: whatever makes force by moving a blade through water or air."""

import warp as wp

from halocline._dynamics.commands import demand, followed, immersion
from halocline._dynamics.types import Control, Effort, Fin, Model, Situation, State, with_force
from halocline._ocean.waves import Sea

PLATE = 1.2
"""Normal force coefficient of a stalled fin that is square to the flow."""
STALLING = 0.15
"""Past its stall angle, a fin loses the last of its attached flow over this much more [rad]."""


@wp.func
def run_screws(model: Model, state: State, control: Control, sea: Sea, at: Situation, effort: Effort) -> Effort:
    """Thrust and torque go as the square of the shaft's speed, and fall linearly with the advance ratio."""
    span = model.bodies[at.row, at.body].screws
    for index in range(span.first, span.end):
        screw = model.screws[index]
        target = demand(model, state, control, at.env, at.body, screw.channel)
        wet = immersion(sea, at.position + at.rotation * screw.arm_b, screw.diameter)
        bite = wet
        slip_b = at.slip_b
        if screw.in_air == 1:
            target = wp.max(target, 0.0)
            bite = 1.0 - wet
            slip_b = at.air_slip_b
        speed = followed(state.shafts[at.env, index], target, screw.response)
        state.shafts[at.env, index] = speed

        slip_b = slip_b + wp.cross(at.spin_b, screw.arm_b)
        advance = wp.dot(slip_b, screw.direction_b)
        loading = bite * wp.abs(speed) * model.strengths[at.row, screw.channel]
        thrust = loading * (
            screw.thrust[0] * speed * wp.where(speed < 0.0, screw.astern, 1.0) + screw.thrust[1] * advance
        )
        torque = loading * (screw.torque[0] * speed + screw.torque[1] * advance)
        across_b = slip_b - screw.direction_b * advance
        effort = with_force(effort, screw.arm_b, screw.direction_b * thrust - across_b * (screw.drag * loading))
        effort.wrench_b.angular = effort.wrench_b.angular - screw.direction_b * (torque * screw.hand)
        effort.watts += wp.max(torque * speed, 0.0) * screw.watts_per_torque
    return effort


@wp.func
def lift_and_drag(fin: Fin, attack: float) -> wp.vec2:
    """Coefficients: linear lift with its induced drag, giving way at the stall to a flat plate's normal force."""
    stalled = wp.smoothstep(fin.stall, fin.stall + STALLING, wp.abs(attack))
    lift = fin.lift_slope * wp.clamp(attack, -fin.stall, fin.stall)
    plate = wp.vec2(wp.cos(attack), wp.sin(attack)) * (PLATE * wp.sin(attack))
    return wp.lerp(wp.vec2(lift, fin.induced * lift * lift), plate, stalled)


@wp.func
def run_fins(model: Model, state: State, control: Control, sea: Sea, at: Situation, effort: Effort) -> Effort:
    span = model.bodies[at.row, at.body].fins
    for index in range(span.first, span.end):
        fin = model.fins[index]
        angle = state.fin_angles[at.env, index]
        if fin.channel >= 0:
            target = fin.limit * demand(model, state, control, at.env, at.body, fin.channel)
            angle += wp.clamp(followed(angle, target, fin.response) - angle, -fin.widest_step, fin.widest_step)
            state.fin_angles[at.env, index] = angle

        # Flow along the span does nothing.
        slip_b = at.slip_b + wp.cross(at.spin_b, fin.arm_b)
        ahead = wp.dot(slip_b, fin.chord_b)
        aside = wp.dot(slip_b, fin.normal_b)
        attack = angle - wp.atan2(aside, ahead)
        # Going astern, the trailing edge leads.
        coefficients = lift_and_drag(fin, attack - wp.pi * wp.round(attack / wp.pi))
        lift_b = (fin.normal_b * ahead - fin.chord_b * aside) * coefficients[0]
        drag_b = (fin.chord_b * ahead + fin.normal_b * aside) * coefficients[1]
        wet = immersion(sea, at.position + at.rotation * fin.arm_b, fin.height)
        pressure = 0.5 * sea.density * wp.sqrt(ahead * ahead + aside * aside)
        effort = with_force(effort, fin.arm_b, (lift_b - drag_b) * (pressure * fin.area * wet))
    return effort
