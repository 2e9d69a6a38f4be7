"""Cascaded PID velocity and attitude controllers for multirotors, boats and AUVs, rovers and ROVs."""

import math

import numpy as np

from halocline._autonomy.control.allocation import (
    HEAVE,
    PITCH,
    ROLL,
    SURGE,
    YAW,
    Allocator,
    Curves,
    controls,
    with_what_fits,
)
from halocline._autonomy.types import (
    Airframe,
    Drive,
    Handling,
    Moving,
    Reckoning,
    Setpoint,
    attitude_bandwidth,
    clamp,
    limited,
    unit,
)
from halocline._frames import GRAVITY, Array, cross, wrap_angle

_AXES = [HEAVE, ROLL, PITCH, YAW]
_MAX_TILT_TANGENT = 0.6
"""The tangent of the maximum tilt angle."""
_BORNE = 1.3
"""Touchdown threshold on the upward acceleration that the rotors do not explain [m/s^2]."""


class Flying(Drive):
    """Cascaded PI velocity and PID attitude control by tilting the thrust vector, with touchdown detection."""

    def __init__(self, airframe: Airframe) -> None:
        super().__init__(airframe)
        self._curves, self._shares = Curves(airframe), np.linalg.pinv(airframe.wrenches[_AXES], 1e-4)
        self._most = airframe.thrusts[:, -1]
        self._bandwidth = min(7.0, 0.35 / (airframe.lag + 0.03))
        self._gains = self._bandwidth * np.array([0.28, 0.28, 0.45])
        lift = float(airframe.wrenches[HEAVE] @ self._most) / (airframe.mass * GRAVITY)
        self._acceleration = min(2.5, 0.5 * GRAVITY * math.sqrt(max(lift**2 - 1.0, 0.0)))
        if lift > 1.05 and all(controls(airframe.wrenches, axis, _AXES) for axis in _AXES):
            self.top_speed, self.fastest_turn, self._turn_gain = 5.0, 1.2, 0.3 * self._bandwidth
            self.handling = Handling(3.0, 1.5, 0.5 * self._acceleration, max(5.0 / self._gains[0], 3 * airframe.radius))
        # The wind may be carrying it anywhere.
        self.reckoning = Reckoning(np.zeros(3), 30.0)
        self._wanted: Array | None = None
        self._bias, self._torque_bias = np.zeros(3), np.zeros(3)
        self._climb, self._lift, self._asked, self._borne, self._borne_for = 0.0, GRAVITY, GRAVITY, 0.0, 0.0
        self.landed = False
        """While landed, the rotors stay off until a climb is commanded or the vehicle falls."""

    def commands(self, setpoint: Setpoint, state: Moving, dt: float) -> Array:
        return self.move(setpoint.velocity, self._turn_to(setpoint.yaw, state), state, dt)

    def move(self, velocity: Array, yaw_rate: float, state: Moving, dt: float) -> Array:
        frame, rotation = self._frame, state.rotation
        if self._wanted is None:
            self._wanted, self._climb = state.velocity[:2].copy(), float(state.velocity[2])
        self._feel_for_ground(float(velocity[2]), state, dt)
        if self.landed:
            self._wanted, self._bias, self._torque_bias = state.velocity[:2].copy(), np.zeros(3), np.zeros(3)
            self._asked = 0.0
            return np.zeros(frame.actuators)

        ahead = limited(
            2.0 * self._gains[0] * (limited(velocity[:2], self.top_speed) - self._wanted), self._acceleration
        )
        self._wanted = self._wanted + ahead * dt
        error = np.array([*self._wanted, clamp(velocity[2], 2.0 * self.handling.climb)]) - state.velocity
        self._bias = np.clip(self._bias + 0.3 * self._gains**2 * limited(error, 0.5) * dt, -4.0, 4.0)
        wanted = self._gains * error + self._bias
        upward = GRAVITY + clamp(wanted[2], 4.0)
        thrust = np.array([*limited(wanted[:2] + ahead, _MAX_TILT_TANGENT * upward), upward])

        tilt_b = cross(np.array([0.0, 0.0, 1.0]), thrust @ rotation / math.hypot(*thrust))
        rate_b = clamp(yaw_rate, 2.0 * self.fastest_turn) * rotation[2] - state.spin_b
        turning_b = self._bandwidth * (self._bandwidth * tilt_b + 1.6 * rate_b * (1.0, 1.0, 0.5))
        self._torque_bias = np.clip(self._torque_bias + self._bandwidth**2 * tilt_b * (0.7 * dt), -20.0, 20.0)
        collective = upward / max(rotation[2, 2], 0.7)
        thrusts = self._thrusts(frame.mass * collective, frame.inertia * (turning_b + self._torque_bias))
        self._asked = float(frame.wrenches[HEAVE] @ thrusts) * rotation[2, 2] / frame.mass
        return self._curves.commands(thrusts)

    def _feel_for_ground(self, climb: float, state: Moving, dt: float) -> None:
        if dt > 0.0:
            self._lift += (self._asked - self._lift) * dt / (self._frame.lag + dt)
            borne = (state.velocity[2] - self._climb) / dt + GRAVITY - self._lift
            self._borne += (clamp(borne, 2.0 * GRAVITY) - self._borne) * dt / (0.08 + dt)
            self._climb = float(state.velocity[2])
        self._borne_for = self._borne_for + dt if self._borne > _BORNE else 0.0
        if self.landed:
            self.landed = climb < 0.05 and self._borne > 0.5 * _BORNE
        else:
            self.landed = climb < -0.05 and self._borne_for > 0.25

    def push(self, wrench_b: Array) -> Array:
        return self._curves.commands(self._thrusts(wrench_b[HEAVE], wrench_b[ROLL:]))

    def _thrusts(self, lift: float, torque_b: Array) -> Array:
        """Prioritised thrust allocation (the mixer): tilt first, then lift, then yaw."""
        low, high = np.zeros(len(self._most)), self._most
        tilting, lifting = self._shares[:, 1:3] @ torque_b[:2], self._shares[:, 0] * lift
        thrusts = with_what_fits(tilting, lifting, low, high)
        return with_what_fits(thrusts, self._shares[:, 3] * torque_b[2], low, high).clip(low, high)


