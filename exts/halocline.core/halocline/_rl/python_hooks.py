"""Calls a task's Python hooks on the host, and checks what they return."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halocline._device import Mirror
from halocline._errors import InputError
from halocline._rl.observations import fit_to_space, infer_space
from halocline._rl.random import Random
from halocline._rl.task import Task, name_of
from halocline._sim.simulation import core_of
from halocline._sim.vehicle import Vehicle, handle_of

_RESERVED = ("ending", "final_obs", "final_info")


@dataclass
class AgentView:
    """An agent's observations and `info` in every environment: mirrors of device arrays, or NumPy arrays."""

    observations: Any = None
    info: dict[str, Any] = field(default_factory=dict)


class PythonHooks:
    """`rewards` and `endings` are by environment and then by agent, and `columns` are each agent's of `actions`."""

    def __init__(self, task: Task, vehicles: list[Vehicle], columns: list[slice], arrays: Mapping[str, Mirror]) -> None:
        self._task, self._vehicles, self._columns, self._arrays = task, vehicles, columns, arrays
        self._core, self._envs = core_of(task.sim), task.sim.num_envs
        self.spaces: list[Any] = [task.observation_space] * len(vehicles)

    def _chosen(self, mask: str) -> NDArray[np.integer]:
        return np.flatnonzero(self._arrays[mask].pull())

    def act(self) -> None:
        # A kernel has written these, and a hook that changed one entry would otherwise push the old ones back.
        self._core.engine.held.pull()
        actions = self._arrays["actions"].pull()
        for vehicle, columns in zip(self._vehicles, self._columns, strict=True):
            self._task.act(vehicle, actions[:, columns].copy())

    def reset_simulation(self) -> None:
        """Reset what kernels cannot: props, lamps and setpoints."""
        if len(envs := self._chosen("starting")):
            self._task.sim.reset(envs)

    def reset(self) -> None:
        if len(envs := self._chosen("starting")):
            self._core.engine.revision += 1
            self._mark_running(~self._arrays["starting"].host)
            try:
                self._task.reset(envs, Random(self._core.context.noise, envs))
            finally:
                self._mark_running(None)

    def _mark_running(self, running: NDArray[np.bool_] | None) -> None:
        self._core.prop_states.running = running
        for vehicle in self._task.sim.vehicles.values():
            handle_of(vehicle).running = running

    def invalidate_readings(self) -> None:
        self._core.engine.revision += bool(len(self._chosen("starting")))

    def _per_env(self, values: Any, hook: str, kinds: str, wanted: str) -> NDArray[Any]:
        array = np.asarray(values)
        if array.dtype.kind not in kinds or array.shape not in ((), (self._envs,)):
            got = "None" if values is None else f"{array.dtype} of shape {array.shape}"
            raise InputError(f"{name_of(self._task)}: {hook} must return {wanted} of shape ({self._envs},), not {got}.")
        if not array.ndim and self._envs > 1 and isinstance(values, np.generic | np.ndarray):
            raise InputError(
                f"{name_of(self._task)}: {hook} must return {wanted} of shape ({self._envs},), not one NumPy scalar. "
                "Is axis=1 missing? For the same value in every environment, return a Python constant."
            )
        return array

    def _store(self, name: str, values: list[NDArray[Any]]) -> NDArray[Any]:
        """Write each agent's values in the environments that are running."""
        mirror, running = self._arrays[name], self._arrays["running"].pull()
        table = mirror.pull().reshape(self._envs, -1)
        for agent, each in enumerate(values):
            np.copyto(table[:, agent], each, "unsafe", running)
        mirror.push()
        return table

    def ending(self) -> None:
        ends = [
            self._per_env(self._task.ending(each), "ending", "biu", "booleans or Endings") for each in self._vehicles
        ]
        self._store("endings", ends)

    def reward(self) -> None:
        endings = self._arrays["endings"].pull().reshape(self._envs, -1)
        rewards = [
            self._per_env(self._task.reward(vehicle, endings[:, agent].copy()), "reward", "fiub", "numbers")
            for agent, vehicle in enumerate(self._vehicles)
        ]
        if not (finite := np.isfinite(table := self._store("rewards", rewards))).all():
            env, agent = np.argwhere(~finite)[0]
            raise InputError(
                f"{name_of(self._task)}: reward must be finite, not {table[env, agent]} in environment {env}."
            )

    def observe(self, views: list[AgentView], final: bool) -> None:
        if final and not len(self._chosen("starting")):
            return
        what = f"{name_of(self._task)}: the observation"
        for agent, (vehicle, view) in enumerate(zip(self._vehicles, views, strict=True)):
            seen = self._task.observe(vehicle)
            if self.spaces[agent] is None:
                self.spaces[agent] = infer_space(seen, self._envs, what)
            view.observations = fit_to_space(seen, self.spaces[agent], self._envs, what)

    def info(self, views: list[AgentView], final: bool) -> None:
        if final and not len(self._chosen("starting")):
            return
        for vehicle, view in zip(self._vehicles, views, strict=True):
            for key, values in self._task.info(vehicle).items():
                if key in _RESERVED or not isinstance(key, str) or key.startswith("_"):
                    raise InputError(f"{name_of(self._task)}: info cannot have the key {key!r}. Choose another name.")
                view.info[key] = np.array(values)
                if view.info[key].dtype.kind not in "fiub" or view.info[key].shape[:1] != (self._envs,):
                    raise InputError(
                        f'{name_of(self._task)}: info "{key}" must be numbers, a row for each environment.'
                    )
