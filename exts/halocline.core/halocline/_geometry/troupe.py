"""Animals as geometry: copies of a few shared meshes, which are chosen and posed anew for each moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from halocline._frames import Array, matrix_from_quat
from halocline._geometry.mesh import Indices, Mesh, bounds_of
from halocline._geometry.things import Thing

_OFFSTAGE = (0.0, 0.0, -1e6)
"""Where an animal is kept that is nowhere."""


@dataclass(frozen=True, eq=False)
class Figure:
    """An animal one unit long that faces +x, through the frames of one stroke."""

    label: str
    meshes: tuple[Mesh, ...]
    shown: Indices
    """The mesh of each part, shape (frames, parts)."""
    joints: Array | None = None
    """The position and the quaternion of each part, shape (frames, parts, 7); None where they all stay put."""

    @cached_property
    def bounds(self) -> Array:
        """In each frame, shape (frames, 2, 3)."""
        return np.array([bounds_of(points) for points in self._points()])

    @cached_property
    def radius(self) -> float:
        """Of the sphere about its origin that always holds it."""
        return max(float(np.linalg.norm(points, axis=1).max()) for points in self._points())

    def _points(self) -> list[Array]:
        def posed(frame: int, part: int) -> Array:
            points = self.meshes[self.shown[frame, part]].points
            if self.joints is None:
                return points
            return points @ matrix_from_quat(self.joints[frame, part, 3:]).T + self.joints[frame, part, :3]

        frames, parts = self.shown.shape
        return [np.concatenate([posed(frame, part) for part in range(parts)]) for frame in range(frames)]

    def frames_at(self, phases: Array) -> Indices:
        return (phases * len(self.shown)).astype(int) % len(self.shown)


@dataclass(frozen=True, eq=False)
class Poses:
    """Of every animal at one moment."""

    positions: Array
    """From the scene's origin; NaN for one that is nowhere."""
    orientations: Array
    phases: Array
    """Of the stroke [turns]."""


@dataclass(frozen=True)
class Parts:
    """The copies of meshes that make up the animals."""

    meshes: Indices
    """Into `Troupe.meshes`."""
    positions: Array
    orientations: Array


@dataclass(frozen=True)
class Band:
    """Animals that share a figure."""

    figure: Figure
    names: Sequence[str]
    lengths: Array
    """[m]"""


class Troupe:
    """All the animals of a scene, numbered from 0 band after band."""

    def __init__(self, bands: Sequence[Band]) -> None:
        self.bands, figures = bands, list(dict.fromkeys(band.figure for band in bands))
        self.meshes = [(figure.label, mesh) for figure in figures for mesh in figure.meshes]
        """Each with its label."""
        self._first_mesh = dict(zip(figures, np.cumsum([0, *(len(each.meshes) for each in figures)]), strict=False))
        self._starts = np.cumsum([0, *(len(band.lengths) for band in bands)])
        self.lengths = np.concatenate([band.lengths for band in bands])
        parts = np.repeat([band.figure.shown.shape[1] for band in bands], np.diff(self._starts))
        self.owners = np.repeat(np.arange(len(self.lengths)), parts)
        """For each part, the animal that it is of."""
        self.scales = self.lengths[self.owners]

    def parts(self, poses: Poses) -> Parts:
        positions = np.where(np.isnan(poses.positions), _OFFSTAGE, poses.positions)[self.owners]
        orientations, meshes, first = poses.orientations[self.owners], [], 0
        for band, start, end in zip(self.bands, self._starts, self._starts[1:], strict=False):
            figure = band.figure
            frames = figure.frames_at(poses.phases[start:end])
            meshes.append(self._first_mesh[figure] + figure.shown[frames].ravel())
            own, first = slice(first, first + len(meshes[-1])), first + len(meshes[-1])
            if figure.joints is not None:
                joints, turn = figure.joints[frames].reshape(-1, 7), Rotation.from_quat(orientations[own])
                positions[own] += turn.apply(joints[:, :3] * self.scales[own, None])
                orientations[own] = (turn * Rotation.from_quat(joints[:, 3:])).as_quat()
        return Parts(np.concatenate(meshes), positions, orientations)

    def thing(self, animal: int, poses: Poses, origin: Array) -> Thing:
        number = int(np.searchsorted(self._starts, animal, "right")) - 1
        band, rotation = self.bands[number], matrix_from_quat(poses.orientations[animal])
        low, high = band.figure.bounds[band.figure.frames_at(poses.phases[animal])] * self.lengths[animal]
        center = origin + poses.positions[animal] + rotation @ (low + high) / 2
        return Thing(band.names[animal - self._starts[number]], band.figure.label, center, rotation, high - low)
