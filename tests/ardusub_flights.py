"""Flights with the real ArduSub. Each prints its figures as JSON; test_ardupilot_sitl.py runs and judges them.

SITL listens on every interface, so this refuses to run outside a network namespace that has only loopback:

    unshare --map-root-user --net python tests/ardusub_flights.py BINARY FLIGHT [KEY=VALUE]...
"""

import fcntl
import json
import math
import socket
import struct
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from pymavlink import mavutil

from ardupilot_support import body_velocity
from halocline._bridges.ardupilot.fitting import find_fitting
from halocline._bridges.ardupilot.params import parameter_file, sitl_command
from halocline._bridges.ardupilot.start import open_for
from halocline._device import get_device
from halocline._runner.run import Run
from halocline._sim.prepare import prepare
from halocline._sim.simulation import Simulation
from support import cli

CODES = mavutil.mavlink
MANUAL, ALT_HOLD, POSHOLD = 19, 2, 16
CHANNELS = {"ahead": (5, 0, 1), "starboard": (6, 1, 1), "up": (3, 2, -1), "roll": (2, 3, 1)}
CHANNELS |= {"pitch": (1, 4, 1), "yaw": (4, 5, 1)}
"""The RC channel, and the FRD axis and the sign of the motion that it asks for above 1500 us."""
WANTED = ["GLOBAL_POSITION_INT", "GPS_RAW_INT", "EKF_STATUS_REPORT", "DISTANCE_SENSOR", "SYS_STATUS", "ATTITUDE"]


