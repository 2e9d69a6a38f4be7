"""Arm ArduSub, dive to 2 m, fly a square, surface and disarm, all over MAVLink. It needs only pymavlink.

python scripts/examples/ardusub_pattern.py [ADDRESS]

See docs/how-to/ardupilot.md to start the simulator and SITL. All timing is by the autopilot's clock, so SITL may run
at any --speedup that this script can keep up with.
"""

import math
import sys
from collections.abc import Callable

from pymavlink import mavutil

DEPTH, SIDE_TIME = 2.0, 8.0
MANUAL, DEPTH_HOLD = 19, 2
CODES = mavutil.mavlink
Sticks = tuple[float, float, float]
"""Ahead, up and turn to starboard, from -1 to 1."""


class Sub:
    def __init__(self, address: str) -> None:
        # ArduSub takes sticks only from system 255.
        self.link = mavutil.mavlink_connection(address, source_system=255)
        print(f"Waiting for a heartbeat on {address}.", flush=True)
        if self.link.wait_heartbeat(timeout=120) is None:
            sys.exit("None came. Are both SITL and `halocline run ardusub --ardupilot` running?")
        self.time = self.depth = self.heading = 0.0
        self.knows_depth = False
        self.ask_for_data()

    def command(self, code: int, *arguments: float) -> None:
        self.link.mav.command_long_send(self.link.target_system, 0, code, 0, *(*arguments, *[0] * 7)[:7])

    def ask_for_data(self) -> None:
        for message in (CODES.MAVLINK_MSG_ID_GLOBAL_POSITION_INT, CODES.MAVLINK_MSG_ID_EKF_STATUS_REPORT):
            self.command(CODES.MAV_CMD_SET_MESSAGE_INTERVAL, message, 100_000)

    def fly(self, what: str, done: Callable[[], bool], sticks: Callable[[], Sticks] = lambda: (0, 0, 0)) -> None:
        """Send the sticks ten times a second until `done`. A ground station that falls silent is disarmed."""
        print(f"{self.time:6.1f} s, {self.depth:5.2f} m down: {what}", flush=True)
        for _ in range(600):
            self.listen()
            if done():
                return
            ahead, up, turn = (max(-1.0, min(stick, 1.0)) for stick in sticks())
            self.link.mav.heartbeat_send(CODES.MAV_TYPE_GCS, CODES.MAV_AUTOPILOT_INVALID, 0, 0, 0)
            self.link.mav.manual_control_send(
                self.link.target_system, round(1000 * ahead), 0, round(500 + 500 * up), round(1000 * turn), 0
            )
        sys.exit(f'Gave up after a minute of "{what}".')

    def listen(self) -> None:
        """Until the next position."""
        while (message := self.link.recv_match(blocking=True, timeout=30)) is not None:
            kind = message.get_type()
            if kind == "GLOBAL_POSITION_INT":
                self.time, self.depth = message.time_boot_ms / 1000, -message.relative_alt / 1000
                self.heading = message.hdg / 100
                return
            if kind == "EKF_STATUS_REPORT":
                self.knows_depth = bool(message.flags & CODES.EKF_POS_VERT_ABS)
            elif kind == "HEARTBEAT" and not self.time:
                self.ask_for_data()
            elif kind == "STATUSTEXT" and message.severity <= CODES.MAV_SEVERITY_WARNING:
                print(f"ArduSub says: {message.text}", flush=True)
        sys.exit("The autopilot has gone silent.")

    def arm(self, armed: bool, mode: int) -> None:
        def insist() -> Sticks:
            self.command(CODES.MAV_CMD_DO_SET_MODE, CODES.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, mode)
            self.command(CODES.MAV_CMD_COMPONENT_ARM_DISARM, armed)
            return 0, 0, 0

        def done() -> bool:
            return bool(self.link.motors_armed()) == armed and self.link.messages["HEARTBEAT"].custom_mode == mode

        self.fly("arm" if armed else "disarm", done, insist)

    def cruise(self, what: str, seconds: float, ahead: float) -> None:
        until = self.time + seconds
        self.fly(what, lambda: self.time >= until, lambda: (ahead, 0, 0))

    def turn_to(self, heading: float) -> None:
        def error() -> float:
            return (heading - self.heading + 180) % 360 - 180

        self.fly(f"turn to {heading % 360:.0f} degrees", lambda: abs(error()) < 3, lambda: (0, 0, stick(error() / 300)))


def stick(demand: float) -> float:
    """Just past the dead zone, and then in proportion."""
    return math.copysign(0.2, demand) + demand


def main(address: str = "udpin:127.0.0.1:14550") -> None:
    sub = Sub(address)
    sub.fly("wait for the estimator", lambda: sub.knows_depth)
    sub.arm(True, DEPTH_HOLD)
    first_heading = sub.heading
    sub.fly(f"dive to {DEPTH:g} m", lambda: sub.depth > DEPTH - 0.05, lambda: (0, stick((sub.depth - DEPTH) / 2), 0))
    for side in range(1, 5):
        sub.cruise(f"side {side}", SIDE_TIME, 0.5)
        sub.cruise("stop", 2.0, 0.0)
        sub.turn_to(first_heading + 90 * side)
    sub.fly("surface", lambda: sub.depth < 0.3, lambda: (0, 0.6, 0))
    sub.arm(False, MANUAL)
    print("Done.")


if __name__ == "__main__":
    main(*sys.argv[1:2])
