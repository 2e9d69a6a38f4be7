"""Decoding of ROS messages into readings. A message is taken to be in the frame of its sensor's mount."""

import io
import math
from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from typing import Any

import numpy as np
import PIL.Image

from halocline._frames import GRAVITY, Array, cross, matrix_from_quat, matrix_from_rpy, wrap_angle
from halocline._geodesy import from_geodetic
from halocline._messages.marine import ACOUSTIC_IN_SENSOR
from halocline._sensors import readings
from halocline._sensors.camera import RgbdImage, from_counts
from halocline._sensors.hydrophone import HydrophoneReading
from halocline._sensors.lidar import LidarReading
from halocline._sensors.navigation import ATMOSPHERE, GpsReading
from halocline._sensors.readings import Image, MultibeamReading, Reading
from halocline._spec.scenario import Scenario
from halocline._spec.vehicle import SensorSpec

_FARTHEST_FIX = 100e3
"""The farthest that a position fix may be from the vehicle's start [m]."""


class UnusableError(Exception):
    """A message gives no reading. The text does not vary with its values, so that each reason can be counted."""


@dataclass(frozen=True)
class Site:
    """What decoding needs that the messages do not carry."""

    scenario: Scenario
    start: Array
    transceiver: Array
    """The position of the USBL's head."""
    up_b: Callable[[], Array]
    """The vertical in the body frame, as now estimated."""


@dataclass
class Instrument:
    spec: SensorSpec
    site: Site
    aside: tuple[float, Any] | None = field(default=None, init=False)
    """The time and content of the latest message on its secondary topic."""

    def sigma(self, key: str) -> float:
        return float(self.spec.noise * self.spec.settings[key])

    def beside(self, time: float) -> Any:
        """The message on its secondary topic that goes with a reading at this time, if there is one."""
        fresh = self.aside is not None and abs(time - self.aside[0]) <= 1.5 / (self.spec.rate_hz or 1.0)
        return self.aside[1] if self.aside is not None and fresh else None


@dataclass(frozen=True)
class Source:
    """A decoder from one message type to a sensor's readings."""

    suffix: str
    """What its topic adds to the sensor's."""
    type: str
    read: Callable[[Any, float, Instrument], readings.Reading]
    aside: tuple[str, str] | None = None
    """The suffix and type of a secondary topic, with the rest of the reading."""


def xyz(vector: Any) -> Array:
    return np.array([vector.x, vector.y, vector.z])


def _sane(values: Any, most: float) -> bool:
    """False for NaN, and for magnitudes beyond the limit."""
    return bool((np.abs(values) <= most).all())


def measured(valid: bool, *values: Any) -> list[Any]:
    """A reading's flag and its values, for one environment."""
    return [np.array([valid]), *(np.where(valid, np.asarray(each, dtype=float), np.nan)[None] for each in values)]


def _imu(message: Any, time: float, unit: Instrument) -> readings.Reading:
    if -1.0 in (message.angular_velocity_covariance[0], message.linear_acceleration_covariance[0]):
        raise UnusableError("they say that they have no angular velocity or no acceleration")
    spin, force = xyz(message.angular_velocity), xyz(message.linear_acceleration)
    return readings.ImuReading(time, *measured(_sane(spin, 200.0) and _sane(force, 1e5), spin, force))


def _heading(message: Any, time: float, unit: Instrument) -> readings.Reading:
    quat = np.append(xyz(message.quaternion), message.quaternion.w)
    valid = _sane(quat, 2.0) and bool(quat.any())
    axis = matrix_from_quat(quat if valid else np.zeros(4))[:, 0]
    return readings.CompassReading(time, *measured(valid, math.atan2(axis[1], axis[0]), np.full(3, np.nan)))


def _field(message: Any, time: float, unit: Instrument) -> readings.Reading:
    """Only the field's direction counts, so its unit does not matter."""
    flux, up = xyz(message.magnetic_field), unit.site.up_b() @ matrix_from_rpy(np.radians(unit.spec.rpy_deg))
    east = cross(flux, up) if _sane(flux, 1e9) else np.zeros(3)
    heading = math.atan2(cross(up, east)[0], east[0]) - math.radians(unit.site.scenario.ros.declination_deg)
    return readings.CompassReading(time, *measured(bool(east.any()), wrap_angle(heading), flux))


