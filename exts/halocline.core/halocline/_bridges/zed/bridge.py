"""The bridge that streams a simulation's ZEDs. A failure is logged once, and ends only the stream."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from halocline._bridges.base import Bridge, Host
from halocline._bridges.zed.calibration import refusal
from halocline._bridges.zed.cameras import ZedCamera
from halocline._bridges.zed.library import ZedError, dotted, load_library
from halocline._bridges.zed.streamer import Clock, Link, Streamer
from halocline._bridges.zed.wrapper import launch_line
from halocline._sensors.base import Sensor
from halocline._sensors.zed import StereoReading
from halocline._sim.simulation import Simulation


def send_reading(streamer: Streamer, reading: StereoReading, sim_time: float) -> None:
    """Send the first environment's stereo pair and IMU sample."""
    left, right, imu = reading.left, reading.right, reading.imu
    streamer.send(left.rgb[0], right.rgb[0], sim_time, reading.orientation[0], imu.linear_acceleration[0])


class ZedBridge(Bridge):
    name = "zed"

    def __init__(self, sim: Simulation, cameras: list[ZedCamera], link: Link, tell: Callable[[str], None]) -> None:
        self._cameras = {sim.vehicles[each.vehicle].sensors[each.sensor]: each for each in cameras}
        self._link, self._tell, self._clock = link, tell, Clock()
        self._streamers: dict[Sensor, Streamer] = {}
        self._errors: dict[Sensor, str] = {}

    def open(self, host: Host) -> None:
        for sensor, camera in self._cameras.items():
            if reason := refusal(camera.rig):
                self._fail([sensor], "is not streamed", f"its rig is wrong: {reason}")
        if not (sound := [sensor for sensor in self._cameras if sensor not in self._errors]):
            return
        try:
            load_library(self._link.library)
        except ZedError as error:
            return self._fail(sound, "is not streamed", str(error))
        failures: dict[str, list[Sensor]] = {}
        for sensor in sound:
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

    def take(self, sensor: Sensor, reading: Any) -> None:
        send_reading(self._streamers[sensor], reading, reading.time)

    def close(self) -> None:
        for sensor, streamer in self._streamers.items():
            streamer.close()
            if streamer.error and sensor not in self._errors:
                self._errors[sensor] = streamer.error
                self._tell(f"ZED {self._cameras[sensor]} has stopped streaming: {streamer.error}")

    @property
    def paces(self) -> bool:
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
        streamer = Streamer(camera.rig.mode, sensor.rate_hz, replace(self._link, port=camera.port), self._clock)
        self._streamers[sensor] = streamer
        self._tell(
            f"ZED {camera} streams {camera.rig.mode.resolution} at {sensor.rate_hz:g} fps on port {camera.port}, as "
            f"serial {streamer.serial} (SDK {dotted(streamer.library.version)}, {streamer.convention.name} codes). "
            "To receive it in ROS 2:"
        )
        self._tell(f"  {launch_line(camera.ros_name, camera.port)}")

    def _fail(self, sensors: list[Sensor], outcome: str, cause: str) -> None:
        self._errors |= dict.fromkeys(sensors, cause)
        self.failed = len(self._errors) == len(self._cameras)
        first, *others = (str(self._cameras[sensor]) for sensor in sensors)
        too = f" Nor is {', '.join(others)}." if others else ""
        self._tell(f"ZED {first} {outcome}: {cause}{too} The simulation goes on.")
