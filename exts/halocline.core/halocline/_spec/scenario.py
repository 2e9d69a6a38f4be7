"""Scenario settings: world, vehicles, props and tasks. Positions are in the world frame (x east, y north, z up)."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from halocline._errors import suggest
from halocline._resources import built_in
from halocline._spec.environment import Daylight, SunSpec, WaterSpec, WindSpec
from halocline._spec.files import find_file
from halocline._spec.life import LifeSpec
from halocline._spec.observations import Observations
from halocline._spec.recording import RecordingSpec
from halocline._spec.ros import RosSpec
from halocline._spec.schema import (
    ZERO,
    Angles,
    Distance,
    Fraction,
    Length,
    Name,
    Place,
    Position,
    ReadWith,
    Within,
    check_unique_names,
    choose,
    describe,
    parse,
)
from halocline._spec.tasks import FaultSpec, RulesSpec, TaskSpec
from halocline._spec.vehicle import Sensors, Shape, Units, Up, VehicleModel, read_model, read_shape
from halocline._spec.worlds import HouseSpec, ReefSpec

USD_SUFFIXES = (".usd", ".usda", ".usdc", ".usdz")
PROP_KINDS = ("gate", "buoy", "box", "cylinder", "sphere", "bin", "pipeline", "station")

Material = Literal["rock", "mud", "sand", "gravel", "concrete", "metal", "wood", "plastic", "plant", "coral", "flesh"]
MATERIALS: tuple[str, ...] = get_args(Material)
Pilot = Literal["none", "mission", "teleop", "ros", "ardupilot"]


class _Default(float):
    """Sentinel for a default number, distinguishable from the same value given explicitly."""


_DEFAULT_ZERO = _Default(0.0)


@dataclass(frozen=True)
class OriginSpec:
    """Where the world's origin is on the WGS 84 ellipsoid."""

    latitude_deg: Annotated[float, Within(-90, 90)] = 0.0
    longitude_deg: Annotated[float, Within(-180, 180)] = _DEFAULT_ZERO
    altitude: Annotated[float, Within(-2e4, 1e5)] = 0.0

    @property
    def has_longitude(self) -> bool:
        return not isinstance(self.longitude_deg, _Default)


@dataclass(frozen=True)
class WarningsSpec:
    range: Distance = 100.0
    """Warn beyond this distance from the station [m]."""
    proximity: Distance = 1.0
    """Warn when a solid comes this close to the vehicle's bounding sphere [m]."""


@dataclass(frozen=True)
class VehicleSpec:
    name: Name
    model: Annotated[VehicleModel, ReadWith(read_model)]
    position: Position | None = None
    """By default the clear place for its kind that is nearest the station's dock, the first room or the origin."""
    rpy_deg: Angles | None = None
    on_bed: bool = False
    """Stand it on the bed, tilted to the slope, with z the gap beneath it."""
    docked: bool = False
    """Held still until it is released."""
    pilot: Pilot = "none"
    sensors: Sensors | None = None
    """Replaces the model's own list."""
    warnings: WarningsSpec = WarningsSpec()

    def check(self, place: Place) -> None:
        check_unique_names(self.sensors or (), place / "sensors")
        if self.on_bed and self.position is None:
            (place / "on_bed").fail("needs a position.")


def _prop_model(value: Any, place: Place) -> str | Shape:
    name = parse(str, value, place)
    return read_shape(name, place) if "." in name else choose(name, PROP_KINDS, place)


@dataclass(frozen=True)
class PingerSpec:
    frequency_khz: Annotated[float, Within(1, 200)] = 30.0
    period: Annotated[float, Within(0.01, 1e4)] = 1.0
    source_level: Annotated[float, Within(0, 250)] = 170.0
    """[dB re 1 uPa at 1 m]"""