@contextmanager
def started(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def sitl(binary, command, speedup):
    with Path("sitl.log").open("a") as log:
        stack = ExitStack()
        stack.enter_context(started([binary, *command[1:], "--speedup", str(speedup)], stdout=log, stderr=log))
        return stack


class Flight:
    """The simulator and the ground station share one thread, so the station keeps to the simulated clock."""

    def __init__(self, binary, settings, stack):
        fitting, self._binary, self._stack = find_fitting("rov", "ardusub", settings), binary, stack
        Path("rov.parm").write_text(parameter_file(fitting))
        self._command = sitl_command(fitting, Path("rov.parm"), 9002)
        self.sim = Simulation(prepare("ardusub", None, settings), 1, get_device("cpu"))
        self.rov, self.told = self.sim.vehicles["rov"], []
        self.run = Run(self.sim, bridges=[open_for(self.sim, self.told.append)])
        self.run.patience = 60.0
        self.run.warm_up()
        stack.enter_context(self.run.connected())
        self.link = mavutil.mavlink_connection("udpin:127.0.0.1:14550", source_system=255)
        self.heard, self.sticks, self.process = {}, {}, None

    def boot(self):
        if self.process:
            self.process.close()
            while self.link.recv_match():
                pass
        self.process = self._stack.enter_context(sitl(self._binary, self._command, 100))
        self.heard, self.sticks = {}, {}

        def ask():
            for name in WANTED:
                self.command(CODES.MAV_CMD_SET_MESSAGE_INTERVAL, getattr(CODES, f"MAVLINK_MSG_ID_{name}"), 100_000)
            self.command(CODES.MAV_CMD_REQUEST_MESSAGE, CODES.MAVLINK_MSG_ID_AUTOPILOT_VERSION)
            self.link.mav.param_request_read_send(1, 0, b"AHRS_EKF_TYPE", -1)

        self.until(lambda: "HEARTBEAT" in self.heard)
        self.until(lambda: self.knows(CODES.EKF_POS_VERT_ABS) and "PARAM_VALUE" in self.heard, ask)

    def knows(self, flag):
        return "EKF_STATUS_REPORT" in self.heard and self.heard["EKF_STATUS_REPORT"].flags & flag

    def command(self, code, *arguments):
        self.link.mav.command_long_send(1, 0, code, 0, *(*arguments, *[0] * 7)[:7])

    def fly(self, seconds, **sticks):
        """Positions, ten times a second. Sticks are microseconds from neutral."""
        pulses, track = [1500] * 6 + [0, 0], []
        for name, offset in sticks.items():
            pulses[CHANNELS[name][0] - 1] += offset
        for _ in range(round(10 * seconds)):
            self.link.mav.heartbeat_send(CODES.MAV_TYPE_GCS, CODES.MAV_AUTOPILOT_INVALID, 0, 0, 0)
            self.link.mav.rc_channels_override_send(1, 0, *pulses)
            for _ in range(round(0.1 / self.sim.dt)):
                self.run.attend()
                self.sim.step()
            assert not any("Nothing is heard" in line for line in self.told), "SITL has stopped; see sitl.log"
            while message := self.link.recv_match():
                if getattr(message, "param_id", "AHRS_EKF_TYPE") == "AHRS_EKF_TYPE":
                    self.heard[message.get_type()] = message
                if message.get_type() == "STATUSTEXT":
                    print(f"{self.sim.time:6.1f} {message.text}", file=sys.stderr)
            track.append(self.rov.position[0])
        return np.array(track)

    def until(self, done, each=lambda: None, **sticks):
        for _ in range(400):
            if done():
                return
            each()
            self.fly(0.3, **sticks)
        raise AssertionError("gave up after two simulated minutes")

    def arm(self, mode):
        def insist():
            self.command(CODES.MAV_CMD_DO_SET_MODE, CODES.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, mode)
            self.command(CODES.MAV_CMD_COMPONENT_ARM_DISARM, 1)
            self.command(CODES.MAV_CMD_REQUEST_MESSAGE, CODES.MAVLINK_MSG_ID_HEARTBEAT)

        self.until(lambda: self.armed and self.heard["HEARTBEAT"].custom_mode == mode, insist)

    @property
    def armed(self):
        return bool(self.heard["HEARTBEAT"].base_mode & CODES.MAV_MODE_FLAG_SAFETY_ARMED)

    def dive(self, depth):
        self.arm(ALT_HOLD)
        self.until(lambda: self.rov.position[0, 2] < -depth, up=-250)
        self.fly(8)

    def depth_error(self, seconds, **sticks):
        """The furthest that it truly goes from the depth at which it begins."""
        start = self.rov.position[0, 2]
        return float(np.abs(self.fly(seconds, **sticks)[:, 2] - start).max())

    def about(self):
        version = self.heard["AUTOPILOT_VERSION"].flight_sw_version.to_bytes(4)
        return {"version": ".".join(map(str, version[:3])), "ekf_type": self.heard["PARAM_VALUE"].param_value}


def axes(flight):
    flight.boot()
    flight.dive(4)
    responses = {}
    for name, (_, axis, sign) in CHANNELS.items():
        for way in (1, -1):
            flight.arm(MANUAL)
            before = body_velocity(flight.rov)
            flight.fly(0.4, **{name: 120 * way})
            change = (body_velocity(flight.rov) - before)[3 * (axis // 3) :][:3]
            others = np.abs(np.delete(change, axis % 3)).max()
            responses[f"{name}{way:+d}"] = [float(way * sign * change[axis % 3]), float(others)]
            flight.arm(ALT_HOLD)
            flight.fly(5)
    return {"responses": responses}


def holding(flight):
    flight.boot()
    flight.dive(3)
    figures = {"depth_error": flight.depth_error(30), "depth_error_under_way": flight.depth_error(15, ahead=150)}
    flight.until(lambda: flight.knows(CODES.EKF_POS_HORIZ_ABS))
    flight.arm(POSHOLD)
    flight.fly(15)
    track = flight.fly(60)
    heard, sensors, truth = flight.heard, flight.rov.sensors, flight.rov.telemetry()
    fix, theirs = sensors["gps"].read(), heard["GPS_RAW_INT"]
    apart = [theirs.lat * 1e-7 - fix.latitude[0], theirs.lon * 1e-7 - fix.longitude[0]]
    return figures | {
        "position_error": float(np.linalg.norm(track[:, :2] - track[0, :2], axis=1).max()),
        "from_origin": float(np.linalg.norm(track[-1, :2])),
        "gps_apart": 111_200 * math.hypot(apart[0], apart[1] * math.cos(math.radians(fix.latitude[0]))),
        "depth": [-heard["GLOBAL_POSITION_INT"].relative_alt / 1000, truth.depth[0]],
        "range": [heard["DISTANCE_SENSOR"].current_distance / 100, float(sensors["altimeter"].read().range[0])],
        "voltage": [heard["SYS_STATUS"].voltage_battery / 1000, truth.voltage[0]],
        "still_armed": flight.armed,
    }


def restart(flight):
    flight.boot()
    flight.dive(2)
    flight.fly(2, ahead=150)
    thrust_before = float(np.abs(flight.rov._commands).max())
    flight.boot()
    figures = {"thrust_before": thrust_before, "thrust_after": float(np.abs(flight.rov._commands).max())}
    figures["armed_after"] = flight.armed
    flight.dive(4)
    return figures | {"depth_error": flight.depth_error(30), "restarts": flight.run.bridges[0].report()[0]["restarts"]}


def as_documented(binary):
    """The commands of docs/ardupilot.md, with SITL started first."""
    command = json.loads(cli("ardupilot", "params", "bluerov2-heavy", "--json").stdout)["command"]
    run = [sys.executable, "-m", "halocline", "run", "ardusub", "--ardupilot", "--out", "run", "--json"]
    with sitl(binary, command, 3), started(run, stdout=subprocess.PIPE) as simulator:
        example = Path(__file__).parents[1] / "scripts" / "examples" / "ardusub_pattern.py"
        flown = subprocess.run([sys.executable, example], stdout=sys.stderr, timeout=900)
        right, wrong = (
            cli("ardupilot", "monitor", v, "--duration", 6, "--json") for v in ("bluerov2-heavy", "bluerov2")
        )
        simulator.terminate()
        summary = json.loads(simulator.communicate()[0])
    track = np.loadtxt("run/trajectory.csv", delimiter=",", skiprows=1, usecols=(2, 3, 4))
    return {
        "example_status": flown.returncode,
        "extent": np.ptp(track, axis=0).tolist(),
        "end": track[-1].tolist(),
        "link": summary["ardupilot"][0],
        "monitor": [json.loads(each.stdout) for each in (right, wrong)],
    }


def raise_loopback():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit(__doc__)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP


def main(binary, name, *settings):
    raise_loopback()
    if name == "as_documented":
        return as_documented(binary)
    with ExitStack() as stack:
        flight = Flight(binary, settings, stack)
        return {"axes": axes, "holding": holding, "restart": restart}[name](flight) | flight.about()


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
