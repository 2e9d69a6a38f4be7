"""Procedural seats, beds and tables."""

import numpy as np

from halocline._worlds.house.parts import BLACK, CREAM, OAK, STEEL, WALNUT, WHITE, Finish, Furniture, MeshBuilder


def sofa(seats: int, cloth: Finish, accent: Finish = CREAM) -> Furniture:
    """A sofa or, with one seat, an armchair."""
    parts, half = MeshBuilder(), 0.31 * seats
    parts.legs(2 * half + 0.16, (0.08, 0.78), 0.12, 0.028, WALNUT)
    parts.box(2 * half + 0.04, (0.02, 0.85), (0.1, 0.3), cloth.shaded(0.8), 0.03)
    parts.box(2 * half + 0.04, (0.0, 0.18), (0.12, 0.78), cloth.shaded(0.85), 0.05)
    for side in (-1, 1):
        parts.box((side * half, side * (half + 0.17)), (0.01, 0.87), (0.1, 0.62), cloth.shaded(0.9), 0.06)
    for left in np.linspace(-half, half, seats + 1)[:-1].tolist():
        parts.box((left, left + 0.62), (0.2, 0.89), (0.29, 0.46), cloth, 0.06)
        parts.box((left, left + 0.62), (0.15, 0.33), (0.44, 0.88), cloth, 0.08, lean_deg=10)
    for side in (-1, 1) if seats > 1 else ():
        parts.box((side * (half - 0.4), side * (half - 0.03)), (0.35, 0.47), (0.46, 0.79), accent, 0.06, lean_deg=20)
    return parts.build("sofa" if seats > 1 else "armchair")


def chair(wood: Finish, seat: Finish) -> Furniture:
    parts = MeshBuilder()
    parts.legs(0.36, (0.025, 0.4), 0.43, 0.022, wood)
    parts.box(0.42, (0.0, 0.43), (0.4, 0.44), wood)
    parts.box(0.39, (0.05, 0.42), (0.435, 0.475), seat, 0.02)
    for x in (-0.18, 0.18):
        parts.cylinder(x, 0.025, (0.44, 0.88), 0.018, wood)
    for z in (0.58, 0.69, 0.81):
        parts.box(0.36, (0.015, 0.035), (z, z + 0.06), wood)
    return parts.build("chair")


def stool(seat: Finish, height: float = 0.68) -> Furniture:
    parts = MeshBuilder()
    parts.revolve(0, 0, [(0.19, 0.0), (0.19, 0.015), (0.03, 0.05), (0.03, height - 0.06)], STEEL)
    parts.revolve(0, 0, [(0.15, height - 0.07), (0.18, height - 0.05), (0.18, height - 0.02), (0.15, height)], seat)
    return parts.build("stool")


def office_chair(cloth: Finish) -> Furniture:
    parts = MeshBuilder()
    for angle in np.radians(np.arange(18, 360, 72)):
        x, y = 0.27 * np.cos(angle), 0.27 * np.sin(angle)
        parts.tube([(0, 0, 0.12), (x, y, 0.07)], 0.02, BLACK)
        parts.ellipsoid((x, y, 0.03), 0.03, BLACK)
    parts.cylinder(0, 0, (0.09, 0.44), 0.028, STEEL)
    parts.box(0.48, (-0.22, 0.26), (0.43, 0.52), cloth, 0.04)
    parts.box(0.06, (-0.27, -0.22), (0.44, 0.8), BLACK)
    parts.box(0.44, (-0.27, -0.2), (0.6, 1.06), cloth, 0.035, lean_deg=6)
    for x in (-0.26, 0.26):
        parts.box((x - 0.015, x + 0.015), 0.04, (0.46, 0.67), BLACK)
        parts.box((x - 0.028, x + 0.028), 0.28, (0.66, 0.69), BLACK, 0.012)
    return parts.build("chair")


def bench(width: float, wood: Finish, cloth: Finish, depth: float = 0.4) -> Furniture:
    parts = MeshBuilder()
    parts.legs(width - 0.12, (0.05, depth - 0.05), 0.35, 0.026, wood)
    parts.box(width, (0.0, depth), (0.33, 0.38), wood)
    parts.box(width - 0.02, (0.01, depth - 0.01), (0.375, 0.46), cloth, 0.035)
    return parts.build("bench")


