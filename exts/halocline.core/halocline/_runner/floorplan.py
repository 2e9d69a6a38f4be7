"""The rooms on a report's chart, seen from under their ceilings."""

from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection

from halocline._geometry.mesh import area_vectors, join
from halocline._runner.figures import COLLISION
from halocline._runner.run import Run
from halocline._stage.rooms import opened
from halocline._stage.solids import read_solids

_WALL, _INK = (0.02, 0.03, 0.04), "#1b2733"
_MOST_FACES = 150_000


def draw_plan(axes: Any, run: Run, outlined: list[Any]) -> None:
    prepared, meshes = run.sim._prepared, []
    solids = [solid for room in prepared.rooms.values() for solid in read_solids(room.prim, prepared.source)]
    for solid in opened(solids, prepared.rooms):
        mesh = solid.as_one_mesh()
        # Floors are paled, so that the furniture and the tracks stand out.
        colors: dict[str, Any] = {"wall": _WALL, "floor": 0.62 + 0.35 * mesh.colors}
        meshes.append(mesh.painted(colors.get(solid.label, mesh.colors)))
    if meshes:
        whole = join(meshes)
        corners, areas = whole.corners, area_vectors(whole.corners)
        shown = np.argsort(-np.abs(areas[:, 2]))[:_MOST_FACES]
        shown = shown[np.abs(areas[shown, 2]) > 1e-6]
        shown = shown[np.argsort(corners[shown, :, 2].mean(axis=1))]
        light = 0.55 + 0.45 * np.abs(areas[shown, 2:]) / np.linalg.norm(areas[shown], axis=1, keepdims=True)
        colors = np.clip(whole.corner_colors[shown, 0] * light, 0, 1) ** (1 / 2.2)
        axes.add_collection(PolyCollection(corners[shown, :, :2], color=colors, linewidth=0.25, zorder=0.5))
    missed = {each.room.name for each in run.referee.standings if each.room and each.done_at is None}
    for name, room in prepared.rooms.items():
        title = name + (", not visited" if name in missed else "")
        keys = {"color": COLLISION if name in missed else _INK, "weight": "bold", "path_effects": outlined}
        axes.annotate(title, room.middle[:2], (0, 14), textcoords="offset points", ha="center", zorder=4, **keys)
