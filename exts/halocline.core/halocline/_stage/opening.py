"""Open anyone's stage as an editable copy in metres with z up, and save stages."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from pxr import Gf, Sdf, Tf, Usd, UsdGeom, UsdUtils

from halocline._errors import InputError
from halocline._frames import Y_UP_TO_Z_UP, Array, transform
from halocline._stage.assets import relocated, unpacked, write_copies
from halocline._stage.vetting import Vetting

WORLD = "/World"
SITE = "/World/Site"
"""Where the prims of a stage in other units or axes end up."""


@contextmanager
def usd_errors(source: str) -> Iterator[Any]:
    """Keep USD's own diagnostics off the terminal, and turn its exceptions into one line."""
    delegate = UsdUtils.CoalescingDiagnosticDelegate()
    try:
        yield delegate
    except Tf.ErrorException as error:
        causes = [getattr(each, "commentary", str(each)) for each in error.args]
        raise InputError(f"{source}: is not a usable USD stage: {_one_line(causes[0])}") from None
    finally:
        delegate.TakeUncoalescedDiagnostics()


def _one_line(text: Any) -> str:
    return "".join(letter for letter in " ".join(str(text).split()) if letter.isprintable())[:300]


def open_stage(path: Path) -> Any:
    with usd_errors(str(path)) as diagnostics:
        if (known := Sdf.Layer.Find(str(path))) and not known.dirty:
            known.Reload()
        vetted = Vetting(path)
        diagnostics.TakeUncoalescedDiagnostics()
        stage = Usd.Stage.Open(str(path))
        del vetted
        # USD opens what it can, and only warns of a missing or circular reference.
        errors = [
            each.commentary for each in diagnostics.TakeUncoalescedDiagnostics() if "Report" in each.sourceFunction
        ]
        if errors := stage.GetCompositionErrors() if hasattr(stage, "GetCompositionErrors") else errors:
            raise InputError(f"{path}: is incomplete: {_one_line(errors[0])}")
    if not 1e-9 < UsdGeom.GetStageMetersPerUnit(stage) < 1e9:
        raise InputError(f"{path}: metersPerUnit must be a positive number.")
    return stage


def up_axis(stage: Any) -> str:
    return str(UsdGeom.GetStageUpAxis(stage)).lower()


def to_metres_z_up(metres_per_unit: float, up: str) -> Array:
    return transform(rotation=Y_UP_TO_Z_UP if up == "y" else None, scale=metres_per_unit)


def new_stage(layer: Any = None) -> Any:
    stage = Usd.Stage.CreateInMemory() if layer is None else Usd.Stage.Open(layer)
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    stage.SetDefaultPrim(stage.GetPrimAtPath(WORLD) or UsdGeom.Xform.Define(stage, WORLD).GetPrim())
    return stage


def editable_copy(path: Path, gathered: bool = False) -> Any:
    """The stage flattened in memory, with a plain /World that more can be added to. `gathered` puts all under that."""
    original = open_stage(path)
    correction = to_metres_z_up(UsdGeom.GetStageMetersPerUnit(original), up_axis(original))
    with usd_errors(str(path)):
        layer = original.Flatten(False)
        if not gathered and np.array_equal(correction, np.eye(4)) and _is_plain(original.GetPrimAtPath(WORLD)):
            return new_stage(layer)
        _move_under_site(layer, [prim.GetPath() for prim in original.GetPseudoRoot().GetAllChildren()])
        stage = new_stage(layer)
        for prim in stage.Traverse():
            xformable = UsdGeom.Xformable(prim)
            if prim.GetPath() == SITE or (xformable and xformable.GetResetXformStack()):
                own, reset = xformable.GetOrderedXformOps(), xformable.GetResetXformStack()
                first = xformable.AddTransformOp(opSuffix="toMetresZUp")
                first.Set(Gf.Matrix4d(correction.T.tolist()))
                xformable.SetXformOpOrder([first, *own], reset)
    return stage


def _is_plain(world: Any) -> bool:
    if not world:
        return True
    grouping = world.GetTypeName() in ("", "Xform", "Scope") and world.IsDefined() and world.IsActive()
    unmoved = not world.IsA(UsdGeom.Xformable) or not UsdGeom.Xformable(world).GetOrderedXformOps()
    return bool(grouping and unmoved and not world.IsInstance())


def _move_under_site(layer: Any, roots: list[Any]) -> None:
    holder = Sdf.PrimSpec(layer, "HaloclineSiteBeingMoved", Sdf.SpecifierDef, "Xform")
    site = Sdf.PrimSpec(holder, Sdf.Path(SITE).name, Sdf.SpecifierDef, "Xform")
    edit = Sdf.BatchNamespaceEdit()
    for root in roots:
        edit.Add(root, site.path.AppendChild(root.name))
    layer.Apply(edit)
    holder.name = Sdf.Path(WORLD).name
    moved = set(roots)
    paths: list[Any] = []
    layer.Traverse(Sdf.Path.absoluteRootPath, paths.append)

    def follow(target: Any) -> Any:
        inside = target.IsAbsolutePath() and target.GetPrefixes() and target.GetPrefixes()[0] in moved
        return Sdf.Path(SITE + str(target)) if inside else target

    for spec in (layer.GetPropertyAtPath(path) for path in paths if path.IsPrimPropertyPath()):
        links = spec.targetPathList if isinstance(spec, Sdf.RelationshipSpec) else spec.connectionPathList
        if targets := links.GetAddedOrExplicitItems():
            links.explicitItems = [follow(target) for target in targets]


def authored_path(prim: Any) -> str:
    """The prim's path as its author knows it."""
    path = str(prim.GetPath())
    return path.removeprefix(SITE) if path.startswith(SITE + "/") else path


def start_time(stage: Any) -> Any:
    return Usd.TimeCode(stage.GetStartTimeCode())


def read_layer(path: Path) -> Any:
    """One file, without what it refers to. None if it is no readable USD."""
    with suppress(InputError), usd_errors(str(path)):
        Vetting(path)
        return Sdf.Layer.OpenAsAnonymous(str(path))
    return None


def save_stage(stage: Any, path: Path, final: Path | None = None) -> None:
    """Given the `final` place to which `path` will be renamed, the files that it names are named from there."""
    with usd_errors(str(path)):
        if path.suffix.lower() != ".usdz":
            layer, copies = (stage.GetRootLayer(), {}) if final is None else relocated(stage.GetRootLayer(), final)
            layer.Export(str(path))
            write_copies(copies)
            return
        packed = path.with_suffix(".usdc")
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            unpacked(stage.GetRootLayer(), Path(folder)).Export(str(packed))
            UsdUtils.CreateNewUsdzPackage(str(packed), str(path))
        packed.unlink()
