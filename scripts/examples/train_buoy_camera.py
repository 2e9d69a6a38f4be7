"""Train a BlueROV2 Heavy to swim to a buoy that only its camera shows, and score it in runs on fresh seeds.

python3 scripts/examples/train_buoy_camera.py [--steps N] [--seed N] [--runs N] [--save FILE.zip]

It needs Stable-Baselines3.
"""

import argparse
import time
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO

import halocline
import halocline.gym

BUOY, JITTER = np.array([3.0, 0.0, -5.0]), np.array([0.5, 2.0, 1.0])
"""The middle of the box that the buoy is in, and half its size [m]."""
RADIUS, SECONDS, RATE_HZ = 0.8, 12, 2.5
CAMERA = {"name": "front", "type": "camera", "position": [0.22, 0, 0.03], "width": 36, "height": 36, "fov_deg": 100}
SCENARIO = {
    "version": 1,
    "world": "open-water",
    "dt": 0.01,
    "water": {"type": "IB"},
    "vehicles": [{"name": "rov", "model": "bluerov2-heavy", "position": [0, 0, -5], "sensors": [CAMERA]}],
    "props": [
        {"name": "buoy", "model": "sphere", "size": [0.6] * 3, "color": [1, 0.5, 0], "position": BUOY, "jitter": JITTER}
    ],
    "tasks": [{"type": "reach", "prop": "buoy", "radius": RADIUS}],
    "rules": {"time_limit": SECONDS},
}
ENVS, STEPS, FRESH_SEED = 32, 40_000, 1_000_000


class Approach(halocline.gym.Task):
    scenario = SCENARIO
    observations = "front/rgb"
    action, action_scale = "velocity", (0.6, 0, 0.3, 0, 0, 0.5)  # ahead, up and to port
    control_rate_hz, max_episode_steps = RATE_HZ, round(SECONDS * RATE_HZ)
    randomize = True

    def setup(self) -> None:
        self.last_distance = np.zeros(self.sim.num_envs)

    def distance(self) -> Any:
        return np.linalg.norm(self.sim.props["buoy"].position - self.sim.vehicles["rov"].position, axis=1)

    def reset(self, envs: Any, random: halocline.gym.Random) -> None:
        self.sim.props["buoy"].set_state(position=random.uniform(BUOY - JITTER, BUOY + JITTER), envs=envs)
        self.last_distance[envs] = self.distance()[envs]

    def ending(self, vehicle: halocline.Vehicle) -> Any:
        return self.distance() < RADIUS

    def reward(self, vehicle: halocline.Vehicle, ending: Any) -> Any:
        before, self.last_distance = self.last_distance, self.distance()
        return before - self.last_distance + (ending == halocline.gym.Ending.FINISHED)


def make_model(seed: int) -> PPO:
    # The network is too small to gain from threads, which would only compete with the simulator's.
    torch.set_num_threads(1)
    network = {"features_extractor_kwargs": {"features_dim": 64}, "net_arch": [], "log_std_init": -0.5}
    envs = halocline.gym.make_sb3(Approach, ENVS)
    keys: dict[str, Any] = {"n_steps": 16, "batch_size": 128, "n_epochs": 4, "learning_rate": 1e-3}
    return PPO("CnnPolicy", envs, gamma=0.9, gae_lambda=0.8, policy_kwargs=network, seed=seed * ENVS, **keys)


def straight_ahead(observations: Any) -> Any:
    """A policy that ignores the camera, and heads for the middle of the box."""
    return [[1, 0, 0]]


def successes(model: Any, runs: int) -> int:
    """In how many runs a policy reaches the buoy. Each seed puts that somewhere else."""

    class Trained(halocline.gym.PolicyPilot):
        task = Approach
        policy = model

    summaries = [halocline.run(SCENARIO, pilots={"rov": Trained}, seed=FRESH_SEED + run) for run in range(runs)]
    return sum(summary["success"] for summary in summaries)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a BlueROV2 Heavy to swim to a buoy by its camera.")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--save", help="a file for the trained model")
    options = parser.parse_args()
    model = make_model(options.seed)
    print(f"Untrained: reached the buoy in {successes(model, options.runs)} of {options.runs} runs", flush=True)
    start = time.perf_counter()
    model.learn(options.steps)
    print(f"Trained on {model.num_timesteps:,} actions in {time.perf_counter() - start:.0f} s", flush=True)
    if options.save:
        model.save(options.save)
    print(f"Trained: {successes(model, options.runs)} of {options.runs}")
    print(f"Straight ahead, with no camera: {successes(straight_ahead, options.runs)} of {options.runs}")


if __name__ == "__main__":
    main()
