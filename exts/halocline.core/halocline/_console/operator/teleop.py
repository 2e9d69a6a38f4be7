"""Teleoperation of one vehicle: stick input, depth and heading hold, and kinematic mode."""

import time
from dataclasses import replace

import numpy as np

from halocline._autonomy.control.teleop import LEVELLING_GAIN, Holds, TeleopPilot
from halocline._console.operator.connections import WebClient
from halocline._frames import Array, cross, matrix_from_quat
from halocline._runner.pilot_slot import PilotSlot
from halocline._sim.vehicle import KinematicControl, handle_of
from halocline._sim.vehicle_params import infer_medium

WATCHDOG_TIMEOUT = 1.0
"""Watchdog timeout: the sticks are released when a client has sent none for this long [s]."""
KINEMATIC_RATES = np.array([1.5, 1.5, 1.0, 0.8, 0.8, 0.8])
"""Velocities at full stick deflection [m/s, rad/s]."""


class VehicleTeleop:
    def __init__(self, slot: PilotSlot, kinematics: KinematicControl) -> None:
        self.slot, self._kinematics = slot, kinematics
        vehicle = slot.vehicle
        self.medium, fitted = infer_medium(handle_of(vehicle).body), {each.type for each in vehicle.sensors.values()}
        dives = self.medium in ("underwater", "air")
        self.can_hold = Holds(depth=dives and {"imu", "pressure"} <= fitted, heading={"imu", "compass"} <= fitted)
        self.holds, self.kinematic = self.can_hold, False
        self._client: WebClient | None = None
        self._sticks, self._received_at = np.zeros(6), 0.0

    @property
    def has_client(self) -> bool:
        return self._client is not None

    def steer(self, client: WebClient, sticks: Array) -> None:
        """Set the stick input. Centred sticks do not take control from another client."""
        if self._client in (None, client) or sticks.any():
            self._client, self._sticks, self._received_at = client, sticks, time.monotonic()

    def release_sticks(self, client: WebClient | None = None) -> None:
        if client in (None, self._client):
            self._client, self._sticks = None, np.zeros(6)

    def set_hold(self, what: str, on: bool) -> None:
        self.holds = replace(self.holds, **{what: on and getattr(self.can_hold, what)})

    def update(self) -> None:
        if time.monotonic() - self._received_at > WATCHDOG_TIMEOUT:
            self.release_sticks()
        pilot = self.slot.pilot if type(self.slot.pilot) is TeleopPilot else None
        self._kinematics.set_twist(self.slot.vehicle, self._twist() if pilot and self.kinematic else None)
        if isinstance(pilot, TeleopPilot):
            # With zero thrust a multirotor would fall, so it hovers when the sticks are released.
            powered = not self.kinematic and (self.has_client or self.medium == "air")
            pilot.steer(self._sticks if powered else None, self.holds)

    def _twist(self) -> Array:
        twist_b = self._sticks * KINEMATIC_RATES
        if not twist_b[3:5].any():
            up_b = matrix_from_quat(self.slot.vehicle.orientation[0])[2]
            twist_b[3:] = twist_b[5] * up_b + LEVELLING_GAIN * cross(np.array([0.0, 0.0, 1.0]), up_b)
        return twist_b
