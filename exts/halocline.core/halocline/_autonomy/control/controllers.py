"""Cascaded PID velocity and attitude controllers for multirotors, boats and AUVs, rovers and ROVs."""

import math

import numpy as np

from halocline._autonomy.control.allocation import (
    HEAVE,
    PITCH,
    ROLL,
    SURGE,
    YAW,
    InverseThrustCurves,
    ThrustAllocator,
    add_saturated,
    is_controllable,
)
from halocline._autonomy.types import (
    Controller,
    ModelVelocity,
    MotionLimits,
    Setpoint,
    StateFeedback,
    VehicleParams,
    attitude_bandwidth,
    clamp,
    clamp_norm,
    unit,
)
from halocline._frames import GRAVITY, Array, cross, wrap_angle

_AXES = [HEAVE, ROLL, PITCH, YAW]
_MAX_TILT_TANGENT = 0.6
"""The tangent of the maximum tilt angle."""
_TOUCHDOWN_ACCELERATION = 1.3
"""Touchdown threshold on the upward acceleration that the rotors do not explain [m/s^2]."""
_GROUND_CONTACT_LIFT = 0.25 * GRAVITY
"""The lift between first contact and landing, which leaves the rotors enough to hold the attitude [m/s^2]."""
_GROUND_CONTACT_GAIN = 4.0
"""The attitude gain's factor in contact. The moment of inertia about a skid is several times that about the centre."""
_UPRIGHT, _OVERTURNED = math.cos(math.radians(10.0)), math.cos(math.radians(45.0))
"""Between these tilts a vehicle in contact is tipping, and its rotors run on to level it."""


