"""What UsdPhysics says of a stage: its rigid bodies, their shapes and masses, their joints, and gravity."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pxr import Usd, UsdGeom, UsdPhysics

from halocline._errors import InputError
from halocline._frames import Array, matrix_from_quat
from halocline._geometry.hydrostatics import enclosed_volume
from halocline._geometry.mesh import Mesh
from halocline._stage.attributes import kind_of, value_of
from halocline._stage.opening import authored_path
from halocline._stage.poses import world_matrix
from halocline._stage.solids import read_parts, read_solids

_DEFAULT_DENSITY = 1000.0
_DEFAULT_GRAVITY = 9.81
_DEFAULT_RATE = 60
"""These three are what UsdPhysics and PhysX take where nothing is authored."""


def all_prims(root: Any) -> Any:
    return Usd.PrimRange(root, Usd.TraverseInstanceProxies())


def is_rigid(prim: Any) -> bool:
    return bool(prim.HasAPI(UsdPhysics.RigidBodyAPI)) and value_of(prim, "physics:rigidBodyEnabled") is not False


def is_body(prim: Any) -> bool:
    return kind_of(prim) == "vehicle" or is_rigid(prim)


def is_drawn(prim: Any) -> bool:
    return bool(UsdGeom.Imageable(prim).ComputePurpose() in (UsdGeom.Tokens.default_, UsdGeom.Tokens.render))


def own_prims(body: Any) -> Iterator[Any]:
    """The body and what is under it, but for other bodies, as the links of an arm may be."""
    prims = iter(all_prims(body))
    for prim in prims:
        if prim != body and is_body(prim):
            prims.PruneChildren()
        else:
            yield prim


def _others(body: Any) -> list[Any]:
    return [prim.GetPath() for prim in all_prims(body) if prim != body and is_body(prim)]


def visible_solids(body: Any, source: str) -> list[Any]:
    return read_solids(body, source, True, _others(body))


def visible_parts(body: Any, source: str) -> list[Mesh]:
    return read_parts(body, source, _others(body)) if visible_solids(body, source) else []


def displacing_parts(body: Any, source: str) -> list[Mesh]:
    """For a body with no hull: its colliders, which are usually closed and plain, or else what is seen of it."""
    colliders: list[Any] = []
    for prim in own_prims(body):
        enabled = prim.HasAPI(UsdPhysics.CollisionAPI) and value_of(prim, "physics:collisionEnabled") is not False
        if enabled and not any(prim.GetPath().HasPrefix(each.GetPath()) for each in colliders):
            colliders.append(prim)
    if parts := [part for prim in colliders for part in visible_parts(prim, source)] or visible_parts(body, source):
        return parts
    raise InputError(f"{source}: {authored_path(body)} has no hull, collider or mesh to displace water with.")


def authored_mass(body: Any, hull: Mesh) -> dict[str, Any]:
    """As a vehicle's keys. `hull` is in the body's frame."""
    density = value_of(body, "physics:density") or _DEFAULT_DENSITY
    keys: dict[str, Any] = {"mass": value_of(body, "physics:mass") or max(density * enclosed_volume(hull), 1e-3)}
    if np.isfinite(center := np.array(value_of(body, "physics:centerOfMass") or np.inf)).all():
        keys["center_of_mass"] = (center * np.linalg.norm(world_matrix(body)[:3, :3], axis=0)).tolist()
    if (moments := np.array(value_of(body, "physics:diagonalInertia") or 0.0)).all():
        axes = value_of(body, "physics:principalAxes")
        turn = matrix_from_quat([*axes.imaginary, axes.real]) if axes and axes.GetLength() else np.eye(3)
        keys["inertia"] = (turn * moments @ turn.T).tolist()
    return keys


def joint_groups(stage: Any, bodies: Sequence[Any]) -> list[int]:
    """A number for each body, shared by those that joints connect."""
    groups = {body.GetPath(): index for index, body in enumerate(bodies)}

    def group_of(path: Any) -> int | None:
        return next((groups[each] for each in reversed(path.GetPrefixes()) if each in groups), None)

    for joint in (UsdPhysics.Joint(prim) for prim in all_prims(stage.GetPseudoRoot()) if prim.IsA(UsdPhysics.Joint)):
        ends = [group_of(path) for path in (*joint.GetBody0Rel().GetTargets(), *joint.GetBody1Rel().GetTargets())]
        if len(tied := [end for end in ends if end is not None]) == 2:
            groups = {path: tied[0] if group == tied[1] else group for path, group in groups.items()}
    return list(groups.values())


def physics_scene(stage: Any) -> Any:
    return next((prim for prim in stage.Traverse() if prim.IsA(UsdPhysics.Scene)), None)


def physics_dt(stage: Any) -> float:
    scene = physics_scene(stage)
    return 1.0 / ((scene and value_of(scene, "physxScene:timeStepsPerSecond")) or _DEFAULT_RATE)


def gravities(stage: Any, bodies: Sequence[Any]) -> Array:
    """What PhysX gives each body of a stage in metres with z up, shape (bodies, 3)."""
    direction, magnitude = np.array([0.0, 0.0, -1.0]), _DEFAULT_GRAVITY
    if prim := physics_scene(stage):
        scene = UsdPhysics.Scene(prim)
        if length := np.linalg.norm(given := np.array(scene.GetGravityDirectionAttr().Get())):
            direction = given / length
        if (given_magnitude := scene.GetGravityMagnitudeAttr().Get()) >= 0:
            magnitude = given_magnitude
    return np.outer([not value_of(body, "physxRigidBody:disableGravity") for body in bodies], direction * magnitude)
