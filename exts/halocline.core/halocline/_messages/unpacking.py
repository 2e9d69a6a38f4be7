"""From scans, clouds and images back to readings."""

import io
from typing import Any

import numpy as np
import PIL.Image

from halocline._frames import Array
from halocline._messages.decoding import Instrument, Source, UnusableError, measured
from halocline._sensors.lidar import LidarReading
from halocline._sensors.readings import Image, MultibeamReading, Reading
from halocline._sensors.rgbd import RgbdImage, from_counts

_FLOATS = {7: "f4", 8: "f8"}
_BANDS = {"rgb8": (3, [0, 1, 2]), "bgr8": (3, [2, 1, 0]), "rgba8": (4, [0, 1, 2]), "bgra8": (4, [2, 1, 0])}
_BANDS["mono8"] = (1, [0, 0, 0])
_DEPTHS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
_MOST_PIXELS = 8192**2


def _sweep(time: float, unit: Instrument, valid: bool, ranges: Array, bearings: Array, elevations: Array) -> Reading:
    """`ranges` has a row for each elevation."""
    if unit.spec.type == "multibeam":
        flag, row = measured(valid, ranges[0])
        return MultibeamReading(time, flag, row, bearings)
    flag, rows = measured(valid, ranges)
    return LidarReading(time, flag, rows, bearings, elevations, np.zeros(rows.shape, np.int32))


def _scan(message: Any, time: float, unit: Instrument) -> Reading:
    ranges, slack = message.ranges.astype(float), 6.0 * unit.sigma("range_noise")
    if not (len(ranges) and abs(message.angle_min) < 7.0 and abs(message.angle_increment) * (len(ranges) - 1) < 7.0):
        raise UnusableError("they have no ranges, or angles that are not radians")
    bearings = message.angle_min + message.angle_increment * np.arange(len(ranges))
    # Many drivers tell of no return by 0, or by a number beyond the limits.
    heard = (ranges > max(message.range_min - slack, 0.0)) & (ranges <= (message.range_max or np.inf) + slack)
    order, valid = np.argsort(bearings), not np.isnan(ranges).all()
    return _sweep(time, unit, valid, np.where(heard, ranges, np.inf)[None, order], bearings[order], np.zeros(1))


def _points(message: Any) -> Array:
    fields = {each.name: each for each in message.fields if each.datatype in _FLOATS}
    if not fields.keys() >= set("xyz"):
        raise UnusableError("they have no floating-point fields x, y and z")
    shape, steps = (message.height, message.width), (message.row_step, message.point_step)
    if not all(shape):
        return np.zeros((0, 3))
    try:
        if message.height * message.width * 12 > len(message.data):
            raise ValueError
        kinds = {axis: "<>"[bool(message.is_bigendian)] + _FLOATS[fields[axis].datatype] for axis in "xyz"}
        columns = [np.ndarray(shape, kinds[axis], message.data, fields[axis].offset, steps).ravel() for axis in "xyz"]
    except (TypeError, ValueError):
        raise UnusableError("their data is shorter than their size says") from None
    return np.column_stack(columns).astype(float)


def _nearest(angles: Array, count: int, span_deg: float) -> tuple[Array, Array]:
    """Evenly spread beams, and the one nearest each angle; -1 outside the span."""
    whole = span_deg >= 360
    if count == 1 or span_deg == 0:
        return np.zeros(count), np.where(np.abs(angles) < 0.05, 0, -1)
    beams = np.radians(span_deg) * np.linspace(-0.5, 0.5, count, endpoint=not whole)
    index = np.rint((angles - beams[0]) / (beams[1] - beams[0])).astype(int)
    return beams, index % count if whole else np.where((index >= 0) & (index < count), index, -1)


