"""Baked animation for a page with no simulator behind it: recorded fish trajectories, and swimmers' loops."""

from typing import Any

import numpy as np

from halocline._console.scene.store import Store
from halocline._frames import Array
from halocline._raycast.animated import Band, Poses
from halocline._sim.life import Life
from halocline._sim.simulation import Simulation, core_of
from halocline._worlds.animals import diver
from halocline._worlds.animals.catalog import STRIDES

MAX_FISH = 5000
"""A larger population is subsampled to this many."""
_SETTLING, _RECORDED, _INTERVAL = 4.0, 24.0, 0.5
"""[s]"""
_LOOP_STEP, _MOST_LOOP_STEPS = 0.25, 20_000


def visitor() -> Band:
    """The diver avatar that the page's user controls."""
    return Band(diver.diver_figure(), ["visitor"], np.array([diver.LENGTH]))


def record_life(store: Store, sim: Simulation, haunts: Array) -> dict[str, Any]:
    """Record the animals. Fish spawn around `hotspots`, shape (points, 3), here and later in this simulation."""
    life, origin = core_of(sim).life, core_of(sim).scene.origin
    if life:
        life.set_route(haunts)
    swimmers = []
    for spec, loop in zip(life.spec.swimmers, life.loops, strict=True) if life else ():
        length = loop.spacing * len(loop.points)
        distances = np.linspace(0.0, length, int(np.clip(length / _LOOP_STEP, 16, _MOST_LOOP_STEPS)), endpoint=False)
        poses = [[*(position - origin), *orientation] for position, _, orientation in map(loop.at, distances)]
        swimmers.append(
            {"poses": store.add(poses, 0.001), "length": length, "speed": spec.speed, "stride": STRIDES[spec.model]}
        )
    return {"swimmers": swimmers, "fish": _record_fish(store, sim, life) if life and life.count else None}


def _record_fish(store: Store, sim: Simulation, life: Life) -> dict[str, Any]:
    """Record the fish. Only they move, so the vehicles that they avoid stay where the page shows them."""
    rows = np.unique(np.linspace(0, life.count - 1, min(life.count, MAX_FISH)).round().astype(int))
    sim.reset()
    beat, frames = life.due * sim.dt, []
    every, first = max(round(_INTERVAL / beat), 1), round(_SETTLING / beat)
    for _ in range(first + round(_RECORDED / beat) + 1):
        life.beat(tick := int(life.due))
        frames.append(_columns(life.at(tick)(), rows))
    sim.reset()
    tracks = np.stack(frames[first:], axis=1)
    present = np.isfinite(tracks).all(axis=(1, 2))
    tracks = tracks[present]
    tracks[..., 3] = np.unwrap(tracks[..., 3])
    tracks[..., 5] = np.cumsum(np.diff(tracks[..., 5], prepend=0.0) % 1.0, axis=1)
    tracks = tracks[:, ::every]
    return {
        "count": life.count,
        "rows": store.add(rows[present, None]),
        "interval": every * beat,
        "samples": tracks.shape[1],
        "places": store.add(tracks[..., :3].reshape(-1, 3), 0.005),
        "gaits": store.add(tracks[..., 3:].reshape(-1, 3), 0.04),
    }


def _columns(poses: Poses, rows: Array) -> Array:
    """The position, the yaw, the pitch about +y and the phase."""
    x, y, z, w = poses.orientations[rows].T
    yaw, pitch = 2 * np.arctan2(z, w), np.arcsin(np.clip(2 * (w * y - x * z), -1.0, 1.0))
    return np.column_stack([poses.positions[rows], yaw, pitch, poses.phases[rows]])
