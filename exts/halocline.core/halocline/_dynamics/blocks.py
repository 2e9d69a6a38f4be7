"""Count a vehicle's foam and ballast into its mass, its inertia and its hull."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from halocline._dynamics.body import Body
from halocline._frames import Array, matrix_from_rpy, transform
from halocline._geometry import shapes
from halocline._geometry.enclosure import windings
from halocline._geometry.mesh import join
from halocline._spec.vehicle import BlockSpec, Matrix


@dataclass(frozen=True, eq=False)
class Lump:
    mass: float
    center: Array
    inertia: Array
    """About `center`, in the body's axes."""


def combined(lumps: Sequence[Lump]) -> Lump:
    mass = sum(lump.mass for lump in lumps)
    center = np.sum([lump.mass * lump.center for lump in lumps], axis=0) / mass
    inertia = np.zeros((3, 3))
    for lump in lumps:
        arm = lump.center - center
        inertia += lump.inertia + lump.mass * (arm @ arm * np.eye(3) - np.outer(arm, arm))
    return Lump(mass, center, inertia)


def moved_reference(added_mass: Array, offset: Array) -> Array:
    """The same 6x6 matrix about a point that is `offset` from the one that it was given about."""
    carry = np.eye(6)
    carry[:3, 3:] = np.cross(np.eye(3), offset)
    return np.asarray(carry.T @ added_mass @ carry)


def is_wet(block: BlockSpec, bare: Body) -> bool:
    if block.wet is not None:
        return block.wet
    # A hull with a volume of its own is only the outline of an open frame.
    return bare.model.volume is not None or not windings(bare.hull.corners, np.array([block.position]))[0]


def with_blocks(bare: Body) -> Body:
    """The same vehicle as one that has no foam or ballast, but their mass and their share of the hull."""
    model = bare.model
    if not (blocks := (*model.foam, *model.ballast)):
        return bare
    lumps, parts, volume = [Lump(model.mass, bare.center_of_mass, bare.inertia)], [bare.displacing_hull], bare.volume
    # Pressure on the whole hull is scaled by its solidity, which a block makes up for in plan, keeping its height.
    widening = np.array([[bare.solidity**-0.5], [bare.solidity**-0.5], [1.0]])
    for block in blocks:
        turn, squares = matrix_from_rpy(np.radians(block.rpy_deg)), block.sides**2
        moments = block.kilograms * (squares.sum() - squares) / 12
        lumps.append(Lump(block.kilograms, np.array(block.position), turn * moments @ turn.T))
        if is_wet(block, bare):
            parts.append(shapes.box(block.sides).transformed(transform(block.position, widening * turn)))
            volume += float(block.sides.prod())
    whole = combined(lumps)
    model = replace(
        model,
        mass=whole.mass,
        center_of_mass=tuple(whole.center.tolist()),
        inertia=_rows(whole.inertia),
        volume=volume,
        center_of_buoyancy=None,
        added_mass=_rows(moved_reference(bare.added_mass, whole.center - bare.center_of_mass)),
        foam=(),
        ballast=(),
    )
    return Body(model, join(parts), bare.collision, bare.water)


def _rows(matrix: Array) -> Matrix:
    return tuple(map(tuple, matrix.tolist()))
