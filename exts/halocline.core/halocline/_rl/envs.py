"""Gymnasium's `Env` and `VectorEnv` interfaces to the tasks, and their `rgb_array` renderer."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

import gymnasium
import numpy as np
import warp as wp
from gymnasium.utils import EzPickle
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from halocline._device import Mirror
from halocline._errors import HaloclineError, InputError, suggest
from halocline._frames import Array, matrix_from_rpy, quat_from_rpy
from halocline._rl import episodes, tensor_io
from halocline._rl.batch import EnvBatch, ObsOutputs, make_task
from halocline._rl.endings import Ending
from halocline._rl.task import Task
from halocline._sensors.base import FullSample, sampler_of
from halocline._sim.scenario_loader import load_from_stage
from halocline._sim.simulation import Simulation, core_of
from halocline._spec.scenario import VehicleSpec
from halocline._spec.schema import ZERO, ConfigPath, Within, describe, parse, parse_choice
from halocline._spec.vehicle import read_model
from halocline._usd.mesh_files import LoadedShape
from halocline._usd.scenario import write_scenario, write_vehicles
from halocline._usd.stage import new_stage

_AZIMUTH, _ELEVATION = np.radians(30.0), np.radians(22.0)
"""The camera's angle from astern, and above the horizontal."""
_CAMERA = {"fov_deg": 60, "white_balance": 1.0, "exposure": 1.5}


def _dummy(name: str, **keys: Any) -> VehicleSpec:
    return VehicleSpec(name, read_model({"hull": {"box": [0.01] * 3}, "mass": 1, **keys}, ConfigPath(name)), ZERO, ZERO)


class EpisodeRenderer:
    def __init__(self, task: Task) -> None:
        self._task, (width, height) = task, task.settings.render_size
        camera = {"name": "eye", "type": "camera", "width": width, "height": height, **_CAMERA}
        markers = [_dummy(f"marker{n}", visual=LoadedShape([mesh], "marker")) for n, mesh in enumerate(task.markers())]
        task.build_world(stage := new_stage())
        write_scenario(stage, replace(task.scenario, water=task.settings.water))
        write_vehicles(stage, [*task.scenario.vehicles, _dummy("camera", sensors=[camera]), *markers])
        self._sim = Simulation(load_from_stage(stage, "the picture", "open-water"), 1, task.device)

    def _camera(self, position: Array, episode: Any) -> tuple[Array, Array]:
        """A camera pose far enough back to frame both the vehicle and its goal."""
        other = episode["goal"] - (0.0, 0.0, self._task.look_below)
        distance = 5.0 * self._task.body.radius + 0.9 * np.linalg.norm(other - position)
        rpy = np.array([0.0, _ELEVATION, episode["heading"] + _AZIMUTH])
        at = (position + other) / 2 - distance * matrix_from_rpy(rpy)[:, 0]
        if not self._task.afloat:
            at[2] = min(at[2], self._task.water.lowest_trough - 0.1)
        return at, quat_from_rpy(rpy)

    def render(self, state: Any, episode: Any, tick: int) -> NDArray[np.uint8]:
        facing = quat_from_rpy((0.0, 0.0, episode["heading"]))
        last = np.array_equal(episode["goal"], episode["next_goal"])
        # With no goal after this one, that marker is put out of sight.
        after = episode["next_goal"] - (0.0, 0.0, 1e4 * last)
        poses = [self._camera(state["origin"], episode), (episode["goal"], facing), (after, facing)]
        states = core_of(self._sim).engine.body_state.host[0].copy()
        states[0] = state
        for each, (position, orientation) in zip(states[1:], poses, strict=False):
            each["position"], each["origin"], each["orientation"] = position, position, orientation
        camera = self._sim.vehicles["camera"].sensors["eye"]
        reading: Any = camera.measure(FullSample(sampler_of(camera), tick, states[None]))
        return np.array(reading.rgb[0])


