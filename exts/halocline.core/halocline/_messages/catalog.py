"""The catalog of a simulation's ROS topics, frames (REP-103, REP-105) and services. The first environment is sent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from halocline._frames import OPTICAL_IN_SENSOR, matrix_from_rpy
from halocline._messages import cameras, fields, marine, navigation, ranging, state, zed_wrapper
from halocline._messages.occupancy_map import MAP_PERIODS, OctreeMap
from halocline._messages.ros import choose_distro, full_name, header, make, nanoseconds
from halocline._messages.state import SimSnapshot, TfLink, transform
from halocline._messages.topics import CdrEncoder, CdrTemplate, Endpoint, Remapper, Topic, TopicFormat, check_distinct
from halocline._messages.vehicle_probe import VehicleProbe
from halocline._sensors.base import Sensor, sampler_of
from halocline._sensors.camera import Zed2i
from halocline._sim.simulation import Simulation, core_of
from halocline._sim.vehicle import Vehicle
from halocline._spec.scenario import PropSpec, VehicleSpec
from halocline._spec.schema import to_identifier
from halocline._spec.vehicle import SensorSpec

CLOCK_HZ, POSE_HZ, BATTERY_HZ, MISSION_HZ, MAP_HZ = 100.0, 50.0, 10.0, 2.0, 1.0
TRIGGER, SET_BOOL = "std_srvs/srv/Trigger", "std_srvs/srv/SetBool"
_COMMANDS = {
    "cmd_vel": "geometry_msgs/Twist",
    "cmd_vel_stamped": "geometry_msgs/TwistStamped",
    "wrench": "geometry_msgs/Wrench",
    "thrusters": "std_msgs/Float64MultiArray",
    "goal_pose": "geometry_msgs/PoseStamped",
    "joy": "sensor_msgs/Joy",
}
_VALUE = attrgetter("value")
_IN_USE: "WeakValueDictionary[int, TopicCatalog]" = WeakValueDictionary()


def get_catalog(sim: Simulation) -> "TopicCatalog":
    """The catalog that the simulation's bag and bridges share."""
    return _IN_USE.get(id(sim)) or _IN_USE.setdefault(id(sim), TopicCatalog(sim))


def _formats(sensor: SensorSpec) -> list[TopicFormat]:
    """A sensor's message formats; none for a type from another package, whose reading decides them."""
    if sensor.type == "lidar":
        return ranging.lidar_formats(sensor.settings["channels"])
    if sensor.is_rgbd:
        return cameras.RGBD_FORMATS
    return [fmt for module in (navigation, ranging, marine, cameras) for fmt in module.FORMATS.get(sensor.type, [])]


def vehicle_names(vehicle: VehicleSpec) -> list[str]:
    """Every topic and service that may lie under a vehicle's name, before any rule renames it."""
    model = vehicle.model
    names = ["ground_truth", "battery", "estimate", *_COMMANDS, "release", "mark", "lamps", "values"]
    names += ["actuators/commands", "actuators/outputs", *(f"setpoint/{mode}" for mode in state.SETPOINTS)]
    names += [f"thruster{index + 1}" for index in range(model.num_actuators)]
    names += [f"lamps/{lamp.name}" for lamp in model.lamps]
    names += [f"{sensor.name}{fmt.suffix}" for sensor in model.sensors for fmt in _formats(sensor)]
    names += [sensor.name for sensor in model.sensors if not _formats(sensor)]
    return [to_identifier(f"/{vehicle.name}/{name}") for name in names]


@dataclass(frozen=True)
class VehicleState:
    """The topics of a vehicle's own state, and the probe that they read it through."""

    probe: VehicleProbe
    truth: Topic
    battery: Topic
    actuation: list[Topic]
    """The actuators' commands and outputs."""
    setpoints: dict[str, Topic]
    """By mode. Only the bag has them, and each takes a `TimedValue`."""


