"""The link over which mission pilots that are out of the water tell each other where they think they are."""

from collections import deque

from halocline._autonomy.perception import Report
from halocline._autonomy.pilot import MissionPilot

_PERIOD = _DELAY = 0.1


class Radio:
    def __init__(self) -> None:
        self._sent: dict[str, deque[tuple[float, Report]]] = {}

    def exchange(self, vehicle: str, pilot: MissionPilot, time: float) -> None:
        """Send this pilot's report if one is due, and hand it the others' that have arrived."""
        own = self._sent.setdefault(vehicle, deque(maxlen=2))
        if not own or time - own[-1][0] > _PERIOD - 1e-6:
            own.append((time, pilot.report()))
        for other, reports in self._sent.items():
            for sent, report in reports if other != vehicle else ():
                if time - sent > _DELAY - 1e-6:
                    pilot.hear(other, report)
