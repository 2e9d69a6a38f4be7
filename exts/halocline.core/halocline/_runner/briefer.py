"""Decide what a pilot may know."""

import math
from dataclasses import replace

import numpy as np

from halocline._autonomy.briefing import Briefing, Deck, Goal
from halocline._dynamics.body import Body
from halocline._frames import Array, matrix_from_rpy
from halocline._geometry.mesh import join
from halocline._runner.datasheet import airframe_of
from halocline._sensors.lidar import LidarReading
from halocline._sensors.readings import CameraReading, Image, MultibeamReading, RangeReading, Reading
from halocline._sensors.sonar.readings import SonarReading
from halocline._sensors.zed import StereoImage, StereoReading
from halocline._sim.prepare import Prepared
from halocline._sim.vehicle import Vehicle
from halocline._spec.scenario import VehicleSpec
from halocline._spec.tasks import TaskSpec
from halocline._stage.landmarks import Landmark
from halocline._stage.meshfiles import load_shape
from halocline._stage.rooms import Room, bounds_of


def brief(vehicle: Vehicle, tasks: list[TaskSpec], prepared: Prepared) -> Briefing:
    return briefing_for(vehicle._body, vehicle.position[0], tasks, prepared)


def briefing_for(body: Body, start: Array, tasks: list[TaskSpec], prepared: Prepared) -> Briefing:
    """It needs no simulation."""
    scenario = prepared.scenario
    decks = {each.name: _deck(each) for each in scenario.vehicles if any(task.onto == each.name for task in tasks)}
    goals = tuple(
        _visit(task, prepared.rooms[task.room])
        if task.room
        else replace(_goal(task, prepared.landmarks.get(task.prop or ""), start), deck=decks.get(task.onto or ""))
        for task in tasks
    )
    inside = any(room.depth_of(start) >= 0.0 for room in prepared.rooms.values())
    rules, building = scenario.rules, bounds_of(prepared.rooms) if inside else None
    return Briefing(airframe_of(body), start, scenario.water.level, rules.time_limit, goals, rules.ordered, building)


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


def _deck(vehicle: VehicleSpec) -> Deck:
    model = vehicle.model
    points = join(load_shape(model.collision or model.hull, model.units, model.up).parts).points
    top = points[points[:, 2] > points[:, 2].max() - 0.01]
    return Deck(vehicle.name, (top.min(axis=0) + top.max(axis=0)) / 2, np.maximum(np.ptp(top[:, :2], axis=0), 0.01))


def _visit(task: TaskSpec, room: Room) -> Goal:
    """Its outline, and nothing of its doors or its furniture."""
    return Goal(
        "visit", None, room.middle, 0.0, np.ptp(room.bounds, axis=0), task.tolerance, None, True, room=room.name
    )


def _goal(task: TaskSpec, prop: Landmark | None, start: Array) -> Goal:
    if prop is None:
        position = None if task.position is None else np.array([*task.position, start[2]][:3])
        any_height = len(task.position or ()) == 2
        goal = Goal(task.type, None, position, 0.0, np.zeros(3), task.tolerance, task.area, any_height)
        return replace(goal, altitude=task.altitude)
    # A dock is a surveyed place; a leak is never told.
    position = prop.fittings.get("dock", prop.pose)[:3, 3] + prop.attributes.briefing_error
    yaw = math.atan2(prop.pose[1, 0], prop.pose[0, 0]) + math.radians(prop.attributes.briefing_yaw_error_deg)
    half = np.abs(matrix_from_rpy((0, 0, yaw))[:2, :2]) @ prop.size[:2] / 2 + 6.0
    area = task.area or (*(position[:2] - half), *(position[:2] + half))
    khz = prop.attributes.pinger.frequency_khz if prop.attributes.pinger else None
    return Goal(task.type, prop.attributes.model, position, yaw, prop.size, task.tolerance, area, pinger_khz=khz)