def _pressure(message: Any, time: float, unit: Instrument) -> readings.Reading:
    if 0.0 <= (pressure := message.fluid_pressure) < 2e4:
        raise UnusableError("they are under 20 kPa, and so not absolute pressures in pascals")
    depth = (pressure - ATMOSPHERE) / (unit.site.scenario.water.density * GRAVITY)
    return readings.PressureReading(time, *measured(0.0 < pressure < 2e8, pressure, depth))


def _distance(message: Any, unit: Instrument) -> float:
    """REP-117: NaN is no reading, minus infinity is too near, and plus infinity is no echo."""
    distance = max(message.range, message.min_range) if message.range == -math.inf else message.range
    beyond = message.max_range > 0.0 and distance > message.max_range + 6.0 * unit.sigma("range_noise")
    return math.inf if beyond else distance if distance >= 0.0 else math.nan


def _range(message: Any, time: float, unit: Instrument) -> readings.Reading:
    distance = _distance(message, unit)
    return readings.RangeReading(time, *measured(not math.isnan(distance), distance))


def _bottom_track(time: float, velocity: Array, altitude: float, ranges: Any, locked: bool = True) -> readings.Reading:
    altitude = altitude if 0.0 < altitude < 2e4 else math.nan
    return readings.DvlReading(time, *measured(locked and _sane(velocity, 50.0), velocity, altitude, ranges))


def _dvl(message: Any, time: float, unit: Instrument) -> readings.Reading:
    below, twist = unit.beside(time), getattr(message.twist, "twist", message.twist)
    altitude = math.nan if below is None else below.range
    return _bottom_track(time, xyz(twist.linear), altitude, np.full(4, np.nan))


def _beams(message: Any, time: float, unit: Instrument) -> readings.Reading:
    velocity = xyz(message.velocity)
    locked = message.velocity_mode == 1 and message.beam_velocities_valid and _sane(velocity, 50.0)
    in_sensor = ACOUSTIC_IN_SENSOR @ velocity if locked else velocity
    return _bottom_track(time, in_sensor, message.altitude, message.range, bool(locked))


def _usbl_fix(time: float, position: Array, stated: Array, unit: Instrument) -> readings.Reading:
    valid = _sane(position - unit.site.start, _FARTHEST_FIX)
    offset = position - unit.site.transceiver if valid else np.ones(3)
    distance = float(np.linalg.norm(offset))
    if not _is_covariance(stated):
        along, across = np.outer(offset, offset) / (distance**2 + 1e-18), math.radians(unit.sigma("angle_noise_deg"))
        stated = unit.sigma("range_noise") ** 2 * along + (distance * across) ** 2 * (np.eye(3) - along)
    return readings.UsblReading(time, *measured(valid, position, distance, stated))


def _is_covariance(stated: Array) -> bool:
    return _sane(stated, 1e12) and bool(stated.any()) and np.linalg.eigvalsh(stated)[0] >= -1e-12


def _usbl_pose(message: Any, time: float, unit: Instrument) -> readings.Reading:
    return _usbl_fix(time, xyz(message.pose.pose.position), message.pose.covariance.reshape(6, 6)[:3, :3], unit)


def _usbl_point(message: Any, time: float, unit: Instrument) -> readings.Reading:
    return _usbl_fix(time, xyz(message.point), np.zeros((3, 3)), unit)


def _gps(message: Any, time: float, unit: Instrument) -> readings.Reading:
    site, place = unit.site, [message.latitude, message.longitude, message.altitude]
    valid = message.status.status >= 0 and _sane(place[0], 90.0) and _sane(place[1], 360.0)
    covariance = message.position_covariance.reshape(3, 3).copy()
    if not (message.position_covariance_type and _is_covariance(covariance)):
        covariance = np.diag([unit.sigma(f"{key}_error") ** 2 for key in ("horizontal", "horizontal", "vertical")])
    if not _sane(place[2], 1e6):
        # A fix in two dimensions says nothing of height.
        place[2], covariance[2, 2] = site.scenario.origin.altitude + site.start[2], 1e8
    position = from_geodetic(place[0], place[1], place[2], astuple(site.scenario.origin)) if valid else site.start
    if not _sane(position - site.start, _FARTHEST_FIX):
        raise UnusableError("they are over 100 km from the start. Set origin.latitude_deg and origin.longitude_deg")
    twist = unit.beside(time)
    velocity = xyz(twist.twist.linear) if twist is not None else np.full(3, np.nan)
    velocity = velocity if _sane(velocity, 1e3) else np.full(3, np.nan)
    return GpsReading(time, *measured(valid, *place, position, velocity, covariance))


