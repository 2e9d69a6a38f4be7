"""Outlier rejection for soundings: stray positions, and despiking by robust local plane fits."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from halocline._frames import Array
from halocline._importers.survey.point_set import Cloud
from halocline._importers.survey.soundings import Mask

_NEIGHBOURS = 16
_LEAST = 0.3
"""Nothing nearer than this to the bed is a spike [m]."""
_LEAST_SLOPE = 0.1
"""Nor is a difference that a bed of this slope could make between one sounding and the next."""
_DEVIATIONS, _USUAL_DEVIATIONS = 6.0, 12.0
"""Thresholds in standard deviations: of the neighbours about their plane, and of the whole, heavy-tailed survey."""
_CHUNK = 20_000
_FAR = 20.0


def strays(x: Array, y: Array) -> Mask:
    """The few positions that are many times further from the survey than that is wide."""
    share = max(0.01, 1.0 / len(x)) if len(x) >= 20 else 0.0
    (west, east), (south, north) = (np.quantile(values, [share, 1 - share], method="nearest") for values in (x, y))
    margin = _FAR * np.hypot(east - west, north - south) or np.inf
    return (x < west - margin) | (x > east + margin) | (y < south - margin) | (y > north + margin)


def _middle(values: Array) -> Array:
    return np.sort(values, axis=1)[:, values.shape[1] // 2, None]


def _fit(cloud: Cloud, indices: NDArray[np.intp]) -> tuple[Array, Array, Array, NDArray[np.intp]]:
    """Fit a plane to each point's neighbours, nearest first, by iteratively reweighted least squares.

    Returns the point's height over it, shape (n, 1), the neighbours' heights over it, their distances and indices.
    """
    distances, found = (each[:, 1:] for each in cloud.nearest(cloud.xy[indices], _NEIGHBOURS + 1))
    east, north = ((cloud.xy[found, axis] - cloud.xy[indices, axis, None]) / distances[:, -1:] for axis in (0, 1))
    rise = cloud.z[found] - cloud.z[indices, None]
    terms, over = np.stack([np.ones_like(east), east, north], axis=1), rise - _middle(rise)
    for _ in range(4):
        weights = 1.0 / (1.0 + (over / (2.5 * _middle(np.abs(over)) + 1e-3)) ** 2) ** 2
        weighted = terms * weights[:, None]
        # Neighbours along one track say nothing of the slope across it.
        normal = weighted @ terms.transpose(0, 2, 1) + np.diag([0.0, 1e-3, 1e-3])
        plane = np.linalg.solve(normal, weighted @ rise[..., None])
        over = rise - (plane * terms).sum(axis=1)
    return -plane[:, 0], over, distances, found


def _stands_alone(alike: Mask) -> Mask:
    """A pinnacle, a wall's edge or a pipe has neighbours that stand out with it."""
    return (alike.sum(axis=1) < 3) & (alike[:, :4].sum(axis=1) < 2)


def reject_spikes(cloud: Cloud) -> None:
    """A spike is further from its neighbours' plane than their scatter explains, and none of them follows it."""
    if cloud.nearest(cloud.xy[:1], _NEIGHBOURS + 1)[1].size < 9:
        return
    noise = 1.4826 * float(np.median(np.abs(_fit(cloud, cloud.sample)[0])))
    least = max(_LEAST, _USUAL_DEVIATIONS * noise)
    # Only those that differ from their neighbours in Morton order are worth a nearest-neighbour search.
    suspects = np.flatnonzero(np.abs(cloud.z - median_filter(cloud.z, 9, mode="mirror")) > least / 2)
    standing, company, alike = [], [], []
    for indices in np.array_split(suspects, len(suspects) // _CHUNK + 1):
        own, over, distances, found = _fit(cloud, indices)
        # On a steep slope, a small error of position is a large one of height.
        heights = cloud.z[found]
        scatter = 1.4826 * np.maximum(_middle(np.abs(over)), 0.25 * _middle(np.abs(heights - _middle(heights))))
        limit = np.maximum(np.maximum(least, _DEVIATIONS * scatter), _LEAST_SLOPE * distances[:, 3:4])
        out = (np.abs(own) > limit)[:, 0]
        standing.append(indices[out])
        company.append(found[out])
        alike.append(over[out] / own[out] > 0.3)
    indices, found, follows = np.concatenate(standing), np.concatenate(company), np.concatenate(alike)
    # Twice, since spikes that happen to lie together support each other.
    for _ in range(2):
        cloud.kept[indices[_stands_alone(follows & cloud.kept[found])]] = False
