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
    FOR_TASK,
    STRAYED,
    Episode,
    Episodes,
    any_bearing,
    begin,
    conclude,
    key_for,
    truth_of,
)
from halocline._rl.observations import (
    NAVIGATION,
    Report,
    believed,
    is_wanted,
    put,
    put_navigation,
    put_three,
    seen_from,
)
from halocline._rl.randomization import between, level_direction
from halocline._rl.task import GOAL_COLOR, PATCH, Task, ring
from halocline._spec.schema import Place, Within

wp.set_module_options({"enable_backward": False})

BONUS = 1.0
"""The reward for reaching a waypoint, equal to that for coming a metre closer."""


@wp.struct
class Course:
    z: float
    ceiling: float
    axes: wp.vec3
    """A mask of the axes that count; z is 0 for a boat."""
    waypoints: int
    leg: wp.vec2
    turn: float
    climb: float
    radius: float
    furthest: float


@wp.func
def waypoint_after(task: Course, episode: Episode, number: int, point: wp.vec3, bearing: float) -> wp.vec3:
    key = key_for(key_for(episode.key, FOR_TASK), 3 + number)
    step = level_direction(bearing + between(wp.vec2(-task.turn, task.turn), key, 0)) * between(task.leg, key, 1)
    z = task.z + task.axes[2] * between(wp.vec2(-task.climb, task.climb), key, 2)
    return wp.vec3(point[0] + step[0], point[1] + step[1], wp.min(z, task.ceiling))


@wp.func
def on_next_leg(task: Course, episode: Episode) -> Episode:
    """Advance to the next leg. On the last one, `next_goal` equals `goal`."""
    leg = episode.next_goal - episode.goal
    episode.goal = episode.next_goal
    episode.heading = wp.atan2(leg[1], leg[0])
    if episode.stage + 1 < task.waypoints:
        episode.next_goal = waypoint_after(task, episode, episode.stage + 1, episode.goal, episode.heading)
    return episode


@wp.func
def distance_left(task: Course, episode: Episode, position: wp.vec3) -> float:
    return wp.length(wp.cw_mul(episode.goal - position, task.axes))


@wp.kernel
def place_on_course(task: Course, episodes: Episodes) -> None:
    env = wp.tid()
    episode = episodes.each[env]
    if episode.due == 1:
        key = key_for(episode.key, FOR_TASK)
        patch = wp.vec2(-PATCH, PATCH)
        start = wp.vec3(between(patch, key, 0), between(patch, key, 1), task.z)
        yaw = any_bearing(key, 2)
        episode.goal = start
        episode.next_goal = waypoint_after(task, episode, 0, start, yaw)
        episode = on_next_leg(task, episode)
        episode.error = distance_left(task, episode, start)
        begin(episodes, env, episode, start, yaw)


@wp.kernel
def score_course(task: Course, episodes: Episodes) -> None:
    env = wp.tid()
    episode = episodes.each[env]
    if episode.over == 0:
        truth = truth_of(episodes, env)
        distance = distance_left(task, episode, truth.position)
        reward = episode.error - distance - episodes.effort * episode.effort * episodes.period
        ending = wp.where(distance > task.furthest, STRAYED, 0)
        if distance < task.radius:
            reward += BONUS
            episode.stage += 1
            if episode.stage == task.waypoints:
                ending = FINISHED
            else:
                episode = on_next_leg(task, episode)
        episode.error = distance_left(task, episode, truth.position)
        conclude(episodes, env, episode, reward, ending)


@wp.kernel
def observe_course(task: Course, episodes: Episodes, report: Report) -> None:
    env = wp.tid()
    episode = episodes.each[env]
    if is_wanted(report, env, episode):
        belief = believed(truth_of(episodes, env), report, episode)
        put_navigation(report, env, episode, belief)
        put_three(report, env, NAVIGATION, seen_from(belief, episode.goal))
        put_three(report, env, NAVIGATION + 3, seen_from(belief, episode.next_goal))
        put(report, env, NAVIGATION + 6, 1.0 - float(episode.stage) / float(task.waypoints))


class WaypointTracking(Task):
    @dataclass(frozen=True)
    class Settings(common.Settings):
        waypoints: Annotated[int, Within(1, 1000)] = 4
        leg: Annotated[common.Range, common.ranging(0.1, 1000)] = (2.0, 4.0)
        turn_deg: Annotated[float, Within(0, 180)] = 90.0
        climb: Annotated[float, Within(0, 1000)] = 1.0
        radius: common.Metres = 0.4
        max_distance: common.Metres = 3.0

        def check(self, place: Place) -> None:
            super().check(place)
            if self.radius >= self.leg[0]:
                (place / "radius").fail(f"must be less than the shortest leg, which is {self.leg[0]:g}.")

    kernels = (place_on_course, score_course, observe_course)
    failure = -5.0

    def __init__(self, settings: Settings, place: Place) -> None:
        super().__init__(settings, place)
        longest = math.hypot(settings.leg[1], 2.0 * settings.climb)
        self.data = data = Course()
        data.z, data.ceiling, data.axes = self.z, self.ceiling, wp.vec3(1.0, 1.0, float(not self.afloat))
        data.waypoints, data.leg, data.turn = (
            settings.waypoints,
            wp.vec2(*settings.leg),
            math.radians(settings.turn_deg),
        )
        data.climb, data.radius = settings.climb, settings.radius
        data.furthest = furthest = longest + settings.radius + settings.max_distance
        reach = 2.0 * (furthest + longest)
        self._equip([-reach] * 6 + [0.0], [reach] * 6 + [1.0])

    def markers(self) -> list[Mesh]:
        """The acceptance sphere, as three rings."""
        turns = [transform(rotation=matrix_from_rpy(np.radians(rpy))) for rpy in ((0, 0, 0), (90, 0, 45), (90, 0, -45))]
        cage = join([ring(self.settings.radius, 0.12).transformed(turn) for turn in turns])
        return [cage.painted(GOAL_COLOR), cage.painted((0.7, 0.7, 0.7))]
