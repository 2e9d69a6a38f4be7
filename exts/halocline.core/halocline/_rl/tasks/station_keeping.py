"""Station keeping: go to a point near by, and hold it, level and on a heading."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import warp as wp

from halocline._autonomy.estimation.estimator import Estimate
from halocline._autonomy.types import Briefing
from halocline._frames import Array
from halocline._mesh import primitives
from halocline._mesh.mesh import Mesh, join
from halocline._rl import settings as common
from halocline._rl.randomization import derive_key, random_bearing, uniform
from halocline._rl.tasks.goal_task import (
    GOAL_COLOR,
    NAV_SIZE,
    START_EXTENT,
    STRAYED,
    TASK_STREAM,
    Goal,
    GoalTask,
    has_failed,
    level_quat,
    mean_square_action,
    ring,
    set_goal,
    to_body_frame,
    write_navigation,
    write_vec3,
)
from halocline._rl.warp_hooks import Envs, estimated_state, place, true_state
from halocline._spec.schema import ConfigPath

wp.set_module_options({"enable_backward": False})


@wp.struct
class StationKeepingData:
    goals: wp.array(dtype=Goal)
    effort: float
    z: float
    ceiling: float
    axes: wp.vec3
    """A mask of the axes that count; z is 0 for a boat."""
    start_distance: wp.vec2
    max_distance: float


@wp.func
def place_near_station(task: StationKeepingData, envs: Envs, env: int) -> None:
    key = derive_key(envs.keys[env], TASK_STREAM)
    patch = wp.vec2(-START_EXTENT, START_EXTENT)
    station = Goal()
    station.goal = wp.vec3(uniform(patch, key, 0), uniform(patch, key, 1), task.z)
    station.heading = random_bearing(key, 2)
    random = wp.rand_init(key, 3)
    away = wp.normalize(wp.cw_mul(wp.sample_unit_sphere_surface(random), task.axes))
    offset = away * uniform(task.start_distance, key, 4)
    if task.z + offset[2] > task.ceiling:
        offset = -offset
    station.error = wp.length(offset)
    set_goal(task.goals, envs, env, station)
    place(envs, env, station.goal + offset, level_quat(random_bearing(key, 5)))


@wp.func
def check_station(task: StationKeepingData, envs: Envs, env: int) -> int:
    station = task.goals[env]
    station.error = wp.length(wp.cw_mul(station.goal - true_state(envs, env).position, task.axes))
    set_goal(task.goals, envs, env, station)
    return wp.where(station.error > task.max_distance, STRAYED, 0)


@wp.func
def score_station(task: StationKeepingData, envs: Envs, env: int) -> float:
    station = task.goals[env]
    # The cosine of the attitude error angle.
    cosine = 0.5 * (wp.ddot(wp.quat_to_matrix(level_quat(station.heading)), true_state(envs, env).rotation) - 1.0)
    reward = wp.exp(-station.error) * (0.75 + 0.25 * cosine) * (1.0 - task.effort * mean_square_action(envs, env))
    return wp.where(has_failed(envs, env), 0.0, reward)


@wp.func
def observe_station(task: StationKeepingData, envs: Envs, env: int) -> None:
    station = task.goals[env]
    estimate = estimated_state(envs, env)
    write_navigation(envs, env, estimate)
    write_vec3(envs, env, NAV_SIZE, to_body_frame(estimate, station.goal))
    turn = station.heading - wp.atan2(estimate.rotation[1, 0], estimate.rotation[0, 0])
    envs.observations[env, NAV_SIZE + 3] = wp.cos(turn)
    envs.observations[env, NAV_SIZE + 4] = wp.sin(turn)


class StationKeeping(GoalTask):
    """Reach a nearby point and hold it, level and on a heading."""

    @dataclass(frozen=True)
    class Settings(common.GoalSettings):
        start_distance: Annotated[common.Range, common.range_within(0, 1000)] = (0.0, 2.0)
        """From the station, in any direction, on any heading [m]."""
        max_distance: common.Metres = 5.0

        def check(self, place: ConfigPath) -> None:
            super().check(place)
            if self.start_distance[1] >= self.max_distance:
                (place / "start_distance").fail(f"must be less than max_distance, which is {self.max_distance:g}.")

    max_episode_steps = 200
    reset, ending, reward, observe = place_near_station, check_station, score_station, observe_station

    def __init__(self, **keys: Any) -> None:
        super().__init__(**keys)
        limits = np.array([2.0 * self.settings.max_distance] * 3 + [1.0, 1.0])
        self.set_limits(-limits, limits)

    def setup(self) -> None:
        super().setup()
        self.data = data = StationKeepingData()
        data.goals, data.effort = self.goals.array, self.settings.effort
        data.z, data.ceiling, data.axes = self.z, self.ceiling, wp.vec3(*self.axes)
        data.start_distance, data.max_distance = wp.vec2(*self.settings.start_distance), self.settings.max_distance

    def start(self, briefing: Briefing) -> None:
        super().start(briefing)
        points = [(each.position, each.any_height) for each in briefing.tasks if each.type == "reach"]
        self._station: tuple[Any, bool] = points[0] if points else (briefing.start, False)
        self._heading: float | None = None

    def observe_goal(self, vehicle: Any, estimate: Estimate) -> Array:
        self._heading = estimate.yaw if self._heading is None else self._heading
        turn = self._heading - estimate.yaw
        return np.array([*self.offset_to(*self._station, estimate) @ estimate.rotation, math.cos(turn), math.sin(turn)])

    def markers(self) -> list[Mesh]:
        """A horizontal ring, with a point that shows the heading."""
        radius = 1.25 * self.radius
        point = primitives.prism(radius * np.array([(1.0, -0.2), (1.45, 0.0), (1.0, 0.2)]), 0.08 * radius)
        return [join([ring(radius), point]).colored(GOAL_COLOR)]
