import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from support.common import UNDAMPED, G, advance, alone, block, period, record, rotation, uneven_box, wigley

BARGE = (4.0, 2.0, 1.0)


def hull_file(mesh, folder):
    mesh.export(folder / "hull.stl")
    return str(folder / "hull.stl")


@settings(max_examples=6)
@given(
    seed=st.integers(0, 10**6),
    mass=st.floats(1000, 7000),
    density=st.sampled_from([1000, 1025]),
    level=st.floats(-60, 60),
)
def test_box_floats_at_the_draft_archimedes_gives(tmp_path, seed, mass, density, level):
    model = {"hull": hull_file(uneven_box(BARGE, seed), tmp_path), "mass": mass}
    sim, barge = alone(model, (0, 0, level + 0.1), water={"density": density, "level": level})
    advance(sim, 40)
    assert level + 0.5 - barge.position[0, 2] == pytest.approx(mass / (density * 8), rel=1e-3)


@pytest.mark.parametrize("splits", [0, 7, 200])
def test_heel_under_a_moment_gives_the_metacentric_height(tmp_path, splits):
    mass, draft, moment = 3000, 0.375, 300.0
    model = {"hull": hull_file(uneven_box(BARGE, 3, splits), tmp_path), "mass": mass, "center_of_mass": [0, 0, 0.1]}
    sim, barge = alone(model, (0, 0, 0.5 - draft))
    barge.apply_wrench([0, 0, 0, moment, 0, 0])
    advance(sim, 60)
    heel, bm = rotation(barge).as_euler("xyz")[0], 2**2 / (12 * draft)
    # The wall-sided formula: GZ = (GM + BM tan^2 / 2) sin.
    measured = moment / (mass * G * np.sin(heel)) - bm * np.tan(heel) ** 2 / 2
    assert measured == pytest.approx(draft / 2 + bm - 0.6, rel=1e-3)


def test_wigley_hull_floats_on_its_design_waterline(tmp_path):
    model = {"hull": hull_file(wigley(), tmp_path), "mass": 1000 * 4 / 9 * 6.25, "center_of_mass": [0, 0, -0.35]}
    sim, ship = alone(model, (0, 0, 0.02), dt=0.02)
    advance(sim, 25)
    waterplane = 2 / 3 * 10
    assert abs(ship.position[0, 2]) * waterplane < 5e-3 * 4 / 9 * 6.25


@pytest.mark.parametrize("damping", [UNDAMPED, {}], ids=["undamped", "triangle drag"])
@pytest.mark.parametrize("added", [0, 4000])
def test_heave_period(damping, added):
    sim, barge = alone(block(BARGE, 3000, added_mass=[0, 0, added, 0, 0, 0], **damping), (0, 0, 0.125 + 0.01))
    times, z = record(sim, 9, lambda: barge.position[0, 2] - 0.125, every=4)
    assert period(times, z) == pytest.approx(2 * np.pi * np.sqrt((3000 + added) / (1000 * G * 8)), rel=0.02)


@pytest.mark.parametrize("damping", [UNDAMPED, {}], ids=["undamped", "triangle drag"])
def test_roll_period(damping):
    model = block(BARGE, 3000, inertia=[1500, 4500, 5000], added_mass=[0, 0, 0, 500, 0, 0], **damping)
    sim, barge = alone(model, (0, 0, 0.125), (2, 0, 0))
    times, roll = record(sim, 10, lambda: rotation(barge).as_euler("xyz")[0], every=4)
    gm = 0.375 / 2 + 2**2 / (12 * 0.375) - 0.5
    assert period(times, roll) == pytest.approx(2 * np.pi * np.sqrt(2000 / (3000 * G * gm)), rel=0.02)


def test_an_undamped_float_neither_gains_nor_loses_energy():
    sim, barge = alone(block(BARGE, 3000, **UNDAMPED), (0, 0, 0.225))
    advance(sim, 120)
    assert np.abs(record(sim, 3, lambda: barge.position[0, 2] - 0.125)[1]).max() == pytest.approx(0.1, rel=2e-3)


@pytest.mark.parametrize(("height", "capsizes"), [(0.45, False), (0.9, True)])
def test_a_body_capsizes_when_its_weight_is_above_the_metacentre(height, capsizes):
    # The metacentre is 0.576 m above the middle.
    sim, barge = alone(block(BARGE, 3000, center_of_mass=[0, 0, height]), (0, 0, 0.125), (1, 0, 0))
    advance(sim, 60)
    assert rotation(barge).as_matrix()[2, 2] == pytest.approx(-1 if capsizes else 1, abs=1e-3)


@pytest.mark.parametrize("damping", [UNDAMPED, {}], ids=["undamped", "triangle drag"])
def test_an_unevenly_meshed_hull_does_not_drift_in_ten_minutes(tmp_path, damping):
    box = uneven_box(BARGE, 5, 12)
    lopsided = trimesh.Trimesh(*trimesh.remesh.subdivide(box.vertices, box.faces, [0, 1, 2, 20]))
    sim, barge = alone({"hull": hull_file(lopsided, tmp_path), "mass": 3000, **damping}, (30, -7, 0.125), (0, 0, 37))
    start = rotation(barge)
    advance(sim, 600)
    assert np.linalg.norm(barge.position[0] - (30, -7, 0.125)) < 1e-3
    assert np.degrees((start.inv() * rotation(barge)).magnitude()) < 0.1


def test_buoyancy_is_continuous_as_a_hull_submerges():
    """Near the surface it is summed over triangles, and deeper it is known in closed form."""
    model = block((1, 0.5, 0.4), 150, center_of_mass=[0.1, 0, 0], inertia=[5, 14, 15], **UNDAMPED)
    rates = []
    for z in (-0.45, -50):
        sim, body = alone(model, (0, 0, z), (20, 10, 0))
        sim.step()
        rates.append(np.hstack([body.linear_velocity, body.angular_velocity]))
    assert rates[0] == pytest.approx(rates[1], rel=1e-4, abs=1e-7)


def test_a_very_light_hull_dropped_on_the_water_settles():
    sim, boat = alone(block((0.3, 0.2, 0.1), 0.15), (0, 0, 0.3), (5, 0, 0))
    advance(sim, 20)
    assert 0.05 - boat.position[0, 2] == pytest.approx(0.0025, rel=0.01)
