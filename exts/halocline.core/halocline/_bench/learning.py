"""Benchmark of Gymnasium's vector interface: many environments, with their observations, rewards and resets."""

import numpy as np
import warp as wp

from halocline._bench.timing import Job, peer

ENVS = 1024
_ACTIONS = 20
"""The number of actions in one run."""


def station_keeping(device: str) -> Job:
    """A workload counted in steps of one vehicle's physics."""
    envs = peer("gymnasium").make_vec("halocline.gym:halocline/StationKeeping-v0", ENVS, device=device)
    envs.reset(seed=0)
    task = envs.open_batch("bench").task
    drawn = np.random.default_rng(0).uniform(-1.0, 1.0, (_ACTIONS, *envs.action_space.shape)).astype(np.float32)
    actions = [each if task.device.is_cpu else wp.array(each, device=task.device) for each in drawn]

    def run() -> None:
        for each in actions:
            envs.step(each)
        wp.synchronize()

    # Episodes end a few at a time, as they do in training, so that every run has its share of resets.
    for part in range(10):
        envs.reset(options={"reset_mask": np.arange(ENVS) % 10 == part})
        run()
    return Job(run, _ACTIONS * ENVS * task.settings.steps_per_action)
