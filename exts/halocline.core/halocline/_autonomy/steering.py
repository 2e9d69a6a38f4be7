"""A boat or a torpedo-shaped AUV. It goes where it points, turned by fins, by uneven thrust, or by both."""

import math

import numpy as np

from halocline._autonomy.allocation import PITCH, SURGE, YAW, Curves, controls, with_what_fits
from halocline._autonomy.briefing import Airframe
from halocline._autonomy.control import Drive, Handling, Moving, Reckoning, Setpoint, clamp, unit
from halocline._frames import GRAVITY, Array

_STEEPEST = 0.35
"""Of a dive or a climb [rad]."""
_FROUDE = 0.45
"""A displacement hull cruises under this."""
_LEARNING = 0.4
"""Of the drift and the drag [1/s]."""


class Steering(Drive):
    def __init__(self, airframe: Airframe) -> None:
        super().__init__(airframe)
        frame, self._curves = airframe, Curves(airframe)
        self._mass, self._inertia = frame.mass + frame.added_mass[0], frame.inertia + frame.added_mass[3:]
        self._dives = frame.medium == "underwater" and bool(frame.fins[PITCH].any())
        self._fins = frame.fins[[PITCH, YAW]] * np.array([[self._dives], [1.0]])
        self._fin_shares = np.linalg.pinv(self._fins, 1e-4)
        pivots = controls(frame.wrenches, YAW, [SURGE, YAW])
        self._shares = np.linalg.pinv(frame.wrenches[[SURGE, YAW]] * np.array([[1.0], [pivots]]), 1e-4)

        length, ahead = float(np.ptp(frame.bounds[:, 0])), np.abs(frame.wrenches[SURGE])
        speeds = np.linspace(0.0, 10.0, 1001)
        spare = ahead @ frame.thrusts[:, -1] - ahead @ frame.thrust_losses * speeds - self._drag(speeds)
        self.top_speed = float(speeds[spare > 0].max(initial=0.0))
        cruise = min(0.7 * self.top_speed, _FROUDE * math.sqrt(GRAVITY * length) if frame.medium == "surface" else 2.0)
        by_thrust = np.abs(frame.wrenches[YAW] * frame.thrusts[:, 0]).sum() if pivots else 0.0
        torque = np.abs(self._fins[1]).sum() * cruise**2 + by_thrust
        rates = np.linspace(0.0, min(0.8, 1.2 * max(cruise, 0.5) / length), 161)
        self.fastest_turn = float(rates[self._resistance(2, rates, cruise) < torque].max(initial=0.0))
        # It must be able to stop a turn within the angle at which it begins to.
        self._turn_gain = min(1.2, max(torque / self._inertia[2] / max(self.fastest_turn, 1e-3), 0.1))
        self._rate_gain = min(4.0, 0.4 / max(frame.lag, 1e-3))
        radius = 0.0 if pivots else cruise / max(self.fastest_turn, 1e-3)
        lookahead = max(2.4 * cruise / self._turn_gain, radius, 1.5 * length)
        climb = self._dives * cruise * math.sin(_STEEPEST)
        self.handling = Handling(cruise, climb, min(0.5, 0.3 * spare[0] / self._mass), lookahead, radius)

        self._thrust_bias = self._pitch_bias = self._through_water = self._thrust = 0.0
        self._drag_scale, self._drift = 1.0, np.zeros(2)
        self._torque_bias, self._last = np.zeros(2), np.zeros(len(frame.channels))

    def _drag(self, speed: Array | float) -> Array:
        return (self._frame.linear_damping[0] + self._frame.quadratic_damping[0] * np.abs(speed)) * speed

    def _resistance(self, axis: int, rate: Array | float, speed: float) -> Array:
        """To turning. Half the fins' is relieved by the sideslip of a steady turn."""
        frame = self._frame
        linear = frame.linear_damping[3 + axis] + 0.5 * frame.fin_damping[axis] * abs(speed)
        return (linear + frame.quadratic_damping[3 + axis] * np.abs(rate)) * rate

    def commands(self, setpoint: Setpoint, state: Moving, dt: float) -> Array:
        course = unit(setpoint.yaw)
        if (speed := float(setpoint.velocity[:2] @ course)) > 0.05:
            # Point into the wind or the current by enough to make the course good.
            across = course[0] * self._drift[1] - course[1] * self._drift[0]
            yaw = setpoint.yaw - math.asin(clamp(across / max(speed, 0.5 * self.handling.cruise), 0.7))
            setpoint = Setpoint(np.array([*(speed * unit(yaw)), setpoint.velocity[2]]), yaw)
        return super().commands(setpoint, state, dt)

    def move(self, velocity: Array, yaw_rate: float, state: Moving, dt: float) -> Array:
        rotation, heading = state.rotation, unit(state.yaw)
        self._reckon(state, dt)
        wanted, speed = clamp(float(velocity[:2] @ heading), self.top_speed), float(state.velocity @ rotation[:, 0])
        error = wanted - speed
        self._thrust_bias = clamp(self._thrust_bias + 0.5 * clamp(error, 0.2) * dt, 1.5)
        thrust = float(self._drag(wanted)) + self._mass * (1.2 * error + self._thrust_bias)

        nose_up = 0.0
        if self._dives and wanted > 0.0:
            # The bias is the angle of attack that bears the vehicle's weight in water.
            slope = clamp(velocity[2] / max(wanted, 0.3), _STEEPEST)
            astray = slope - state.velocity[2] / max(speed, 0.3)
            self._pitch_bias = clamp(self._pitch_bias + 0.3 * clamp(astray, 0.05) * dt, 0.2)
            nose_up = clamp(self._turn_gain * (slope + self._pitch_bias - math.asin(clamp(rotation[2, 0], 1.0))), 0.25)
        rates = np.array([heading[1] * nose_up, -heading[0] * nose_up, clamp(yaw_rate, self.fastest_turn)])
        rates_b = (rates @ rotation)[1:]
        errors_b = (rates_b - state.spin_b[1:]) * (self._dives, 1.0)
        learned = 0.8 * self._rate_gain * errors_b.clip(-0.1, 0.1) * dt
        self._torque_bias = np.clip(self._torque_bias + learned, -2.0, 2.0)
        torque_b = self._inertia[1:] * (self._rate_gain * errors_b + self._torque_bias)
        torque_b += [self._resistance(axis, rates_b[axis - 1], self._through_water) for axis in (1, 2)]
        return self._share(thrust, torque_b, self._through_water)

    def _reckon(self, state: Moving, dt: float) -> None:
        """Follow the speed that the thrust should give. While velocity is measured, learn what that leaves out."""
        drag = self._drag_scale * float(self._drag(self._through_water))
        self._through_water += clamp((self._thrust - drag) / self._mass, 5.0) * dt
        forward, cruise = state.rotation[:, 0], max(self.handling.cruise, 0.1)
        if state.aided:
            slip = state.velocity[:2] - self._drift - self._through_water * forward[:2]
            heading = unit(state.yaw)
            along = float(slip @ heading)
            self._through_water += 2.0 * _LEARNING * along * dt
            change = _LEARNING * along * self._through_water / cruise**2 * dt
            self._drag_scale = min(max(self._drag_scale * (1.0 - change), 0.1), 10.0)
            # A turning hull slides outward, which is not drift.
            steady = 1.0 / (1.0 + (state.spin_b[2] / (0.2 * self.fastest_turn + 1e-3)) ** 2)
            self._drift = self._drift + _LEARNING * steady * (slip - along * heading) * dt
        velocity = self._through_water * forward + (*self._drift, 0.0)
        self.reckoning = Reckoning(np.array([*velocity[:2], state.velocity[2]]), 0.3)

    def push(self, wrench_b: Array) -> Array:
        return self._share(wrench_b[SURGE], wrench_b[PITCH:], 0.0, self.handling.cruise)

    def _share(self, thrust: float, torque_b: Array, speed: float, flow: float | None = None) -> Array:
        """Fins give what torque they can, and thrusters the rest. Speed gives way to it."""
        frame, flow = self._frame, speed if flow is None else flow
        pressure = flow * abs(flow)
        # Too slow for fins to bite, they are set as if it were not.
        fins = (self._fin_shares @ torque_b / math.copysign(max(abs(pressure), 0.1), pressure + 0.01)).clip(-1.0, 1.0)
        turning = self._shares[:, 1] * (torque_b[1] - self._fins[1] @ fins * pressure)
        losses = frame.thrust_losses * max(speed, 0.0)
        low, high = frame.thrusts[:, 0], frame.thrusts[:, -1] - losses
        thrusts = with_what_fits(turning, self._shares[:, 0] * thrust, low, high).clip(low, high)
        self._thrust = float(frame.wrenches[SURGE] @ thrusts)
        commands = self._curves.commands(thrusts + losses * self._last)
        self._last = np.maximum(commands[frame.channels], 0.0)
        return commands + fins
