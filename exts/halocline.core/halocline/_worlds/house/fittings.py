"""Procedural kitchen and bathroom fittings."""

from halocline._worlds.house.parts import BLACK, GLASS, SCREEN, SLATE, STEEL, WHITE, Finish, Furniture, MeshBuilder
from halocline._worlds.house.storage import fronts


def _tap(parts: MeshBuilder, y: float, z: float, height: float, x: float = 0.0) -> None:
    bend = [(0.0, 0.0), (0.0, height - 0.06), (0.03, height - 0.01), (0.08, height), (0.13, height - 0.02)]
    parts.tube([(x, y + ahead, z + up) for ahead, up in (*bend, (0.15, height - 0.07))], 0.013, STEEL)
    for side in (-0.08, 0.08):
        parts.cylinder(x + side, y, (z, z + 0.05), 0.02, STEEL)


def _base_unit(width: float, paint: Finish, top: float = 0.86) -> MeshBuilder:
    parts = MeshBuilder()
    parts.box(width, (0.0, 0.52), (0.0, 0.1), SLATE)
    parts.box(width, (0.0, 0.57), (0.1, top), paint.shaded(0.6))
    columns = max(round(width / 0.5), 1)
    fronts(parts, width, 0.57, (0.1, 0.68), (columns, 1), paint, STEEL)
    fronts(parts, width, 0.57, (0.68, 0.86), (columns, 1), paint, STEEL)
    return parts


def counter(width: float, paint: Finish, top: Finish, overhang: float = 0.0) -> Furniture:
    """A kitchen counter or, with an overhang behind it, an island."""
    parts = _base_unit(width, paint)
    parts.box(width, (-overhang, 0.62), (0.86, 0.9), top)
    return parts.build("counter")


def kitchen_sink(paint: Finish, top: Finish) -> Furniture:
    parts = _base_unit(1.0, paint, 0.7)
    for side in (-1, 1):
        parts.box((side * 0.3, side * 0.5), (0.0, 0.62), (0.86, 0.9), top)
        parts.box((side * 0.48, side * 0.5), (0.0, 0.57), (0.7, 0.86), paint.shaded(0.6))
    for y in ((0.0, 0.15), (0.53, 0.62)):
        parts.box(0.6, y, (0.86, 0.9), top)
    rings = [(0.58, 0.36, 0.04, 0.71), (0.64, 0.42, 0.02, 0.905), (0.57, 0.35, 0.05, 0.906), (0.5, 0.3, 0.06, 0.74)]
    parts.loft(0, 0.34, rings, STEEL)
    _tap(parts, 0.07, 0.9, 0.28)
    return parts.build("sink")


def cooker(paint: Finish) -> Furniture:
    parts = MeshBuilder()
    parts.box(0.6, (0.0, 0.58), (0.0, 0.885), paint)
    parts.box(0.6, (0.0, 0.6), (0.885, 0.9), BLACK)
    parts.box(0.48, (0.58, 0.59), (0.24, 0.62), SCREEN)
    parts.box(0.5, (0.58, 0.62), (0.67, 0.69), STEEL.shaded(0.7))
    for x in (-0.21, -0.07, 0.07, 0.21):
        parts.tube([(x, 0.58, 0.8), (x, 0.61, 0.8)], 0.022, BLACK)
    for x, y, radius in ((-0.14, 0.16, 0.07), (0.14, 0.16, 0.09), (-0.14, 0.43, 0.1), (0.14, 0.43, 0.07)):
        parts.cylinder(x, y, (0.9, 0.91), radius, SLATE)
    return parts.build("cooker")


def hood() -> Furniture:
    parts = MeshBuilder()
    parts.loft(0, 0.24, [(0.6, 0.48, 0.01, 0.0), (0.6, 0.48, 0.01, 0.05), (0.26, 0.3, 0.01, 0.22)], STEEL)
    parts.box(0.24, (0.0, 0.36), (0.06, 0.99), STEEL)
    return parts.build("cooker-hood")


