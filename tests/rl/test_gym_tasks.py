"""Each task's observations, rewards and termination, and that it can be solved."""

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from pxr import Usd
from scipy.spatial.transform import Rotation

from halocline._usd.read_geometry import read_solids
from halocline.gym import Ending
from support.gym_envs import PIPES_SLOW, TASKS, example, hold, make_env, make_envs, random_actions

CONTROLLERS = example("gym_controllers")
SINK = [0, 0, 0, 0, -1, -1, -1, -1]


def to_body(state, vectors):
    return Rotation.from_quat(state["orientation"]).inv().apply(vectors)


def navigation(state):
    return np.hstack(
        [to_body(state, each) for each in ([0, 0, 1], state["linear_velocity"], state["angular_velocity"])]
    )


@pytest.fixture(scope="module")
def pipes():
    return make_envs(8, "PipelineFollowing", noise=0, autoreset_mode="Disabled", max_episode_steps=-1)


def test_noiseless_station_keeping_observes_the_true_state_and_rewards_as_documented():
    envs = make_envs(32, noise=0, vehicle="bluerov2-heavy-wu")
    envs.reset(seed=0)
    observations, rewards, _, _, info = hold(envs, actions := 1.2 * random_actions(envs, 1)[0], 10)
    state = envs.true_state()
    attitude, offset = Rotation.from_quat(state["orientation"]), state["goal"] - state["position"]
    turn = state["heading"] - attitude.as_euler("xyz")[:, 2]
    expected = np.column_stack([navigation(state), to_body(state, offset), np.cos(turn), np.sin(turn)])
    assert observations == pytest.approx(expected, abs=1e-4)
    assert info["error"] == pytest.approx(np.linalg.norm(offset, axis=1), abs=1e-4)
    angle = (Rotation.from_rotvec(np.outer(state["heading"], [0, 0, 1])).inv() * attitude).magnitude()
    thrift = 1 - 0.1 * np.square(actions.clip(-1, 1)).mean(axis=1)
    assert rewards == pytest.approx(np.exp(-info["error"]) * (3 + np.cos(angle)) / 4 * thrift, abs=1e-5)


def test_errors_are_those_of_the_vehicles_own_sensors_and_a_bias_lasts_an_episode():
    sensors = [{"name": "c", "type": "compass", "heading_bias_deg": 4, "heading_noise_deg": 1}]
    sensors += [{"name": "d", "type": "dvl", "scale_error": 0, "beam_noise": 0.1, "beam_tilt_deg": 30}]
    envs = make_envs(500, vehicle={"extends": "bluerov2-heavy", "sensors": sensors}, noise=0.5, randomize=False)
    envs.reset(seed=0)
    heading, velocity = [], []
    for _ in range(20):
        seen, state = hold(envs, 0, 1)[0], envs.true_state()
        turn = state["heading"] - Rotation.from_quat(state["orientation"]).as_euler("xyz")[:, 2]
        heading.append(np.angle((seen[:, 12] + 1j * seen[:, 13]) * np.exp(-1j * turn), deg=True))
        velocity.append(seen[:, 3:6] - to_body(state, state["linear_velocity"]))
    assert np.mean(heading, axis=0).std() == pytest.approx(2, rel=0.1)
    assert np.var(heading, axis=0, ddof=1).mean() == pytest.approx(0.5**2, rel=0.05)
    beams = np.array([[0.5 * np.cos(a), 0.5 * np.sin(a), 0.75**0.5] for a in np.radians([45, 135, 225, 315])])
    assert np.std(velocity, axis=(0, 1)) == pytest.approx(
        0.05 * np.diag(np.linalg.inv(beams.T @ beams)) ** 0.5, rel=0.03
    )


@pytest.mark.parametrize(("task", "reward"), [("StationKeeping", 0), ("WaypointTracking", -5)])
def test_straying_terminates_an_episode(task, reward):
    env = make_env(task, max_distance=2.5)
    env.reset(seed=0)
    while not any((results := env.step(SINK))[2:4]):
        assert results[4]["ending"] == Ending.NONE
    assert results[1:4] == (reward, True, False) and results[4]["ending"] == Ending.STRAYED
    assert results[4]["error"] == pytest.approx(2.5 + (np.hypot(4, 2) + 0.4) * bool(reward), abs=0.05)


