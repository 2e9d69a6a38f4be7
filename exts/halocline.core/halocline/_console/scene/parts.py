"""Batching of a stage's solids into parts, each with one mesh, one material and its instance transforms."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from halocline._console.scene.shapes import pack_grid, pack_mesh
from halocline._console.scene.store import Store
from halocline._console.scene.surfaces import Surfaces
from halocline._errors import InputError
from halocline._frames import Array, transform
from halocline._mesh.mesh import Mesh, join
from halocline._raycast.heightfield import as_height_field
from halocline._raycast.instances import Solid
from halocline._sim.scenario_loader import Prepared
from halocline._spec.worlds import CORALS
from halocline._usd.read_geometry import read_solids
from halocline._worlds.bed import scattered
from halocline._worlds.reef.kinds import label_of

MAX_TRIANGLES, MAX_COPIES = 4_000_000, 300_000
"""Scene limits. Height fields do not count, and a mesh counts once however many instances it has."""
_FEW_FACES = 2000
"""Instances with at most this many faces in total are merged with similar ones, to save draw calls."""
_LEAST_GRID = 20_000
_LIVING = {label_of(kind, "healthy") for kind in CORALS}


@dataclass(frozen=True)
class Role:
    label: str
    bed: bool = False
    """Part of the bed, as `Bed` defines it."""
    grown: bool = False
    """Scattered by the reef's rules."""
    placed: bool = False
    """Part of a prop."""

    @property
    def bleaches(self) -> bool:
        return self.label in _LIVING


def read_roles(prepared: Prepared) -> list[tuple[Role, Solid]]:
    groups = list(scattered(prepared.stage))
    solids = read_solids(prepared.stage.GetPseudoRoot(), prepared.source, without=[each.GetPath() for each in groups])
    labelled = any(solid.label == "terrain" for solid in solids)
    firm = [
        (Role(each.label, each.label == "terrain" if labelled else each.prop is None, placed=bool(each.prop)), each)
        for each in solids
    ]
    grown = [(Role(each.label, grown=True), each) for group in groups for each in read_solids(group, prepared.source)]
    return firm + grown


def pack_parts(
    store: Store, surfaces: Surfaces, solids: list[tuple[Role, Solid]], origin: Array, source: str
) -> list[dict[str, Any]]:
    parts, triangles, copies = [], 0, 0
    for role, solid in _merged(solids, origin):
        copies += len(solid.transforms)
        # No measurement uses a colony's size, so it can be quantised more coarsely.
        step = np.abs(solid.transforms[:, :3, :3]).max() / (512 if role.grown else 2**20)
        places = {"turns": store.add(solid.transforms[:, :3, :3].reshape(-1, 9), step)}
        places["places"] = store.add(solid.transforms[:, :3, 3], 0.001)
        for mesh in by_texture(solid.mesh):
            field = as_height_field(mesh) if len(mesh.faces) >= _LEAST_GRID else None
            shape = pack_grid(store, mesh, field) if field else None
            triangles += 0 if shape else len(mesh.faces)
            if triangles > MAX_TRIANGLES or copies > MAX_COPIES:
                limit = f"{MAX_COPIES:,} instances" if copies > MAX_COPIES else f"{MAX_TRIANGLES:,} distinct triangles"
                raise InputError(
                    f"{source}: has over {limit}, which is more than a browser is given. Use a part of it."
                )
            surface = surfaces.texture(mesh.skin.textures[0]) if mesh.skin else surfaces.grain(solid.material, role.bed)
            shape = shape or pack_mesh(store, mesh, creased=not role.grown and role.label != "terrain")
            parts.append({**asdict(role), "bleaches": role.bleaches, "shape": shape, **surface, **places})
    return parts


def by_texture(mesh: Mesh) -> Iterator[Mesh]:
    """Split a mesh into a submesh for each texture, and one for the untextured faces."""
    if mesh.skin is None:
        yield mesh
        return
    for number in np.unique(mesh.skin.which):
        part = mesh.reordered(np.flatnonzero(mesh.skin.which == number))
        assert part.skin is not None
        skin = replace(part.skin, textures=(mesh.skin.textures[number],), which=0 * part.skin.which)
        yield replace(part, skin=skin if number >= 0 else None)


def _merged(solids: list[tuple[Role, Solid]], origin: Array) -> Iterator[tuple[Role, Solid]]:
    """Merge small solids by role and material (static batching), with positions relative to `origin`."""
    loose: dict[tuple[Role, str], list[Mesh]] = defaultdict(list)
    unmoved = np.eye(4)[None]
    for role, solid in solids:
        solid = replace(solid, transforms=transform(-origin) @ solid.transforms)
        copies, faces = len(solid.transforms), len(solid.mesh.faces)
        if role.grown or (copies > 1 and copies * faces > _FEW_FACES):
            yield role, solid
        elif faces >= _LEAST_GRID:
            yield role, Solid(solid.as_one_mesh(), unmoved, material=solid.material)
        elif faces:
            loose[role, solid.material].append(solid.as_one_mesh())
    for (role, material), meshes in loose.items():
        yield role, Solid(join(meshes), unmoved, material=material)
