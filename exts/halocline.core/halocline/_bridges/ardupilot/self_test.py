"""The mock autopilot's self-test: boot, get under way, pulse each axis, and check the responses."""

from dataclasses import dataclass

import numpy as np

from halocline._bridges.ardupilot.firmware import AHEAD, AXES, DOWN, PITCH, ROLL, YAW
from halocline._bridges.ardupilot.mixer import SCALES, hover_command
from halocline._bridges.ardupilot.mock import Mock
from halocline._bridges.ardupilot.vehicle_lookup import Fitting
from halocline._frames import GRAVITY, Array

_SET_UP = 1.8
"""How long SITL takes to set up its outputs [s]."""
_PUSH, _REST = 0.4, 1.5
_LEAST_RESPONSE = 0.005
"""[m/s or rad/s]"""
_STILL = np.zeros(6)


@dataclass(frozen=True)
class Response:
    axis: str
    change: float
    """The change in the body's velocity on that axis, from one pulse [m/s or rad/s]."""
    unit: str
    ok: bool
    """Whether it has the right sign, and is larger than on the other two linear or angular axes."""


class Trial:
    """An open-loop test of each axis, which is enough in water and on the ground."""

    def __init__(self, mock: Mock, fitting: Fitting) -> None:
        self._mock, self._fitting = mock, fitting
        self._motors, self._sense = fitting.frame.motors, fitting.wiring.sense
        self._zero, self._span, _ = SCALES["unipolar" if fitting.frame.drive == "rotor" else "bipolar"]
        self._stroke = 0.2 if fitting.firmware.dives else 0.4
        # A fin does nothing unless the vehicle has way on.
        self._cruise = 0.5 * np.eye(6)[AHEAD] * any(not any(motor[:3]) for motor in self._motors.values())

    def run(self) -> list[Response]:
        # No signal at first, as from ArduSub 4.7, and then for a moment full astern, as from Rover.
        warm_up = self._fitting.wiring.profile.warm_up
        self._mock.hold([0] * 16, _SET_UP)
        self._mock.hold([1000] * 16, 0.02 * (warm_up > _SET_UP + 0.2))
        self._send(_STILL, max(warm_up - _SET_UP, 0.0) + 0.1)
        self._set_out()
        responses = [self._try(axis) for axis in range(6) if any(motor[axis] for motor in self._motors.values())]
        self._come_home()
        self._send(_STILL, 0.1)
        return responses

    def _set_out(self) -> None:
        if self._fitting.firmware.dives:
            # A thruster in air does nothing.
            self._push(DOWN, 1, 2.0)
        self._rest(_REST + 4.0 * self._cruise.any())

    def _come_home(self) -> None:
        """Nothing to do: the vehicle may stay where it is."""

    def _try(self, axis: int) -> Response:
        # A pulse each way, so that the effects of buoyancy and current cancel.
        before = self._mock.velocity
        self._push(axis, 1, _PUSH)
        between = self._mock.velocity
        self._push(axis, -1, _PUSH)
        change = between - (before + self._mock.velocity) / 2
        self._rest(_REST)
        alike = np.abs(change[:3] if axis < 3 else change[3:])
        ok = change[axis] > _LEAST_RESPONSE and change[axis] == alike.max()
        return Response(AXES[axis], float(change[axis]), "m/s" if axis < 3 else "rad/s", bool(ok))

    def _rest(self, seconds: float) -> None:
        self._push(AHEAD, 0, seconds)

    def _push(self, axis: int, sign: int, seconds: float) -> None:
        self._send(self._cruise + sign * self._stroke * np.eye(6)[axis], seconds)

    def _send(self, demand: Array, seconds: float) -> None:
        """`demand` is a fraction of full output on each of AXES."""
        pwm = [0] * 16
        for servo, motor in self._motors.items():
            pulse = self._zero + self._span * self._sense(servo) * float(demand @ motor)
            pwm[servo - 1] = round(min(max(pulse, 1000), 2000))
        self._mock.hold(pwm, seconds)


class HoverTrial(Trial):
    """A closed-loop test for a copter. It climbs, is stabilised on every axis but the one under test, and lands."""

    _PERIOD = 0.01
    _ACCELERATION = 1.5
    """The acceleration of a pulse [m/s^2 or rad/s^2]. Corrections are limited to four times this."""

    def __init__(self, mock: Mock, fitting: Fitting) -> None:
        super().__init__(mock, fitting)
        body, self._sink = fitting.body, 0.0
        self._hover, inertia = min(hover_command(body), 1.0), np.diag(body.inertia)
        # Thrust goes as the square of a command, so this is the acceleration for each unit more of it, at the hover.
        self._authority = np.full(6, 1e-6)
        for rotor in body.model.rotors:
            x, y, _ = np.abs(rotor.position - body.center_of_mass)
            reach = np.array([1.0, y, x, rotor.torque_ratio]) / [body.model.mass, *inertia]
            self._authority[DOWN:] += 2 * self._hover * rotor.max_thrust * reach

    def _set_out(self) -> None:
        self._ground, self._sink = self._mock.height, -1.0
        self._rest(2.5)
        self._sink = 0.0
        self._rest(_REST)

    def _come_home(self) -> None:
        self._sink, until = 0.7, self._mock.time + 10.0
        while self._mock.height > self._ground + 0.01 and self._mock.time < until:
            self._rest(self._PERIOD)

    def _push(self, axis: int, sign: int, seconds: float) -> None:
        until, most = self._mock.time + seconds - 1e-6, 4 * self._ACCELERATION
        while self._mock.time < until:
            velocity, (roll, pitch, _), wanted = self._mock.velocity, self._mock.attitude, np.zeros(6)
            # Tilt against the drift.
            lean = np.clip(velocity[:2] / GRAVITY, -0.2, 0.2)
            wanted[DOWN], wanted[YAW] = 3.0 * (self._sink - velocity[DOWN]), -4.0 * velocity[YAW]
            wanted[ROLL] = -36.0 * (roll + lean[1]) - 10.0 * velocity[ROLL]
            wanted[PITCH] = -36.0 * (pitch - lean[0]) - 10.0 * velocity[PITCH]
            if sign:
                wanted[axis] = sign * self._ACCELERATION
            demand = np.clip(np.clip(wanted, -most, most) / self._authority, -0.2, 0.2)
            demand[DOWN] -= self._hover
            self._send(demand, self._PERIOD)


def try_axes(mock: Mock, fitting: Fitting) -> list[Response]:
    return (HoverTrial if fitting.frame.drive == "rotor" else Trial)(mock, fitting).run()
