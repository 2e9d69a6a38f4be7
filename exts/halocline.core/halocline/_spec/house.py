"""Which room models a generated house is made of."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from halocline._spec.documents import find_file
from halocline._spec.schema import Name, Place, ReadWith, Within, choose, mapping, parse

RoomType = Literal["kitchen", "bathroom", "bedroom", "hall", "free-use", "office", "living", "centre"]
ROOM_TYPES: tuple[str, ...] = get_args(RoomType)
MAX_MODELS = 256


def _read_file(value: Any, place: Place) -> Path:
    return find_file(parse(str, value, place), place)


@dataclass(frozen=True)
class RoomFileSpec:
    """A user's own room model."""

    type: RoomType
    file: Annotated[Path, ReadWith(_read_file)]
    name: Name | None = None
    shell: bool = False
    """The file holds only furniture, and gets a floor, walls and a ceiling of ours."""

    @property
    def model(self) -> str:
        return (self.name or self.file.stem).lower()


def _read_choices(value: Any, place: Place) -> tuple[tuple[str, str], ...]:
    given = mapping({} if value is None else value, place)
    return tuple((choose(key, ROOM_TYPES, place), parse(str, name, place / key)) for key, name in given.items())


@dataclass(frozen=True)
class HouseSpec:
    add: Annotated[tuple[RoomFileSpec, ...], Within(0, MAX_MODELS)] = ()
    models: Annotated[tuple[tuple[str, str], ...], ReadWith(_read_choices)] = ()
    """Room types, each with the model that it is to have whatever the seed."""
    lights: bool | None = None
    """By default they are on unless there is water over the floor."""
