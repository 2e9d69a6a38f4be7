"""Procedural cupboards, drawers and shelves."""

from itertools import pairwise

import numpy as np

from halocline._worlds.house.parts import BLACK, BRASS, BRIGHTS, STEEL, WALNUT, Finish, Furniture, MeshBuilder, finish

_CARDBOARD = finish("bd9563")


def fronts(
    parts: MeshBuilder,
    width: float,
    y: float,
    z: tuple[float, float],
    grid: tuple[int, int],
    paint: Finish,
    knob: Finish,
) -> None:
    """Add a grid of fronts (columns, rows): doors if there is one row, and otherwise drawers."""
    across, up = np.linspace(-width / 2, width / 2, grid[0] + 1).tolist(), np.linspace(*z, grid[1] + 1).tolist()
    for column, (left, right) in enumerate(pairwise(across)):
        for low, high in pairwise(up):
            parts.box((left + 0.006, right - 0.006), (y, y + 0.018), (low + 0.006, high - 0.006), paint)
            x, middle = (left + right) / 2, (low + high) / 2
            if grid[1] > 1 or high - low < 0.3:
                parts.box((x - 0.06, x + 0.06), (y + 0.018, y + 0.04), (middle - 0.008, middle + 0.008), knob)
            else:
                x, grip = left + 0.05 if column % 2 else right - 0.05, min(high - 0.14, 1.05)
                parts.box((x - 0.008, x + 0.008), (y + 0.018, y + 0.04), (grip - 0.07, grip + 0.07), knob)


def cabinet(
    label: str, size: tuple[float, float, float], grid: tuple[int, int], paint: Finish, legs: float = 0.0
) -> Furniture:
    """A cabinet with a grid of doors or drawers. `size` is its width, depth and height."""
    parts, (width, depth, height) = MeshBuilder(), size
    if legs:
        parts.legs(width - 0.12, (0.06, depth - 0.1), legs + 0.01, 0.024, WALNUT)
    parts.box(width - 0.02, (0.0, depth - 0.04), (legs, height - 0.025), paint.shaded(0.72))
    parts.box(width, (0.0, depth - 0.015), (height - 0.025, height), paint)
    knob = BRASS if paint.material == "wood" else STEEL
    fronts(parts, width - 0.03, depth - 0.04, (legs or 0.05, height - 0.03), grid, paint, knob)
    return parts.build(label)


def wardrobe(doors: int, paint: Finish) -> Furniture:
    return cabinet("wardrobe", (0.5 * doors, 0.6, 2.1), (doors, 1), paint)


def dresser(width: float, paint: Finish) -> Furniture:
    return cabinet("dresser", (width, 0.48, 0.88), (2 if width > 1 else 1, 3), paint, 0.1)


def nightstand(paint: Finish) -> Furniture:
    return cabinet("nightstand", (0.45, 0.42, 0.52), (1, 2), paint, 0.14)


def sideboard(width: float, paint: Finish, height: float = 0.8) -> Furniture:
    return cabinet("sideboard", (width, 0.44, height), (round(width / 0.42), 1), paint, 0.14)


def filing_cabinet(paint: Finish) -> Furniture:
    return cabinet("filing-cabinet", (0.46, 0.58, 1.1), (1, 3), paint)


def bookcase(width: float, wood: Finish, shelves: int = 5, seed: int = 0) -> Furniture:
    parts, half, random = MeshBuilder(), width / 2, np.random.default_rng(seed)
    height = 0.08 + 0.36 * shelves
    parts.box(width - 0.05, (0.0, 0.015), (0.0, height - 0.025), wood.shaded(0.55))
    parts.box(width, (0.0, 0.32), (height - 0.025, height), wood)
    for side in (-1, 1):
        parts.box((side * half, side * (half - 0.025)), (0.0, 0.32), (0.0, height - 0.025), wood)
    for z in (0.08 + 0.36 * shelf for shelf in range(shelves)):
        parts.box(width - 0.05, (0.015, 0.31), (0.0 if z < 0.1 else z - 0.025, z), wood)
        x = 0.03 - half + random.uniform(0.0, 0.2) * (random.random() < 0.4)
        end = half - 0.1 - random.uniform(0.0, 0.3)
        while x < end:
            thick, deep, tall, shade, color = random.uniform((0.03, 0.22, 0.19, 0.7, 0), (0.07, 0.28, 0.3, 1.2, 9))
            parts.box((x, x + thick), (0.04, deep), (z, z + tall), BRIGHTS[int(color)].shaded(shade))
            x += thick + 0.003
    return parts.build("bookcase")


def rack(width: float) -> Furniture:
    """Steel shelves with crates on them."""
    parts = MeshBuilder()
    for x in (-width / 2, width / 2):
        for y in (0.02, 0.44):
            parts.box((x - 0.02, x + 0.02), (y - 0.02, y + 0.02), (0.0, 1.85), BLACK)
    for shelf, z in enumerate((0.15, 0.65, 1.15, 1.65)):
        parts.box(width, (0.01, 0.45), (z - 0.035, z), STEEL)
        for slot in range(int(width / 0.42) if shelf < 3 else 0):
            x, paint = 0.06 - width / 2 + 0.42 * slot, (_CARDBOARD, *BRIGHTS[:4])[(3 * slot + 2 * shelf) % 5]
            parts.box((x, x + 0.34), (0.05, 0.41), (z, z + 0.2 + 0.06 * ((slot + shelf) % 3)), paint)
    return parts.build("shelf")


def carton(width: float, height: float) -> Furniture:
    parts = MeshBuilder()
    parts.box(width, 0.8 * width, (0.0, height), _CARDBOARD)
    parts.box(0.06, 0.8 * width + 0.004, (0.7 * height, height + 0.002), _CARDBOARD.shaded(1.4))
    return parts.build("box")