@dataclass(frozen=True)
class PropSpec:
    name: Name
    model: Annotated[str | Shape, ReadWith(_prop_model)]
    position: Position = ZERO
    rpy_deg: Angles = ZERO
    size: tuple[Length, Length, Length] | None = None
    jitter: tuple[Distance, Distance, Distance] = ZERO
    """The seed moves the prop by up to this much along each world axis [m]."""
    jitter_yaw_deg: Annotated[float, Within(0, 180)] = 0.0
    on_bed: bool = False
    """Count z from the bed beneath it."""
    color: tuple[Fraction, Fraction, Fraction] | None = None
    label: Name | None = None
    material: Material | None = None
    leak: bool = False
    """Give a pipeline a leak, at a place drawn from the seed."""
    pinger: PingerSpec | None = None
    units: Units | None = None
    up: Up | None = None
    sensors: Sensors = ()

    def check(self, place: Place) -> None:
        check_unique_names(self.sensors, place / "sensors")
        if self.leak and self.model != "pipeline":
            (place / "leak").fail("is only for a pipeline.")
        if self.size is not None and (self.model == "station" or isinstance(self.model, Shape)):
            (place / "size").fail("is not for a station or a mesh file, which have their own size.")


def read_world(value: Any, place: Place) -> str | Path:
    name, worlds = parse(str, value, place), built_in("worlds")
    if Path(name).suffix.lower() in USD_SUFFIXES:
        return find_file(name, place)
    if name.lower() not in worlds:
        place.fail(f"is neither a built-in world nor a USD file: {describe(name)}. {suggest(name, worlds)}")
    return name.lower()


@dataclass(frozen=True)
class Scenario:
    world: Annotated[str | Path, ReadWith(read_world)]
    description: str = ""
    seed: Annotated[int, Within(0, 2**63 - 1)] = 0
    dt: Annotated[float, Within(1e-5, 0.1)] = 0.0025
    daylight: Daylight | None = None
    """Illuminance on the surface [lx]. By default it follows `sun.time`, or else is that of a dull day."""
    sun: SunSpec = field(default_factory=SunSpec)
    origin: OriginSpec = OriginSpec()
    water: WaterSpec = field(default_factory=WaterSpec)
    wind: WindSpec = field(default_factory=WindSpec)
    reef: ReefSpec | None = None
    house: HouseSpec | None = None
    life: LifeSpec = field(default_factory=LifeSpec)
    observations: Observations | None = None
    """Observation files, which replace the world's own markers and transects."""
    vehicles: Annotated[tuple[VehicleSpec, ...], Within(0, 256)] = ()
    props: Annotated[tuple[PropSpec, ...], Within(0, 2000)] = ()
    tasks: Annotated[tuple[TaskSpec, ...], Within(0, 1000)] = ()
    faults: Annotated[tuple[FaultSpec, ...], Within(0, 1000)] = ()
    rules: RulesSpec = field(default_factory=RulesSpec)
    recording: RecordingSpec = field(default_factory=RecordingSpec)
    ros: RosSpec = field(default_factory=RosSpec)

    def check(self, place: Place) -> None:
        check_unique_names(self.vehicles, place / "vehicles")
        check_unique_names(self.props, place / "props")
        names = [vehicle.name for vehicle in self.vehicles]
        for key in ("tasks", "faults"):
            for index, entry in enumerate(getattr(self, key)):
                if not names:
                    (place / key).fail("need a vehicle to do them." if key == "tasks" else "need a vehicle.")
                if entry.vehicle is not None and entry.vehicle not in names:
                    cure = suggest(entry.vehicle, names)
                    (place / key / index / "vehicle").fail(f'cannot be "{entry.vehicle}". {cure}')
        for index, task in enumerate(self.tasks):
            others = [name for name in names if name != self.vehicle_for(task)]
            if task.onto is not None and task.onto not in others:
                cure = suggest(task.onto, others) if others else "There is none."
                (place / "tasks" / index / "onto").fail(f'must name another vehicle, not "{task.onto}". {cure}')

    def vehicle_for(self, entry: TaskSpec | FaultSpec) -> str:
        piloted = [vehicle for vehicle in self.vehicles if vehicle.pilot == "mission"]
        return entry.vehicle or (piloted or self.vehicles)[0].name
