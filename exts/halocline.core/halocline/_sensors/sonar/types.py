"""The sonars by type name."""

from halocline._sensors.acoustic import Altimeter, Multibeam
from halocline._sensors.base import Sensor

TYPES: dict[str, type[Sensor]] = {"altimeter": Altimeter, "multibeam": Multibeam}
