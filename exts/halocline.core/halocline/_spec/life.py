"""Settings for fish (species, boids rules, habitat, appearance) and other swimmers.

Sizes on a fish's body are in body lengths, from snout to tail.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from halocline._errors import suggest
from halocline._resources import built_in
from halocline._spec.files import FORMAT_VERSION, deep_merge, find_file, read_document, strip_version
from halocline._spec.schema import (
    ConfigPath,
    Coordinate,
    Fraction,
    Name,
    Position,
    ReadWith,
    Within,
    as_mapping,
    check_unique_names,
    describe,
    parse,
    parse_record,
)

Color = tuple[Fraction, Fraction, Fraction]
Metres = Annotated[float, Within(0, 1e4)]
FishLength = Annotated[float, Within(0.02, 3)]
Weight = Annotated[float, Within(0, 10)]
Signed = Annotated[float, Within(-1, 1)]
SchoolSize = Annotated[int, Within(1, 5000)]


def _check_ranges(record: Any, place: ConfigPath, *keys: str) -> None:
    for key in keys:
        low, high = getattr(record, key)
        if low > high:
            (place / key).fail(f"must go from the least to the most, not from {low:g} to {high:g}.")


@dataclass(frozen=True)
class BoidRule:
    radius: Annotated[float, Within(0.1, 10)]
    """The neighbourhood radius [lengths]."""
    weight: Weight = 1.0


@dataclass(frozen=True)
class Habitat:
    depth: tuple[Metres, Metres] = (0.5, 30.0)
    """Depth range below low water [m]."""
    height: tuple[Metres, Metres] = (1.0, 1e4)
    """Altitude range [m]. A maximum under 10000 needs a seabed."""
    range: Annotated[float, Within(0.1, 1e4)] = 10.0
    """A school's home range [m]; at least three times its own radius."""
    host: Name | None = None
    """The label of the objects that each school takes as its home."""
    on_coral: bool = False
    """Settle by solids with `coral` in their label, if any are near."""
    grazing: Fraction = 0.0
    """Fraction of journeys after which a school feeds, head down, for 4 to 12 s."""

    def check(self, place: ConfigPath) -> None:
        _check_ranges(self, place, "depth", "height")


@dataclass(frozen=True)
class FishFin:
    span: tuple[Annotated[float, Within(0.1, 0.8)], Annotated[float, Within(0.1, 0.8)]]
    """The fin's start and end, measured from the snout."""
    height: Annotated[float, Within(0.005, 0.3)] = 0.05
    taper: Signed = 0.0
    """At 1 it is tallest in front, and at -1 behind."""

    def check(self, place: ConfigPath) -> None:
        _check_ranges(self, place, "span")


@dataclass(frozen=True)
class FishColors:
    """Linear albedos. Those that are left out follow the side's, or the fins'."""

    side: Color = (0.45, 0.5, 0.55)
    back: Color | None = None
    belly: Color | None = None
    scales: Color | None = None
    """The colour of the scales' edges."""
    fins: Color | None = None
    dorsal: Color | None = None
    pectoral: Color | None = None
    tail: Color | None = None
    rim: Color | None = None
    """The colour of the fins' edges."""
    iris: Color = (0.7, 0.65, 0.45)


@dataclass(frozen=True)
class FishMarking:
    """A colour stripe on both flanks, and on the fins that it crosses."""

    line: Annotated[tuple[tuple[Signed, Signed], ...], Within(1, 32)]
    """Points, as distances behind and above the snout."""
    width: Annotated[float, Within(0.005, 1)]
    color: Color
    rim: Color | None = None
    blur: Annotated[float, Within(0.001, 0.5)] = 0.01

    def check(self, place: ConfigPath) -> None:
        if not self.line:
            (place / "line").fail("needs at least one point.")


@dataclass(frozen=True)
class Look:
    height: Annotated[float, Within(0.08, 0.6)] = 0.24
    width: Annotated[float, Within(0.04, 0.4)] = 0.12
    waist: Annotated[float, Within(0.02, 0.3)] = 0.06
    """The body's height where it meets the tail."""
    snout: Fraction = 0.3
    """From pointed to blunt."""
    eye: Annotated[float, Within(0.005, 0.05)] = 0.02
    """The eye's radius."""
    tail: Annotated[float, Within(0.05, 0.5)] = 0.25
    """The tail's height."""
    fork: Signed = 0.5
    """How forked the tail is; below 0 it is rounded."""
    dorsal: FishFin = FishFin((0.28, 0.7))
    anal: FishFin = FishFin((0.52, 0.7), 0.04)
    pectoral: Annotated[float, Within(0.02, 0.3)] = 0.15
    """The pectoral fins' length."""
    colors: FishColors = FishColors()
    marks: Annotated[tuple[FishMarking, ...], Within(0, 64)] = ()
    """Stripes, painted in order."""

    def check(self, place: ConfigPath) -> None:
        if self.waist > self.height:
            (place / "waist").fail(f"must not exceed the height, which is {self.height:g}.")


@dataclass(frozen=True)
class Species:
    name: Name
    """Its semantic label. By default the file's name."""
    length: tuple[FishLength, FishLength]
    """The lengths of the smallest and the largest fish [m]."""
    description: str = ""
    speed: Annotated[float, Within(0.1, 5)] = 1.5
    """Cruising speed [lengths/s]."""
    top_speed: Annotated[float, Within(0.1, 5)] = 4.0
    """Maximum speed [lengths/s]."""
    school: SchoolSize = 20
    separation: BoidRule = BoidRule(1.4, 1.5)
    """With `alignment` and `cohesion`, the boids rules."""
    alignment: BoidRule = BoidRule(2.2)
    cohesion: BoidRule = BoidRule(2.8, 0.5)
    following: Weight = 1.0
    """The weight of following the school's leader."""
    wandering: Weight = 0.15
    """The weight of random wandering."""
    habitat: Habitat = Habitat()
    look: Look = Look()

    def check(self, place: ConfigPath) -> None:
        _check_ranges(self, place, "length")
        if self.speed > self.top_speed:
            (place / "speed").fail(f"must not exceed top_speed, which is {self.top_speed:g}.")


