"""Stages as a user of Isaac Sim would build them, and the steps that the tests of physics share."""

import json

import numpy as np
from pxr import Gf, Sdf, UsdGeom, UsdPhysics

G = 9.80665


def start(kit):
    kit.enable()
    import halocline_isaac

    return halocline_isaac.workbench()


def scenario(*vehicles, **keys):
    return {"version": 1, "world": "open-water", "vehicles": list(vehicles), **keys}


def load(bench, folder, document):
    (path := folder / "case.yaml").write_text(json.dumps(document))
    bench.load(path)
    assert bench.notice.level == "info", bench.notice


def play(kit, bench):
    kit.play()
    assert bench.simulation is not None, bench.notice
    return bench.simulation


def advance(kit, seconds):
    kit.step(round(seconds / kit.physics.dt))
    assert not kit.errors()


def trace(kit, seconds, measure, every=1):
    values = []
    for _ in range(round(seconds / kit.physics.dt / every)):
        kit.step(every)
        values.append(measure())
    assert not kit.errors()
    return np.array(values)


def set_rate(stage, steps_per_second):
    scene = UsdPhysics.Scene.Define(stage, "/World/PhysicsScene").GetPrim()
    scene.AddAppliedSchema("PhysxSceneAPI")
    scene.CreateAttribute("physxScene:timeStepsPerSecond", Sdf.ValueTypeNames.UInt).Set(steps_per_second)


def cube(stage, path, position, size, mass=None, density=None, rigid=True):
    """As Create > Shape > Cube, scaled, and then Add > Physics > Rigid Body with Colliders."""
    shape = UsdGeom.Cube.Define(stage, path)
    shape.CreateSizeAttr(1.0)
    shape.CreateExtentAttr([(-0.5,) * 3, (0.5,) * 3])
    shape.AddTranslateOp().Set(Gf.Vec3d(*position))
    shape.AddOrientOp().Set(Gf.Quatf(1))
    shape.AddScaleOp().Set(Gf.Vec3f(*size))
    prim = shape.GetPrim()
    UsdPhysics.CollisionAPI.Apply(prim)
    if rigid:
        UsdPhysics.RigidBodyAPI.Apply(prim)
    if mass:
        UsdPhysics.MassAPI.Apply(prim).CreateMassAttr(mass)
    if density:
        UsdPhysics.MassAPI.Apply(prim).CreateDensityAttr(density)
    return prim


def join(stage, path, first, second, at, kind=UsdPhysics.FixedJoint):
    """At a point of the world. Both bodies are cubes that have not been turned."""
    joint = kind.Define(stage, path)
    for side, body in enumerate((first, second)):
        getattr(joint, f"CreateBody{side}Rel")().SetTargets([body.GetPath()])
        to_local = UsdGeom.Xformable(body).ComputeLocalToWorldTransform(0).GetInverse()
        getattr(joint, f"CreateLocalPos{side}Attr")(Gf.Vec3f(to_local.Transform(Gf.Vec3d(*at))))
    return joint


def make_float(kit, bench, *prims, **settings):
    """The button, and then the property panel."""
    kit.select(*(str(prim.GetPath()) for prim in prims))
    bench.float_selection()
    assert bench.notice.level == "info", bench.notice
    for prim in prims:
        for key, value in settings.items():
            assert prim.GetAttribute(f"halocline:{key}").Set(value)
