"""Teleoperation of one vehicle: stick input, depth and heading hold, and kinematic mode."""

import time
from dataclasses import replace

import numpy as np

from halocline._autonomy.control.teleop import LEVELLING, Holds
from halocline._console.operator.connections import Page
from halocline._frames import Array, cross, matrix_from_quat
from halocline._runner.mission_config import medium_of
from halocline._runner.pilot_slot import Seat
from halocline._sim.vehicle import Kinematics, handle_of

SILENCE = 1.0
"""Watchdog timeout: the sticks are released when a client has sent none for this long [s]."""
KINEMATIC_RATES = np.array([1.5, 1.5, 1.0, 0.8, 0.8, 0.8])
"""Velocities at full stick deflection [m/s, rad/s]."""


class Hands:
    def __init__(self, seat: Seat, kinematics: Kinematics) -> None:
        self.seat, self._kinematics = seat, kinematics
        vehicle = seat.vehicle
        self.medium, fitted = medium_of(handle_of(vehicle).body), {each.type for each in vehicle.sensors.values()}
        dives = self.medium in ("underwater", "air")
        self.can_hold = Holds(depth=dives and {"imu", "pressure"} <= fitted, heading={"imu", "compass"} <= fitted)
        self.holds, self.kinematic = self.can_hold, False
        self._page: Page | None = None
        self._sticks, self._heard_at = np.zeros(6), 0.0

    @property
    def has_hold(self) -> bool:
        return self._page is not None

    def steer(self, page: Page, sticks: Array) -> None:
        """Set the stick input. Centred sticks do not take control from another client."""
        if self._page in (None, page) or sticks.any():
            self._page, self._sticks, self._heard_at = page, sticks, time.monotonic()

    def let_go(self, page: Page | None = None) -> None:
        if page in (None, self._page):
            self._page, self._sticks = None, np.zeros(6)

    def hold(self, what: str, on: bool) -> None:
        self.holds = replace(self.holds, **{what: on and getattr(self.can_hold, what)})

    def fly(self) -> None:
        if time.monotonic() - self._heard_at > SILENCE:
            self.let_go()
        seat, mine = self.seat, self.seat.flown_by == "teleop"
        self._kinematics.move(seat.vehicle, self._twist() if mine and self.kinematic else None)
        if mine:
            # With zero thrust a multirotor would fall, so it hovers when the sticks are released.
            powered = not self.kinematic and (self.has_hold or self.medium == "air")
            seat.steer(self._sticks if powered else None, self.holds)

    def _twist(self) -> Array:
        twist_b = self._sticks * KINEMATIC_RATES
        if not twist_b[3:5].any():
            up_b = matrix_from_quat(self.seat.vehicle.orientation[0])[2]
            twist_b[3:] = twist_b[5] * up_b + LEVELLING * cross(np.array([0.0, 0.0, 1.0]), up_b)
        return twist_b