def read_species(value: Any, place: ConfigPath, name: str) -> Species:
    """A built-in name, a species file, or that file's keys in place. `name` serves where those give none."""
    if isinstance(value, Mapping):
        document = strip_version({"version": FORMAT_VERSION, **value}, place)
    else:
        path = _find_species_file(value, place)
        document, place = read_document(path)
        name = path.stem if re.fullmatch(r"[A-Za-z][\w-]{0,63}", path.stem, re.ASCII) else name
    if (base := document.pop("extends", None)) is not None:
        shipped, parent = built_in("species"), parse(str, base, place / "extends").lower()
        if parent not in shipped:
            (place / "extends").fail(f"must be a built-in species, not {describe(base)}. {suggest(parent, shipped)}")
        document = deep_merge(read_document(shipped[parent])[0], document)
    return parse_record(Species, {"name": name} | document, place)


def _find_species_file(value: Any, place: ConfigPath) -> Path:
    name, shipped = parse(str, value, place), built_in("species")
    if "." in name:
        return find_file(name, place)
    if name.lower() not in shipped:
        place.fail(f"is neither a built-in species nor a file: {describe(name)}. {suggest(name, shipped)}")
    return shipped[name.lower()]


MAX_FISH = 200_000
_MAX_GROUPS = 32

Count = Annotated[int, Within(0, MAX_FISH)]


@dataclass(frozen=True)
class FishSpec:
    """A group of fish of one species."""

    name: Name
    species: Annotated[Species, ReadWith(lambda value, _: value)]
    """By default the built-in species of the entry's name."""
    count: Count
    position: tuple[Coordinate, ...] | None = None
    """x, y and optionally z. The species' `depth` is then ignored."""
    radius: Annotated[float, Within(0.1, 1e4)] | None = None
    """Schools settle and stay within this of `position` [m]. By default the species' `range`."""
    school: SchoolSize | None = None
    """Maximum fish per school. By default the species'."""

    def check(self, place: ConfigPath) -> None:
        if self.position is not None and len(self.position) not in (2, 3):
            (place / "position").fail(f"must be a list of 2 or 3 numbers, not of {len(self.position)}.")
        if self.radius is not None and self.position is None:
            (place / "radius").fail("needs a position.")


def _read_fish(value: Any, place: ConfigPath) -> tuple[FishSpec, ...]:
    """The groups by name, which is also the species unless one is given. A bare number is the count."""
    groups, given = [], as_mapping({} if value is None else value, place)
    if len(given) > _MAX_GROUPS:
        place.fail(f"has {len(given)} entries; the limit is {_MAX_GROUPS}.")
    for name, entry in given.items():
        where = place / name[:64]
        keys = as_mapping(entry, where) if isinstance(entry, Mapping) else {"count": parse(Count, entry, where)}
        if "name" in keys:
            (where / "name").fail("is not a known key. An entry's own key is its name.")
        parse(Name, name, where)
        species = read_species(keys.get("species", name), where / "species" if "species" in keys else where, name)
        groups.append(parse_record(FishSpec, keys | {"name": name, "species": species}, where))
    return tuple(groups)


@dataclass(frozen=True)
class SwimmerSpec:
    name: Name
    model: Literal["turtle", "diver"]
    """Also its label. A turtle is 1.15 m long, a diver 2.25 m."""
    path: Annotated[tuple[Position, ...], Within(0, 1000)] = ()
    """Waypoints of a closed loop. By default a circle near the vehicles, clear of solids."""
    on_bed: bool = False
    """z is the altitude over a smoothed bottom profile, rocks and coral included."""
    speed: Annotated[float, Within(0.01, 3)] = 0.4
    """[m/s]"""

    def check(self, place: ConfigPath) -> None:
        if self.path and len(set(self.path)) < 3:
            (place / "path").fail("needs at least three different points, to make a loop.")
        if self.on_bed and not self.path:
            (place / "on_bed").fail("needs a path.")


@dataclass(frozen=True)
class LifeSpec:
    abundance: Annotated[float, Within(0, 1000)] = 1.0
    """Multiplies every count. 0 leaves no fish or swimmers, and no cost."""
    fish: Annotated[tuple[FishSpec, ...], ReadWith(_read_fish)] = ()
    swimmers: Annotated[tuple[SwimmerSpec, ...], Within(0, 64)] = ()

    def check(self, place: ConfigPath) -> None:
        check_unique_names(self.swimmers, place / "swimmers")
        if (total := sum(group.count for group in self.scaled.fish)) > MAX_FISH:
            place.fail(f"has {total:,} fish; the limit is {MAX_FISH:,}.")

    @property
    def scaled(self) -> "LifeSpec":
        """These settings with the abundance applied, and without the entries that then have no fish."""
        scaled = (replace(group, count=round(group.count * self.abundance)) for group in self.fish)
        return LifeSpec(1.0, tuple(group for group in scaled if group.count), self.swimmers if self.abundance else ())

    @property
    def is_empty(self) -> bool:
        return self.scaled == LifeSpec()
