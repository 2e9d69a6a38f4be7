"""Open, convert (to metres, z up) and save USD stages.

Size limits are checked before USD composes a stage: its parser overflows on deep text, and references can expand
exponentially.
"""

import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from pxr import Ar, Gf, Sdf, Tf, Usd, UsdGeom, UsdUtils

from halocline._errors import InputError
from halocline._frames import Y_UP_TO_Z_UP, Array, transform
from halocline._usd.assets import relocate_assets, unpack_assets, write_copies

MAX_PRIMS = 1_000_000
"""Limit on prims once references are expanded. What instances share counts once."""
MAX_DEPTH = 200
"""Limit on the nesting of brackets in a text file, and of prims and references."""
_MAX_PACKAGE_DEPTH = 4

_IGNORED_BYTES = bytes(set(range(256)) - set(b"()[]{}\"'@#\n"))
_QUOTED = re.compile(rb"""\"[^"]*"|'[^']*'|@[^@\n]*@|#[^\n]*""")
_DEPTH_STEPS = np.array([(each in b"([{") - (each in b")]}") for each in range(256)], dtype=np.int8)


def _check_brackets(file: IO[bytes], name: str, packages: int) -> None:
    start = file.read(5)
    if start == b"#usda":
        marks = re.sub(rb"\\.", b"", b"#" + file.read()).translate(None, _IGNORED_BYTES).replace(b"()", b"")
        steps = _DEPTH_STEPS[np.frombuffer(_QUOTED.sub(b"", marks), np.uint8)]
        if steps.cumsum(dtype=np.int32).max(initial=0) > MAX_DEPTH:
            raise InputError(f"{name}: is nested more than {MAX_DEPTH} deep.")
    elif start.startswith(b"PK\3\4"):
        if not packages:
            raise InputError(f"{name}: packages are nested more than {_MAX_PACKAGE_DEPTH} deep.")
        try:
            with zipfile.ZipFile(file) as package:
                # USD refuses a member that is compressed or encrypted.
                for each in package.infolist():
                    if each.compress_type == zipfile.ZIP_STORED and not each.flag_bits & 1:
                        with package.open(each) as member:
                            _check_brackets(member, f"{name}[{each.filename}]", packages - 1)
        except (zipfile.BadZipFile, EOFError, NotImplementedError, ValueError) as error:
            raise InputError(f"{name}: is a damaged or incomplete package: {error}.") from None


