"""The sonars by type name."""

from halocline._sensors.base import Sensor
from halocline._sensors.sonar.imaging import ImagingSonar
from halocline._sensors.sonar.scanning import ScanningSonar
from halocline._sensors.sonar.side_scan import SideScan
from halocline._sensors.sonar.sounders import Altimeter, Multibeam

TYPES: dict[str, type[Sensor]] = {
    "altimeter": Altimeter,
    "multibeam": Multibeam,
    "imaging-sonar": ImagingSonar,
    "scanning-sonar": ScanningSonar,
    "side-scan": SideScan,
}