class TopicCatalog:
    """A simulation's ROS topics, frames and services, under their remapped names."""

    def __init__(self, sim: Simulation) -> None:
        scenario = core_of(sim).scenario
        self._sim, self._engine, self.settings = sim, core_of(sim).engine, scenario.ros
        self.distro = choose_distro(self.settings.distro)
        self._name, self._frame = (
            Remapper(self.settings.topics, "ros.topics"),
            Remapper(self.settings.frames, "ros.frames"),
        )
        self._snapshot: tuple[Any, SimSnapshot] | None = None
        self.world_frame = self._frame("map")
        self.of_sensor: dict[Sensor, list[Topic]] = {}
        self.of_vehicle: dict[str, list[Topic]] = {}
        self.states: dict[str, VehicleState] = {}
        self.fields: dict[Sensor, list[fields.Field]] = {}
        """The recorded fields of each sensor from another package."""
        self.vehicle_frames: dict[str, tuple[str, str]] = {}
        """Each vehicle's odom and base_link."""
        self.commands: list[Endpoint] = []
        self.services = [
            Endpoint(self._name(f"/sim/{action}"), kind, action)
            for action, kind in (("pause", SET_BOOL), ("step", TRIGGER), ("reset", TRIGGER))
        ]
        self.links: list[TfLink] = []

        vehicles = list(sim.vehicles.values())
        self._zeds = [each for vehicle in vehicles for each in vehicle.sensors.values() if isinstance(each, Zed2i)]
        for vehicle in vehicles:
            self._add_vehicle(vehicle)
        for prop in scenario.props:
            self._add_prop(prop)
        self._add_detections()
        recording = scenario.recording
        starts = {sensor: vehicle.position[0] for vehicle in vehicles for sensor in vehicle.sensors.values()}
        starts |= {each: prop.position[0] for prop in sim.props.values() for each in prop.sensors.values()}
        self.mappers = [sensor for sensor in self.of_sensor if recording.map and sensor.type in MAP_PERIODS]
        self.map = OctreeMap(np.array([starts[each] for each in self.mappers]), recording.map_cell_size, recording.map)
        self.maps = self._map_topics() if self.mappers else []
        self.clock = self._topic("/clock", "rosgraph_msgs/Clock", "", CLOCK_HZ, state.clock)
        self.mission = self._topic("/mission", "std_msgs/String", "", MISSION_HZ, _text, latched=True)
        self.tf, self.tf_static = self._tf_topics(vehicles)

        self._name.check_all_used()
        self._frame.check_all_used()
        self.recorded = [topic for topic in self.topics if topic.recorded]
        self.recorded += [topic for each in self.states.values() for topic in each.setpoints.values()]
        check_distinct((topic.name for topic in self.recorded), "topics", "ros.topics")

    @property
    def topics(self) -> list[Topic]:
        groups = [*self.of_vehicle.values(), *self.of_sensor.values(), self.maps, self.tf, self.tf_static]
        return [self.clock, self.mission, *(topic for group in groups for topic in group)]

    def check_names(self) -> None:
        """Check every name for clashes. A bag has fewer than a bridge, and is not refused for a clash in the rest."""
        check_distinct(
            [*(topic.name for topic in self.topics), *(e.name for e in self.commands)], "topics", "ros.topics"
        )
        check_distinct((each.name for each in self.services), "services", "ros.topics")
        frames = [self.world_frame, *(link.child for link in self.links), *(b for _, b in self.vehicle_frames.values())]
        check_distinct(frames, "frames", "ros.frames")

    def nanoseconds(self) -> int:
        return nanoseconds(self._sim.time)

    def snapshot(self, streamed: frozenset[Sensor] = frozenset()) -> SimSnapshot:
        """The current snapshot, cached until something changes so that its messages are serialised once."""
        key = self._engine.tick, self._engine.revision, streamed
        if self._snapshot is None or self._snapshot[0] != key:
            self._snapshot = key, SimSnapshot(self._sim.time, streamed)
        return self._snapshot[1]

    def _topic(self, name: str, kind: str, frame: str, rate: float, build: Callable[[Any], Any], **keys: Any) -> Topic:
        kind = full_name(kind)
        return Topic(self._name(name), kind, frame, rate, CdrEncoder(kind, build, self.distro), **keys)

    def _templated(
        self, kind: str, build: Callable[[float, list[float]], Any], count: int, read: Callable[[Any], Sequence[float]]
    ) -> Callable[[Any], bytes]:
        """A builder that fills a `CdrTemplate` with the numbers that `read` takes from a reading."""
        template = CdrTemplate(kind, build, count, self.distro)
        return lambda reading: template(reading.time, read(reading))

    def _sensor_topic(self, name: str, fmt: TopicFormat, sensor: Sensor, frame: str, **keys: Any) -> Topic:
        def at(time: float, content: Any) -> Any:
            return fmt.build(content, sensor, header(time, frame))

        build = self._templated(fmt.type, at, *fmt.numbers) if fmt.numbers else lambda each: at(each.time, each)
        return self._topic(name, fmt.type, frame, sensor.rate_hz, build, recorded=fmt.recorded, **keys)

    def value_topic(self, vehicle: str, name: str, value: bool | float | tuple[float, ...] | str) -> Topic:
        """A topic for a pilot's value, which takes a `TimedValue`. Only the bag has it, as it appears in mid-run."""
        build: Callable[[Any], Any]
        if isinstance(value, bool | str):
            kind = fields.BOOL if isinstance(value, bool) else fields.TEXT
            build = lambda each: make(kind, each.value)  # noqa: E731
        elif isinstance(value, tuple):
            kind = fields.FLOATS
            build = self._templated(kind, lambda _, numbers: fields.multi_array(numbers), len(value), _VALUE)
        else:
            kind = fields.FLOAT
            build = self._templated(kind, lambda _, numbers: make(kind, numbers[0]), 1, _VALUE)
        return self._topic(f"/{to_identifier(vehicle)}/values/{name}", kind, "", 0.0, build, recorded=True)

    def _vehicle_state(self, vehicle: Vehicle, own: str, body: str) -> VehicleState:
        probe, world = VehicleProbe(vehicle), self.world_frame

        def topic(name: str, kind: str, frame: str, build: Any, count: int, read: Any) -> Topic:
            fill = self._templated(kind, build, count, read)
            return self._topic(f"/{own}/{name}", kind, frame, POSE_HZ, fill, recorded=True)

        def pose_and_twist(now: SimSnapshot) -> Sequence[float]:
            return (motion := now.get(probe.read_motion))[:7] + motion[13:]

        truth = topic(
            "ground_truth", "nav_msgs/Odometry", world, partial(state.odometry, (world, body)), 13, pose_and_twist
        )
        power = partial(state.battery, vehicle, body)
        battery = self._topic(f"/{own}/battery", "sensor_msgs/BatteryState", body, BATTERY_HZ, power, recorded=True)
        if not vehicle.num_actuators:
            return VehicleState(probe, truth, battery, [], {})
        actuation = [
            topic(f"actuators/{name}", "sensor_msgs/JointState", body, build, count, methodcaller("get", read))
            for name, build, count, read in (
                ("commands", partial(state.actuator_commands, body), vehicle.num_actuators, probe.read_commands),
                (
                    "outputs",
                    partial(state.actuator_outputs, probe.outputs, body),
                    len(probe.outputs),
                    probe.read_outputs,
                ),
            )
        ]
        setpoints = {}
        for mode, (kind, count, _) in state.SETPOINTS.items():
            frame = world if mode == "pose" else body
            setpoints[mode] = topic(
                f"setpoint/{mode}", kind, frame, partial(state.setpoint, mode, frame), count, _VALUE
            )
        return VehicleState(probe, truth, battery, actuation, setpoints)

    def _add_vehicle(self, vehicle: Vehicle) -> None:
        own, world = to_identifier(vehicle.name), self.world_frame
        odom, body = self.vehicle_frames[vehicle.name] = self._frame(f"{own}/odom"), self._frame(f"{own}/base_link")
        # `halocline navigate` sends this, and takes its rules from the same scenario.
        self._name(f"/{own}/estimate")
        self._name(f"/{own}/values")
        if self.settings.odom_tf and odom != world:
            self.links.append(TfLink(world, odom, transform()))
        found = self.states[vehicle.name] = self._vehicle_state(vehicle, own, body)
        self.of_vehicle[vehicle.name] = [found.truth, found.battery, *found.actuation]
        for sensor in vehicle.sensors.values():
            frame = self._add_sensor(sensor, own, body)
            if isinstance(sensor, Zed2i):
                self._add_wrapper(vehicle, sensor, frame)

        def endpoint(name: str, kind: str, action: str, part: Any = None) -> Endpoint:
            return Endpoint(self._name(f"/{own}/{name}"), kind, action, vehicle.name, part)

        if vehicle.num_actuators:
            self.commands += [endpoint(name, full_name(kind), name) for name, kind in _COMMANDS.items()]
            for index in range(vehicle.num_actuators):
                self.commands.append(endpoint(f"thruster{index + 1}", "std_msgs/msg/Float64", "thruster", index))
        self.services += [endpoint(action, TRIGGER, action) for action in ("release", "mark")]
        self.services += [endpoint("lamps", SET_BOOL, "lamps")] if vehicle.lamps else []
        self.services += [endpoint(f"lamps/{to_identifier(lamp)}", SET_BOOL, "lamps", lamp) for lamp in vehicle.lamps]

    def _add_prop(self, prop: PropSpec) -> None:
        own, rotation = to_identifier(prop.name), matrix_from_rpy(np.radians(prop.rpy_deg))
        body = self._frame(f"{own}/base_link")
        self.links.append(TfLink(self.world_frame, body, transform(prop.position, rotation)))
        for sensor in self._sim.props[prop.name].sensors.values():
            self._add_sensor(sensor, own, body)

    def _add_sensor(self, sensor: Sensor, owner: str, body: str) -> str:
        """Add a sensor's topics and frames, and return its frame."""
        name, sampler = f"{owner}/{to_identifier(sensor.name)}", sampler_of(sensor)
        frame, formats = self._frame(name), _formats(sampler.spec)
        if not formats:
            self.fields[sensor] = list(fields.find_fields(name, sampler.latest()[1], self._sim.num_envs))
            formats = [each.format for each in self.fields[sensor]]
        self.links.append(TfLink(body, frame, transform(sampler.spec.position, sampler.rotation_b)))
        below = {cameras.OPTICAL: transform(rotation=OPTICAL_IN_SENSOR)}
        below[marine.ACOUSTIC] = transform(rotation=marine.ACOUSTIC_IN_SENSOR)
        for side, lens in sensor.lens_by_side.items() if isinstance(sensor, Zed2i) else ():
            below[f"_{side}{cameras.OPTICAL}"] = transform(lens.position, lens.rotation @ OPTICAL_IN_SENSOR)
        for suffix, placed in below.items():
            if any(fmt.frame == suffix for fmt in formats):
                self.links.append(TfLink(frame, self._frame(name, suffix), placed))
        self.of_sensor[sensor] = [
            self._sensor_topic(
                f"/{name}{fmt.suffix}",
                fmt,
                sensor,
                self.world_frame if fmt.frame == navigation.WORLD else self._frame(name, fmt.frame),
            )
            for fmt in formats
        ]
        return frame

    def _add_wrapper(self, vehicle: Vehicle, zed: Zed2i, parent: str) -> None:
        shared = sum(each.name == zed.name for each in self._zeds) > 1
        name = to_identifier(f"{vehicle.name}_{zed.name}" if shared else zed.name)
        root, drop = self._frame(name, "_camera_link"), np.array([0.0, 0.0, -zed_wrapper.LINK_DROP])
        self.links.append(TfLink(parent, root, transform(drop)))
        if not self.settings.zed_topics:
            return
        tree = [("_camera_link", "_camera_center", transform(-drop)), ("_camera_center", "_imu_link", transform())]
        for side, lens in zed.lens_by_side.items():
            eye, optical = f"_{side}_camera_frame", transform(rotation=OPTICAL_IN_SENSOR)
            tree.append(("_camera_center", eye, transform(lens.position, lens.rotation)))
            tree += [(eye, f"_{side}{suffix}", optical) for suffix in zed_wrapper.OPTICAL_FRAMES.values()]
        self.links += [TfLink(self._frame(name, above), self._frame(name, own), at, zed) for above, own, at in tree]

        node = f"/{name}/zed_node"
        for fmt, (first, *others) in zed_wrapper.formats():
            topic = self._sensor_topic(f"{node}/{first}", fmt, zed, self._frame(name, fmt.frame), emulated_zed=zed)
            self.of_sensor[zed] += [topic, *(replace(topic, name=self._name(f"{node}/{each}")) for each in others)]
        sampler = sampler_of(zed)
        mount = sampler.spec.position + sampler.rotation_b @ drop, sampler.rotation_b
        world, odom = self.world_frame, self.vehicle_frames[vehicle.name][0]
        for own, kind, frame, build in (
            ("odom", "nav_msgs/Odometry", odom, partial(state.mounted_odometry, vehicle, (odom, root), mount)),
            ("pose", "geometry_msgs/PoseStamped", world, partial(state.pose_stamped, vehicle, world, mount)),
        ):
            topic = self._topic(f"{node}/{own}", kind, frame, POSE_HZ, build, emulated_zed=zed)
            self.of_vehicle[vehicle.name].append(topic)

    def _add_detections(self) -> None:
        """Give the first camera's detections a short topic name too."""
        for topics in self.of_sensor.values():
            for topic in (each for each in topics if each.type == full_name(cameras.DETECTIONS)):
                return topics.append(replace(topic, name=self._name("/detections")))

    def _map_topics(self) -> list[Topic]:
        frame = self._frame("octomap") if self.map.origin.any() else self.world_frame
        if frame != self.world_frame:
            self.links.append(TfLink(self.world_frame, frame, transform(self.map.origin)))

        def binary(snapshot: SimSnapshot) -> Any:
            data = np.frombuffer(self.map.as_binary(), dtype=np.int8)
            return make("octomap_msgs/Octomap", header(snapshot.time, frame), True, "OcTree", self.map.cell_size, data)

        def centers(snapshot: SimSnapshot) -> Any:
            return ranging.point_cloud(header(snapshot.time, frame), self.map.occupied() - self.map.origin)

        return [
            self._topic("/octomap_binary", "octomap_msgs/Octomap", frame, MAP_HZ, binary, latched=True),
            self._topic(
                "/octomap_point_cloud_centers", "sensor_msgs/PointCloud2", frame, MAP_HZ, centers, latched=True
            ),
        ]

    def _tf_topics(self, vehicles: list[Vehicle]) -> tuple[list[Topic], list[Topic]]:
        """/tf and /tf_static, each only if it has anything to carry."""
        kind, latch = "tf2_msgs/TFMessage", self.settings.latch_tf
        moving = [(each, *self.vehicle_frames[each.name]) for each in vehicles if self.settings.odom_tf]
        live, fixed = (
            partial(state.tf_message, [] if latch else self.links, moving),
            partial(state.tf_message, self.links, []),
        )
        return (
            [self._topic("/tf", kind, "", POSE_HZ, live, recorded=True)] if moving or not latch else [],
            [self._topic("/tf_static", kind, "", 0.0, fixed, recorded=True, latched=True)] if latch else [],
        )


def _text(snapshot: SimSnapshot) -> Any:
    return make("std_msgs/String", snapshot.text)
