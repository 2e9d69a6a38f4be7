"""The keyword arguments of environments: those of every task, and those of the built-in ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any

from halocline._spec.environment import WaterSpec, WindSpec
from halocline._spec.schema import ConfigPath, Fraction, ReadWith, Within, describe, is_list, parse, parse_record
from halocline._spec.vehicle import VehicleModel, read_model

Range = tuple[float, float]
Metres = Annotated[float, Within(0.01, 1000)]
Pixels = Annotated[int, Within(16, 4096)]
_MAX_DECIMATION = 1000
"""The most physics steps for one action."""


def _read_range(limits: Within, value: Any, place: ConfigPath) -> Range:
    number: Any = Annotated[float, limits]
    low, high = parse(tuple[number, number], value, place) if is_list(value) else [parse(number, value, place)] * 2
    if low > high:
        place.fail(f"must have its lower limit first, not {low:g} and then {high:g}.")
    return low, high


def range_within(low: float, high: float) -> ReadWith:
    """A minimum and a maximum within these limits, or one number for both."""
    return ReadWith(partial(_read_range, Within(low, high)))


@dataclass(frozen=True)
class Randomize:
    """Domain randomisation ranges, sampled uniformly for each episode. The first six are factors."""

    mass: Annotated[Range, range_within(0.01, 100)] = (0.9, 1.1)
    """Factor on mass, inertia and volume together, which keeps the trim."""
    buoyancy: Annotated[Range, range_within(0.01, 100)] = (0.98, 1.02)
    """Further factor on volume, as `inertia` is on inertia."""
    inertia: Annotated[Range, range_within(0.01, 100)] = (0.9, 1.1)
    added_mass: Annotated[Range, range_within(0, 100)] = (0.7, 1.3)
    """Factor per axis."""
    damping: Annotated[Range, range_within(0, 100)] = (0.7, 1.3)
    """Factor per axis; a single one for triangle drag."""
    thrust: Annotated[Range, range_within(0, 100)] = (0.85, 1.15)
    """Factor per thruster or propeller."""
    buoyancy_shift: Annotated[Range, range_within(-10, 10)] = (-0.002, 0.002)
    """Of the centre of buoyancy, per axis [m]."""
    current: Annotated[Range, range_within(0, 20)] = (0.0, 0.25)
    """Horizontal, in any direction, added to the water's own [m/s]."""
    charge: Annotated[Range, range_within(0, 1)] = (0.5, 1.0)
    """Fraction of the battery's charge. Less gives less thrust."""
    tilt_deg: Annotated[Range, range_within(0, 180)] = (0.0, 10.0)
    """Initial tilt from level."""


_ONE, _NONE = (1.0, 1.0), (0.0, 0.0)
FIXED = Randomize(_ONE, _ONE, _ONE, _ONE, _ONE, _ONE, buoyancy_shift=_NONE, current=_NONE, charge=_ONE, tilt_deg=_NONE)


def _read_randomize(value: Any, place: ConfigPath) -> Randomize:
    if isinstance(value, bool):
        return Randomize() if value else FIXED
    return parse_record(Randomize, value, place)


def _read_overrides(value: Any, place: ConfigPath) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        place.fail(f"must be a dict, as that of halocline.load is, not {describe(value)}.")
    return dict(value)


@dataclass(frozen=True)
class TaskSettings:
    control_rate_hz: Annotated[float, Within(0.1, 1e4)] = 20.0
    """An action must last a whole number of steps, up to 1,000."""
    randomize: Annotated[Randomize, ReadWith(_read_randomize)] = FIXED
    """True by default in the built-in tasks."""
    noise: Annotated[float, Within(0, 100)] = 1.0
    """Scales sensor errors; 0 observes the truth."""
    world_seed: Annotated[int, Within(0, 2**63 - 1)] | None = None
    """Seeds the waves, gusts and the world's layout. By default the scenario's `seed`."""
    overrides: Annotated[Mapping[str, Any], ReadWith(_read_overrides)] = field(default_factory=dict)
    """Changes to the task's scenario, as in `halocline.load`."""
    render_size: tuple[Pixels, Pixels] = (480, 360)
    device: str = "cpu"

    def check(self, place: ConfigPath) -> None:
        """Refuse a combination of settings, with `(place / key).fail(reason)`."""


def steps_per_action(control_rate_hz: float, dt: float, place: ConfigPath) -> int:
    steps = 1.0 / (control_rate_hz * dt)
    if not 1 <= round(steps) <= _MAX_DECIMATION or abs(steps - round(steps)) > 1e-4 * steps:
        (place / "control_rate_hz").fail(
            f"must make an action last a whole number of steps, from 1 to {_MAX_DECIMATION}, "
            f"but with a dt of {dt:g} it lasts {steps:.4g}. Change either."
        )
    return round(steps)


@dataclass(frozen=True, kw_only=True)
class GoalSettings(TaskSettings):
    vehicle: Annotated[VehicleModel, ReadWith(read_model)]
    """A boat or an underwater vehicle."""
    water: WaterSpec = field(default_factory=WaterSpec)
    """As in a scenario, without level or tide. Like `wind`, calm by default."""
    wind: WindSpec = field(default_factory=WindSpec)
    depth: Annotated[float, Within(0.01, 1000)] = 10.0
    """Of the station, the course or the mean seabed [m]."""
    dt: Annotated[float, Within(1e-5, 0.1)] = 0.01
    effort: Fraction = 0.1
    """Control cost: the fraction of reward lost with every actuator saturated."""

    def check(self, place: ConfigPath) -> None:
        if self.water.level or self.water.tide.range:
            (place / "water" / ("level" if self.water.level else "tide")).fail(
                "cannot be set here, where the surface is at z = 0. Set depth instead."
            )
        if self.vehicle.rotors or self.vehicle.wheels:
            (place / "vehicle").fail("has rotors or wheels, but these tasks are for boats and underwater vehicles.")
        if not self.vehicle.num_actuators:
            (place / "vehicle").fail("has no thrusters, propellers or driven fins, so no action could move it.")
