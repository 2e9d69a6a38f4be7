"""Depth hold and heading hold: each keeps what the vehicle had when its stick came to rest."""

from dataclasses import dataclass

from halocline._autonomy.control import clamp
from halocline._autonomy.estimator import Estimator
from halocline._frames import wrap_angle

_BANDWIDTH = 1.5
"""[rad/s]"""
_STOPPING = 0.4
"""A hold aims this far ahead of a moving vehicle, which then need not turn back [s]."""
_MOST_LAG = 1.0
"""A vehicle that has been forced further off than this is not fetched back further [m]."""


@dataclass(frozen=True)
class Holds:
    depth: bool
    heading: bool


class DepthHold:
    def __init__(self) -> None:
        self._height: float | None = None
        self._trim = 0.0

    def let_go(self) -> None:
        self._height = None

    def _error(self, state: Estimator) -> float:
        height = state.position[2]
        wanted = height + _STOPPING * state.velocity[2] if self._height is None else self._height
        error = clamp(wanted - height, _MOST_LAG)
        self._height = height + error
        return error

    def climb(self, state: Estimator) -> float:
        """[m/s]"""
        return 0.5 * self._error(state)

    def acceleration(self, state: Estimator, dt: float) -> float:
        """Upward [m/s^2]. It learns what the vehicle's buoyancy needs."""
        error = self._error(state)
        self._trim = clamp(self._trim + 0.3 * _BANDWIDTH**3 * clamp(error, 0.1) * dt, 1.0)
        return _BANDWIDTH * (_BANDWIDTH * error - 1.8 * state.velocity[2]) + self._trim


class HeadingHold:
    def __init__(self) -> None:
        self._yaw: float | None = None

    def let_go(self) -> None:
        self._yaw = None

    def turn(self, state: Estimator) -> float:
        """[rad/s]"""
        if self._yaw is None:
            self._yaw = state.yaw + _STOPPING * state.spin_b[2]
        return 0.8 * wrap_angle(self._yaw - state.yaw)
