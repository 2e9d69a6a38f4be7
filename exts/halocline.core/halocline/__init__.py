"""Halocline, a marine robotics simulator. The names in ``__all__`` are the whole Python interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from halocline._errors import DivergenceError, HaloclineError, InputError

if TYPE_CHECKING:
    from halocline._sensors.base import Sample, Sensor
    from halocline._sensors.readings import Reading
    from halocline._sim.simulation import Simulation, load
    from halocline._sim.underwater_filter import add_water
    from halocline._sim.vehicle import Vehicle

__version__ = "0.2.0"
__all__ = [
    "DivergenceError",
    "HaloclineError",
    "InputError",
    "Reading",
    "Sample",
    "Sensor",
    "Simulation",
    "Vehicle",
    "add_water",
    "load",
]

# Warp and USD take a second to import, which `halocline --help` should not pay.
_LAZY = {
    "Reading": "_sensors.readings",
    "Sample": "_sensors.base",
    "Sensor": "_sensors.base",
    "add_water": "_sim.underwater_filter",
    "load": "_sim.simulation",
    "Simulation": "_sim.simulation",
    "Vehicle": "_sim.vehicle",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'halocline' has no attribute {name!r}")
    return getattr(import_module(f"halocline.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
