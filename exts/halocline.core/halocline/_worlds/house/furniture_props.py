"""Procedural household props, free-standing or wall-mounted."""

import numpy as np

from halocline._worlds.house.parts import (
    BLACK,
    BRASS,
    BRIGHTS,
    CREAM,
    GLASS,
    MUSTARD,
    RUST,
    SCREEN,
    SLATE,
    STEEL,
    WALNUT,
    WHITE,
    Finish,
    Furniture,
    MeshBuilder,
    finish,
)

_LEAF, _SOIL, _FELT, _BRICK = finish("4c8a3f"), finish("3a2a1e"), finish("227a4c"), finish("a35a42", "concrete")
_GOLDEN_ANGLE = 2.39996


def plant(height: float, pot: Finish = RUST) -> Furniture:
    parts, scale = MeshBuilder(), min(height, 1.0)
    rim, radius = 0.32 * scale, 0.17 * scale
    parts.revolve(0, 0, [(0.72 * radius, 0.0), (radius, rim), (0.88 * radius, rim), (0.86 * radius, 0.9 * rim)], pot)
    parts.cylinder(0, 0, (0.85 * rim, 0.93 * rim), 0.86 * radius, _SOIL)
    parts.cylinder(0, 0, (0.9 * rim, height - 0.2 * scale), 0.012 * scale, WALNUT)
    for index, share in enumerate(np.linspace(0.0, 1.0, int(14 + 12 * height))):
        turn, rise, length = index * _GOLDEN_ANGLE, 0.25 + 0.85 * share**2, 0.14 * scale
        way = np.array([np.cos(turn) * np.cos(rise), np.sin(turn) * np.cos(rise), np.sin(rise)])
        stem = (0, 0, rim + 0.08 * scale + share * (height - rim - 0.33 * scale))
        leaf = _LEAF.shaded(0.7 + 0.2 * (index % 4))
        parts.ellipsoid(stem + length * way, (length, 0.42 * length, 0.05 * length), leaf, (0.3, -rise, turn))
    return parts.build("plant")


def lamp(height: float, shade: Finish = CREAM) -> Furniture:
    parts, radius = MeshBuilder(), 0.21 if height > 1 else 0.13
    neck = height - 1.4 * radius
    parts.revolve(0, 0, [(0.7 * radius, 0.0), (0.7 * radius, 0.02), (0.016, 0.05), (0.016, neck + 0.02)], BRASS)
    parts.revolve(0, 0, [(radius, neck), (0.65 * radius, height)], shade)
    return parts.build("lamp")


def ceiling_light() -> Furniture:
    parts = MeshBuilder()
    parts.revolve(0, 0, [(0.08, 0.0), (0.17, 0.025), (0.22, 0.07)], WHITE)
    parts.cylinder(0, 0, (0.07, 0.1), 0.24, STEEL)
    return parts.build("lamp")


def rug(width: float, depth: float, *bands: Finish) -> Furniture:
    """A rug, whose bands go from the edge inwards."""
    parts = MeshBuilder()
    for index, band in enumerate(bands):
        parts.box(width - 0.22 * index, depth - 0.22 * index, (0.0, 0.004 + 0.0005 * index), band)
    return parts.build("rug")


def _framed(width: float, height: float, frame: Finish, inside: Finish) -> MeshBuilder:
    parts = MeshBuilder()
    parts.box(width, (0.0, 0.025), height, frame)
    parts.box(width - 0.06, (0.025, 0.027), height - 0.06, inside)
    return parts


def picture(width: float, height: float, seed: int) -> Furniture:
    """A framed picture of colour blocks and a disc."""
    parts, random = _framed(width, height, (BLACK, WALNUT, BRASS)[seed % 3], WHITE), np.random.default_rng(seed)
    half, colors = np.array([width, height]) / 2 - 0.07, random.permutation(len(BRIGHTS))
    (left, low), (right, high) = -half, half
    x, z = random.uniform(-0.5, 0.5, 2) * half
    blocks = (((left, x), (low, high)), ((x, right), (low, z)), ((x, right), (z, high)))
    for color, (across, up) in zip(colors, blocks, strict=False):
        parts.box(across, (0.027, 0.028), up, BRIGHTS[color])
    parts.tube([(x, 0.028, z), (x, 0.03, z)], 0.45 * float(half.min()), BRIGHTS[colors[3]])
    return parts.build("picture")


def mirror(width: float, height: float) -> Furniture:
    return _framed(width, height, STEEL, GLASS).build("mirror")


