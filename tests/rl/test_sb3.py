"""Stable-Baselines3's interface. These tests skip without it."""

import numpy as np
import pytest

import halocline
from halocline import gym
from support.gym_envs import example
from support.gym_tasks import CAMERA, NAVIGATION, Dive, Look, rov, variant

SONAR = {"name": "fls", "type": "imaging-sonar", "beams": 40, "bins": 48, "max_range": 8}
Sensing = variant(
    Look,
    scenario=Look.scenario | {"vehicles": [rov(sensors=[CAMERA, SONAR, *NAVIGATION])]},
    observations=("front/rgb", "fls/intensity", "dvl/velocity", "dvl/valid"),
)


@pytest.fixture
def sb3():
    return pytest.importorskip("stable_baselines3")


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("task", [Dive, Sensing, gym.StationKeeping])
def test_its_checker_has_no_complaint(sb3, task):
    from stable_baselines3.common.env_checker import check_env

    check_env(gym.make(task))


def test_the_batched_form_does_as_its_own_dummy_vec_env_does_with_single_environments(sb3):
    keys = {"max_episode_steps": 6, "noise": 0, "randomize": True}
    ours, theirs = gym.make_sb3(Dive, 3, **keys), sb3.common.vec_env.DummyVecEnv([lambda: gym.make(Dive, **keys)] * 3)
    assert ours.seed(5) == theirs.seed(5) and ours.observation_space == theirs.observation_space
    np.testing.assert_equal(ours.reset(), dict(theirs.reset()))
    ends = []
    for actions in np.random.default_rng(0).uniform(-1, 1, (60, 3, 8)).astype(np.float32):
        (seen, *mine, infos), (other_seen, *other, other_infos) = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal([seen, *mine], [dict(other_seen), *other])
        np.testing.assert_equal([{"TimeLimit.truncated": False} | each for each in infos], other_infos)
        np.testing.assert_equal(ours.reset_infos, theirs.reset_infos)
        ends += [each["TimeLimit.truncated"] for each in infos if "terminal_observation" in each]
    assert 3 <= sum(ends) <= len(ends) - 3


def test_a_curriculum_can_reach_the_task_and_pictures_are_tiled(sb3):
    task = variant(Dive, level=0, harder=lambda self, by: setattr(self, "level", self.level + by))
    envs = gym.make_sb3(task, 4, render_mode="rgb_array", render_size=[32, 24])
    envs.set_attr("level", 2)
    envs.env_method("harder", 3)
    envs.reset()
    assert envs.get_attr("level") == [5] * 4 and envs.render().shape == (48, 64, 3)
    with pytest.raises(halocline.InputError, match="share one task"):
        envs.set_attr("level", 1, indices=0)
    with pytest.raises(halocline.InputError, match="autoreset_mode cannot be set"):
        gym.make_sb3(Dive, autoreset_mode="NextStep")


def test_ppo_takes_a_camera_and_a_sonar_and_its_saved_model_flies(sb3, tmp_path):
    envs = sb3.common.vec_env.VecMonitor(gym.make_sb3(Sensing, 2))
    model = sb3.PPO("MultiInputPolicy", envs, n_steps=4, batch_size=8, n_epochs=1, seed=0).learn(8)
    assert [each["l"] for each in model.ep_info_buffer] == [4, 4]
    extractors = model.policy.features_extractor.extractors
    assert {type(extractors[key]).__name__ for key in ("front/rgb", "fls/intensity")} == {"NatureCNN"}
    model.save(tmp_path / "model")

    class Trained(gym.PolicyPilot):
        task = Sensing
        policy = sb3.PPO.load(tmp_path / "model")

    assert not halocline.run(Sensing.scenario, pilots={"rov": Trained}, duration=1)["faults"]


@pytest.mark.slow
def test_the_example_learns_to_reach_a_buoy_by_its_camera(sb3):
    training = example("train_buoy_camera")
    model = training.make_model(seed=1)
    untrained, blind = training.successes(model, 20), training.successes(training.straight_ahead, 20)
    trained = training.successes(model.learn(training.STEPS), 20)
    print(f"Of 20 runs: {trained} trained, {untrained} untrained, {blind} straight ahead")
    assert trained >= 17 and max(untrained, blind) <= 10
