"""Read the props on a stage, with the poses and attributes that tasks and sensors need."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from halocline._errors import InputError
from halocline._frames import Array
from halocline._spec.scenario import PingerSpec
from halocline._spec.schema import ZERO, Degrees, Fraction, Length, Place, Position, Within, parse_record
from halocline._usd.prims import name_of, read_settings, world_matrix, world_pose
from halocline._usd.scenario import find_prims
from halocline._usd.stage import authored_path


@dataclass(frozen=True)
class PropAttributes:
    model: str = "mesh"
    size: tuple[Length, Length, Length] = (1.0, 1.0, 1.0)
    briefing_error: Position = ZERO
    """Offset from the prop's true position to the one that a pilot is given."""
    briefing_yaw_error_deg: Degrees = 0.0
    pinger: PingerSpec | None = None


@dataclass(frozen=True)
class PlumeAttributes:
    """Dye that rises from a point and spreads."""

    height: Annotated[float, Within(0.1, 20)] = 1.5
    color: tuple[Fraction, Fraction, Fraction] = (1.0, 0.08, 0.4)


@dataclass(frozen=True)
class Landmark:
    name: str
    prim: Any
    attributes: PropAttributes
    pose: Array
    """4x4, without scale."""
    size: Array
    """The size, multiplied by the prim's scale."""
    fittings: dict[str, Array]
    """Poses of its leak, dock or transceiver."""

    @property
    def position(self) -> Array:
        return self.pose[:3, 3]

    @property
    def focus(self) -> Array:
        """The target point of tasks that name this prop."""
        return self.fittings.get("leak", self.fittings.get("dock", self.pose))[:3, 3]


def _attributes(record: Any, prim: Any, source: str) -> Any:
    return parse_record(record, read_settings(prim), Place(f"{source}: {authored_path(prim)}"))


def read_landmarks(stage: Any, source: str) -> dict[str, Landmark]:
    landmarks: dict[str, Landmark] = {}
    for prim in find_prims(stage.GetPseudoRoot(), "prop"):
        if (name := name_of(prim)) in landmarks:
            raise InputError(f'{source}: {authored_path(prim)} repeats the name "{name}"; each prop needs its own.')
        attributes = _attributes(PropAttributes, prim, source)
        size = attributes.size * np.linalg.norm(world_matrix(prim)[:3, :3], axis=0)
        fittings = {
            kind: world_pose(child, source)
            for kind in ("leak", "dock", "transceiver")
            for child in find_prims(prim, kind)
        }
        landmarks[name] = Landmark(name, prim, attributes, world_pose(prim, source), size, fittings)
    return landmarks


def read_plumes(stage: Any, source: str) -> list[tuple[Array, PlumeAttributes]]:
    leaks = find_prims(stage.GetPseudoRoot(), "leak")
    return [(world_pose(prim, source)[:3, 3], _attributes(PlumeAttributes, prim, source)) for prim in leaks]


def find_station(landmarks: dict[str, Landmark]) -> Landmark | None:
    return next((landmark for landmark in landmarks.values() if "dock" in landmark.fittings), None)
