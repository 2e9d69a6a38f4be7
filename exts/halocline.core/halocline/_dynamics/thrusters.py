"""Thrust from a table of commands, and the battery that all the actuators draw on."""

import warp as wp

from halocline._dynamics import curves
from halocline._dynamics.commands import demand, immersion
from halocline._dynamics.types import Battery, Control, Effort, Model, Power, Situation, State, with_force
from halocline._ocean.waves import Sea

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
    x = (command + 1.0) * 0.5 * float(columns)
    row = wp.min(int(y), rows - 1)
    column = wp.min(int(x), columns - 1)
    lower = wp.lerp(model.curves[curve, row, column], model.curves[curve, row, column + 1], x - float(column))
    upper = wp.lerp(model.curves[curve, row + 1, column], model.curves[curve, row + 1, column + 1], x - float(column))
    return wp.lerp(lower, upper, y - float(row))


@wp.func
def discharge(power: Power, battery: Battery, watts: float, dt: float) -> Power:
    after = Power()
    after.current = wp.where(power.charge > wp.float64(0.0), watts / power.voltage, 0.0)
    after.charge = wp.max(power.charge - wp.float64(after.current * dt / battery.capacity), wp.float64(0.0))
    after.energy = power.energy + wp.float64(power.voltage * after.current * dt)
    open_circuit = wp.lerp(battery.empty_voltage, battery.full_voltage, float(after.charge))
    after.voltage = wp.max(open_circuit - battery.resistance * after.current, 1.0)
    return after


@wp.func
def run_thrusters(model: Model, state: State, control: Control, sea: Sea, at: Situation, effort: Effort) -> Effort:
    volts = state.power[at.env, at.body].voltage
    span = model.bodies[at.row, at.body].thrusters
    for index in range(span.first, span.end):
        thruster = model.thrusters[index]
        command = demand(model, state, control, at.env, at.body, thruster.channel)
        target = look_up(model, thruster.curve, volts, command)
        output = wp.lerp(state.outputs[at.env, index], target, thruster.response)
        # A decay that is left to run ends in subnormal numbers, which are slow.
        output = wp.where(wp.length_sq(output - target) < 1.0e-12, target, output)
        state.outputs[at.env, index] = output
        wet = immersion(sea, at.position + at.rotation * thruster.arm_b, PROPELLER)
        thrust = output[0] * wet * model.strengths[at.row, thruster.channel]
        effort = with_force(effort, thruster.arm_b, thruster.direction_b * thrust)
        effort.watts += volts * output[1] * wp.lerp(DRY_CURRENT, 1.0, wet)
    return effort
