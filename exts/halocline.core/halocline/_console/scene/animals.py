"""Serialisation of animals: meshes for vertex-shader animation, and their poses."""

from typing import Any

import numpy as np

from halocline._console.scene.shapes import pack_looks, vertices_of
from halocline._console.scene.store import Store
from halocline._mesh.mesh import join
from halocline._raycast.animated import Band, Figure, Poses

_STEP = 1 / 2048
"""Quantisation step, as a fraction of the animal's length."""


def pack_band(store: Store, band: Band) -> dict[str, Any]:
    lengths = store.add(band.lengths[:, None], 0.001)
    return {"label": band.figure.label, "shape": _pack_figure(store, band.figure), "lengths": lengths}


def _pack_figure(store: Store, figure: Figure) -> dict[str, Any]:
    """Store each vertex's motion over a stroke as a Fourier series: its mean and two harmonics."""
    faces, sources, looks = vertices_of(join([figure.meshes[part] for part in figure.shown[0]]), creased=False)
    frames = np.array(figure.frame_points())[:, sources]
    angles = 2 * np.pi * np.arange(len(frames)) / len(frames)
    waves = [wave(harmonic * angles) for harmonic in (1, 2) for wave in (np.cos, np.sin)]
    return {
        "points": store.add(frames.mean(axis=0), _STEP),
        "faces": store.add(faces),
        "sways": [store.add(2 * np.tensordot(wave, frames, 1) / len(frames), _STEP) for wave in waves],
        **pack_looks(store, looks),
    }


def pose_bytes(poses: Poses) -> bytes:
    """Eight float32 for each animal: its position from the scene's origin, its quaternion and its phase."""
    return np.column_stack([poses.positions, poses.orientations, poses.phases]).astype("<f4").tobytes()
