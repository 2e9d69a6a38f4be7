"""A trained policy as a pilot."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import halocline
from halocline import gym
from support.common import slab
from support.gym_envs import example, hold, random_actions
from support.gym_tasks import BALL, Dive, Look, rov, scenario, variant

CONTROLLERS = example("gym_controllers")


def fly(task, policy, course=None, settings=None, **keys):
    pilot = type("Trained", (gym.PolicyPilot,), {"task": task, "policy": policy, "settings": settings or {}})
    course = course or task.scenario
    return halocline.run(course, pilots={course["vehicles"][0]["name"]: pilot}, **keys)


@pytest.mark.parametrize(("base", "rate_hz"), [(Look, 5), (Dive, 20)])
def test_a_pilot_sees_bit_for_bit_what_training_does_at_the_same_rate(base, rate_hz):
    course = base.scenario | {"props": [BALL, slab()]}
    task, seen = variant(base, scenario=course, reset=gym.Task.reset, ending=gym.Task.ending), []
    envs = gym.make_vec(task, 1, control_rate_hz=rate_hz, world_seed=4, max_episode_steps=-1)
    actions = 1.5 * random_actions(envs, rate_hz + 1)
    expected = [envs.reset(seed=4)[0], *(envs.step(each)[0] for each in actions)]

    def policy(observations):
        seen.append(observations)
        return actions[len(seen) - 1]

    fly(task, policy, settings={"control_rate_hz": rate_hz}, seed=4, duration=0.99)
    assert len(seen) == rate_hz
    np.testing.assert_equal(seen, expected[:rate_hz])


def test_a_task_can_take_its_goal_from_the_briefing_and_a_docked_vehicle_is_released():
    class ToDepth(Dive):
        action, action_scale = "velocity", (0, 0, 0.5, 0, 0, 0)

        def start(self, briefing):
            self.depth = -briefing.tasks[0].position[2]

        def observe(self, vehicle):
            return vehicle.sensors["pressure"].read().depth - self.depth

    course = scenario(rov(docked=True), tasks=[{"type": "reach", "position": [0, 0, -7], "radius": 0.2}])
    assert fly(ToDepth, lambda error: 2 * error, course, duration=10)["success"]


@pytest.mark.parametrize(
    ("attributes", "policy", "cause"),
    [
        ({"observe": lambda _, vehicle: vehicle.position}, None, "a pilot has no true position"),
        ({"observe": lambda self, _: self.sim.props["ball"].position}, None, "sim is the true state"),
        ({"observe": lambda self, _: self.goal}, None, r"no attribute 'goal'.*start\(briefing\)"),
        ({"observations": "front/depth"}, None, 'has no "depth".* ground truth'),
        ({"observe": gym.StationKeeping.observe}, None, "cannot be a pilot"),
        ({"control_rate_hz": 8}, None, "trained at 8 Hz, but this scenario's dt gives it 8.333"),
        ({}, lambda _: [0, 0], r"Trained: the actions must have shape \(1, 2\)"),
        ({}, lambda _: [[0, np.nan]], "must be finite"),
        ({}, lambda _: (np.zeros((1, 2)), None), r"Trained: its policy must return only the actions, not a pair"),
        ({}, lambda _: [[0, 0], [0]], "Trained: expected an array"),
        ({"__init__": lambda _: None}, None, r"Look: its __init__ must .* call super"),
        ({}, "model.zip", "its policy to a model or a function"),
    ],
)
def test_what_cannot_fly_names_its_cause(attributes, policy, cause):
    with pytest.raises(halocline.InputError, match=cause):
        fly(variant(Look, **attributes), policy or (lambda _: [[0, 0]]), duration=1)


@pytest.mark.parametrize(
    "attributes",
    [
        {"observations": "fls/labels"},
        {"observations": ["fls/hits"]},
        {"observations": "lidar/labels"},
        {"observe": lambda _, vehicle: vehicle.sensors["fls"].read().labels == 1},
    ],
)
def test_a_policy_cannot_fly_on_the_blanked_ground_truth_of_a_sonar_or_a_lidar(attributes):
    sensors = [{"name": "fls", "type": "imaging-sonar", "beams": 8, "bins": 16}, {"name": "lidar", "type": "lidar"}]
    task = variant(Look, scenario=scenario(rov(sensors=sensors)), observations="fls/intensity")
    fly(task, lambda _: [[0, 0]], duration=0.3)
    with pytest.raises(halocline.InputError, match=r'"(labels|hits)" are ground truth'):
        fly(variant(task, **attributes), lambda _: [[0, 0]], duration=0.3)


@pytest.mark.parametrize("kind", [gym.StationKeeping, gym.WaypointTracking])
def test_given_the_true_state_a_built_in_task_observes_in_a_run_as_in_training(kind, monkeypatch):
    envs = gym.make_vec(kind, 1, noise=0, **({"waypoints": 2} if kind is gym.WaypointTracking else {}))
    envs.reset(seed=1)
    expected = hold(envs, random_actions(envs, 1)[0], 10)[0]
    state = {name: values[0] for name, values in envs.true_state().items()}
    attitude, goals = Rotation.from_quat(state["orientation"]), envs.task.goals.pull()[0]
    motion = state["position"], attitude.as_matrix(), state["linear_velocity"]
    truth = halocline.Estimate(0.0, True, *motion, attitude.inv().apply(state["angular_velocity"]), 0.0)
    # The station's heading is the vehicle's at the start.
    first = halocline.Estimate(
        0.0, True, motion[0], Rotation.from_euler("z", state["heading"]).as_matrix(), *motion[::2], 0
    )
    estimates = iter([first, truth])
    estimator = SimpleNamespace(update=lambda _: next(estimates))
    monkeypatch.setattr("halocline._rl.tasks.goal_task.Estimator", lambda _: estimator)
    points = [
        SimpleNamespace(type="reach", position=goals[key], any_height=False, radius=1) for key in ("goal", "next_goal")
    ]
    (task := kind()).start(SimpleNamespace(tasks=points))
    task.observe_in_run(None)
    assert task.observe_in_run(None) == pytest.approx(expected, abs=1e-4)


def test_the_baseline_controllers_keep_station_and_follow_a_course_in_a_run():
    def course(*points):
        tasks = [{"type": "reach", "position": each, "radius": 0.4} for each in points]
        return scenario(rov(), props=[slab()], tasks=tasks, water={"current": [0.1, 0.1, 0]})

    assert fly(gym.StationKeeping, CONTROLLERS.keep_station, course([1.5, -1, -5.5]), duration=10)["success"]
    legs = course([3, 0, -5], [5, 2, -6], [4, 5, -5.5])
    assert fly(gym.WaypointTracking, CONTROLLERS.track_waypoints, legs, duration=40)["success"]
    with pytest.raises(halocline.InputError, match='follows the "reach" tasks'):
        fly(gym.WaypointTracking, CONTROLLERS.track_waypoints, scenario(), duration=1)


@pytest.mark.slow
def test_the_baseline_controller_follows_the_pipe_in_a_run_by_two_multibeams():
    task = gym.PipelineFollowing()
    start = np.array(task.scenario["vehicles"][0]["position"])
    line = task._lines[0]
    along = line[np.linalg.norm(line - start, axis=1).argmin() + 24]
    course = task.scenario | {"tasks": [{"type": "reach", "position": along, "radius": 0.3}]}
    assert fly(gym.PipelineFollowing, CONTROLLERS.follow_pipeline, course, duration=40)["success"]
    with pytest.raises(halocline.InputError, match=r"needs these sensors.*fan_down"):
        fly(gym.PipelineFollowing, CONTROLLERS.follow_pipeline, scenario(), duration=1)
