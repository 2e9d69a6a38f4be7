"""Exact unions of closed meshes. They need manifold3d, which Isaac Sim does not bundle, so it is imported late."""

from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from halocline._geometry.mesh import Mesh


def available() -> bool:
    return find_spec("manifold3d") is not None


def outer_union(shells: Sequence[Mesh]) -> Mesh | None:
    """All that the shells hold or seal in between them. None if one of them is not a solid."""
    solids = [to_solid(shell) for shell in shells]
    if any(solid.is_empty() for solid in solids):
        return None
    return to_mesh(_without_cavities(_union(solids)))


def filled_to(hull: Mesh, brims: Iterable[float]) -> Mesh:
    """With the spaces added that water outside could not reach while it stays under each of these heights."""
    from manifold3d import Manifold

    solid, (low, high) = to_solid(hull), hull.bounds + np.array([[-1.0], [1.0]]) * hull.size
    for brim in brims:
        top = np.array([*high[:2], brim - 1e-7 * hull.size])
        spaces = (Manifold.cube(top - low).translate(low) - solid).decompose()
        sealed = [each for each in spaces if each.volume() > 0 and each.bounding_box()[0] > low[0] + hull.size / 2]
        solid = _without_cavities(_union([solid, *sealed]))
    return hull if solid.is_empty() else to_mesh(solid)


def to_solid(mesh: Mesh) -> Any:
    from manifold3d import Manifold, Mesh64

    return Manifold(Mesh64(np.array(mesh.points, np.float64, order="C"), np.array(mesh.faces, np.uint64, order="C")))


def to_mesh(solid: Any) -> Mesh:
    found = solid.to_mesh64()
    return Mesh(np.array(found.vert_properties)[:, :3], np.array(found.tri_verts, dtype=np.int64))


def _union(solids: list[Any]) -> Any:
    from manifold3d import Manifold, OpType

    return Manifold.batch_boolean(solids, OpType.Add)


def _without_cavities(solid: Any) -> Any:
    parts = solid.decompose()
    outer = [part for part in parts if part.volume() > 0]
    # Merged again, because a part may have stood inside a cavity.
    return solid if len(outer) == len(parts) else _union(outer)
