"""Decide what a pilot may know."""

import math
from dataclasses import replace

import numpy as np

from halocline._autonomy.briefing import Airframe, Briefing, Goal, Mount
from halocline._dynamics import curves
from halocline._dynamics.body import Body
from halocline._dynamics.model import BENCH_SUPPLY
from halocline._frames import Array, matrix_from_rpy
from halocline._sensors.lidar import LidarReading
from halocline._sensors.readings import CameraReading, Image, MultibeamReading, RangeReading, Reading
from halocline._sensors.sonar.readings import SonarReading
from halocline._sensors.zed import StereoImage, StereoReading
from halocline._sim.prepare import Prepared
from halocline._sim.vehicle import Vehicle
from halocline._spec.tasks import TaskSpec
from halocline._stage.landmarks import Landmark


def brief(vehicle: Vehicle, tasks: list[TaskSpec], prepared: Prepared) -> Briefing:
    return briefing_for(vehicle._body, vehicle.position[0], tasks, prepared)


def briefing_for(body: Body, start: Array, tasks: list[TaskSpec], prepared: Prepared) -> Briefing:
    """It needs no simulation."""
    scenario = prepared.scenario
    goals = tuple(_goal(task, prepared.landmarks.get(task.prop or "")) for task in tasks)
    return Briefing(airframe_of(body), start, scenario.water.level, scenario.rules.time_limit, goals)


def without_ground_truth(reading: Reading) -> Reading:
    """Depth, labels, hit points, detections and attitude come from the simulator, not from the instrument."""
    if isinstance(reading, RangeReading):
        return RangeReading(reading.time, reading.valid, reading.range)
    if isinstance(reading, MultibeamReading):
        return MultibeamReading(reading.time, reading.valid, reading.ranges, reading.bearings)
    if isinstance(reading, SonarReading):
        return replace(reading, labels=np.zeros_like(reading.labels), hits=np.full_like(reading.hits, np.nan))
    if isinstance(reading, LidarReading):
        return replace(reading, labels=np.zeros_like(reading.labels))
    if isinstance(reading, StereoReading):
        return StereoImage(reading.time, reading.valid, _image(reading.left), _image(reading.right), reading.imu)
    return _image(reading) if isinstance(reading, CameraReading) else reading


def _image(reading: CameraReading) -> Image:
    return Image(reading.time, reading.valid, reading.rgb, reading.intrinsics)


def _goal(task: TaskSpec, prop: Landmark | None) -> Goal:
    if prop is None:
        position = None if task.position is None else np.array(task.position)
        return Goal(task.type, None, position, 0.0, np.zeros(3), task.tolerance, task.area)
    # A dock is a surveyed place; a leak is never told.
    position = prop.fittings.get("dock", prop.pose)[:3, 3] + prop.attributes.briefing_error
    yaw = math.atan2(prop.pose[1, 0], prop.pose[0, 0]) + math.radians(prop.attributes.briefing_yaw_error_deg)
    half = np.abs(matrix_from_rpy((0, 0, yaw))[:2, :2]) @ prop.size[:2] / 2 + 6.0
    area = task.area or (*(position[:2] - half), *(position[:2] + half))
    return Goal(task.type, prop.attributes.model, position, yaw, prop.size, task.tolerance, area)


def airframe_of(body: Body) -> Airframe:
    model = body.model
    battery = model.battery or BENCH_SUPPLY
    directions = np.reshape(model.directions, (-1, 3))
    arms = np.reshape([each.position for each in model.thrusters], (-1, 3)) - body.center_of_mass
    volts = 0.75 * battery.full_voltage + 0.25 * battery.empty_voltage
    # Without measured damping, a bluff body's drag on the faces of the hull's bounding box.
    extent = np.ptp(body.hull.points, axis=0)
    bluff = (*(0.4 * body.water.density * extent.prod() / extent), 0.0, 0.0, 0.0) if body.triangle_drag else np.zeros(6)
    return Airframe(
        mass=model.mass,
        inertia=body.inertia.diagonal(),
        added_mass=body.added_mass.diagonal(),
        linear_damping=np.array(model.linear_damping or np.zeros(6)),
        quadratic_damping=np.array(model.quadratic_damping or bluff),
        radius=body.reach,
        wrenches=np.hstack([directions, np.cross(arms, directions)]).T,
        commands=curves.COMMANDS,
        thrusts=np.array([curves.thrust_by_command(each.model, volts) for each in model.thrusters]),
        channels=model.channels,
        lag=max((curves.lag_of(each) for each in model.thrusters), default=0.0),
        mounts=tuple(
            Mount(each.name, each.type, np.array(each.position), matrix_from_rpy(np.radians(each.rpy_deg)))
            for each in model.sensors
        ),
    )
