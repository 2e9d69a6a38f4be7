"""The pilot's map, the way that it finds over it, and the gate on its fixes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halocline._autonomy.behaviors.inspection import triangulate
from halocline._autonomy.estimation.eskf import Gate
from halocline._autonomy.perception.occupancy import OccupancyMap
from halocline._autonomy.perception.scans import Scan
from halocline._autonomy.planning.local_planner import Route
from halocline._runner.mission_config import brief
from halocline._sim.simulation import core_of
from support.navigation import scene

BEARINGS, ELEVATIONS = np.linspace(-np.pi, np.pi, 180, endpoint=False), np.radians(np.linspace(-15, 15, 16))
EYE = np.array([0, 0, 1.374])


@pytest.fixture(scope="module")
def briefing():
    sim = scene("rover")
    return brief(sim.vehicles["v"], [], core_of(sim).loaded)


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
    return Scan(EYE, np.eye(3), ranges + np.random.default_rng(0).normal(0, 0.02, ranges.shape), BEARINGS, ELEVATIONS)


def mapped(briefing, *scans):
    found = OccupancyMap(briefing, 0.25)
    for each in scans:
        found.add(briefing.airframe.mounts[-1], each, briefing.start, None)
    return found.occupied


@settings(max_examples=10)
@given(st.floats(0, 25), st.floats(2, 6), st.floats(1.6, 4.6))
def test_a_post_is_on_the_map_and_sloping_ground_is_not(briefing, slope_deg, distance, bearing):
    post = distance * np.array([np.cos(bearing), np.sin(bearing)])
    points = mapped(briefing, *[scan(slope_deg, post)] * 2)
    assert len(points) and np.linalg.norm(points[:, :2] - post, axis=1) == pytest.approx(0.3, abs=0.1)


def test_a_bank_too_steep_to_climb_is_an_obstacle(briefing):
    assert mapped(briefing, *[scan(55)] * 2)[:, 0].min() == pytest.approx(2.1, abs=0.15)


def test_one_echo_is_not_believed_and_what_has_gone_is_cleared_unless_it_is_hidden(briefing):
    there = [scan(post=np.array([4.0, 0.0]))] * 6
    assert len(mapped(briefing, there[0])) == 0 < len(mapped(briefing, *there))
    assert len(mapped(briefing, *there, *[scan()] * 5)) == 0
    assert mapped(briefing, *there, *[scan(post=np.array([2.0, 0.0]))] * 5)[:, 0].max() > 3.6


@settings(max_examples=5)
@given(st.lists(st.tuples(st.floats(4, 10), st.floats(-2, 2)), min_size=1, max_size=8))
def test_a_route_among_posts_arrives_and_keeps_clear_of_them(posts):
    here, end, posts = np.zeros(2), np.array([14.0, 0.0]), np.array(posts)
    route, travelled = Route(here, end, (0.5, 0.8), 0.4, 1.0, 1.2), 0.0
    while np.linalg.norm(end - here) > 0.5:
        route.look(here, posts)
        course = route.course(here)
        here, travelled = here + 0.3 * np.array([np.cos(course), np.sin(course)]), travelled + 0.3
        assert np.linalg.norm(posts - here, axis=1).min() > 0.7 and travelled < 22 and not route.barred


def test_a_ring_with_no_gap_bars_the_way():
    ring = 3 * np.column_stack([np.cos(BEARINGS), np.sin(BEARINGS)])
    for wall, barred in ((ring, True), (ring[25:], False)):
        route = Route(np.zeros(2), np.array([9.0, 0.0]), (0.5, 0.8), 0.4, 1.0, 1.2)
        route.look(np.zeros(2), wall)
        assert route.barred == barred


def verdicts(errors, period=1.0):
    gate = Gate(0.5, 4, True)
    return [
        gate.judge(n * period, np.array([each]) - gate.offset, np.eye(1)) for n, each in enumerate(errors)
    ], gate.offset


@given(st.floats(15, 1e4), st.integers(0, 1000))
def test_a_gate_drops_a_wild_fix_and_takes_out_a_jump_until_it_ends(size, seed):
    noise = np.random.default_rng(seed).normal(size=30).clip(-2.5, 2.5)
    found, offset = verdicts(noise + size * (np.arange(30) == 9))
    assert found == ["good"] * 9 + ["outlier"] + ["good"] * 20 and offset == 0
    found, offset = verdicts(noise + size * (np.arange(30) >= 9))
    assert found.count("outlier") == 4 and offset == pytest.approx(size, abs=2.5)
    assert verdicts(noise + size * (np.arange(30) // 10 == 1))[1] == 0


def test_an_error_that_builds_up_or_follows_a_silence_is_the_estimates_own():
    assert verdicts(np.arange(10.0))[0][-1] == "crept"
    assert verdicts([0, 20, 20, 20, 20], period=10)[0][-1] == "crept"


@given(st.floats(-8, 8), st.floats(-8, 8))
def test_bearings_cross_at_the_pinger(x, y):
    pinger, places = np.array([x, y, -4.0]), np.linspace([-10, 0, -2], [x, y + 0.5, -2], 12)
    pings = [(place, (pinger - place) / np.linalg.norm(pinger - place)) for place in places]
    assert triangulate(pings, np.array([0, 0, -4.3])) == pytest.approx(pinger, abs=0.05)