class StageSizeCheck:
    """Checks a stage's size and depth before composition. It holds the layers open, so USD need not re-read them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stacks: dict[str, list[Any]] = {}
        self._sizes: dict[tuple[str, Any], int] = {}
        self._shared: dict[tuple[str, Any], int] = {}
        self._checked: set[str] = set()
        self._check_file(str(path))
        root = Sdf.Layer.FindOrOpen(str(path))
        if root and self._count(root.identifier, Sdf.Path.absoluteRootPath, 0) + sum(self._shared.values()) > MAX_PRIMS:
            limit = f"the limit of {MAX_PRIMS:,} prims"
            raise InputError(f"{path}: its references come to more than {limit}. Mark what repeats as instanceable.")

    def _check_file(self, name: str) -> None:
        """Check a file's bracket nesting, once. A layer such as `site.usdz[bed.usda]` is checked with its package."""
        if (path := Ar.SplitPackageRelativePathOuter(name)[0]) not in self._checked:
            self._checked.add(path)
            with suppress(OSError), Path(path).open("rb") as file:
                _check_brackets(file, path, _MAX_PACKAGE_DEPTH)

    def _check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise InputError(f"{self._path}: its prims, layers and references are nested more than {MAX_DEPTH} deep.")

    def _layer_stack(self, name: str, depth: int) -> list[Any]:
        """A layer and its sublayers. What is missing, broken or circular is left for USD to report."""
        self._check_depth(depth)
        if name not in self._stacks:
            stack = self._stacks.setdefault(name, [])
            self._check_file(name)
            with suppress(Tf.ErrorException):
                stack += filter(None, [Sdf.Layer.FindOrOpen(name)])
            for sublayer in list(stack[0].subLayerPaths) if stack else ():
                below = self._layer_stack(stack[0].ComputeAbsolutePath(sublayer), depth + 1)
                stack += [each for each in below if each not in stack]
        return self._stacks[name]

    def _count(self, name: str, path: Any, depth: int) -> int:
        """The prim count under a path in a layer stack; with an empty path, under its default prim."""
        if (name, path) not in self._sizes:
            self._sizes[name, path], stack = 0, self._layer_stack(name, depth)
            found = path if not path.isEmpty else "/" + (stack[0].defaultPrim.lstrip("/") if stack else "")
            specs = [spec for layer in stack if (spec := layer.GetPrimAtPath(found))]
            self._sizes[name, path] = sum(self._count_spec(name, spec, depth) for spec in specs)
        return self._sizes[name, path]

    def _count_spec(self, name: str, spec: Any, depth: int) -> int:
        self._check_depth(depth)
        size = sum(1 + self._count_spec(name, child, depth + 1) for child in spec.nameChildren)
        if spec.path == Sdf.Path.absoluteRootPath:
            return size
        for choices in spec.variantSets.values():
            size += max((self._count_spec(name, each.primSpec, depth + 1) for each in choices.variantList), default=0)
        arcs = [*spec.referenceList.GetAddedOrExplicitItems(), *spec.payloadList.GetAddedOrExplicitItems()]
        targets = [(arc.assetPath and spec.layer.ComputeAbsolutePath(arc.assetPath), arc.primPath) for arc in arcs]
        for paths in (spec.inheritPathList, spec.specializesList):
            targets += [("", each) for each in paths.GetAddedOrExplicitItems()]
        for layer, path in targets:
            below = self._count(layer or name, path, depth + 1)
            if spec.instanceable:
                self._shared[layer or name, path] = below
            else:
                size += below
        return size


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
        checked = StageSizeCheck(path)
        diagnostics.TakeUncoalescedDiagnostics()
        stage = Usd.Stage.Open(str(path))
        del checked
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


def editable_copy(path: Path, force_site: bool = False) -> Any:
    """The stage flattened in memory, with a plain /World that can be added to. `force_site` puts all under `SITE`."""
    original = open_stage(path)
    correction = to_metres_z_up(UsdGeom.GetStageMetersPerUnit(original), up_axis(original))
    with usd_errors(str(path)):
        layer = original.Flatten(False)
        if not force_site and np.array_equal(correction, np.eye(4)) and _is_plain(original.GetPrimAtPath(WORLD)):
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

    def retarget(target: Any) -> Any:
        inside = target.IsAbsolutePath() and target.GetPrefixes() and target.GetPrefixes()[0] in moved
        return Sdf.Path(SITE + str(target)) if inside else target

    for spec in (layer.GetPropertyAtPath(path) for path in paths if path.IsPrimPropertyPath()):
        links = spec.targetPathList if isinstance(spec, Sdf.RelationshipSpec) else spec.connectionPathList
        if targets := links.GetAddedOrExplicitItems():
            links.explicitItems = [retarget(target) for target in targets]


def authored_path(prim: Any) -> str:
    """The prim's path as its author knows it."""
    path = str(prim.GetPath())
    return path.removeprefix(SITE) if path.startswith(SITE + "/") else path


def start_time(stage: Any) -> Any:
    return Usd.TimeCode(stage.GetStartTimeCode())


def read_layer(path: Path) -> Any:
    """One layer, without what it references. None if it is no readable USD."""
    with suppress(InputError), usd_errors(str(path)):
        StageSizeCheck(path)
        return Sdf.Layer.OpenAsAnonymous(str(path))
    return None


def save_stage(stage: Any, path: Path, final: Path | None = None) -> None:
    """Save a stage. If `path` will be renamed to `final`, asset paths are made relative to that."""
    with usd_errors(str(path)):
        if path.suffix.lower() != ".usdz":
            layer, copies = (
                (stage.GetRootLayer(), {}) if final is None else relocate_assets(stage.GetRootLayer(), final)
            )
            layer.Export(str(path))
            write_copies(copies)
            return
        packed = path.with_suffix(".usdc")
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            unpack_assets(stage.GetRootLayer(), Path(folder)).Export(str(packed))
            UsdUtils.CreateNewUsdzPackage(str(packed), str(path))
        packed.unlink()