MAX_ENVS = 262_144
MAX_IMAGES = 16
_AUTORESET_MODES = {
    AutoresetMode.NEXT_STEP: episodes.NEXT_STEP,
    AutoresetMode.SAME_STEP: episodes.SAME_STEP,
    AutoresetMode.DISABLED: episodes.DISABLED,
}
_LOG = logging.getLogger("halocline")


def _options(options: Any, known: tuple[str, ...]) -> Mapping[str, Any]:
    if not isinstance(options, Mapping | None):
        raise InputError(f"reset: options must be a dict, not {describe(options)}.")
    for key in options or ():
        if key not in known:
            raise InputError(f"reset: {describe(key)} is not a known option. {suggest(str(key), known)}")
    return options or {}


class VectorEnv(gymnasium.vector.VectorEnv):
    """A vectorised environment of one task, sharing one world and one sea. Make one with `gymnasium.make_vec`."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self,
        task: str,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        arrays: str | None = None,
        copy: bool = True,
        render_mode: str | None = None,
        **keys: Any,
    ) -> None:
        place = ConfigPath(f"halocline/{task}")
        self.num_envs = parse(Annotated[int, Within(1, MAX_ENVS)], num_envs, place / "num_envs")
        limit = None if max_episode_steps == -1 else max_episode_steps
        limit = parse(Annotated[int, Within(1, 1e9)] | None, limit, place / "max_episode_steps")
        named = getattr(autoreset_mode, "value", autoreset_mode)
        mode = AutoresetMode(parse_choice(named, [each.value for each in AutoresetMode], place / "autoreset_mode"))
        arrays = parse(Literal["numpy", "warp"] | None, arrays, place / "arrays")
        self._copy = parse(bool, copy, place / "copy")
        self.render_mode = parse(Literal["rgb_array"] | None, render_mode, place / "render_mode")
        made = make_task(task, keys, place)
        self._on_device = arrays == "warp" or (arrays is None and not made.device.is_cpu)
        self._open: EnvBatch | None = EnvBatch(made, self.num_envs, _AUTORESET_MODES[mode], limit or 0)
        self._renderer: EpisodeRenderer | None = None
        self.has_reset = self._warned = False
        self._keep_alive: Any = None
        self.metadata = self.metadata | {"autoreset_mode": mode, "render_fps": made.settings.control_rate_hz}
        self.single_observation_space = gymnasium.spaces.Box(made.low, made.high)
        self.single_action_space = gymnasium.spaces.Box(-1.0, 1.0, (made.body.actuators,))
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def open_batch(self, caller: str, needs_reset: bool = True) -> EnvBatch:
        if self._open is None:
            raise HaloclineError(f"{caller}: this environment is closed.")
        if needs_reset and not self.has_reset:
            raise gymnasium.error.ResetNeeded(f"{caller}: first reset every environment, with reset().")
        return self._open

    def _out(self, mirror: Mirror) -> Any:
        if self._on_device:
            return wp.clone(mirror.array) if self._copy else mirror.array
        return mirror.pull().copy() if self._copy else mirror.pull()

    def _info(self, outputs: ObsOutputs, given: Any) -> dict[str, Any]:
        values = {"error": self._out(outputs.errors), "ending": self._out(outputs.endings)}
        return values | {f"_{key}": given for key in values}

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        mask = _options(options, ("reset_mask",)).get("reset_mask")
        batch, seeds = (
            self.open_batch("reset", needs_reset=mask is not None),
            tensor_io.expand_seeds(seed, self.num_envs),
        )
        self._keep_alive = tensor_io.load_mask(batch.reset_mask, mask, self._on_device)
        if mask is None:
            super().reset(seed=seeds[0])
        if not self.has_reset:
            drawn = self.np_random.integers(2**31, size=self.num_envs).tolist()
            seeds = [spare if given is None else given for given, spare in zip(seeds, drawn, strict=True)]
        batch.seeds.host[...] = tensor_io.fold_seeds(seeds)
        batch.seeds.push()
        batch.reset(rewind=mask is None and None not in seeds)
        self.has_reset = True
        return self._out(batch.latest.observations), self._info(batch.latest, self._out(batch.reset_mask))

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        return self.step_shaped(actions, self.action_space.shape or ())

    def step_shaped(self, actions: Any, shape: tuple[int, ...]) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        batch = self.open_batch("step")
        self._keep_alive = tensor_io.load_actions(batch.actions, actions, shape, self._on_device)
        batch.step()
        terminated, truncated = self._out(batch.terminated), self._out(batch.truncated)
        info = self._info(batch.latest, self._out(batch.latest.written))
        if self.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP:
            info |= self._final_info(batch.final)
        if not self._on_device and not self._warned and terminated.any():
            self._warn_of_divergence(terminated & (info.get("final_info", info)["ending"] == Ending.DIVERGED))
        return self._out(batch.latest.observations), self._out(batch.rewards), terminated, truncated, info

    def _final_info(self, final: ObsOutputs) -> dict[str, Any]:
        ended = self._out(final.written)
        if self._on_device:
            observations = self._out(final.observations)
        elif ended.any():
            rows, observations = final.observations.pull(), np.full(self.num_envs, None, dtype=object)
            for env in np.flatnonzero(ended):
                observations[env] = rows[env].copy()
        else:
            return {}
        info = self._info(final, ended)
        return {"final_obs": observations, "_final_obs": ended, "final_info": info, "_final_info": ended}

    def _warn_of_divergence(self, diverged: NDArray[np.bool_]) -> None:
        if diverged.any():
            self._warned = True
            _LOG.warning(
                "environment %d diverged, which ends its episode. Check the vehicle's mass and inertia, "
                "or use a smaller dt. This is said only once.",
                diverged.argmax(),
            )

    def true_state(self) -> dict[str, NDArray[np.float64]]:
        """Privileged state: each vehicle's true motion, its goal, and its randomised dynamics."""
        return self.open_batch("true_state").true_state()

    def render(self) -> Any:
        """An image of each of the first 16 environments."""
        if self.render_mode is None:
            gymnasium.logger.warn('render: there is no picture unless it is made with render_mode="rgb_array".')
            return None
        batch = self.open_batch("render")
        self._renderer = renderer = self._renderer or EpisodeRenderer(batch.task)
        shown = zip(batch.body_states()[:MAX_IMAGES], batch.episodes.pull(), strict=False)
        return tuple(renderer.render(state, episode, batch.tick) for state, episode in shown)

    def close_extras(self, **_: Any) -> None:
        self._open = self._renderer = None


