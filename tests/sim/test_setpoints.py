"""Wrench, velocity and pose commands."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from halocline import InputError
from halocline._autonomy.control.setpoint_tracking import Tracker
from halocline._autonomy.types import NavState
from halocline._sim.vehicle import handle_of
from halocline._sim.vehicle_params import make_vehicle_params
from support.common import UNDAMPED, G, advance, alone, block, rotation, world
from support.external_solver import coupled_sim, one_vehicle, steps
from support.navigation import scene

MASS = np.array([64, 64, 64, 3, 4, 5.0])
ADDED = np.array([10, 20, 30, 1, 2, 1.5])
# A pair of thrusters along each axis, set apart along the next.
PAIRS = [(side * 0.3 * np.eye(3)[(axis + 1) % 3], np.eye(3)[axis]) for axis in range(3) for side in (1, -1)]
CUBE = block((0.4, 0.4, 0.4), inertia=MASS[3:], added_mass=ADDED, **UNDAMPED)
CUBE["thrusters"] = [{"position": position, "direction": direction} for position, direction in PAIRS]
FLEET = ["rov", "remus100", "blueboat", "launch", "quadcopter", "rover"]
TWIST = np.array([0.6, 0.1, 0.2, 0, 0, -0.15])


def fleet(kind, **keys):
    sim = scene(kind, vehicle={"sensors": [], **keys.pop("vehicle", {})}, **keys)
    return sim, sim.vehicles["v"]


def twist_of(vehicle):
    to_body = Rotation.from_quat(vehicle.orientation).inv()
    return np.hstack([to_body.apply(vehicle.linear_velocity), to_body.apply(vehicle.angular_velocity)])


def state_of(vehicle):
    return np.hstack([vehicle.position, vehicle.orientation, vehicle.commands])


def wrench_given(sim, vehicle, wrench):
    """The wrench on a CUBE, from its acceleration out of rest once the thrusters have spun up."""
    sim.reset()
    vehicle.command_wrench(wrench)
    advance(sim, 1.5)
    vehicle.set_state(position=[0, 0, -20], linear_velocity=[0, 0, 0], angular_velocity=[0, 0, 0])
    sim.step()
    return twist_of(vehicle) / sim.dt * (MASS + ADDED)


@pytest.fixture(scope="module")
def cube():
    return alone(CUBE, sensors=[])


def test_a_wrench_gives_each_environment_the_acceleration_of_newton_s_law():
    wrenches = np.vstack([np.diag([30, -20, 25, 4, -3, 5]), [10, -15, 12, -2, 1, 3]])
    sim, vehicle = alone(CUBE, sensors=[], num_envs=7)
    assert wrench_given(sim, vehicle, wrenches) == pytest.approx(wrenches, abs=0.1)


DIRECTIONS = st.tuples(*[st.floats(-1, 1)] * 3).map(np.array).filter(lambda each: np.linalg.norm(each) > 0.1)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(force=DIRECTIONS, torque=DIRECTIONS)
def test_too_much_force_keeps_its_direction_and_leaves_the_torque_whole(cube, force, torque):
    (wrench,) = wrench_given(*cube, [*(1e4 * force), *(3 * torque)])
    assert np.linalg.norm(wrench[:3]) > 50
    assert wrench[:3] / np.linalg.norm(wrench[:3]) == pytest.approx(force / np.linalg.norm(force), abs=0.01)
    assert wrench[3:] == pytest.approx(3 * torque, abs=0.1)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(torque=DIRECTIONS)
def test_too_much_torque_keeps_its_direction_and_makes_no_force(cube, torque):
    (wrench,) = wrench_given(*cube, [0, 0, 0, *(1e4 * torque)])
    assert np.linalg.norm(wrench[3:]) > 15
    assert wrench[3:] / np.linalg.norm(wrench[3:]) == pytest.approx(torque / np.linalg.norm(torque), abs=0.01)
    assert wrench[:3] == pytest.approx(0, abs=0.5)


def test_a_multirotor_climbs_at_its_lift_over_its_mass_less_gravity():
    sim, vehicle = fleet("hexacopter", vehicle={"position": [0, 0, 50], "on_bed": False})
    vehicle.command_wrench([0, 0, 6 * 1.5 * G, 0, 0, 0])
    advance(sim, 1)
    vehicle.set_state(linear_velocity=[0, 0, 0])
    sim.step()
    assert vehicle.linear_velocity[0] / sim.dt == pytest.approx([0, 0, 0.5 * G], abs=0.05)


@pytest.mark.parametrize("kind", ["remus100", "blueboat", "rover"])
def test_a_forward_force_drives_each_of_the_fleet_straight_ahead(kind):
    sim, vehicle = fleet(kind)
    vehicle.command_wrench([30, 0, 0, 0, 0, 0])
    advance(sim, 1)
    assert vehicle.linear_velocity[0, 0] > 0.2 and abs(vehicle.linear_velocity[0, 1]) < 0.01


def test_an_rov_holds_each_environment_s_velocity_over_ground_in_a_current():
    twists = np.array([[0, 0, 0, 0, 0, 0], [0.4, 0, 0, 0, 0, 0], [-0.1, 0.2, -0.15, 0, 0, 0], [0, 0, 0.1, 0, 0, 0.05]])
    sim, rov = alone("bluerov2-heavy", rpy_deg=(0, 0, 60), sensors=[], num_envs=4, water={"current": [0.25, -0.1, 0]})
    rov.command_velocity(twists)
    advance(sim, 30)
    assert twist_of(rov) == pytest.approx(twists, abs=0.01)
    assert np.abs(rov.commands[0]).max() > 0.1


@pytest.mark.parametrize(("kind", "climb"), [("remus100", -0.2), ("blueboat", 0), ("quadcopter", 0.5), ("rover", 0)])
def test_each_of_the_fleet_holds_each_environment_s_speed_climb_and_turn(kind, climb):
    sim, vehicle = fleet(kind, num_envs=2)
    vehicle.command_velocity([[1.2, 0, climb, 0, 0, -0.15], [1.1, 0, climb, 0, 0, 0.1]])
    advance(sim, 10)
    velocity = vehicle.linear_velocity
    held = np.column_stack([np.linalg.norm(velocity[:, :2], axis=1), velocity[:, 2], vehicle.angular_velocity[:, 2]])
    assert held == pytest.approx(np.array([[1.2, climb, -0.15], [1.1, climb, 0.1]]), abs=0.05)


def test_an_rov_far_from_the_origin_holds_each_environment_s_pose_in_a_current():
    start, turns = np.array([5e5, 4e6, -20]), Rotation.from_euler("xyz", [[0, 0, 170], [20, -15, -60]], degrees=True)
    sim, rov = alone("bluerov2-heavy", start, sensors=[], num_envs=2, water={"current": [0.2, 0, 0]})
    goals = start + np.array([[2, 1, -1], [-1, 0, 1]])
    rov.command_pose(goals, -3 * turns.as_quat())
    advance(sim, 25)
    assert np.abs(rov.position - goals).max() < 0.01
    assert (Rotation.from_quat(rov.orientation).inv() * turns).magnitude().max() < 0.01


@pytest.mark.parametrize(
    ("kind", "goal", "near"),
    [
        ("remus100", [15, 5, -5], 3.5),
        ("blueboat", [3, 2, 0], 1),
        ("quadcopter", [-3, 2, 3], 0.1),
        ("rover", [-1, 2, 1.06], 0.3),
    ],
)
def test_each_of_the_fleet_goes_to_a_position_and_turns_to_a_yaw_if_it_can_pivot(kind, goal, near):
    sim, vehicle = fleet(kind)
    vehicle.command_pose(goal, yaw=0.5)
    advance(sim, 12)
    assert np.linalg.norm(vehicle.position[0] - goal) < near
    assert kind == "remus100" or rotation(vehicle).as_rotvec() == pytest.approx([0, 0, 0.5], abs=0.15)


def test_a_pose_with_no_orientation_keeps_the_heading_that_it_began_with():
    sim, rov = alone("bluerov2-heavy", rpy_deg=(10, 0, 40), sensors=[])
    rov.apply_wrench([0, 0, 0, 0, 0, 2])
    for _ in range(500):
        rov.command_pose([0, 1, -20])
        sim.step(8)
    assert rotation(rov).as_euler("xyz", degrees=True) == pytest.approx([0, 0, 40], abs=1)


@pytest.mark.parametrize("kind", FLEET)
def test_neither_batching_the_steps_nor_repeating_the_command_changes_the_result(kind):
    (sim, vehicle), ends = fleet(kind, dt=0.003), []
    for batch, repeat in ((210, False), (1, False), (3, True), (7, True)):
        sim.reset()
        for count in range(210 // batch):
            if repeat or not count:
                vehicle.command_velocity(TWIST)
            sim.step(batch)
        ends.append(state_of(vehicle))
    assert np.abs(vehicle.commands).max() > 0.05 and all(np.array_equal(each, ends[0]) for each in ends)


@pytest.mark.parametrize(("dt", "period"), [(0.0025, 8), (0.003, 7), (0.05, 1)])
def test_the_controller_updates_every_20_ms_rounded_up_to_whole_steps(dt, period):
    sim, rov = alone("bluerov2-heavy", sensors=[], dt=dt)
    sim.step(3)
    rov.command_velocity([0.1, 0, 0, 0, 0, 0])
    commands = [rov.commands, *(sim.step() or rov.commands for _ in range(30))]
    assert np.flatnonzero(np.diff(commands, axis=0).any(axis=(1, 2))).tolist() == list(range(0, 30, period))


@pytest.mark.parametrize("kind", FLEET)
def test_an_environment_of_a_large_batch_moves_as_it_would_alone(kind):
    twists = TWIST * np.linspace(0.2, 1.5, 70)[:, None]
    (batch, many), (single, one) = fleet(kind, num_envs=70), fleet(kind)
    many.command_velocity(twists)
    one.command_velocity(twists[61])
    batch.step(100), single.step(100)
    assert np.array_equal(state_of(many)[61], state_of(one)[0])


@pytest.mark.parametrize("kind", FLEET)
def test_the_tracker_for_a_real_vehicle_gives_the_simulator_s_commands(kind):
    sim, vehicle = fleet(kind)
    tracker, goal, turn = Tracker(make_vehicle_params(handle_of(vehicle).body)), [4, 3, 2], Rotation.identity()
    for mode in ("velocity", "pose"):
        tracker.reset()
        for _ in range(20):
            state = NavState(vehicle.position[0], rotation(vehicle).as_matrix(), *np.split(twist_of(vehicle)[0], 2))
            if mode == "pose":
                expected = tracker.track_pose(np.array(goal), turn.as_matrix(), state, 0.02)
                vehicle.command_pose(goal, turn.as_quat())
            else:
                expected = tracker.track_twist(TWIST, state, 0.02)
                vehicle.command_velocity(TWIST)
            sim.step(2)
            assert vehicle.commands[0] == pytest.approx(expected.clip(-1, 1), abs=1e-5)


def test_a_later_command_replaces_the_earlier_and_leaves_other_vehicles_alone():
    rovs = [
        {"name": name, "model": "bluerov2", "position": [0, y, -20], "sensors": []} for name, y in (("a", 0), ("b", 5))
    ]
    sim = world(rovs)
    first, second = sim.vehicles.values()
    first.command_velocity([0.3, 0, 0, 0, 0, 0])
    second.command_pose([0, 9, -20], yaw=np.pi / 3)
    assert second.setpoint.orientation[0] == pytest.approx([0, 0, 0.5, 0.75**0.5])
    advance(sim, 1)
    second.command_wrench([0, 0, 10, 0, 0, 0])
    held = second.commands
    advance(sim, 1)
    assert np.array_equal(second.commands, held) and not held[0, :4].round(6).any() and held[0, 4:].all()
    assert second.setpoint.mode == ["wrench"] and np.isnan(second.setpoint.position).all()
    second.command_velocity(TWIST)
    advance(sim, 0.1)
    second.command([2, 0, 0, 0, 0, 0])
    advance(sim, 5)
    assert second.commands.tolist() == [[1, 0, 0, 0, 0, 0]] and second.setpoint.mode == ["actuators"]
    assert first.setpoint.twist[0, 0] == 0.3 and twist_of(first)[0, 0] == pytest.approx(0.3, abs=0.02)


def test_a_docked_vehicle_does_not_wind_up():
    sim, rov = alone("bluerov2-heavy", sensors=[], docked=True)
    first = []
    for wait in (0, 10):
        sim.reset()
        rov.command_velocity(TWIST)
        advance(sim, wait)
        assert not rov.commands.any()
        rov.release()
        sim.step()
        first.append(rov.commands)
    assert first[0].any() and np.array_equal(*first)


@pytest.mark.parametrize("kind", FLEET)
def test_a_snapshot_resumes_the_controller_exactly_in_every_environment_of_another_simulation(kind):
    (sim, vehicle), (other, copies) = fleet(kind, dt=0.005), fleet(kind, dt=0.005, num_envs=3)
    idle = sim.snapshot()
    vehicle.command_velocity(TWIST)
    sim.step(203)
    saved = sim.snapshot()
    sim.step(100)
    expected = state_of(vehicle)
    vehicle.command_pose([1, 2, 3])
    sim.step(9)
    for each, resumed in ((sim, vehicle), (other, copies)):
        each.restore(saved)
        each.step(100)
        assert (state_of(resumed) == expected).all() and (resumed.setpoint.twist == TWIST).all()
    sim.restore(idle)
    sim.step(20)
    assert not vehicle.commands.any() and vehicle.setpoint.mode == ["actuators"]


def test_a_reset_clears_the_setpoint_and_the_integrators_of_only_its_environments():
    (sim, rov), (unbroken, reference) = (alone("bluerov2-heavy", sensors=[], num_envs=2) for _ in range(2))
    rov.command_velocity(TWIST), reference.command_velocity(TWIST)
    sim.step(203), unbroken.step(100)
    early = state_of(reference)[0]
    sim.reset([0])
    assert rov.setpoint.mode.tolist() == ["actuators", "velocity"] and not rov.commands[0].any()
    rov.command_velocity(TWIST)
    sim.step(100), unbroken.step(203)
    assert np.array_equal(state_of(rov), [early, state_of(reference)[1]])


def test_set_state_keeps_the_setpoint_and_an_rov_does_not_turn_back():
    sim, rov = alone("bluerov2-heavy", sensors=[])
    rov.command_velocity([0.3, 0, 0, 0, 0, 0])
    advance(sim, 2)
    rov.set_state(orientation=Rotation.from_euler("z", 90, degrees=True).as_quat(), linear_velocity=[0, 0.3, 0])
    advance(sim, 6)
    assert rov.linear_velocity[0] == pytest.approx([0, 0.3, 0], abs=0.01)


def test_a_velocity_is_held_under_an_external_solver():
    sim, _ = coupled_sim({"vehicles": one_vehicle(CUBE | {"linear_damping": [20] * 3 + [2] * 3})})
    steps(sim, 5)
    sim.vehicles["v"].command_velocity([0.3, -0.1, 0.1, 0, 0, 0])
    steps(sim, 700)
    assert sim._view.velocity[0] == pytest.approx([0.3, -0.1, 0.1], abs=0.01)


def test_a_vehicle_with_no_actuators_stays_where_it_is():
    sim = world([{"name": "v", "model": block(), "position": [0, 0, -20]}], num_envs=2)
    vehicle = sim.vehicles["v"]
    for command, values in (("wrench", TWIST), ("velocity", TWIST), ("pose", [1, 2, 3])):
        getattr(vehicle, f"command_{command}")(values)
        sim.step(20)
    assert Tracker(make_vehicle_params(handle_of(vehicle).body)).allocate(TWIST).shape == (0,)
    assert vehicle.commands.shape == (2, 0) and vehicle.linear_velocity == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("kind", FLEET)
def test_an_enormous_setpoint_only_saturates_the_actuators(kind):
    sim, vehicle = fleet(kind)
    for command, width in (("wrench", 6), ("velocity", 6), ("pose", 3)):
        getattr(vehicle, f"command_{command}")(np.full(width, 1e100))
        sim.step(10)
        assert np.isfinite(state_of(vehicle)).all() and vehicle.commands.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda v: v.command_wrench([1, 2, 3]), r"command_wrench: expected shape \(6,\)"),
        (lambda v: v.command_velocity([np.nan] * 6), "command_velocity: every value must be a finite"),
        (lambda v: v.command_velocity(np.ones((2, 6))), r"not \(2, 6\)"),
        (lambda v: v.command_pose([1, 2], yaw=1), "position: expected shape"),
        (lambda v: v.command_pose([1, 2, 3], [0, 0, 0, 0]), "not zero"),
        (lambda v: v.command_pose([1, 2, 3], 0.5), "orientation: expected shape"),
        (lambda v: v.command_pose([1, 2, 3], [0, 0, 0, 1], yaw=1), "not both"),
        (lambda v: v.command_pose([1, 2, 3], yaw=[1, 2]), "yaw: expected one number"),
    ],
)
def test_a_bad_setpoint_is_refused_and_changes_nothing(cube, call, message):
    _, vehicle = cube
    vehicle.command_pose([4, 5, -6], yaw=0)
    with pytest.raises(InputError, match=message):
        call(vehicle)
    held = vehicle.setpoint
    assert (held.position.tolist(), held.orientation.tolist()) == ([[4, 5, -6]], [[0, 0, 0, 1]])
