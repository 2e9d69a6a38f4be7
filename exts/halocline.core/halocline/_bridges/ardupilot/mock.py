"""A mock of ArduPilot's SITL, for those who have none. It sends servo outputs, and reads the state in reply."""

import json
import math
import re
import socket
import time
from collections.abc import Sequence

import numpy as np

from halocline._bridges.ardupilot.firmware import Firmware
from halocline._bridges.ardupilot.protocol import LOOPBACK, ServoPacket, write_servos
from halocline._errors import HaloclineError
from halocline._frames import Array, rpy_from_wxyz, unrotate_by_wxyz

_RESEND_INTERVAL = 0.5
_STAMP = re.compile(rb'"timestamp": ?(\d{1,12}(?:\.\d+)?)')


class MockSitl:
    def __init__(self, firmware: Firmware, port: int, speedup: float, timeout: float) -> None:
        self._firmware, self._port, self._speedup, self._timeout = firmware, port, speedup, timeout
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind((LOOPBACK, 0))
        self._socket.settimeout(min(_RESEND_INTERVAL, timeout))
        self.frames, self.time, self.wall_time = 0, 0.0, 0.0
        """Both times count from the first reply [s]."""
        self._stamp = -math.inf

    def close(self) -> None:
        self._socket.close()

    @property
    def velocity(self) -> Array:
        """Body velocity, FRD, linear and then angular."""
        quaternion, _, velocity, gyro = self._vectors()
        return np.array([*unrotate_by_wxyz(quaternion, velocity), *gyro])

    @property
    def attitude(self) -> Sequence[float]:
        return rpy_from_wxyz(self._vectors()[0])

    @property
    def height(self) -> float:
        return -self._vectors()[1][2]

    def hold(self, pwm: Sequence[int], seconds: float) -> None:
        # An autopilot's outputs always vary, so the bridge must do as much for each frame as it does for SITL's.
        until, both = self.time + seconds - 1e-6, (tuple(pwm), tuple(pulse and pulse + 1 for pulse in pwm))
        while self.time < until:
            self._exchange(write_servos(ServoPacket(self.frames, both[self.frames % 2]), self._firmware.least_rate_hz))
            if not self.frames:
                self._first_stamp, self._start = self._stamp, time.monotonic()
            self.frames += 1
            self.time, self.wall_time = self._stamp - self._first_stamp, time.monotonic() - self._start
            if (ahead := self.time / self._speedup - self.wall_time) > 0.005:
                time.sleep(ahead)

    def _exchange(self, packet: bytes) -> None:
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
                if self._read_reply(reply):
                    return
        if self.frames:
            raise HaloclineError(f"The simulator on UDP port {self._port} stopped answering after {self.time:.1f} s.")
        raise HaloclineError(
            f"Nothing answered on UDP port {self._port} in {self._timeout:g} s. "
            f"Start the simulator with: halocline run {self._firmware.binary} --ardupilot"
        )

    def _read_reply(self, reply: bytes) -> bool:
        """Store a reply, or return False for a duplicate. Only its timestamp is parsed here, and the rest lazily."""
        if not (found := _STAMP.search(reply)):
            raise self._protocol_error()
        if (stamp := float(found[1])) == self._stamp:
            return False
        if stamp < self._stamp:
            raise HaloclineError(f"The simulator on UDP port {self._port} has started again.")
        self._reply, self._stamp = reply, stamp
        return True

    def _vectors(self) -> list[list[float]]:
        """The quaternion, position, velocity and gyro of the last reply."""
        try:
            state = json.loads(self._reply)
            found = (state["quaternion"], state["position"], state["velocity"], state["imu"]["gyro"])
            return [
                np.array(each, float).reshape(size).tolist() for each, size in zip(found, (4, 3, 3, 3), strict=True)
            ]
        except (ValueError, KeyError, TypeError):
            raise self._protocol_error() from None

    def _protocol_error(self) -> HaloclineError:
        return HaloclineError(f"What answers on UDP port {self._port} does not send a vehicle's state.")
