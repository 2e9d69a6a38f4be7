"""Episode kernels shared by all tasks: applying actions, termination, truncation and autoreset.

Every random number comes from an episode's key and a stream number, so no environment depends on any other.
"""

import warp as wp

from halocline._dynamics.types import (
    BodyState,
    ContactRecord,
    ContactState,
    Model,
    State,
    body_to_world,
    to_f32,
    to_f64,
)
from halocline._rl.endings import Ending
from halocline._rl.randomization import RandomizationRanges, clear_state, level_direction, randomize, recharge, uniform

wp.set_module_options({"enable_backward": False})

FINISHED, STRAYED, COLLIDED, END_OF_PIPE = (
    int(each) for each in (Ending.FINISHED, Ending.STRAYED, Ending.COLLIDED, Ending.END_OF_PIPE)
)
DIVERGED, BAD_ACTION = int(Ending.DIVERGED), int(Ending.BAD_ACTION)
DISABLED, NEXT_STEP, SAME_STEP = range(3)
"""Autoreset modes."""
DYNAMICS_STREAM, TILT_STREAM, BIAS_STREAM, NOISE_STREAM, TASK_STREAM, RANGE_STREAM = range(6)


@wp.struct
class Episode:
    seed: int
    number: int
    """The number of episodes begun since the seed was set."""
    key: int
    steps: int
    done: int
    needs_reset: int
    """1 while a reset is pending."""
    ending: int
    effort: float
    """The mean square of the last action."""
    error: float
    """The true distance to `goal` [m]."""
    goal: wp.vec3
    heading: float
    """The heading to hold, or that of the path being followed [rad]."""
    next_goal: wp.vec3
    stage: int
    """The number of waypoints reached, or the index of the pipe segment below."""
    route: int


@wp.struct
class EpisodeBuffers:
    current: wp.array(dtype=Episode)
    actions: wp.array2d(dtype=float)
    rewards: wp.array(dtype=float)
    terminated: wp.array(dtype=wp.bool)
    truncated: wp.array(dtype=wp.bool)
    commands: wp.array2d(dtype=float)
    docked: wp.array2d(dtype=int)
    body_states: wp.array2d(dtype=BodyState)
    diverged: wp.array2d(dtype=wp.int64)
    records: wp.array2d(dtype=ContactRecord)
    center_of_mass_b: wp.vec3
    tilt: wp.vec2
    """The minimum and maximum initial tilt [rad]."""
    period: float
    """The control period [s]."""
    effort_cost: float
    failure_reward: float
    """The reward for a step that ends in failure."""
    max_steps: int
    autoreset: int


@wp.struct
class VehicleKinematics:
    """The pose and velocity of the body frame's origin, true or estimated."""

    position: wp.vec3
    rotation: wp.mat33
    velocity_b: wp.vec3
    angular_velocity_b: wp.vec3


@wp.struct
class ResetRequest:
    """The arguments of a `reset`."""

    mask: wp.array(dtype=wp.bool)
    seeds: wp.array(dtype=int)
    """-1 continues the current random sequence."""


@wp.func
def derive_key(key: int, stream: int) -> int:
    random = wp.rand_init(key, stream)
    return wp.randi(random)


@wp.func
def true_state(episodes: EpisodeBuffers, env: int) -> VehicleKinematics:
    body = episodes.body_states[env, 0]
    truth = VehicleKinematics()
    truth.position = to_f32(body.origin)
    truth.rotation = body_to_world(body)
    lever_b = wp.cross(body.angular_velocity_b, episodes.center_of_mass_b)
    truth.velocity_b = wp.transpose(truth.rotation) * body.velocity - lever_b
    truth.angular_velocity_b = body.angular_velocity_b
    return truth


@wp.func
def random_bearing(key: int, stream: int) -> float:
    return uniform(wp.vec2(-wp.pi, wp.pi), key, stream)


