"""marine_acoustic_msgs messages for the DVL and the sonars. Their frames have z along the instrument's axis."""

import math
from typing import Any

import numpy as np

from halocline._messages.navigation import dvl_covariance, variance
from halocline._messages.ranging import SONARS, has_echoes, levels
from halocline._messages.ros import geometry, make
from halocline._messages.topics import Form
from halocline._ocean.acoustics import sound_speed
from halocline._sensors.base import Sensor, sampler_of
from halocline._sensors.readings import DvlReading, MultibeamReading
from halocline._sensors.sonar.readings import SonarReading

ACOUSTIC = "_acoustic"
ACOUSTIC_IN_SENSOR = np.array([[0.0, 0.0, 1.0], [0.0, -1.0, 0.0], [1.0, 0.0, 0.0]])
"""Columns: up, starboard and ahead. Looking down, these are the vehicle's forward, starboard and down."""


def _speed(sensor: Sensor) -> float:
    """The speed of sound that the instrument assumes, or else the water's at the surface [m/s]."""
    water = sampler_of(sensor).context.water.spec
    assumed = getattr(sensor.settings, "sound_speed", None)
    return float(assumed or sound_speed(water.temperature.surface, water.salt, 0.0))


def _vectors(in_sensor: Any) -> list[Any]:
    return [make("geometry_msgs/Vector3", *row) for row in (in_sensor @ ACOUSTIC_IN_SENSOR).tolist()]


def _dvl(reading: DvlReading, sensor: Any, header: Any) -> Any:
    locked, heard = bool(reading.valid[0]), np.isfinite(reading.ranges[0])
    velocity, turn = reading.velocity[0] @ ACOUSTIC_IN_SENSOR, ACOUSTIC_IN_SENSOR
    return make(
        "marine_acoustic_msgs/Dvl",
        header,
        velocity_mode=1,
        dvl_type=0,
        velocity=geometry("Vector3", velocity),
        velocity_covar=(turn.T @ dvl_covariance(reading, sensor) @ turn).ravel() if locked else np.full(9, -1.0),
        altitude=float(reading.altitude[0]),
        course_gnd=math.atan2(velocity[1], velocity[0]),
        speed_gnd=math.hypot(velocity[0], velocity[1]),
        num_good_beams=int(heard.sum()),
        sound_speed=_speed(sensor),
        beam_ranges_valid=bool(heard.any()),
        beam_velocities_valid=locked,
        beam_unit_vec=_vectors(sensor.beam_directions),
        range=reading.ranges[0].astype(np.float64),
        range_covar=np.where(heard, variance(sensor, "range_noise"), -1.0).astype(np.float32),
        beam_quality=heard.astype(np.float32),
        beam_velocity=np.where(heard, sensor.beam_directions @ reading.velocity[0], np.nan).astype(np.float32),
        beam_velocity_covar=np.where(heard & locked, variance(sensor, "beam_noise"), -1.0).astype(np.float32),
    )


def _ping_info(sensor: Sensor, beams: int) -> Any:
    settings = sensor.settings
    widths = (np.full(beams, math.radians(each), np.float32) for each in (settings.aperture_deg, settings.beam_deg))
    return make("marine_acoustic_msgs/PingInfo", 1e3 * settings.frequency_khz, _speed(sensor), *widths)


def _image(reading: SonarReading, sensor: Sensor, header: Any) -> Any:
    if not has_echoes(reading):
        return None
    bearings, tilt = reading.bearings, math.radians(getattr(sensor.settings, "tilt_deg", 0.0))
    level = math.cos(tilt) * np.column_stack([np.cos(bearings), np.sin(bearings), 0 * bearings])
    # A row for each range, which is how the package's RViz display reads it.
    data = make("marine_acoustic_msgs/SonarImageData", False, 0, len(bearings), levels(reading).T.ravel())
    return make(
        "marine_acoustic_msgs/ProjectedSonarImage",
        header,
        _ping_info(sensor, len(bearings)),
        _vectors(level - (0.0, 0.0, math.sin(tilt))),
        reading.ranges.astype(np.float32),
        data,
    )


def _soundings(reading: MultibeamReading, sensor: Sensor, header: Any) -> Any:
    heard, beams = np.isfinite(reading.ranges[0]), len(reading.bearings)
    good, bad = (make("marine_acoustic_msgs/DetectionFlag", flag) for flag in (0, 1))
    return make(
        "marine_acoustic_msgs/SonarDetections",
        header,
        _ping_info(sensor, beams),
        [good if each else bad for each in heard.tolist()],
        two_way_travel_times=np.where(heard, 2 * reading.ranges[0] / _speed(sensor), 0.0).astype(np.float32),
        tx_delays=np.zeros(beams, np.float32),
        intensities=np.zeros(beams, np.float32),
        tx_angles=np.zeros(beams, np.float32),
        rx_angles=(0.0 - reading.bearings).astype(np.float32),
    )


FORMS = {
    "dvl": [Form("/beams", "marine_acoustic_msgs/Dvl", _dvl, ACOUSTIC)],
    "multibeam": [Form("/soundings", "marine_acoustic_msgs/SonarDetections", _soundings, ACOUSTIC)],
    **{name: [Form("/image", "marine_acoustic_msgs/ProjectedSonarImage", _image, ACOUSTIC)] for name in SONARS},
}
