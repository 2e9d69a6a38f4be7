"""A run, a real SITL and a ground station, for the flights that test_ardupilot_sitl.py runs and judges.

Each prints its figures as JSON. SITL listens on every interface, so they refuse to run outside a network namespace
that has only loopback:

    PYTHONPATH=tests unshare --map-root-user --net python -m support.ardusub_flights BINARY FLIGHT [KEY=VALUE]...
"""

import fcntl
import json
import socket
import struct
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from pymavlink import mavutil

from halocline._bridges.ardupilot.params import format_parameters, sitl_command
from halocline._bridges.ardupilot.start import make_bridge
from halocline._bridges.ardupilot.vehicle_lookup import find_setup
from halocline._device import get_device
from halocline._runner.run import Run
from halocline._sim.scenario_loader import load_scenario
from halocline._sim.simulation import Simulation

CODES = mavutil.mavlink
WANTED = ["GLOBAL_POSITION_INT", "GPS_RAW_INT", "EKF_STATUS_REPORT", "DISTANCE_SENSOR", "SYS_STATUS"]
WGS84_A, WGS84_E2 = 6378137.0, 0.00669437999014


@contextmanager
def running_process(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def sitl(binary, command, speedup):
    with Path("sitl.log").open("a") as log:
        stack = ExitStack()
        stack.enter_context(running_process([binary, *command[1:], "--speedup", str(speedup)], stdout=log, stderr=log))
        return stack


def metres_per_degree(latitude):
    """North and east, from the ellipsoid's two radii of curvature."""
    squeeze = 1 - WGS84_E2 * np.sin(np.radians(latitude)) ** 2
    return np.radians(WGS84_A / np.sqrt(squeeze) * np.array([(1 - WGS84_E2) / squeeze, np.cos(np.radians(latitude))]))


class SitlFlight:
    """Of the built-in scenario that has the binary's name.

    The simulator and the ground station share one thread, so the station keeps to the simulated clock.
    """

    def __init__(self, binary, settings, stack):
        scenario, self._binary, self._stack = Path(binary).name, binary, stack
        self.sim = Simulation(load_scenario(scenario, None, settings), 1, get_device("cpu"))
        (self.vehicle,), self.told = self.sim.vehicles.values(), []
        fitting = find_setup(self.vehicle.name, scenario, settings)
        Path("vehicle.parm").write_text(format_parameters(fitting))
        self._command = sitl_command(fitting, Path("vehicle.parm"), 9002)
        self.run = Run(self.sim, bridges=[make_bridge(self.sim, self.told.append)])
        self.run.lockstep_timeout = 60.0
        self.run.warm_up()
        stack.enter_context(self.run.connected())
        self.link = mavutil.mavlink_connection("udpin:127.0.0.1:14550", source_system=255)
        self.heard, self.process = {}, None

    def boot(self, estimate=CODES.EKF_POS_HORIZ_ABS):
        if self.process:
            self.process.close()
            while self.link.recv_match():
                pass
        self.process = self._stack.enter_context(sitl(self._binary, self._command, 100))
        self.heard = {}

        def ask():
            for name in WANTED:
                self.command(CODES.MAV_CMD_SET_MESSAGE_INTERVAL, getattr(CODES, f"MAVLINK_MSG_ID_{name}"), 100_000)
            self.command(CODES.MAV_CMD_REQUEST_MESSAGE, CODES.MAVLINK_MSG_ID_AUTOPILOT_VERSION)
            self.link.mav.param_request_read_send(1, 0, b"AHRS_EKF_TYPE", -1)

        self.until(lambda: "HEARTBEAT" in self.heard)
        self.until(lambda: self.knows(CODES.EKF_POS_VERT_ABS) and "PARAM_VALUE" in self.heard, ask)
        self.until(lambda: self.knows(estimate))

    def knows(self, flag):
        return "EKF_STATUS_REPORT" in self.heard and self.heard["EKF_STATUS_REPORT"].flags & flag

    def command(self, code, *arguments):
        self.link.mav.command_long_send(1, 0, code, 0, *(*arguments, *[0] * 7)[:7])

    def fly(self, seconds, rc=None):
        """Positions, ten times a second. `rc` has microseconds from neutral, by channel from 1 to 6."""
        track = []
        for _ in range(round(10 * seconds)):
            self.link.mav.heartbeat_send(CODES.MAV_TYPE_GCS, CODES.MAV_AUTOPILOT_INVALID, 0, 0, 0)
            if rc is not None:
                self.link.mav.rc_channels_override_send(1, 0, *(1500 + rc.get(n, 0) for n in range(1, 7)), 0, 0)
            for _ in range(round(0.1 / self.sim.dt)):
                self.run.process_tick()
                self.sim.step()
            assert not any("Nothing is heard" in line for line in self.told), "SITL has stopped; see sitl.log"
            while message := self.link.recv_match():
                if getattr(message, "param_id", "AHRS_EKF_TYPE") == "AHRS_EKF_TYPE":
                    self.heard[message.get_type()] = message
                if message.get_type() == "STATUSTEXT":
                    print(f"{self.sim.time:6.1f} {message.text}", file=sys.stderr)
            track.append(self.vehicle.position[0])
        return np.array(track)

    def until(self, done, each=lambda: None, rc=None):
        """The positions on the way."""
        track = []
        for _ in range(600):
            if done():
                return np.array(track)
            each()
            track.extend(self.fly(0.3, rc))
        raise AssertionError(f"gave up after three simulated minutes, at {track[-1]}")

    def arm(self, mode, rc=None):
        def insist():
            self.command(CODES.MAV_CMD_DO_SET_MODE, CODES.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, mode)
            self.command(CODES.MAV_CMD_COMPONENT_ARM_DISARM, 1)
            self.command(CODES.MAV_CMD_REQUEST_MESSAGE, CODES.MAVLINK_MSG_ID_HEARTBEAT)

        self.until(lambda: self.armed and self.heard["HEARTBEAT"].custom_mode == mode, insist, rc)

    @property
    def armed(self):
        return bool(self.heard["HEARTBEAT"].base_mode & CODES.MAV_MODE_FLAG_SAFETY_ARMED)

    def gps_apart(self):
        """From our `gps` to the autopilot's: on the level, and up [m]."""
        ours, theirs = self.vehicle.sensors["gps"].read(), self.heard["GPS_RAW_INT"]
        degrees = [theirs.lat * 1e-7 - ours.latitude[0], theirs.lon * 1e-7 - ours.longitude[0]]
        level = np.linalg.norm(degrees * metres_per_degree(ours.latitude[0]))
        return [float(level), float(theirs.alt / 1000 - ours.altitude[0])]

    def monitored(self, *vehicles):
        """What `halocline ardupilot monitor` makes of this autopilot, taking it for that of each vehicle."""
        found = []
        for vehicle in vehicles:
            arguments = ["-m", "halocline", "ardupilot", "monitor", vehicle, "--duration", "4", "--json"]
            with running_process([sys.executable, *arguments], stdout=subprocess.PIPE) as monitor:
                while monitor.poll() is None:
                    self.fly(0.5)
                found.append(json.loads(monitor.stdout.read()))
        return found

    def about(self):
        version = self.heard["AUTOPILOT_VERSION"].flight_sw_version.to_bytes(4)
        return {"version": ".".join(map(str, version[:3])), "ekf_type": self.heard["PARAM_VALUE"].param_value}


def raise_loopback():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit(__doc__)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP


def main(*flights):
    raise_loopback()
    binary, name, *settings = sys.argv[1:]
    with ExitStack() as stack:
        flight = SitlFlight(binary, settings, stack)
        print(json.dumps({each.__name__: each for each in flights}[name](flight) | flight.about()))
