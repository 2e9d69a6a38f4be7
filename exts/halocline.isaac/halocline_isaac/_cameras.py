"""Cameras and ZED stereo cameras, rendered by RTX."""

from collections.abc import Callable
from typing import Any

from halocline._sensors.base import Sensor
from halocline._sim.external.cameras import RenderedCameras
from halocline._sim.simulation import Simulation
from halocline_isaac import _kit as kit


class RtxCameras(RenderedCameras):
    def __init__(
        self, sim: Simulation, stage: Any, wanted: Callable[[Sensor], bool], deliver: Callable[[Sensor, Any], None]
    ) -> None:
        super().__init__(sim, stage, wanted, deliver, kit.RenderProduct, kit.simulation_time)
