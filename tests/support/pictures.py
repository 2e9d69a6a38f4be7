"""What the tests of cameras share."""

import numpy as np

from support.common import alone, block, slab

EYE = {"name": "eye", "type": "camera", "width": 65, "height": 49, "noise": 0}
SPECK = block((0.002, 0.002, 0.002), mass=0.001)
"""A carrier too small to cast a shadow."""


def linear(rgb):
    value = rgb / 255
    return np.where(value < 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)


def wall(distance, z=-20, color=(1, 1, 1), **keys):
    return slab("wall", (distance + 0.5, 0, z), (1, 60, 30), color=color, label="wall", **keys)


def picture(position=(0, 0, -20), rpy_deg=(0, 0, 0), eye=(), **keys):
    return alone(SPECK, position, rpy_deg, [EYE | dict(eye)], **keys)[1].sensors["eye"].read()


def middle(reading):
    return linear(reading.rgb[0, 24, 32])


def rays(reading):
    """Through each pixel, in the camera's frame and one long along its axis."""
    (fx, _, cx), (_, fy, cy), _ = reading.intrinsics
    rows, columns = np.indices(reading.depth.shape[1:])
    return np.stack([np.ones(rows.shape), (cx - columns) / fx, (cy - rows) / fy], axis=-1)
