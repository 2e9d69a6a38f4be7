"""A run with the ArduPilot bridge, and SITL's side of it written from its own description, all on loopback."""

import json
import select
import socket
import struct
import threading
from contextlib import ExitStack, contextmanager

import numpy as np
from scipy.spatial.transform import Rotation
from typer.testing import CliRunner

from halocline._bridges.ardupilot.start import make_bridge
from halocline._cli.ardupilot import app
from halocline._runner.run import Run
from halocline._sim.vehicle import handle_of
from support.common import world

AFTER_BOOT = 20_000
NEUTRAL = [1500] * 8
AHEAD = [1300, 1300, 1700, 1700, 1500, 1500, 1500, 1500]


def free_port(*offsets):
    """One at which, and at these offsets from which, nothing listens."""
    while True:
        with ExitStack() as stack:
            first, *others = (stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in (0, *offsets))
            first.bind(("127.0.0.1", 0))
            port = first.getsockname()[1]
            try:
                for each, offset in zip(others, offsets, strict=True):
                    each.bind(("127.0.0.1", port + offset))
            except (OSError, OverflowError):
                continue
            return port


def packet(count, pwm=NEUTRAL, channels=16):
    pulses = [*pwm, *[0] * (channels - len(pwm))]
    return struct.pack(f"<HHI{channels}H", {16: 18458, 32: 29569}[channels], 1200, count, *pulses)


def rov(name="rov", model="bluerov2-heavy", **keys):
    return {"name": name, "model": model, "position": [0, 0, -5], "pilot": "ardupilot", "sensors": [], **keys}


def quadcopter(frame, **keys):
    """The built-in one, with its rotors clockwise from the nose, which is not the order of any mixer."""
    first, spins = {"quad-x": (45, ["ccw", "cw"]), "quad-h": (45, ["cw", "ccw"]), "quad-plus": (0, ["cw", "ccw"])}[
        frame
    ]
    rotors = [
        {"position": np.round([np.cos(bearing) / 4, -np.sin(bearing) / 4, 0.06], 4).tolist(), "spin": spin}
        | {"max_rpm": 9549, "max_thrust": 8.549, "drag": 0.0806}
        for bearing, spin in zip(np.radians(first + 90 * np.arange(4)), 2 * spins, strict=True)
    ]
    return {"extends": "quadcopter", "rotors": rotors, **keys}


def scene(*vehicles, **keys):
    return world(vehicles or [rov()], **keys)


def body_velocity(vehicle):
    """FRD: linear, then angular."""
    to_body = Rotation.from_quat(vehicle.orientation[0]).inv()
    return (to_body.apply([vehicle.linear_velocity[0], vehicle.angular_velocity[0]]) * [1, -1, -1]).ravel()


class SitlPeer:
    def __init__(self, port):
        self.socket, self.address = socket.socket(type=socket.SOCK_DGRAM), ("127.0.0.1", port)
        self.socket.bind(("127.0.0.1", 0))

    def send(self, *packets):
        for each in packets:
            self.socket.sendto(each, self.address)

    def replies(self):
        found = []
        while select.select([self.socket], [], [], 0)[0]:
            found.append(self.socket.recv(65536))
        return found


class ArduPilotBench:
    """Steps a run from the test's own thread, as Isaac Sim does."""

    def __init__(self, sim, patience, port):
        sim.reset()
        self.sim, self.port, self.told, self.peers = sim, port or free_port(10), [], []
        self.vehicle = next(iter(sim.vehicles.values()))
        self.bridge = make_bridge(sim, self.told.append, port=self.port)
        self.run = Run(sim, bridges=[self.bridge])
        self.run.lockstep_timeout = patience
        self.peer = self.new_peer()

    def new_peer(self, offset=0):
        self.peers.append(SitlPeer(self.port + offset))
        return self.peers[-1]

    def tick(self, *packets):
        """The packets arrive, the last step is answered, and another is taken."""
        self.peer.send(*packets)
        self.run.process_tick()
        self.sim.step()

    def fly(self, pwm, frames, first=AFTER_BOOT, channels=16):
        """The last reply, which is to the last frame but one."""
        replies = []
        for count in range(first, first + frames):
            self.tick(packet(count, pwm, channels))
            replies += self.peer.replies()
        return json.loads(replies[-1]) if replies else None

    @property
    def commands(self):
        return np.array(handle_of(self.vehicle).commands[0], dtype=float)

    @property
    def report(self):
        return self.bridge.report()[0]

    def said(self, words):
        return sum(words in line for line in self.told)


@contextmanager
def bench(sim, patience=5.0, port=None):
    made = ArduPilotBench(sim, patience, port)
    try:
        with made.run.connected():
            yield made
    finally:
        for peer in made.peers:
            peer.socket.close()


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def mock_against(sim, *arguments):
    with bench(sim, patience=np.inf) as b:
        run = threading.Thread(target=b.run.play, args=(None,))
        run.start()
        try:
            return command("mock", *arguments, "--port", b.port, "--speedup", 1e6, "--json")
        finally:
            b.run.stopped_by = "test"
            run.join()
