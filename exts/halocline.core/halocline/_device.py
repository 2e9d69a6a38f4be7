"""Warp device utilities: start-up, graph capture, multi-threaded CPU launches, and host access to arrays."""

import os
import re
import sys
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._errors import HaloclineError, InputError
from halocline._kernel_cache import install_cache_check

if TYPE_CHECKING:
    import torch

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# A worker of `_jobs` is given its share of the cores.
CORES = int(os.environ.get("_HALOCLINE_CORES", CORES))
_WARP_VERSION = tuple(int(part) for part in wp.__version__.split(".")[:2])
_MIN_SLICE = 2048
_MAX_QUERIES = 256
_POOLS: dict[tuple[int, str], ThreadPoolExecutor] = {}
_PENDING: list[Future[Any]] = []
_LOAD_LOCK, _DTYPE_LOCK = threading.Lock(), threading.Lock()
_LOADED: set[tuple[Any, str]] = set()
FMA_OPTIONS: dict[str, Any] = {"enable_backward": False}
"""Options for a module of expensive kernels. A CPU may then use fused multiply-add (FMA), as a GPU does anyway."""
if _flags := getattr(wp.config, "cpu_compiler_flags", None):
    FMA_OPTIONS["cpu_compiler_flags"] = f"{_flags} -ffp-contract=fast-honor-pragmas"


@cache
def start_warp() -> None:
    """Start Warp without its banner, or the warning that its native library prints when there is no GPU."""
    if hasattr(wp, "LOG_WARNING"):
        if wp.config.log_level == wp.LOG_INFO:
            wp.config.log_level = wp.LOG_WARNING
    else:
        wp.config.quiet = True
    standard_error = os.dup(2)
    with tempfile.TemporaryFile() as printed:
        os.dup2(printed.fileno(), 2)
        try:
            wp.init()
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
        printed.seek(0)
        os.write(2, b"".join(line for line in printed if b"NVIDIA CUDA driver" not in line))
    install_cache_check()


