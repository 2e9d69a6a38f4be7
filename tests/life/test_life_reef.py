"""Ten minutes of life on the reef. Embree, given the stage's own triangles, judges every move of every fish."""

import numpy as np
import pytest
from scipy.spatial import cKDTree

from halocline._bench.timing import embree_scene
from halocline._sim.simulation import core_of
from halocline._usd.read_geometry import read_solids
from support.common import world
from support.life import lengths, polarisation, track

FISH = {"fusilier": 1200, "surgeonfish": 500, "parrotfish": 140, "clownfish": 160}
ROV = {"name": "rov", "model": "bluerov2-heavy", "position": [0, -100, 2], "on_bed": True, "docked": True}
WATER = {"tide": {"range": 1, "phase_deg": 200}, "waves": {"hs": 0.3, "tp": 5}}


class EmbreeChecker:
    def __init__(self, sim):
        self.solids = read_solids(core_of(sim).loaded.stage.GetPseudoRoot(), "reef")
        self.scenes = [embree_scene(solid.mesh) for solid in self.solids]

    def crossings(self, starts, ends, label=None):
        """How many of the lines cross a triangle."""
        tree, count = cKDTree((starts + ends) / 2, balanced_tree=False), 0
        longest = np.linalg.norm(ends - starts, axis=1).max()
        for solid, scene in zip(self.solids, self.scenes, strict=True):
            if label not in (None, solid.label):
                continue
            bounds = solid.bounds
            reach = (np.linalg.norm(np.ptp(bounds, axis=1), axis=1) + longest) / 2
            near = tree.query_ball_point(bounds.mean(axis=1), reach, return_sorted=False)
            for transform, lines in zip(solid.transforms, near, strict=True):
                if lines:
                    inverse, lines = np.linalg.inv(transform), np.array(lines)
                    a, b = (each[lines] @ inverse[:3, :3].T + inverse[:3, 3] for each in (starts, ends))
                    reached = scene.run(a.astype(np.float32), (b - a + 1e-9).astype(np.float32), query="DISTANCE")
                    count += (reached <= 1).sum()
        return count


@pytest.mark.slow
def test_for_ten_minutes_on_the_reef_fish_keep_out_of_rock_in_the_water_in_schools_and_in_their_habitats():
    pytest.importorskip("embreex")
    sim = world([ROV], world="reef", water=WATER, life={"fish": FISH}, dt=0.02)
    judge, species, half = EmbreeChecker(sim), sim.fish.species, lengths(sim) / 2
    start, up = sim.fish.position, np.array([0, 0, 100])
    assert judge.crossings(start, start + up, "terrain") == 0
    assert judge.crossings(start, start - up, "terrain") >= len(start)

    places, velocities, gaps = [], [], []
    for _ in range(20):
        moves = [sim.fish.position[None]]
        for _ in range(30):
            moves.append(track(sim, 1)[1:])
            places.append(now := sim.fish.position)
            velocities.append(sim.fish.velocity)
            gaps.append((sim.water.height(now[:, :2]) - now[:, 2] - half).min())
        moves = np.concatenate(moves)
        assert judge.crossings(moves[:-1].reshape(-1, 3), moves[1:].reshape(-1, 3)) == 0
        spokes = np.concatenate([axis * half[:, None] for axis in np.eye(3)])
        assert judge.crossings(np.tile(now, (3, 1)) - spokes, np.tile(now, (3, 1)) + spokes) == 0
    assert sim.time == pytest.approx(600) and min(gaps) > 0

    places, velocities, schools = np.array(places), np.array(velocities), core_of(sim).life._boids._school_of
    heights = sim.raycast(places[::5].reshape(-1, 3), [0, 0, -1]).reshape(-1, len(species))
    anemones = np.concatenate([each.bounds.mean(axis=1) for each in judge.solids if each.label == "anemone"])
    order = {
        name: np.mean([polarisation(velocities[:, schools == each]) for each in set(schools[species == name])])
        for name in FISH
    }
    low = {name: np.quantile(heights[:, species == name], [0.01, 0.5, 0.9]) for name in FISH}
    clownfish = places[:, species == "clownfish"]
    away = np.linalg.norm(clownfish - anemones[cKDTree(anemones).query(clownfish.mean(axis=0))[1]], axis=-1)
    still = (np.ptp(places.reshape(10, 60, -1, 3), axis=1).max(axis=-1) < 4 * half).mean()
    print(f"polarisation {order}\nheights {low}\nanemone {np.median(away)} {away.max()}\nstill {still} {min(gaps)}")
    assert order["fusilier"] > 0.9 and order["surgeonfish"] > 0.75 and order["parrotfish"] > 0.75
    assert low["fusilier"][0] > 1 and low["surgeonfish"][2] < 1.5 and low["parrotfish"][2] < 1.5
    assert away.max() < 1.2 and still < 0.005
