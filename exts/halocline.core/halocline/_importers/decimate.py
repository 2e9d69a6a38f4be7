"""Hull mesh decimation that preserves the hydrostatics. A step's cost grows with the number of triangles."""

from collections.abc import Iterator

import fast_simplification
import numpy as np

from halocline._errors import InputError
from halocline._frames import Array
from halocline._importers.symmetry import mirror_plane, mirrored
from halocline._mesh import repair
from halocline._mesh.hydrostatics import at_waterline, solid_properties
from halocline._mesh.mesh import Mesh, area_vectors
from halocline._mesh.repair import close_hull

LIGHT = 1000
MOST_FACES = 4000
_DENSE = 16_000
_FAITHFUL = 0.005
"""At every draft, the displacement must be right within this fraction of the whole."""


def lighten(hull: Mesh, source: str) -> tuple[Mesh, list[str]]:
    """Decimate a hull, preserving its volume, its centroid and any port-starboard symmetry."""
    if len(hull.faces) <= LIGHT:
        return hull, []
    (*_, keel), (*_, top) = hull.bounds
    levels = np.linspace(keel, top, 14)[1:-1]
    (volume, center, _), wanted = solid_properties(hull), _displacements(hull, levels)
    found = [(0.0, hull)] if len(hull.faces) <= MOST_FACES else []
    for shapes in reversed(list(_coarser(hull))):
        matches = (_matched(shape, volume, center) for shape in shapes if 0 < len(shape.faces) <= MOST_FACES)
        if (light := next(filter(None, matches), None)) is not None:
            found.append((float(np.abs(_displacements(light, levels) - wanted).max() / volume), light))
            if found[-1][0] <= _FAITHFUL:
                break
    if not found:
        raise InputError(
            f"{source}: is too intricate for a hull of {MOST_FACES} triangles. Wrap it with a wider --gap, "
            "or import a plainer shape."
        )
    error, light = found[-1] if found[-1][0] <= _FAITHFUL else min(found, key=lambda each: each[0])
    note = (
        f"Lightened the hull from {len(hull.faces):,} to {len(light.faces):,} triangles. It keeps its volume, and at "
        f"any draft displaces the same within {error:.2%} of that."
    )
    return light, [] if light is hull else [note]


def _displacements(hull: Mesh, levels: Array) -> Array:
    return np.array([at_waterline(hull, z).volume if z > hull.bounds[0, 2] else 0.0 for z in levels])


def _coarser(hull: Mesh) -> Iterator[list[Mesh]]:
    """At each tolerance, the meshes to try in turn. Decimation breaks a symmetry, so the first has it restored."""
    solid, plane = repair.to_solid(hull), mirror_plane(hull, 1)
    # manifold3d keeps the shape well down to a few triangles, but takes minutes over a dense, smooth surface.
    if len(hull.faces) > _DENSE:
        # Its thresholds are absolute, so every hull goes in at one size.
        middle, unit = hull.bounds.mean(axis=0), hull.size / 10
        points, faces = fast_simplification.simplify((hull.points - middle) / unit, hull.faces, target_count=_DENSE)
        solid = repair.to_solid(Mesh(points * unit + middle, faces))
    for tolerance in hull.size * np.geomspace(2e-4, 0.1, 19):
        simpler = solid.simplify(tolerance)
        if simpler.num_tri() > 2 * MOST_FACES:
            solid = simpler
        if simpler.is_empty():
            return
        if simpler.num_tri() <= MOST_FACES:
            rough = repair.to_mesh(simpler)
            even = None if plane is None else mirrored(rough, 1, plane)
            # A thin keel may lie wholly in the half that was cut away.
            is_whole = even is not None and repair.to_solid(even).surface_area() > 0.99 * simpler.surface_area()
            yield (shapes := [even, rough] if even and is_whole else [rough])
            if len(shapes[0].faces) <= LIGHT:
                return


def _matched(rough: Mesh, volume: float, center: Array) -> Mesh | None:
    """The mesh offset along its normals to the volume, and moved to the centroid. None if it is then no valid hull."""
    try:
        for _ in range(3):
            rough, _ = close_hull(rough, "", "flooded")
            areas, growth = area_vectors(rough.corners), np.zeros_like(rough.points)
            np.add.at(growth, rough.faces, areas[:, None] / 3)
            normals = growth / np.maximum(np.linalg.norm(growth, axis=1, keepdims=True), 1e-30)
            if abs(missing := volume - solid_properties(rough)[0]) > 0.15 * volume:
                return None
            rough = Mesh(rough.points + normals * missing / np.sum(growth * normals), rough.faces)
        light = rough.moved(center - solid_properties(rough)[1])
        # As it will be read back: in single precision, and needing no repair.
        _, repairs = close_hull(Mesh(light.points.astype(np.float32).astype(float), light.faces), "", "flooded")
    except InputError:
        return None
    return None if repairs else light