def wall_cabinet(width: float, paint: Finish) -> Furniture:
    parts = MeshBuilder()
    parts.box(width, (0.0, 0.31), (0.0, 0.65), paint.shaded(0.7))
    fronts(parts, width, 0.31, (0.0, 0.65), (max(round(width / 0.45), 1), 1), paint, STEEL)
    return parts.build("cabinet")


def fridge(paint: Finish, wide: bool = False) -> Furniture:
    parts, width = MeshBuilder(), 0.9 if wide else 0.62
    parts.box(width, (0.0, 0.6), (0.0, 1.85), paint.shaded(0.6))
    doors = [((0.004, 0.45), (0.04, 1.85), 0.05), ((-0.45, -0.004), (0.04, 1.85), -0.05)]
    for x, z, grip in doors if wide else [((-0.31, 0.31), z, 0.24) for z in ((0.04, 0.68), (0.69, 1.85))]:
        parts.box(x, (0.6, 0.66), z, paint, 0.02)
        low = 0.8 if z[1] > 1 else 0.3
        parts.box((grip - 0.012, grip + 0.012), (0.66, 0.7), (low, low + 0.32 + 0.2 * wide), SLATE)
    return parts.build("fridge")


def microwave() -> Furniture:
    parts = MeshBuilder()
    parts.box(0.48, (0.0, 0.34), (0.0, 0.28), STEEL, 0.012)
    parts.box((-0.1, 0.21), (0.34, 0.345), (0.04, 0.24), SCREEN)
    for z in (0.09, 0.19):
        parts.tube([(-0.17, 0.34, z), (-0.17, 0.36, z)], 0.025, BLACK)
    return parts.build("microwave")


def kettle(paint: Finish) -> Furniture:
    parts = MeshBuilder()
    parts.revolve(0, 0, [(0.085, 0.0), (0.085, 0.06), (0.06, 0.19), (0.015, 0.21), (0.015, 0.23)], paint)
    parts.tube([(0.06, 0, 0.18), (0.12, 0.002, 0.17), (0.135, 0, 0.1), (0.08, 0, 0.04)], 0.01, BLACK)
    parts.tube([(-0.06, 0, 0.11), (-0.12, 0, 0.18)], 0.014, paint)
    return parts.build("kettle")


def washing_machine() -> Furniture:
    parts = MeshBuilder()
    parts.box(0.6, (0.0, 0.57), (0.0, 0.85), WHITE, 0.015)
    parts.tube([(0, 0.57, 0.42), (0, 0.6, 0.42)], 0.21, STEEL)
    parts.tube([(0, 0.6, 0.42), (0, 0.61, 0.42)], 0.155, SCREEN)
    parts.box((-0.25, -0.08), (0.57, 0.575), (0.74, 0.8), SCREEN)
    parts.tube([(0.04, 0.57, 0.77), (0.04, 0.6, 0.77)], 0.033, STEEL)
    return parts.build("washing-machine")


def toilet() -> Furniture:
    parts = MeshBuilder()
    bowl = [(0.24, 0.42, 0.1, 0.0), (0.22, 0.4, 0.1, 0.16), (0.35, 0.5, 0.17, 0.32), (0.37, 0.52, 0.18, 0.39)]
    parts.loft(0, 0.42, bowl, WHITE)
    seat = [(0.38, 0.5, 0.19, 0.39), (0.38, 0.5, 0.19, 0.42), (0.25, 0.35, 0.12, 0.42), (0.22, 0.32, 0.11, 0.395)]
    parts.loft(0, 0.44, seat, WHITE)
    parts.loft(0, 0.44, [(0.23, 0.33, 0.11, 0.39), (0.23, 0.33, 0.11, 0.4)], GLASS.shaded(0.45))
    parts.box(0.22, (0.03, 0.3), (0.0, 0.39), WHITE.shaded(0.9), 0.03)
    parts.box(0.4, (0.005, 0.19), (0.38, 0.78), WHITE, 0.03)
    parts.box(0.42, (0.0, 0.2), (0.775, 0.81), WHITE, 0.012)
    parts.cylinder(0, 0.1, (0.81, 0.818), 0.025, STEEL)
    return parts.build("toilet")


