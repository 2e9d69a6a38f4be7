"""A ROS bridge with no network under it, and what a ROS user would do with its messages."""

from collections import defaultdict
from functools import cache
from types import SimpleNamespace

import numpy as np
from mcap.records import Schema
from mcap_ros2.decoder import DecoderFactory
from scipy.spatial.transform import Rotation

from halocline._bridges.ros.bridge import RosBridge
from halocline._bridges.ros.rosbridge.dialect import Dialect
from halocline._messages.catalog import get_catalog
from halocline._messages.ros import typestore
from halocline._runner.run import Run
from halocline._sim.simulation import core_of

DOWN = {"rpy_deg": [0, 90, 0], "noise": 0}
SMALL = {"width": 32, "height": 24}
SONAR = {"max_range": 12, "bins": 60}
ALL_SENSORS = [
    *({"name": kind, "type": kind} for kind in ("imu", "compass", "pressure", "temperature", "proximity", "usbl")),
    {"name": "altimeter", "type": "altimeter"} | DOWN,
    {"name": "dvl", "type": "dvl", "position": [-0.15, 0, -0.17]} | DOWN,
    {"name": "multibeam", "type": "multibeam", "position": [0.05, 0.02, -0.17], "beams": 32, "fov_deg": 90} | DOWN,
    {"name": "down", "type": "camera", "position": [0.15, -0.03, -0.2], "rpy_deg": [10, 80, 20]} | SMALL,
    {"name": "fls", "type": "imaging-sonar", "position": [0.25, 0, 0], "rpy_deg": [0, 40, 0], "beams": 16} | SONAR,
    {"name": "gps", "type": "gps", "position": [0, 0, 12]},
    {"name": "lidar", "type": "lidar", "position": [0, 0, 12], "beams": 16},
]


def rov(sensors=(), **keys):
    return {"name": "rov", "model": "bluerov2-heavy", "position": [0, 0, -5], "sensors": list(sensors)} | keys


@cache
def _decoder(kind, distro):
    text = typestore(distro).generate_msgdef(kind, ros_version=2)[0]
    return DecoderFactory().decoder_for("cdr", Schema(id=1, name=kind, encoding="ros2msg", data=text.encode()))


def decode(kind, data, distro="jazzy"):
    """By mcap's reader, which shares no code with the writer."""
    return _decoder(kind, distro)(data)


class FakeTransport:
    """A transport that keeps what it is sent."""

    title = "wire"

    def __init__(self, listened):
        self.listened, self.sent = listened, defaultdict(list)

    def open(self, topics, inbox):
        self.topics, self.inbox = {topic.name: topic for topic in topics}, inbox

    def subscribed(self):
        return frozenset(each for name, each in self.topics.items() if self.listened is all or name in self.listened)

    def send(self, message):
        self.sent[message.topic].append(message)

    def close(self):
        pass


class RosBench:
    """Steps a run as Isaac Sim does, from outside and with no wall clock."""

    def __init__(self, sim, listened=(), others=(), recorder=None):
        self.sim, self.catalog, self.wire, self.told = sim, get_catalog(sim), FakeTransport(listened), []
        self.bridge = RosBridge("ros2", sim, self.catalog, self.wire, self.told.append)
        self.run = Run(sim, bridges=[*others, self.bridge])
        self.run.recorder = recorder
        for bridge in self.run.bridges:
            bridge.open(self.run)
        self.run.process_tick()

    def go(self, seconds):
        engine = core_of(self.sim).engine
        end = engine.tick + round(seconds / self.sim.dt)
        while engine.tick < end and not self.run.paused:
            self.sim.step(min(self.run.next_due(), end) - engine.tick)
            self.run.process_tick()

    def command(self, topic, **fields):
        inlet = next(each for each in self.catalog.commands if each.name == topic)
        self.wire.inbox.put_command(inlet, Dialect("ros2", "jazzy").decode(inlet.type, fields))

    def hold(self, topic, seconds, **fields):
        for _ in range(round(seconds / 0.2)):
            self.command(topic, **fields)
            self.go(0.2)

    def call(self, service, flag=False):
        answer = self.wire.inbox.put_call(next(each for each in self.catalog.services if each.name == service), flag)
        self.run.idle()
        return answer

    def all(self, topic):
        return [decode(each.type, each.data, self.catalog.distro) for each in self.wire.sent[topic]]

    def last(self, topic):
        return decode(self.wire.sent[topic][-1].type, self.wire.sent[topic][-1].data, self.catalog.distro)


def nanoseconds(stamp):
    return stamp.sec * 10**9 + stamp.nanosec


def xyz(vector):
    return np.array([vector.x, vector.y, vector.z])


def turn(quaternion):
    return Rotation.from_quat([*xyz(quaternion), quaternion.w])


class TfTree:
    """As much of tf2 as the tests need: fixed frames, and moving ones at their exact stamps."""

    def __init__(self, fixed, moving=()):
        self.links = {(each.child_frame_id, None): each for message in fixed for each in message.transforms}
        self.links |= {(t.child_frame_id, nanoseconds(t.header.stamp)): t for each in moving for t in each.transforms}

    def move(self, points, header, root="map"):
        frame, time = header.frame_id, nanoseconds(header.stamp)
        while frame != root:
            link = self.links.get((frame, None)) or self.links[frame, time]
            points = turn(link.transform.rotation).apply(points) + xyz(link.transform.translation)
            frame = link.header.frame_id
        return points

    def origin(self, frame, root):
        return self.move(np.zeros(3), SimpleNamespace(frame_id=frame, stamp=SimpleNamespace(sec=0, nanosec=0)), root)


def scan_points(scan):
    angles, ranges = scan.angle_min + scan.angle_increment * np.arange(len(scan.ranges)), np.array(scan.ranges)
    angles, ranges = angles[np.isfinite(ranges)], ranges[np.isfinite(ranges)]
    return ranges[:, None] * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])


def cloud_points(cloud):
    assert [(each.name, each.offset, each.datatype) for each in cloud.fields[:3]] == [
        ("x", 0, 7),
        ("y", 4, 7),
        ("z", 8, 7),
    ]
    points = np.frombuffer(cloud.data, "<f4").reshape(cloud.height * cloud.width, cloud.point_step // 4)[:, :3]
    return points[np.isfinite(points).all(axis=1)].astype(float)


def depth_points(image, info):
    assert image.encoding == "32FC1" and nanoseconds(image.header.stamp) == nanoseconds(info.header.stamp)
    depth = np.frombuffer(image.data, "<f4").reshape(image.height, image.width)
    rows, columns = np.nonzero(np.isfinite(depth))
    rays = np.column_stack([columns, rows, np.ones(len(rows))]) @ np.linalg.inv(np.reshape(info.k, (3, 3))).T
    return rays * depth[rows, columns, None]