_MAX_PITCH = 0.35
"""The pitch limit of a dive or a climb [rad]."""
_FROUDE = 0.45
"""A displacement hull cruises below this Froude number."""
_LEARNING = 0.4
"""The observer gain for drift and drag [1/s]."""


class Steering(Drive):
    """PI speed and turn-rate control for a boat or a torpedo-shaped AUV, steered by fins, uneven thrust, or both."""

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
        climb = self._dives * cruise * math.sin(_MAX_PITCH)
        self.handling = Handling(cruise, climb, min(0.5, 0.3 * spare[0] / self._mass), lookahead, radius)

        self._thrust_bias = self._pitch_bias = self._through_water = self._thrust = 0.0
        self._drag_scale, self._drift = 1.0, np.zeros(2)
        self._torque_bias, self._last = np.zeros(2), np.zeros(len(frame.channels))

    def _drag(self, speed: Array | float) -> Array:
        return (self._frame.linear_damping[0] + self._frame.quadratic_damping[0] * np.abs(speed)) * speed

    def _resistance(self, axis: int, rate: Array | float, speed: float) -> Array:
        """The damping torque against turning. Half of the fins' share is relieved by the sideslip of a steady turn."""
        frame = self._frame
        linear = frame.linear_damping[3 + axis] + 0.5 * frame.fin_damping[axis] * abs(speed)
        return (linear + frame.quadratic_damping[3 + axis] * np.abs(rate)) * rate

    def commands(self, setpoint: Setpoint, state: Moving, dt: float) -> Array:
        course = unit(setpoint.yaw)
        if (speed := float(setpoint.velocity[:2] @ course)) > 0.05:
            # Crab into the wind or the current by enough to hold the course.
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
            slope = clamp(velocity[2] / max(wanted, 0.3), _MAX_PITCH)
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
        """Observer of the speed through the water. While velocity is measured, it also estimates drag and drift."""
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
        """Allocate torque to the fins first and the rest to the thrusters. Torque has priority over thrust."""
        frame, flow = self._frame, speed if flow is None else flow
        pressure = flow * abs(flow)
        # Below the speed at which fins work, a minimum dynamic pressure is assumed.
        fins = (self._fin_shares @ torque_b / math.copysign(max(abs(pressure), 0.1), pressure + 0.01)).clip(-1.0, 1.0)
        turning = self._shares[:, 1] * (torque_b[1] - self._fins[1] @ fins * pressure)
        losses = frame.thrust_losses * max(speed, 0.0)
        low, high = frame.thrusts[:, 0], frame.thrusts[:, -1] - losses
        thrusts = with_what_fits(turning, self._shares[:, 0] * thrust, low, high).clip(low, high)
        self._thrust = float(frame.wrenches[SURGE] @ thrusts)
        commands = self._curves.commands(thrusts + losses * self._last)
        self._last = np.maximum(commands[frame.channels], 0.0)
        return commands + fins


