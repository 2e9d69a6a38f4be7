"""The topics of one vehicle. Frames follow REP-103, and the first environment is the one that is sent."""

from collections.abc import Callable
from typing import Any

import numpy as np

from halocline._frames import OPTICAL_IN_SENSOR, matrix_from_quat, matrix_from_rpy, quat_from_matrix
from halocline._messages import perception
from halocline._messages.ros import Contents, Message, encode, geometry, header, make, pose, twist
from halocline._sensors import readings
from halocline._sensors.base import Sensor
from halocline._sensors.gps import GpsReading
from halocline._sensors.zed import StereoReading, Zed2i
from halocline._sim.telemetry import Telemetry
from halocline._sim.vehicle import Vehicle
from halocline._spec.schema import identifier

WORLD_FRAME = "map"
_UNKNOWN_3, _UNKNOWN_6 = np.zeros(9), np.zeros(36)
_ABSENT = np.array([-1.0] + [0.0] * 8)


def _imu(reading: readings.ImuReading, sensor: Sensor, frame: str) -> Contents:
    spin, force = geometry("Vector3", reading.angular_velocity[0]), geometry("Vector3", reading.linear_acceleration[0])
    level = geometry("Quaternion", (0, 0, 0, 1))
    return {
        "": make("sensor_msgs/Imu", header(reading.time, frame), level, _ABSENT, spin, _UNKNOWN_3, force, _UNKNOWN_3)
    }


def _compass(reading: readings.CompassReading, sensor: Sensor, frame: str) -> Contents:
    field = geometry("Vector3", reading.magnetic_field[0])
    return {"": make("sensor_msgs/MagneticField", header(reading.time, frame), field, _UNKNOWN_3)}


def _pressure(reading: readings.PressureReading, sensor: Sensor, frame: str) -> Contents:
    return {"": make("sensor_msgs/FluidPressure", header(reading.time, frame), float(reading.pressure[0]), 0.0)}


def _temperature(reading: readings.TemperatureReading, sensor: Sensor, frame: str) -> Contents:
    return {"": make("sensor_msgs/Temperature", header(reading.time, frame), float(reading.temperature[0]), 0.0)}


def _range(reading: readings.RangeReading, sensor: Sensor, frame: str) -> Contents:
    content = make(
        "sensor_msgs/Range",
        header(reading.time, frame),
        radiation_type=0,
        field_of_view=float(np.radians(sensor.settings.beam_deg)),
        min_range=getattr(sensor.settings, "min_range", 0.0),
        max_range=sensor.settings.max_range,
        range=float(reading.range[0]),
        variance=0.0,
    )
    return {"": content}


def _dvl(reading: readings.DvlReading, sensor: Sensor, frame: str) -> Contents:
    velocity = twist(reading.velocity[0], (0, 0, 0))
    return {"": make("geometry_msgs/TwistStamped", header(reading.time, frame), velocity)} if reading.valid[0] else {}


def _usbl(reading: readings.UsblReading, sensor: Sensor, frame: str) -> Contents:
    point = geometry("Point", reading.position[0])
    return (
        {"": make("geometry_msgs/PointStamped", header(reading.time, WORLD_FRAME), point)} if reading.valid[0] else {}
    )


def _gps(reading: GpsReading, sensor: Sensor, frame: str) -> Contents:
    fixed = bool(reading.valid[0])
    content = make(
        "sensor_msgs/NavSatFix",
        header(reading.time, frame),
        make("sensor_msgs/NavSatStatus", status=0 if fixed else -1, service=1),
        *(float(each[0]) for each in (reading.latitude, reading.longitude, reading.altitude)),
        position_covariance=reading.covariance[0].ravel() if fixed else _UNKNOWN_3,
        position_covariance_type=2 if fixed else 0,
    )
    return {"": content}


def _stereo(reading: StereoReading, sensor: Any, frame: str) -> Contents:
    contents = {"/imu": _imu(reading.imu, sensor, frame)[""]}
    for side, lens in sensor._lenses.items():
        baseline = float(np.linalg.norm(lens.position - sensor._lenses["left"].position))
        eye = perception.camera(getattr(reading, side), sensor, f"{frame}_{side}", baseline)
        contents |= {f"/{side}{suffix}": content for suffix, content in eye.items()}
    return contents


