"""The reef and its weather, in real PhysX."""

import numpy as np
import pytest
from pxr import UsdGeom
from stages import advance, load, play, scenario, start


@pytest.fixture
def profile():
    return "6.0"


def test_a_raft_rides_the_tide_while_the_sun_moves(kit, tmp_path):
    model = {"hull": {"box": [2, 2, 0.4]}, "mass": 800, "linear_damping": [0, 0, 3000, 0, 0, 0]}
    keys = {"water": {"tide": {"range": 1, "period": 60}}, "sun": {"time": "2026-03-20T09:07Z", "pace": 720}}
    load(bench := start(kit), tmp_path, scenario({"name": "raft", "model": model}, dt=1 / 60, **keys))
    sim = play(kit, bench)
    assert sim.sky.elevation_deg == pytest.approx(45, abs=0.5)
    advance(kit, 15)
    assert sim.vehicles["raft"].position[0, 2] == pytest.approx(0.5, abs=0.01) and sim.sky.elevation_deg > 89


@pytest.mark.slow
def test_a_weight_comes_to_rest_on_the_reef_among_swimming_fish(kit, tmp_path):
    weight = {"name": "weight", "model": {"hull": {"box": [0.6] * 3}, "mass": 500}, "position": [0, -5, 0]}
    keys = {"world": "reef", "reef": {"size": 80}, "life": {"abundance": 0.1}, "dt": 1 / 60}
    load(bench := start(kit), tmp_path, scenario(weight, **keys))
    sim = play(kit, bench)
    before = sim.fish.position
    advance(kit, 5)
    kit.update()
    rest = sim.vehicles["weight"].telemetry()
    assert rest.speed[0] < 0.2 and 0.2 < rest.altitude[0] < 1.5 and rest.collisions[0] > 0
    drawn = UsdGeom.PointInstancer.Get(kit.stage, "/HaloclineAnimals").GetPositionsAttr().Get()
    assert np.median(np.linalg.norm(sim.fish.position - before, axis=1)) > 0.3
    assert np.array(drawn)[: len(before)] == pytest.approx(sim.fish.position, abs=0.1)
