"""The messages of cameras, sonars and lidar."""

import io
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from halocline._messages.ros import Contents, header, make
from halocline._sensors.base import Sensor
from halocline._sensors.lidar import LidarReading
from halocline._sensors.readings import Floats, Image, MultibeamReading
from halocline._sensors.sonar.readings import SonarReading

_FLOAT32 = 7
_QUIETEST_DB, _STEPS_PER_DB = -90.0, 2.0


def _laser_scan(time: float, frame: str, sensor: Sensor, bearings: Floats, ranges: Floats) -> Any:
    first, last = float(bearings[0]), float(bearings[-1])
    return make(
        "sensor_msgs/LaserScan",
        header(time, frame),
        angle_min=first,
        angle_max=last,
        angle_increment=(last - first) / max(len(bearings) - 1, 1),
        time_increment=0.0,
        scan_time=1.0 / sensor.rate_hz,
        range_min=sensor.settings.min_range,
        range_max=sensor.settings.max_range,
        ranges=ranges.astype(np.float32),
        intensities=np.zeros(0, dtype=np.float32),
    )


def _cloud(time: float, frame: str, points: NDArray[Any]) -> Any:
    """From rows of x, y, z and perhaps intensity."""
    names, step = ("x", "y", "z", "intensity")[: points.shape[1]], 4 * points.shape[1]
    return make(
        "sensor_msgs/PointCloud2",
        header(time, frame),
        height=1,
        width=len(points),
        fields=[make("sensor_msgs/PointField", name, 4 * index, _FLOAT32, 1) for index, name in enumerate(names)],
        is_bigendian=False,
        point_step=step,
        row_step=step * len(points),
        data=np.ascontiguousarray(points, dtype="<f4").ravel().view(np.uint8),
        is_dense=True,
    )


def multibeam(reading: MultibeamReading, sensor: Sensor, frame: str) -> Contents:
    return {"": _laser_scan(reading.time, frame, sensor, reading.bearings, reading.ranges[0])}


def lidar(reading: LidarReading, sensor: Sensor, frame: str) -> Contents:
    if len(reading.elevations) > 1:
        return {"/points": _cloud(reading.time, frame, reading.points())}
    ranges = reading.ranges[0, 0]
    return {"/scan": _laser_scan(reading.time, frame, sensor, reading.bearings, ranges)}


def sonar(reading: SonarReading, sensor: Sensor, frame: str) -> Contents:
    """The polar image in decibels, and each of its rows' strongest echo, which also gives that row's bearing."""
    if not reading.valid[0] or not len(reading.bearings):
        return {}
    power = reading.intensity[0]
    levels = np.clip((10 * np.log10(power + 1e-20) - _QUIETEST_DB) * _STEPS_PER_DB + 0.5, 0, 255).astype(np.uint8)
    beams, bins = levels.shape
    image = make("sensor_msgs/Image", header(reading.time, frame), beams, bins, "mono8", 0, bins, levels.ravel())
    ranges, bearings = reading.ranges[power.argmax(axis=1)], reading.bearings
    peaks = np.column_stack([ranges * np.cos(bearings), ranges * np.sin(bearings), 0 * ranges, power.max(axis=1)])
    return {"/polar": image, "/peaks": _cloud(reading.time, frame, peaks)}


def camera(reading: Image, sensor: Sensor, frame: str, baseline: float = 0.0) -> Contents:
    """`baseline` is how far to the right of the first camera of a stereo pair this one is."""
    stamp, (height, width, _) = header(reading.time, f"{frame}_optical"), reading.rgb[0].shape
    PIL.Image.fromarray(reading.rgb[0]).save(jpeg := io.BytesIO(), "JPEG", quality=88)
    info = make(
        "sensor_msgs/CameraInfo",
        stamp,
        height=height,
        width=width,
        distortion_model="plumb_bob",
        d=np.zeros(5),
        k=reading.intrinsics.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([reading.intrinsics, [0.0 - reading.intrinsics[0, 0] * baseline, 0.0, 0.0]]).ravel(),
        binning_x=0,
        binning_y=0,
        roi=make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False),
    )
    data = np.frombuffer(jpeg.getvalue(), dtype=np.uint8)
    image = make("sensor_msgs/CompressedImage", stamp, "rgb8; jpeg compressed bgr8", data)
    return {"/image/compressed": image, "/camera_info": info}
