import numpy as np
import pytest
from scipy.integrate import quad

from support.common import G, advance, alone, block, period, record, world


def regular(hs=0.4, tp=4.0, **keys):
    """One wave train, of amplitude hs / sqrt(8)."""
    return {"waves": {"hs": hs, "tp": tp, "components": 1, **keys}}


@pytest.mark.parametrize(("hs", "tp", "seed"), [(0.3, 3, 0), (1.5, 6, 1), (4, 9, 2), (0.1, 1.5, 3)])
def test_measured_height_and_period_match_the_setting(hs, tp, seed):
    sim = world(water={"waves": {"hs": hs, "tp": tp}, "level": 2}, seed=seed, dt=0.1)
    times, heights = record(sim, 100 * tp, lambda: sim.water.height([12.0, -5.0]))
    assert 4 * heights.std() == pytest.approx(hs, rel=0.05)
    assert heights.mean() == pytest.approx(2, abs=0.01 * hs)

    def moment(order):
        def density(w):
            return w**-5 * np.exp(-1.25 * w**-4) * 3.3 ** np.exp(-((w - 1) ** 2) / (2 * (0.07 if w < 1 else 0.09) ** 2))

        return quad(lambda w: w**order * density(w), 0.3, 3, points=[1])[0]

    assert period(times, heights - 2) == pytest.approx(tp * np.sqrt(moment(0) / moment(2)), rel=0.06)


def test_height_over_an_area_matches_the_setting():
    sim = world(water={"waves": {"hs": 0.8, "tp": 4}})
    heights = sim.water.height(np.random.default_rng(0).uniform(-2000, 2000, (100, 200, 2)))
    assert heights.shape == (100, 200)
    assert 4 * heights.std() == pytest.approx(0.8, rel=0.02)


@pytest.mark.parametrize("current", [0.0, 0.5])
def test_crests_travel_at_the_deep_water_phase_speed_plus_the_current(current):
    sim = world(water=regular(direction_deg=90) | {"current": [0, current, 0]})
    points = np.column_stack([np.linspace(0, 9, 10), np.linspace(0, 30, 10)])
    before = sim.water.height(points)
    advance(sim, 7)
    assert np.ptp(before) > 0.2
    assert sim.water.height(points + np.array([3, 7 * (G * 4 / (2 * np.pi) + current)])) == pytest.approx(
        before, abs=1e-4
    )


@pytest.mark.parametrize("depth", [1, 4, 9])
def test_orbital_velocity_and_pressure_decay_with_depth(depth):
    gauge = [{"name": "p", "type": "pressure", "noise": 0, "rate_hz": 100}]
    sim, body = alone(block(), (0, 0, -depth), sensors=gauge, docked=True, water=regular(hs=0.04), dt=0.01)

    def measure():
        return [*sim.water.velocity([0, 0, -depth]), body.sensors["p"].read().depth[0], sim.water.height([0, 0])]

    east, north, up, head, height = record(sim, 4, measure)[1].T
    omega = 2 * np.pi / 4
    fading = np.exp(-(omega**2) / G * depth)
    assert np.hypot(east, up) == pytest.approx(0.04 / 8**0.5 * omega * fading, rel=0.01)
    assert east == pytest.approx(height * omega * fading, abs=1e-4) and not north.any()
    assert head - depth == pytest.approx(height * fading, abs=1e-4)


@pytest.mark.parametrize("size", [0.2, 3.0], ids=["closed form", "by triangles"])
def test_a_neutral_body_orbits_with_the_water(size):
    """Pressure and added mass together give it the water's own acceleration."""
    model = block((size,) * 3, added_mass=[500 * size**3] * 3 + [0] * 3, linear_damping=[2000 * size**3] * 6)
    sim, body = alone(model, (0, 0, -4), water=regular(hs=0.3, tp=5), dt=0.01)
    advance(sim, 15)
    _, pairs = record(sim, 5, lambda: [body.linear_velocity[0], sim.water.velocity(body.position[0])], every=10)
    assert np.abs(pairs[:, 0] - pairs[:, 1]).max() < 0.03 * np.abs(pairs[:, 1]).max()


def test_a_small_raft_rides_long_waves():
    sim, raft = alone(block((1, 1, 0.2), 100), (0, 0, 0), water=regular(hs=1, tp=8))
    advance(sim, 15)
    _, pairs = record(sim, 8, lambda: [raft.position[0, 2], sim.water.height(raft.position[0, :2])], every=40)
    assert np.ptp(pairs[:, 1]) > 0.65
    assert pairs[:, 0] == pytest.approx(pairs[:, 1], abs=0.01)


def test_a_barge_one_wavelength_long_hardly_heaves():
    length = G * 2**2 / (2 * np.pi)
    sim, barge = alone(block((length, 3, 1), 500 * length * 3), (0, 0, 0), water=regular(hs=0.1, tp=2), dt=0.01)
    advance(sim, 20)
    assert np.ptp(record(sim, 4, lambda: barge.position[0, 2], every=5)[1]) < 0.15 * 2 * 0.1 / 8**0.5


def test_open_water_is_flat_calm_by_default():
    sim = world()
    assert not sim.water.height([[0, 0], [50, 3]]).any() and not sim.water.velocity([0, 0, -1]).any()
