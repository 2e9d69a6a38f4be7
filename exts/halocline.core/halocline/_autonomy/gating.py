"""Decide what to make of a reading that the estimator did not expect."""

from typing import Literal

import numpy as np

from halocline._frames import Array

Verdict = Literal["good", "outlier", "jumped", "crept"]

_GATE = 36.0
"""Six standard deviations, squared."""
_LONGEST_GAP = 2.5
"""After a longer silence, it is the estimate that has moved [s]."""


class Gate:
    """For one quantity of one sensor. An error under `least` always passes, since no model of noise is exact.

    With `steady`, the quantity cannot truly jump, so the sensor is used less its jump from then on.
    """

    def __init__(self, least: float, patience: int, steady: bool) -> None:
        self._least, self._patience, self._steady = least, patience, steady
        self._good: tuple[float, Array] | None = None
        self._strikes: list[Array] = []
        self._sudden = False
        self.offset: Array | float = 0.0
        """How far the sensor has jumped. Errors are to be judged less this."""

    def judge(self, time: float, error: Array, spread: Array) -> Verdict:
        """An error that lasts `patience` readings is no outlier: it either came at once, or built up."""

        def surprise(vector: Array) -> float:
            return float(vector @ np.linalg.solve(spread, vector))

        if error @ error < self._least**2 or surprise(error) < _GATE:
            self._good, self._strikes = (time, error), []
            return "good"
        if not self._strikes:
            last = self._good
            recent = last is not None and time - last[0] < _LONGEST_GAP
            self._sudden = last is not None and recent and surprise(error - last[1]) > 0.6 * surprise(error)
        self._strikes.append(error)
        if len(self._strikes) < self._patience:
            return "outlier"
        jump, self._strikes, self._good = np.median(self._strikes, axis=0), [], (time, 0.0 * error)
        if self._sudden and self._steady:
            # One that jumps back is whole again.
            self.offset = 0.0 if surprise(self.offset + jump) < 0.25 * surprise(jump) else self.offset + jump
            return "outlier"
        return "jumped" if self._sudden else "crept"
