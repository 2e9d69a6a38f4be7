"""Procedural scuba diver in level trim, with a flutter kick. It is modelled in metres."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from halocline._frames import transform
from halocline._mesh.mesh import Mesh, join
from halocline._raycast.animated import AnimatedMesh
from halocline._worlds.animals.forms import MIRROR, blend, limb, mirrored, pose_chain, rotation, tinted
from halocline._worlds.noise import smoothstep

LENGTH = 2.25
"""From the head to the tips of the fins [m]."""
_FRAMES = 96
_SUIT, _PANEL, _GEAR = (0.025, 0.028, 0.035), (0.03, 0.2, 0.55), (0.012, 0.012, 0.014)
_YELLOW, _STEEL, _SKIN, _GLASS = (0.85, 0.62, 0.02), (0.55, 0.56, 0.58), (0.55, 0.3, 0.2), (0.3, 0.55, 0.65)
_HIP, _KNEE, _ANKLE, _TOES = (0.2, 0.09, 0.0), (-0.25, 0.11, 0.0), (-0.66, 0.115, 0.0), (-0.85, 0.115, -0.02)


@cache
def diver_mesh() -> AnimatedMesh:
    thigh = _suited([(*_HIP, 0.088, 0.098), (0.02, 0.1, 0, 0.085, 0.09), (*_KNEE, 0.058, 0.06)], 0.16)
    shin = _suited([(*_KNEE, 0.057, 0.059), (-0.39, 0.112, 0.008, 0.06, 0.066), (*_ANKLE, 0.037, 0.04)], 0.2)
    boot = _plain([(*_ANKLE, 0.04, 0.045), (-0.72, 0.115, -0.002, 0.048, 0.055), (*_TOES, 0.05, 0.022)], _GEAR)
    blade = limb(
        [(-0.78, 0.115, -0.025, 0.06, 0.01), (-0.95, 0.115, -0.035, 0.1, 0.008), (-1.15, 0.115, -0.04, 0.115, 0.003)],
        10,
        32,
    )
    rails = smoothstep(np.abs(blade.points[:, 1] - 0.115) + 0.13 * (blade.points[:, 0] + 1.15), 0.095, 0.11)
    left = [thigh, shin, boot, tinted(blade, blend(_YELLOW, _GEAR, rails))]

    stroke = 2 * np.pi * np.arange(_FRAMES) / _FRAMES
    swings = ((-3.0, 11.0, 0.0), (20.0, 15.0, 1.2), (-8.0, 8.0, 1.9), (0.0, 16.0, 2.3))
    leg = pose_chain(
        [_HIP, _KNEE, _ANKLE, _TOES], [rotation("y", mean + by * np.sin(stroke - lag)) for mean, by, lag in swings]
    )
    still = pose_chain([(0, 0, 0)], [rotation("y", 0.0 * stroke)])
    joints = np.concatenate([still, leg, mirrored(np.roll(leg, _FRAMES // 2, axis=0))], axis=1)
    joints[..., :3] /= LENGTH
    parts = [join([_trunk(), _head(), _tank()]), *left, *(each.transformed(MIRROR) for each in left)]
    meshes = tuple(each.transformed(transform(scale=1.0 / LENGTH)) for each in parts)
    return AnimatedMesh("diver", meshes, np.tile(np.arange(len(meshes)), (_FRAMES, 1)), joints)


def _plain(sections: ArrayLike, color: ArrayLike, rings: int = 12, up: ArrayLike = (0, 0, 1)) -> Mesh:
    return tinted(limb(sections, rings, 16, up), color)


def _suited(sections: ArrayLike, panel: float) -> Mesh:
    """A limb in a wetsuit, with a coloured panel wherever abs(y) exceeds `panel`."""
    mesh = limb(sections, 20, 24)
    return tinted(mesh, blend(_SUIT, _PANEL, smoothstep(np.abs(mesh.points[:, 1]), panel - 0.005, panel + 0.005)))


def _trunk() -> Mesh:
    body = [(0.2, 0, 0, 0.17, 0.11), (0.38, 0, 0, 0.15, 0.1), (0.62, 0, 0.005, 0.18, 0.12), (0.76, 0, 0.02, 0.19, 0.09)]
    jacket = limb([(0.4, 0, 0.015, 0.185, 0.125), (0.55, 0, 0.02, 0.205, 0.145), (0.69, 0, 0.03, 0.18, 0.125)], 24, 24)
    trim = smoothstep(np.abs(jacket.points[:, 0] - 0.5), 0.03, 0.02)
    upper = [(0.76, 0.18, 0.01, 0.062, 0.062), (0.74, 0.245, -0.1, 0.056, 0.056), (0.73, 0.26, -0.23, 0.046, 0.046)]
    fore = [(0.73, 0.26, -0.23, 0.046, 0.046), (0.82, 0.2, -0.245, 0.044, 0.044), (0.94, 0.09, -0.24, 0.03, 0.03)]
    hand = [(0.94, 0.09, -0.24, 0.03, 0.026), (0.99, 0.05, -0.24, 0.044, 0.022), (1.03, 0.01, -0.25, 0.032, 0.016)]
    arm = join([_plain(upper, _PANEL, up=(1, 0, 0)), _plain(fore, _SUIT), _plain(hand, _SKIN)])
    return join(
        [_suited(body, 0.16), tinted(jacket, blend(_GEAR, (0.6, 0.04, 0.02), trim)), arm, arm.transformed(MIRROR)]
    )


def _head() -> Mesh:
    """The head, raised to look ahead and down."""
    neck = _plain([(0.8, 0, 0.03, 0.06, 0.06), (0.93, 0, 0.07, 0.055, 0.055)], _SUIT, 4)
    skull = limb(
        [(0.955, 0, 0.035, 0.06, 0.075), (0.975, 0, 0.08, 0.078, 0.095), (0.99, 0, 0.125, 0.074, 0.088)],
        12,
        32,
        (1, 0, 0),
    )
    x, _, z = skull.points.T
    face = smoothstep(x - 0.3 * z, 0.975, 0.985) * smoothstep(z, 0.125, 0.11)
    frame = [(1.04, -0.05, 0.082, 0.032, 0.04), (1.06, 0, 0.082, 0.032, 0.04), (1.04, 0.05, 0.082, 0.032, 0.04)]
    glass = [(1.066, -0.046, 0.079, 0.016, 0.028), (1.082, 0, 0.079, 0.016, 0.028), (1.066, 0.046, 0.079, 0.016, 0.028)]
    regulator = [(1.02, 0, 0.005, 0.022, 0.022), (1.06, 0, -0.012, 0.034, 0.034)]
    hose = [(1.05, -0.03, -0.01), (1.0, -0.15, 0.0), (0.9, -0.2, 0.09), (0.84, -0.12, 0.2), (0.84, -0.02, 0.235)]
    gear = [_plain(frame, _YELLOW), _plain(glass, _GLASS), _plain(regulator, _GEAR, 4)]
    gear.append(_plain([(*point, 0.009, 0.009) for point in hose], _GEAR, 24))
    return join([neck, tinted(skull, blend(_SUIT, _SKIN, face)), *gear])


def _tank() -> Mesh:
    tank = limb([(0.26, 0, 0.225, 0.09, 0.09), (0.7, 0, 0.235, 0.09, 0.09)], 30, 24)
    bands = np.maximum(
        smoothstep(np.abs(tank.points[:, 0] - 0.56), 0.035, 0.025), smoothstep(tank.points[:, 0], 0.27, 0.255)
    )
    valve = _plain([(0.78, 0, 0.235, 0.018, 0.018), (0.85, 0, 0.235, 0.022, 0.022)], _STEEL, 4)
    return join([tinted(tank, blend(_YELLOW, _GEAR, bands)), valve])
