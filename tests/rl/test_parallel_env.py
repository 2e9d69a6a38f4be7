"""PettingZoo's interface."""

import pickle

import gymnasium
import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

import halocline
from halocline import gym
from halocline.gym import Ending
from support.common import DEVICE
from support.gym_tasks import Pair

IDLE = {"a": np.zeros(8), "b": np.zeros(6)}


def make(task=Pair, **keys):
    return gym.make_parallel(task, device=DEVICE, **keys)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("task", [Pair, "StationKeeping"])
def test_pettingzoos_checkers_have_no_complaint(task):
    parallel_api_test(make(task), num_cycles=250)
    parallel_seed_test(lambda: make(task))


def test_each_agent_has_its_own_spaces_actions_rewards_and_dynamics_and_all_end_together():
    env = pickle.loads(pickle.dumps(make()))
    assert env.possible_agents == ["a", "b"] and [env.action_space(each).shape for each in "ab"] == [(8,), (6,)]
    assert set(env.observation_space("b")) == {"pressure", "at"} and "imu" in env.observation_space("a").keys()  # noqa: SIM118
    env.reset(seed=0)
    vehicles = env.task.sim.vehicles
    a, b, idle = (each.parameters.mass[0] / each.model.mass for each in vehicles.values())
    assert len({round(each, 4) for each in (a, b, idle)}) == 3 and idle == pytest.approx(1)
    while env.agents:
        seen, rewards, terminated, truncated, infos = env.step(IDLE | {"b": [0, 0, 0, 0, -1, -1]})
    assert seen["b"]["at"][2] < -5.3 < seen["a"]["at"][2] and rewards == pytest.approx({"a": 0, "b": 2}, abs=0.3)
    assert terminated == {"a": True, "b": True} and truncated == {"a": False, "b": False}
    assert infos == {"a": {"ending": Ending.NONE}, "b": {"ending": Ending.STRAYED}}


def test_the_time_limit_truncates_and_bad_calls_name_their_cause():
    env = make(max_episode_steps=2, render_mode="rgb_array", render_size=[32, 24])
    env.reset()
    for actions, cause in [
        ({"a": IDLE["a"]}, r"the keys \['a', 'b'\], not the keys \['a'\]"),
        (IDLE | {"b": IDLE["a"]}, r'actions of "b" must have shape \(6,\)'),
        (IDLE | {"a": [np.nan] * 8}, "must be finite"),
    ]:
        with pytest.raises(halocline.InputError, match=cause):
            env.step(actions)
    assert [env.step(IDLE)[3]["a"] for _ in range(2)] == [False, True] and env.render().shape == (24, 32, 3)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(IDLE)
