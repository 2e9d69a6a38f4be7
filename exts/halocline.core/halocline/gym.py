"""Importing this registers Halocline's environments with Gymnasium."""

from halocline._resources import import_optional
from halocline._rl.endings import Ending

__all__ = ["Ending"]

for _task, _steps in {"StationKeeping": 200, "WaypointTracking": 800, "PipelineFollowing": 600}.items():
    import_optional("gymnasium", "gym").register(
        f"halocline/{_task}-v0",
        entry_point="halocline._rl.envs:Env",
        vector_entry_point="halocline._rl.envs:VectorEnv",
        max_episode_steps=_steps,
        kwargs={"task": _task},
    )
