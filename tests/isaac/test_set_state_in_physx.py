"""A script's set_state and set_parameters reach real PhysX."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from stages import G, advance, cube, join, load, make_float, play, scenario, start, trace

import halocline

CUBE = {"hull": {"box": [0.2, 0.2, 0.25]}, "mass": 10, "inertia": [0.1] * 3, "linear_damping": [0] * 6}
CUBE |= {"added_mass": [10] * 3 + [0.1] * 3, "center_of_mass": [0.05, 0, 0], "center_of_buoyancy": [0.05, 0, 0]}


@pytest.fixture
def profile():
    return "6.0"


@pytest.fixture
def sim(kit, tmp_path):
    imu = {"name": "imu", "type": "imu", "noise": 0, "position": CUBE["center_of_mass"]}
    vehicles = [{"name": n, "model": CUBE, "position": [0, y, -20], "sensors": [imu]} for n, y in (("a", 0), ("b", 9))]
    load(bench := start(kit), tmp_path, scenario(*vehicles))
    return play(kit, bench)


def test_a_teleported_vehicle_coasts_from_its_new_state_and_its_imu_feels_nothing(kit, sim):
    vehicle, turn = sim.vehicles["b"], Rotation.from_euler("z", 90, degrees=True)
    advance(kit, 0.1)
    vehicle.set_state([5, 0, -10], turn.as_quat(), [1, 0, -0.5], [0, 0, 1])
    felt = trace(kit, 1, lambda: vehicle.sensors["imu"].read().linear_acceleration[0])
    centre = turn.apply(CUBE["center_of_mass"])
    end = np.array([6, 0, -10.5]) + centre + np.cross([0, 0, 1], centre) - Rotation.from_euler("z", 1).apply(centre)
    assert kit.pose("/World/Vehicles/B")[:3] == pytest.approx(end, abs=5e-3)
    assert kit.pose("/World/Vehicles/A")[:3] == pytest.approx([0, 0, -20], abs=1e-3)
    assert np.abs(felt - [0, 0, G]).max() < 0.05


def test_a_vehicle_sinks_by_its_new_mass(kit, sim):
    sim.vehicles["b"].set_parameters(mass=20)
    advance(kit, 1)
    assert sim.vehicles["b"].linear_velocity[0] == pytest.approx([0, 0, -10 * G / 30], abs=0.02)


def test_a_link_cannot_be_teleported_away_from_its_joint(kit):
    links = [cube(kit.stage, f"/World/Link{n}", (n, 0, -20), (0.5, 0.5, 0.5), mass=125) for n in range(2)]
    join(kit.stage, "/World/Joint", *links, (0.5, 0, -20))
    make_float(kit, bench := start(kit), *links)
    with pytest.raises(halocline.InputError, match="has joints"):
        next(iter(play(kit, bench).vehicles.values())).set_state([0, 0, -5])
