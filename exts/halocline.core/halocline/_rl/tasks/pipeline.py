"""Pipeline following: follow a pipe that is seen only as a bump in two fans of sonar ranges.

The world is a rolling seabed with parallel pipelines.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import warp as wp
from pxr import UsdGeom

from halocline._frames import Array, transform_points
from halocline._mesh import primitives
from halocline._raycast.queries import SceneData, cast_solid, distance_to_box, ray_hits_box, reciprocal
from halocline._rl import settings as common
from halocline._rl.episodes import (
    END_OF_PIPE,
    RANGE_STREAM,
    STRAYED,
    TASK_STREAM,
    Episode,
    EpisodeBuffers,
    VehicleKinematics,
    begin_episode,
    derive_key,
    effort_factor,
    finish_step,
    true_state,
)
from halocline._rl.observations import NAV_SIZE, ObsBuffers, estimate_state, needs_obs, sensor_errors, write, write_nav
from halocline._rl.randomization import level_direction
from halocline._rl.task import Task
from halocline._spec.scenario import PropSpec
from halocline._spec.schema import ConfigPath, Within
from halocline._usd.prims import add_polygons, write_settings
from halocline._usd.props import read_props
from halocline._usd.read_geometry import read_solids
from halocline._usd.stage import WORLD, new_stage
from halocline._worlds.bed import Bed
from halocline._worlds.noise import SimplexNoise
from halocline._worlds.props import add_prop

wp.set_module_options({"enable_backward": False})

RELIEF = 1.0
"""The most that the bed is above or below its mean [m]."""
_PIPES, _LENGTH = 4, 80.0
_GAP = 12.0
"""The margin beside and beyond each pipe [m]."""
_CELL = 0.5
_SAND, _SILT = np.array((0.42, 0.36, 0.25)), np.array((0.24, 0.22, 0.16))


def add_pipelines(stage: Any, seed: int, depth: float, diameter: float, bends: float) -> None:
    """Add the seabed and the pipes, which run east. Each bends within a strip that is `bends` wide."""
    world, noise = stage.GetPrimAtPath(WORLD), SimplexNoise(np.random.default_rng([seed, *b"seabed"]))
    lanes = (np.arange(_PIPES) - (_PIPES - 1) / 2) * (bends + _GAP)
    halves = np.ceil([_LENGTH / 2 + _GAP, lanes[-1] + bends / 2 + _GAP])
    x, y = np.meshgrid(*(np.arange(-half, half + _CELL / 2, _CELL) for half in halves))
    points = np.stack([x, y, RELIEF * noise.fractal(x, y, 32.0, 4) - depth], axis=-1).reshape(-1, 3)
    colors = _SAND + (_SILT - _SAND) * np.clip(0.4 + noise.fractal(x + 300.0, y, 5.0, 2), 0.0, 1.0)[..., None]
    terrain = add_polygons(world, "terrain", points, primitives.grid_quads(*x.shape), colors, "vertex")
    write_settings(terrain, {"label": "terrain", "material": "sand"})
    bed, size = Bed(stage, "the seabed"), (_LENGTH, bends, diameter)
    for number, north in enumerate(lanes.tolist(), start=1):
        add_prop(
            world, PropSpec(f"pipeline{number}", "pipeline", (0.0, north, 0.0), size=size, on_bed=True), seed, 0, bed
        )


def pipe_axes(stage: Any) -> Array:
    """Points along the middle of each pipe, taken from its mesh, shape (pipes, points, 3)."""
    axes = []
    for prop_prim in read_props(stage, "the seabed").values():
        points = np.array(UsdGeom.Mesh(prop_prim.prim.GetChild("Pipe")).GetPointsAttr().Get())
        # A tube's points are one end's centre, the rings, and the other end's centre.
        rings = points[1:-1].reshape(round(2 * _LENGTH) + 1, -1, 3)
        axes.append(transform_points(prop_prim.pose, rings.mean(axis=1)))
    return np.array(axes)


FAN_DEG, AHEAD_DEG = 100.0, 35.0
"""Each fan's width, and how far forward of straight down the second looks."""
START_LATERAL, START_VERTICAL, START_YAW = 0.5, 0.25, math.radians(30.0)
"""The maximum initial offsets from the route [m] and from its heading [rad]."""
TOLERANCE = 0.5
"""The error at which the reward has fallen to 1/e [m]."""
END = 8
"""Pipe segments, of about half a metre, that are left when an episode ends. The fans still see pipe from there."""
MIN_AHEAD = 48
"""The minimum number of segments ahead of any start."""


