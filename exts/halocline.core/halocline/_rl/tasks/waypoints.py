"""Waypoint tracking: reach each point of a new course in turn."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import warp as wp

from halocline._autonomy.estimation.estimator import Estimate
from halocline._autonomy.types import Briefing
from halocline._errors import InputError
from halocline._frames import Array, matrix_from_rpy, transform
from halocline._mesh.mesh import Mesh, join
from halocline._rl import settings as common
from halocline._rl.randomization import derive_key, level_direction, random_bearing, uniform
from halocline._rl.task import name_of
from halocline._rl.tasks.goal_task import (
    FINISHED,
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
from halocline._spec.schema import ConfigPath, Within

wp.set_module_options({"enable_backward": False})

BONUS = 1.0
"""The reward for reaching a waypoint, equal to that for coming a metre closer."""
FAILURE_REWARD = -5.0


@wp.struct
class WaypointData:
    goals: wp.array(dtype=Goal)
    effort: float
    """The cost of one action with every actuator saturated."""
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
def sample_waypoint(task: WaypointData, episode_key: int, number: int, point: wp.vec3, bearing: float) -> wp.vec3:
    key = derive_key(derive_key(episode_key, TASK_STREAM), 3 + number)
    step = level_direction(bearing + uniform(wp.vec2(-task.turn, task.turn), key, 0)) * uniform(task.leg, key, 1)
    z = task.z + task.axes[2] * uniform(wp.vec2(-task.climb, task.climb), key, 2)
    return wp.vec3(point[0] + step[0], point[1] + step[1], wp.min(z, task.ceiling))


@wp.func
def advance_leg(task: WaypointData, episode_key: int, course: Goal) -> Goal:
    """Advance to the next leg. On the last one, `next_goal` equals `goal`."""
    leg = course.next_goal - course.goal
    course.goal = course.next_goal
    course.heading = wp.atan2(leg[1], leg[0])
    if course.stage + 1 < task.waypoints:
        course.next_goal = sample_waypoint(task, episode_key, course.stage + 1, course.goal, course.heading)
    return course


@wp.func
def distance_left(task: WaypointData, course: Goal, position: wp.vec3) -> float:
    return wp.length(wp.cw_mul(course.goal - position, task.axes))


@wp.func
def place_on_course(task: WaypointData, envs: Envs, env: int) -> None:
    key = derive_key(envs.keys[env], TASK_STREAM)
    patch = wp.vec2(-START_EXTENT, START_EXTENT)
    start = wp.vec3(uniform(patch, key, 0), uniform(patch, key, 1), task.z)
    yaw = random_bearing(key, 2)
    course = Goal()
    course.goal = start
    course.next_goal = sample_waypoint(task, envs.keys[env], 0, start, yaw)
    course = advance_leg(task, envs.keys[env], course)
    course.error = distance_left(task, course, start)
    set_goal(task.goals, envs, env, course)
    place(envs, env, start, level_quat(yaw))


@wp.func
def check_course(task: WaypointData, envs: Envs, env: int) -> int:
    course = task.goals[env]
    position = true_state(envs, env).position
    distance = distance_left(task, course, position)
    course.progress = course.error - distance
    ending = wp.where(distance > task.max_error, STRAYED, 0)
    if distance < task.radius:
        course.progress += BONUS
        course.stage += 1
        if course.stage == task.waypoints:
            ending = FINISHED
        else:
            course = advance_leg(task, envs.keys[env], course)
    course.error = distance_left(task, course, position)
    set_goal(task.goals, envs, env, course)
    return ending


@wp.func
def score_course(task: WaypointData, envs: Envs, env: int) -> float:
    reward = task.goals[env].progress - task.effort * mean_square_action(envs, env)
    return wp.where(has_failed(envs, env), FAILURE_REWARD, reward)


@wp.func
def observe_course(task: WaypointData, envs: Envs, env: int) -> None:
    course = task.goals[env]
    estimate = estimated_state(envs, env)
    write_navigation(envs, env, estimate)
    write_vec3(envs, env, NAV_SIZE, to_body_frame(estimate, course.goal))
    write_vec3(envs, env, NAV_SIZE + 3, to_body_frame(estimate, course.next_goal))
    envs.observations[env, NAV_SIZE + 6] = 1.0 - float(course.stage) / float(task.waypoints)


class WaypointTracking(GoalTask):
    """Reach each waypoint of a random course in turn."""

    @dataclass(frozen=True)
    class Settings(common.GoalSettings):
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

    max_episode_steps = 800
    reset, ending, reward, observe = place_on_course, check_course, score_course, observe_course

    def __init__(self, **keys: Any) -> None:
        super().__init__(**keys)
        settings = self.settings
        longest = math.hypot(settings.leg[1], 2.0 * settings.climb)
        self._max_error = longest + settings.radius + settings.max_distance
        reach = 2.0 * (self._max_error + longest)
        self.set_limits([-reach] * 6 + [0.0], [reach] * 6 + [1.0])

    def setup(self) -> None:
        super().setup()
        self.data, settings = (data := WaypointData()), self.settings
        data.goals, data.effort = self.goals.array, settings.effort / settings.control_rate_hz
        data.z, data.ceiling, data.axes = self.z, self.ceiling, wp.vec3(*self.axes)
        data.waypoints, data.leg, data.turn = (
            settings.waypoints,
            wp.vec2(*settings.leg),
            math.radians(settings.turn_deg),
        )
        data.climb, data.radius, data.max_error = settings.climb, settings.radius, self._max_error

    def start(self, briefing: Briefing) -> None:
        super().start(briefing)
        self._course: list[Any] = [each for each in briefing.tasks if each.type == "reach"]
        self._reached = 0
        if not self._course:
            raise InputError(
                f'{name_of(self)}: follows the "reach" tasks of its vehicle, and the scenario gives it none.'
            )

    def observe_goal(self, vehicle: Any, estimate: Estimate) -> Array:
        def offset(stage: int) -> Array:
            goal = self._course[min(stage, len(self._course) - 1)]
            return self.offset_to(goal.position, goal.any_height, estimate)

        if self._reached < len(self._course):
            # Half of the run's radius, so that an error in the estimate does not cost the point.
            radius = min(self.settings.radius, self._course[self._reached].radius / 2)
            self._reached += bool(np.linalg.norm(offset(self._reached)) < radius)
        else:
            vehicle.finish()
        goals_b = np.array([offset(self._reached), offset(self._reached + 1)]) @ estimate.rotation
        return np.append(goals_b, 1.0 - self._reached / len(self._course))

    def markers(self) -> list[Mesh]:
        """The acceptance sphere, as three rings."""
        turns = [transform(rotation=matrix_from_rpy(np.radians(rpy))) for rpy in ((0, 0, 0), (90, 0, 45), (90, 0, -45))]
        cage = join([ring(self.settings.radius, 0.12).transformed(turn) for turn in turns])
        return [cage.colored(GOAL_COLOR), cage.colored((0.7, 0.7, 0.7))]