@contextmanager
def announcing_compilation(announce: Callable[[], None]) -> Iterator[None]:
    """Calls `announce` once if Warp starts to build a module, which it does in a folder named for this process."""
    start_warp()
    done, own = threading.Event(), re.compile(rf"_p{os.getpid()}(_|$)")

    def watch() -> None:
        with suppress(OSError):
            while not done.wait(0.05):
                if any(map(own.search, os.listdir(wp.config.kernel_cache_dir))):  # noqa: PTH208
                    announce()
                    return

    (watcher := threading.Thread(target=watch, name="halocline-compiling", daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def register_native_types(**kinds: Any) -> None:
    """Register native functions' return types, whose names older Warps look for only among their own."""
    if _WARP_VERSION < (1, 13):
        vars(sys.modules.get("warp._src.codegen") or sys.modules["warp.codegen"]).update(kinds)


def get_device(name: str) -> Any:
    start_warp()
    try:
        return wp.get_device(str(name).lower())
    except (RuntimeError, ValueError):
        found = ", ".join(str(device) for device in wp.get_devices())
        raise InputError(f'device "{name}" is not available. This machine has: {found}.') from None


def kernels_are_cached(layer: str = "_dynamics") -> bool:
    start_warp()
    return any(Path(wp.config.kernel_cache_dir).glob(f"*halocline.{layer}*"))


@dataclass(frozen=True)
class Launch:
    kernel: Any
    dim: tuple[int, ...]
    inputs: Sequence[Any]


def record(launches: Sequence[Launch], device: Any, repeats: int = 1) -> Callable[[], None]:
    """A function that runs the launches `repeats` times over, one by one."""
    launches = [each for each in launches if all(each.dim)]
    sequence = [wp.launch(each.kernel, each.dim, each.inputs, device=device, record_cmd=True) for each in launches]

    # A recorded launch does not keep its arguments alive, so this does.
    def launch_each(keep_alive: Any = launches, commands: Any = sequence * repeats) -> None:
        for command in commands:
            command.launch()

    return launch_each


def capture(launches: Sequence[Launch], device: Any, repeats: int = 1) -> Callable[[], None]:
    """A function that runs the launches `repeats` times over, as one graph where this Warp can make one."""
    launch_each = record(launches, device, repeats)
    # The CPU graphs of Warp 1.13 cannot hold a struct of more than 64 bytes.
    if device.is_cpu and _WARP_VERSION < (1, 14):
        return launch_each
    # A capture would take in the launches of other threads too.
    wait_for_background()
    with wp.ScopedCapture(device=device, force_module_load=False) as scope:
        for each in list(launches) * repeats:
            wp.launch(each.kernel, each.dim, each.inputs, device=device)
    return partial(wp.capture_launch, scope.graph)


def _thread_pool(name: str, count: int) -> ThreadPoolExecutor:
    # Keyed by process, because threads do not survive a fork.
    if (key := (os.getpid(), name)) not in _POOLS:
        _POOLS.setdefault(key, ThreadPoolExecutor(count, thread_name_prefix=f"halocline-{name}"))
    return _POOLS[key]


def stop_thread_pools() -> None:
    """Shut down the thread pools. They start again when they are needed."""
    for key in [key for key in _POOLS if key[0] == os.getpid()]:
        _POOLS.pop(key).shutdown()


def launch(kernel: Any, dim: int | tuple[int, ...], inputs: Sequence[Any], device: Any, recorded: bool = False) -> Any:
    """A thread-safe `wp.launch`. Two threads that load a kernel at once, as its first launch does, can crash Warp."""
    if (key := (kernel, str(device))) not in _LOADED:
        with _LOAD_LOCK:
            wp.launch(kernel, dim, inputs, device=device, record_cmd=True)
            _LOADED.add(key)
    return wp.launch(kernel, dim, inputs, device=device, record_cmd=recorded)


def launch_on_all_cores(
    kernel: Any, count: int, inputs: Sequence[Any], device: Any, min_slice: int = _MIN_SLICE
) -> None:
    """Launch over `count` items a kernel whose first argument is the index of its first item.

    Warp runs a CPU launch on one core, but without the interpreter lock, so threads can take slices in turn.
    A slice has at least `min_slice` items, which suits items that cost about as much as a ray.
    """
    slices = min(12 * CORES, count // min_slice) if device.is_cpu and CORES > 1 else 1
    if slices < 2:
        if count:
            launch(kernel, count, [0, *inputs], device)
        return
    size = -(-count // slices)
    pending = iter(range(0, count, size))
    commands = [launch(kernel, size, [0, *inputs], device, recorded=True) for _ in range(min(CORES, slices))]

    def work(command: Any) -> None:
        for start in pending:
            if start + size > count:
                command.set_dim(count - start)
            command.set_param_at_index(0, start)
            command.launch()

    _run_parallel([partial(work, command) for command in commands])


def run_on_all_cores(jobs: Sequence[Callable[[], None]]) -> None:
    """Run jobs on a thread pool: captured graphs, or work in NumPy, that write to none of the same memory."""
    pending = iter(jobs)

    def work() -> None:
        for job in pending:
            job()

    _run_parallel([work] * min(CORES, len(jobs) or 1))


def submit_background(job: Callable[[], Any]) -> Future[Any]:
    """Submit a job that uses all cores, but not all the time. Two run at once, and the caller fills their gaps."""
    _PENDING[:] = [*(each for each in _PENDING if not each.done()), future := _thread_pool("background", 2).submit(job)]
    return future


def wait_for_background() -> None:
    """Wait for the background jobs. Call it before changing anything that they may be reading."""
    while _PENDING:
        wait([_PENDING.pop()])


def _run_parallel(jobs: Sequence[Callable[[], None]]) -> None:
    running = [_thread_pool("core", CORES - 1).submit(job) for job in jobs[1:]]
    try:
        jobs[0]()
    finally:
        # A job that has not begun, while its worker was busy elsewhere, would find nothing left to do.
        for future in running:
            if not future.cancel():
                future.result()


class Mirror:
    """A device array and its NumPy host copy. On the CPU they are the same memory, and nothing is ever copied."""

    def __init__(self, array: Any) -> None:
        self.array = array
        self.shared: bool = array.device.is_cpu
        self.host = to_numpy(array)

    @classmethod
    def zeros(cls, shape: int | tuple[int, ...], dtype: Any, device: Any) -> "Mirror":
        return cls(wp.zeros(shape, dtype=dtype, device=device))

    def pull(self) -> NDArray[Any]:
        if not self.shared:
            self.host[...] = self.array.numpy()
        return self.host

    def push(self) -> None:
        if not self.shared:
            self.array.assign(self.host)


def strided_view(
    array: Any, dtype: Any, shape: Sequence[int], strides: Sequence[int] | None = None, offset: int = 0
) -> Any:
    """A view of an array's memory with another type and shape. `strides` and `offset` are in bytes."""
    layout = {"shape": tuple(shape), "strides": None if strides is None else tuple(strides)}
    view = wp.array(ptr=array.ptr + offset, dtype=dtype, device=array.device, **layout)
    view._ref = array  # noqa: SLF001  (how Warp's own views keep their memory alive)
    return view


class DeviceArrays:
    """A mixin for an object whose arrays can be had on the simulation's device, with no copy."""

    def _device_array(self, name: str) -> Any:
        """The up-to-date Warp array of scalars. Raises InputError for a name that it does not have."""
        raise NotImplementedError

    def as_warp(self, name: str) -> "wp.array":
        """The array of that name on the simulation's device, with the same shape and type, and no copy.

        It is the simulator's own memory, and holds until the simulation is next stepped or changed. Call again after
        that, clone what you keep, and do not write to it.
        """
        return self._device_array(name)

    def as_torch(self, name: str) -> "torch.Tensor":
        """The same memory as `as_warp` gives, as a PyTorch tensor."""
        if "torch" not in sys.modules and find_spec("torch") is None:
            raise HaloclineError("as_torch needs PyTorch, which is not installed. Install it, or call as_warp.")
        array = self._device_array(name)
        if array.device.is_cuda:
            # PyTorch works on a stream of its own.
            wp.stream_from_torch(wp.device_to_torch(array.device)).wait_stream(array.device.stream)
        return wp.to_torch(array)


class Query:
    """A kernel for `launch_on_all_cores`, with arrays that the host fills and, last, one that it reads."""

    def __init__(self, kernel: Any, count: int, inputs: Sequence[Any], mirrors: Sequence[Mirror], device: Any) -> None:
        self.is_small = count < 2 * _MIN_SLICE
        # A recorded launch does not keep its arguments alive.
        self._mirrors, self._inputs = mirrors, inputs
        self._launch = partial(launch_on_all_cores, kernel, count, inputs, device)
        if self.is_small:
            self._launch = launch(kernel, count, [0, *inputs], device, recorded=True).launch

    def __call__(self, *values: NDArray[Any]) -> NDArray[Any]:
        for mirror, value in zip(self._mirrors[:-1], values, strict=True):
            mirror.host.reshape(value.shape)[...] = value
            mirror.push()
        self._launch()
        return self._mirrors[-1].pull().copy()

    def on_device(self) -> Any:
        """Run it on its arrays as they stand, and return the last, which the next run overwrites."""
        self._launch()
        return self._mirrors[-1].array


class QueryCache:
    """A cache of small queries, since setting one up costs ten times as much as running it."""

    def __init__(self) -> None:
        self._ready: dict[Hashable, Query] = {}

    def run(self, key: Hashable, build: Callable[[], Query], *values: NDArray[Any]) -> NDArray[Any]:
        # Taken out while in use, so that two threads never share one.
        query = self._ready.pop(key, None) or build()
        result = query(*values)
        if query.is_small:
            if len(self._ready) >= _MAX_QUERIES:
                self._ready.clear()
            self._ready[key] = query
        return result


@cache
def _dtype_of(struct: Any) -> np.dtype[Any]:
    """A struct's NumPy dtype, parsed once and from then on returned by the struct itself.

    Warp gives it as text, which NumPy reads with `ast`, which in Python 3.11 fails if two threads do so at once.
    """
    with _DTYPE_LOCK:
        dtype = np.dtype(struct.numpy_dtype())
        struct.numpy_dtype = lambda: dtype
    return dtype


def to_numpy(array: Any) -> NDArray[Any]:
    """A thread-safe `array.numpy()`."""
    if hasattr(array.dtype, "numpy_dtype"):
        _dtype_of(array.dtype)
    return array.numpy()


def struct_rows(struct: Any, shape: int | tuple[int, ...]) -> NDArray[Any]:
    """Zeroed structs on the host, whose fields are indexed by name."""
    return np.zeros(shape, dtype=_dtype_of(struct))


def upload(struct: Any, rows: NDArray[Any], device: Any) -> Any:
    # NumPy drops a struct's padding when it joins arrays.
    rows = rows.astype(_dtype_of(struct), copy=False)
    return wp.array(rows, dtype=struct, device=device) if rows.size else wp.empty(rows.shape, struct, device=device)


def struct_array(struct: Any, shape: int | tuple[int, ...], device: Any, **columns: Any) -> Any:
    """A device array of structs, filled field by field."""
    rows = struct_rows(struct, shape)
    for name, values in columns.items() if rows.size else ():
        rows[name] = values
    return upload(struct, rows, device)
