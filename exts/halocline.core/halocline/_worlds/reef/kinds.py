"""Catalogue of the scattered kinds: their models, colour palettes and labels."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from halocline._frames import Array
from halocline._mesh.mesh import Indices
from halocline._spec.worlds import CORALS
from halocline._worlds.noise import smoothstep
from halocline._worlds.reef import models
from halocline._worlds.reef.geometry import PaletteMesh, ambient_occlusion, wave_noise
from halocline._worlds.reef.lattice import blend

Color = tuple[float, float, float]
Palette = tuple[Color, Color, Color]
"""The albedo of the stem, the body and the tips."""
STATES = ("healthy", "bleached", "dead")


def _coral(body: Color, tips: Color) -> Palette:
    return (0.32 * body[0] + 0.01, 0.27 * body[1] + 0.01, 0.25 * body[2] + 0.005), body, tips


_GOLD = _coral((0.60, 0.36, 0.09), (0.92, 0.80, 0.50))
_TAN = _coral((0.50, 0.33, 0.17), (0.85, 0.76, 0.62))
_BLUE_TIPPED = _coral((0.38, 0.27, 0.16), (0.36, 0.50, 0.95))
_OLIVE = _coral((0.30, 0.30, 0.07), (0.70, 0.72, 0.32))
_GREEN = _coral((0.17, 0.36, 0.13), (0.55, 0.80, 0.42))
_PINK = _coral((0.70, 0.17, 0.22), (0.95, 0.55, 0.58))
_PURPLE = _coral((0.34, 0.13, 0.38), (0.70, 0.48, 0.88))
_MAUVE = _coral((0.33, 0.19, 0.22), (0.60, 0.44, 0.48))
_RUST = _coral((0.52, 0.19, 0.06), (0.90, 0.60, 0.30))
_YELLOW = _coral((0.68, 0.50, 0.06), (0.92, 0.82, 0.28))
_RED = _coral((0.72, 0.06, 0.04), (0.95, 0.24, 0.12))
_ORANGE = _coral((0.88, 0.26, 0.03), (0.95, 0.52, 0.12))
_BLEACHED: Palette = ((0.50, 0.48, 0.42), (0.84, 0.82, 0.76), (0.94, 0.93, 0.92))
_DEAD: Palette = ((0.06, 0.06, 0.035), (0.19, 0.17, 0.10), (0.27, 0.25, 0.18))
_TURF = (0.10, 0.14, 0.04)
_FLESH, _BARK = (0.80, 0.62, 0.55), (0.27, 0.21, 0.14)


@dataclass(frozen=True)
class ScatterKind:
    make: Callable[[np.random.Generator], PaletteMesh]
    shapes: int
    """The number of model variants. The palettes cycle through them."""
    palettes: tuple[Palette, ...]
    material: str = "rock"
    """A stony colony is limestone whose shape is modelled. `coral` is for a surface that stands for many."""
    spacing: float = 0.58
    """Its exclusion radius, as a fraction of its own radius."""
    shade: float = 0.8
    """How much it darkens the bed beneath it."""
    patch_size: float = 9.0
    """About how far across its patches are [m]."""
    faces_surge: bool = False
    layer: int = 0
    """Its vegetation layer. Only instances in the same layer exclude each other."""


KINDS = {
    "branching": ScatterKind(models.branching, 2, (_GOLD, _BLUE_TIPPED, _TAN, _PURPLE), spacing=0.5),
    "bushy": ScatterKind(models.bushy, 2, (_PINK, _GOLD, _PURPLE, _TAN, _GREEN, _RUST, _YELLOW), patch_size=5.0),
    "table": ScatterKind(models.table, 2, (_TAN, _OLIVE, _RUST, _BLUE_TIPPED), spacing=0.5, shade=1.1),
    "massive": ScatterKind(models.massive, 2, (_GOLD, _OLIVE, _TAN, _MAUVE), spacing=0.7),
    "brain": ScatterKind(models.brain, 1, (_YELLOW, _GREEN, _RUST), spacing=0.9),
    "foliose": ScatterKind(models.foliose, 2, (_OLIVE, _RUST, _GREEN, _GOLD), patch_size=7.0),
    "columnar": ScatterKind(models.columnar, 2, (_TAN, _YELLOW, _GOLD), patch_size=6.0),
    "encrusting": ScatterKind(
        models.encrusting, 2, (_RUST, _OLIVE, _TAN, _GREEN, _GOLD, _MAUVE), shade=0.5, patch_size=4.0
    ),
    "fan": ScatterKind(
        models.fan, 2, (_RED, _ORANGE, _PURPLE, _YELLOW), "plant", spacing=0.35, shade=0.1, faces_surge=True
    ),
    "soft": ScatterKind(
        models.soft, 1, tuple((_FLESH, *each[1:]) for each in (_RED, _PINK, _ORANGE, _PURPLE)), "plant", patch_size=5.0
    ),
    "sponge": ScatterKind(models.sponge, 2, (_PURPLE, _YELLOW, _ORANGE), spacing=0.9),
    "anemone": ScatterKind(
        models.anemone,
        1,
        (
            ((0.62, 0.05, 0.40), (0.48, 0.40, 0.14), (0.90, 0.84, 0.52)),
            ((0.75, 0.12, 0.05), (0.30, 0.44, 0.18), (0.90, 0.50, 0.70)),
        ),
        "plant",
        spacing=1.6,
    ),
    "seagrass": ScatterKind(
        models.seagrass, 2, (((0.04, 0.07, 0.02), (0.10, 0.24, 0.04), (0.32, 0.42, 0.10)),) * 2, "plant", 0.4, 1.3, 22.0
    ),
    "rock": ScatterKind(
        models.rock,
        3,
        (
            ((0.09, 0.08, 0.05), (0.33, 0.27, 0.19), (0.55, 0.28, 0.30)),
            ((0.08, 0.09, 0.04), (0.30, 0.28, 0.16), (0.56, 0.50, 0.36)),
            ((0.12, 0.09, 0.06), (0.42, 0.36, 0.26), (0.62, 0.56, 0.44)),
        ),
        "coral",
        shade=0.5,
    ),
    "palm": ScatterKind(
        models.palm, 3, ((_BARK, (0.07, 0.17, 0.02), (0.27, 0.40, 0.05)),) * 3, "plant", 0.4, 0.12, 25.0, layer=1
    ),
    "tree": ScatterKind(
        models.tree,
        2,
        ((_BARK, (0.025, 0.075, 0.015), (0.10, 0.25, 0.03)), (_BARK, (0.04, 0.10, 0.015), (0.20, 0.33, 0.04))),
        "plant",
        0.5,
        0.5,
        25.0,
        layer=1,
    ),
    "shrub": ScatterKind(
        models.shrub, 2, ((_BARK, (0.05, 0.13, 0.02), (0.22, 0.40, 0.06)),) * 2, "plant", 0.55, 0.6, layer=2
    ),
}


def label_of(kind: str, state: str) -> str:
    return kind if kind not in CORALS else f"{kind}-coral" if state == "healthy" else f"{state}-{kind}-coral"


@cache
def model_of(kind: str, shape: int) -> PaletteMesh:
    """A kind's mesh, of unit size and the same in every world."""
    return KINDS[kind].make(np.random.default_rng([shape, *kind.encode()])).normalized()


