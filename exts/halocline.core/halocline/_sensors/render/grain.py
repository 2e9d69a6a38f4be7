"""Our own repeating textures, one for each material. They vary a colour about its mean, and roughen its surface."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from halocline._frames import Array
from halocline._kept import kept_array
from halocline._sensors.render import atlas

_SIZE = 512
PATCHES = "patches"
"""Not a material, but the broad mottling that lies over all of them."""


class _Canvas:
    def __init__(self, name: str, width: float) -> None:
        self._random, self._width = np.random.default_rng(list(name.encode())), width
        self.y, self.x = np.mgrid[:_SIZE, :_SIZE] * (width / _SIZE)

    def noise(self, largest: float, smallest: float, stretch: float = 1.0) -> Array:
        """Of unit variance, shared evenly among the octaves between two wavelengths [m]."""
        north, east = (each(_SIZE, self._width / _SIZE) for each in (np.fft.fftfreq, np.fft.rfftfreq))
        waves = np.maximum(np.hypot(east * stretch, north[:, None]), 1e-6)
        strength = np.exp(-((waves * smallest) ** 2) - (waves * largest) ** -2.0) / waves
        field = np.fft.irfft2(strength * np.exp(2j * np.pi * self._random.random(waves.shape)), (_SIZE, _SIZE))
        return field / field.std()

    def specks(self, size: float, rarity: float) -> Array:
        """Blobs that rise from 0 towards 1."""
        return np.tanh(2.0 * np.maximum(self.noise(2.5 * size, 1.5 * size) - rarity, 0.0))

    def stones(self, size: float, wobble: float = 0.0) -> tuple[Array, Array, Array]:
        """Close-packed domes from 0 to 1 high, and two normal numbers for each. Their outlines stray by `wobble`."""
        seeds = self._random.uniform(0.0, self._width, (int((self._width / size) ** 2), 2))
        places = [axis + (wobble and wobble * self.noise(size, size / 4)) for axis in (self.x, self.y)]
        distances, nearest = cKDTree(seeds, boxsize=self._width).query(np.stack(places, axis=-1), 2)
        domes = np.sqrt(1.0 - (distances[..., 0] / distances[..., 1]) ** 2)
        return domes, *self._random.standard_normal((2, len(seeds)))[:, nearest[..., 0]]


# Each gives brightness and warmth about 0, and height [m].
Maps = tuple[Array, Array, Array]


def _patches(canvas: _Canvas) -> Maps:
    lumps = canvas.noise(0.7, 0.12)
    return 0.11 * canvas.noise(4.0, 0.06) + 0.03 * lumps, 0.05 * canvas.noise(4.0, 0.3), 0.004 * lumps


def _mud(canvas: _Canvas) -> Maps:
    lumps, crumbs = canvas.noise(0.25, 0.04), canvas.noise(0.04, 0.008)
    litter, shells = canvas.specks(0.03, 2.0), canvas.specks(0.012, 2.6)
    tone = 0.06 * lumps + 0.11 * crumbs - 0.55 * litter + 1.1 * shells
    return tone, 0.04 * canvas.noise(0.3, 0.02), 0.003 * lumps + 0.0005 * crumbs + 0.005 * litter + 0.003 * shells


def _sand(canvas: _Canvas) -> Maps:
    phase = 2 * np.pi * (6.5 * canvas.x + 2.0 * canvas.y) + 2.4 * canvas.noise(1.0, 0.5)
    ripples = (np.cos(phase) + 0.25 * np.cos(2 * phase)) * (1.0 + 0.35 * canvas.noise(1.0, 0.4))
    grains, bits = canvas.noise(0.03, 0.005), canvas.specks(0.012, 2.2)
    return (
        0.04 * ripples + 0.09 * grains - 0.5 * bits,
        0.02 * canvas.noise(0.2, 0.01),
        0.006 * ripples + 0.0003 * grains,
    )


def _gravel(canvas: _Canvas) -> Maps:
    domes, shade, warmth = canvas.stones(0.045)
    return 0.8 * domes + 0.22 * shade * domes + 0.05 * canvas.noise(0.02, 0.006), 0.08 * warmth, 0.012 * domes


def _rock(canvas: _Canvas) -> Maps:
    crags, grains, crust = np.abs(canvas.noise(0.5, 0.08)), canvas.noise(0.06, 0.006), canvas.specks(0.04, 1.4)
    cracks = np.exp(-12.0 * crags)
    tone = 0.09 * canvas.noise(0.4, 0.03) + 0.11 * grains - 0.3 * cracks + 0.3 * crust
    return tone, 0.05 * canvas.noise(0.5, 0.03), 0.005 * crags + 0.0006 * grains


def _concrete(canvas: _Canvas) -> Maps:
    grains, pits = canvas.noise(0.04, 0.005), canvas.specks(0.008, 2.2)
    tone = 0.07 * canvas.noise(0.5, 0.03) + 0.08 * grains - 0.55 * pits
    return tone, 0.02 * canvas.noise(0.6, 0.05), 0.0002 * grains - 0.001 * pits


def _metal(canvas: _Canvas) -> Maps:
    """Painted, and long under water."""
    rust, growth = np.clip(canvas.noise(0.3, 0.012) - 1.2, 0.0, 1.0), canvas.specks(0.012, 2.1)
    tone = 0.06 * canvas.noise(0.4, 0.008) - 0.6 * rust - 0.3 * growth
    return tone, 0.3 * rust, 0.0006 * rust + 0.002 * growth


def _wood(canvas: _Canvas) -> Maps:
    fibres = canvas.noise(0.08, 0.006, stretch=14.0)
    return 0.16 * fibres + 0.05 * canvas.noise(0.4, 0.01), 0.03 * fibres, 0.0003 * fibres


def _plastic(canvas: _Canvas) -> Maps:
    scuffs = canvas.noise(0.2, 0.006)
    return 0.04 * scuffs - 0.3 * canvas.specks(0.01, 2.3), 0 * scuffs, 0.00003 * scuffs


def _plant(canvas: _Canvas) -> Maps:
    leaves = canvas.noise(0.6, 0.05)
    return 0.3 * leaves, 0.1 * canvas.noise(1.0, 0.1), 0.012 * leaves


def _coral(canvas: _Canvas) -> Maps:
    """Reef rock: crusts and small colonies of many ages, with knobs on them and crevices between them."""
    (crusts, shade, warmth), (knobs, tint, hue) = canvas.stones(0.21, 0.017), canvas.stones(0.042, 0.004)
    rough, holes = 0.6 + 0.4 * np.tanh(2.0 * shade * warmth), canvas.specks(0.07, 1.0)
    lit = crusts**0.7 * (1.0 + rough * (1.3 * knobs + 0.2 * tint - 1.0)) * (1.0 - 0.7 * holes)
    tone = 1.55 * lit * np.exp(0.22 * shade + 0.12 * canvas.noise(0.03, 0.01))
    return tone, 0.2 * warmth + 0.07 * hue, 0.022 * crusts + 0.007 * rough * knobs - 0.02 * holes


GRAINS: dict[str, tuple[Callable[[_Canvas], Maps], float, float]] = {
    PATCHES: (_patches, 11.3, 0.0),
    "rock": (_rock, 1.5, 1.0),
    "mud": (_mud, 2.0, 1.0),
    "sand": (_sand, 2.0, 0.5),
    "gravel": (_gravel, 1.5, 0.7),
    "concrete": (_concrete, 1.3, 0.5),
    "metal": (_metal, 1.3, 0.5),
    "wood": (_wood, 1.5, 0.6),
    "plastic": (_plastic, 1.0, 0.1),
    "plant": (_plant, 5.0, 1.0),
    "coral": (_coral, 2.6, 0.6),
    "flesh": (_plastic, 1.0, 0.0),
}
"""The maker of each, the width at which it repeats [m], and how strongly the patches show on it."""


@cache
def grain(name: str) -> NDArray[np.uint8]:
    """A `pyramid` of brightness, warmth and the two slopes, with 128 for zero and 100 to the unit."""
    return kept_array(f"grain-{name}", partial(_paint, name))


def _paint(name: str) -> NDArray[np.uint8]:
    make, width, _ = GRAINS[name]
    tone, warmth, height = make(_Canvas(name, width))
    slopes = [(np.roll(height, -1, axis) - np.roll(height, 1, axis)) * (0.5 * _SIZE / width) for axis in (1, 0)]
    maps = np.clip(np.stack([tone - tone.mean(), warmth, *slopes], axis=-1), [-0.9, -0.5, -1.2, -1.2], 1.2)
    return atlas.pyramid(((128 + 100 * (maps - maps.mean(axis=(0, 1)))) / 255).astype(np.float32))
