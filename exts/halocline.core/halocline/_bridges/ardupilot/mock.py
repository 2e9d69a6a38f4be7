"""The autopilot's side of the link, for those who have no SITL. It pushes along each axis and judges the answer."""

import json
import math
import socket
import time
from dataclasses import dataclass

import numpy as np

from halocline._bridges.ardupilot.ardusub import AXES, LOOP_RATE
from halocline._bridges.ardupilot.fitting import Fitting
from halocline._bridges.ardupilot.protocol import LOOPBACK, NEUTRAL, Servos, write_servos
from halocline._errors import HaloclineError
from halocline._frames import Array, unrotate_by_wxyz

_RESEND = 0.5
_STROKE = 80
"""From neutral [us]."""
_PUSH, _REST, _DIVE = 0.4, 1.5, 2.0
_LEAST_RESPONSE = 0.005
"""[m/s or rad/s]"""


@dataclass(frozen=True)
class Response:
    axis: str
    change: float
    """Of the body's velocity on that axis, from one push [m/s or rad/s]."""
    unit: str
    ok: bool
    """Whether it is the right way, and larger than on the two axes like it."""


class Mock:
    def __init__(self, fitting: Fitting, port: int, speedup: float, timeout: float) -> None:
        self._frame, self._wiring = fitting.frame, fitting.wiring
        self._port, self._speedup, self._timeout = port, speedup, timeout
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind((LOOPBACK, 0))
        self._socket.settimeout(min(_RESEND, timeout))
        self.frames, self.time, self.wall_time = 0, 0.0, 0.0
        """Both times count from the first reply [s]."""
        self._stamp = -math.inf

    def close(self) -> None:
        self._socket.close()

    def boot(self) -> None:
        """As ArduSub 4.7 does, with no signal at first. Then dive, as a thruster in air does nothing."""
        self._hold([0] * 16, 1.8)
        self.rest(max(self._wiring.profile.warm_up - 1.8, 0.0) + 0.1)
        self._hold(self._mix(AXES.index("down"), 1), _DIVE)
        self.rest(_REST)

    def rest(self, seconds: float) -> None:
        self._hold(self._mix(0, 0), seconds)

    def try_axes(self) -> list[Response]:
        return [self._try(axis) for axis in range(6) if any(motor[axis] for motor in self._frame.motors)]

    def _try(self, axis: int) -> Response:
        # There and back, so that what buoyancy and current do in both cancels.
        before = self._velocity()
        self._hold(self._mix(axis, 1), _PUSH)
        between = self._velocity()
        self._hold(self._mix(axis, -1), _PUSH)
        change = between - (before + self._velocity()) / 2
        self.rest(_REST)
        alike = np.abs(change[:3] if axis < 3 else change[3:])
        ok = change[axis] > _LEAST_RESPONSE and change[axis] == alike.max()
        return Response(AXES[axis], float(change[axis]), "m/s" if axis < 3 else "rad/s", bool(ok))

    def _mix(self, axis: int, sign: int) -> list[int]:
        motors = [
            NEUTRAL + sign * _STROKE * motor[axis] * self._wiring.motor_direction(servo)
            for servo, motor in enumerate(self._frame.motors, start=1)
        ]
        return motors + [0] * (16 - len(motors))

    def _velocity(self) -> Array:
        state = self._state
        return np.array([*unrotate_by_wxyz(state["quaternion"], state["velocity"]), *state["imu"]["gyro"]])

    def _hold(self, pwm: list[int], seconds: float) -> None:
        until, pulses = self.time + seconds - 1e-6, tuple(pwm)
        while self.time < until:
            self._ask(write_servos(Servos(self.frames, pulses), LOOP_RATE))
            if not self.frames:
                self._first_stamp, self._start = self._stamp, time.monotonic()
            self.frames += 1
            self.time, self.wall_time = self._stamp - self._first_stamp, time.monotonic() - self._start
            if (ahead := self.time / self._speedup - self.wall_time) > 0.005:
                time.sleep(ahead)

    def _ask(self, packet: bytes) -> None:
        deadline = time.monotonic() + self._timeout
        self._socket.sendto(packet, (LOOPBACK, self._port))
        while time.monotonic() < deadline:
            try:
                reply = self._socket.recv(65536)
            except TimeoutError:
                self._socket.sendto(packet, (LOOPBACK, self._port))
            except ConnectionError:
                # Windows reports here that nothing listens yet.
                continue
            else:
                if self._read(reply):
                    return
        if self.frames:
            raise HaloclineError(f"The simulator on UDP port {self._port} stopped answering after {self.time:.1f} s.")
        raise HaloclineError(
            f"Nothing answered on UDP port {self._port} in {self._timeout:g} s. "
            "Start the simulator with: halocline run ardusub --ardupilot"
        )

    def _read(self, reply: bytes) -> bool:
        """False for a second answer to the frame before."""
        try:
            state = json.loads(reply)
            stamp = float(state["timestamp"])
            sound = len(state["quaternion"]) == 4 and len(state["velocity"]) == len(state["imu"]["gyro"]) == 3
        except (ValueError, KeyError, TypeError):
            sound = False
        if not sound or not math.isfinite(stamp):
            raise HaloclineError(f"What answers on UDP port {self._port} does not send a vehicle's state.")
        if stamp == self._stamp:
            return False
        if stamp < self._stamp:
            raise HaloclineError(f"The simulator on UDP port {self._port} has started again.")
        self._state, self._stamp = state, stamp
        return True