@wp.struct
class PipelineData:
    scene: SceneData
    lines: wp.array2d(dtype=wp.vec3)
    """The paths to follow, by route and point. Each pipe is two routes, one each way."""
    beams_b: wp.array2d(dtype=wp.vec3)
    max_range: float
    range_noise: float
    speed: float
    max_distance: float


@wp.func
def segment_fraction(task: PipelineData, route: int, stage: int, p: wp.vec3) -> float:
    start = task.lines[route, stage]
    along = task.lines[route, stage + 1] - start
    return wp.dot(p - start, along) / wp.length_sq(along)


@wp.func
def project(task: PipelineData, episode: Episode, p: wp.vec3) -> Episode:
    """The episode with its goal at the nearest point of the route, searched from the last segment."""
    route = episode.route
    stage = int(episode.stage)
    while stage < task.lines.shape[1] - 2 and segment_fraction(task, route, stage, p) > 1.0:
        stage += 1
    while stage > 0 and segment_fraction(task, route, stage, p) < 0.0:
        stage -= 1
    along = task.lines[route, stage + 1] - task.lines[route, stage]
    episode.stage = stage
    episode.goal = task.lines[route, stage] + along * wp.clamp(segment_fraction(task, route, stage, p), 0.0, 1.0)
    episode.heading = wp.atan2(along[1], along[0])
    episode.error = wp.length(episode.goal - p)
    return episode


@wp.kernel
def place_over_pipe(task: PipelineData, episodes: EpisodeBuffers) -> None:
    env = wp.tid()
    episode = episodes.current[env]
    if episode.needs_reset == 1:
        random = wp.rand_init(episode.key, TASK_STREAM)
        route = wp.randi(random, 0, task.lines.shape[0])
        stage = wp.randi(random, 2 * END, task.lines.shape[1] - MIN_AHEAD)
        along = task.lines[route, stage + 1] - task.lines[route, stage]
        heading = wp.atan2(along[1], along[0])
        start = task.lines[route, stage] + along * wp.randf(random)
        start += level_direction(heading + 0.5 * wp.pi) * wp.randf(random, -START_LATERAL, START_LATERAL)
        start += wp.vec3(0.0, 0.0, wp.randf(random, -START_VERTICAL, START_VERTICAL))
        episode.route = route
        episode.stage = stage
        begin_episode(
            episodes, env, project(task, episode, start), start, heading + wp.randf(random, -START_YAW, START_YAW)
        )


@wp.kernel
def score_pipe(task: PipelineData, episodes: EpisodeBuffers) -> None:
    env = wp.tid()
    episode = episodes.current[env]
    if episode.done == 0:
        truth = true_state(episodes, env)
        episode = project(task, episode, truth.position)
        along_b = wp.transpose(truth.rotation) * level_direction(episode.heading)
        pace = wp.max(1.0 - wp.abs(wp.dot(truth.velocity_b, along_b) / task.speed - 1.0), -1.0)
        reward = pace * wp.exp(-episode.error / TOLERANCE) * (0.5 + 0.5 * along_b[0]) * effort_factor(episodes, episode)
        ending = wp.where(episode.stage < END or episode.stage >= task.lines.shape[1] - 1 - END, END_OF_PIPE, 0)
        finish_step(episodes, env, episode, reward, wp.where(episode.error > task.max_distance, STRAYED, ending))


@wp.func
def cast_fan(task: PipelineData, fan: int, truth: VehicleKinematics, ranges: wp.array(dtype=float)) -> None:
    """Ray-cast a fan. It is planar, so one BVH traversal finds the few solids that any of its beams can hit."""
    beams = task.beams_b.shape[1]
    normal = truth.rotation * wp.cross(task.beams_b[fan, 0], task.beams_b[fan, beams - 1])
    index = int(0)
    while index < task.scene.region_tree.shape[0]:
        node = task.scene.region_tree[index]
        aside = wp.abs(wp.dot(node.low + node.high - 2.0 * truth.position, normal))
        cut = (
            aside <= wp.dot(node.high - node.low, wp.abs(normal))
            and distance_to_box(node, truth.position) < task.max_range
        )
        if cut and node.solid >= 0:
            for beam in range(beams):
                slot = NAV_SIZE + fan * beams + beam
                direction = truth.rotation * task.beams_b[fan, beam]
                if ray_hits_box(node, truth.position, reciprocal(direction), ranges[slot]):
                    hit = cast_solid(task.scene, node.solid, truth.position, direction, ranges[slot])
                    ranges[slot] = hit.distance
        index = wp.where(cut, index + 1, node.skip)


