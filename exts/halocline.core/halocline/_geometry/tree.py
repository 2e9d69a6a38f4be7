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


def widened(bounds: Array) -> Array:
    """With room for rounding."""
    return bounds + (1e-3 + 1e-6 * np.abs(bounds)) * [[-1], [1]]


def build_tree(bounds: Array, solids: NDArray[np.integer]) -> NDArray[np.void]:
    """Over the boxes of these solids, which have shape (solids, 2, 3).

    One large box would swell every branch above it, so each class of size gets a balanced tree of its own.
    The largest come first: finding the terrain narrows the search for all the rest.
    """
    bounds = widened(bounds)
    size_class = np.floor(np.log2((bounds[:, 1] - bounds[:, 0]).max(axis=1)) / 2)
    trees, count = [struct_rows(Node, 0)], 0
    for each in np.unique(size_class)[::-1]:
        trees.append(_balanced(bounds, np.flatnonzero(size_class == each)))
        trees[-1]["skip"] += count
        count += len(trees[-1])
    tree = np.concatenate(trees)
    tree["solid"][tree["solid"] >= 0] = solids[tree["solid"][tree["solid"] >= 0]]
    return tree


def _balanced(bounds: Array, solids: NDArray[np.integer]) -> NDArray[np.void]:
    depth = (len(solids) - 1).bit_length()
    order = np.concatenate([solids, np.full((1 << depth) - len(solids), -1)])
    # The places that are to spare, which are -1, come last.
    centers = np.append(bounds.mean(axis=1).T, np.full((3, 1), np.nan), axis=1).astype(np.float32)
    for level in range(depth):
        groups = order.reshape(1 << level, -1)
        spots = centers.take(groups, axis=1)
        axis = np.nan_to_num(np.fmax.reduce(spots, axis=2) - np.fmin.reduce(spots, axis=2)).argmax(axis=0)
        along = spots[axis, np.arange(len(groups))]
        order = np.take_along_axis(groups, np.argsort(along, axis=1, kind="stable"), axis=1).ravel()

    places = [np.zeros(1, dtype=int)]
    for level in range(depth):
        places.append(np.column_stack([places[-1] + 1, places[-1] + (1 << (depth - level))]).ravel())
    nodes = struct_rows(Node, 2 * len(order) - 1)
    low, high = (np.where(order[:, None] >= 0, bounds[order, side], np.nan) for side in (0, 1))
    for height, own in enumerate(reversed(places)):
        nodes["low"][own], nodes["high"][own] = (np.where(np.isnan(each), _NOWHERE, each) for each in (low, high))
        nodes["skip"][own], nodes["solid"][own] = own + (2 << height) - 1, -1 if height else order
        low, high = np.fmin(low[:-1:2], low[1::2]), np.fmax(high[:-1:2], high[1::2])
    return nodes
