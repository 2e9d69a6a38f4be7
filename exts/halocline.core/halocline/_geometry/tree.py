"""A bounding-box tree over a scene's solids, laid out to be walked without a stack."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import struct_rows
from halocline._frames import Array

_NOWHERE = 1e18


@wp.struct
class Node:
    """Nodes lie in depth-first order: go to the next one to enter this, or to `skip` to pass it by."""

    low: wp.vec3
    skip: int
    high: wp.vec3
    solid: int
    """-1 for a branch."""


def build_tree(bounds: Array) -> NDArray[np.void]:
    """Over boxes of shape (n, 2, 3).

    One large box would swell every branch above it, so each class of size gets a balanced tree of its own.
    The largest come first: a hit on the terrain shortens the ray for all the rest.
    """
    bounds = bounds + (1e-3 + 1e-6 * np.abs(bounds)) * [[-1], [1]]
    size_class = np.floor(np.log2((bounds[:, 1] - bounds[:, 0]).max(axis=1)) / 2)
    trees, count = [struct_rows(Node, 0)], 0
    for each in np.unique(size_class)[::-1]:
        trees.append(_balanced(bounds, np.flatnonzero(size_class == each)))
        trees[-1]["skip"] += count
        count += len(trees[-1])
    return np.concatenate(trees)


def _balanced(bounds: Array, solids: NDArray[np.integer]) -> NDArray[np.void]:
    depth = (len(solids) - 1).bit_length()
    order = np.concatenate([solids, np.full((1 << depth) - len(solids), -1)])
    centers = bounds.mean(axis=1)
    for level in range(depth):
        groups = order.reshape(1 << level, -1)
        spots = np.where(groups[..., None] >= 0, centers[groups], np.nan)
        axis = np.nan_to_num(np.fmax.reduce(spots, axis=1) - np.fmin.reduce(spots, axis=1)).argmax(axis=1)
        along = np.take_along_axis(spots, axis[:, None, None], axis=2)[..., 0]
        order = np.take_along_axis(groups, np.argsort(along, axis=1, kind="stable"), axis=1).ravel()

    boxes = np.where(order[:, None, None] >= 0, bounds[order], np.nan)
    nodes, places = struct_rows(Node, 2 * len(order) - 1), np.zeros(1, dtype=int)
    for level in range(depth + 1):
        grouped, span = boxes.reshape(1 << level, -1, 2, 3), (2 << (depth - level)) - 1
        nodes["low"][places] = np.nan_to_num(np.fmin.reduce(grouped[:, :, 0], axis=1), nan=_NOWHERE)
        nodes["high"][places] = np.nan_to_num(np.fmax.reduce(grouped[:, :, 1], axis=1), nan=_NOWHERE)
        nodes["skip"][places] = places + span
        nodes["solid"][places] = order if level == depth else -1
        places = np.column_stack([places + 1, places + 1 + span // 2]).ravel()
    return nodes
