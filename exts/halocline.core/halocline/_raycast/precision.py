"""Checks for float32 precision loss in meshes in map coordinates. USD points and the kernels are single precision."""

import logging
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from halocline._errors import InputError
from halocline._frames import Array
from halocline._mesh.mesh import Mesh
from halocline._raycast.instances import Solid

FAR = 1000.0
"""A mesh is far from its origin beyond this, and beyond its own size [m]."""
MAX_GAP = 500_000.0
"""The widest empty stretch within one scene. Half way across it, float32 has steps of 16 mm [m]."""
_MAX_ROUNDING = 0.005
"""Rounding to steps over this is reported [m]."""
_LOG = logging.getLogger("halocline")


def far_offset(bounds: Array) -> Array:
    """The middle of a box in whole metres, if it is far from the origin; otherwise zero."""
    middle, size = bounds.mean(axis=0), float(np.linalg.norm(bounds[1] - bounds[0]))
    return np.rint(middle) if np.linalg.norm(middle) > max(FAR, size) else np.zeros(3)


def check_stored_points(mesh: Mesh, metres: float, source: str, single: bool = True, refuse: bool = True) -> None:
    """Refuse a mesh that float32 has rounded more coarsely than its triangles, and warn of lesser rounding.

    `metres` is the length of the points' unit. Unless the file is `single` precision, the numbers must show the damage.
    """
    extent = np.abs(bounds := mesh.bounds).max(axis=0)
    step = float(np.spacing(np.float32(min(extent.max(), 1e30))))
    if step * metres <= _MAX_ROUNDING or extent.max() < 4 * (bounds[1] - bounds[0]).max():
        return
    furthest = mesh.points[:, extent.argmax()]
    if not single and (extent.max() > 1e30 or (furthest != furthest.astype(np.float32)).any()):
        return
    corners = mesh.points[mesh.faces[:: len(mesh.faces) // 10_000 + 1]]
    is_lost = step > np.median(np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=-1))
    cause = f"{source}: has points in single precision {_rounding(extent.max() * metres, step * metres)}"
    cure = "Export it again from the original about a nearby origin, or as OBJ or PLY in double precision."
    if is_lost and refuse:
        raise InputError(f"{cause}. That is coarser than its triangles, so its shape is lost. {cure}")
    if single:
        _warn_once(f"{cause}. {cure}")


def check_stored_positions(positions: Array, metres: float, source: str) -> None:
    """Warn of float32 positions, shape (n, 3), that are in map coordinates. The instances keep their shape."""
    extent = float(np.abs(positions).max())
    step = float(np.spacing(np.float32(extent)))
    if step * metres > _MAX_ROUNDING and extent > 4 * np.ptp(positions, axis=0).max():
        cure = "Put the offset in a double-precision translate."
        _warn_once(f"{source}: is placed in single precision {_rounding(extent * metres, step * metres)}. {cure}")


def _rounding(distance: float, step: float) -> str:
    return f"{distance / 1000:,.0f} km from the origin, where that rounds to steps of {step:.2g} m"


@cache
def _warn_once(message: str) -> None:
    """Log a warning only once, since a stage is read several times as it loads."""
    _LOG.warning("%s", message)


def check_body_frame(mesh: Mesh, name: str) -> None:
    """Refuse a mesh far from its body's origin, since lever arms and meshes are float32 in the body frame."""
    if (offset := far_offset(mesh.bounds)).any():
        raise InputError(
            f'"{name}": its mesh lies {np.linalg.norm(offset) / 1000:,.1f} km from its own origin, which single '
            "precision cannot simulate. Centre the mesh, as `halocline import vehicle` does, and place it by position."
        )


def check_scene_extent(solids: Sequence[Solid], starts: Mapping[str, Sequence[float]]) -> None:
    """Refuse solids, and vehicles' starts among them, that lie too far apart to be measured from one origin."""
    if not solids:
        return
    boxes = [solid.bounds for solid in solids] + [np.array([[start, start]]) for start in starts.values()]
    low, high = np.concatenate(boxes).transpose(1, 2, 0)
    for axis in np.flatnonzero(high.max(axis=1)[:2] - low.min(axis=1)[:2] > MAX_GAP):
        order = np.argsort(low[axis])
        gaps = low[axis, order[1:]] - np.maximum.accumulate(high[axis, order[:-1]])
        if len(gaps) and gaps.max() > MAX_GAP:
            names = [f'prop "{each.prop}"' if each.prop else f"the world's {each.label}" for each in solids]
            owners = np.repeat(names + [f'vehicle "{name}"' for name in starts], [len(each) for each in boxes])
            first, second = (
                f"{owners[index]} at ({low[0, index]:.0f}, {low[1, index]:.0f})" for index in order[gaps.argmax() :][:2]
            )
            raise InputError(
                f"{first} and {second} are over {MAX_GAP / 1000:g} km apart, with nothing between, and single "
                "precision cannot hold both. If one is in map coordinates, give either a position near the other."
            )