_ROVER_MAX_ACCELERATION = 1.5
_SKID = 1.4
"""The ratio of effective to true track width, for wheels that skid in a turn."""


class Rolling(Drive):
    """Differential-drive control for a rover: a ramped speed, and a yaw rate with integral correction."""

    def __init__(self, airframe: Airframe) -> None:
        super().__init__(airframe)
        # The command for each m/s ahead, and for each rad/s.
        self._ahead, self._round = airframe.wrenches[[SURGE, YAW]] / airframe.rim_speeds
        self._full = np.ones(len(airframe.channels))
        self.top_speed = 1.0 / max(float(np.abs(self._ahead).max()), 1e-3)
        if controls(airframe.wrenches, YAW, [SURGE, YAW]):
            self.fastest_turn = min(1.2, 0.6 / (_SKID * float(np.abs(self._round).max())))
        self._turn_gain = min(2.5, 0.3 / max(airframe.lag, 1e-3))
        cruise = min(0.6 * self.top_speed, 2.0)
        self.handling = Handling(cruise, 0.0, 0.8, max(cruise, 3.0 * airframe.radius))
        self._speed = self._turn_bias = 0.0

    def move(self, velocity: Array, yaw_rate: float, state: Moving, dt: float) -> Array:
        wanted = clamp(velocity[0] * np.cos(state.yaw) + velocity[1] * np.sin(state.yaw), self.top_speed)
        self._speed += clamp(wanted - self._speed, _ROVER_MAX_ACCELERATION * dt)
        error = yaw_rate - state.spin_b[2]
        # With nothing asked for, the wheels are held still, whatever the gyro says.
        moving = abs(self._speed) + abs(yaw_rate) > 1e-3
        self._turn_bias = clamp(self._turn_bias + 2.0 * error * dt, self.fastest_turn) * moving
        turn = _SKID * yaw_rate + self._turn_bias
        self.reckoning = Reckoning(state.rotation[:, 0] * self._speed, 0.1)
        return self._commands(self._round * turn, self._ahead * self._speed)

    def push(self, wrench_b: Array) -> Array:
        """Wheels are speed-controlled, so each one's fraction of full force is commanded as that of full speed."""
        shares = np.linalg.pinv(self._frame.wrenches[[SURGE, YAW]], 1e-4) / self._frame.thrusts[:, -1:]
        return self._commands(shares[:, 1] * wrench_b[YAW], shares[:, 0] * wrench_b[SURGE])

    def _commands(self, turning: Array, ahead: Array) -> Array:
        commands = np.zeros(self._frame.actuators)
        commands[self._frame.channels] = with_what_fits(turning, ahead, -self._full, self._full).clip(-1.0, 1.0)
        return commands


