"""The occupancy map, the local planner, the Kalman filter's innovation gate and pinger triangulation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halocline._autonomy.behaviors.inspection import triangulate
from halocline._autonomy.estimation.eskf import InnovationGate
from halocline._autonomy.perception.occupancy import OccupancyMap
from halocline._autonomy.perception.scans import RangeScan
from halocline._autonomy.planning.local_planner import LocalPlanner
from halocline._runner.mission_config import config_for_vehicle
from halocline._sim.simulation import core_of
from support.navigation import scene

BEARINGS, ELEVATIONS = np.linspace(-np.pi, np.pi, 180, endpoint=False), np.radians(np.linspace(-15, 15, 16))
EYE = np.array([0, 0, 1.374])


@pytest.fixture(scope="module")
def config():
    sim = scene("rover")
    return config_for_vehicle(sim.vehicles["v"], [], core_of(sim).loaded)


def scan(slope_deg=0.0, post=None):
    """Of ground at z = 1 that rises eastward from x = 2, and of a round post 0.3 m in radius, by closed forms."""
    across, up = np.meshgrid(BEARINGS, ELEVATIONS)
    x, y, z = np.cos(up) * np.cos(across), np.cos(up) * np.sin(across), np.sin(up)
    rise = np.tan(np.radians(slope_deg))
    with np.errstate(all="ignore"):
        hits = [-0.374 / z, (0.374 + 2 * rise) / (rise * x - z)]
        if post is not None:
            toward, level = x * post[0] + y * post[1], x**2 + y**2
            hits.append((toward - np.sqrt(toward**2 - level * (post @ post - 0.09))) / level)
        ranges = np.where(np.array(hits) > 0, hits, np.inf).min(axis=0)
    return RangeScan(
        EYE, np.eye(3), ranges + np.random.default_rng(0).normal(0, 0.02, ranges.shape), BEARINGS, ELEVATIONS
    )


def occupied_cells(config, *scans):
    found = OccupancyMap(config, 0.25)
    for each in scans:
        found.add(config.vehicle.mounts[-1], each, config.start, None)
    return found.occupied


@settings(max_examples=10)
@given(st.floats(0, 25), st.floats(2, 6), st.floats(1.6, 4.6))
def test_a_post_is_on_the_map_and_sloping_ground_is_not(config, slope_deg, distance, bearing):
    post = distance * np.array([np.cos(bearing), np.sin(bearing)])
    points = occupied_cells(config, *[scan(slope_deg, post)] * 2)
    assert len(points) and np.linalg.norm(points[:, :2] - post, axis=1) == pytest.approx(0.3, abs=0.1)


def test_a_bank_too_steep_to_climb_is_an_obstacle(config):
    assert occupied_cells(config, *[scan(55)] * 2)[:, 0].min() == pytest.approx(2.1, abs=0.15)


def test_occupancy_needs_repeated_hits_and_is_cleared_unless_occluded(config):
    there = [scan(post=np.array([4.0, 0.0]))] * 6
    assert len(occupied_cells(config, there[0])) == 0 < len(occupied_cells(config, *there))
    assert len(occupied_cells(config, *there, *[scan()] * 5)) == 0
    assert occupied_cells(config, *there, *[scan(post=np.array([2.0, 0.0]))] * 5)[:, 0].max() > 3.6


@settings(max_examples=5)
@given(st.lists(st.tuples(st.floats(4, 10), st.floats(-2, 2)), min_size=1, max_size=8))
def test_the_local_planner_reaches_its_goal_and_keeps_clear_of_posts(posts):
    here, end, posts = np.zeros(2), np.array([14.0, 0.0]), np.array(posts)
    route, travelled = LocalPlanner(here, end, (0.5, 0.8), 0.4, 1.0, 1.2), 0.0
    while np.linalg.norm(end - here) > 0.5:
        route.update(here, posts)
        course = route.course(here)
        here, travelled = here + 0.3 * np.array([np.cos(course), np.sin(course)]), travelled + 0.3
        assert np.linalg.norm(posts - here, axis=1).min() > 0.7 and travelled < 22 and not route.blocked


def test_the_local_planner_is_blocked_by_a_closed_ring():
    ring = 3 * np.column_stack([np.cos(BEARINGS), np.sin(BEARINGS)])
    for wall, barred in ((ring, True), (ring[25:], False)):
        route = LocalPlanner(np.zeros(2), np.array([9.0, 0.0]), (0.5, 0.8), 0.4, 1.0, 1.2)
        route.update(np.zeros(2), wall)
        assert route.blocked == barred


def gate_results(errors, period=1.0):
    gate = InnovationGate(0.5, 4, True)
    return [
        gate.classify(n * period, np.array([each]) - gate.offset, np.eye(1)) for n, each in enumerate(errors)
    ], gate.offset


@given(st.floats(15, 1e4), st.integers(0, 1000))
def test_the_kalman_innovation_gate_rejects_an_outlier_and_offsets_a_jump_until_it_ends(size, seed):
    noise = np.random.default_rng(seed).normal(size=30).clip(-2.5, 2.5)
    found, offset = gate_results(noise + size * (np.arange(30) == 9))
    assert found == ["good"] * 9 + ["outlier"] + ["good"] * 20 and offset == 0
    found, offset = gate_results(noise + size * (np.arange(30) >= 9))
    assert found.count("outlier") == 4 and offset == pytest.approx(size, abs=2.5)
    assert gate_results(noise + size * (np.arange(30) // 10 == 1))[1] == 0


def test_the_kalman_innovation_gate_takes_a_gradual_error_or_one_after_an_outage_as_drift():
    assert gate_results(np.arange(10.0))[0][-1] == "drifted"
    assert gate_results([0, 20, 20, 20, 20], period=10)[0][-1] == "drifted"


@given(st.floats(-8, 8), st.floats(-8, 8))
def test_bearings_triangulate_the_pinger(x, y):
    pinger, places = np.array([x, y, -4.0]), np.linspace([-10, 0, -2], [x, y + 0.5, -2], 12)
    pings = [(place, (pinger - place) / np.linalg.norm(pinger - place)) for place in places]
    assert triangulate(pings, np.array([0, 0, -4.3])) == pytest.approx(pinger, abs=0.05)