def _pings(message: Any, time: float, unit: Instrument) -> readings.Reading:
    listened, elements = np.array(unit.spec.settings["frequencies_khz"]), len(unit.spec.settings["elements"])
    columns = {each.name: each.values for each in message.channels if len(each.values) == len(message.points)}
    if "frequency" not in columns:
        raise UnusableError('they have no channel "frequency" with a value for each point')
    names = ["level", *(f"delay{number + 1}" for number in range(elements))]
    values, directions = np.full((len(listened), len(names)), np.nan), np.full((len(listened), 3), np.nan)
    for index, direction in enumerate(map(xyz, message.points)):
        apart = np.abs(listened - columns["frequency"][index] / 1e3)
        if apart.min() <= 0.5 and _sane(direction, 1e6) and direction.any():
            directions[apart.argmin()] = direction / np.linalg.norm(direction)
            values[apart.argmin()] = [columns[name][index] if name in columns else np.nan for name in names]
    heard = np.isfinite(directions[None, :, 0])
    levels, delays = values[None, :, 0], values[None, :, 1:]
    return HydrophoneReading(time, heard.any(axis=1), listened, heard, levels, delays, directions[None])


_RANGE = [Source("", "sensor_msgs/Range", _range)]
_ALTITUDE = ("/altitude", "sensor_msgs/Range")
NAVIGATION_SOURCES = {
    "imu": [Source("", "sensor_msgs/Imu", _imu)],
    "compass": [
        Source("/heading", "geometry_msgs/QuaternionStamped", _heading),
        Source("", "sensor_msgs/MagneticField", _field),
    ],
    "pressure": [Source("", "sensor_msgs/FluidPressure", _pressure)],
    "altimeter": _RANGE,
    "proximity": _RANGE,
    "dvl": [
        Source("", "geometry_msgs/TwistStamped", _dvl, _ALTITUDE),
        Source("/beams", "marine_acoustic_msgs/Dvl", _beams),
        Source("/twist_cov", "geometry_msgs/TwistWithCovarianceStamped", _dvl, _ALTITUDE),
    ],
    "usbl": [
        Source("/pose", "geometry_msgs/PoseWithCovarianceStamped", _usbl_pose),
        Source("", "geometry_msgs/PointStamped", _usbl_point),
    ],
    "gps": [Source("", "sensor_msgs/NavSatFix", _gps, ("/velocity", "geometry_msgs/TwistStamped"))],
    "hydrophone": [Source("", "sensor_msgs/PointCloud", _pings)],
}
"""Decoders by sensor type, the best first."""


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
    # Many drivers report no return as 0, or as a number beyond the limits.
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
    """Bin a point cloud into the sensor's beams, as the scenario gives them. Each keeps its nearest point."""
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
    """Make an image reading. CameraInfo is valid however old; without it, the scenario's field of view is used."""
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
    """Decode a depth image in whole millimetres or in metres, as in REP-118. Its colours are left black."""
    if message.encoding not in _DEPTHS:
        raise UnusableError(f"their encoding is not one of {', '.join(_DEPTHS)}")
    kind = np.dtype("<>"[bool(message.is_bigendian)] + _DEPTHS[message.encoding])
    values = np.ascontiguousarray(_pixels(message, kind.itemsize)).view(kind)[..., 0]
    depth = from_counts(values) if kind.kind == "u" else np.where((values > 0) & (values < 1e5), values, np.nan)
    black = _picture(np.zeros((*depth.shape, 3), np.uint8), time, unit)
    return RgbdImage(time, np.array([np.isfinite(depth).any()]), black.rgb, black.intrinsics, depth[None])


_POINTS, _INFO = Source("/points", "sensor_msgs/PointCloud2", _cloud), ("/camera_info", "sensor_msgs/CameraInfo")
DEPTH_SOURCE = Source("/measured_depth", "sensor_msgs/Image", _depth, _INFO)
RANGING_SOURCES = {
    "multibeam": [Source("", "sensor_msgs/LaserScan", _scan), _POINTS],
    "lidar": [Source("/scan", "sensor_msgs/LaserScan", _scan), _POINTS],
    "camera": [
        Source("/image/compressed", "sensor_msgs/CompressedImage", _compressed, _INFO),
        Source("/image", "sensor_msgs/Image", _raw, _INFO),
    ],
}
