"""Learning with Gymnasium, Stable-Baselines3 and PettingZoo. Importing this registers the built-in tasks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from halocline._errors import InputError
from halocline._resources import import_optional
from halocline._rl.endings import Ending

if TYPE_CHECKING:
    from halocline._rl.navigation import Kinematics
    from halocline._rl.policy_pilot import PolicyPilot
    from halocline._rl.random import Random
    from halocline._rl.task import Task
    from halocline._rl.tasks.pipeline import PipelineFollowing
    from halocline._rl.tasks.station_keeping import StationKeeping
    from halocline._rl.tasks.waypoints import WaypointTracking
    from halocline._rl.warp_hooks import Envs, estimated_state, place, true_state

__all__ = [
    "Ending",
    "Envs",
    "Kinematics",
    "PipelineFollowing",
    "PolicyPilot",
    "Random",
    "StationKeeping",
    "Task",
    "WaypointTracking",
    "estimated_state",
    "make",
    "make_parallel",
    "make_sb3",
    "make_vec",
    "place",
    "register",
    "true_state",
]

# Warp takes a second to import, which registering should not pay.
_LAZY = {
    "Kinematics": "navigation",
    "PipelineFollowing": "tasks.pipeline",
    "PolicyPilot": "policy_pilot",
    "Random": "random",
    "StationKeeping": "tasks.station_keeping",
    "Task": "task",
    "WaypointTracking": "tasks.waypoints",
    **dict.fromkeys(("Envs", "estimated_state", "place", "true_state"), "warp_hooks"),
}
_ENTRY_POINTS = {"entry_point": "halocline._rl.envs:Env", "vector_entry_point": "halocline._rl.envs:VectorEnv"}
_gymnasium = import_optional("gymnasium", "gym")


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'halocline.gym' has no attribute {name!r}")
    return getattr(import_module(f"halocline._rl.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__


def _spec_keys(task: "type[Task]") -> dict[str, Any]:
    from halocline._rl.envs import task_class

    return _ENTRY_POINTS | {"max_episode_steps": task_class(task).max_episode_steps, "kwargs": {"task": task}}


def _spec(task: "type[Task]") -> Any:
    keys = _spec_keys(task)
    return _gymnasium.envs.registration.EnvSpec(getattr(task, "__name__", task), **keys)


def register(id: str, task: "type[Task]") -> None:
    """Register a task with Gymnasium, for libraries that take an environment's name."""
    _gymnasium.register(id, **_spec_keys(task))


def make(task: "type[Task]", **keys: Any) -> Any:
    """A Gymnasium `Env` of a task, as `gymnasium.make` gives."""
    return _gymnasium.make(_spec(task), **keys)


def make_vec(task: "type[Task]", num_envs: int = 1, **keys: Any) -> Any:
    """A Gymnasium `VectorEnv` of a task in one batched simulation, as `gymnasium.make_vec` gives."""
    return _gymnasium.make_vec(_spec(task), num_envs, **keys)


def make_sb3(task: "type[Task]", num_envs: int = 1, **keys: Any) -> Any:
    """A Stable-Baselines3 `VecEnv` of a task in one batched simulation."""
    for key in sorted(keys.keys() & {"autoreset_mode", "arrays", "copy"}):
        raise InputError(f"make_sb3: {key} cannot be set, since Stable-Baselines3 fixes it.")
    try:
        import_module("stable_baselines3")
    except ImportError:
        raise InputError("make_sb3: this needs Stable-Baselines3. Run: pip install stable-baselines3") from None
    from halocline._rl.sb3 import Sb3VecEnv

    return Sb3VecEnv(make_vec(task, num_envs, autoreset_mode="SameStep", arrays="numpy", **keys))


def make_parallel(task: "type[Task]", **keys: Any) -> Any:
    """A PettingZoo `ParallelEnv` of a task, with each of its `agents`."""
    import_optional("pettingzoo", "gym")
    from halocline._rl.parallel_env import MultiAgentEnv

    return MultiAgentEnv(task, **keys)


for _task, _steps in {"StationKeeping": 200, "WaypointTracking": 800, "PipelineFollowing": 600}.items():
    _gymnasium.register(f"halocline/{_task}-v0", **_ENTRY_POINTS, max_episode_steps=_steps, kwargs={"task": _task})
