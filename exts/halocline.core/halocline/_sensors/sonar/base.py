"""What the five sonars share."""

from typing import Any

from halocline._frames import Array
from halocline._sensors.base import Sample, Sensor
from halocline._sensors.sonar.pattern import Pattern
from halocline._sensors.sonar.transducer import Beams, Transducer


class Sonar(Sensor):
    _transducer: Transducer | None = None
    _sees_animals = True

    @property
    def pings_per_picture(self) -> int:
        """How many consecutive readings fill the picture that `draw` makes."""
        return 1

    def _forget_surroundings(self) -> None:
        self._transducer = None

    def _beams(self) -> Beams:
        raise NotImplementedError

    def _pattern(self, width_deg: float) -> Pattern:
        return Pattern.of(width_deg, self.settings.side_lobe_db)

    def _ping(self, sample: Sample, bearings: Array) -> dict[str, Any]:
        if self._transducer is None:
            self._transducer = Transducer(sample, self.settings, self._beams())
        return self._transducer.ping(sample, bearings)