@wp.kernel
def observe_pipe(task: PipelineData, episodes: EpisodeBuffers, out: ObsBuffers) -> None:
    env = wp.tid()
    episode = episodes.current[env]
    if needs_obs(out, env, episode):
        truth = true_state(episodes, env)
        write_nav(out, env, episode, estimate_state(truth, out, episode))
        ranges = out.observations[env]
        for slot in range(NAV_SIZE, ranges.shape[0]):
            ranges[slot] = task.max_range
        for fan in range(task.beams_b.shape[0]):
            cast_fan(task, fan, truth, ranges)
        random = wp.rand_init(derive_key(episode.key, RANGE_STREAM), episode.steps)
        for slot in range(NAV_SIZE, ranges.shape[0]):
            noise = task.range_noise * wp.randn(random)
            if ranges[slot] < task.max_range:
                write(out, env, slot, ranges[slot] + noise)


def _beams(count: int) -> Array:
    """Beam directions, shape (fans, beams, 3). Each fan runs from starboard to port."""
    aside, ahead = np.meshgrid(np.radians(np.linspace(-0.5, 0.5, count) * FAN_DEG), np.radians([0, AHEAD_DEG]))
    return np.stack([np.cos(aside) * np.sin(ahead), np.sin(aside), -np.cos(aside) * np.cos(ahead)], axis=-1)


class PipelineFollowing(Task):
    @dataclass(frozen=True)
    class Settings(common.TaskSettings):
        speed: Annotated[float, Within(0.01, 10)] = 0.4
        """Target speed [m/s]."""
        height: Annotated[float, Within(0.1, 10)] = 1.5
        """Height of the target line over the pipe's axis [m]."""
        diameter: Annotated[float, Within(0.05, 2)] = 0.4
        bends: Annotated[float, Within(0, 20)] = 10.0
        """Width of the strip that the pipe winds in [m]."""
        beams: Annotated[int, Within(2, 256)] = 24
        max_distance: Annotated[float, Within(0.6, 6)] = 2.0
        """From the target line [m]."""

    kernels = (place_over_pipe, score_pipe, observe_pipe)

    def __init__(self, settings: Settings, place: ConfigPath) -> None:
        super().__init__(settings, place)
        if self.afloat:
            (place / "vehicle").fail("floats, so it cannot dive to the pipe.")
        room = START_VERTICAL + self.body.radius
        if settings.height < (limit := room + 0.75 * settings.diameter):
            (place / "height").fail(f"must be at least {limit:.2f}, for this vehicle to start clear of the pipe.")
        if settings.depth < (limit := RELIEF + settings.diameter + settings.height + room):
            (place / "depth").fail(f"must be at least {limit:.2f}, for this vehicle to fly under water at that height.")
        self.build_world(stage := new_stage())
        max_range, count = 4.0 * (settings.height + settings.diameter), 2 * settings.beams
        self._finish_setup([0.0] * count, [max_range] * count, read_solids(stage.GetPseudoRoot(), "the seabed"))
        lines = pipe_axes(stage) + np.array([0.0, 0.0, settings.height])
        self.look_below = settings.height
        self.data = data = PipelineData()
        data.scene, data.speed, data.max_distance = self.scene.data, settings.speed, settings.max_distance
        data.lines = wp.array(np.concatenate([lines, lines[:, ::-1]]), dtype=wp.vec3, device=self.device)
        data.beams_b = wp.array(_beams(settings.beams), dtype=wp.vec3, device=self.device)
        data.max_range, data.range_noise = max_range, sensor_errors(settings, "multibeam")["range_noise"]

    def build_world(self, stage: Any) -> None:
        settings = self.settings
        add_pipelines(stage, settings.world_seed, settings.depth, settings.diameter, settings.bends)
