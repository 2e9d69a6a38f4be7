"""Find a yellow pipe and pink dye in a down camera's pixels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from halocline._frames import OPTICAL_IN_SENSOR, Array
from halocline._sensors.readings import Image

_WORKING_WIDTH = 80
_LEVELS = np.arange(256) / 255.0
_LINEAR = np.where(_LEVELS < 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4).astype(np.float32)


@dataclass(frozen=True)
class Glimpse:
    """One frame, shrunk and classified, with where the camera was thought to be."""

    image: Image
    position: Array
    rotation: Array
    """From the optical frame to the world's."""
    stride: int
    pipe: NDArray[np.bool_]
    dye: NDArray[np.bool_]

    def on_plane(self, mask: NDArray[np.bool_], z: float) -> Array:
        """x and y at which these pixels meet a level plane."""
        rows, columns = np.nonzero(mask)
        (focal, _, middle_x), (_, _, middle_y), _ = self.image.intrinsics
        right, down = (columns * self.stride - middle_x) / focal, (rows * self.stride - middle_y) / focal
        rays = right[:, None] * self.rotation[:, 0] + down[:, None] * self.rotation[:, 1] + self.rotation[:, 2]
        rays = rays[rays[:, 2] < -0.2]
        return self.position[:2] + rays[:, :2] * ((z - self.position[2]) / rays[:, 2:])

    def pixels_of(self, points: Array) -> Array:
        """Column and row of world points in the full image."""
        seen = np.einsum("pi,ij->pj", points - self.position, self.rotation @ self.image.intrinsics.T)
        return seen[:, :2] / np.maximum(seen[:, 2:], 1e-6)


def classify(image: Image, position: Array, rotation: Array) -> Glimpse:
    stride = max(image.rgb.shape[2] // _WORKING_WIDTH, 1)
    red, green, blue = np.moveaxis(_LINEAR[image.rgb[0, ::stride, ::stride]], -1, 0)
    # Colours are judged against the rest of the frame, since the water tints everything.
    green = green + 1e-4
    usual_blue, usual_green = np.median(blue / green), np.median(green)
    dye = (red > 0.9 * green) & (blue > 1.05 * green * min(usual_blue, 0.9)) & (red > 0.02)
    pipe = (blue < 0.62 * usual_blue * green) & (green > 1.25 * usual_green)
    return Glimpse(image, position, rotation @ OPTICAL_IN_SENSOR, stride, pipe, dye)


def fit_pipe(glimpse: Glimpse, z: float) -> tuple[Array, Array] | None:
    """A point on the pipe's centre line, and its direction either way; None unless something long is in view."""
    points = glimpse.on_plane(glimpse.pipe, z)
    if len(points) < 0.015 * glimpse.pipe.size:
        return None
    center = points.mean(axis=0)
    spreads, axes = np.linalg.eigh(np.einsum("pi,pj->ij", points - center, points - center))
    return (center, axes[:, 1]) if spreads[1] > 6.0 * spreads[0] else None


def find_source(glimpses: list[Glimpse], around: Array, z: float) -> Array | None:
    """The point at height z that is dyed from every viewpoint: parallax shifts the plume, but not its source."""
    axis = np.arange(-2.5, 2.5, 0.04)
    x, y = np.meshgrid(around[0] + axis, around[1] + axis)
    cells = np.column_stack([x.ravel(), y.ravel(), np.full(x.size, z)])
    dyed, viewed = np.zeros(len(cells)), np.zeros(len(cells))
    for glimpse in glimpses:
        column, row = np.rint(glimpse.pixels_of(cells) / glimpse.stride).astype(int).T
        inside = (row >= 0) & (row < glimpse.dye.shape[0]) & (column >= 0) & (column < glimpse.dye.shape[1])
        viewed += inside
        dyed[inside] += glimpse.dye[row[inside], column[inside]]
    # A cell that few frames saw could be dyed in all of them by chance.
    score = dyed / np.maximum(viewed, 0.8 * viewed.max() + 1e-9)
    return cells[score >= 0.9 * score.max()].mean(axis=0) if score.max() > 0.4 else None
