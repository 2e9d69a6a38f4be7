"""The protocol for the parts of a simulation that have state, and device copies of their per-environment arrays."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import launch

wp.set_module_options({"enable_backward": False})


@dataclass(frozen=True, eq=False)
class EnvMapping:
    """Which saved environment each restored one takes its state from. The two simulations may differ in size."""

    sources: NDArray[np.integer]
    """Environments of the snapshot, shape (n,)."""
    targets: NDArray[np.integer]
    """Environments of the simulation, shape (n,), with no repeats."""
    shared: bool
    """Whether what all environments share, such as the clock, is restored too. `targets` is then all, in order."""
    tick_shift: int = 0
    """The clock after the restore, less the snapshot's. Add it to any saved tick. It is 0 if `shared`."""


class Stateful(Protocol):
    """A part with state that outlasts a step. Parts are restored and reset in the order of their registration."""

    def save(self) -> Any:
        """A copy that later steps do not change. It may be restored many times, into any simulation of the scenario."""

    def restore(self, saved: Any, mapping: EnvMapping) -> None:
        """Take the state from what `save` returned, without changing that or raising an error."""

    def reset(self, envs: NDArray[np.integer] | None, seed: int | None) -> None:
        """Return these environments to their initial state. None is all of them, and what they share too.

        A `seed` replaces theirs from now on; None keeps it.
        """


def save_rows(arrays: Sequence[Any]) -> tuple[Any, ...]:
    """Copies of contiguous Warp arrays whose first axis is the environment, as rows of bytes on the same device."""
    return tuple(_host_bytes(each).copy() if each.device.is_cpu else wp.clone(_device_bytes(each)) for each in arrays)


def restore_rows(saved: Sequence[Any], arrays: Sequence[Any], mapping: EnvMapping) -> None:
    """Copy what `save_rows` returned into arrays, on their device. A `Mirror` whose host copy is used needs a pull."""
    if not arrays or not len(mapping.targets):
        return
    device = arrays[0].device
    if not device.is_cpu:
        restore_with_kernel(saved, arrays, mapping)
        return
    # Slices and broadcasts spare NumPy a gathered copy of every array.
    sources, targets = mapping.sources, slice(None) if mapping.shared else mapping.targets
    is_one, is_same = (sources == sources[0]).all(), np.array_equal(sources, np.arange(len(sources)))
    rows = sources[0] if is_one else slice(len(sources)) if is_same else sources
    for source, target in zip(saved, arrays, strict=True):
        _host_bytes(target)[targets] = (source if isinstance(source, np.ndarray) else source.numpy())[rows]


def restore_with_kernel(saved: Sequence[Any], arrays: Sequence[Any], mapping: EnvMapping) -> None:
    device = arrays[0].device
    pairs = wp.array(np.column_stack([mapping.sources, mapping.targets]), dtype=wp.vec2i, device=device)
    for source, target in zip(saved, arrays, strict=True):
        if target.size:
            rows = (
                wp.array(source, dtype=wp.uint8, device=device) if isinstance(source, np.ndarray) else source.to(device)
            )
            launch(copy_rows, (len(pairs), rows.shape[1]), [rows, pairs, _device_bytes(target)], device)


@wp.kernel
def copy_rows(
    source: wp.array2d(dtype=wp.uint8), pairs: wp.array(dtype=wp.vec2i), target: wp.array2d(dtype=wp.uint8)
) -> None:
    row, column = wp.tid()
    pair = pairs[row]
    target[pair[1], column] = source[pair[0], column]


def _byte_shape(array: Any) -> tuple[int, int]:
    assert array.is_contiguous
    return array.shape[0], array.strides[0] if array.size else 0


def _device_bytes(array: Any) -> Any:
    return wp.array(ptr=array.ptr, dtype=wp.uint8, shape=_byte_shape(array), device=array.device)


def _host_bytes(array: Any) -> NDArray[np.uint8]:
    """A view of a CPU array. Going through a Warp array would take ten times as long as copying a vehicle's state."""
    rows, width = _byte_shape(array)
    memory: Any = (ctypes.c_uint8 * (rows * width)).from_address(array.ptr or 0)
    return np.ndarray((rows, width), np.uint8, memory)
