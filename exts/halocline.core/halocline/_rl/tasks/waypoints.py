"""Waypoint tracking: reach each point of a new course in turn."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import warp as wp

from halocline._frames import matrix_from_rpy, transform
from halocline._mesh.mesh import Mesh, join
from halocline._rl import settings as common
from halocline._rl.episodes import (
    FINISHED,
    STRAYED,
    TASK_STREAM,
    Episode,
    EpisodeBuffers,
    begin_episode,
    derive_key,
    finish_step,
    random_bearing,
    true_state,
)
from halocline._rl.observations import (
    NAV_SIZE,
    ObsBuffers,
    estimate_state,
    needs_obs,
    to_body_frame,
    write,
    write_nav,
    write_vec3,
)
from halocline._rl.randomization import level_direction, uniform
from halocline._rl.task import GOAL_COLOR, START_EXTENT, Task, ring
from halocline._spec.schema import ConfigPath, Within

wp.set_module_options({"enable_backward": False})

BONUS = 1.0
"""The reward for reaching a waypoint, equal to that for coming a metre closer."""


@wp.struct
class WaypointData:
    z: float
    ceiling: float
    axes: wp.vec3
    """A mask of the axes that count; z is 0 for a boat."""
    waypoints: int
    leg: wp.vec2
    turn: float
    climb: float
    radius: float
    max_error: float


@wp.func
def sample_waypoint(task: WaypointData, episode: Episode, number: int, point: wp.vec3, bearing: float) -> wp.vec3:
    key = derive_key(derive_key(episode.key, TASK_STREAM), 3 + number)
    step = level_direction(bearing + uniform(wp.vec2(-task.turn, task.turn), key, 0)) * uniform(task.leg, key, 1)
    z = task.z + task.axes[2] * uniform(wp.vec2(-task.climb, task.climb), key, 2)
    return wp.vec3(point[0] + step[0], point[1] + step[1], wp.min(z, task.ceiling))


@wp.func
def advance_leg(task: WaypointData, episode: Episode) -> Episode:
    """Advance to the next leg. On the last one, `next_goal` equals `goal`."""
    leg = episode.next_goal - episode.goal
    episode.goal = episode.next_goal
    episode.heading = wp.atan2(leg[1], leg[0])
    if episode.stage + 1 < task.waypoints:
        episode.next_goal = sample_waypoint(task, episode, episode.stage + 1, episode.goal, episode.heading)
    return episode


@wp.func
def distance_left(task: WaypointData, episode: Episode, position: wp.vec3) -> float:
    return wp.length(wp.cw_mul(episode.goal - position, task.axes))


@wp.kernel
def place_on_course(task: WaypointData, episodes: EpisodeBuffers) -> None:
    env = wp.tid()
    episode = episodes.current[env]
    if episode.needs_reset == 1:
        key = derive_key(episode.key, TASK_STREAM)
        patch = wp.vec2(-START_EXTENT, START_EXTENT)
        start = wp.vec3(uniform(patch, key, 0), uniform(patch, key, 1), task.z)
        yaw = random_bearing(key, 2)
        episode.goal = start
        episode.next_goal = sample_waypoint(task, episode, 0, start, yaw)
        episode = advance_leg(task, episode)
        episode.error = distance_left(task, episode, start)
        begin_episode(episodes, env, episode, start, yaw)


@wp.kernel
def score_course(task: WaypointData, episodes: EpisodeBuffers) -> None:
    env = wp.tid()
    episode = episodes.current[env]
    if episode.done == 0:
        truth = true_state(episodes, env)
        distance = distance_left(task, episode, truth.position)
        reward = episode.error - distance - episodes.effort_cost * episode.effort * episodes.period
        ending = wp.where(distance > task.max_error, STRAYED, 0)
        if distance < task.radius:
            reward += BONUS
            episode.stage += 1
            if episode.stage == task.waypoints:
                ending = FINISHED
            else:
                episode = advance_leg(task, episode)
        episode.error = distance_left(task, episode, truth.position)
        finish_step(episodes, env, episode, reward, ending)


@wp.kernel
def observe_course(task: WaypointData, episodes: EpisodeBuffers, out: ObsBuffers) -> None:
    env = wp.tid()
    episode = episodes.current[env]
    if needs_obs(out, env, episode):
        estimate = estimate_state(true_state(episodes, env), out, episode)
        write_nav(out, env, episode, estimate)
        write_vec3(out, env, NAV_SIZE, to_body_frame(estimate, episode.goal))
        write_vec3(out, env, NAV_SIZE + 3, to_body_frame(estimate, episode.next_goal))
        write(out, env, NAV_SIZE + 6, 1.0 - float(episode.stage) / float(task.waypoints))


class WaypointTracking(Task):
    @dataclass(frozen=True)
    class Settings(common.TaskSettings):
        waypoints: Annotated[int, Within(1, 1000)] = 4
        leg: Annotated[common.Range, common.range_within(0.1, 1000)] = (2.0, 4.0)
        """Horizontal length [m]."""
        turn_deg: Annotated[float, Within(0, 180)] = 90.0
        """The sharpest turn."""
        climb: Annotated[float, Within(0, 1000)] = 1.0
        """A waypoint's greatest offset from `depth` [m]."""
        radius: common.Metres = 0.4
        """Acceptance radius [m]."""
        max_distance: common.Metres = 3.0
        """Allowed distance beyond the longest possible initial distance to a waypoint [m]."""

        def check(self, place: ConfigPath) -> None:
            super().check(place)
            if self.radius >= self.leg[0]:
                (place / "radius").fail(f"must be less than the shortest leg, which is {self.leg[0]:g}.")

    kernels = (place_on_course, score_course, observe_course)
    failure_reward = -5.0

    def __init__(self, settings: Settings, place: ConfigPath) -> None:
        super().__init__(settings, place)
        longest = math.hypot(settings.leg[1], 2.0 * settings.climb)
        self.data = data = WaypointData()
        data.z, data.ceiling, data.axes = self.z, self.ceiling, wp.vec3(1.0, 1.0, float(not self.afloat))
        data.waypoints, data.leg, data.turn = (
            settings.waypoints,
            wp.vec2(*settings.leg),
            math.radians(settings.turn_deg),
        )
        data.climb, data.radius = settings.climb, settings.radius
        data.max_error = max_error = longest + settings.radius + settings.max_distance
        reach = 2.0 * (max_error + longest)
        self._finish_setup([-reach] * 6 + [0.0], [reach] * 6 + [1.0])

    def markers(self) -> list[Mesh]:
        """The acceptance sphere, as three rings."""
        turns = [transform(rotation=matrix_from_rpy(np.radians(rpy))) for rpy in ((0, 0, 0), (90, 0, 45), (90, 0, -45))]
        cage = join([ring(self.settings.radius, 0.12).transformed(turn) for turn in turns])
        return [cage.colored(GOAL_COLOR), cage.colored((0.7, 0.7, 0.7))]
