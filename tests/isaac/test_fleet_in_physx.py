"""The fleet, moved by real PhysX."""

import numpy as np
import pytest
from stages import advance, load, play, scenario, start

import halocline
from halocline._sim.simulation import core_of

GROUND = {"name": "ground", "model": "box", "position": [0, 0, 0.5], "size": [20, 20, 1]}


@pytest.fixture
def profile():
    return "6.0"


def test_each_goes_where_it_goes_headless(kit, tmp_path):
    starts = {"remus100": [0, 0, -9], "blueboat": [30, 0, 0], "quadcopter": [0, 0, 20], "rover": [0, 0, 1.06]}
    commands = {"remus100": [1, 0.5, 0], "blueboat": [0.8, 0.5], "quadcopter": [0.82] * 4, "rover": [0.4, 0.6]}
    vehicles = [{"name": name, "model": name, "position": at, "sensors": []} for name, at in starts.items()]
    document = scenario(*vehicles, props=[GROUND], dt=0.005, water={"density": 1026}, wind={"speed": 1})
    load(bench := start(kit), tmp_path, document)
    coupled, headless = play(kit, bench), halocline.load(document)
    for sim in (coupled, headless):
        for name, command in commands.items():
            sim.vehicles[name].command(command)
    advance(kit, 3)
    headless.step(round(coupled.time / headless.dt))
    for name, at in starts.items():
        ours, theirs = headless.vehicles[name].position[0], coupled.vehicles[name].position[0]
        assert np.linalg.norm(ours - theirs) < 0.03 * np.linalg.norm(ours - at) > 0.03, name
        assert coupled.vehicles[name].telemetry().collisions[0] == 0


def test_the_quadcopter_rides_on_the_boat_with_no_collision(kit, tmp_path):
    boat = {"name": "boat", "model": "blueboat", "position": [0, 0, 0], "sensors": []}
    quad = {"name": "quad", "model": "quadcopter", "position": [0, 0, 0.45], "sensors": []}
    load(bench := start(kit), tmp_path, scenario(boat, quad, dt=0.005))
    sim = play(kit, bench)
    boat, quad = sim.vehicles.values()
    boat.command([0.4, 0.4])
    advance(kit, 3)
    assert boat.position[0, 0] > 1
    assert quad.position[0] - boat.position[0] == pytest.approx([0, 0, 0.427], abs=0.03)
    assert core_of(sim).engine.body_contact_ticks.pull()[0, 1, 0] > 0
    assert boat.telemetry().collisions[0] == quad.telemetry().collisions[0] == 0