_SPEED_GAIN = 2.5
"""The velocity loop's proportional gain [1/s]."""
_ROV_MAX_ACCELERATION = 0.6
_FASTEST_TURN = 0.7


class Hovering:
    """PI velocity and PID attitude control, with drag feed-forward, for an ROV that is held level."""

    def __init__(self, airframe: Airframe) -> None:
        self._airframe, self._allocator = airframe, Allocator(airframe)
        self._mass = airframe.mass + airframe.added_mass[:3]
        self._inertia = airframe.inertia + airframe.added_mass[3:]
        self._bandwidth = attitude_bandwidth(airframe)
        self._velocity, self._force_bias, self._torque_bias = np.zeros(3), np.zeros(3), np.zeros(3)
        self._yaw: float | None = None

        speeds = np.linspace(0.05, 0.6 if self._allocator.controls_pitch else 0.3, 56)
        drag = airframe.linear_damping[0] * speeds + airframe.quadratic_damping[0] * speeds**2
        cruise = float(speeds[max(int(np.searchsorted(drag, 0.75 * self._allocator.most[0])) - 1, 0)])
        self.handling = Handling(cruise, min(0.35, cruise), 0.3, max(1.5 * cruise, 2.0 * airframe.radius))
        self.reckoning = Reckoning(np.zeros(3), 1.0)

    def commands(self, setpoint: Setpoint, state: Moving, dt: float) -> Array:
        frame, rotation, yaw = self._airframe, state.rotation, state.yaw
        change = setpoint.velocity - self._velocity
        self._velocity += change * min(1.0, _ROV_MAX_ACCELERATION * dt / (math.hypot(*change) + 1e-9))
        wanted_b, velocity_b = self._velocity @ rotation, state.velocity @ rotation
        push_b = self._mass * _SPEED_GAIN * (wanted_b - velocity_b)
        self._force_bias = np.clip(self._force_bias + rotation @ push_b * (0.5 * dt), -frame.mass, frame.mass)
        drag_b = (frame.linear_damping[:3] + frame.quadratic_damping[:3] * np.abs(wanted_b)) * wanted_b

        aimed = yaw if self._yaw is None else self._yaw
        yaw_rate = min(max(2.0 * wrap_angle(setpoint.yaw - aimed), -_FASTEST_TURN), _FASTEST_TURN)
        self._yaw = yaw + min(max(wrap_angle(aimed + yaw_rate * dt - yaw), -0.5), 0.5)
        error_b = np.array([-rotation[2, 1], rotation[2, 0], self._yaw - yaw])
        spring_b = self._inertia * self._bandwidth**2 * error_b
        self._torque_bias = np.clip(self._torque_bias + spring_b * (0.5 * dt), -5 * self._inertia, 5 * self._inertia)
        damper_b = self._inertia * 1.6 * self._bandwidth * (yaw_rate * rotation[2] - state.spin_b)
        # Unequal added masses turn a moving body broadside on; this cancels that Munk moment.
        munk_b = cross(velocity_b, frame.added_mass[:3] * velocity_b)
        torque_b = spring_b + damper_b + self._torque_bias + munk_b
        return self._allocator.commands(push_b + drag_b + self._force_bias @ rotation, torque_b)


def hovers(airframe: Airframe) -> bool:
    """Whether it is an ROV: under water, and not relying on fins."""
    heaves = controls(airframe.wrenches, HEAVE, [SURGE, HEAVE])
    return airframe.medium == "underwater" and bool(airframe.channels) and (heaves or not airframe.fins.any())


def drive_for(airframe: Airframe) -> Drive:
    """The controller for any vehicle but an ROV."""
    if not airframe.channels:
        return Drive(airframe)
    return {"air": Flying, "ground": Rolling}.get(airframe.medium, Steering)(airframe)