def _bedding(parts: MeshBuilder, width: float, z: float, cover: Finish) -> None:
    parts.box(width - 0.06, (0.07, 2.03), (z, z + 0.2), WHITE, 0.05)
    parts.box(width - 0.01, (0.62, 2.055), (z + 0.02, z + 0.25), cover, 0.06)
    parts.box(width, (0.56, 0.82), (z + 0.04, z + 0.27), CREAM, 0.06)
    for x in (-width / 4, width / 4) if width > 1.2 else (0.0,):
        parts.box((x - 0.31, x + 0.31), (0.1, 0.5), (z + 0.21, z + 0.34), WHITE, 0.06, lean_deg=-14)


def bed(width: float, frame: Finish, cover: Finish) -> Furniture:
    parts = MeshBuilder()
    parts.legs(width - 0.1, (0.08, 1.98), 0.14, 0.035, WALNUT)
    parts.box(width + 0.02, (0.04, 2.07), (0.12, 0.32), frame, 0.015)
    parts.box(width + 0.06, (0.0, 0.07), (0.1, 1.05), frame, 0.03)
    _bedding(parts, width, 0.3, cover)
    return parts.build("bed")


def bunk_bed(wood: Finish, lower: Finish, upper: Finish) -> Furniture:
    """A bunk bed, with its ladder on the left as seen from its foot."""
    parts = MeshBuilder()
    for x in (-0.5, 0.5):
        for y in (0.03, 2.09):
            parts.box((x - 0.03, x + 0.03), (y - 0.03, y + 0.03), (0.0, 1.8), wood)
        parts.box((x - 0.015, x + 0.015), (0.06, 2.06 if x < 0 else 1.5), (1.66, 1.74), wood)
    for z, cover in ((0.28, lower), (1.3, upper)):
        parts.box(1.02, (0.02, 2.1), (z - 0.1, z + 0.03), wood)
        _bedding(parts, 0.94, z, cover)
        for y in (0.03, 2.09):
            parts.box(0.94, (y - 0.015, y + 0.015), (z + 0.34, z + 0.44), wood)
    parts.box((0.475, 0.525), (1.5, 1.55), (0.0, 1.76), wood)
    for z in (0.55, 0.8, 1.05):
        parts.tube([(0.5, 1.53, z), (0.5, 2.08, z)], 0.018, wood)
    return parts.build("bed")


def table(width: float, depth: float, wood: Finish, height: float = 0.75, label: str = "table") -> Furniture:
    parts = MeshBuilder()
    parts.legs(width - 0.14, (0.07, depth - 0.07), height - 0.03, 0.034, wood.shaded(0.85))
    parts.box(width - 0.12, (0.06, depth - 0.06), (height - 0.1, height - 0.03), wood.shaded(0.8))
    parts.box(width, (0.0, depth), (height - 0.035, height), wood)
    return parts.build(label)


def coffee_table(wood: Finish, width: float = 1.1) -> Furniture:
    return table(width, 0.6, wood, 0.42, "coffee-table")


def round_table(radius: float, top: Finish, height: float = 0.75, foot: Finish = BLACK) -> Furniture:
    parts = MeshBuilder()
    parts.revolve(0, 0, [(0.55 * radius, 0.0), (0.55 * radius, 0.02), (0.045, 0.09), (0.045, height - 0.03)], foot)
    parts.cylinder(0, 0, (height - 0.035, height), radius, top)
    return parts.build("table")


def desk(width: float, top: Finish = OAK, body: Finish = WHITE) -> Furniture:
    parts, half = MeshBuilder(), width / 2
    parts.box(width, (0.0, 0.68), (0.715, 0.75), top)
    parts.box((half - 0.05, half - 0.02), (0.02, 0.66), (0.0, 0.715), body)
    parts.box(width - 0.08, (0.04, 0.06), (0.35, 0.715), body)
    parts.box((0.02 - half, 0.44 - half), (0.02, 0.63), (0.0, 0.715), body.shaded(0.7))
    for z in (0.05, 0.27, 0.49):
        parts.box((0.025 - half, 0.435 - half), (0.63, 0.65), (z, z + 0.21), body)
        parts.box((0.16 - half, 0.3 - half), (0.65, 0.67), (z + 0.14, z + 0.155), STEEL)
    return parts.build("desk")
