"""Tasks whose hooks are Warp functions, alone or beside Python ones."""

import numpy as np
import pytest
import warp as wp
from gymnasium import spaces

import halocline
from halocline import gym
from halocline.gym import Ending, Envs, place, true_state
from support.common import DEVICE
from support.gym_envs import hold, random_actions
from support.gym_tasks import Pair, rov, scenario, variant


@wp.struct
class Limits:
    floor: float


class InWarp(gym.Task):
    # The agent is not the first vehicle, nor near the origin.
    scenario = scenario(rov("idle", (3000, 5, -5)), rov(position=(3000, 0, -5)))
    agents, info_keys, max_episode_steps, randomize = ("rov",), ("x",), 7, True
    observation_space = spaces.Box(np.float32([-9, -0.05]), np.float32([0, 0.05]))

    def setup(self):
        self.data = Limits()
        self.data.floor = -4.02

    @wp.func
    def reset(data: Limits, envs: Envs, env: int):
        place(envs, env, wp.vec3(3001.0, 0.0, -4.0), wp.quat_identity())
        envs.info[env, 0] = 3001.0

    @wp.func
    def ending(data: Limits, envs: Envs, env: int) -> int:
        position = true_state(envs, env).position
        envs.info[env, 0] = position[0]
        return wp.where(position[2] < data.floor, 2, 0)

    @wp.func
    def reward(data: Limits, envs: Envs, env: int) -> float:
        return true_state(envs, env).position[2] + float(envs.endings[env])

    @wp.func
    def observe(data: Limits, envs: Envs, env: int):
        truth = true_state(envs, env)
        envs.observations[env, 0] = truth.position[2]
        envs.observations[env, 1] = (truth.rotation * truth.velocity_b)[2]


PYTHON = {
    "reset": lambda self, envs, _: self.sim.vehicles["rov"].set_state(position=[3001, 0, -4], envs=envs),
    "ending": lambda _, vehicle: Ending.STRAYED * (vehicle.position[:, 2] < -4.02),
    "reward": lambda _, vehicle, ending: vehicle.position[:, 2] + ending,
    "observe": lambda _, vehicle: np.column_stack([vehicle.position[:, 2], vehicle.linear_velocity[:, 2]]),
    "info": lambda _, vehicle: {"x": vehicle.position[:, 0]},
}


def play(task, count, mode):
    envs = gym.make_vec(task, count, autoreset_mode=mode, device=DEVICE, arrays="numpy")
    rows = [envs.reset(seed=3)[0].ravel()]
    for actions in random_actions(envs, 20):
        *results, info = envs.step(actions)
        finals = [each for each in info.get("final_obs", ()) if each is not None]
        rows += [np.column_stack([*results, info["ending"], info["x"] - 3000]).ravel(), *finals]
    return np.concatenate(rows)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize("hooks", [tuple(PYTHON), ("reward",), ("observe",)])
def test_warp_and_python_hooks_give_the_same_episodes(mode, hooks):
    in_python = variant(InWarp, **{name: PYTHON[name] for name in hooks})
    assert play(in_python, 70, mode) == pytest.approx(play(InWarp, 70, mode), abs=3e-4)


def test_the_tide_rises_under_a_task_written_in_warp():
    envs = gym.make_vec(InWarp, 2, device=DEVICE, arrays="numpy", overrides={"water.tide": {"range": 2, "period": 600}})
    envs.reset(seed=0)
    level = envs.task.sim.water.level
    hold(envs, 0, 40)
    assert abs(envs.task.sim.water.level - level) == pytest.approx(np.sin(2 * np.pi * 2 / 600), abs=0.002)


def test_a_built_in_task_takes_another_reward_and_a_camera():
    class Mine(gym.StationKeeping):
        observations, observe = "front/rgb", gym.Task.observe

        def reward(self, vehicle, ending):
            return vehicle.position[:, 2]

    sensors = [{"name": "front", "type": "camera", "width": 8, "height": 6}]
    keys = {"device": DEVICE, "arrays": "numpy", "start_distance": 0.999, "max_distance": 1}
    mine = gym.make_vec(Mine, 8, vehicle={"extends": "bluerov2-heavy", "sensors": sensors}, **keys)
    ours = gym.make_vec(gym.StationKeeping, 8, **keys)
    mine.reset(seed=0), ours.reset(seed=0)
    (seen, rewards, terminated, _, info), expected = hold(mine, 0.3, 1), hold(ours, 0.3, 1)
    assert seen.shape == (8, 6, 8, 3) and rewards == pytest.approx(ours.true_state()["position"][:, 2])
    assert terminated.tolist() == expected[2].tolist() and info["error"].tolist() == expected[4]["error"].tolist()


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"observation_space": None}, "must be a float32 Box with one axis"),
        ({"setup": gym.Task.setup}, "data is not set"),
        ({"scenario": Pair.scenario, "agents": Pair.agents}, "only one vehicle"),
        ({"reward": true_state}, r"reward must take \(data: YourStruct, envs: Envs, env: int\)"),
    ],
)
def test_a_mistake_in_a_task_names_its_cause(attributes, cause):
    with pytest.raises(halocline.InputError, match=cause):
        gym.make_parallel(variant(InWarp, **attributes))
