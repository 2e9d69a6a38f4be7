"""Cleaning of soundings: undeclared no-data values, stray positions, and despiking by robust local plane fits."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter
from scipy.spatial import cKDTree

from halocline._frames import Array
from halocline._importers.survey.point_set import SoundingCloud
from halocline._importers.survey.soundings import Mask, Soundings, SurveySource

_NINES = (99.0, 99.9, 99.99, 999.0, 999.25, 999.9, 999.99, 9999.0, 9999.9, 9999.99, 32767.0, 32768.0, 65535.0, 99999.0)
_FILLS = (*(sign * value for value in reversed(_NINES) for sign in (-1, 1)), 0.0)
_MIN_HUGE_SENTINEL = 999_000.0
_SAMPLE = 300_000


def _equal(z: np.ndarray, value: float) -> Mask:
    """Equality to float32 precision."""
    return np.abs(z - value) <= 1e-7 * abs(value)


def _is_real_height(raw: Soundings, value: float, at: Mask, others: Mask) -> bool:
    """Whether a suspected sentinel is real: it is if the nearby bed runs up to it, as a beach does to zero."""
    rest, own = np.flatnonzero(others), np.flatnonzero(at)
    if len(rest) < 5:
        return abs(value) < 999
    rest, own = rest[:: len(rest) // _SAMPLE + 1], own[:: len(own) // 2000 + 1]
    tree = cKDTree(np.column_stack([raw.x[rest], raw.y[rest]]), balanced_tree=False)
    near = raw.z[rest[tree.query(np.column_stack([raw.x[own], raw.y[own]]), k=5)[1]]]
    gap, step = np.median(np.abs(near - value).min(axis=1)), np.median(np.ptp(near, axis=1))
    close, far = np.quantile(np.abs(raw.z[rest] - value), [0.1, 0.95])
    return bool(gap <= max(1.5 * step, min(close, 0.1 * far)))


def find_nodata_heights(source: SurveySource, raw: Soundings) -> Mask:
    z, blank = raw.z, np.abs(raw.z) >= _MIN_HUGE_SENTINEL
    if source.options.no_data is not None:
        return np.any([blank, *(_equal(z, value) for value in source.options.no_data)], axis=0)
    suspects = {value: at for value in _FILLS if z.min() - 1 <= value <= z.max() + 1 and (at := _equal(z, value)).any()}
    others = ~np.any([blank, *suspects.values()], axis=0)
    for value, at in suspects.items():
        count = int(at.sum())
        if not _is_real_height(raw, value, at, others):
            blank |= at
            source.notes.append(f"has {value:g} at {count:,} place(s), taken as no data. --no-data none keeps them.")
        elif value == 0 and count > len(z) / 50:
            source.notes.append(f"has 0 at {count:,} place(s), taken as the shore. --no-data 0 leaves them out.")
    return blank


def find_invalid_positions(raw: Soundings) -> Mask:
    """Mask the invalid positions, and (0, 0) if that is far from the rest, as a receiver with no fix writes it."""
    blank = ~(np.isfinite(raw.z) & (np.abs(raw.x) < 1e9) & (np.abs(raw.y) < 1e9))
    if (unfixed := (raw.x == 0) & (raw.y == 0)).any() and (rest := ~(blank | unfixed)).any():
        x, y = raw.x[rest], raw.y[rest]
        if np.hypot(x, y).min() > 2 * np.hypot(np.ptp(x), np.ptp(y)):
            blank |= unfixed
    return blank


_NEIGHBOURS = 16
_MIN_SPIKE = 0.3
"""Nothing nearer than this to the bed is a spike [m]."""
_MIN_SLOPE = 0.1
"""Nor is a difference that a bed of this slope could make between one sounding and the next."""
_LOCAL_SIGMAS, _GLOBAL_SIGMAS = 6.0, 12.0
"""Thresholds in standard deviations: of the neighbours about their plane, and of the whole, heavy-tailed survey."""
_CHUNK = 20_000
_STRAY_FACTOR = 20.0


def find_strays(x: Array, y: Array) -> Mask:
    """The few positions that are many times further from the survey than that is wide."""
    share = max(0.01, 1.0 / len(x)) if len(x) >= 20 else 0.0
    (west, east), (south, north) = (np.quantile(values, [share, 1 - share], method="nearest") for values in (x, y))
    margin = _STRAY_FACTOR * np.hypot(east - west, north - south) or np.inf
    return (x < west - margin) | (x > east + margin) | (y < south - margin) | (y > north + margin)


def _median(values: Array) -> Array:
    return np.sort(values, axis=1)[:, values.shape[1] // 2, None]


def _fit_planes(cloud: SoundingCloud, indices: NDArray[np.intp]) -> tuple[Array, Array, Array, NDArray[np.intp]]:
    """Fit a plane to each point's neighbours, nearest first, by iteratively reweighted least squares.

    Returns the point's height over it, shape (n, 1), the neighbours' heights over it, their distances and indices.
    """
    distances, found = (each[:, 1:] for each in cloud.nearest(cloud.xy[indices], _NEIGHBOURS + 1))
    east, north = ((cloud.xy[found, axis] - cloud.xy[indices, axis, None]) / distances[:, -1:] for axis in (0, 1))
    rise = cloud.z[found] - cloud.z[indices, None]
    terms, error = np.stack([np.ones_like(east), east, north], axis=1), rise - _median(rise)
    for _ in range(4):
        weights = 1.0 / (1.0 + (error / (2.5 * _median(np.abs(error)) + 1e-3)) ** 2) ** 2
        weighted = terms * weights[:, None]
        # Neighbours along one track say nothing of the slope across it.
        normal = weighted @ terms.transpose(0, 2, 1) + np.diag([0.0, 1e-3, 1e-3])
        plane = np.linalg.solve(normal, weighted @ rise[..., None])
        error = rise - (plane * terms).sum(axis=1)
    return -plane[:, 0], error, distances, found


def _is_isolated(similar: Mask) -> Mask:
    """Which outliers are isolated. A pinnacle, a wall's edge or a pipe has neighbours that stand out with it."""
    return (similar.sum(axis=1) < 3) & (similar[:, :4].sum(axis=1) < 2)


