"""Detection of no-data sentinel values that a file does not declare."""

import numpy as np
from scipy.spatial import cKDTree

from halocline._importers.survey.soundings import Mask, Soundings, Source

_NINES = (99.0, 99.9, 99.99, 999.0, 999.25, 999.9, 999.99, 9999.0, 9999.9, 9999.99, 32767.0, 32768.0, 65535.0, 99999.0)
_USUAL = (*(sign * value for value in reversed(_NINES) for sign in (-1, 1)), 0.0)
_IMPOSSIBLE = 999_000.0
_SAMPLE = 300_000


def _equal(z: np.ndarray, value: float) -> Mask:
    """Equality to float32 precision."""
    return np.abs(z - value) <= 1e-7 * abs(value)


def _is_a_height(found: Soundings, value: float, at: Mask, others: Mask) -> bool:
    """Whether a suspected sentinel is real: it is if the nearby bed runs up to it, as a beach does to zero."""
    rest, own = np.flatnonzero(others), np.flatnonzero(at)
    if len(rest) < 5:
        return abs(value) < 999
    rest, own = rest[:: len(rest) // _SAMPLE + 1], own[:: len(own) // 2000 + 1]
    tree = cKDTree(np.column_stack([found.x[rest], found.y[rest]]), balanced_tree=False)
    near = found.z[rest[tree.query(np.column_stack([found.x[own], found.y[own]]), k=5)[1]]]
    gap, step = np.median(np.abs(near - value).min(axis=1)), np.median(np.ptp(near, axis=1))
    close, far = np.quantile(np.abs(found.z[rest] - value), [0.1, 0.95])
    return bool(gap <= max(1.5 * step, min(close, 0.1 * far)))


def blank_heights(source: Source, found: Soundings) -> Mask:
    z, blank = found.z, np.abs(found.z) >= _IMPOSSIBLE
    if source.options.no_data is not None:
        return np.any([blank, *(_equal(z, value) for value in source.options.no_data)], axis=0)
    suspects = {value: at for value in _USUAL if z.min() - 1 <= value <= z.max() + 1 and (at := _equal(z, value)).any()}
    others = ~np.any([blank, *suspects.values()], axis=0)
    for value, at in suspects.items():
        count = int(at.sum())
        if not _is_a_height(found, value, at, others):
            blank |= at
            source.notes.append(f"has {value:g} at {count:,} place(s), taken as no data. --no-data none keeps them.")
        elif value == 0 and count > len(z) / 50:
            source.notes.append(f"has 0 at {count:,} place(s), taken as the shore. --no-data 0 leaves them out.")
    return blank


def blank_positions(found: Soundings) -> Mask:
    """Mask the invalid positions, and (0, 0) if that is far from the rest, as a receiver with no fix writes it."""
    blank = ~(np.isfinite(found.z) & (np.abs(found.x) < 1e9) & (np.abs(found.y) < 1e9))
    if (unfixed := (found.x == 0) & (found.y == 0)).any() and (rest := ~(blank | unfixed)).any():
        x, y = found.x[rest], found.y[rest]
        if np.hypot(x, y).min() > 2 * np.hypot(np.ptp(x), np.ptp(y)):
            blank |= unfixed
    return blank
