"""Keep track of the edits to a stage that matter to a running simulation."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from pxr import Tf, Usd, UsdGeom

from halocline._stage.attributes import PREFIX, kind_of, setting

_SHAPING = (
    "points",
    "faceVertex",
    "holeIndices",
    "size",
    "radius",
    "height",
    "width",
    "length",
    "axis",
    "visibility",
    "purpose",
    "positions",
    "orientations",
    "scales",
    "protoIndices",
    "invisibleIds",
    "primvars:displayColor",
    "xformOp:scale",
    f"{PREFIX}label",
    f"{PREFIX}material",
    f"{PREFIX}solid",
)
"""How the names of the attributes begin that decide what a ray meets."""


@dataclass
class Edits:
    settings: bool = False
    """Of the scenario."""
    shapes: bool = False
    moved: set[Any] = field(default_factory=set)
    """The paths of the prims with solids at or under them that have been moved or turned."""


class Watch:
    """Notices are only collected as they come, since the edit that sends one may be the first of several."""

    def __init__(self, stage: Any) -> None:
        self._stage, self._paths = stage, set[Any]()
        self._solid: set[Any] = set()
        self._listener = Tf.Notice.Register(Usd.Notice.ObjectsChanged, self._collect, stage)

    def _collect(self, notice: Any, _: Any) -> None:
        # A prim's own info changes whenever a layer first speaks of it, which alters nothing.
        values = (path for path in notice.GetChangedInfoOnlyPaths() if path.IsPropertyPath())
        self._paths.update(notice.GetResyncedPaths(), values)

    def close(self) -> None:
        self._listener.Revoke()

    def survey(self) -> None:
        """Remember where solids are, since nothing can be asked of a prim once it is deleted."""
        self._solid = {path for prim in _shapes(self._stage.GetPseudoRoot()) for path in prim.GetPath().GetPrefixes()}

    def take(self, driven: Collection[Any]) -> Edits | None:
        """Since the last call. The poses of the bodies at the paths in `driven` are known by other means."""
        if not self._paths:
            return None
        paths, self._paths, edits = self._paths, set(), Edits()
        for path in paths:
            owner, name = path.GetPrimPath(), path.name if path.IsPropertyPath() else None
            if owner in driven and name and not name.startswith(PREFIX):
                continue
            prim = self._stage.GetPrimAtPath(owner)
            if prim and setting(prim, "look") is not None and owner not in self._solid:
                continue
            if prim and kind_of(prim) == "scenario":
                edits.settings = True
            elif name is None or name.startswith(_SHAPING):
                edits.shapes = edits.shapes or owner in self._solid or (bool(prim) and _has_solids(prim))
            elif name.startswith("xformOp") and owner in self._solid:
                edits.moved.add(owner)
        return edits


def _shapes(root: Any) -> Any:
    prims = iter(Usd.PrimRange(root))
    for prim in prims:
        if setting(prim, "solid") is False:
            prims.PruneChildren()
        elif prim.IsA(UsdGeom.Gprim) or prim.IsA(UsdGeom.PointInstancer) or prim.IsInstance():
            yield prim


def _has_solids(prim: Any) -> bool:
    above = (prim.GetStage().GetPrimAtPath(path) for path in prim.GetPath().GetPrefixes())
    return not any(setting(each, "solid") is False for each in above) and next(_shapes(prim), None) is not None
