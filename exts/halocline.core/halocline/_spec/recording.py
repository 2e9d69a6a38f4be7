"""Settings for what a run records."""

from dataclasses import dataclass
from typing import Annotated

from halocline._spec.schema import Within


@dataclass(frozen=True)
class RecordingSpec:
    camera_rate_hz: Annotated[float, Within(0, 1e4)] = 1.0
    """The maximum rate of frames rendered only to be recorded. Those that a pilot sees are all recorded."""
    prop_cameras: bool = False
    """Whether props' cameras are recorded too."""
    readings: bool = True
    """Whether readings are recorded. If not, a sensor that no pilot or bridge uses costs nothing."""
    map: bool = True
    """Whether an OctoMap is made, for map.bt, the report, ROS and the console."""
    map_cell_size: Annotated[float, Within(0.01, 100)] | None = None
    """The cell size that the map starts with [m]. By default 0.2, or more if the sensors start too far apart."""
