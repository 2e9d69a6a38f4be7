"""A pilot that flies a trained policy, with its task's observations, actions and control rate."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from halocline._autonomy.pilot import Pilot
from halocline._autonomy.types import Briefing
from halocline._errors import InputError
from halocline._rl.envs import task_class
from halocline._rl.observations import MissingFieldError, fit_to_space, infer_space
from halocline._rl.task import Task, make_task, name_of
from halocline._rl.tensor_io import check_actions
from halocline._sensors.ground_truth import refusing_blanks


class PolicyPilot(Pilot):
    """A `Pilot` that flies a trained policy. A subclass sets `task` and `policy`."""

    task: ClassVar[type[Task]]
    """The task that it was trained on."""
    policy: Any
    """A Stable-Baselines3 model, or a function from a batch of one observation to a batch of one action."""
    settings: ClassVar[Mapping[str, Any]] = {}
    """The keywords that the task was made with."""

    def start(self, briefing: Briefing) -> None:
        kind = type(self)
        # Taken from the class, since through an instance a function would be bound as a method.
        self._policy: Any = vars(self).get("policy", getattr(kind, "policy", None))
        if not hasattr(kind, "task") or not (hasattr(self._policy, "predict") or callable(self._policy)):
            raise InputError(
                f"{kind.__name__}: set its task to a Task's class, and its policy to a model or a function."
            )
        self._task = make_task(task_class(kind.task), self.settings)
        self._task.start(briefing)
        self.rate_hz, self._space = self._task.settings.control_rate_hz, self._task.observation_space
        self._state: Any = None
        self._last_time: float | None = None
        self._has_begun = False

    def _observe(self, vehicle: Any) -> Any:
        what = f"{name_of(self._task)}: the observation"
        try:
            with refusing_blanks():
                seen = self._task.observe_in_run(vehicle)
        except (AttributeError, MissingFieldError) as error:
            raise InputError(
                f"{what} needs what a pilot does not have: {str(error).rstrip('.')}. A pilot has no ground truth, and "
                "its task's setup() and reset() are not called: observe sensors, and take the rest in start(briefing)."
            ) from error
        if seen is None:
            return None
        if self._space is None:
            self._space = infer_space(seen, 1, what)
        return fit_to_space(seen, self._space, 1, what)

    def control(self, vehicle: Any, time: float) -> None:
        last, self._last_time = self._last_time, time
        if last is not None and abs((time - last) * self.rate_hz - 1.0) > 1e-4:
            raise InputError(
                f"{type(self).__name__}: was trained at {self.rate_hz:g} Hz, but this scenario's dt gives it "
                f"{1.0 / (time - last):.4g} Hz. Use a dt that divides {1.0 / self.rate_hz:g} s."
            )
        if (seen := self._observe(vehicle)) is None:
            return
        if hasattr(self._policy, "predict"):
            start = np.array([not self._has_begun])
            actions, self._state = self._policy.predict(seen, self._state, start, deterministic=True)
        else:
            actions = self._policy(seen)
            if isinstance(actions, tuple) and len(actions) == 2 and not np.isscalar(actions[0]):
                raise InputError(
                    f"{type(self).__name__}: its policy must return only the actions, not a pair such as "
                    "Stable-Baselines3's (actions, state). Set policy to the model itself, or return the first."
                )
        actions = check_actions(actions, (1, self._task.num_actions(vehicle)), f"{type(self).__name__}: the actions")
        if not self._has_begun:
            self._has_begun = True
            vehicle.release()
        self._task.act(vehicle, np.clip(actions, -1.0, 1.0).astype(np.float32))
