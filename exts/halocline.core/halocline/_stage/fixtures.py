"""Prims that are there only for other renderers. Each says what it is in `halocline:look`."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom

from halocline._frames import OPTICAL_IN_SENSOR, Array, transform
from halocline._stage.attributes import setting, write_settings
from halocline._stage.authoring import free_path
from halocline._stage.opening import WORLD, to_metres_z_up, up_axis
from halocline._stage.poses import world_matrix, world_pose

USD_AXES = OPTICAL_IN_SENSOR * [1.0, -1.0, -1.0]
"""Columns: the axes of a USD camera or light (right, up, back) in the FLU frame along whose x it looks."""
Put = Callable[[Any, Any], None]
"""Gives an attribute a value."""


def put(attribute: Any, value: Any) -> None:
    """Only if that changes it, so that a stage which is up to date stays clean."""
    known = attribute.Get()
    if known is not None and attribute.HasAuthoredValue():
        exact = isinstance(value, str | bool)
        if known == value if exact else np.allclose(known, value, rtol=1e-6, atol=1e-9):
            return
    attribute.Set(value)


def look_of(prim: Any) -> str | None:
    return setting(prim, "look")


def find_look(prims: Iterable[Any], look: str) -> Any:
    return next((prim for prim in prims if look_of(prim) == look), None)


def children_of(prim: Any) -> list[Any]:
    """With the inactive ones, since to deactivate a fixture is how to be rid of it."""
    return list(prim.GetFilteredChildren(Usd.TraverseInstanceProxies(Usd.PrimIsDefined)))


def is_editable(prim: Any) -> bool:
    return not (prim.IsInstance() or prim.IsInstanceProxy())


def top_of(stage: Any) -> Any:
    """The prim under which the fixtures of the whole scene go."""
    wanted = (stage.GetPrimAtPath(WORLD), stage.GetDefaultPrim())
    return next((prim for prim in wanted if prim and prim.IsActive() and is_editable(prim)), stage.GetPseudoRoot())


def add_fixture(schema: Any, parent: Any, name: str, look: str) -> Any:
    fixture = schema.Define(parent.GetStage(), free_path(parent, name))
    write_settings(fixture.GetPrim(), {"look": look})
    fixture.AddTransformOp()
    return fixture


def mark_as_water(prim: Any, look: str) -> None:
    """RTX would otherwise put everything under it in the shade."""
    write_settings(prim, {"look": look, "solid": False})
    for name in ("doNotCastShadows", "invisibleToSecondaryRays"):
        UsdGeom.PrimvarsAPI(prim).CreatePrimvar(name, Sdf.ValueTypeNames.Bool).Set(True)


def unit_of(stage: Any) -> float:
    """[m]"""
    return float(UsdGeom.GetStageMetersPerUnit(stage))


def in_stage(stage: Any, position: Array, rotation: Array) -> Array:
    """A pose in metres with z up, in the stage's own units and axes."""
    turn = to_metres_z_up(1.0, up_axis(stage))[:3, :3].T
    return transform(turn @ position / unit_of(stage), turn @ rotation)


def on_parent(prim: Any, position: Array, rotation: Array) -> Array:
    """Likewise, for a pose in the unscaled frame of the prim's parent."""
    stage = prim.GetStage()
    mount = world_pose(prim.GetParent(), stage.GetRootLayer().GetDisplayName())
    return mount @ transform(position / unit_of(stage), rotation)


def place(prim: Any, pose: Array, write: Put = put) -> None:
    """Stand a fixture at a pose of the stage, undoing whatever scales its parents."""
    parent = prim.GetParent()
    local = pose if parent.IsPseudoRoot() else np.linalg.solve(world_matrix(parent), pose)
    if attribute := prim.GetAttribute("xformOp:transform"):
        # Rounded, so that where a vehicle stands leaves no trace on what it carries.
        write(attribute, Gf.Matrix4d((local.T.round(7) + 0.0).tolist()))


def facing(direction: Array) -> Array:
    """The axes of a level USD camera or light that looks this way."""
    forward = direction / np.linalg.norm(direction)
    left = np.cross([0.0, 0.0, 1.0], forward)
    left = left / np.linalg.norm(left) if np.linalg.norm(left) > 1e-9 else np.array([0.0, 1.0, 0.0])
    return np.column_stack([forward, left, np.cross(forward, left)]) @ USD_AXES
