"""For `halocline doctor`: repair the kernel cache, and run a kernel."""

import importlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import warp as wp

from halocline._kernel_cache import discard_if_damaged, entries, module_of

wp.set_module_options({"enable_backward": False})


@wp.kernel
def square(numbers: wp.array(dtype=int)) -> None:  # type: ignore[valid-type]
    numbers[wp.tid()] = wp.tid() * wp.tid()


def can_run_kernel(device: Any) -> bool:
    numbers = wp.zeros(4, dtype=int, device=device)
    wp.launch(square, len(numbers), [numbers], device=device)
    return bool(numbers.numpy().tolist() == [0, 1, 4, 9])


def repair_cache() -> str:
    """Check every cached module, compile those of ours that were damaged, and say what was done."""
    found = list(entries())
    damaged = {entry: file for entry in found if (file := discard_if_damaged(entry))}
    for entry, file in damaged.items():
        if (name := module_of(entry)).startswith("halocline."):
            # It may be left from a release that had other modules.
            with suppress(ImportError):
                importlib.import_module(name)
                # A launch on the CPU has blocks of one thread, and that is part of the entry's name.
                device, block_dim = ("cuda", 256) if file.suffix in (".ptx", ".cubin") else ("cpu", 1)
                if device == "cpu" or wp.is_cuda_available():
                    wp.get_module(name).load(device, block_dim)
    done = [f"{'rebuilt' if entry.exists() else 'removed'} damaged {file.name}" for entry, file in damaged.items()]
    modules = f"{len(found)} module{'s' * (len(found) != 1)}"
    return f"{modules} in {Path(wp.config.kernel_cache_dir)}; {', '.join(done) or 'none damaged'}"
