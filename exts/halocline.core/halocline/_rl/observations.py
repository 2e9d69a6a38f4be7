"""Observation writing, and the navigation error model: bias and white noise from the vehicle's own sensors."""

import math
from typing import Any

import warp as wp

from halocline._frames import GRAVITY
from halocline._rl.episodes import BIAS_STREAM, NOISE_STREAM, Episode, VehicleKinematics, derive_key
from halocline._rl.settings import TaskSettings
from halocline._sensors.registry import complete_spec
from halocline._spec.vehicle import SensorSpec

NAV_SIZE = 9
"""Every observation begins with this many numbers: the up vector, and the linear and angular velocity."""
NAVIGATION_LIMITS = (1.0,) * 3 + (10.0,) * 3 + (20.0,) * 3
_POSITION_NOISE = 0.02
"""Horizontal position noise, typical of a good navigation filter [m]."""


@wp.struct
class NavigationErrors:
    """Standard deviations of a per-episode bias, or of per-step noise."""

    attitude: wp.vec3
    """About the world's axes [rad]."""
    position: wp.vec3
    velocity: wp.vec3
    gyro: float


@wp.struct
class ObsBuffers:
    """The output arrays, limits and error model of the observation kernels."""

    observations: wp.array2d(dtype=float)
    errors: wp.array(dtype=float)
    endings: wp.array(dtype=int)
    written: wp.array(dtype=wp.bool)
    final_only: int
    """1 to write only the final observations of episodes that are about to be reset."""
    low: wp.array(dtype=float)
    high: wp.array(dtype=float)
    bias: NavigationErrors
    """Its velocity term is a scale error."""
    noise: NavigationErrors


def sensor_errors(settings: TaskSettings, kind: str) -> dict[str, float]:
    """The settings of the vehicle's first sensor of a type, or else that type's defaults, with its errors scaled."""
    fitted = [spec for spec in map(complete_spec, settings.vehicle.sensors) if spec.type == kind]
    spec = fitted[0] if fitted else complete_spec(SensorSpec(kind, kind))
    errors = [key for key in spec.settings if {"noise", "bias", "error"} & set(key.split("_"))]
    return spec.settings | {key: spec.settings[key] * spec.noise * settings.noise for key in errors}


def navigation_errors(settings: TaskSettings) -> tuple[Any, Any]:
    """The navigation error model: its bias and its noise."""
    imu, compass, pressure, dvl = (sensor_errors(settings, kind) for kind in ("imu", "compass", "pressure", "dvl"))
    weight, band = settings.water.density * GRAVITY, math.sqrt(settings.control_rate_hz)
    bias, noise = NavigationErrors(), NavigationErrors()
    bias.attitude = wp.vec3(*[imu["accelerometer_bias"] / GRAVITY] * 2, math.radians(compass["heading_bias_deg"]))
    bias.position = wp.vec3(0.0, 0.0, pressure["pressure_bias"] / weight)
    bias.velocity, bias.gyro = wp.vec3(dvl["scale_error"]), imu["gyro_bias"]
    tilt = imu["accelerometer_noise"] * band / GRAVITY
    noise.attitude = wp.vec3(tilt, tilt, math.radians(compass["heading_noise_deg"]))
    noise.position = wp.vec3(*[_POSITION_NOISE * settings.noise] * 2, pressure["pressure_noise"] / weight)
    # The least-squares error of four downward beams.
    slant = math.radians(dvl["beam_tilt_deg"])
    across, down = dvl["beam_noise"] / (math.sqrt(2) * math.sin(slant)), dvl["beam_noise"] / (2 * math.cos(slant))
    noise.velocity, noise.gyro = wp.vec3(across, across, down), imu["gyro_noise"] * band
    return bias, noise


@wp.func
def normal(sigma: wp.vec3, key: int, stream: int) -> wp.vec3:
    random = wp.rand_init(key, stream)
    return wp.cw_mul(sigma, wp.vec3(wp.randn(random), wp.randn(random), wp.randn(random)))


@wp.func
def estimate_state(truth: VehicleKinematics, out: ObsBuffers, episode: Episode) -> VehicleKinematics:
    bias_key = derive_key(episode.key, BIAS_STREAM)
    noise_key = derive_key(derive_key(episode.key, NOISE_STREAM), episode.steps)
    bias = out.bias
    noise = out.noise
    turn = 0.5 * (normal(bias.attitude, bias_key, 0) + normal(noise.attitude, noise_key, 0))
    estimate = VehicleKinematics()
    estimate.rotation = wp.quat_to_matrix(wp.normalize(wp.quat(turn[0], turn[1], turn[2], 1.0))) * truth.rotation
    estimate.position = truth.position + normal(bias.position, bias_key, 1) + normal(noise.position, noise_key, 1)
    scale_error = normal(bias.velocity, bias_key, 2)
    estimate.velocity_b = truth.velocity_b * (1.0 + scale_error[0]) + normal(noise.velocity, noise_key, 2)
    estimate.angular_velocity_b = (
        truth.angular_velocity_b + normal(wp.vec3(bias.gyro), bias_key, 3) + normal(wp.vec3(noise.gyro), noise_key, 3)
    )
    return estimate


@wp.func
def write(out: ObsBuffers, env: int, slot: int, value: float) -> None:
    out.observations[env, slot] = wp.clamp(value, out.low[slot], out.high[slot])


@wp.func
def write_vec3(out: ObsBuffers, env: int, slot: int, values: wp.vec3) -> None:
    for axis in range(3):
        write(out, env, slot + axis, values[axis])


@wp.func
def needs_obs(out: ObsBuffers, env: int, episode: Episode) -> bool:
    wanted = out.final_only == 0 or episode.needs_reset == 1
    out.written[env] = wanted
    return wanted


@wp.func
def write_nav(out: ObsBuffers, env: int, episode: Episode, estimate: VehicleKinematics) -> None:
    write_vec3(out, env, 0, estimate.rotation[2])
    write_vec3(out, env, 3, estimate.velocity_b)
    write_vec3(out, env, 6, estimate.angular_velocity_b)
    out.errors[env] = episode.error
    out.endings[env] = episode.ending


@wp.func
def to_body_frame(estimate: VehicleKinematics, point: wp.vec3) -> wp.vec3:
    return wp.transpose(estimate.rotation) * (point - estimate.position)
