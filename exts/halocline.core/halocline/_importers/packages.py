"""Resolve a URDF's package://, model:// and file paths, with or without ROS installed."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from halocline._errors import InputError
from halocline._importers.xmlfiles import Element
from halocline._spec.files import is_file, read_text


class Packages:
    def __init__(self, urdf: Path, given: Sequence[str]) -> None:
        """Each of `given` is NAME=FOLDER, or a folder that is a package or holds some."""
        self._folder = urdf.absolute().parent
        self._given: list[tuple[str | None, Path]] = []
        for each in given:
            named = re.fullmatch(r"([\w.-]+)=(.+)", each)
            if not os.path.isdir(folder := Path(named[2] if named else each).expanduser()):  # noqa: PTH112
                raise InputError(f"--package: {folder} is not a folder.")
            self._given.append((named[1] if named else None, folder))

    def find(self, mesh: Element) -> Path:
        name = mesh.get("filename").replace("\\", "/")
        scheme, mark, rest = name.partition("://")
        if mark and scheme.lower() in ("package", "model"):
            package, _, rest = rest.partition("/")
            folders, cure = list(self._folders(package)), f"Say where the package is with --package {package}=FOLDER."
        elif not mark or scheme.lower() == "file":
            rest = re.sub(r"^/(?=[A-Za-z]:)", "", rest) if mark else name
            folders, cure = [self._folder], "A relative path starts from the URDF's folder."
        else:
            mesh.fail(f"names {name[:200]}, which is not on this computer. Download it, and name the file.")
        paths = (folder / each for folder in folders for each in (rest, unquote(rest)))
        return next(filter(is_file, paths), None) or mesh.fail(f"names a file that was not found: {name[:200]}. {cure}")

    def _folders(self, package: str) -> Iterator[Path]:
        if named := [folder for name, folder in self._given if name == package]:
            yield from named
            return
        loose = [folder for name, folder in self._given if name is None]
        for folder in (*loose, self._folder, *self._folder.parents):
            if folder.name == package or _declared_name(folder) == package:
                yield folder
            yield folder / package
        for variable, inside in (("ROS_PACKAGE_PATH", ""), ("AMENT_PREFIX_PATH", "share")):
            yield from (Path(each, inside, package) for each in os.environ.get(variable, "").split(os.pathsep) if each)
        # A package that was downloaded alone often has another name.
        yield from (*loose, self._folder, self._folder.parent)


def _declared_name(folder: Path) -> str | None:
    if not is_file(manifest := folder / "package.xml"):
        return None
    found = re.search(r"<name>\s*([\w.-]+)", read_text(manifest, 1_000_000))
    return found[1] if found else None
