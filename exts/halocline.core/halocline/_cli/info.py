"""halocline list and halocline doctor"""

import importlib.metadata
import platform

import typer

from halocline import __version__
from halocline._cli.common import JsonOption, print_json, print_table
from halocline._resources import built_in

_NEEDED = ("warp-lang", "usd-core", "numpy", "scipy", "trimesh", "pycollada", "rosbags", "octomap-python", "matplotlib")
_EXTRAS = {"mujoco": "bench", "embreex": "bench", "opencv-python-headless": "stereo", "av": "video"}


def list_built_ins(as_json: JsonOption = False) -> None:
    """Show the built-in scenarios, worlds, vehicles, props, species and sensor types."""
    from halocline._sensors.registry import type_names
    from halocline._spec.documents import read_document
    from halocline._spec.scenario import PROP_KINDS

    described = {
        kind: {name: read_document(path)[0]["description"] for name, path in built_in(kind).items()}
        for kind in ("scenarios", "worlds")
    }
    named = {"vehicles": list(built_in("vehicles")), "props": list(PROP_KINDS), "sensors": type_names()}
    named["species"] = list(built_in("species"))
    if as_json:
        return print_json({kind: list(entries) for kind, entries in (described | named).items()})
    for kind, entries in described.items():
        print(f"{kind.capitalize()}:")
        print_table([(f"  {name}", description) for name, description in entries.items()])
    for kind, names in named.items():
        print(f"{kind.capitalize()}: {', '.join(names)}")


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def doctor(as_json: JsonOption = False) -> None:
    """Show the devices and packages that Halocline finds, and how to get what is missing."""
    versions = {package: _version(package) for package in (*_NEEDED, *_EXTRAS)}
    devices = []
    if versions["warp-lang"]:
        import warp as wp

        from halocline._device import CORES, start_warp

        start_warp()
        devices = [f"{each} ({f'{CORES} cores' if each.is_cpu else each.name})" for each in wp.get_devices()]
    if as_json:
        print_json(
            {"halocline": __version__, "python": platform.python_version(), "devices": devices, "packages": versions}
        )
    else:
        cures = {name: f'".[{_EXTRAS[name]}]"' if name in _EXTRAS else "." for name in versions}
        rows = [
            (name, found or f"missing; in the checkout, run: pip install {cures[name]}")
            for name, found in versions.items()
        ]
        print_table(
            [("halocline", __version__), ("Python", platform.python_version()), ("Devices", ", ".join(devices)), *rows]
        )
    if not all(versions[name] for name in _NEEDED):
        raise typer.Exit(1)
