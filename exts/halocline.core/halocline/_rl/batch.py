"""Batched environments of one task, stepped together. Data is copied to the host only on request."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import CORES, Launch, Mirror, capture, record, run_on_all_cores
from halocline._frames import cross, matrix_from_quat, rotate
from halocline._rl import episodes
from halocline._rl.observations import ObsBuffers, navigation_errors
from halocline._rl.randomization import RandomizationRanges
from halocline._rl.task import Task
from halocline._rl.tasks.pipeline import PipelineFollowing
from halocline._rl.tasks.station_keeping import StationKeeping
from halocline._rl.tasks.waypoints import WaypointTracking
from halocline._sim.engine import Engine, check_size
from halocline._spec.schema import ConfigPath, parse_choice, parse_record

TASKS: dict[str, type[Task]] = {each.__name__: each for each in (StationKeeping, WaypointTracking, PipelineFollowing)}
_MIN_SLICE, _CACHED_SLICE = 32, 256
"""The fewest environments that are worth a thread, and about as many as fit in a core's cache."""


def make_task(name: str, keys: Mapping[str, Any], place: ConfigPath) -> Task:
    kind = TASKS[parse_choice(name, TASKS, place / "task")]
    return kind(parse_record(kind.Settings, {"vehicle": "bluerov2-heavy", **keys}, place), place)


@dataclass(frozen=True)
class ObsOutputs:
    """The output arrays of `ObsBuffers`, for all the environments."""

    observations: Mirror
    errors: Mirror
    endings: Mirror
    written: Mirror


@dataclass(frozen=True)
class _Slice:
    """A range of environments with its own engine, so that each CPU core can run a whole step."""

    engine: Engine
    launches: list[Launch]
    """The launches of a step, stored because a graph does not keep their arguments alive."""
    step: Callable[[], None]
    reset: Callable[[], None]