def washbasin(unit: Finish | None = None) -> Furniture:
    """A basin on a pedestal, or on a cupboard with this finish."""
    parts = MeshBuilder()
    if unit is None:
        parts.loft(0, 0.2, [(0.26, 0.24, 0.1, 0.0), (0.18, 0.18, 0.08, 0.2), (0.2, 0.2, 0.08, 0.72)], WHITE)
    else:
        parts.box(0.74, (0.0, 0.46), (0.0, 0.69), unit.shaded(0.7))
        parts.box(0.76, (0.0, 0.5), (0.69, 0.72), unit)
        fronts(parts, 0.74, 0.46, (0.06, 0.69), (1, 2), unit, STEEL)
    rings = [(0.36, 0.3, 0.12, 0.72), (0.58, 0.48, 0.14, 0.82), (0.58, 0.48, 0.14, 0.86), (0.48, 0.32, 0.14, 0.86)]
    parts.loft(0, 0.24, [*rings, (0.3, 0.2, 0.09, 0.76)], WHITE)
    _tap(parts, 0.04, 0.86, 0.15)
    return parts.build("sink")


def bathtub(outside: Finish | None = None) -> Furniture:
    """A built-in bath, or a free-standing one with this finish."""
    parts, corner = MeshBuilder(), 0.03 if outside is None else 0.38
    foot = (1.7, 0.76, 0.02) if outside is None else (1.3, 0.52, 0.26)
    rim = [(1.74, 0.8, corner, 0.54), (1.74, 0.8, corner, 0.58), (1.56, 0.62, 0.26, 0.58)]
    wall = [(*foot, 0.0), (1.7, 0.76, corner, 0.545), (1.6, 0.66, corner, 0.545)]
    parts.loft(0, 0.4, [*wall, (1.24, 0.48, 0.2, 0.1)], outside or WHITE.shaded(0.9))
    parts.loft(0, 0.4, [(1.2, 0.46, 0.2, 0.11), (1.58, 0.64, 0.26, 0.54), *rim, (1.16, 0.42, 0.18, 0.14)], WHITE)
    _tap(parts, 0.045, 0.58, 0.18)
    return parts.build("bathtub")


def shower(tile: Finish) -> Furniture:
    """A stall with a frosted screen over half of its front."""
    parts = MeshBuilder()
    tray = [(1.2, 0.95, 0.02, 0.0), (1.2, 0.95, 0.02, 0.14), (1.08, 0.83, 0.06, 0.14), (1.0, 0.75, 0.08, 0.09)]
    parts.loft(0, 0.475, tray, WHITE)
    parts.box(1.18, (0.0, 0.02), (0.14, 2.1), tile)
    for side in (-1, 1):
        parts.box((side * 0.575, side * 0.59), (0.02, 0.92), (0.14, 2.05), GLASS)
        parts.box((side * 0.565, side * 0.6), (0.91, 0.945), (0.14, 2.08), STEEL)
    parts.box((-0.565, -0.1), (0.92, 0.935), (0.14, 2.05), GLASS)
    parts.box(1.13, (0.915, 0.94), (2.05, 2.08), STEEL)
    parts.tube([(0.2, 0.04, 1.0), (0.2, 0.04, 1.9), (0.2, 0.08, 1.98), (0.2, 0.32, 1.98)], 0.013, STEEL)
    parts.cylinder(0.2, 0.34, (1.94, 1.965), 0.11, STEEL)
    parts.tube([(0.08, 0.05, 1.0), (0.32, 0.05, 1.0)], 0.028, STEEL)
    return parts.build("shower")


def towel_rail(*towels: Finish) -> Furniture:
    parts, width = MeshBuilder(), 0.4 * len(towels) + 0.06
    parts.tube([(-width / 2, 0.07, 0.6), (width / 2, 0.07, 0.6)], 0.011, STEEL)
    for x in (-width / 2, width / 2):
        parts.tube([(x, 0.0, 0.6), (x, 0.08, 0.6)], 0.014, STEEL)
    for index, towel in enumerate(towels):
        left = 0.06 - width / 2 + 0.4 * index
        parts.box((left, left + 0.34), (0.045, 0.095), (0.08 * index, 0.625), towel, 0.022)
    return parts.build("towel")