def test_a_course_has_its_legs_and_turns_and_rewards_its_length_and_each_waypoint():
    env = make_env("WaypointTracking", waypoints=5, leg=[1, 2], turn_deg=40, climb=0.2, radius=0.3, effort=0, noise=0)
    seen, info = env.reset(seed=5)
    points, earned, expected = [env.unwrapped.true_state()["position"]], 0.0, 5.0
    while not info["ending"]:
        state = env.unwrapped.true_state()
        if not np.array_equal(state["goal"], points[-1]):
            assert len(points) == 1 or state["goal"] == pytest.approx(promised, abs=1e-4)  # noqa: F821
            assert len(points) == 1 or 0.25 < np.linalg.norm(points[-1] - state["position"]) < 0.3
            expected += info["error"] - np.linalg.norm(points[-1] - state["position"])
            promised = state["position"] + Rotation.from_quat(state["orientation"]).apply(seen[12:15].astype(float))
            assert seen[15] == pytest.approx(1 - (len(points) - 1) / 5)
            points.append(state["goal"])
        seen, reward, terminated, truncated, info = env.step(CONTROLLERS.track_waypoints(seen[None])[0])
        earned += reward
        assert not truncated
    assert terminated and info["ending"] == Ending.FINISHED and len(points) == 6 and seen[15] == 0
    assert earned == pytest.approx(expected - info["error"], abs=1e-3) and promised == pytest.approx(
        points[-1], abs=1e-4
    )
    legs = np.diff(points, axis=0)[:, :2] @ [1, 1j]
    assert np.abs(np.abs(legs) - 1.5).max() <= 0.5 and np.abs(np.angle(legs[1:] / legs[:-1], deg=True)).max() <= 40
    assert 0 < np.abs(np.array(points)[:, 2] + 10).max() <= 0.2


def test_the_sonars_range_the_real_bed_and_pipe_and_the_goal_is_over_the_pipes_axis(pipes):
    stage = Usd.Stage.Open(str(pipes.task.scenario["world"]))
    parts = [each.mesh.transformed(each.transforms[0]) for each in read_solids(stage.GetPseudoRoot(), "")]
    world = trimesh.util.concatenate([trimesh.Trimesh(each.points, each.faces, process=False) for each in parts])

    def ranges(origins, directions):
        hits, rays, _ = world.ray.intersects_location(origins, directions, multiple_hits=False)
        found = np.full(len(origins), 7.6)
        found[rays] = np.linalg.norm(hits - origins[rays], axis=1).clip(max=7.6)
        return found

    pipes.reset(seed=0)
    seen, state = hold(pipes, 0.4 * random_actions(pipes, 1)[0], 8)[0], pipes.true_state()
    fans = [Rotation.from_euler("xy", [[a, -b] for a in np.linspace(-50, 50, 24)], degrees=True) for b in (0, 35)]
    beams_b = np.vstack([fan.apply([0, 0, -1]) for fan in fans])
    directions = np.vstack([Rotation.from_quat(each).apply(beams_b) for each in state["orientation"]])
    assert seen[:, 9:].ravel() == pytest.approx(ranges(state["position"].repeat(48, axis=0), directions), abs=1e-3)
    assert seen[:, :9] == pytest.approx(navigation(state), abs=1e-4)
    # The pipe's radius is 0.2, and its flanges' 0.26.
    assert ranges(state["goal"], np.tile([0.0, 0.0, -1.0], (8, 1))) == pytest.approx([1.275] * 8, abs=0.04)


def test_pipeline_following_rewards_as_documented(pipes):
    pipes.reset(seed=3)
    _, rewards, _, _, info = hold(pipes, np.outer(np.linspace(-0.6, 0.8, 8), CONTROLLERS.MIX[0]), 6)
    state = pipes.true_state()
    along = np.column_stack([np.cos(state["heading"]), np.sin(state["heading"]), np.zeros(8)])
    pace = np.maximum(1 - np.abs((state["linear_velocity"] * along).sum(axis=1) / 0.4 - 1), -1)
    assert info["error"] == pytest.approx(np.linalg.norm(state["goal"] - state["position"], axis=1), abs=1e-4)
    thrift = 1 - 0.1 * np.linspace(-0.6, 0.8, 8) ** 2 / 2
    expected = pace * np.exp(-2 * info["error"]) * (1 + to_body(state, along)[:, 0]) / 2 * thrift
    assert rewards == pytest.approx(expected, abs=1e-4) and rewards.min() < 0 < rewards.max()


