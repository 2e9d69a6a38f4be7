"""The ZED bridge, with a scenario's cameras and their ports. A failure is logged once, and ends only the stream."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from halocline._bridges.base import Bridge, BridgeHost
from halocline._bridges.zed.calibration import find_rig_fault
from halocline._bridges.zed.library import ZedError, dotted, load_library
from halocline._bridges.zed.streamer import StreamClock, Streamer, ZedConfig, check_ports
from halocline._errors import InputError
from halocline._resources import resource
from halocline._sensors.base import Sensor
from halocline._sensors.camera import StereoReading
from halocline._sim.simulation import Simulation
from halocline._spec.scenario import Scenario
from halocline._spec.schema import to_identifier
from halocline._spec.zed import ZED_TYPE, StereoRig, ZedMode


@dataclass(frozen=True)
class ZedCamera:
    vehicle: str
    sensor: str
    rig: StereoRig
    port: int
    ros_name: str
    """The sensor's name, with its vehicle's before it if another ZED has the same."""

    def __str__(self) -> str:
        return f"{self.vehicle}/{self.sensor}"


def find_cameras(scenario: Scenario, source: str, first_port: int) -> list[ZedCamera]:
    found = [(each.name, spec) for each in scenario.vehicles for spec in each.model.sensors if spec.type == ZED_TYPE]
    if not found:
        raise InputError(
            f"{source}: has no ZED. Add {{name: zed, type: {ZED_TYPE}}} to a vehicle's sensors, or try pool-zed."
        )
    check_ports(first_port, len(found))
    names = [spec.name for _, spec in found]
    return [
        ZedCamera(
            vehicle,
            spec.name,
            spec.rig or StereoRig.calibrated(ZedMode.from_settings(spec.settings, spec.place)),
            first_port + 2 * index,
            spec.name if names.count(spec.name) == 1 else f"{vehicle}_{spec.name}",
        )
        for index, (vehicle, spec) in enumerate(found)
    ]


def launch_command(name: str, port: int) -> str:
    arguments = {
        "camera_model": "zed2i",
        "camera_name": to_identifier(name),
        "sim_mode": "true",
        "sim_port": port,
        # Or the wrapper's tracking gives the camera's link a second parent.
        "publish_tf": "false",
        "publish_map_tf": "false",
        "ros_params_override_path": resource("config", "zed", "wrapper.yaml"),
    }
    command = ["ros2", "launch", "zed_wrapper", "zed_camera.launch.py"]
    return shlex.join([*command, *(f"{key}:={value}" for key, value in arguments.items())])


def send_reading(streamer: Streamer, reading: StereoReading, sim_time: float) -> None:
    """Send the first environment's stereo pair and IMU sample."""
    left, right, imu = reading.left, reading.right, reading.imu
    streamer.send(left.rgb[0], right.rgb[0], sim_time, reading.orientation[0], imu.linear_acceleration[0])


class ZedBridge(Bridge):
    name = "zed"

    def __init__(
        self, sim: Simulation, cameras: list[ZedCamera], config: ZedConfig, log: Callable[[str], None]
    ) -> None:
        self._cameras = {sim.vehicles[each.vehicle].sensors[each.sensor]: each for each in cameras}
        self._config, self._log, self._clock = config, log, StreamClock()
        self._streamers: dict[Sensor, Streamer] = {}
        self._errors: dict[Sensor, str] = {}

    def open(self, host: BridgeHost) -> None:
        for sensor, camera in self._cameras.items():
            if reason := find_rig_fault(camera.rig):
                self._fail([sensor], "is not streamed", f"its rig is wrong: {reason}")
        if not (valid := [sensor for sensor in self._cameras if sensor not in self._errors]):
            return
        try:
            load_library(self._config.library)
        except ZedError as error:
            return self._fail(valid, "is not streamed", str(error))
        failures: dict[str, list[Sensor]] = {}
        for sensor in valid:
            try:
                self._start(sensor)
            except ZedError as error:
                failures.setdefault(str(error), []).append(sensor)
        for cause, sensors in failures.items():
            self._fail(sensors, "is not streamed", cause)

    def wants(self, sensor: Sensor) -> bool:
        if sensor not in self._streamers or sensor in self._errors:
            return False
        if error := self._streamers[sensor].error:
            self._fail([sensor], "has stopped streaming", error)
        return not error

    def on_reading(self, sensor: Sensor, reading: Any) -> None:
        send_reading(self._streamers[sensor], reading, reading.time)

    def close(self) -> None:
        for sensor, streamer in self._streamers.items():
            streamer.close()
            if streamer.error and sensor not in self._errors:
                self._errors[sensor] = streamer.error
                self._log(f"ZED {self._cameras[sensor]} has stopped streaming: {streamer.error}")

    @property
    def is_realtime(self) -> bool:
        return any(map(self.wants, self._streamers))

    def describe(self) -> str:
        return "; ".join(
            f"{row['camera']}: " + (row["error"] or f"port {row['port']}, {row['frames_sent']} frames sent")
            for row in self.report()
        )

    def report(self) -> list[dict[str, Any]]:
        rows = []
        for sensor, camera in self._cameras.items():
            streamer = self._streamers.get(sensor)
            rows.append(
                {
                    "camera": str(camera),
                    "port": camera.port,
                    "serial": streamer.serial if streamer else None,
                    "frames_sent": streamer.sent if streamer else 0,
                    "frames_dropped": streamer.dropped if streamer else 0,
                    "error": self._errors.get(sensor),
                }
            )
        return rows

    def _start(self, sensor: Sensor) -> None:
        camera = self._cameras[sensor]
        streamer = Streamer(camera.rig.mode, sensor.rate_hz, replace(self._config, port=camera.port), self._clock)
        self._streamers[sensor] = streamer
        self._log(
            f"ZED {camera} streams {camera.rig.mode.resolution} at {sensor.rate_hz:g} fps on port {camera.port}, as "
            f"serial {streamer.serial} (SDK {dotted(streamer.library.version)}, {streamer.convention.name} codes). "
            "To receive it in ROS 2:"
        )
        self._log(f"  {launch_command(camera.ros_name, camera.port)}")

    def _fail(self, sensors: list[Sensor], outcome: str, cause: str) -> None:
        self._errors |= dict.fromkeys(sensors, cause)
        self.failed = len(self._errors) == len(self._cameras)
        first, *others = (str(self._cameras[sensor]) for sensor in sensors)
        too = f" Nor is {', '.join(others)}." if others else ""
        self._log(f"ZED {first} {outcome}: {cause}{too} The simulation goes on.")