class MultirotorController(Controller):
    """Cascaded PI velocity and PID attitude control by tilting the thrust vector, with touchdown detection."""

    def __init__(self, params: VehicleParams) -> None:
        super().__init__(params)
        self._curves, self._mixer = InverseThrustCurves(params), np.linalg.pinv(params.allocation[_AXES], 1e-4)
        self._max_thrusts = params.thrusts[:, -1]
        self._bandwidth = min(7.0, 0.35 / (params.lag + 0.03))
        self._gains = self._bandwidth * np.array([0.28, 0.28, 0.45])
        lift = float(params.allocation[HEAVE] @ self._max_thrusts) / (params.mass * GRAVITY)
        self._acceleration = min(2.5, 0.5 * GRAVITY * math.sqrt(max(lift**2 - 1.0, 0.0)))
        if lift > 1.05 and all(is_controllable(params.allocation, axis, _AXES) for axis in _AXES):
            self.max_speed, self.max_yaw_rate, self._yaw_gain = 5.0, 1.2, 0.3 * self._bandwidth
            self.limits = MotionLimits(3.0, 1.5, 0.5 * self._acceleration, max(5.0 / self._gains[0], 3 * params.radius))
        # The wind may be carrying it anywhere.
        self.model_velocity = ModelVelocity(np.zeros(3), 30.0)
        self._target: Array | None = None
        self._bias, self._torque_bias = np.zeros(3), np.zeros(3)
        self._climb, self._lift, self._lift_command, self._support, self._contact_time = 0.0, GRAVITY, GRAVITY, 0.0, 0.0
        self.landed = False
        """While landed, the rotors stay off until a climb is commanded or the vehicle falls."""

    def update(self, setpoint: Setpoint, state: StateFeedback, dt: float) -> Array:
        return self.track_velocity(setpoint.velocity, self._yaw_rate_to(setpoint.yaw, state), state, dt)

    def track_velocity(self, velocity: Array, yaw_rate: float, state: StateFeedback, dt: float) -> Array:
        params, rotation = self._params, state.rotation
        if self._target is None:
            self._target, self._climb = state.velocity[:2].copy(), float(state.velocity[2])
        self._detect_touchdown(float(velocity[2]), state, dt)
        if self.landed:
            self._target, self._bias, self._torque_bias = state.velocity[:2].copy(), np.zeros(3), np.zeros(3)
            self._lift_command = 0.0
            return np.zeros(params.num_actuators)

        ahead = clamp_norm(
            2.0 * self._gains[0] * (clamp_norm(velocity[:2], self.max_speed) - self._target), self._acceleration
        )
        self._target = self._target + ahead * dt
        error = np.array([*self._target, clamp(velocity[2], 2.0 * self.limits.climb)]) - state.velocity
        self._bias = np.clip(self._bias + 0.3 * self._gains**2 * clamp_norm(error, 0.5) * dt, -4.0, 4.0)
        target = self._gains * error + self._bias
        upward = GRAVITY + clamp(target[2], 4.0)
        thrust = np.array([*clamp_norm(target[:2] + ahead, _MAX_TILT_TANGENT * upward), upward])
        if grounded := velocity[2] < -0.05 and self._contact_time > 0.0:
            # Tilting against a skid that has gripped is how a dynamic rollover begins, so level out and shed lift.
            upward = _GROUND_CONTACT_LIFT
            thrust, self._target = np.array([0.0, 0.0, upward]), state.velocity[:2].copy()

        tilt_b = cross(np.array([0.0, 0.0, 1.0]), thrust @ rotation / math.hypot(*thrust))
        rate_b = clamp(yaw_rate, 2.0 * self.max_yaw_rate) * rotation[2] - state.angular_velocity_b
        turning_b = self._bandwidth * (self._bandwidth * tilt_b + 1.6 * rate_b * (1.0, 1.0, 0.5))
        turning_b[:2] *= _GROUND_CONTACT_GAIN if grounded else 1.0
        self._torque_bias = np.clip(self._torque_bias + self._bandwidth**2 * tilt_b * (0.7 * dt), -20.0, 20.0)
        collective = upward / max(rotation[2, 2], 0.7)
        thrusts = self._mix(params.mass * collective, params.inertia * (turning_b + self._torque_bias))
        self._lift_command = float(params.allocation[HEAVE] @ thrusts) * rotation[2, 2] / params.mass
        return self._curves.commands(thrusts)

    def _detect_touchdown(self, climb: float, state: StateFeedback, dt: float) -> None:
        if dt > 0.0:
            self._lift += (self._lift_command - self._lift) * dt / (self._params.lag + dt)
            support = (state.velocity[2] - self._climb) / dt + GRAVITY - self._lift
            self._support += (clamp(support, 2.0 * GRAVITY) - self._support) * dt / (0.08 + dt)
            self._climb = float(state.velocity[2])
        self._contact_time = self._contact_time + dt if self._support > _TOUCHDOWN_ACCELERATION else 0.0
        if self.landed:
            self.landed = climb < 0.05 and self._support > 0.5 * _TOUCHDOWN_ACCELERATION
        else:
            tipping = _OVERTURNED < state.rotation[2, 2] < _UPRIGHT
            self.landed = climb < -0.05 and self._contact_time > (1.5 if tipping else 0.25)

    def allocate(self, wrench_b: Array) -> Array:
        return self._curves.commands(self._mix(wrench_b[HEAVE], wrench_b[ROLL:]))

    def _mix(self, lift: float, torque_b: Array) -> Array:
        """Prioritised thrust allocation (the mixer): tilt first, then lift, then yaw."""
        low, high = np.zeros(len(self._max_thrusts)), self._max_thrusts
        tilting, lifting = self._mixer[:, 1:3] @ torque_b[:2], self._mixer[:, 0] * lift
        thrusts = add_saturated(tilting, lifting, low, high)
        return add_saturated(thrusts, self._mixer[:, 3] * torque_b[2], low, high).clip(low, high)


_MAX_PITCH = 0.35
"""The pitch limit of a dive or a climb [rad]."""
_FROUDE = 0.45
"""A displacement hull cruises below this Froude number."""
_OBSERVER_GAIN = 0.4
"""The observer gain for drift and drag [1/s]."""


