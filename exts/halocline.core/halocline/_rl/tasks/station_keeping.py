"""Station keeping: go to a point near by, and hold it, level and on a heading."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import warp as wp

from halocline._mesh import primitives
from halocline._mesh.mesh import Mesh, join
from halocline._rl import settings as common
from halocline._rl.episodes import FOR_TASK, STRAYED, Episodes, any_bearing, begin, conclude, key_for, thrift, truth_of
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
from halocline._rl.randomization import between
from halocline._rl.task import GOAL_COLOR, PATCH, Task, ring
from halocline._spec.schema import Place

wp.set_module_options({"enable_backward": False})


@wp.struct
class Station:
    z: float
    ceiling: float
    axes: wp.vec3
    """A mask of the axes that count; z is 0 for a boat."""
    start_distance: wp.vec2
    max_distance: float


@wp.kernel
def place_near_station(task: Station, episodes: Episodes) -> None:
    env = wp.tid()
    episode = episodes.each[env]
    if episode.due == 1:
        key = key_for(episode.key, FOR_TASK)
        patch = wp.vec2(-PATCH, PATCH)
        episode.goal = wp.vec3(between(patch, key, 0), between(patch, key, 1), task.z)
        episode.heading = any_bearing(key, 2)
        random = wp.rand_init(key, 3)
        away = wp.normalize(wp.cw_mul(wp.sample_unit_sphere_surface(random), task.axes))
        offset = away * between(task.start_distance, key, 4)
        if task.z + offset[2] > task.ceiling:
            offset = -offset
        episode.error = wp.length(offset)
        begin(episodes, env, episode, episode.goal + offset, any_bearing(key, 5))


@wp.kernel
def score_station(task: Station, episodes: Episodes) -> None:
    env = wp.tid()
    episode = episodes.each[env]
    if episode.over == 0:
        truth = truth_of(episodes, env)
        episode.error = wp.length(wp.cw_mul(episode.goal - truth.position, task.axes))
        wanted = wp.quat_to_matrix(wp.quat_from_axis_angle(wp.vec3(0.0, 0.0, 1.0), episode.heading))
        # The cosine of the attitude error angle.
        cosine = 0.5 * (wp.ddot(wanted, truth.rotation) - 1.0)
        reward = wp.exp(-episode.error) * (0.75 + 0.25 * cosine) * thrift(episodes, episode)
        conclude(episodes, env, episode, reward, wp.where(episode.error > task.max_distance, STRAYED, 0))


@wp.kernel
def observe_station(task: Station, episodes: Episodes, report: Report) -> None:
    env = wp.tid()
    episode = episodes.each[env]
    if is_wanted(report, env, episode):
        belief = believed(truth_of(episodes, env), report, episode)
        put_navigation(report, env, episode, belief)
        put_three(report, env, NAVIGATION, seen_from(belief, episode.goal))
        turn = episode.heading - wp.atan2(belief.rotation[1, 0], belief.rotation[0, 0])
        put(report, env, NAVIGATION + 3, wp.cos(turn))
        put(report, env, NAVIGATION + 4, wp.sin(turn))


class StationKeeping(Task):
    @dataclass(frozen=True)
    class Settings(common.Settings):
        start_distance: Annotated[common.Range, common.ranging(0, 1000)] = (0.0, 2.0)
        max_distance: common.Metres = 5.0

        def check(self, place: Place) -> None:
            super().check(place)
            if self.start_distance[1] >= self.max_distance:
                (place / "start_distance").fail(f"must be less than max_distance, which is {self.max_distance:g}.")

    kernels = (place_near_station, score_station, observe_station)

    def __init__(self, settings: Settings, place: Place) -> None:
        super().__init__(settings, place)
        limits = np.array([2.0 * settings.max_distance] * 3 + [1.0, 1.0])
        self._equip(-limits, limits)
        self.data = data = Station()
        data.z, data.ceiling, data.axes = self.z, self.ceiling, wp.vec3(1.0, 1.0, float(not self.afloat))
        data.start_distance, data.max_distance = wp.vec2(*settings.start_distance), settings.max_distance

    def markers(self) -> list[Mesh]:
        """A horizontal ring, with a point that shows the heading."""
        radius = 1.25 * self.body.reach
        point = primitives.prism(radius * np.array([(1.0, -0.2), (1.45, 0.0), (1.0, 0.2)]), 0.08 * radius)
        return [join([ring(radius), point]).painted(GOAL_COLOR)]
