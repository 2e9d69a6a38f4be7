"""Author what PhysX needs: a scene, bodies and colliders. Halocline's own integrator reads none of it."""

from typing import Any

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom, UsdPhysics, UsdShade

from halocline._frames import GRAVITY, quat_from_matrix
from halocline._geometry.hydrostatics import enclosed_volume
from halocline._geometry.mesh import join
from halocline._geometry.shapes import convex_hull
from halocline._spec.scenario import Scenario
from halocline._spec.vehicle import VehicleModel
from halocline._stage.attributes import kind_of, setting
from halocline._stage.authoring import free_path
from halocline._stage.meshfiles import load_shape
from halocline._stage.rigid import all_prims, is_body, is_drawn, is_rigid, own_prims, physics_scene

_SHAPES = ("Mesh", "Cube", "Sphere", "Cylinder", "Cone", "Capsule")
_FRAME_RATE, _LAST_FRAME = 60.0, 1e7
"""Kit's timeline takes these from the stage. At USD's own 24, PhysX could not fit enough steps into a frame."""


def _physx(prim: Any, schema: str, **values: Any) -> None:
    """By name, since only Kit has PhysxSchema."""
    kinds = {bool: Sdf.ValueTypeNames.Bool, int: Sdf.ValueTypeNames.UInt, float: Sdf.ValueTypeNames.Float}
    prim.AddAppliedSchema(f"{schema[0].upper()}{schema[1:]}API")
    for name, value in values.items():
        prim.CreateAttribute(f"{schema}:{name}", kinds[type(value)], custom=False).Set(value)


def ready_scene(stage: Any, dt: float | None = None) -> None:
    """A scene that is already there keeps its gravity and, with no `dt`, its step."""
    if not (prim := physics_scene(stage)):
        scene = UsdPhysics.Scene.Define(stage, free_path(stage.GetDefaultPrim() or stage.GetPseudoRoot(), "physics"))
        scene.CreateGravityDirectionAttr(Gf.Vec3f(0.0, 0.0, -1.0))
        scene.CreateGravityMagnitudeAttr(GRAVITY)
        prim = scene.GetPrim()
    # Spread over the solver's iterations, a force that depends on position pumps energy into a floating body.
    _physx(prim, "physxScene", enableExternalForcesEveryIteration=False)
    if dt is not None:
        _physx(prim, "physxScene", timeStepsPerSecond=round(1.0 / dt))


def ready_body(prim: Any) -> None:
    """The water does the damping, and never lets a body sleep."""
    _physx(prim, "physxRigidBody", linearDamping=0.0, angularDamping=0.0, sleepThreshold=0.0)
    for above in (prim.GetStage().GetPrimAtPath(path) for path in prim.GetPath().GetPrefixes()):
        if above.HasAPI(UsdPhysics.ArticulationRootAPI):
            _physx(above, "physxArticulation", sleepThreshold=0.0)


def add_physics(stage: Any, scenario: Scenario) -> None:
    """So that PhysX has the bodies and the solids that our own integrator has. What is authored already stays."""
    ready_scene(stage, scenario.dt)
    if not stage.HasAuthoredTimeCodeRange():
        stage.SetStartTimeCode(0.0)
        stage.SetEndTimeCode(_LAST_FRAME)
        stage.SetTimeCodesPerSecond(_FRAME_RATE)
    vehicles = [prim for prim in all_prims(stage.GetPseudoRoot()) if kind_of(prim) == "vehicle"]
    for prim, vehicle in zip(vehicles, scenario.vehicles, strict=True):
        if not is_rigid(prim) and not prim.IsInstanceProxy():
            _add_body(prim, vehicle.model)
    prims = iter(Usd.PrimRange(stage.GetPseudoRoot()))
    for prim in prims:
        hidden = prim.IsA(UsdGeom.Imageable) and UsdGeom.Imageable(prim).GetVisibilityAttr().Get() == "invisible"
        if hidden or is_body(prim) or setting(prim, "solid") is False:
            prims.PruneChildren()
        elif prim.GetTypeName() in _SHAPES and is_drawn(prim):
            UsdPhysics.CollisionAPI.Apply(prim)


def _add_body(prim: Any, model: VehicleModel) -> None:
    UsdPhysics.RigidBodyAPI.Apply(prim)
    ready_body(prim)
    mass = UsdPhysics.MassAPI.Apply(prim)
    mass.CreateMassAttr(model.total_mass)
    # What the model leaves to be worked out from its hull, or from its foam and ballast, is set on Play.
    bare = not (model.foam or model.ballast)
    if bare and model.center_of_mass is not None:
        mass.CreateCenterOfMassAttr(Gf.Vec3f(*model.center_of_mass))
    if bare and model.inertia is not None:
        moments, axes = np.linalg.eigh(model.inertia)
        x, y, z, w = quat_from_matrix(axes * [1.0, 1.0, np.linalg.det(axes)])
        mass.CreateDiagonalInertiaAttr(Gf.Vec3f(*moments))
        mass.CreatePrincipalAxesAttr(Gf.Quatf(w, x, y, z))

    skin = UsdShade.Material.Define(prim.GetStage(), free_path(prim, "friction"))
    friction = UsdPhysics.MaterialAPI.Apply(skin.GetPrim())
    friction.CreateStaticFrictionAttr(model.friction)
    friction.CreateDynamicFrictionAttr(model.friction)
    holders = {kind_of(each): each for each in own_prims(prim)}
    outline = join(load_shape(model.collision or model.hull).parts)
    wrapped = convex_hull(outline.points)
    convex = wrapped is None or enclosed_volume(outline) > 0.95 * enclosed_volume(wrapped)
    for shape in own_prims(holders.get("collision") or holders.get("hull") or prim):
        if shape.GetTypeName() in _SHAPES and not shape.IsInstanceProxy():
            UsdPhysics.CollisionAPI.Apply(shape)
            UsdShade.MaterialBindingAPI.Apply(shape).Bind(skin, UsdShade.Tokens.weakerThanDescendants, "physics")
            if shape.IsA(UsdGeom.Mesh):
                approximation = UsdPhysics.MeshCollisionAPI.Apply(shape).CreateApproximationAttr()
                approximation.Set("convexHull" if convex else "convexDecomposition")