def test_hitting_the_pipe_or_the_bed_terminates_and_leaves_no_trace_on_the_next_episode(pipes):
    def flown():
        pipes.reset(seed=7)
        return hold(pipes, SINK, 100), pipes.true_state()

    first = (_, _, terminated, truncated, info), _ = flown()
    assert terminated.all() and not truncated.any() and (info["ending"] == Ending.COLLIDED).sum() >= 6
    np.testing.assert_equal(flown(), first)


@pytest.mark.slow
def test_the_end_of_the_pipe_truncates_an_episode(pipes):
    seen, over = pipes.reset(seed=0)[0], np.zeros(8, dtype=bool)
    while not over.any():
        seen, _, terminated, over, info = pipes.step(CONTROLLERS.follow_pipeline(seen))
        assert not terminated.any()
    assert (info["ending"][over] == Ending.END_OF_PIPE).all()
    assert np.abs(pipes.true_state()["position"][over, 0]) == pytest.approx(36, abs=0.6)


@pytest.mark.parametrize(
    ("task", "margin"), [(TASKS[0], 100), (TASKS[1], 12), pytest.param(TASKS[2], 400, marks=pytest.mark.slow)]
)
def test_a_simple_controller_does_far_better_than_none(task, margin):
    idle, _ = CONTROLLERS.play(task, CONTROLLERS.do_nothing, 12)
    returns, info = CONTROLLERS.play(task, CONTROLLERS.CONTROLLERS[task], 12)
    assert returns.mean() > idle.mean() + margin
    assert (info["ending"] == Ending.FINISHED).all() if task == "WaypointTracking" else np.median(info["error"]) < 0.1


def test_a_boats_tasks_are_on_the_surface_and_a_shallow_vehicles_are_under_it():
    for task in TASKS[:2]:
        (boats := make_envs(16, task, vehicle="blueboat")).reset(seed=0)
        state = boats.true_state()
        assert np.ptp([state["goal"][:, 2], state["position"][:, 2]]) == 0 and abs(state["goal"][0, 2]) < 0.3
        (shallow := make_envs(64, task, depth=0.5)).reset(seed=0)
        state = shallow.true_state()
        assert max(state["goal"][:, 2].max(), state["position"][:, 2].max()) < -0.3


@pytest.fixture(scope="module")
def stormy():
    keys = {"noise": 100, "randomize": {"thrust": [0, 100], "current": [0, 20], "tilt_deg": [0, 180]}}
    return [make_envs(4, task, max_episode_steps=7, **keys) for task in TASKS]


@given(st.integers(0, 2), st.integers(0, 2**70), st.floats(0, 1e30))
def test_observations_stay_in_their_space_and_rewards_are_finite(stormy, task, seed, size):
    envs = stormy[task]
    assert envs.reset(seed=seed)[0] in envs.observation_space
    for actions in random_actions(envs, 12, seed):
        observations, rewards, *_ = envs.step(size * actions)
        assert observations in envs.observation_space and np.isfinite(rewards).all()


@pytest.mark.parametrize("task", PIPES_SLOW)
def test_a_picture_shows_the_vehicle_as_it_moves(task):
    envs = make_envs(2, task, render_mode="rgb_array", render_size=[96, 72])
    envs.reset(seed=0)
    first, other = envs.render()
    assert first.shape == (72, 96, 3) and first.dtype == np.uint8 and np.array_equal(envs.render()[0], first)
    hold(envs, SINK, 20)
    for changed in (other, envs.render()[0]):
        assert (np.abs(changed.astype(int) - first).max(axis=2) > 40).sum() > 20


@pytest.mark.slow
def test_the_example_learns_to_keep_station():
    pytest.importorskip("torch")
    training = example("train_station_keeping")
    *_, (_, policy) = training.train(seed=1)
    (idle, _), (returns, errors) = (training.score(each, 256) for each in (lambda seen: 0 * policy(seen), policy))
    print(f"Return {returns.mean():.1f}, and {idle.mean():.1f} with no control")
    assert returns.mean() > 3 * idle.mean() and errors.median() < 0.1