def whiteboard() -> Furniture:
    parts = _framed(1.4, 0.9, STEEL, WHITE)
    for row in range(5):
        z = 0.3 - 0.11 * row
        parts.box((0.55, 0.2 - 0.13 * (row * 2 % 3)), (0.027, 0.028), (z, z + 0.012), BRIGHTS[0])
        parts.box((-0.2 - 0.08 * row, -0.26 - 0.08 * row), (0.027, 0.028), (-0.3, -0.15 + 0.1 * row), BRIGHTS[1])
    return parts.build("whiteboard")


def clock() -> Furniture:
    parts = MeshBuilder()
    parts.tube([(0, 0.0, 0), (0, 0.03, 0)], 0.18, BLACK)
    parts.tube([(0, 0.03, 0), (0, 0.033, 0)], 0.16, WHITE)
    for x, z in ((0.07, 0.05), (-0.11, 0.07)):
        parts.tube([(0, 0.038, 0), (x, 0.038, z)], 0.007, BLACK)
    return parts.build("clock")


def screen(width: float) -> Furniture:
    """A television or, if it is small, a monitor."""
    parts, low = MeshBuilder(), 0.07 if width > 0.8 else 0.12
    parts.box(0.35 * width, 0.18, (0.0, 0.015), BLACK)
    parts.box(0.06, (-0.04, -0.01), (0.015, low + 0.1), BLACK)
    parts.box(width, (-0.015, 0.015), (low, low + 0.57 * width), BLACK)
    parts.box(width - 0.03, (0.015, 0.017), (low + 0.02, low + 0.57 * width - 0.015), SCREEN.shaded(2.5))
    return parts.build("television" if width > 0.8 else "monitor")


def keyboard() -> Furniture:
    parts = MeshBuilder()
    parts.box(0.42, 0.14, (0.0, 0.015), BLACK)
    for y in (-0.058, -0.028, 0.002, 0.032):
        parts.box(0.4, (y, y + 0.024), (0.015, 0.021), SLATE)
    return parts.build("keyboard")


def laptop() -> Furniture:
    parts = MeshBuilder()
    parts.box(0.33, (0.03, 0.26), (0.0, 0.014), STEEL)
    parts.box(0.29, (0.06, 0.17), (0.014, 0.016), BLACK)
    parts.box(0.33, (0.0, 0.008), (0.012, 0.23), STEEL, lean_deg=15)
    parts.box(0.31, (0.008, 0.01), (0.024, 0.222), SCREEN, lean_deg=15)
    return parts.build("laptop")


def printer() -> Furniture:
    parts = MeshBuilder()
    parts.box(0.44, (0.0, 0.34), (0.0, 0.2), WHITE.shaded(0.8), 0.015)
    parts.box(0.42, (0.01, 0.33), (0.2, 0.23), SLATE)
    parts.box(0.28, (0.34, 0.345), (0.06, 0.12), BLACK)
    parts.box(0.22, (0.34, 0.39), (0.065, 0.07), WHITE)
    return parts.build("printer")


def vase(paint: Finish) -> Furniture:
    parts = MeshBuilder()
    parts.revolve(0, 0, [(0.05, 0.0), (0.085, 0.08), (0.07, 0.16), (0.03, 0.22), (0.042, 0.26)], paint)
    for index in range(5):
        tip = (0.07 * np.cos(1.26 * index), 0.07 * np.sin(1.26 * index), 0.38 + 0.025 * (index % 3))
        parts.tube([(0, 0, 0.25), tip], 0.004, _LEAF)
        parts.ellipsoid(tip, 0.028, (MUSTARD, WHITE, RUST)[index % 3])
    return parts.build("vase")


def waste_bin(paint: Finish, height: float = 0.36) -> Furniture:
    parts = MeshBuilder()
    parts.revolve(0, 0, [(0.13, 0.0), (0.16, height), (0.15, height), (0.12, 0.02)], paint)
    return parts.build("waste-bin")


def coat_stand(*coats: Finish) -> Furniture:
    parts = MeshBuilder()
    parts.revolve(0, 0, [(0.22, 0.0), (0.22, 0.03), (0.03, 0.1), (0.022, 1.85)], WALNUT)
    for index in range(4):
        x, y = np.cos(index * np.pi / 2), np.sin(index * np.pi / 2)
        parts.tube([(0, 0, 1.62), (0.16 * x, 0.16 * y, 1.76)], 0.012, WALNUT)
        if index < len(coats):
            rings = [
                (0.24, 0.24, 0.1, 0.75),
                (0.22, 0.22, 0.1, 1.45),
                (0.14, 0.14, 0.06, 1.62),
                (0.03, 0.03, 0.01, 1.72),
            ]
            parts.loft(0.12 * x, 0.12 * y, rings, coats[index])
    return parts.build("coat-stand")


