"""The digital twin as static files, which are served directly or exported as a site."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from halocline import __version__
from halocline._console.bundler import Files, page_files
from halocline._console.scene.packing import pack_scene
from halocline._device import get_device
from halocline._errors import InputError
from halocline._outputs import OutputLock, Signature, check_not_inputs, checksum, listed_in, own_files, write_errors
from halocline._sim.scenario_loader import load_scenario
from halocline._sim.simulation import Simulation
from halocline._spec.files import FORMAT_VERSION

MANIFEST = "twin.json"
_FILES = re.compile(r"index\.html|app\.js|scene\.js|style\.css|icon\.svg|three-license\.txt|photo-\d+\.jpg|twin\.json")
_MAX_MANIFEST_BYTES = 10_000_000


def build_twin(scenario: str, seed: int | None, settings: Sequence[str], log: Callable[[str], None]) -> Files:
    loaded, page = load_scenario(scenario, seed, settings), page_files("twin")
    log("Packing the world for the browser")
    return page | pack_scene(Simulation(loaded, 1, get_device("cpu")), twin=True, title=Path(scenario).stem)


def check_site(folder: Path, force: bool) -> list[Path]:
    """The files of an earlier export, which may be replaced. Nothing else in the folder ever is."""
    names = sorted(each.name for each in folder.iterdir() if _FILES.fullmatch(each.name.lower()))
    found = own_files(folder, dict.fromkeys(names, _signature(folder)), "export")
    if found and not force:
        raise InputError(f"{folder}: already holds a site. Choose another --out, or add --force to replace it.")
    return found


def _signature(folder: Path) -> Signature:
    """Recognise an export's files by its manifest. Manifests of release 0.1.0 have no checksums."""
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        if (path := folder / MANIFEST).is_file() and path.stat().st_size <= _MAX_MANIFEST_BYTES:
            manifest = json.loads(path.read_bytes())
            listed = {*manifest["files"]} if "halocline" in manifest else set()
            is_intact = listed_in(manifest["crc32"]) if "crc32" in manifest else lambda _: True
            return lambda file: bool(listed) and (file == path or (file.name in listed and is_intact(file)))
    return lambda _: False


def write_site(lock: OutputLock, files: Files, force: bool, inputs: Iterable[Path] = ()) -> None:
    """Write the site. Every file is staged on disk before an earlier export is touched."""
    check_not_inputs(earlier := check_site(lock.folder, force), inputs)
    manifest = {"version": FORMAT_VERSION, "halocline": __version__, "files": sorted(files)}
    manifest["crc32"] = {name: checksum(files[name]) for name in sorted(files)}
    whole = {MANIFEST: (json.dumps(manifest, indent=2) + "\n").encode(), **files}
    with write_errors(lock.folder):
        for name, data in whole.items():
            lock.staged(name).write_bytes(data)
        # In this order, the manifest on disk covers every file of ours, wherever a kill falls.
        for path in (each for each in earlier if each.name != MANIFEST):
            path.unlink()
        lock.commit(whole)