class EnvBatch:
    """A batch of environments. `autoreset` is a mode from `episodes`, and a `max_steps` of 0 is no limit."""

    def __init__(self, task: Task, envs: int, autoreset: int, max_steps: int) -> None:
        check_size(envs, len(task.body.refined_hull.points))
        self.task, self.envs, self._autoreset, self._max_steps = task, envs, autoreset, max_steps

        def mirror(dtype: Any, *shape: int) -> Mirror:
            return Mirror.zeros((envs, *shape), dtype, task.device)

        def outputs() -> ObsOutputs:
            return ObsOutputs(mirror(float, len(task.low)), mirror(float), mirror(int), mirror(wp.bool))

        self.actions, self.rewards = mirror(float, task.body.actuators), mirror(float)
        self.terminated, self.truncated = mirror(wp.bool), mirror(wp.bool)
        self.reset_mask, self.seeds, self.episodes = mirror(wp.bool), mirror(int), mirror(episodes.Episode)
        self.latest, self.final = outputs(), outputs()
        """`final` is for the episodes that a step has both ended and reset."""
        count = max(min(CORES * min(math.ceil(envs / (CORES * _CACHED_SLICE)), 4), envs // _MIN_SLICE), 1)
        cuts = np.linspace(0, envs, count + 1 if task.device.is_cpu and CORES > 1 else 2).astype(int).tolist()
        self._slices = [self._slice(slice(*span)) for span in itertools.pairwise(cuts)]
        self._steps = [each.step for each in self._slices]
        self.tick = 0

    def _slice(self, span: slice) -> _Slice:
        task, envs = self.task, span.stop - span.start
        engine = Engine(task.scenario, [task.body], task.scene, task.water, envs, per_env_model=True)
        engine.reset(None)
        vehicle = task.body.model
        idle = vehicle.battery.idle_power if vehicle.battery else 0.0
        engine.loads.array.fill_(idle + sum(lamp.power for lamp in vehicle.lamps if lamp.on))
        model, state, _, contacts = engine.arrays
        shared, request = self._episode_buffers(engine, span), episodes.ResetRequest()
        request.mask, request.seeds = self.reset_mask.array[span], self.seeds.array[span]

        def each(kernel: Any, *inputs: Any) -> Launch:
            return Launch(kernel, (envs,), inputs)

        place, score, observe = task.kernels
        observe_final = each(observe, task.data, shared, self._obs_buffers(self.final, span))
        restart = [
            each(episodes.reset_episodes, shared, self._ranges(model), model, state, contacts),
            each(place, task.data, shared),
            each(observe, task.data, shared, self._obs_buffers(self.latest, span)),
        ]
        step = [
            each(episodes.apply_actions, shared),
            *engine.launches * task.settings.steps_per_action,
            each(score, task.data, shared),
            *[observe_final] * (self._autoreset == episodes.SAME_STEP),
            *restart,
        ]
        reset = record([each(episodes.request_resets, shared, request), *restart], task.device)
        return _Slice(engine, step, capture(step, task.device), reset)

    def _episode_buffers(self, engine: Engine, span: slice) -> Any:
        settings, (_, state, control, contacts) = self.task.settings, engine.arrays
        shared = episodes.EpisodeBuffers()
        shared.current = self.episodes.array[span]
        for name in ("actions", "rewards", "terminated", "truncated"):
            setattr(shared, name, getattr(self, name).array[span])
        shared.commands, shared.docked, shared.records = control.commands, control.docked, contacts.records
        shared.body_states, shared.diverged = state.motion, state.diverged
        shared.center_of_mass_b = wp.vec3(*self.task.body.center_of_mass)
        shared.tilt = wp.vec2(*np.radians(settings.randomize.tilt_deg))
        shared.period, shared.effort_cost, shared.failure_reward = (
            1.0 / settings.control_rate_hz,
            settings.effort,
            self.task.failure_reward,
        )
        shared.max_steps, shared.autoreset = self._max_steps, self._autoreset
        return shared

    def _ranges(self, model: Any) -> Any:
        settings, ranges = self.task.settings, RandomizationRanges()
        ranges.body, ranges.hull, ranges.density = (
            wp.clone(model.bodies[0]),
            wp.clone(model.hulls[0]),
            settings.water.density,
        )
        for name, limits in vars(settings.randomize).items():
            if name != "tilt_deg":
                setattr(ranges, name, wp.vec2(*limits))
        ranges.charge *= settings.vehicle.battery.charge if settings.vehicle.battery else 1.0
        return ranges

    def _obs_buffers(self, outputs: ObsOutputs, span: slice) -> Any:
        buffers, task = ObsBuffers(), self.task
        for field in fields(outputs):
            setattr(buffers, field.name, getattr(outputs, field.name).array[span])
        buffers.final_only = int(outputs is self.final)
        buffers.low, buffers.high = (wp.array(each, dtype=float, device=task.device) for each in (task.low, task.high))
        buffers.bias, buffers.noise = navigation_errors(task.settings)
        return buffers

    def step(self) -> None:
        """Step every environment with `actions`."""
        run_on_all_cores(self._steps)
        self.tick += self.task.settings.steps_per_action

    def reset(self, rewind: bool) -> None:
        """Reset the `reset_mask` environments with their `seeds`. `rewind` also restarts the waves and the wind."""
        for each in self._slices:
            if rewind:
                each.engine.reset_clock()
            each.reset()
        self.tick *= not rewind

    def body_states(self) -> NDArray[Any]:
        return np.concatenate([each.engine.body_state.pull()[:, 0] for each in self._slices])

    def true_state(self) -> dict[str, NDArray[Any]]:
        """The ground truth, read from the physics arrays."""
        models = [each.engine.arrays[0] for each in self._slices]
        body, hull, thrust, current = (
            np.concatenate([getattr(model, name).numpy() for model in models])
            for name in ("bodies", "hulls", "gains", "currents")
        )
        body, hull, body_state, episode = body[:, 0], hull[:, 0], self.body_states(), self.episodes.pull()
        rotation, added = matrix_from_quat(body_state["orientation"]), body["added_mass"]
        lever_b = cross(body_state["angular_velocity_b"], self.task.body.center_of_mass)
        state = {
            "position": body_state["origin"],
            "orientation": body_state["orientation"],
            "linear_velocity": body_state["velocity"] - rotate(rotation, lever_b),
            "angular_velocity": rotate(rotation, body_state["angular_velocity_b"]),
            "goal": episode["goal"],
            "heading": episode["heading"],
            "mass": body["mass"],
            "inertia": body["inertia"],
            "volume": hull["volume"],
            "center_of_buoyancy": self.task.body.center_of_buoyancy + hull["buoyancy_shift_b"],
            "added_mass": np.block(
                [[added["linear"], added["coupling"]], [added["coupling"].transpose(0, 2, 1), added["angular"]]]
            ),
            **{
                name: np.hstack([body[name]["linear"], body[name]["angular"]])
                for name in ("linear_damping", "quadratic_damping")
            },
            "thrust": thrust,
            "current": current + self.task.settings.water.current,
            "charge": np.concatenate([each.engine.power.pull()["charge"][:, 0] for each in self._slices]),
        }
        return {name: values.astype(np.float64) for name, values in state.items()}
