"""Teleoperation, setpoint tracking, and a bridge's control of a run."""

import numpy as np
import pytest

from halocline._autonomy.control.setpoint_tracking import make_tracker
from halocline._autonomy.types import NavState
from halocline._bridges.base import Bridge
from halocline._runner.run import Run
from halocline._sim.vehicle import handle_of
from halocline._sim.vehicle_params import make_vehicle_params
from support.common import block, rotation, slab, world
from support.navigation import scene

SENSORS = [{"name": kind, "type": kind} for kind in ("imu", "compass", "pressure")]


def rov(**keys):
    return {
        "name": "v",
        "model": "bluerov2-heavy",
        "position": [0, 0, -8],
        "pilot": "teleop",
        "sensors": SENSORS,
    } | keys


def flown(sticks, seconds, **keys):
    sim = world([rov(rpy_deg=[0, 0, 40], **keys)], dt=0.005)
    run = Run(sim, seconds)
    run.pilot_of("v").steer(sticks)
    run.play(None)
    return sim.vehicles["v"]


@pytest.mark.parametrize("axis", range(6))
def test_each_stick_moves_its_own_axis(axis):
    vehicle = flown(-0.6 * np.eye(6)[axis], 1.5)
    twist = np.concatenate(rotation(vehicle).inv().apply([vehicle.linear_velocity[0], vehicle.angular_velocity[0]]))
    assert twist[axis] < -0.2 and np.abs(np.delete(twist, axis)).max() < 0.4 * -twist[axis]


def test_teleop_attitude_hold_stays_level_at_full_ahead_where_raw_thrust_would_loop():
    vehicle = flown([1, 0, 0, 0, 0, 0], 6)
    assert rotation(vehicle).as_euler("xyz", degrees=True) == pytest.approx([0, 0, 40], abs=8)
    assert np.linalg.norm(vehicle.linear_velocity) > 0.6


@pytest.mark.parametrize(("east", "score"), [(0.3, 100), (0.7, 0)])
def test_a_teleop_mark_is_of_the_solid_below(east, score):
    spot = {"name": "spot", "model": "box", "position": [0, 0, -10], "size": [0.02, 0.02, 0.02]}
    sim = world([rov(position=[east, 0, -8])], props=[slab(), spot], tasks=[{"type": "mark", "prop": "spot"}])
    run = Run(sim)
    assert f"{east:.2f} m" in run.mark("v") and "nothing left" in run.mark("v")
    assert run.progress().score == score


def test_a_bridge_can_pause_step_and_restart_a_run():
    class Script(Bridge):
        name, period = "script", 0.02

        def open(self, host):
            self.host, self.seen = host, []
            self.acts = [lambda: host.advance(3), lambda: host.advance(7), host.restart, lambda: host.pause(False)]

        def exchange(self):
            if self.acts and (self.host.paused or not self.seen):
                self.seen.append(round(self.host.sim.time / self.host.sim.dt))
                self.acts.pop(0)()

    script = Script()
    run = Run(world([rov()]), 0.1, bridges=[script])
    with run.connected():
        run.play(None)
    assert script.seen == [0, 3, 10, 0] and run.sim.time == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("kind", "climbs", "sways"), [("remus100", 1, 0), ("blueboat", 0, 0), ("quadcopter", 1, 1), ("rover", 0, 0)]
)
@pytest.mark.parametrize("without", [(), ("imu",)])
def test_sticks_drive_each_of_the_fleet_on_its_actuated_axes(kind, climbs, sways, without):
    sim = scene(kind, without=["lidar", *without], vehicle={"pilot": "teleop"})
    run, vehicle = Run(sim, 1 if without else 4), sim.vehicles["v"]
    run.pilot_of("v").steer([0.5, 0.3, 0.6, 1, 1, 0.5])
    run.play(None)
    assert vehicle.angular_velocity[0, 2] > 0.01
    if not without:
        roll, _, yaw = rotation(vehicle).as_euler("xyz")
        ahead, left = vehicle.linear_velocity[0, :2] @ [[np.cos(yaw), -np.sin(yaw)], [np.sin(yaw), np.cos(yaw)]]
        assert (
            ahead > 0.8
            and (left > 0.3) == sways
            and (vehicle.linear_velocity[0, 2] > 0.1) == climbs
            and abs(roll) < 0.4
        )


def track_setpoint(kind, seconds, order):
    sim = scene(kind, vehicle={"sensors": []})
    vehicle, follower = sim.vehicles["v"], make_tracker(make_vehicle_params(handle_of(sim.vehicles["v"]).body))
    for _ in range(round(seconds / 0.02)):
        turn = rotation(vehicle).as_matrix()
        rates_b = vehicle.linear_velocity[0] @ turn, vehicle.angular_velocity[0] @ turn
        vehicle.command(order(follower, NavState(vehicle.position[0], turn, *rates_b)))
        sim.step(2)
    return vehicle


@pytest.mark.parametrize(("kind", "climb"), [("remus100", -0.2), ("blueboat", 0), ("quadcopter", 0.5), ("rover", 0)])
def test_pid_control_holds_a_velocity_setpoint_for_each_of_the_fleet(kind, climb):
    twist = np.array([1.2, 0, climb, 0, 0, -0.15])
    vehicle = track_setpoint(kind, 10, lambda follower, motion: follower.track_twist(twist, motion, 0.02))
    held = np.linalg.norm(vehicle.linear_velocity[0, :2]), vehicle.linear_velocity[0, 2], vehicle.angular_velocity[0, 2]
    assert held == pytest.approx([1.2, climb, -0.15], abs=0.05)


@pytest.mark.parametrize(
    ("kind", "goal", "near"),
    [
        ("remus100", [15, 5, -5], 3.5),
        ("blueboat", [3, 2, 0], 1),
        ("quadcopter", [-3, 2, 3], 0.1),
        ("rover", [-1, 2, 1.06], 0.3),
    ],
)
@pytest.mark.slow
def test_pid_control_takes_each_of_the_fleet_to_a_pose_setpoint(kind, goal, near):
    vehicle = track_setpoint(
        kind, 12, lambda follower, motion: follower.track_pose(np.array(goal), np.eye(3), motion, 0.02)
    )
    assert np.linalg.norm(vehicle.position[0] - goal) < near
    assert kind == "remus100" or rotation(vehicle).magnitude() < 0.15


@pytest.mark.parametrize(("kind", "axis"), [("remus100", 0), ("blueboat", 0), ("quadcopter", 2), ("rover", 0)])
def test_thrust_allocation_moves_each_of_the_fleet_along_a_commanded_wrench(kind, axis):
    vehicle = track_setpoint(kind, 1, lambda follower, _: follower.allocate(30 * np.eye(6)[axis]))
    assert vehicle.linear_velocity[0, axis] > 0.2


def test_a_vehicle_with_no_actuators_ignores_its_setpoints():
    follower = make_tracker(make_vehicle_params(handle_of(world([rov(model=block())]).vehicles["v"]).body))
    motion = NavState(np.zeros(3), np.eye(3), np.zeros(3), np.zeros(3))
    orders = follower.track_twist(np.ones(6), motion, 0.02), follower.track_pose(np.ones(3), np.eye(3), motion, 0.02)
    assert [len(each) for each in (*orders, follower.allocate(np.ones(6)))] == [0, 0, 0]