def radiator(width: float) -> Furniture:
    parts = MeshBuilder()
    parts.box(width - 0.02, (0.0, 0.06), (0.03, 0.52), WHITE.shaded(0.6))
    for x in np.arange(-width / 2, width / 2 - 0.04, 0.07).tolist():
        parts.box((x, x + 0.05), (0.02, 0.09), (0.0, 0.55), WHITE)
    return parts.build("radiator")


def fireplace() -> Furniture:
    parts = MeshBuilder()
    parts.box(1.5, (0.0, 0.5), (0.0, 0.12), SLATE)
    parts.box(0.8, (0.0, 0.06), (0.12, 0.8), BLACK)
    for side in (-1, 1):
        parts.box((side * 0.4, side * 0.68), (0.0, 0.36), (0.12, 0.8), _BRICK)
    parts.box(1.36, (0.0, 0.36), (0.8, 1.08), _BRICK)
    parts.box(1.5, (0.0, 0.42), (1.08, 1.14), WHITE)
    for y, z in ((0.15, 0.17), (0.27, 0.17), (0.21, 0.25)):
        parts.tube([(-0.25, y, z), (0.25, y, z)], 0.05, WALNUT)
    return parts.build("fireplace")


def piano() -> Furniture:
    parts = MeshBuilder()
    parts.box(1.46, (0.0, 0.34), (0.0, 1.17), BLACK)
    parts.box(1.5, (0.0, 0.37), (1.17, 1.2), BLACK)
    parts.box(1.46, (0.34, 0.6), (0.62, 0.71), BLACK)
    parts.box(1.3, (0.42, 0.59), (0.71, 0.73), WHITE)
    for key in (key for key in range(50) if key % 7 not in (2, 6)):
        parts.box((0.026 * key - 0.632, 0.026 * key - 0.618), (0.42, 0.53), (0.73, 0.742), BLACK)
    for x in (-0.69, 0.69):
        parts.box((x - 0.035, x + 0.035), (0.5, 0.58), (0.0, 0.62), BLACK)
    parts.box(0.42, (0.35, 0.36), (0.82, 1.08), CREAM)
    return parts.build("piano")


def pool_table() -> Furniture:
    parts = MeshBuilder()
    parts.legs(1.55, (-0.36, 0.36), 0.6, 0.08, WALNUT)
    parts.box(1.86, 1.0, (0.56, 0.75), WALNUT)
    parts.box(1.74, 0.88, (0.75, 0.76), _FELT)
    for side in (-1, 1):
        parts.box(1.9, (side * 0.44, side * 0.52), (0.75, 0.8), WALNUT)
        parts.box((side * 0.87, side * 0.95), 0.88, (0.75, 0.8), WALNUT)
        for x in (-0.85, 0.0, 0.85):
            parts.cylinder(x, side * 0.43, (0.76, 0.803), 0.05, BLACK)
    for index, paint in enumerate(BRIGHTS):
        parts.ellipsoid((0.15 * index - 0.6, 0.3 * np.sin(index * _GOLDEN_ANGLE), 0.788), 0.028, paint)
    return parts.build("pool-table")


def treadmill() -> Furniture:
    parts = MeshBuilder()
    parts.box(0.74, (0.0, 1.6), (0.0, 0.16), SLATE, 0.03)
    parts.box(0.52, (0.32, 1.55), (0.16, 0.166), BLACK)
    parts.box(0.7, (0.02, 0.32), (0.14, 0.25), BLACK, 0.04)
    for x in (-0.34, 0.34):
        parts.tube([(x, 0.14, 0.15), (x, 0.24, 1.08)], 0.028, STEEL)
        parts.tube([(x, 0.22, 1.02), (x, 0.7, 0.98)], 0.022, BLACK)
    parts.box(0.72, (0.2, 0.26), (1.0, 1.26), BLACK, 0.02, lean_deg=30)
    return parts.build("treadmill")


def weights() -> Furniture:
    parts = MeshBuilder()
    for x in (-0.5, 0.5):
        parts.box((x - 0.02, x + 0.02), 0.3, (0.0, 0.72), SLATE)
    for z in (0.3, 0.7):
        parts.box(0.96, 0.26, (z - 0.03, z), SLATE)
        for index, x in enumerate((-0.36, -0.12, 0.12, 0.36)):
            parts.tube([(x, -0.15, z + 0.06), (x, 0.15, z + 0.06)], 0.015, STEEL)
            for side in (-1, 1):
                parts.tube([(x, side * 0.07, z + 0.06), (x, side * 0.14, z + 0.06)], 0.06, BRIGHTS[index])
    return parts.build("weights")
