"""Observation writing, and the navigation error model: bias and white noise from the vehicle's own sensors."""

import math
from typing import Any

import warp as wp

from halocline._frames import GRAVITY
from halocline._rl.episodes import FOR_BIASES, FOR_NOISE, Episode, Truth, key_for
from halocline._rl.settings import Settings
from halocline._sensors.registry import completed
from halocline._spec.vehicle import SensorSpec

NAVIGATION = 9
"""Every observation begins with this many numbers: the up vector, and the linear and angular velocity."""
NAVIGATION_LIMITS = (1.0,) * 3 + (10.0,) * 3 + (20.0,) * 3
_POSITION_NOISE = 0.02
"""Horizontal position noise, typical of a good navigation filter [m]."""


@wp.struct
class Errors:
    """Standard deviations of a per-episode bias, or of per-step noise."""

    attitude: wp.vec3
    """About the world's axes [rad]."""
    position: wp.vec3
    velocity: wp.vec3
    spin: float


@wp.struct
class Report:
    """The output arrays, limits and error model of the observation kernels."""

    observations: wp.array2d(dtype=float)
    errors: wp.array(dtype=float)
    endings: wp.array(dtype=int)
    written: wp.array(dtype=wp.bool)
    only_due: int
    """1 to write only the final observations of episodes that are about to be reset."""
    low: wp.array(dtype=float)
    high: wp.array(dtype=float)
    bias: Errors
    """Its velocity term is a scale error."""
    noise: Errors


def sensor_errors(settings: Settings, kind: str) -> dict[str, float]:
    """The settings of the vehicle's first sensor of a type, or else that type's defaults, with its errors scaled."""
    fitted = [spec for spec in map(completed, settings.vehicle.sensors) if spec.type == kind]
    spec = fitted[0] if fitted else completed(SensorSpec(kind, kind))
    errors = [key for key in spec.settings if {"noise", "bias", "error"} & set(key.split("_"))]
    return spec.settings | {key: spec.settings[key] * spec.noise * settings.noise for key in errors}


def navigation_errors(settings: Settings) -> tuple[Any, Any]:
    """The bias and the noise."""
    imu, compass, pressure, dvl = (sensor_errors(settings, kind) for kind in ("imu", "compass", "pressure", "dvl"))
    weight, band = settings.water.density * GRAVITY, math.sqrt(settings.control_rate_hz)
    bias, noise = Errors(), Errors()
    bias.attitude = wp.vec3(*[imu["accelerometer_bias"] / GRAVITY] * 2, math.radians(compass["heading_bias_deg"]))
    bias.position = wp.vec3(0.0, 0.0, pressure["pressure_bias"] / weight)
    bias.velocity, bias.spin = wp.vec3(dvl["scale_error"]), imu["gyro_bias"]
    tilt = imu["accelerometer_noise"] * band / GRAVITY
    noise.attitude = wp.vec3(tilt, tilt, math.radians(compass["heading_noise_deg"]))
    noise.position = wp.vec3(*[_POSITION_NOISE * settings.noise] * 2, pressure["pressure_noise"] / weight)
    # The least-squares error of four downward beams.
    slant = math.radians(dvl["beam_tilt_deg"])
    across, down = dvl["beam_noise"] / (math.sqrt(2) * math.sin(slant)), dvl["beam_noise"] / (2 * math.cos(slant))
    noise.velocity, noise.spin = wp.vec3(across, across, down), imu["gyro_noise"] * band
    return bias, noise


@wp.func
def normal(spread: wp.vec3, key: int, purpose: int) -> wp.vec3:
    random = wp.rand_init(key, purpose)
    return wp.cw_mul(spread, wp.vec3(wp.randn(random), wp.randn(random), wp.randn(random)))


@wp.func
def believed(truth: Truth, report: Report, episode: Episode) -> Truth:
    lasting = key_for(episode.key, FOR_BIASES)
    passing = key_for(key_for(episode.key, FOR_NOISE), episode.steps)
    bias = report.bias
    noise = report.noise
    turn = 0.5 * (normal(bias.attitude, lasting, 0) + normal(noise.attitude, passing, 0))
    belief = Truth()
    belief.rotation = wp.quat_to_matrix(wp.normalize(wp.quat(turn[0], turn[1], turn[2], 1.0))) * truth.rotation
    belief.position = truth.position + normal(bias.position, lasting, 1) + normal(noise.position, passing, 1)
    stretch = normal(bias.velocity, lasting, 2)
    belief.velocity_b = truth.velocity_b * (1.0 + stretch[0]) + normal(noise.velocity, passing, 2)
    belief.spin_b = truth.spin_b + normal(wp.vec3(bias.spin), lasting, 3) + normal(wp.vec3(noise.spin), passing, 3)
    return belief


@wp.func
def put(report: Report, env: int, slot: int, value: float) -> None:
    report.observations[env, slot] = wp.clamp(value, report.low[slot], report.high[slot])


@wp.func
def put_three(report: Report, env: int, slot: int, values: wp.vec3) -> None:
    for axis in range(3):
        put(report, env, slot + axis, values[axis])


@wp.func
def is_wanted(report: Report, env: int, episode: Episode) -> bool:
    wanted = report.only_due == 0 or episode.due == 1
    report.written[env] = wanted
    return wanted


@wp.func
def put_navigation(report: Report, env: int, episode: Episode, belief: Truth) -> None:
    put_three(report, env, 0, belief.rotation[2])
    put_three(report, env, 3, belief.velocity_b)
    put_three(report, env, 6, belief.spin_b)
    report.errors[env] = episode.error
    report.endings[env] = episode.ending


@wp.func
def seen_from(belief: Truth, point: wp.vec3) -> wp.vec3:
    return wp.transpose(belief.rotation) * (point - belief.position)
