import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import halocline
from support.common import advance, alone, block, rotation, slab

QUAY = slab("quay", (10.5, 0, 0), (1, 60, 20), label="quay")


def sensor(kind, position=(0, 0, 2), rpy_deg=(0, 0, 0), scenario=(), **keys):
    sensors = [{"name": "s", "type": kind, "noise": 0} | keys]
    sim, body = alone(block(), position, rpy_deg, sensors, docked=True, **dict(scenario))
    return sim, body, body.sensors["s"]


def test_a_flat_scan_finds_a_wall_at_d_over_the_cosine_within_its_limits():
    sim, _, lidar = sensor("lidar", scenario={"props": [QUAY]}, min_range=10.5, max_range=20)
    scan = lidar.read()
    assert scan.ranges.shape == (1, 1, 720) and np.diff(scan.bearings) == pytest.approx(np.radians(0.5))
    expected = 10 / np.cos(scan.bearings)
    expected = np.where((expected > 10.5) & (expected < 20), expected, np.inf)
    assert np.isclose(scan.ranges[0, 0], expected, atol=1e-3).sum() >= 718
    assert np.array_equal(scan.labels == sim.labels.index("quay"), np.isfinite(scan.ranges))


@settings(max_examples=10)
@given(st.tuples(*[st.floats(-25, 25)] * 3), st.floats(0, 1))
def test_a_cloud_lies_on_the_wall_and_ends_at_the_water(rpy_deg, hs):
    scenario = {"props": [QUAY], "water": {"waves": {"hs": hs, "tp": 4}}}
    sim, body, lidar = sensor("lidar", rpy_deg=rpy_deg, scenario=scenario, channels=32, vertical_fov_deg=90)
    points = body.position[0] + rotation(body).apply(lidar.read().points())
    freeboard = points[:, 2] - sim.water.height(points[:, :2])
    assert len(points) > 1000 and points[:, 0] == pytest.approx(10, abs=1e-3)
    # The lowest echo is within one channel of the water, and channels are 0.53 m apart at the foot of the wall.
    assert -0.005 < freeboard.min() < 0.55


def test_lidar_has_its_noise_is_blind_under_water_and_refuses_crossed_limits():
    scenario = {"props": [QUAY], "num_envs": 2}
    ranges = sensor("lidar", scenario=scenario, fov_deg=0, noise=1)[2].read().ranges
    assert ranges.std() == pytest.approx(0.02, rel=0.1) and not np.array_equal(ranges[0], ranges[1])
    sunk = sensor("lidar", (0, 0, -1), scenario=scenario)[2].read()
    assert not sunk.valid.any() and np.isnan(sunk.ranges).all() and not len(sunk.points()) and not sunk.labels.any()
    with pytest.raises(halocline.InputError, match=r"sensors\[0\].min_range must be under max_range"):
        sensor("lidar", min_range=200)


@pytest.mark.parametrize(
    ("latitude", "north", "east"), [(0, 110574, 111320), (45, 111132, 78847), (-60, 111412, 55800)]
)
def test_a_degree_has_its_wgs_84_length(latitude, north, east):
    origin = {"latitude_deg": latitude, "longitude_deg": 179.9995, "altitude": 30}
    fix = sensor("gps", (100, -50, 2), scenario={"origin": origin})[2].read()
    assert (fix.latitude[0] - latitude) * north == pytest.approx(-50, abs=0.005)
    assert (fix.longitude[0] + 360 - 179.9995) * east == pytest.approx(100, abs=0.005)
    assert fix.altitude == pytest.approx([32]) and fix.position[0] == pytest.approx([100, -50, 2])


def test_there_is_no_gps_fix_under_water_under_a_wave_or_under_a_roof():
    sunk = sensor("gps", (0, 0, -0.05))[2].read()
    assert not sunk.valid[0] and np.isnan([sunk.latitude[0], sunk.longitude[0], *sunk.velocity[0]]).all()
    assert not sensor("gps", scenario={"props": [slab(position=(0, 0, 4))]})[2].read().valid[0]
    assert sensor("gps", scenario={"props": [QUAY]})[2].read().valid[0]
    sim, _, gps = sensor("gps", (0, 0, 0.05), scenario={"water": {"waves": {"hs": 0.5}}})
    fixes = []
    for _ in range(30):
        advance(sim, 0.2)
        fixes.append(gps.read().valid[0])
        assert fixes[-1] == (sim.water.height([0, 0]) < 0.05)
    assert 0 < sum(fixes) < 30


def test_gps_error_has_its_stated_size_and_drifts_slowly():
    sim, _, gps = sensor("gps", scenario={"num_envs": 1500, "dt": 0.1}, noise=1, drift_time=5)
    errors = []
    for seconds in (0, 0.2, 2.2, 8):
        advance(sim, seconds)
        errors.append(gps.read().position - [0, 0, 2])
        assert errors[-1].std(axis=0) == pytest.approx([1.2, 1.2, 2.5], rel=0.07)
    assert np.diag(gps.read().covariance[0]) == pytest.approx(np.square([1.2, 1.2, 2.5]))
    likeness = np.corrcoef([each[:, 0] for each in errors])[0]
    assert likeness[1] > 0.97 and abs(likeness[3]) < 0.1


def test_gps_velocity_is_the_antennas():
    sim, body = alone(block(), (0, 0, 50), sensors=[{"name": "s", "type": "gps", "noise": 0}])
    advance(sim, 1)
    assert body.sensors["s"].read().velocity[0] == pytest.approx([0, 0, -9.80665], abs=0.02)
