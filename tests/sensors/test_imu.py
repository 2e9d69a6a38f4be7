"""An IMU's readings, summed over their intervals, give the true change of velocity and of angle."""

import numpy as np
import pytest

from halocline._bridges.ardupilot.state import StateReader
from support.common import UNDAMPED, G, alone, block, rotation, slab

WALL = slab("wall", (0.8, 0, -20), (1, 4, 4))
ARM = np.array([0.1, -0.2, 0.05])
UP = np.array([0, 0, G])


def bumper(**sensor):
    """A block that is about to be pushed into a wall, corner first."""
    sensors = [{"name": "s", "type": "imu", "noise": 0, "position": ARM.tolist(), **sensor}]
    sim, body = alone(block(**UNDAMPED), rpy_deg=(0, 0, 20), sensors=sensors, props=[WALL], num_envs=2)
    return sim, body, body.sensors["s"]


def integrate(sim, body, read, samples):
    """The sums of so many readings: velocity in the world frame, and angle. Then the true ones."""
    body.apply_wrench([30, 0, 0, 0, 0, 0])
    velocity, angle, true_angle, stamp = np.zeros(3), np.zeros(3), np.zeros(3), read().time
    for _ in range(samples):
        while (reading := read()).time == stamp:
            sim.step()
            true_angle += rotation(body).inv().apply(body.angular_velocity[0]) * sim.dt
        velocity += (rotation(body).apply(reading.linear_acceleration[0]) - UP) * (reading.time - stamp)
        angle += reading.angular_velocity[0] * (reading.time - stamp)
        stamp = reading.time
    assert body.telemetry().collisions[0] > 0
    true_velocity = body.linear_velocity[0] + np.cross(body.angular_velocity[0], rotation(body).apply(ARM))
    return np.r_[velocity, angle], np.r_[true_velocity, true_angle]


@pytest.mark.parametrize("rate", [7, 30, 100, 150, 400])
def test_an_imu_on_an_arm_integrates_to_the_true_motion_through_a_bump(rate):
    sim, body, imu = bumper(rate_hz=rate)
    summed, true = integrate(sim, body, imu.read, rate)
    assert summed == pytest.approx(true, abs=1e-4)


def test_the_zeds_imu_integrates_to_the_true_motion(monkeypatch):
    sim, body, zed = bumper(type="zed2i", resolution="VGA", rate_hz=15)
    # The images take seconds, and are not looked at.
    monkeypatch.setattr(type(zed), "render_images", lambda *_: (None, None))
    summed, true = integrate(sim, body, lambda: zed.read().imu, 15)
    assert summed == pytest.approx(true, abs=1e-4)


@pytest.mark.parametrize("envs", [None, [0]])
def test_a_reset_in_mid_interval_gives_no_acceleration_spike(envs):
    sim, body, imu = bumper(rate_hz=30)
    body.apply_wrench([30, 0, 0, 0, 0, 0.2])
    sim.step(73)
    sim.reset(envs)
    assert imu.read().linear_acceleration[0] == pytest.approx(UP)
    assert imu.read().angular_velocity[0] == pytest.approx([0, 0, 0])
    assert (imu.read().angular_velocity[1, 2] > 0.1) == (envs is not None)
    summed, true = integrate(sim, body, imu.read, 30)
    assert summed == pytest.approx(true, abs=1e-4)


def test_ardupilots_packets_integrate_to_the_true_velocity_through_a_bump():
    sim, body, _ = bumper()
    body.apply_wrench([30, 0, 0, 0, 0, 0])
    reader, velocity = StateReader(body), np.zeros(3)
    for _ in range(400):
        sim.step()
        velocity += (rotation(body).apply(np.multiply(reader.read().specific_force, [1, -1, -1])) - UP) * sim.dt
    assert body.telemetry().collisions[0] > 0 and velocity == pytest.approx(body.linear_velocity[0], abs=1e-4)
