"""Input of a caller's actions, masks and seeds, from host arrays or from device tensors through DLPack."""

from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import Mirror
from halocline._errors import InputError
from halocline._sim.arrays import as_numbers
from halocline._spec.schema import describe, is_list

_GOLDEN = 0x9E3779B97F4A7C15


def _as_warp_array(values: Any, what: str) -> Any:
    """A zero-copy Warp view of a Warp, torch, JAX or other DLPack array; None for anything else."""
    if isinstance(values, wp.array):
        return values
    if isinstance(values, np.ndarray) or not hasattr(values, "__dlpack__"):
        return None
    try:
        return wp.from_dlpack(values.detach() if hasattr(values, "detach") else values)
    except (RuntimeError, TypeError, ValueError, BufferError) as error:
        raise InputError(f"{what} cannot be read through DLPack: {error}") from None


def _check_shape(shape: tuple[int, ...], wanted: tuple[int, ...], what: str) -> None:
    if tuple(shape) != wanted:
        raise InputError(f"{what} must have shape {wanted}, not {tuple(shape)}.")


def _copy_on_device(target: Mirror, given: Any, what: str) -> None:
    _check_shape(given.shape, target.host.shape, what)
    if given.dtype is not target.array.dtype:
        raise InputError(f"{what} on the device must be {target.host.dtype}, not {given.dtype.__name__}.")
    wp.copy(target.array, given)


def check_actions(actions: Any, shape: tuple[int, ...], what: str) -> NDArray[Any]:
    """Actions on the host, which must be finite."""
    tensor = _as_warp_array(actions, what)
    given = as_numbers(actions if tensor is None else tensor.numpy(), what.partition(":")[0], finite=False)
    _check_shape(given.shape, shape, what)
    if np.count_nonzero(finite := np.isfinite(given)) < given.size:
        index = np.argwhere(~finite)[0].tolist()
        raise InputError(f"{what} must be finite numbers, but the one at {index} is {given[tuple(index)]}.")
    return given


def load_actions(target: Mirror, actions: Any, shape: tuple[int, ...], on_device: bool) -> Any:
    """Copy the actions in, and return what must be kept alive until the device has read it."""
    what = "step: the actions"
    if on_device and (tensor := _as_warp_array(actions, what)) is not None:
        _copy_on_device(target, tensor, what)
        return tensor
    given = check_actions(actions, shape, what)
    # A kernel saturates them, but a wider type must first be brought within the range of float32.
    target.host[...] = given if given.dtype == np.float32 else np.clip(given, -1.0, 1.0)
    target.push()
    return None


def load_mask(target: Mirror, mask: Any, on_device: bool) -> Any:
    """Copy a reset mask in; None selects every environment. Returns as `load_actions` does."""
    what = "reset: reset_mask"
    tensor = _as_warp_array(mask, what)
    if tensor is not None and on_device:
        _copy_on_device(target, tensor, what)
        return tensor
    if mask is not None:
        mask = as_numbers(mask if tensor is None else tensor.numpy(), "reset", finite=False)
        if mask.dtype != bool:
            raise InputError(f"{what} must be true or false for each environment, not {mask.dtype}.")
        _check_shape(mask.shape, target.host.shape, what)
    target.host[...] = True if mask is None else mask
    target.push()
    return None


def check_seed(seed: Any) -> int | None:
    if seed is not None and (isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0):
        raise InputError(f"reset: a seed must be a whole number, 0 or more, not {describe(seed)}.")
    return None if seed is None else int(seed)


def expand_seeds(seed: Any, envs: int) -> list[int | None]:
    """One seed for each environment. A single seed gives consecutive ones, as in Gymnasium's vector environments."""
    if not is_list(seed):
        return [None] * envs if (first := check_seed(seed)) is None else list(range(first, first + envs))
    if len(seed) != envs:
        raise InputError(f"reset: a list of seeds must have one for each of {envs} environments, not {len(seed)}.")
    return [check_seed(each) for each in seed]


def fold_seeds(seeds: list[int | None]) -> NDArray[np.int32]:
    """Hash seeds to the 31 bits that a kernel takes, with -1 for None. Nearby seeds never collide."""
    return np.array([-1 if seed is None else (seed + (seed >> 31) * _GOLDEN) % 2**31 for seed in seeds], dtype=np.int32)
