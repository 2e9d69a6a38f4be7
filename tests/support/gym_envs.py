"""What the tests of the Gymnasium environments share."""

import importlib.util
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from support.common import DEVICE

TASKS = ("StationKeeping", "WaypointTracking", "PipelineFollowing")
PIPES_SLOW = (*TASKS[:2], pytest.param(TASKS[2], marks=pytest.mark.slow))
"""For tests that would spend most of their time in laying pipes."""
FIXED = dict.fromkeys(("mass", "buoyancy", "inertia", "added_mass", "damping", "thrust", "charge"), 1)
FIXED |= dict.fromkeys(("buoyancy_shift", "current", "tilt_deg"), 0)


def name_of(task):
    return f"halocline.gym:halocline/{task}-v0"


def make_envs(count, task="StationKeeping", **keys):
    return gymnasium.make_vec(name_of(task), count, **{"device": DEVICE, "arrays": "numpy", **keys})


def make_env(task="StationKeeping", **keys):
    return gymnasium.make(name_of(task), device=DEVICE, **keys)


def hold(envs, action, steps):
    """The last step's results."""
    for _ in range(steps):
        results = envs.step(np.broadcast_to(action, envs.action_space.shape))
    return results


def random_actions(envs, steps, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (steps, *envs.action_space.shape)).astype(np.float32)


def same_as_gymnasiums_own(ours, theirs):
    """Checks a batch of three against single environments in Gymnasium's own vector environment."""
    mode = theirs.metadata["autoreset_mode"]
    assert ours.metadata["autoreset_mode"] is mode and ours.observation_space == theirs.observation_space

    def same(mine, other):
        """Where the other's masks say that it has anything."""
        assert mine.keys() == other.keys()
        for key in (key for key in other if not key.startswith("_")):
            np.testing.assert_equal(mine[f"_{key}"], given := other[f"_{key}"])
            if key == "final_info":
                same(mine[key], other[key])
            else:
                np.testing.assert_equal(list(mine[key][given]), list(other[key][given]))

    def both(call):
        (*mine, my_info), (*other, other_info) = call(ours), call(theirs)
        np.testing.assert_equal(mine, other)
        same(my_info, other_info)
        return mine

    both(lambda envs: envs.reset(seed=11))
    ends = np.zeros(2)
    for actions in random_actions(ours, 60):
        _, _, terminated, truncated = both(lambda envs, actions=actions: envs.step(actions))
        ends += terminated.sum(), truncated.sum()
        if mode is AutoresetMode.DISABLED and (over := terminated | truncated).any():
            both(lambda envs, over=over: envs.reset(options={"reset_mask": over}))
    assert ends.min() >= 3
    both(lambda envs: envs.reset(seed=[5, None, 6], options={"reset_mask": np.array([True, True, False])}))
    both(lambda envs: envs.step(actions))


def example(name):
    spec = importlib.util.spec_from_file_location(name, Path(__file__).parents[2] / f"scripts/examples/{name}.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module
