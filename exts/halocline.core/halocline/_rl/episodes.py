"""Episode kernels shared by all tasks: applying actions, termination, truncation and autoreset.

Every random number comes from an episode's key and a purpose, so no environment depends on any other.
"""

import warp as wp

from halocline._dynamics.types import ContactRecord, ContactState, Model, Motion, State, body_to_world, narrow, widen
from halocline._rl.endings import Ending
from halocline._rl.randomization import Variety, between, forget, level_direction, recharge, vary

wp.set_module_options({"enable_backward": False})

FINISHED, STRAYED, COLLIDED, END_OF_PIPE = (
    int(each) for each in (Ending.FINISHED, Ending.STRAYED, Ending.COLLIDED, Ending.END_OF_PIPE)
)
DIVERGED, BAD_ACTION = int(Ending.DIVERGED), int(Ending.BAD_ACTION)
NEVER, NEXT_STEP, SAME_STEP = range(3)
"""Autoreset modes."""
FOR_DYNAMICS, FOR_TILT, FOR_BIASES, FOR_NOISE, FOR_TASK, FOR_RANGES = range(6)


@wp.struct
class Episode:
    seed: int
    number: int
    """The number of episodes begun since the seed was set."""
    key: int
    steps: int
    over: int
    due: int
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
class Episodes:
    each: wp.array(dtype=Episode)
    actions: wp.array2d(dtype=float)
    rewards: wp.array(dtype=float)
    terminated: wp.array(dtype=wp.bool)
    truncated: wp.array(dtype=wp.bool)
    commands: wp.array2d(dtype=float)
    held: wp.array2d(dtype=int)
    motion: wp.array2d(dtype=Motion)
    diverged: wp.array2d(dtype=wp.int64)
    records: wp.array2d(dtype=ContactRecord)
    center_of_mass_b: wp.vec3
    tilt: wp.vec2
    """The minimum and maximum initial tilt [rad]."""
    period: float
    """The control period [s]."""
    effort: float
    failure: float
    """The reward for a step that ends in failure."""
    most_steps: int
    restarts: int


@wp.struct
class Truth:
    """The pose and velocity of the body frame's origin, true or estimated."""

    position: wp.vec3
    rotation: wp.mat33
    velocity_b: wp.vec3
    spin_b: wp.vec3


@wp.struct
class Request:
    """The arguments of a `reset`."""

    chosen: wp.array(dtype=wp.bool)
    seeds: wp.array(dtype=int)
    """-1 continues the current random sequence."""


@wp.func
def key_for(key: int, purpose: int) -> int:
    random = wp.rand_init(key, purpose)
    return wp.randi(random)


@wp.func
def truth_of(episodes: Episodes, env: int) -> Truth:
    motion = episodes.motion[env, 0]
    truth = Truth()
    truth.position = narrow(motion.origin)
    truth.rotation = body_to_world(motion)
    swing_b = wp.cross(motion.spin_b, episodes.center_of_mass_b)
    truth.velocity_b = wp.transpose(truth.rotation) * motion.velocity - swing_b
    truth.spin_b = motion.spin_b
    return truth


@wp.func
def any_bearing(key: int, purpose: int) -> float:
    return between(wp.vec2(-wp.pi, wp.pi), key, purpose)


@wp.func
def begin(episodes: Episodes, env: int, episode: Episode, position: wp.vec3, yaw: float) -> None:
    """Start an episode with the vehicle at rest at this pose."""
    key = key_for(episode.key, FOR_TILT)
    tilt = wp.quat_from_axis_angle(level_direction(any_bearing(key, 0)), between(episodes.tilt, key, 1))
    q = tilt * wp.quat_from_axis_angle(wp.vec3(0.0, 0.0, 1.0), yaw)
    motion = Motion()
    motion.orientation = wp.normalize(wp.quatd(wp.float64(q[0]), wp.float64(q[1]), wp.float64(q[2]), wp.float64(q[3])))
    motion.origin = widen(position)
    motion.position = motion.origin + wp.quat_rotate(motion.orientation, widen(episodes.center_of_mass_b))
    episodes.motion[env, 0] = motion
    episode.due = 0
    episodes.each[env] = episode


@wp.func
def thrift(episodes: Episodes, episode: Episode) -> float:
    return 1.0 - episodes.effort * episode.effort


@wp.func
def conclude(episodes: Episodes, env: int, episode: Episode, earned: float, verdict: int) -> None:
    """End a step with the task's reward and ending, if any. A collision, divergence or bad action overrides them."""
    ending = verdict
    if episodes.records[env, 0].collisions > 0:
        ending = COLLIDED
    if episodes.diverged[env, 0] != wp.int64(0):
        ending = DIVERGED
    if episode.ending == BAD_ACTION:
        ending = BAD_ACTION
    episode.steps += 1
    episode.ending = ending
    terminated = ending != 0 and ending != END_OF_PIPE
    truncated = ending == END_OF_PIPE or episode.steps == episodes.most_steps
    if terminated or truncated:
        episode.over = 1
        episode.due = wp.where(episodes.restarts == SAME_STEP, 1, 0)
    episodes.each[env] = episode
    episodes.rewards[env] = wp.where(terminated and ending != FINISHED, episodes.failure, earned)
    episodes.terminated[env] = terminated
    episodes.truncated[env] = truncated


@wp.kernel
def act(episodes: Episodes) -> None:
    env = wp.tid()
    episode = episodes.each[env]
    if episode.over == 1:
        episodes.held[env, 0] = 1
        episodes.rewards[env] = 0.0
        if episodes.restarts == NEXT_STEP:
            episode.due = 1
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
    episodes.each[env] = episode


@wp.kernel
def choose(episodes: Episodes, request: Request) -> None:
    env = wp.tid()
    if request.chosen[env]:
        episode = episodes.each[env]
        episode.due = 1
        if request.seeds[env] >= 0:
            episode.seed = request.seeds[env]
            episode.number = 0
        episodes.each[env] = episode


@wp.kernel
def renew(episodes: Episodes, variety: Variety, model: Model, state: State, contacts: ContactState) -> None:
    """Reset and randomise the environments that need it. The task then places the vehicle."""
    env = wp.tid()
    last = episodes.each[env]
    if last.due == 1:
        episode = Episode()
        episode.seed = last.seed
        episode.number = last.number + 1
        episode.key = key_for(last.seed, last.number)
        episode.due = 1
        episodes.each[env] = episode
        episodes.held[env, 0] = 0
        key = key_for(episode.key, FOR_DYNAMICS)
        vary(model, variety, env, key)
        recharge(model, state, variety, env, key)
        forget(state, contacts, env)