def reject_spikes(cloud: SoundingCloud) -> None:
    """Reject the isolated soundings that are further from their neighbours' plane than the scatter explains."""
    if cloud.nearest(cloud.xy[:1], _NEIGHBOURS + 1)[1].size < 9:
        return
    noise = 1.4826 * float(np.median(np.abs(_fit_planes(cloud, cloud.sample)[0])))
    floor = max(_MIN_SPIKE, _GLOBAL_SIGMAS * noise)
    # Only those that differ from their neighbours in Morton order are worth a nearest-neighbour search.
    suspects = np.flatnonzero(np.abs(cloud.z - median_filter(cloud.z, 9, mode="mirror")) > floor / 2)
    outliers, neighbors, similar = [], [], []
    for indices in np.array_split(suspects, len(suspects) // _CHUNK + 1):
        own, error, distances, found = _fit_planes(cloud, indices)
        # On a steep slope, a small error of position is a large one of height.
        heights = cloud.z[found]
        scatter = 1.4826 * np.maximum(_median(np.abs(error)), 0.25 * _median(np.abs(heights - _median(heights))))
        limit = np.maximum(np.maximum(floor, _LOCAL_SIGMAS * scatter), _MIN_SLOPE * distances[:, 3:4])
        out = (np.abs(own) > limit)[:, 0]
        outliers.append(indices[out])
        neighbors.append(found[out])
        similar.append(error[out] / own[out] > 0.3)
    indices, found, follows = np.concatenate(outliers), np.concatenate(neighbors), np.concatenate(similar)
    # Twice, since spikes that happen to lie together support each other.
    for _ in range(2):
        cloud.accepted[indices[_is_isolated(follows & cloud.accepted[found])]] = False
