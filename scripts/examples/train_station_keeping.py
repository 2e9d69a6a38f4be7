"""Train a BlueROV2 Heavy to keep station, by proximal policy optimisation. It needs torch.

python3 scripts/examples/train_station_keeping.py [--rounds N] [--seed N] [--device cuda:0]

Observations and actions pass between Warp and torch through DLPack, so they never leave the device.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import torch

NAME = "halocline.gym:halocline/StationKeeping-v0"
ENVS, HORIZON, ROUNDS = 1024, 16, 80
EPOCHS, MINIBATCH, LEARNING_RATE, CLIP = 3, 2048, 3e-3, 0.2
DISCOUNT, TRACE = 0.97, 0.9
FRESH_SEED = 1_000_000
"""The first of those that a policy is scored on. Training takes its seeds from above them."""
Tensor = Any


def network(inputs: int, outputs: int) -> Any:
    layers = [torch.nn.Linear(*size) for size in ((inputs, 64), (64, 64), (64, outputs))]
    with torch.no_grad():
        layers[-1].weight *= 0.01
        layers[-1].bias.zero_()
    return torch.nn.Sequential(layers[0], torch.nn.ELU(), layers[1], torch.nn.ELU(), layers[2])


class PpoTrainer:
    def __init__(self, seed: int, device: str) -> None:
        torch.manual_seed(seed)
        self.envs = gymnasium.make_vec(NAME, ENVS, device=device, arrays="warp", autoreset_mode="SameStep")
        self.observations = torch.from_dlpack(self.envs.reset(seed=2 * FRESH_SEED + seed * ENVS)[0])
        inputs, outputs = self.observations.shape[1], self.envs.action_space.sample().shape[1]
        self.actor, self.critic = network(inputs, outputs).to(device), network(inputs, 1).to(device)
        self.log_spread = torch.full((outputs,), -1.0, device=device, requires_grad=True)
        self.weights = [*self.actor.parameters(), *self.critic.parameters(), self.log_spread]
        self.optimizer = torch.optim.Adam(self.weights)

    def log_chance(self, means: Tensor, actions: Tensor) -> Tensor:
        return (-0.5 * ((actions - means) / self.log_spread.exp()) ** 2 - self.log_spread).sum(dim=1)

    def gather(self) -> list[Tensor]:
        """Observations, actions, their log chances, advantages and values, from HORIZON steps of every environment."""
        steps = []
        for _ in range(HORIZON):
            seen, means = self.observations, self.actor(self.observations)
            actions = means + self.log_spread.exp() * torch.randn_like(means)
            *results, info = self.envs.step(actions)
            self.observations, rewards, terminated, truncated = map(torch.from_dlpack, results)
            over = terminated | truncated
            # An episode that only ran out of time is worth what its last observation promises.
            after = torch.where(over[:, None], torch.from_dlpack(info["final_obs"]), self.observations)
            values = self.critic(seen)[:, 0]
            surprise = (1 - DISCOUNT) * rewards + DISCOUNT * self.critic(after)[:, 0] * ~terminated - values
            steps.append((seen, actions, self.log_chance(means, actions), surprise, values, over))
        *columns, overs = map(torch.stack, zip(*steps, strict=True))
        advantages = columns[3]
        for step in reversed(range(HORIZON - 1)):
            advantages[step] += DISCOUNT * TRACE * ~overs[step] * advantages[step + 1]
        return [each.flatten(0, 1) for each in columns]

    def improve(self, learning_rate: float) -> None:
        with torch.no_grad():
            seen, actions, log_chances, advantages, values = self.gather()
        targets, advantages = values + advantages, (advantages - advantages.mean()) / advantages.std()
        self.optimizer.param_groups[0]["lr"] = learning_rate
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(seen), device=seen.device).split(MINIBATCH):
                ratio = (self.log_chance(self.actor(seen[rows]), actions[rows]) - log_chances[rows]).exp()
                gain = torch.minimum(ratio * advantages[rows], ratio.clamp(1 - CLIP, 1 + CLIP) * advantages[rows])
                loss = ((self.critic(seen[rows])[:, 0] - targets[rows]) ** 2).mean() - gain.mean()
                self.optimizer.zero_grad()
                loss.backward()
                torch.nn.utils.clip_grad_norm_(self.weights, 1.0)
                self.optimizer.step()


def score(policy: Callable[[Tensor], Tensor], episodes: int, device: str = "cpu") -> tuple[Tensor, Tensor]:
    """The return and the last distance from the station, in episodes that training never sees."""
    envs = gymnasium.make_vec(NAME, episodes, device=device, arrays="warp", autoreset_mode="Disabled")
    (observations, info), returns = envs.reset(seed=FRESH_SEED), torch.zeros(episodes, device=device)
    with torch.no_grad():
        for _ in range(gymnasium.spec("halocline/StationKeeping-v0").max_episode_steps or 0):
            observations, rewards, _, _, info = envs.step(policy(torch.from_dlpack(observations)))
            returns += torch.from_dlpack(rewards)
    return returns, torch.from_dlpack(info["error"])


def train(rounds: int = ROUNDS, seed: int = 0, device: str = "cpu") -> Iterator[tuple[int, Any]]:
    """How many actions have been taken, and the policy: at the start, and after each round."""
    # The networks are too small to gain from threads, which would only compete with the simulator's.
    torch.set_num_threads(1)
    learner = PpoTrainer(seed, device)
    yield 0, learner.actor
    for number in range(rounds):
        learner.improve(LEARNING_RATE * (1 - number / rounds))
        yield (number + 1) * HORIZON * ENVS, learner.actor


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a BlueROV2 Heavy to keep station.")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help=f"each of {HORIZON * ENVS:,} actions")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    options, start = parser.parse_args(), time.perf_counter()
    for number, (actions, policy) in enumerate(train(options.rounds, options.seed, options.device)):
        if number % 10 == 0:
            returns, _ = score(policy, 64, options.device)
            print(f"{time.perf_counter() - start:4.0f} s, {actions:9,} actions: {returns.mean():.0f}", file=sys.stderr)
    for name, each in {"No control": lambda seen: 0.0 * policy(seen), "Trained": policy}.items():
        returns, errors = score(each, 256, options.device)
        print(f"{name}: return {returns.mean():.1f} +- {returns.std():.1f}, median last error {errors.median():.3f} m")


if __name__ == "__main__":
    main()
