"""Thrust from commands, and the current that it draws."""

import warp as wp

from halocline._dynamics import curves
from halocline._dynamics.types import Battery, Control, Model, Pair, Power, State
from halocline._ocean.waves import Sea, surface_height

LOWEST_VOLTAGE = float(curves.VOLTAGES[0])
VOLTAGE_STEP = float(curves.VOLTAGES[1] - curves.VOLTAGES[0])
PROPELLER = curves.PROPELLER_DIAMETER
DRY_CURRENT = 0.05
"""What a propeller in air draws, as a share of its current in water."""


@wp.func
def look_up(model: Model, curve: int, volts: float, command: float) -> wp.vec2:
    rows = model.curves.shape[1] - 1
    columns = model.curves.shape[2] - 1
    y = wp.clamp((volts - LOWEST_VOLTAGE) / VOLTAGE_STEP, 0.0, float(rows))
    x = (wp.clamp(command, -1.0, 1.0) + 1.0) * 0.5 * float(columns)
    row = wp.min(int(y), rows - 1)
    column = wp.min(int(x), columns - 1)
    lower = wp.lerp(model.curves[curve, row, column], model.curves[curve, row, column + 1], x - float(column))
    upper = wp.lerp(model.curves[curve, row + 1, column], model.curves[curve, row + 1, column + 1], x - float(column))
    return wp.lerp(lower, upper, y - float(row))


@wp.func
def immersion(sea: Sea, p: wp.vec3) -> float:
    if p[2] < sea.level - sea.crest - PROPELLER:
        return 1.0
    return wp.clamp(0.5 + (surface_height(sea, p) - p[2]) / PROPELLER, 0.0, 1.0)


@wp.func
def discharge(power: Power, battery: Battery, current: float, dt: float) -> Power:
    after = Power()
    after.current = current
    after.charge = wp.max(power.charge - wp.float64(current * dt / battery.capacity), wp.float64(0.0))
    after.energy = power.energy + wp.float64(power.voltage * current * dt)
    open_circuit = wp.lerp(battery.empty_voltage, battery.full_voltage, float(after.charge))
    after.voltage = wp.max(open_circuit - battery.resistance * current, 1.0)
    return after


@wp.func
def run_thrusters(
    model: Model, state: State, control: Control, sea: Sea, env: int, body: int, position: wp.vec3, rotation: wp.mat33
) -> Pair:
    """Advance one body's thrusters and battery by a step, and return their wrench in the body frame."""
    power = state.power[env, body]
    live = wp.where(power.charge > wp.float64(0.0), 1.0, 0.0)
    current = live * control.loads[env, body] / power.voltage
    wrench_b = Pair()
    span = model.bodies[body].thrusters
    for index in range(span.first, span.end):
        thruster = model.thrusters[index]
        target = look_up(model, thruster.curve, power.voltage, live * control.commands[env, thruster.channel])
        output = wp.lerp(state.outputs[env, index], target, thruster.response)
        # A decay that is left to run ends in subnormal numbers, which are slow.
        output = wp.where(wp.length_sq(output - target) < 1.0e-12, target, output)
        state.outputs[env, index] = output
        wet = immersion(sea, position + rotation * thruster.arm_b)
        force_b = thruster.direction_b * (output[0] * wet)
        wrench_b.linear += force_b
        wrench_b.angular += wp.cross(thruster.arm_b, force_b)
        current += output[1] * wp.lerp(DRY_CURRENT, 1.0, wet)
    state.power[env, body] = discharge(power, model.batteries[body], current, float(model.dt))
    return wrench_b