@cache
def _baked_occlusion(kind: str, shape: int) -> Array:
    """Baked ambient occlusion for each vertex, since the cameras compute none."""
    model = model_of(kind, shape)
    seen = ambient_occlusion(model)
    seen = np.minimum(seen / np.quantile(seen, 0.85), 1.0)
    return (0.42 + 0.58 * seen) * (0.5 + 0.5 * smoothstep(model.points[:, 2], -0.02, 0.3 * model.height))


@cache
def prototype(kind: str, variant: int, state: str) -> tuple[Array, Indices, Array]:
    """Points, faces, and a colour for each point."""
    shape = variant % KINDS[kind].shapes
    model, random = model_of(kind, shape), np.random.default_rng([variant, *kind.encode()])
    stem, body, tips = {"bleached": _BLEACHED, "dead": _DEAD}.get(state) or KINDS[kind].palettes[variant]
    colors = blend(blend(body, stem, np.clip(-model.tones, 0.0, 1.0)), tips, np.clip(model.tones, 0.0, 1.0))
    mottling = wave_noise(model.points, random, 11.0)
    if state == "dead":
        colors = blend(colors, _TURF, smoothstep(mottling, -0.3, 1.2))
    colors = colors * (_baked_occlusion(kind, shape) * (0.93 + 0.07 * np.tanh(mottling)))[:, None]
    return model.points.round(4), model.faces, colors.round(3)