class Env(gymnasium.Env, EzPickle):
    """A single environment. Make one with `gymnasium.make`, which adds the time limit."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(self, task: str, render_mode: str | None = None, **keys: Any) -> None:
        EzPickle.__init__(self, task, render_mode, **keys)
        for key in keys.keys() & {"num_envs", "max_episode_steps", "autoreset_mode", "arrays", "copy"}:
            (ConfigPath(f"halocline/{task}") / key).fail("is only for a vector environment, from gymnasium.make_vec.")
        self._vector = vec = VectorEnv(task, 1, None, AutoresetMode.DISABLED, "numpy", True, render_mode, **keys)
        self.render_mode, self.metadata = vec.render_mode, self.metadata | {"render_fps": vec.metadata["render_fps"]}
        self.observation_space, self.action_space = vec.single_observation_space, vec.single_action_space

    @staticmethod
    def _info(info: dict[str, Any]) -> dict[str, Any]:
        return {"error": float(info["error"][0]), "ending": int(info["ending"][0])}

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        _options(options, ())
        super().reset(seed=(seed := tensor_io.check_seed(seed)))
        if seed is None and not self._vector.has_reset:
            seed = int(self.np_random.integers(2**31))
        observations, info = self._vector.reset(seed=seed)
        return observations[0], self._info(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self._vector.step_shaped(
            action, self.action_space.shape or ()
        )
        return observations[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), self._info(info)

    def true_state(self) -> dict[str, Any]:
        """Privileged state: the vehicle's true motion, its goal, and its randomised dynamics."""
        return {name: values[0] for name, values in self._vector.true_state().items()}

    def render(self) -> Any:
        images = self._vector.render()
        return images and images[0]

    def close(self) -> None:
        self._vector.close()
