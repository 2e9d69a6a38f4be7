"""Adaptive shading: every third pixel each way is shaded first, and interpolated where four such samples agree."""

from typing import Any

import warp as wp

from halocline._sensors.render.gbuffer import Film, Seen

SPACING = 3


@wp.struct
class Cell:
    """The pixels from one coarse sample up to the next. The last row and the last column are coarse samples too."""

    env: int
    top: int
    left: int
    down: int
    """Rows to the next coarse sample; 0 in the last row."""
    across: int
    first: int
    """The G-buffer index of its coarse sample."""
    number: int
    per_row: int


def count_cells(film: Any) -> int:
    across, down = ((side + 2 * SPACING - 2) // SPACING for side in (film.width, film.height))
    return len(film.eyes) * across * down


@wp.func
def cell_at(film: Film, index: int) -> Cell:
    across = (film.width + 2 * SPACING - 2) // SPACING
    down = (film.height + 2 * SPACING - 2) // SPACING
    line = index // across
    cell = Cell()
    cell.env = line // down
    cell.top = wp.min((line - cell.env * down) * SPACING, film.height - 1)
    cell.left = wp.min((index - line * across) * SPACING, film.width - 1)
    cell.down = wp.min(SPACING, film.height - 1 - cell.top)
    cell.across = wp.min(SPACING, film.width - 1 - cell.left)
    cell.first = (cell.env * film.height + cell.top) * film.width + cell.left
    cell.number = index
    cell.per_row = across
    return cell


@wp.func
def corner_of(film: Film, cell: Cell, corner: int) -> int:
    return cell.first + (corner >> 1) * cell.down * film.width + (corner & 1) * cell.across


@wp.func
def cell_beside(cell: Cell, corner: int) -> int:
    """The cell whose coarse sample is at this corner."""
    return cell.number + (corner >> 1) * wp.min(cell.down, 1) * cell.per_row + (corner & 1) * wp.min(cell.across, 1)


@wp.func
def corner_weights(cell: Cell, row: int, column: int) -> wp.vec4:
    x = float(column) / float(wp.max(cell.across, 1))
    y = float(row) / float(wp.max(cell.down, 1))
    return wp.vec4((1.0 - x) * (1.0 - y), x * (1.0 - y), (1.0 - x) * y, x * y)


@wp.struct
class Agreement:
    solid: int
    """The solid that all four coarse samples hit, or negative."""
    faces: wp.vec4i
    """The face that each one hit."""
    shadows: int
    """As `PrimaryHit.shadows`."""


@wp.func
def agreement(film: Film, cell: Cell) -> Agreement:
    agreed = Agreement()
    own = film.seen[cell.first]
    agreed.solid = own.solid
    agreed.shadows = own.shadows
    faces = wp.vec4i(own.face)
    for corner in range(1, 4):
        scout = film.seen[corner_of(film, cell, corner)]
        agreed.solid = wp.where(scout.solid == own.solid, agreed.solid, -1)
        agreed.shadows = agreed.shadows & scout.shadows
        faces[corner] = scout.face
    agreed.faces = faces
    return agreed


@wp.func
def sunlit_near(film: Film, cell: Cell, seen: Seen) -> wp.vec2:
    """The counts for `ShadingPoint.nearby`."""
    counts = wp.vec2()
    for corner in range(4):
        scout = film.seen[corner_of(film, cell, corner)]
        if (scout.shadows & 3) != 0 and wp.abs(scout.distance - seen.distance) < 0.08 * seen.distance:
            counts += wp.vec2(1.0, float(scout.shadows & 1))
    return counts