@wp.func
def begin_episode(episodes: EpisodeBuffers, env: int, episode: Episode, position: wp.vec3, yaw: float) -> None:
    """Start an episode with the vehicle at rest at this pose."""
    key = derive_key(episode.key, TILT_STREAM)
    tilt = wp.quat_from_axis_angle(level_direction(random_bearing(key, 0)), uniform(episodes.tilt, key, 1))
    q = tilt * wp.quat_from_axis_angle(wp.vec3(0.0, 0.0, 1.0), yaw)
    body = BodyState()
    body.orientation = wp.normalize(wp.quatd(wp.float64(q[0]), wp.float64(q[1]), wp.float64(q[2]), wp.float64(q[3])))
    body.origin = to_f64(position)
    body.position = body.origin + wp.quat_rotate(body.orientation, to_f64(episodes.center_of_mass_b))
    episodes.body_states[env, 0] = body
    episode.needs_reset = 0
    episodes.current[env] = episode


@wp.func
def effort_factor(episodes: EpisodeBuffers, episode: Episode) -> float:
    return 1.0 - episodes.effort_cost * episode.effort


@wp.func
def finish_step(episodes: EpisodeBuffers, env: int, episode: Episode, reward: float, task_ending: int) -> None:
    """End a step with the task's reward and ending, if any. A collision, divergence or bad action overrides them."""
    ending = task_ending
    if episodes.records[env, 0].collisions > 0:
        ending = COLLIDED
    if episodes.diverged[env, 0] != wp.int64(0):
        ending = DIVERGED
    if episode.ending == BAD_ACTION:
        ending = BAD_ACTION
    episode.steps += 1
    episode.ending = ending
    terminated = ending != 0 and ending != END_OF_PIPE
    truncated = ending == END_OF_PIPE or episode.steps == episodes.max_steps
    if terminated or truncated:
        episode.done = 1
        episode.needs_reset = wp.where(episodes.autoreset == SAME_STEP, 1, 0)
    episodes.current[env] = episode
    episodes.rewards[env] = wp.where(terminated and ending != FINISHED, episodes.failure_reward, reward)
    episodes.terminated[env] = terminated
    episodes.truncated[env] = truncated


@wp.kernel
def apply_actions(episodes: EpisodeBuffers) -> None:
    env = wp.tid()
    episode = episodes.current[env]
    if episode.done == 1:
        episodes.docked[env, 0] = 1
        episodes.rewards[env] = 0.0
        if episodes.autoreset == NEXT_STEP:
            episode.needs_reset = 1
            episodes.terminated[env] = False
            episodes.truncated[env] = False
    else:
        squares = float(0.0)
        for channel in range(episodes.actions.shape[1]):
            command = episodes.actions[env, channel]
            if not wp.isfinite(command):
                episode.ending = BAD_ACTION
                command = 0.0
            command = wp.clamp(command, -1.0, 1.0)
            episodes.commands[env, channel] = command
            squares += command * command
        episode.effort = squares / float(episodes.actions.shape[1])
    episodes.current[env] = episode


@wp.kernel
def request_resets(episodes: EpisodeBuffers, request: ResetRequest) -> None:
    env = wp.tid()
    if request.mask[env]:
        episode = episodes.current[env]
        episode.needs_reset = 1
        if request.seeds[env] >= 0:
            episode.seed = request.seeds[env]
            episode.number = 0
        episodes.current[env] = episode


@wp.kernel
def reset_episodes(
    episodes: EpisodeBuffers, ranges: RandomizationRanges, model: Model, state: State, contacts: ContactState
) -> None:
    """Reset and randomise the environments that need it. The task then places the vehicle."""
    env = wp.tid()
    last = episodes.current[env]
    if last.needs_reset == 1:
        episode = Episode()
        episode.seed = last.seed
        episode.number = last.number + 1
        episode.key = derive_key(last.seed, last.number)
        episode.needs_reset = 1
        episodes.current[env] = episode
        episodes.docked[env, 0] = 0
        key = derive_key(episode.key, DYNAMICS_STREAM)
        randomize(model, ranges, env, key)
        recharge(model, state, ranges, env, key)
        clear_state(state, contacts, env)
