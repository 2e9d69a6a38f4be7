"""The `halocline list`, `halocline doctor` and `halocline bench` commands, which report on the installation."""

import importlib.metadata
import os
import platform
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import typer

from halocline import __version__
from halocline._cli.common import DeviceOption, JsonOption, log, print_json, print_table
from halocline._errors import HaloclineError
from halocline._resources import built_in, install_hint


def list_built_ins(as_json: JsonOption = False) -> None:
    """Show the built-in scenarios, worlds, vehicles, props, species and sensor types."""
    from halocline._sensors.registry import type_names
    from halocline._spec.files import read_document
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


_KERNELS = "Kernels"


@dataclass(frozen=True)
class Finding:
    name: str
    found: str | None
    cure: str | None
    """The remedy; None where nothing is missing."""


def _finding(name: str, found: str | None, hint: str) -> Finding:
    return Finding(name, found, None if found else hint)


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _requirements() -> dict[str, list[str]]:
    """The packages of each extra, as the installed release lists them. Those that are always needed come under ""."""
    packages: dict[str, list[str]] = {"": []}
    for line in (_version("halocline") and importlib.metadata.requires("halocline")) or ():
        extra = re.search(r"""extra == ["'](\w+)""", line)
        packages.setdefault(extra[1] if extra else "", []).append(re.split(r"[^\w.-]", line)[0])
    return {extra: names for extra, names in packages.items() if extra not in ("all", "dev")}


def _packages(requirements: dict[str, list[str]]) -> Iterator[Finding]:
    for extra, names in requirements.items():
        missing = [name for name in names if not _version(name)]
        main = [name for name in names if extra or name in ("numpy", "usd-core", "warp-lang")]
        found = ", ".join(f"{name} {_version(name)}" for name in main) if len(main) <= 3 else f"{len(main)} packages"
        hint = f"It lacks {', '.join(missing)}. {install_hint(extra)}"
        yield _finding(f"Extra: {extra}" if extra else "Packages", None if missing else found or "not listed", hint)


def _devices() -> Iterator[Finding]:
    import warp as wp

    from halocline._device import CORES, start_warp

    start_warp()
    yield Finding("CPU", f"{CORES} cores", None)
    gpus = ", ".join(f"{each} ({each.name})" for each in wp.get_cuda_devices())
    yield _finding("GPU", gpus or None, "Only --device cuda:0 needs one: an NVIDIA card, and its driver.")


def _kernels() -> Finding:
    import warp as wp

    from halocline._cli.kernel_check import can_run_kernel, repair_cache

    try:
        cache = repair_cache()
        wrong = [str(device) for device in wp.get_devices() if not can_run_kernel(device)]
    except HaloclineError as error:
        return Finding(_KERNELS, None, str(error))
    # Warp's compiler and loader raise plain exceptions.
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        hint = f"Check that {wp.config.kernel_cache_dir} can be written to, or set WARP_CACHE_PATH to another folder."
        return Finding(_KERNELS, None, f"Warp cannot run one: {cause}. {hint}")
    if wrong:
        return Finding(_KERNELS, None, f"One gives a wrong result on {', '.join(wrong)}. Install warp-lang again.")
    return Finding(_KERNELS, f"Ran one on {', '.join(map(str, wp.get_devices()))}. Cache: {cache}", None)


def _isaac_sim() -> Finding:
    hint = "Install 5.1 or later, and set ISAAC_SIM_PATH to its folder. Or use --console, which needs no Isaac Sim."
    if not (folder := os.environ.get("ISAAC_SIM_PATH")):
        version = _version("isaacsim")
    else:
        patterns = ("VERSION", "_build/*/release/VERSION", "[Ll]ib/**/site-packages/isaacsim/VERSION")
        file = next((file for pattern in patterns for file in Path(folder).expanduser().glob(pattern)), None)
        version = file.read_text(errors="replace") if file else None
        hint = hint if file else f"ISAAC_SIM_PATH names {folder}, and it is not there. {hint}"
    found = re.match(r"(\d+)\.(\d+)[\d.]*", version or "")
    if found and (int(found[1]), int(found[2])) < (5, 1):
        return Finding("Isaac Sim", None, f"It is {found[0]}. {hint}")
    return _finding("Isaac Sim", found[0] if found else None, hint)


