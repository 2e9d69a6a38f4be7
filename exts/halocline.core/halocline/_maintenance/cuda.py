"""Ahead-of-time compilation of the kernels for CUDA, as a check that needs no GPU."""

import importlib
import pkgutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import warp as wp

import halocline
from halocline._device import start_warp

ARCHITECTURE = 86


def compile_kernels(parts: Sequence[str]) -> bool:
    """Compile the modules whose names hold one of `parts`. Returns whether every kernel is in the result."""
    start_warp()
    kernels: dict[str, list[str]] = {}
    for found in pkgutil.walk_packages(halocline.__path__, "halocline."):
        if not found.name.endswith("__main__") and any(part in found.name for part in parts):
            importlib.import_module(found.name)
            # Warp's own list has the kernels that no variable names, such as those that call a task's hooks.
            if keys := list(wp.get_module(found.name).kernels):
                kernels[found.name] = keys
    missing = []
    for module, names in kernels.items():
        with tempfile.TemporaryDirectory() as folder:
            wp.compile_aot_module(module, arch=ARCHITECTURE, module_dir=folder, use_ptx=False)
            binary = b"".join(path.read_bytes() for path in Path(folder).glob("*.cubin"))
        missing += [name for name in names if f"{name}_".encode() not in binary]
        print(f"{module}: {', '.join(names)}: {len(binary):,} bytes for sm_{ARCHITECTURE}", flush=True)
    if missing or not kernels:
        print(f"Not compiled: {', '.join(missing) or 'no kernel was found'}", file=sys.stderr)
    return bool(kernels) and not missing
