"""Procedural green turtle, which swims by flapping its front flippers."""

from functools import cache

import numpy as np
from scipy.spatial import cKDTree

from halocline._frames import Array
from halocline._mesh import primitives
from halocline._mesh.mesh import Mesh, join
from halocline._raycast.animated import AnimatedMesh
from halocline._worlds.animals.forms import MIRROR, blend, eye, limb, mirrored, pose_chain, rotation, tinted
from halocline._worlds.noise import smoothstep

_FRAMES = 96
_CREAM, _SKIN = (0.72, 0.64, 0.42), (0.13, 0.085, 0.04)
_SHOULDER, _WRIST, _HIP = (0.17, 0.14, -0.015), (0.235, 0.33, -0.015), (-0.32, 0.11, -0.015)
_FRONT, _REAR, _HALF_WIDTH = 0.27, -0.47, 0.285


@cache
def turtle_mesh() -> AnimatedMesh:
    arm = [(*_SHOULDER, 0.05, 0.034), (0.21, 0.24, -0.015, 0.047, 0.024), (*_WRIST, 0.066, 0.014)]
    hand = [(0.236, 0.32, -0.015, 0.065, 0.014), (0.215, 0.41, -0.015, 0.067, 0.011)]
    hand += [(0.15, 0.51, -0.015, 0.045, 0.007), (0.05, 0.6, -0.015, 0.008, 0.003)]
    foot = [(*_HIP, 0.04, 0.025), (-0.41, 0.16, -0.02, 0.055, 0.013), (-0.47, 0.19, -0.02, 0.055, 0.008)]
    foot += [(-0.52, 0.205, -0.02, 0.018, 0.004)]
    left = [_add_scales(limb(each, rings, 30), 0.026, -0.02) for each, rings in ((arm, 26), (hand, 46), (foot, 24))]

    stroke = 2 * np.pi * np.arange(_FRAMES) / _FRAMES
    flap = rotation("x", 4.0 + 36.0 * np.sin(stroke)) * rotation("z", 8.0 - 12.0 * np.sin(stroke))
    flap = flap * rotation("y", -20.0 * np.cos(stroke))
    front = pose_chain([_SHOULDER, _WRIST], [flap, rotation("x", -15.0 * np.cos(stroke))])
    side = np.concatenate([front, pose_chain([_HIP], [rotation("y", 9.0 * np.sin(stroke + 1.0))])], axis=1)
    joints = np.concatenate([pose_chain([(0, 0, 0)], [rotation("y", 0.0 * stroke)]), side, mirrored(side)], axis=1)
    meshes = (join([_shell(), _head()]), *left, *(each.transformed(MIRROR) for each in left))
    return AnimatedMesh("turtle", meshes, np.tile(np.arange(len(meshes)), (_FRAMES, 1)), joints)


def _shell_width(x: Array) -> Array:
    """Relative width of the shell, from 0 at its ends to 1. It is broadest ahead of its middle."""
    along = np.clip((x - _REAR) / (_FRONT - _REAR), 0.0, 1.0) ** 1.3
    return np.sqrt(4.0 * along * (1.0 - along))