_TRANSLATORS: dict[str, Callable[[Any, Sensor, str], Contents]] = {
    "imu": _imu,
    "compass": _compass,
    "pressure": _pressure,
    "temperature": _temperature,
    "altimeter": _range,
    "proximity": _range,
    "dvl": _dvl,
    "usbl": _usbl,
    "gps": _gps,
    "lidar": perception.lidar,
    "multibeam": perception.multibeam,
    **dict.fromkeys(("imaging-sonar", "scanning-sonar", "side-scan"), perception.sonar),
    "camera": perception.camera,
    "zed2i": _stereo,
}


def _frame(vehicle: Vehicle, name: str) -> str:
    return identifier(f"{vehicle.name}/{name}")


def sensor_messages(vehicle: Vehicle, sensor: Sensor, reading: Any) -> list[Message]:
    """None for a type from another package."""
    frame = _frame(vehicle, sensor.name)
    contents = _TRANSLATORS[sensor.type](reading, sensor, frame) if sensor.type in _TRANSLATORS else {}
    return [encode(f"/{frame}{suffix}", reading.time, content) for suffix, content in contents.items()]


def state_messages(vehicle: Vehicle, telemetry: Telemetry) -> list[Message]:
    """The true pose and the battery."""
    time, body, orientation = telemetry.time, _frame(vehicle, "base_link"), vehicle.orientation[0]
    rotation = matrix_from_quat(orientation)
    rates_b = twist(vehicle.linear_velocity[0] @ rotation, vehicle.angular_velocity[0] @ rotation)
    odometry = make(
        "nav_msgs/Odometry",
        header(time, WORLD_FRAME),
        body,
        make("geometry_msgs/PoseWithCovariance", pose(vehicle.position[0], orientation), _UNKNOWN_6),
        make("geometry_msgs/TwistWithCovariance", rates_b, _UNKNOWN_6),
    )
    battery = make(
        "sensor_msgs/BatteryState",
        header(time, body),
        voltage=float(telemetry.voltage[0]),
        current=-float(telemetry.current[0]),
        percentage=float(telemetry.battery[0]),
        **dict.fromkeys(("temperature", "charge", "capacity", "design_capacity"), np.nan),
        power_supply_status=2,
        power_supply_health=0,
        power_supply_technology=0,
        present=True,
        **dict.fromkeys(("cell_voltage", "cell_temperature"), np.zeros(0, dtype=np.float32)),
        location="",
        serial_number="",
    )
    return [
        encode(f"/{_frame(vehicle, name)}", time, each)
        for name, each in (("ground_truth", odometry), ("battery", battery))
    ]


def mount_message(vehicles: list[Vehicle]) -> Message:
    """Every sensor's frame, in the one latched message that /tf_static wants."""
    links: list[tuple[str, str, Any, Any]] = []
    for vehicle in vehicles:
        for spec in vehicle._body.model.sensors:
            frame = _frame(vehicle, spec.name)
            links.append(
                (_frame(vehicle, "base_link"), frame, spec.position, matrix_from_rpy(np.radians(spec.rpy_deg)))
            )
            if spec.type == "camera":
                links.append((frame, f"{frame}_optical", (0.0, 0.0, 0.0), OPTICAL_IN_SENSOR))
            if isinstance(sensor := vehicle.sensors[spec.name], Zed2i):
                for side, lens in sensor._lenses.items():
                    links.append((frame, f"{frame}_{side}_optical", lens.position, lens.rotation @ OPTICAL_IN_SENSOR))
    transforms = [
        make(
            "geometry_msgs/TransformStamped",
            header(0.0, parent),
            child,
            make(
                "geometry_msgs/Transform",
                geometry("Vector3", offset),
                geometry("Quaternion", quat_from_matrix(rotation)),
            ),
        )
        for parent, child, offset, rotation in links
    ]
    return encode("/tf_static", 0.0, make("tf2_msgs/TFMessage", transforms), latched=True)
