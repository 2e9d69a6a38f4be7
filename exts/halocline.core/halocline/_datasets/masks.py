"""Masks as COCO's run lengths."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray


def runs_of(mask: NDArray[np.uint16], count: int) -> list[list[int]]:
    """For each instance, the lengths of the runs without it and with it in turn, down each column."""
    flat = mask.ravel(order="F")
    edges = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1, [flat.size]])
    order = np.argsort(flat[edges[:-1]], kind="stable")
    firsts = np.searchsorted(flat[edges[:-1]][order], np.arange(1, count + 2))
    runs = []
    for start, end in pairwise(firsts):
        own = np.column_stack([edges[order[start:end]], edges[order[start:end] + 1]]).ravel()
        lengths = np.diff(own, prepend=0, append=flat.size).tolist()
        runs.append(lengths if lengths[-1] else lengths[:-1])
    return runs


def compress(runs: list[int]) -> str:
    """As COCO's text: each run less the one before the last, five bits to a letter, with a sixth for more to come."""
    letters = []
    for index, run in enumerate(runs):
        value, more = run - (runs[index - 2] if index > 2 else 0), True
        while more:
            bits, value = value & 31, value >> 5
            more = value != (-1 if bits & 16 else 0)
            letters.append(48 + bits + 32 * more)
    return bytes(letters).decode()


def decode(segmentation: dict[str, Any]) -> NDArray[np.bool_]:
    runs, value, shift = list[int](), 0, 0
    for letter in segmentation["counts"].encode():
        value, shift = value | ((letter - 48) & 31) << shift, shift + 5
        if not (letter - 48) & 32:
            value -= (1 << shift) * bool((letter - 48) & 16)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(segmentation["size"], order="F")