def _shell() -> Mesh:
    x = (_REAR + (_FRONT - _REAR) * smoothstep(np.linspace(0.08, 0.92, 90), 0.0, 1.0))[:, None]
    x = np.concatenate([[[_REAR]], x, [[_FRONT]]])
    angle = np.concatenate([np.linspace(0.0, np.pi, 84), np.linspace(np.pi, 2 * np.pi, 18)[1:-1]])
    girth, sine = _shell_width(x), np.sin(angle)
    z = girth**1.15 * np.abs(sine) ** 1.5 * np.where(sine > 0.0, 0.125, -0.075) + 0.03 * smoothstep(x, 0.1, 0.3)
    shell = primitives.loft(np.stack(np.broadcast_arrays(x, _HALF_WIDTH * girth * np.cos(angle), z), axis=-1))

    # Five plates down the spine, four on each side of those, and a row of small ones round the edge.
    spine = [(along, 0.0) for along in (0.19, 0.065, -0.07, -0.2, -0.335)]
    sides = [(0.125, 0.135), (0.0, 0.165), (-0.135, 0.155), (-0.265, 0.115)]
    seeds = np.array([*spine, *sides])
    plan = np.column_stack([shell.points[:, 0], np.abs(shell.points[:, 1])])
    distances, plates = cKDTree(seeds).query(plan, 2)
    outline = np.column_stack([x[:, 0], _HALF_WIDTH * girth[:, 0]])
    inside = cKDTree(outline).query(plan)[0]
    offset = plan - seeds[plates[:, 0]] + [0.03, 0.0]
    around = np.arctan2(offset[:, 1], offset[:, 0])
    rays = 0.5 + 0.3 * np.sin(9.0 * around + 2.0 * plates[:, 0]) + 0.2 * np.sin(16.0 * around + plates[:, 0])
    colors = blend((0.075, 0.045, 0.018), (0.33, 0.2, 0.055), rays * smoothstep(distances[:, 0], 0.0, 0.07))
    rim = smoothstep(inside, 0.042, 0.034)
    colors = blend(colors, (0.15, 0.105, 0.04), rim)
    notches = smoothstep(np.abs(np.sin(12.0 * np.arctan2(plan[:, 1], plan[:, 0] + 0.09))), 0.3, 0.1)
    seams = np.maximum(smoothstep(np.diff(distances)[:, 0], 0.014, 0.004) * (1.0 - rim), notches * rim)
    seams = np.maximum(seams, smoothstep(np.abs(inside - 0.038), 0.007, 0.002))
    under = shell.points[:, 2] < 0.03 * smoothstep(shell.points[:, 0], 0.1, 0.3) - 1e-4
    return tinted(shell, blend(colors, _CREAM, np.maximum(0.7 * seams, under)))


def _head() -> Mesh:
    neck = [(0.17, 0, -0.005, 0.13, 0.05), (0.27, 0, 0.0, 0.068, 0.05), (0.33, 0, 0.012, 0.052, 0.047)]
    skull = [(0.4, 0, 0.025, 0.058, 0.054), (0.45, 0, 0.024, 0.047, 0.046), (0.478, 0, 0.018, 0.028, 0.032)]
    head = limb(neck + skull, 56, 48)
    x, _, z = head.points.T
    beak = smoothstep(np.abs(z - 0.004 - 0.1 * (x - 0.45)), 0.006, 0.002) * smoothstep(x, 0.41, 0.43)
    head = _add_scales(head, 0.025, 0.0)
    head = Mesh(head.points, head.faces, head.colors * (1.0 - 0.85 * beak)[head.faces][..., None])
    left = eye((0.447, 0.0435, 0.04), (0.35, 1.0, 0.3), 0.015, (0.05, 0.03, 0.015))
    tail = _add_scales(limb([(-0.36, 0, -0.02, 0.05, 0.025), (-0.5, 0, -0.02, 0.008, 0.008)], 6, 10), 0.03, -0.02)
    return join([head, left, left.transformed(MIRROR), tail])


def _add_scales(mesh: Mesh, size: float, waterline: float) -> Mesh:
    """Colour a mesh with dark Voronoi scales and pale seams above a height, and pale skin below it."""
    seeds: list[Array] = []
    for point in np.random.default_rng(0).permutation(mesh.points)[:600]:
        if not seeds or np.linalg.norm(seeds - point, axis=1).min() > size:
            seeds.append(point)
    distances, nearest = cKDTree(seeds).query(mesh.points, 2)
    dark = np.outer(0.7 + 0.2 * (nearest[:, 0] % 5), _SKIN)
    seams = 0.75 * smoothstep(np.diff(distances)[:, 0], 0.3 * size, 0.05 * size)
    return tinted(
        mesh,
        blend(dark, _CREAM, np.maximum(seams, smoothstep(mesh.points[:, 2], waterline + 0.003, waterline - 0.008))),
    )
