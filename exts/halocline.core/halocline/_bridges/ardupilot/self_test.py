"""The mock autopilot's self-test: boot, get under way, pulse each axis, and check the responses."""

from dataclasses import dataclass

import numpy as np

from halocline._bridges.ardupilot.firmware import AXES, HEAVE, PITCH, ROLL, SURGE, YAW
from halocline._bridges.ardupilot.mixer import PWM_SCALES, hover_command
from halocline._bridges.ardupilot.mock import MockSitl
from halocline._bridges.ardupilot.vehicle_lookup import AutopilotSetup
from halocline._frames import GRAVITY, Array

_BOOT_TIME = 1.8
"""How long SITL takes to set up its outputs [s]."""
_PULSE_TIME, _REST_TIME = 0.4, 1.5
_MIN_RESPONSE = 0.005
"""[m/s or rad/s]"""
_NO_DEMAND = np.zeros(6)


@dataclass(frozen=True)
class AxisResponse:
    axis: str
    change: float
    """The change in the body's velocity on that axis, from one pulse [m/s or rad/s]."""
    unit: str
    ok: bool
    """Whether it has the right sign, and is larger than on the other two linear or angular axes."""


class AxisTest:
    """An open-loop test of each axis, which is enough in water and on the ground."""

    def __init__(self, mock: MockSitl, setup: AutopilotSetup) -> None:
        self._mock, self._setup = mock, setup
        self._motors, self._sign = setup.frame.motors, setup.mixer.output_sign
        self._zero, self._span, _ = PWM_SCALES["unipolar" if setup.frame.drive == "rotor" else "bipolar"]
        self._amplitude = 0.2 if setup.firmware.is_sub else 0.4
        # A fin does nothing unless the vehicle is moving.
        self._cruise = 0.5 * np.eye(6)[SURGE] * any(not any(motor[:3]) for motor in self._motors.values())

    def run(self) -> list[AxisResponse]:
        # No signal at first, as from ArduSub 4.7, and then for a moment full astern, as from Rover.
        warm_up = self._setup.mixer.profile.warm_up
        self._mock.hold([0] * 16, _BOOT_TIME)
        self._mock.hold([1000] * 16, 0.02 * (warm_up > _BOOT_TIME + 0.2))
        self._send(_NO_DEMAND, max(warm_up - _BOOT_TIME, 0.0) + 0.1)
        self._prepare()
        responses = [self._test_axis(axis) for axis in range(6) if any(motor[axis] for motor in self._motors.values())]
        self._finish()
        self._send(_NO_DEMAND, 0.1)
        return responses

    def _prepare(self) -> None:
        if self._setup.firmware.is_sub:
            # A thruster in air does nothing.
            self._pulse(HEAVE, 1, 2.0)
        self._rest(_REST_TIME + 4.0 * self._cruise.any())

    def _finish(self) -> None:
        """End the test. By default this does nothing, as the vehicle may stay where it is."""

    def _test_axis(self, axis: int) -> AxisResponse:
        # A pulse each way, so that the effects of buoyancy and current cancel.
        before = self._mock.velocity
        self._pulse(axis, 1, _PULSE_TIME)
        between = self._mock.velocity
        self._pulse(axis, -1, _PULSE_TIME)
        change = between - (before + self._mock.velocity) / 2
        self._rest(_REST_TIME)
        magnitudes = np.abs(change[:3] if axis < 3 else change[3:])
        ok = change[axis] > _MIN_RESPONSE and change[axis] == magnitudes.max()
        return AxisResponse(AXES[axis], float(change[axis]), "m/s" if axis < 3 else "rad/s", bool(ok))

    def _rest(self, seconds: float) -> None:
        self._pulse(SURGE, 0, seconds)

    def _pulse(self, axis: int, sign: int, seconds: float) -> None:
        self._send(self._cruise + sign * self._amplitude * np.eye(6)[axis], seconds)

    def _send(self, demand: Array, seconds: float) -> None:
        """Mix a demand into PWM outputs, and hold them. `demand` is a fraction of full output on each of AXES."""
        pwm = [0] * 16
        for servo, motor in self._motors.items():
            pulse = self._zero + self._span * self._sign(servo) * float(demand @ motor)
            pwm[servo - 1] = round(min(max(pulse, 1000), 2000))
        self._mock.hold(pwm, seconds)


class HoverAxisTest(AxisTest):
    """A closed-loop test for a copter. It climbs, is stabilised on every axis but the one under test, and lands."""

    _PERIOD = 0.01
    _ACCELERATION = 1.5
    """The acceleration of a pulse [m/s^2 or rad/s^2]. Corrections are limited to four times this."""

    def __init__(self, mock: MockSitl, setup: AutopilotSetup) -> None:
        super().__init__(mock, setup)
        body, self._sink_rate = setup.body, 0.0
        self._hover, inertia = min(hover_command(body), 1.0), np.diag(body.inertia)
        # Thrust goes as the square of a command, so this is the acceleration for each unit more of it, at the hover.
        self._authority = np.full(6, 1e-6)
        for rotor in body.model.rotors:
            x, y, _ = np.abs(rotor.position - body.center_of_mass)
            gains = np.array([1.0, y, x, rotor.torque_ratio]) / [body.model.mass, *inertia]
            self._authority[HEAVE:] += 2 * self._hover * rotor.max_thrust * gains

    def _prepare(self) -> None:
        self._ground, self._sink_rate = self._mock.height, -1.0
        self._rest(2.5)
        self._sink_rate = 0.0
        self._rest(_REST_TIME)

    def _finish(self) -> None:
        self._sink_rate, until = 0.7, self._mock.time + 10.0
        while self._mock.height > self._ground + 0.01 and self._mock.time < until:
            self._rest(self._PERIOD)

    def _pulse(self, axis: int, sign: int, seconds: float) -> None:
        until, limit = self._mock.time + seconds - 1e-6, 4 * self._ACCELERATION
        while self._mock.time < until:
            velocity, (roll, pitch, _), target = self._mock.velocity, self._mock.attitude, np.zeros(6)
            # Tilt against the drift.
            tilt = np.clip(velocity[:2] / GRAVITY, -0.2, 0.2)
            target[HEAVE], target[YAW] = 3.0 * (self._sink_rate - velocity[HEAVE]), -4.0 * velocity[YAW]
            target[ROLL] = -36.0 * (roll + tilt[1]) - 10.0 * velocity[ROLL]
            target[PITCH] = -36.0 * (pitch - tilt[0]) - 10.0 * velocity[PITCH]
            if sign:
                target[axis] = sign * self._ACCELERATION
            demand = np.clip(np.clip(target, -limit, limit) / self._authority, -0.2, 0.2)
            demand[HEAVE] -= self._hover
            self._send(demand, self._PERIOD)


def run_self_test(mock: MockSitl, setup: AutopilotSetup) -> list[AxisResponse]:
    return (HoverAxisTest if setup.frame.drive == "rotor" else AxisTest)(mock, setup).run()