class UnderactuatedController(Controller):
    """PI speed and turn-rate control for a boat or a torpedo-shaped AUV, steered by fins, uneven thrust, or both."""

    def __init__(self, params: VehicleParams) -> None:
        super().__init__(params)
        self._curves = InverseThrustCurves(params)
        self._mass, self._inertia = params.mass + params.added_mass[0], params.inertia + params.added_mass[3:]
        self._dives = params.medium == "underwater" and bool(params.fins[PITCH].any())
        self._fins = params.fins[[PITCH, YAW]] * np.array([[self._dives], [1.0]])
        self._fin_mixer = np.linalg.pinv(self._fins, 1e-4)
        pivots = is_controllable(params.allocation, YAW, [SURGE, YAW])
        self._mixer = np.linalg.pinv(params.allocation[[SURGE, YAW]] * np.array([[1.0], [pivots]]), 1e-4)

        length, ahead = float(np.ptp(params.bounds[:, 0])), np.abs(params.allocation[SURGE])
        speeds = np.linspace(0.0, 10.0, 1001)
        spare = ahead @ params.thrusts[:, -1] - ahead @ params.thrust_losses * speeds - self._drag(speeds)
        self.max_speed = float(speeds[spare > 0].max(initial=0.0))
        cruise = min(0.7 * self.max_speed, _FROUDE * math.sqrt(GRAVITY * length) if params.medium == "surface" else 2.0)
        by_thrust = np.abs(params.allocation[YAW] * params.thrusts[:, 0]).sum() if pivots else 0.0
        torque = np.abs(self._fins[1]).sum() * cruise**2 + by_thrust
        rates = np.linspace(0.0, min(0.8, 1.2 * max(cruise, 0.5) / length), 161)
        self.max_yaw_rate = float(rates[self._turn_damping(2, rates, cruise) < torque].max(initial=0.0))
        # It must be able to stop a turn within the angle at which it begins to.
        self._yaw_gain = min(1.2, max(torque / self._inertia[2] / max(self.max_yaw_rate, 1e-3), 0.1))
        self._rate_gain = min(4.0, 0.4 / max(params.lag, 1e-3))
        radius = 0.0 if pivots else cruise / max(self.max_yaw_rate, 1e-3)
        lookahead = max(2.4 * cruise / self._yaw_gain, radius, 1.5 * length)
        climb = self._dives * cruise * math.sin(_MAX_PITCH)
        self.limits = MotionLimits(cruise, climb, min(0.5, 0.3 * spare[0] / self._mass), lookahead, radius)

        self._thrust_bias = self._pitch_bias = self._water_speed = self._thrust = 0.0
        self._drag_scale, self._drift = 1.0, np.zeros(2)
        self._torque_bias, self._last = np.zeros(2), np.zeros(len(params.channels))

    def _drag(self, speed: Array | float) -> Array:
        return (self._params.linear_damping[0] + self._params.quadratic_damping[0] * np.abs(speed)) * speed

    def _turn_damping(self, axis: int, rate: Array | float, speed: float) -> Array:
        """The damping torque against turning. Half of the fins' share is relieved by the sideslip of a steady turn."""
        params = self._params
        linear = params.linear_damping[3 + axis] + 0.5 * params.fin_damping[axis] * abs(speed)
        return (linear + params.quadratic_damping[3 + axis] * np.abs(rate)) * rate

    def update(self, setpoint: Setpoint, state: StateFeedback, dt: float) -> Array:
        course = unit(setpoint.yaw)
        if (speed := float(setpoint.velocity[:2] @ course)) > 0.05:
            # Crab into the wind or the current by enough to hold the course.
            across = course[0] * self._drift[1] - course[1] * self._drift[0]
            yaw = setpoint.yaw - math.asin(clamp(across / max(speed, 0.5 * self.limits.cruise), 0.7))
            setpoint = Setpoint(np.array([*(speed * unit(yaw)), setpoint.velocity[2]]), yaw)
        return super().update(setpoint, state, dt)

    def track_velocity(self, velocity: Array, yaw_rate: float, state: StateFeedback, dt: float) -> Array:
        rotation, heading = state.rotation, unit(state.yaw)
        self._update_observer(state, dt)
        target, speed = clamp(float(velocity[:2] @ heading), self.max_speed), float(state.velocity @ rotation[:, 0])
        error = target - speed
        self._thrust_bias = clamp(self._thrust_bias + 0.5 * clamp(error, 0.2) * dt, 1.5)
        thrust = float(self._drag(target)) + self._mass * (1.2 * error + self._thrust_bias)

        nose_up = 0.0
        if self._dives and target > 0.0:
            # The bias is the angle of attack that bears the vehicle's weight in water.
            slope = clamp(velocity[2] / max(target, 0.3), _MAX_PITCH)
            slope_error = slope - state.velocity[2] / max(speed, 0.3)
            self._pitch_bias = clamp(self._pitch_bias + 0.3 * clamp(slope_error, 0.05) * dt, 0.2)
            nose_up = clamp(self._yaw_gain * (slope + self._pitch_bias - math.asin(clamp(rotation[2, 0], 1.0))), 0.25)
        rates = np.array([heading[1] * nose_up, -heading[0] * nose_up, clamp(yaw_rate, self.max_yaw_rate)])
        rates_b = (rates @ rotation)[1:]
        errors_b = (rates_b - state.angular_velocity_b[1:]) * (self._dives, 1.0)
        increment = 0.8 * self._rate_gain * errors_b.clip(-0.1, 0.1) * dt
        self._torque_bias = np.clip(self._torque_bias + increment, -2.0, 2.0)
        torque_b = self._inertia[1:] * (self._rate_gain * errors_b + self._torque_bias)
        torque_b += [self._turn_damping(axis, rates_b[axis - 1], self._water_speed) for axis in (1, 2)]
        return self._mix(thrust, torque_b, self._water_speed)

    def _update_observer(self, state: StateFeedback, dt: float) -> None:
        """Observer of the speed through the water. While velocity is measured, it also estimates drag and drift."""
        drag = self._drag_scale * float(self._drag(self._water_speed))
        self._water_speed += clamp((self._thrust - drag) / self._mass, 5.0) * dt
        forward, cruise = state.rotation[:, 0], max(self.limits.cruise, 0.1)
        if state.aided:
            residual = state.velocity[:2] - self._drift - self._water_speed * forward[:2]
            heading = unit(state.yaw)
            along = float(residual @ heading)
            self._water_speed += 2.0 * _OBSERVER_GAIN * along * dt
            change = _OBSERVER_GAIN * along * self._water_speed / cruise**2 * dt
            self._drag_scale = min(max(self._drag_scale * (1.0 - change), 0.1), 10.0)
            # A turning hull slides outward, which is not drift.
            steady = 1.0 / (1.0 + (state.angular_velocity_b[2] / (0.2 * self.max_yaw_rate + 1e-3)) ** 2)
            self._drift = self._drift + _OBSERVER_GAIN * steady * (residual - along * heading) * dt
        velocity = self._water_speed * forward + (*self._drift, 0.0)
        self.model_velocity = ModelVelocity(np.array([*velocity[:2], state.velocity[2]]), 0.3)

    def allocate(self, wrench_b: Array) -> Array:
        return self._mix(wrench_b[SURGE], wrench_b[PITCH:], 0.0, self.limits.cruise)

    def _mix(self, thrust: float, torque_b: Array, speed: float, flow: float | None = None) -> Array:
        """Allocate torque to the fins first and the rest to the thrusters. Torque has priority over thrust."""
        params, flow = self._params, speed if flow is None else flow
        pressure = flow * abs(flow)
        # Below the speed at which fins work, a minimum dynamic pressure is assumed.
        fins = (self._fin_mixer @ torque_b / math.copysign(max(abs(pressure), 0.1), pressure + 0.01)).clip(-1.0, 1.0)
        turning = self._mixer[:, 1] * (torque_b[1] - self._fins[1] @ fins * pressure)
        losses = params.thrust_losses * max(speed, 0.0)
        low, high = params.thrusts[:, 0], params.thrusts[:, -1] - losses
        thrusts = add_saturated(turning, self._mixer[:, 0] * thrust, low, high).clip(low, high)
        self._thrust = float(params.allocation[SURGE] @ thrusts)
        commands = self._curves.commands(thrusts + losses * self._last)
        self._last = np.maximum(commands[params.channels], 0.0)
        return commands + fins


