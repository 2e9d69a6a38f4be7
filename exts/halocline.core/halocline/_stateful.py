"""The protocol for the parts of a simulation that have state, and device copies of their per-environment arrays."""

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
    return tuple(wp.clone(_as_bytes(each)) for each in arrays)


def restore_rows(saved: Sequence[Any], arrays: Sequence[Any], mapping: EnvMapping) -> None:
    """Copy what `save_rows` returned into arrays, on their device. A `Mirror` whose host copy is used needs a pull."""
    if not arrays or not len(mapping.targets):
        return
    device = arrays[0].device
    if device.is_cpu:
        for source, target in zip(saved, arrays, strict=True):
            _as_bytes(target).numpy()[mapping.targets] = source.numpy()[mapping.sources]
        return
    pairs = wp.array(np.column_stack([mapping.sources, mapping.targets]), dtype=wp.vec2i, device=device)
    for source, target in zip(saved, arrays, strict=True):
        launch(copy_rows, (len(pairs), source.shape[1]), [source.to(device), pairs, _as_bytes(target)], device)


@wp.kernel
def copy_rows(
    source: wp.array2d(dtype=wp.uint8), pairs: wp.array(dtype=wp.vec2i), target: wp.array2d(dtype=wp.uint8)
) -> None:
    row, column = wp.tid()
    pair = pairs[row]
    target[pair[1], column] = source[pair[0], column]


def _as_bytes(array: Any) -> Any:
    assert array.is_contiguous
    return wp.array(ptr=array.ptr, dtype=wp.uint8, shape=(array.shape[0], array.strides[0]), device=array.device)
