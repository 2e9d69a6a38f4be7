"""The animals, as users see them. There is one set for all environments, so no array has that axis."""

import numpy as np
from numpy.typing import NDArray

from halocline._errors import SetOnce
from halocline._frames import Array
from halocline._sim.life import Life
from halocline._sim.state_arrays import read_only


class FishView(SetOnce):
    """Each fish keeps its row all through a run. One that has no water left to be in is at NaN."""

    def __init__(self, life: Life | None, origin: Array) -> None:
        self._life, self._origin, groups = life, origin, life.spec.fish if life else ()
        names = np.array([group.species.name for group in groups], dtype=str)
        self.species: NDArray[np.str_] = np.repeat(names, np.array([group.count for group in groups], dtype=int))
        """Their labels, shape (fish,)."""
        self.species.flags.writeable = False

    @property
    def position(self) -> NDArray[np.float64]:
        """Of the middle of each, world frame [m], shape (fish, 3)."""
        life = self._life
        return read_only(life.poses.positions[: life.count] + self._origin if life else np.zeros((0, 3)))

    @property
    def velocity(self) -> NDArray[np.float64]:
        """World frame [m/s], shape (fish, 3)."""
        return read_only(self._life.velocities[: self._life.count].copy() if self._life else np.zeros((0, 3)))


class Swimmer(SetOnce):
    """A turtle or a diver."""

    def __init__(self, life: Life, number: int, origin: Array) -> None:
        self._life, self._row, self._origin = life, life.count + number, origin

    @property
    def position(self) -> NDArray[np.float64]:
        """World frame [m], shape (3,)."""
        return read_only(self._life.poses.positions[self._row] + self._origin)

    @property
    def velocity(self) -> NDArray[np.float64]:
        """World frame [m/s], shape (3,)."""
        return read_only(self._life.velocities[self._row].copy())
