"""What the tests of the Gymnasium environments share."""

import importlib.util
from pathlib import Path

import gymnasium
import numpy as np
import pytest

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


def example(name):
    spec = importlib.util.spec_from_file_location(name, Path(__file__).parents[2] / f"scripts/examples/{name}.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module