_ROVER_MAX_ACCELERATION = 1.5
_SKID_FACTOR = 1.4
"""The ratio of effective to true track width, for wheels that skid in a turn."""


class SkidSteerController(Controller):
    """Differential-drive control for a rover: a ramped speed, and a yaw rate with integral correction."""

    def __init__(self, params: VehicleParams) -> None:
        super().__init__(params)
        # The command for each m/s ahead, and for each rad/s.
        self._per_speed, self._per_yaw_rate = params.allocation[[SURGE, YAW]] / params.rim_speeds
        self._full = np.ones(len(params.channels))
        self.max_speed = 1.0 / max(float(np.abs(self._per_speed).max()), 1e-3)
        if is_controllable(params.allocation, YAW, [SURGE, YAW]):
            self.max_yaw_rate = min(1.2, 0.6 / (_SKID_FACTOR * float(np.abs(self._per_yaw_rate).max())))
        self._yaw_gain = min(2.5, 0.3 / max(params.lag, 1e-3))
        cruise = min(0.6 * self.max_speed, 2.0)
        self.limits = MotionLimits(cruise, 0.0, 0.8, max(cruise, 3.0 * params.radius))
        self._speed = self._turn_bias = 0.0

    def track_velocity(self, velocity: Array, yaw_rate: float, state: StateFeedback, dt: float) -> Array:
        target = clamp(velocity[0] * np.cos(state.yaw) + velocity[1] * np.sin(state.yaw), self.max_speed)
        self._speed += clamp(target - self._speed, _ROVER_MAX_ACCELERATION * dt)
        error = yaw_rate - state.angular_velocity_b[2]
        # With nothing asked for, the wheels are held still, whatever the gyro says.
        moving = abs(self._speed) + abs(yaw_rate) > 1e-3
        self._turn_bias = clamp(self._turn_bias + 2.0 * error * dt, self.max_yaw_rate) * moving
        turn = _SKID_FACTOR * yaw_rate + self._turn_bias
        self.model_velocity = ModelVelocity(state.rotation[:, 0] * self._speed, 0.1)
        return self._mix(self._per_yaw_rate * turn, self._per_speed * self._speed)

    def allocate(self, wrench_b: Array) -> Array:
        """Allocate a wrench. Wheels are speed-controlled, so a fraction of full force becomes that of full speed."""
        mixer = np.linalg.pinv(self._params.allocation[[SURGE, YAW]], 1e-4) / self._params.thrusts[:, -1:]
        return self._mix(mixer[:, 1] * wrench_b[YAW], mixer[:, 0] * wrench_b[SURGE])

    def _mix(self, turning: Array, ahead: Array) -> Array:
        commands = np.zeros(self._params.num_actuators)
        commands[self._params.channels] = add_saturated(turning, ahead, -self._full, self._full).clip(-1.0, 1.0)
        return commands


