"""Station keeping: go to a point near by, and hold it, level and on a heading."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import warp as wp

from halocline._mesh import primitives
from halocline._mesh.mesh import Mesh, join
from halocline._rl import settings as common
from halocline._rl.episodes import (
    STRAYED,
    TASK_STREAM,
    EpisodeBuffers,
    begin_episode,
    derive_key,
    effort_factor,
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
from halocline._rl.randomization import uniform
from halocline._rl.task import GOAL_COLOR, START_EXTENT, Task, ring
from halocline._spec.schema import ConfigPath

wp.set_module_options({"enable_backward": False})


@wp.struct
class StationKeepingData:
    z: float
    ceiling: float
    axes: wp.vec3
    """A mask of the axes that count; z is 0 for a boat."""
    start_distance: wp.vec2
    max_distance: float


@wp.kernel
def place_near_station(task: StationKeepingData, episodes: EpisodeBuffers) -> None:
    env = wp.tid()
    episode = episodes.current[env]
    if episode.needs_reset == 1:
        key = derive_key(episode.key, TASK_STREAM)
        patch = wp.vec2(-START_EXTENT, START_EXTENT)
        episode.goal = wp.vec3(uniform(patch, key, 0), uniform(patch, key, 1), task.z)
        episode.heading = random_bearing(key, 2)
        random = wp.rand_init(key, 3)
        away = wp.normalize(wp.cw_mul(wp.sample_unit_sphere_surface(random), task.axes))
        offset = away * uniform(task.start_distance, key, 4)
        if task.z + offset[2] > task.ceiling:
            offset = -offset
        episode.error = wp.length(offset)
        begin_episode(episodes, env, episode, episode.goal + offset, random_bearing(key, 5))


@wp.kernel
def score_station(task: StationKeepingData, episodes: EpisodeBuffers) -> None:
    env = wp.tid()
    episode = episodes.current[env]
    if episode.done == 0:
        truth = true_state(episodes, env)
        episode.error = wp.length(wp.cw_mul(episode.goal - truth.position, task.axes))
        wanted = wp.quat_to_matrix(wp.quat_from_axis_angle(wp.vec3(0.0, 0.0, 1.0), episode.heading))
        # The cosine of the attitude error angle.
        cosine = 0.5 * (wp.ddot(wanted, truth.rotation) - 1.0)
        reward = wp.exp(-episode.error) * (0.75 + 0.25 * cosine) * effort_factor(episodes, episode)
        finish_step(episodes, env, episode, reward, wp.where(episode.error > task.max_distance, STRAYED, 0))


@wp.kernel
def observe_station(task: StationKeepingData, episodes: EpisodeBuffers, out: ObsBuffers) -> None:
    env = wp.tid()
    episode = episodes.current[env]
    if needs_obs(out, env, episode):
        estimate = estimate_state(true_state(episodes, env), out, episode)
        write_nav(out, env, episode, estimate)
        write_vec3(out, env, NAV_SIZE, to_body_frame(estimate, episode.goal))
        turn = episode.heading - wp.atan2(estimate.rotation[1, 0], estimate.rotation[0, 0])
        write(out, env, NAV_SIZE + 3, wp.cos(turn))
        write(out, env, NAV_SIZE + 4, wp.sin(turn))


class StationKeeping(Task):
    @dataclass(frozen=True)
    class Settings(common.TaskSettings):
        start_distance: Annotated[common.Range, common.range_within(0, 1000)] = (0.0, 2.0)
        """From the station, in any direction, on any heading [m]."""
        max_distance: common.Metres = 5.0

        def check(self, place: ConfigPath) -> None:
            super().check(place)
            if self.start_distance[1] >= self.max_distance:
                (place / "start_distance").fail(f"must be less than max_distance, which is {self.max_distance:g}.")

    kernels = (place_near_station, score_station, observe_station)

    def __init__(self, settings: Settings, place: ConfigPath) -> None:
        super().__init__(settings, place)
        limits = np.array([2.0 * settings.max_distance] * 3 + [1.0, 1.0])
        self._finish_setup(-limits, limits)
        self.data = data = StationKeepingData()
        data.z, data.ceiling, data.axes = self.z, self.ceiling, wp.vec3(1.0, 1.0, float(not self.afloat))
        data.start_distance, data.max_distance = wp.vec2(*settings.start_distance), settings.max_distance

    def markers(self) -> list[Mesh]:
        """A horizontal ring, with a point that shows the heading."""
        radius = 1.25 * self.body.radius
        point = primitives.prism(radius * np.array([(1.0, -0.2), (1.45, 0.0), (1.0, 0.2)]), 0.08 * radius)
        return [join([ring(radius), point]).colored(GOAL_COLOR)]
