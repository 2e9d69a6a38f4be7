"""Stable-Baselines3's `VecEnv` interface to a batch of environments."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv

from halocline._errors import InputError
from halocline._rl.envs import VectorEnv, info_of


class Sb3VecEnv(VecEnv):
    """A `VecEnv` over a vector environment that autoresets in the same step, as Stable-Baselines3 expects."""

    def __init__(self, envs: VectorEnv) -> None:
        self.envs = envs
        self._actions: Any = None
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata["render_fps"] = envs.metadata["render_fps"]

    def reset(self) -> Any:
        if any(self._options):
            raise InputError("reset: these environments take no options.")
        observations, info = self.envs.reset(seed=self._seeds)
        self._reset_seeds()
        self.reset_infos = [info_of(info, env) for env in range(self.num_envs)]
        return observations

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, info = self.envs.step(self._actions)
        infos, dones = _split(info), terminated | truncated
        for env in np.flatnonzero(dones).tolist():
            self.reset_infos[env], infos[env] = infos[env], info_of(info["final_info"], env)
            infos[env] |= {"terminal_observation": info["final_obs"][env], "TimeLimit.truncated": not terminated[env]}
        return observations, rewards, dones, infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> Any:
        return self.envs.render()

    def _owner(self, name: str) -> Any:
        return self.envs if hasattr(self.envs, name) else self.envs.task

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        """An attribute of the vector environment, or else of the task. All the environments share it."""
        return [getattr(self._owner(attr_name), attr_name) for _ in self._get_indices(indices)]

    def _require_all(self, caller: str, indices: Any) -> None:
        if sorted(self._get_indices(indices)) != list(range(self.num_envs)):
            raise InputError(f"{caller}: the environments share one task, so indices must be all of them.")

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        self._require_all("set_attr", indices)
        setattr(self._owner(attr_name), attr_name, value)

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **keys: Any) -> list[Any]:
        """Call a method once, and give its result for each environment."""
        self._require_all("env_method", indices)
        return [getattr(self._owner(method_name), method_name)(*arguments, **keys)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _split(info: dict[str, Any]) -> list[dict[str, Any]]:
    """`info_of` for every environment, several times faster."""
    keys = [key for key in info if not key.startswith(("_", "final_"))]
    columns = [info[key].tolist() if info[key].ndim == 1 else info[key] for key in keys]
    return [dict(zip(keys, values, strict=True)) for values in zip(*columns, strict=True)]