_SPEED_GAIN = 2.5
"""The velocity loop's proportional gain [1/s]."""
_ROV_MAX_ACCELERATION = 0.6
_ROV_MAX_YAW_RATE = 0.7


class RovController:
    """PI velocity and PID attitude control, with drag feed-forward, for an ROV that is held level."""

    def __init__(self, params: VehicleParams) -> None:
        self._params, self._allocator = params, ThrustAllocator(params)
        self._mass = params.mass + params.added_mass[:3]
        self._inertia = params.inertia + params.added_mass[3:]
        self._bandwidth = attitude_bandwidth(params)
        self._velocity, self._force_bias, self._torque_bias = np.zeros(3), np.zeros(3), np.zeros(3)
        self._yaw: float | None = None

        speeds = np.linspace(0.05, 0.6 if self._allocator.controls_pitch else 0.3, 56)
        drag = params.linear_damping[0] * speeds + params.quadratic_damping[0] * speeds**2
        cruise = float(speeds[max(int(np.searchsorted(drag, 0.75 * self._allocator.max_wrench[0])) - 1, 0)])
        self.limits = MotionLimits(cruise, min(0.35, cruise), 0.3, max(1.5 * cruise, 2.0 * params.radius))
        self.model_velocity = ModelVelocity(np.zeros(3), 1.0)

    def update(self, setpoint: Setpoint, state: StateFeedback, dt: float) -> Array:
        params, rotation, yaw = self._params, state.rotation, state.yaw
        change = setpoint.velocity - self._velocity
        self._velocity += change * min(1.0, _ROV_MAX_ACCELERATION * dt / (math.hypot(*change) + 1e-9))
        target_b, velocity_b = self._velocity @ rotation, state.velocity @ rotation
        force_b = self._mass * _SPEED_GAIN * (target_b - velocity_b)
        self._force_bias = np.clip(self._force_bias + rotation @ force_b * (0.5 * dt), -params.mass, params.mass)
        drag_b = (params.linear_damping[:3] + params.quadratic_damping[:3] * np.abs(target_b)) * target_b

        aimed = yaw if self._yaw is None else self._yaw
        yaw_rate = min(max(2.0 * wrap_angle(setpoint.yaw - aimed), -_ROV_MAX_YAW_RATE), _ROV_MAX_YAW_RATE)
        self._yaw = yaw + min(max(wrap_angle(aimed + yaw_rate * dt - yaw), -0.5), 0.5)
        error_b = np.array([-rotation[2, 1], rotation[2, 0], self._yaw - yaw])
        spring_b = self._inertia * self._bandwidth**2 * error_b
        self._torque_bias = np.clip(self._torque_bias + spring_b * (0.5 * dt), -5 * self._inertia, 5 * self._inertia)
        damper_b = self._inertia * 1.6 * self._bandwidth * (yaw_rate * rotation[2] - state.angular_velocity_b)
        # Unequal added masses turn a moving body broadside on; this cancels that Munk moment.
        munk_b = cross(velocity_b, params.added_mass[:3] * velocity_b)
        torque_b = spring_b + damper_b + self._torque_bias + munk_b
        return self._allocator.allocate(force_b + drag_b + self._force_bias @ rotation, torque_b)


def is_rov(params: VehicleParams) -> bool:
    """Whether it is an ROV: under water, and not relying on fins."""
    heaves = is_controllable(params.allocation, HEAVE, [SURGE, HEAVE])
    return params.medium == "underwater" and bool(params.channels) and (heaves or not params.fins.any())


def make_controller(params: VehicleParams) -> Controller:
    """The controller for any vehicle but an ROV."""
    if not params.channels:
        return Controller(params)
    return {"air": MultirotorController, "ground": SkidSteerController}.get(params.medium, UnderactuatedController)(
        params
    )
