"""OctoMap's octree in NumPy: Morton codes, a sparse set of cells, and the library's two file formats.

A cell's indices count from the map's origin, from -32,768 to 32,767 on each axis. Its Morton code is its path from the
root, three bits to a level, so sorted codes are in the depth-first order of the files.
"""

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

DEPTH = 16
HALF_WIDTH = 2 ** (DEPTH - 1)
"""Cells from the origin to a face of the tree."""
_FREE, _OCCUPIED, _INNER = 1, 2, 3
"""A child's two bits in the binary format."""
_NODE = np.dtype([("log_odds", "<f4"), ("children", "u1")])
"""A node in the full format."""
_MASKS = (0xFFFF, 0x0000FF0000FF, 0x00F00F00F00F, 0x0C30C30C30C3, 0x249249249249)
"""Where 16 bits lie as they are spread to every third place, by shifts of 16, 8, 4 and 2."""
_MAX_RECENT = 2**15


def encode(indices: Integers) -> Integers:
    """Morton codes, from indices of shape (cells, 3)."""
    bits = indices + HALF_WIDTH
    for step, mask in enumerate(_MASKS[1:]):
        bits = (bits | bits << (16 >> step)) & mask
    return bits[:, 0] | bits[:, 1] << 1 | bits[:, 2] << 2


def decode(codes: Integers) -> Integers:
    """Indices of shape (cells, 3), from Morton codes."""
    indices = np.empty((len(codes), 3), dtype=np.int64)
    for axis in range(3):
        bits = codes >> axis & _MASKS[-1]
        for step, mask in enumerate(_MASKS[-2::-1]):
            bits = (bits | bits >> (2 << step)) & mask
        indices[:, axis] = bits - HALF_WIDTH
    return indices


def _contains(ordered: Integers, codes: Integers) -> NDArray[np.bool_]:
    if not len(ordered):
        return np.zeros(len(codes), dtype=bool)
    return ordered.take(np.searchsorted(ordered, codes), mode="clip") == codes


def _merge(ordered: Integers, more: Integers) -> Integers:
    return np.insert(ordered, np.searchsorted(ordered, more), more)


class CellSet:
    """A sorted set of Morton codes, 8 bytes each. New ones go to a short array, so adding seldom copies the rest."""

    def __init__(self) -> None:
        self._main = self._recent = np.zeros(0, dtype=np.int64)

    def __len__(self) -> int:
        return len(self._main) + len(self._recent)

    def contains(self, codes: Integers) -> NDArray[np.bool_]:
        return _contains(self._main, codes) | _contains(self._recent, codes)

    def add(self, codes: Integers) -> None:
        self._recent = _merge(self._recent, np.unique(codes[~self.contains(codes)]))
        if len(self._recent) > _MAX_RECENT:
            self._main, self._recent = self.codes(), self._recent[:0].copy()

    def codes(self) -> Integers:
        """All the codes, sorted."""
        return _merge(self._main, self._recent)

    def coarsen(self) -> None:
        """Doubles the size of the cells, about the same origin."""
        self._main, self._recent = np.unique(encode(decode(self.codes()) >> 1)), self._recent[:0].copy()

    def as_binary(self) -> bytes:
        """OctoMap's binary data, in which these cells are occupied and all others are unknown."""
        codes = self.codes()
        if not len(codes):
            return b""
        # Each cell adds the inner nodes below the last one that it shares with the previous cell.
        added = np.concatenate([[DEPTH], (np.frexp(codes[1:] ^ codes[:-1])[1] - 1) // 3])
        ends = np.cumsum(added)
        words = np.zeros(ends[-1], dtype="<u2")
        for height in range(1, DEPTH + 1):
            children = (_OCCUPIED if height == 1 else _INNER) << 2 * (codes >> 3 * (height - 1) & 7)
            firsts = np.flatnonzero(added >= height)
            codes, added, ends = codes[firsts], added[firsts], ends[firsts]
            words[ends - height] = np.bitwise_or.reduceat(children, firsts)
        return words.tobytes()


def encode_bt(data: bytes, cell_size: float) -> bytes:
    """A .bt file, from its binary data."""
    raw = np.frombuffer(data, dtype=np.uint8)
    nodes = bool(data) + sum(int(np.count_nonzero(raw & 3 << shift)) for shift in (0, 2, 4, 6))
    return f"# Octomap OcTree binary file\nid OcTree\nsize {nodes}\nres {float(cell_size)}\ndata\n".encode() + data


class OctreeNodes:
    """An OcTree's nodes, depth first, read from its full format. Its own iterators cost microseconds a node."""

    def __init__(self, written: bytes) -> None:
        nodes = np.frombuffer(written.partition(b"\ndata\n")[2], dtype=_NODE)
        self._is_inner, self._is_occupied = nodes["children"] != 0, nodes["log_odds"] >= 0.0
        inner = np.flatnonzero(self._is_inner).astype(np.int32)
        present = np.unpackbits(nodes["children"][inner, None], axis=1, bitorder="little").view(bool)
        counts = np.zeros(len(nodes), dtype=np.int8)
        counts[inner] = present.sum(axis=1, dtype=np.int8)
        # A reader would keep a stack of the children still to come. The nth that it puts at some height is the nth
        # that it takes from there, so sorting both by height pairs them. The stack is never over 7 * 16 + 1 high.
        height_after = 1 + np.cumsum(counts - 1, dtype=np.int8)
        put_at = (height_after[inner, None] + 1 - np.cumsum(present, axis=1, dtype=np.int8))[present]
        taken, put = (np.argsort(each, kind="stable").astype(np.int32) for each in (height_after[:-1], put_at))
        self._parents, self._octants = np.zeros(len(nodes), dtype=np.int32), np.zeros(len(nodes), dtype=np.uint8)
        self._parents[1:][taken] = np.repeat(inner, counts[inner])[put]
        self._octants[1:][taken] = np.broadcast_to(np.arange(8, dtype=np.uint8), present.shape)[present][put]

    def as_binary(self) -> bytes:
        """OctoMap's binary data: two bits for each child of each inner node."""
        kinds = np.where(self._is_occupied, np.uint16(_OCCUPIED), np.uint16(_FREE))
        kinds[self._is_inner] = _INNER
        words = np.zeros(len(kinds), dtype="<u2")
        np.add.at(words, self._parents[1:], (kinds << 2 * self._octants)[1:])
        return words[self._is_inner].tobytes()

    def occupied(self) -> Integers:
        """The Morton codes of the occupied cells, in order. A pruned leaf gives all the cells that it stands for."""
        at: NDArray[np.integer] = np.flatnonzero(self._is_occupied & ~self._is_inner)
        codes, spans = np.zeros(len(at), dtype=np.int64), np.full(len(at), 8**DEPTH, dtype=np.int64)
        while (below_root := at > 0).any():
            codes = np.where(below_root, codes >> 3 | self._octants[at].astype(np.int64) << 3 * (DEPTH - 1), codes)
            spans[below_root] >>= 3
            at = self._parents[at]
        return np.repeat(codes - (np.cumsum(spans) - spans), spans) + np.arange(spans.sum())
