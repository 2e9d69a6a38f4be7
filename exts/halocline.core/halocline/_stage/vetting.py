"""Measure a stage before USD composes it. Its parser overflows on deep text, and references can double without end."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from pxr import Ar, Sdf, Tf

from halocline._errors import InputError

MAX_PRIMS = 1_000_000
"""Once references are followed. What instances share counts once."""
MAX_DEPTH = 200
"""Of brackets in a text file, and of prims and references within one another."""
_MOST_PACKAGES = 4

_OTHERS = bytes(set(range(256)) - set(b"()[]{}\"'@#\n"))
_QUOTED = re.compile(rb"""\"[^"]*"|'[^']*'|@[^@\n]*@|#[^\n]*""")
_STEPS = np.array([(each in b"([{") - (each in b")]}") for each in range(256)], dtype=np.int8)


def _check_brackets(file: IO[bytes], name: str, packages: int) -> None:
    start = file.read(5)
    if start == b"#usda":
        marks = re.sub(rb"\\.", b"", b"#" + file.read()).translate(None, _OTHERS).replace(b"()", b"")
        steps = _STEPS[np.frombuffer(_QUOTED.sub(b"", marks), np.uint8)]
        if steps.cumsum(dtype=np.int32).max(initial=0) > MAX_DEPTH:
            raise InputError(f"{name}: is nested more than {MAX_DEPTH} deep.")
    elif start.startswith(b"PK\3\4"):
        if not packages:
            raise InputError(f"{name}: packages are nested more than {_MOST_PACKAGES} deep.")
        try:
            with zipfile.ZipFile(file) as package:
                # USD refuses a member that is compressed or encrypted.
                for each in package.infolist():
                    if each.compress_type == zipfile.ZIP_STORED and not each.flag_bits & 1:
                        with package.open(each) as member:
                            _check_brackets(member, f"{name}[{each.filename}]", packages - 1)
        except (zipfile.BadZipFile, EOFError, NotImplementedError, ValueError) as error:
            raise InputError(f"{name}: is a damaged or incomplete package: {error}.") from None


class Vetting:
    """It holds the layers that it has read, so USD need not read them again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stacks: dict[str, list[Any]] = {}
        self._sizes: dict[tuple[str, Any], int] = {}
        self._shared: dict[tuple[str, Any], int] = {}
        self._checked: set[str] = set()
        self._check_file(str(path))
        root = Sdf.Layer.FindOrOpen(str(path))
        if root and self._size(root.identifier, Sdf.Path.absoluteRootPath, 0) + sum(self._shared.values()) > MAX_PRIMS:
            limit = f"the limit of {MAX_PRIMS:,} prims"
            raise InputError(f"{path}: its references come to more than {limit}. Mark what repeats as instanceable.")

    def _check_file(self, name: str) -> None:
        """A layer such as `site.usdz[bed.usda]` is checked with the rest of its package."""
        if (path := Ar.SplitPackageRelativePathOuter(name)[0]) not in self._checked:
            self._checked.add(path)
            with suppress(OSError), Path(path).open("rb") as file:
                _check_brackets(file, path, _MOST_PACKAGES)

    def _check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise InputError(f"{self._path}: its prims, layers and references are nested more than {MAX_DEPTH} deep.")

    def _stack(self, name: str, depth: int) -> list[Any]:
        """A layer and its sublayers. What is missing, broken or circular is left for USD to report."""
        self._check_depth(depth)
        if name not in self._stacks:
            stack = self._stacks.setdefault(name, [])
            self._check_file(name)
            with suppress(Tf.ErrorException):
                stack += filter(None, [Sdf.Layer.FindOrOpen(name)])
            for sublayer in list(stack[0].subLayerPaths) if stack else ():
                below = self._stack(stack[0].ComputeAbsolutePath(sublayer), depth + 1)
                stack += [each for each in below if each not in stack]
        return self._stacks[name]

    def _size(self, name: str, path: Any, depth: int) -> int:
        """Of the prim at a path in a stack; with an empty path, of its default prim."""
        if (name, path) not in self._sizes:
            self._sizes[name, path], stack = 0, self._stack(name, depth)
            found = path if not path.isEmpty else "/" + (stack[0].defaultPrim.lstrip("/") if stack else "")
            specs = [spec for layer in stack if (spec := layer.GetPrimAtPath(found))]
            self._sizes[name, path] = sum(self._of_spec(name, spec, depth) for spec in specs)
        return self._sizes[name, path]

    def _of_spec(self, name: str, spec: Any, depth: int) -> int:
        self._check_depth(depth)
        size = sum(1 + self._of_spec(name, child, depth + 1) for child in spec.nameChildren)
        if spec.path == Sdf.Path.absoluteRootPath:
            return size
        for choices in spec.variantSets.values():
            size += max((self._of_spec(name, each.primSpec, depth + 1) for each in choices.variantList), default=0)
        arcs = [*spec.referenceList.GetAddedOrExplicitItems(), *spec.payloadList.GetAddedOrExplicitItems()]
        targets = [(arc.assetPath and spec.layer.ComputeAbsolutePath(arc.assetPath), arc.primPath) for arc in arcs]
        for paths in (spec.inheritPathList, spec.specializesList):
            targets += [("", each) for each in paths.GetAddedOrExplicitItems()]
        for layer, path in targets:
            below = self._size(layer or name, path, depth + 1)
            if spec.instanceable:
                self._shared[layer or name, path] = below
            else:
                size += below
        return size
