"""Fish and other swimmers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from halocline._spec.schema import (
    Coordinate,
    Name,
    Place,
    Position,
    ReadWith,
    Within,
    check_unique_names,
    mapping,
    parse,
    parse_record,
)
from halocline._spec.species import SchoolSize, Species, read_species

MAX_FISH = 200_000
_MOST_GROUPS = 32

Count = Annotated[int, Within(0, MAX_FISH)]


@dataclass(frozen=True)
class FishSpec:
    """Some fish of one species."""

    name: Name
    species: Annotated[Species, ReadWith(lambda value, _: value)]
    count: Count
    position: tuple[Coordinate, ...] | None = None
    """x and y, and z if it matters. By default they settle near the vehicles, the tasks and the cameras."""
    radius: Annotated[float, Within(0.1, 1e4)] | None = None
    """How far they go from `position` [m]."""
    school: SchoolSize | None = None

    def check(self, place: Place) -> None:
        if self.position is not None and len(self.position) not in (2, 3):
            (place / "position").fail(f"must be a list of 2 or 3 numbers, not of {len(self.position)}.")
        if self.radius is not None and self.position is None:
            (place / "radius").fail("needs a position.")


def _read_fish(value: Any, place: Place) -> tuple[FishSpec, ...]:
    """By name, which is also the species unless one is given. A bare number is the count."""
    groups, given = [], mapping({} if value is None else value, place)
    if len(given) > _MOST_GROUPS:
        place.fail(f"has {len(given)} entries; the limit is {_MOST_GROUPS}.")
    for name, entry in given.items():
        where = place / name[:64]
        keys = mapping(entry, where) if isinstance(entry, Mapping) else {"count": parse(Count, entry, where)}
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
    path: Annotated[tuple[Position, ...], Within(0, 1000)] = ()
    """Points that it passes in turn, and then again. With none it circles near the vehicles."""
    on_bed: bool = False
    """Count z from whatever lies beneath."""
    speed: Annotated[float, Within(0.01, 3)] = 0.4
    """[m/s]"""

    def check(self, place: Place) -> None:
        if self.path and len(set(self.path)) < 3:
            (place / "path").fail("needs at least three different points, to make a loop.")
        if self.on_bed and not self.path:
            (place / "on_bed").fail("needs a path.")


@dataclass(frozen=True)
class LifeSpec:
    abundance: Annotated[float, Within(0, 1000)] = 1.0
    """Times each count of fish. At 0 there are no swimmers either."""
    fish: Annotated[tuple[FishSpec, ...], ReadWith(_read_fish)] = ()
    swimmers: Annotated[tuple[SwimmerSpec, ...], Within(0, 64)] = ()

    def check(self, place: Place) -> None:
        check_unique_names(self.swimmers, place / "swimmers")
        if (total := sum(group.count for group in self.present.fish)) > MAX_FISH:
            place.fail(f"has {total:,} fish; the limit is {MAX_FISH:,}.")

    @property
    def present(self) -> "LifeSpec":
        """With the abundance counted in, and without the entries that then have no fish."""
        scaled = (replace(group, count=round(group.count * self.abundance)) for group in self.fish)
        return LifeSpec(1.0, tuple(group for group in scaled if group.count), self.swimmers if self.abundance else ())

    @property
    def is_empty(self) -> bool:
        return self.present == LifeSpec()
