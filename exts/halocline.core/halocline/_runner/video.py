"""Video and still frames from one camera or sonar while a scenario runs."""

import colorsys
import math
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from halocline._errors import InputError, suggest
from halocline._recording.images import Pixels, colorize_depth
from halocline._runner.run import Run, SensorCallback
from halocline._sensors.base import Sensor
from halocline._sensors.camera import Imager, StereoReading
from halocline._sensors.readings import CameraReading
from halocline._sensors.sonar.sensors import Sonar
from halocline._sim.simulation import Simulation, core_of

VIEWS = ("rgb", "depth", "labels", "instances")
_MAX_FRAME_RATE = 30.0
"""The maximum frame rate [Hz]."""


def choose_sensor(sim: Simulation, name: str | None, source: str) -> tuple[str, Sensor]:
    """Find SENSOR or OWNER/SENSOR. With no name: a vehicle's first camera, else its sonar, else a prop's."""
    sensors = core_of(sim).sensors
    found = {key: each for kind in (Imager, Sonar) for key, each in sensors.items() if isinstance(each, kind)}
    found = dict(sorted(found.items(), key=lambda item: item[0].partition("/")[0] not in sim.vehicles))
    if not found:
        raise InputError(f"{source}: has no camera or sonar to render.")
    matches = [key for key in found if name is None or name.lower() in (key.lower(), key.lower().partition("/")[2])]
    if not matches:
        names = found if "/" in str(name) else dict.fromkeys(key.partition("/")[2] for key in found)
        raise InputError(f'{source}: has no camera or sonar "{name}". {suggest(str(name), names)}')
    if name is not None and len(matches) > 1:
        raise InputError(f'{source}: has more than one "{name}". Give --sensor as one of: {", ".join(matches[:8])}.')
    return matches[0], found[matches[0]]


def sweep_time(sensor: Sensor) -> float:
    """How long a sonar takes to ping a whole picture [s]."""
    return (sensor.pings_per_picture - 1) / sensor.rate_hz if isinstance(sensor, Sonar) else 0.0


def frame_stride(sensor: Sensor) -> int:
    return math.ceil(sensor.rate_hz / _MAX_FRAME_RATE - 1e-9)


def capture(
    run: Run, sensor: Sensor, view: str, start: float, frames: int, add: Callable[[Pixels], None]
) -> list[float]:
    """Have `run` draw this many frames from the first sample at or after `start`. Their times fill the result."""
    first, stride, times = math.ceil(start * sensor.rate_hz - 1e-6), frame_stride(sensor), list[float]()
    earlier: deque[Any] = deque(maxlen=sensor.pings_per_picture - 1 if isinstance(sensor, Sonar) else 0)

    def on_sample(number: int) -> None:
        if number >= first and (number - first) % stride == 0 and len(times) < frames:
            add(draw_reading(sensor.read(), earlier, view))
            times.append(sensor.read().time)
        if len(times) == frames:
            run.stopped_by = run.stopped_by or "duration"
        elif earlier.maxlen and number >= first - earlier.maxlen:
            earlier.append(sensor.read())

    run.callbacks.append(SensorCallback(sensor, on_sample))
    return times


def draw_reading(reading: Any, earlier: Iterable[Any], view: str) -> Pixels:
    if isinstance(reading, StereoReading):
        return np.hstack([draw_reading(eye, earlier, view) for eye in (reading.left, reading.right)])
    if not isinstance(reading, CameraReading):
        return reading.draw(earlier)
    if view == "rgb":
        return reading.rgb[0]
    if view == "depth":
        return colorize_depth(reading.depth[0])
    numbers, places = np.unique(getattr(reading, view)[0], return_inverse=True)
    hues = [colorsys.hsv_to_rgb(number * 0.618034 % 1, 0.65, 240 - 45 * (number % 3)) for number in numbers.tolist()]
    return (np.array(hues) * (numbers > 0)[:, None]).astype(np.uint8)[places.reshape(reading.depth.shape[1:])]
