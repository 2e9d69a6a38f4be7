"""Teleporting a vehicle, and reading its state on the device."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.transform import Rotation

import halocline
from support.common import UNDAMPED, G, advance, alone, block, slab, world
from support.external_solver import coupled_sim, one_vehicle, steps

NAMES = ("position", "orientation", "linear_velocity", "angular_velocity")
OFF_CENTRE = block(center_of_mass=[0.05, -0.02, 0.03], center_of_buoyancy=[0.05, -0.02, 0.03], **UNDAMPED)
CUBE = block((0.2, 0.2, 0.2), **UNDAMPED)
IDEAL_IMU = {"name": "imu", "type": "imu", "noise": 0, "rate_hz": 20}


def state(vehicle):
    return {name: getattr(vehicle, name).copy() for name in NAMES}


@pytest.fixture(scope="module")
def three():
    return alone(OFF_CENTRE, position=(3000, -2000, -20), num_envs=3)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    values=arrays(float, (2, 3, 13), elements=st.floats(-5, 5)),
    names=st.sets(st.sampled_from(NAMES), min_size=1),
    envs=st.lists(st.integers(0, 2), min_size=1, unique=True),
)
def test_what_is_set_reads_back_and_the_rest_stays(three, values, names, envs):
    _, body = three
    first, second = (
        dict(zip(NAMES, (p, Rotation.from_rotvec(r[:, :3]).as_quat(), v, w), strict=True))
        for p, r, v, w in (np.split(each, [3, 7, 10], axis=1) for each in values)
    )
    body.set_state(**first)
    body.set_state(**{name: second[name][envs] for name in names}, envs=envs)
    for name in names:
        first[name][envs] = second[name][envs]
    for name, value in state(body).items():
        np.testing.assert_allclose(value, first[name], atol=1e-5 if "velocity" in name else 1e-11)
        np.testing.assert_allclose(body.as_warp(name).numpy(), first[name], atol=1e-5)


def test_a_body_that_is_set_spinning_about_its_origin_carries_its_centre_of_mass_straight_on():
    sim, body = alone(OFF_CENTRE | {"inertia": [0.1, 0.1, 0.1]})
    centre, rate = np.array(OFF_CENTRE["center_of_mass"]), np.array([0, 0, 2.0])
    body.set_state(position=[1, 2, -30], angular_velocity=rate)
    advance(sim, 1)
    turned = Rotation.from_rotvec(rate).apply(centre)
    assert body.position[0] == pytest.approx(np.array([1, 2, -30]) + centre + np.cross(rate, centre) - turned, abs=1e-4)


def test_a_body_teleported_to_just_above_the_bed_lands_on_it():
    """Far from the bed it has a large cached clearance, within which it would not look for the bed."""
    sim, body = alone(block(mass=30, **UNDAMPED), position=(0, 0, -2), props=[slab()])
    sim.step(4)
    body.set_state(position=[0, 0, -9.865])
    lowest = min(sim.step(4) or body.position[0, 2] for _ in range(100))
    assert lowest == pytest.approx(-10 + 0.125, abs=2e-3) and body.telemetry().collisions[0] == 1


def test_a_body_teleported_next_to_another_hits_it():
    sim = world([{"name": n, "model": CUBE, "position": [x, 0, -20]} for n, x in (("a", 0), ("b", 50))])
    sim.step(4)
    sim.vehicles["b"].set_state(position=[-0.3, 0, -20], linear_velocity=[1, 0, 0])
    advance(sim, 0.5)
    assert [each.linear_velocity[0, 0] for each in sim.vehicles.values()] == pytest.approx([0.5, 0.5], abs=0.03)


def test_a_body_lifted_off_the_bed_falls_as_one_that_never_touched_it():
    sim, body = alone(block(mass=30, **UNDAMPED), position=(0, 0, -9.87), props=[slab()])
    advance(sim, 1)
    body.set_state([0, 0, -3], [0, 0, 0, 1], [0, 0, 0], [0, 0, 0])
    advance(sim, 0.5)
    assert body.linear_velocity[0] == pytest.approx([0, 0, -G * 20 / 30 * 0.5], abs=1e-3)


@pytest.mark.parametrize("ticks", [0, 40, 47])
def test_sensors_show_the_new_state_at_once_and_an_imu_no_jump(ticks):
    sensors = [IDEAL_IMU | {"position": [0.5, 0, 0]}, {"name": "gauge", "type": "pressure", "noise": 0, "rate_hz": 1}]
    sim, body = alone(CUBE, sensors=sensors)
    sim.step(ticks)
    assert body.sensors["gauge"].read().depth[0] == pytest.approx(20, abs=1e-3)
    body.set_state([40, 0, -5], Rotation.from_euler("z", 2).as_quat(), [3, 0, 0], [0, 0, 1])
    assert body.sensors["gauge"].read().depth[0] == pytest.approx(5, abs=1e-3)
    for _ in range(12):
        reading = body.sensors["imu"].read()
        assert reading.angular_velocity[0] == pytest.approx([0, 0, 1], abs=1e-3)
        # The centripetal acceleration at 0.5 m, of which one sample may lack the part before the teleport.
        assert reading.linear_acceleration[0] == pytest.approx([-0.5, 0, G], abs=0.2 if ticks % 20 else 0.02)
        sim.step(5)


def test_a_docked_vehicle_stays_docked_at_its_new_pose_and_takes_no_velocity():
    sim, body = alone(block(mass=30), docked=True, num_envs=2)
    body.release([0])
    body.set_state(position=[1, 2, -3], linear_velocity=[0, 0, 0])
    with pytest.raises(halocline.InputError, match=r"docked in environment 1.*release\(\)"):
        body.set_state(linear_velocity=[1, 0, 0])
    advance(sim, 0.2)
    assert body.position[1].tolist() == pytest.approx([1, 2, -3], abs=1e-9) and body.position[0, 2] < -3.05


def test_a_diverged_vehicle_goes_on_once_its_state_is_set():
    sim, body = alone(CUBE, num_envs=2)
    body.apply_wrench([[0] * 6, [1e12, 0, 0, 0, 0, 0]])
    with pytest.raises(halocline.DivergenceError):
        sim.step(4), body.position
    body.apply_wrench([0] * 6)
    body.set_state(position=[0, 0, -9], envs=0)
    with pytest.raises(halocline.DivergenceError, match="environment 1"):
        sim.step(), body.position
    body.set_state(position=[0, 0, -9], linear_velocity=[1, 0, 0], envs=1)
    advance(sim, 1)
    assert body.position[1] == pytest.approx([1, 0, -9], abs=1e-3)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "at least one of position"),
        ({"position": [1, 2]}, r"position: expected shape \(3,\) or \(3, 3\), not \(2,\)"),
        ({"position": np.ones((3, 3)), "envs": [0, 1]}, r"or \(2, 3\)"),
        ({"position": [0, 0, np.nan]}, "finite"),
        ({"position": "here"}, "expected numbers"),
        ({"position": [5e6, 0, 0]}, "precision"),
        ({"position": [1, 1, 1], "orientation": [0, 0, 0, 0]}, "must not be zero"),
        ({"orientation": [0, 0, 1]}, r"orientation: expected shape \(4,\)"),
        ({"linear_velocity": [[0, 0, 0], [0, 0, 0], [2000, 0, 0]]}, r"under 1,000 m/s \(environment 2\)"),
        ({"angular_velocity": [0, 0, 900]}, "under 800 rad/s"),
        ({"position": [0, 0, 0], "envs": [3]}, "from 0 to 2"),
        ({"position": [0, 0, 0], "envs": [1, 1]}, "environment 1 more than once"),
    ],
)
def test_bad_state_is_refused_and_changes_nothing(three, keys, message):
    _, body = three
    before = state(body)
    with pytest.raises(halocline.InputError, match=message):
        body.set_state(**keys)
    np.testing.assert_equal(state(body), before)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_one_value_that_is_not_finite_is_found_in_a_large_batch(bad):
    _, body = alone(CUBE, num_envs=3000)
    body.set_state(position=(positions := np.ones((3000, 3))))
    positions[1234, 1] = bad
    with pytest.raises(halocline.InputError, match="finite"):
        body.set_state(position=positions)


def test_no_environments_is_no_change(three):
    _, body = three
    before = state(body)
    body.set_state(position=[0, 0, 0], envs=np.zeros(3, dtype=bool))
    np.testing.assert_equal(state(body), before)


def test_device_arrays_are_the_same_memory_from_step_to_step(three):
    sim, body = three
    body.set_state([0, 0, -20], [0, 0, 0, 1], [1, 0, 0], [0, 0, 0])
    first = body.as_warp("position")
    advance(sim, 0.5)
    assert body.as_warp("position").ptr == first.ptr and first.numpy()[:, 0] == pytest.approx([0.5] * 3, abs=1e-4)
    with pytest.raises(halocline.InputError, match='Did you mean "linear_velocity"'):
        body.as_warp("lin_velocity")


@pytest.mark.parametrize("before", [0, 7])
def test_set_state_moves_the_body_of_an_external_solver(before):
    sim, _ = coupled_sim({"vehicles": one_vehicle(CUBE, sensors=[IDEAL_IMU])})
    body = sim.vehicles["v"]
    steps(sim, before)
    body.set_state([5, 0, -10], linear_velocity=[1, 0, -1])
    assert body.position[0] == pytest.approx([5, 0, -10])
    for _ in range(50):
        steps(sim, 1)
        assert body.sensors["imu"].read().linear_acceleration[0] == pytest.approx([0, 0, G], abs=0.01)
    assert body.position[0] == pytest.approx([5.5, 0, -10.5], abs=1e-3)
    with pytest.raises(halocline.HaloclineError, match="set_state"):
        sim.snapshot()


def test_an_external_solver_holds_a_docked_vehicle_at_its_new_pose():
    sim, _ = coupled_sim({"vehicles": one_vehicle(block(mass=30), docked=True)})
    steps(sim, 3)
    sim.vehicles["v"].set_state([5, 0, -10])
    steps(sim, 50)
    assert sim.vehicles["v"].position[0] == pytest.approx([5, 0, -10], abs=1e-3)
