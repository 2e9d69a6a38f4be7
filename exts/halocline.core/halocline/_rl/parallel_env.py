"""PettingZoo's `ParallelEnv` interface to a task with several vehicles."""

from collections.abc import Mapping
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium.utils import EzPickle, seeding
from pettingzoo import ParallelEnv

from halocline._errors import HaloclineError, InputError, NamedDict
from halocline._rl import episodes, tensor_io
from halocline._rl.batch import EnvBatch
from halocline._rl.envs import info_of, step_limit, task_class, to_host
from halocline._rl.observations import row
from halocline._rl.rendering import EpisodeRenderer
from halocline._rl.task import Task, make_task, name_of, place_of
from halocline._spec.schema import describe, parse


class MultiAgentEnv(ParallelEnv, EzPickle):
    """One environment whose agents are vehicles. They share an episode, which ends when that of any one does."""

    def __init__(
        self, task: type[Task] | str, max_episode_steps: int | None = None, render_mode: str | None = None, **keys: Any
    ) -> None:
        EzPickle.__init__(self, task, max_episode_steps, render_mode, **keys)
        kind = task_class(task)
        place = place_of(kind)
        limit = step_limit(kind.max_episode_steps if max_episode_steps is None else max_episode_steps, place)
        self.render_mode = parse(Literal["rgb_array"] | None, render_mode, place / "render_mode")
        self.task = make_task(kind, keys)
        batch = EnvBatch(self.task, 1, episodes.DISABLED, limit)
        self._open: EnvBatch | None = batch
        self._renderer: EpisodeRenderer | None = None
        self._is_seeded = False
        self.metadata = {"name": name_of(kind), "render_modes": ["rgb_array"], "is_parallelizable": True}
        self.metadata["render_fps"] = self.task.settings.control_rate_hz
        self.possible_agents = [each.name for each in batch.vehicles]
        self.agents: list[str] = []
        self.observation_spaces = NamedDict(self._by_agent(batch.observation_spaces))
        self.action_spaces = NamedDict(self._by_agent(batch.action_spaces))

    def _by_agent(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def _batch(self, caller: str) -> EnvBatch:
        if self._open is None:
            raise HaloclineError(f"{caller}: this environment is closed.")
        return self._open

    def _results(self, batch: EnvBatch) -> tuple[dict[str, Any], dict[str, Any]]:
        views, endings = batch.latest.agents, batch.latest.endings.pull().tolist()
        infos = (
            {"ending": ending} | info_of({key: to_host(each) for key, each in view.info.items()}, 0)
            for view, ending in zip(views, endings, strict=True)
        )
        return self._by_agent(row(to_host(view.observations), 0) for view in views), self._by_agent(infos)

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        """`options` has no effect. It is not refused, because PettingZoo's own tests pass arbitrary ones."""
        batch, seed = self._batch("reset"), tensor_io.check_seed(seed)
        if seed is None and not self._is_seeded:
            seed = int(seeding.np_random()[0].integers(2**31))
        batch.seeds.host[...] = tensor_io.fold_seeds([seed])
        batch.seeds.push()
        batch.reset(rewind=seed is not None)
        self._is_seeded, self.agents = True, list(self.possible_agents)
        return self._results(batch)

    def step(self, actions: Mapping[str, Any]) -> Any:
        batch = self._batch("step")
        if not self.agents:
            raise gymnasium.error.ResetNeeded("step: no episode is running. Call reset().")
        if not isinstance(actions, Mapping) or set(actions) != set(self.agents):
            got = f"the keys {list(actions)}" if isinstance(actions, Mapping) else describe(actions)
            raise InputError(f"step: the actions must be a dict with the keys {self.agents}, not {got}.")
        given = [
            tensor_io.check_actions(actions[name], space.shape, f'step: the actions of "{name}"')
            for name, space in self.action_spaces.items()
        ]
        tensor_io.load_actions(batch.actions, np.concatenate(given), batch.actions.host.shape[1:], False)
        batch.step()
        observations, infos = self._results(batch)
        terminated, truncated = bool(batch.terminated.pull()[0]), bool(batch.truncated.pull()[0])
        ends = dict.fromkeys(self.agents, terminated), dict.fromkeys(self.agents, truncated)
        if terminated or truncated:
            self.agents = []
        return observations, self._by_agent(batch.rewards.pull().tolist()), *ends, infos

    def render(self) -> Any:
        if self.render_mode is None:
            gymnasium.logger.warn('render: there is no picture unless it is made with render_mode="rgb_array".')
            return None
        self._renderer = self._renderer or EpisodeRenderer(self._batch("render"))
        return self._renderer.render(0)

    def close(self) -> None:
        self._open = self._renderer = None
