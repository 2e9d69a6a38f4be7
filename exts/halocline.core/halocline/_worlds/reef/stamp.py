"""An island from the user's greyscale heightmap."""

import io
import warnings
from pathlib import Path

import numpy as np
from scipy import ndimage

from halocline._errors import InputError
from halocline._frames import Array
from halocline._resources import optional
from halocline._spec.files import read_bytes
from halocline._spec.worlds import ReefSpec
from halocline._worlds.noise import ramp
from halocline._worlds.reef.plan import DEEPEST, MARGIN, Plan, lattice_around, narrowing, sunk_at_edge

MAX_SIDE = 4096
MAX_BYTES = 100_000_000
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP")
_BLACK, _WHITE = -20.0, 10.0
"""The height of black, and that of white where no elevation is given [m]."""
_PLATFORM = -2.0


def read_stamp(path: Path) -> Array:
    """Read a heightmap, from 0 for black to 1 for white, with the southern row first."""
    pillow, data = optional("PIL.Image", "all"), read_bytes(path, MAX_BYTES)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image = pillow.open(io.BytesIO(data), formats=_FORMATS)
            if min(image.size) < 2 or max(image.size) > MAX_SIDE:
                raise ValueError(f"it is {image.width} by {image.height} pixels, and a side may be 2 to {MAX_SIDE:,}")
            if image.mode == "F" or image.mode.startswith("I"):
                values = np.asarray(image, dtype=np.float32) / (1.0 if image.mode == "F" else 65535.0)
            else:
                colors = np.asarray(image.convert("RGBA"))
                if np.ptp(colors[..., :3], axis=-1).max() > 16:
                    raise ValueError("it is in colour. Save it as greyscale")
                values = colors[..., 1] * (colors[..., 3] / np.float32(255**2))
            if not ((values >= 0.0) & (values <= 1.0)).all():
                raise ValueError("its values must be from 0 to 1, or whole numbers of up to 16 bits")
    except pillow.UnidentifiedImageError:
        raise InputError(f"{path}: is no height stamp: it is none of {', '.join(_FORMATS)}.") from None
    except Exception as error:  # Each of Pillow's readers fails in its own way on a damaged file.
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(f"{path}: is no height stamp: {cause.rstrip('.')}.") from None
    return np.asarray(values[::-1])


def stamp_plan(path: Path, spec: ReefSpec, random: np.random.Generator) -> Plan:
    """The plan of an island from a heightmap. Middle grey is the shore. Past the image's edge the bed falls away."""
    greys, narrow = read_stamp(path), narrowing(spec.size)
    pixel = spec.size / (max(greys.shape) - 1)
    height, width = pixel * np.subtract(greys.shape, 1)
    lattice = lattice_around(width, height, spec.size)
    greys = ndimage.uniform_filter(greys, int(lattice.cell / pixel) | 1, mode="nearest")
    places = [(lattice.y + height / 2) / pixel, (lattice.x + width / 2) / pixel]
    greys = ndimage.map_coordinates(greys, places, order=1, mode="nearest")
    heights = np.interp(greys, (0.0, 0.5, 1.0), (_BLACK, 0.0, spec.elevation or _WHITE))
    beyond = np.hypot(np.maximum(np.abs(lattice.x) - width / 2, 0), np.maximum(np.abs(lattice.y) - height / 2, 0))
    heights += (-DEEPEST - heights) * ramp(
        beyond * np.exp(0.5 * lattice.noise(random, 40.0)), 0.0, 0.9 * MARGIN * narrow
    )

    platform = ndimage.binary_fill_holes(heights > _PLATFORM)
    # However wide the image makes its slopes, their reefs go by depth.
    seaward = np.minimum(-lattice.inside(platform) / narrow, np.interp(-heights, (2, 11, 21, DEEPEST), (5, 28, 36, 50)))
    inland = lattice.inside(heights > 0.0) / narrow
    return Plan(
        lattice, sunk_at_edge(lattice, heights, 12.0 * narrow), seaward, inland, np.zeros(lattice.shape, dtype=bool)
    )