def _cloud(message: Any, time: float, unit: Instrument) -> Reading:
    """Each of the beams that the scenario gives the sensor takes the nearest of the points that lie along it."""
    points, settings = _points(message), unit.spec.settings
    valid = not (len(points) and np.isnan(points).any(axis=1).all())
    points = points[(np.abs(points) < 1e5).all(axis=1) & points.any(axis=1)]
    bearings, columns = _nearest(np.arctan2(points[:, 1], points[:, 0]), settings["beams"], settings["fov_deg"])
    rises = np.arctan2(points[:, 2], np.hypot(points[:, 0], points[:, 1]))
    elevations, rows = _nearest(rises, settings.get("channels", 1), settings.get("vertical_fov_deg", 0.0))
    ranges, kept = np.full((len(elevations), len(bearings)), np.inf), (rows >= 0) & (columns >= 0)
    np.minimum.at(ranges, (rows[kept], columns[kept]), np.linalg.norm(points[kept], axis=1))
    return _sweep(time, unit, valid, ranges, bearings, elevations)


def _picture(rgb: Array, time: float, unit: Instrument) -> Image:
    """A camera's calibration is good however old. Without one, the scenario's field of view is used."""
    (height, width, _), info = rgb.shape, None if unit.aside is None else unit.aside[1]
    if (
        info is not None
        and (info.height, info.width) == (height, width)
        and np.isfinite(info.k).all()
        and info.k[0] > 0
    ):
        intrinsics = info.k.reshape(3, 3).copy()
    else:
        focal = 0.5 * width / np.tan(np.radians(unit.spec.settings["fov_deg"] / 2))
        intrinsics = np.array([[focal, 0.0, (width - 1) / 2], [0.0, focal, (height - 1) / 2], [0.0, 0.0, 1.0]])
    return Image(time, np.array([rgb.any()]), rgb[None], intrinsics)


def _compressed(message: Any, time: float, unit: Instrument) -> Reading:
    try:
        with PIL.Image.open(io.BytesIO(message.data.tobytes()), formats=("JPEG", "PNG")) as file:
            if file.width * file.height > _MOST_PIXELS:
                raise ValueError
            rgb = np.array(file.convert("RGB"))
    except (OSError, SyntaxError, ValueError, PIL.Image.DecompressionBombError):
        raise UnusableError("they are not whole JPEG or PNG pictures") from None
    return _picture(rgb, time, unit)


def _pixels(message: Any, count: int) -> Array:
    """Shape (height, width, bytes), with `count` bytes to a pixel."""
    height, width = message.height, message.width
    if not (height and 0 < width * count <= message.step and len(message.data) == height * message.step):
        raise UnusableError("their data is not as long as their size says")
    return message.data.reshape(height, message.step)[:, : width * count].reshape(height, width, count)


def _raw(message: Any, time: float, unit: Instrument) -> Reading:
    if message.encoding not in _BANDS:
        raise UnusableError(f"their encoding is not one of {', '.join(_BANDS)}")
    count, bands = _BANDS[message.encoding]
    return _picture(_pixels(message, count)[..., bands], time, unit)


def _depth(message: Any, time: float, unit: Instrument) -> Reading:
    """Whole millimetres or metres, as in REP-118. Its colours are left black."""
    if message.encoding not in _DEPTHS:
        raise UnusableError(f"their encoding is not one of {', '.join(_DEPTHS)}")
    kind = np.dtype("<>"[bool(message.is_bigendian)] + _DEPTHS[message.encoding])
    values = np.ascontiguousarray(_pixels(message, kind.itemsize)).view(kind)[..., 0]
    depth = from_counts(values) if kind.kind == "u" else np.where((values > 0) & (values < 1e5), values, np.nan)
    black = _picture(np.zeros((*depth.shape, 3), np.uint8), time, unit)
    return RgbdImage(time, np.array([np.isfinite(depth).any()]), black.rgb, black.intrinsics, depth[None])


_POINTS, _INFO = Source("/points", "sensor_msgs/PointCloud2", _cloud), ("/camera_info", "sensor_msgs/CameraInfo")
DEPTH_SOURCE = Source("/measured_depth", "sensor_msgs/Image", _depth, _INFO)
SOURCES = {
    "multibeam": [Source("", "sensor_msgs/LaserScan", _scan), _POINTS],
    "lidar": [Source("/scan", "sensor_msgs/LaserScan", _scan), _POINTS],
    "camera": [
        Source("/image/compressed", "sensor_msgs/CompressedImage", _compressed, _INFO),
        Source("/image", "sensor_msgs/Image", _raw, _INFO),
    ],
}
