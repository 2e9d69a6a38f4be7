"""Serialisation of animals: meshes for vertex-shader animation, poses, and baked animation for the twin."""

from typing import Any

import numpy as np

from halocline._console.scene.buffers import ArrayPacker, build_vertices, pack_attributes
from halocline._frames import Array
from halocline._mesh.mesh import join
from halocline._raycast.animated import AnimalPoses, AnimatedMesh, InstanceGroup
from halocline._sim.life import AnimalSim
from halocline._sim.simulation import Simulation, core_of
from halocline._worlds.animals import diver
from halocline._worlds.animals.catalog import STRIDES

_QUANTIZATION = 1 / 2048
"""Quantisation step, as a fraction of the animal's length."""


def pack_group(arrays: ArrayPacker, group: InstanceGroup) -> dict[str, Any]:
    lengths = arrays.add(group.lengths[:, None], 0.001)
    return {"label": group.animation.label, "shape": _pack_animated_mesh(arrays, group.animation), "lengths": lengths}


def _pack_animated_mesh(arrays: ArrayPacker, animated: AnimatedMesh) -> dict[str, Any]:
    """Store each vertex's motion over a stroke as a Fourier series: its mean and two harmonics."""
    faces, sources, attribs = build_vertices(
        join([animated.meshes[part] for part in animated.mesh_indices[0]]), creased=False
    )
    frames = np.array(animated.frame_points())[:, sources]
    angles = 2 * np.pi * np.arange(len(frames)) / len(frames)
    waves = [wave(harmonic * angles) for harmonic in (1, 2) for wave in (np.cos, np.sin)]
    return {
        "points": arrays.add(frames.mean(axis=0), _QUANTIZATION),
        "faces": arrays.add(faces),
        "sways": [arrays.add(2 * np.tensordot(wave, frames, 1) / len(frames), _QUANTIZATION) for wave in waves],
        **pack_attributes(arrays, attribs),
    }


def pack_poses(poses: AnimalPoses) -> bytes:
    """Eight float32 for each animal: its position from the scene's origin, its quaternion and its phase."""
    return np.column_stack([poses.positions, poses.orientations, poses.phases]).astype("<f4").tobytes()


MAX_FISH = 5000
"""A larger population is subsampled to this many."""
_WARM_UP, _DURATION, _INTERVAL = 4.0, 24.0, 0.5
"""The fish recording's warm-up, length and sample interval [s]."""
_LOOP_STEP, _MAX_LOOP_STEPS = 0.25, 20_000


def make_avatar() -> InstanceGroup:
    """The diver avatar that the page's user controls."""
    return InstanceGroup(diver.diver_mesh(), ["visitor"], np.array([diver.LENGTH]))


def bake_animals(arrays: ArrayPacker, sim: Simulation, hotspots: Array) -> dict[str, Any]:
    """Bake the animation. Fish spawn around `hotspots`, shape (points, 3), here and later in this simulation."""
    life, origin = core_of(sim).life, core_of(sim).scene.origin
    if life:
        life.set_route(hotspots)
    swimmers = []
    for spec, loop in zip(life.spec.swimmers, life.loops, strict=True) if life else ():
        length = loop.spacing * len(loop.points)
        distances = np.linspace(0.0, length, int(np.clip(length / _LOOP_STEP, 16, _MAX_LOOP_STEPS)), endpoint=False)
        poses = [[*(position - origin), *orientation] for position, _, orientation in map(loop.at, distances)]
        swimmers.append(
            {"poses": arrays.add(poses, 0.001), "length": length, "speed": spec.speed, "stride": STRIDES[spec.model]}
        )
    return {"swimmers": swimmers, "fish": _bake_fish(arrays, sim, life) if life and life.count else None}


def _bake_fish(arrays: ArrayPacker, sim: Simulation, life: AnimalSim) -> dict[str, Any]:
    """Record the fish. Only they move, so the vehicles that they avoid stay where the page shows them."""
    rows = np.unique(np.linspace(0, life.count - 1, min(life.count, MAX_FISH)).round().astype(int))
    sim.reset()
    period, frames = life.due * sim.dt, []
    every, first = max(round(_INTERVAL / period), 1), round(_WARM_UP / period)
    for _ in range(first + round(_DURATION / period) + 1):
        life.update(tick := int(life.due))
        frames.append(_pose_columns(life.poses_at(tick)(), rows))
    sim.reset()
    tracks = np.stack(frames[first:], axis=1)
    present = np.isfinite(tracks).all(axis=(1, 2))
    tracks = tracks[present]
    tracks[..., 3] = np.unwrap(tracks[..., 3])
    tracks[..., 5] = np.cumsum(np.diff(tracks[..., 5], prepend=0.0) % 1.0, axis=1)
    tracks = tracks[:, ::every]
    return {
        "count": life.count,
        "rows": arrays.add(rows[present, None]),
        "interval": every * period,
        "samples": tracks.shape[1],
        "places": arrays.add(tracks[..., :3].reshape(-1, 3), 0.005),
        "gaits": arrays.add(tracks[..., 3:].reshape(-1, 3), 0.04),
    }


def _pose_columns(poses: AnimalPoses, rows: Array) -> Array:
    """The position, the yaw, the pitch about +y and the phase."""
    x, y, z, w = poses.orientations[rows].T
    yaw, pitch = 2 * np.arctan2(z, w), np.arcsin(np.clip(2 * (w * y - x * z), -1.0, 1.0))
    return np.column_stack([poses.positions[rows], yaw, pitch, poses.phases[rows]])
