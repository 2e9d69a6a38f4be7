"""The twin as a set of files, which are served as they are or written out as a site."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from halocline import __version__
from halocline._console.pages import Files, page_files
from halocline._console.scene.packing import scene_files
from halocline._device import get_device
from halocline._errors import InputError
from halocline._sim.prepare import prepare
from halocline._sim.simulation import Simulation
from halocline._spec.documents import FORMAT_VERSION

MANIFEST = "twin.json"
_OURS = re.compile(r"index\.html|app\.js|scene\.js|style\.css|icon\.svg|three-license\.txt|photo-\d+\.jpg|twin\.json")
_LARGEST_MANIFEST = 10_000_000


def twin_files(scenario: str, seed: int | None, settings: Sequence[str], tell: Callable[[str], None]) -> Files:
    prepared, page = prepare(scenario, seed, settings), page_files("twin")
    tell("Packing the world for the browser")
    return page | scene_files(Simulation(prepared, 1, get_device("cpu")), twin=True, title=Path(scenario).stem)


def check_site(folder: Path, force: bool) -> list[str]:
    """The files of an earlier export, which may be replaced. Nothing else in the folder ever is."""
    nearest = next(each for each in (folder, *folder.absolute().parents) if os.path.lexists(each))
    if nearest != folder and not nearest.is_dir():
        raise InputError(f"{folder}: cannot be written to: {nearest} is not a folder.")
    if nearest != folder:
        return []
    if not folder.is_dir():
        raise InputError(f"{folder}: is a file, but --out needs a folder.")
    found, listed = (
        sorted(each.name for each in folder.iterdir() if _OURS.fullmatch(each.name.lower())),
        _listed(folder),
    )
    for name in found:
        if name not in listed or (folder / name).is_dir():
            raise InputError(f"{folder}: holds {name}, which no export wrote. Choose another --out, or move that away.")
    if found and not force:
        raise InputError(f"{folder}: already holds a site. Choose another --out, or add --force to replace it.")
    return found


def _listed(folder: Path) -> list[str]:
    try:
        if not (path := folder / MANIFEST).is_file() or path.stat().st_size > _LARGEST_MANIFEST:
            return []
        manifest = json.loads(path.read_bytes())
        return [MANIFEST, *manifest["files"]] if "halocline" in manifest else []
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return []


def write_site(folder: Path, files: Files, force: bool) -> None:
    """All of it is on the disk before any of an earlier one is touched."""
    earlier = check_site(folder, force)
    manifest = {"version": FORMAT_VERSION, "halocline": __version__, "files": sorted(files)}
    whole = {MANIFEST: (json.dumps(manifest, indent=2) + "\n").encode(), **files}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".halocline-") as scratch:
            for name, data in whole.items():
                Path(scratch, name).write_bytes(data)
            for name in set(earlier) - set(whole):
                (folder / name).unlink()
            for name in whole:
                Path(scratch, name).replace(folder / name)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written to: {error.strerror}.") from None
