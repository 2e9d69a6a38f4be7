"""Telemetry readouts for the pilot's panel, as text."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from halocline_isaac._controls import Cockpit

NOTHING = "-"


@dataclass(frozen=True)
class Gauge:
    caption: str
    unit: str
    decimals: int
    read: Callable[[Cockpit], float]

    def text(self, cockpit: Cockpit | None) -> str:
        value = math.nan if cockpit is None else float(self.read(cockpit))
        return f"{value:z.{self.decimals}f}" if math.isfinite(value) else NOTHING


def _telemetry(caption: str, unit: str, decimals: int, field: str, scale: float = 1.0) -> Gauge:
    return Gauge(caption, unit, decimals, lambda cockpit: scale * getattr(cockpit.telemetry, field)[0])


COLUMNS = (
    (
        _telemetry("Depth", "m", 2, "depth"),
        _telemetry("Altitude", "m", 2, "altitude"),
        _telemetry("Speed", "m/s", 2, "speed"),
        _telemetry("Turn rate", "°/s", 1, "angular_speed", 180 / math.pi),
        _telemetry("Acceleration", "m/s²", 2, "acceleration"),
        _telemetry("To station", "m", 1, "station_distance"),
        _telemetry("Pressure", "kPa", 1, "pressure", 1e-3),
        _telemetry("Temperature", "°C", 1, "temperature"),
        _telemetry("Collisions", "", 0, "collisions"),
    ),
    (
        Gauge("East", "m", 1, lambda cockpit: cockpit.position[0]),
        Gauge("North", "m", 1, lambda cockpit: cockpit.position[1]),
        Gauge("Roll", "°", 1, lambda cockpit: cockpit.rpy_deg[0]),
        Gauge("Pitch", "°", 1, lambda cockpit: cockpit.rpy_deg[1]),
        Gauge("Yaw", "°", 1, lambda cockpit: cockpit.rpy_deg[2]),
        _telemetry("Battery", "%", 0, "battery", 100),
        _telemetry("Voltage", "V", 1, "voltage"),
        _telemetry("Current", "A", 1, "current"),
        _telemetry("Used", "Wh", 1, "energy", 1 / 3600),
    ),
)


def clock(seconds: float) -> str:
    minutes, seconds = divmod(math.floor(seconds + 1e-6), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes:02}:{seconds:02}"