def _ros() -> Finding:
    from halocline._bridges.ros.start import check_rclpy

    try:
        check_rclpy()
    except HaloclineError as error:
        return Finding("ROS 2", None, str(error))
    return Finding("ROS 2", os.environ.get("ROS_DISTRO") or "rclpy", None)


def _zed() -> Finding:
    from halocline._bridges.zed.library import dotted, load_library

    try:
        library = load_library()
    except HaloclineError as error:
        return Finding("ZED library", None, re.sub("^there", "There", str(error)))
    return Finding("ZED library", f"{dotted(library.version)} at {library.path}", None)


def _threejs() -> Finding:
    from halocline._console.bundler import PREBUILT, THREE_VERSION, VENDOR

    hint = "The console and the twin need it. Install Halocline again where the npm registry can be reached."
    return _finding("three.js", THREE_VERSION if PREBUILT.is_dir() or VENDOR.is_dir() else None, hint)


def doctor(as_json: JsonOption = False) -> None:
    """Check the installation, and say how to get what is missing."""
    needed, *extras = _packages(_requirements())
    findings = [Finding("Halocline", __version__, None), Finding("Python", platform.python_version(), None), needed]
    # The rest cannot be looked for without the packages.
    findings += [*_devices(), _kernels(), _isaac_sim(), _ros(), _zed(), _threejs()] if needed.found else []
    findings += extras
    if as_json:
        print_json({"findings": [asdict(each) for each in findings]})
    else:
        print_table([(each.name, each.found or f"Missing. {each.cure}") for each in findings])
    if not needed.found or any(each.cure for each in findings if each.name == _KERNELS):
        raise typer.Exit(1)


def _format_duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:.3g} s"
    return f"{seconds * 1e6:.3g} us" if seconds < 1e-3 else f"{seconds * 1e3:.3g} ms"


def bench(device: DeviceOption = "cpu", as_json: JsonOption = False) -> None:
    """Benchmark physics, sensors and bridges against baselines. Fails if a case misses its target."""
    from halocline._bench.cases import CASES
    from halocline._bench.timing import peer
    from halocline._device import CORES, get_device

    found = get_device(device)
    peers = {name: getattr(peer(name), "__version__", None) for name in ("mujoco", "embreex")}
    peer("gymnasium")  # If it is missing, that is better said now than minutes in.
    results = []
    for number, case in enumerate(CASES, start=1):
        log(f"Timing {number} of {len(CASES)}")
        results.append(case(device))
    if as_json:
        cases = [asdict(each) | {"passed": each.passed} for each in results]
        print_json({"device": str(found), "cores": CORES, "peers": peers, "results": cases})
    else:
        rows: list[tuple[str, ...]] = [("Case", "Ours", "Peer", "Ratio", "Target", "")]
        for each in results:
            hits = "" if each.same_hits is None else f"; {each.same_hits:.3%} the same hits"
            cpu = "" if each.cpu_seconds is None else f"; {_format_duration(each.cpu_seconds)} of it is our CPU time"
            rows.append(
                (
                    each.description,
                    _format_duration(each.seconds),
                    f"{_format_duration(each.peer_seconds)} ({each.peer})",
                    f"{each.ratio:.2f}{'x as fast' if each.at_least else 'x the time'}",
                    f"at {'least' if each.at_least else 'most'} {each.target:g}",
                    ("met" if each.passed else "MISSED") + hits + cpu,
                )
            )
        print_table(rows)
    if not all(each.passed for each in results):
        raise typer.Exit(1)
