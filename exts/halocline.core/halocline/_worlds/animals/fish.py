"""Procedural fish from its species' `Look`. It is modelled with x measured back from the snout, then turned round."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from halocline._frames import Array
from halocline._mesh import primitives
from halocline._mesh.mesh import Mesh, join
from halocline._raycast.animated import AnimatedMesh
from halocline._spec.life import Color, FishFin, FishMarking, Look
from halocline._worlds.animals.forms import MIRROR, blend, eye, grid_mesh, tinted
from halocline._worlds.noise import smoothstep

_FRAMES = 10
_RINGS, _SIDES = 66, 28
_BODY = 0.84
"""Where the body ends, inside the tail."""
_GILL = 0.235


@lru_cache(maxsize=16)
def fish_mesh(label: str, look: Look) -> AnimatedMesh:
    fins = [_median_fin(look, look.dorsal, 1.0), _median_fin(look, look.anal, -1.0), _tail(look)]
    pairs = [_eye(look), _paired_fin(look, 0.33, -0.95, 0.5 * look.pectoral, 22.0, 28.0, look.colors.fins)]
    rest = join([_body(look), *fins, *pairs, *(each.transformed(MIRROR) for each in pairs)])
    frames = []
    for phase in np.arange(_FRAMES) / _FRAMES:
        spread, color = 34.0 + 16.0 * np.sin(2 * np.pi * phase), look.colors.pectoral or look.colors.fins
        pectoral = _paired_fin(look, _GILL + 0.025, -0.2, look.pectoral, spread, 16.0 - 0.3 * (spread - 34.0), color)
        frames.append(_undulate(join([rest, pectoral, pectoral.transformed(MIRROR)]), phase))
    return AnimatedMesh(label, tuple(frames), np.arange(_FRAMES)[:, None])


def _undulate(mesh: Mesh, phase: float) -> Mesh:
    """Deform a mesh by a travelling wave, one body long, whose amplitude grows towards the tail."""
    back, y, z = mesh.points.T
    sway = (0.016 - 0.07 * back + 0.14 * back**2) * np.sin(2 * np.pi * (back - phase))
    return replace(mesh, points=np.column_stack([0.5 - back, sway - y, z]))


def _outline(look: Look, back: Array) -> tuple[Array, Array]:
    """Half the body's height, and half its width."""

    def swell(peak: float, sharpness: float, end: float) -> Array:
        rising = (1.0 - (1.0 - np.clip(back / peak, 0.0, 1.0)) ** 2) ** sharpness
        past = np.clip((back - peak) / (_BODY - 0.02 - peak), 0.0, 1.0)
        return rising * (end + (1.0 - end) * (0.5 + 0.5 * np.cos(np.pi * past**1.45)))

    width = look.width / 2 * swell(0.27, 0.65 - 0.15 * look.snout, 0.16) * (1.0 - 0.85 * smoothstep(back, 0.79, _BODY))
    return look.height / 2 * swell(0.35, 0.9 - 0.42 * look.snout, look.waist / look.height), width


def _flank(look: Look, back: float, up: float) -> Array:
    """A point of the skin, `up` of the way from the middle to the back."""
    height, width = _outline(look, np.array(back))
    return np.array([back, width * np.sqrt(1.0 - up**2), height * up])


def _body(look: Look) -> Mesh:
    share = np.linspace(0.0, 1.0, _RINGS)
    back, angle = _BODY * share * (1.0 - 0.85 * np.exp(-14.0 * share)), np.arange(_SIDES) * 2 * np.pi / _SIDES
    height, width = (np.append(each[:-1], 0.0)[:, None] for each in _outline(look, back))
    body = primitives.loft(
        np.stack(np.broadcast_arrays(back[:, None], width * np.cos(angle), height * np.sin(angle)), -1)
    )

    colors, (back, _, z) = look.colors, body.points.T
    up = z / np.maximum(_outline(look, back)[0], 1e-3)
    skin = blend(colors.side, colors.back or colors.side, smoothstep(up, 0.1, 0.95))
    skin = blend(skin, colors.belly or colors.side, smoothstep(up, -0.1, -0.85))
    gill = _GILL - 0.06 * (up + 0.1) ** 2
    if colors.scales:
        ring = np.searchsorted(np.unique(back), back)
        row = np.rint(np.arcsin(np.clip(up, -1.0, 1.0)) * _SIDES / (2 * np.pi))
        skin = blend(skin, colors.scales, 0.8 * ((ring + 2 * row) % 4 == 0) * smoothstep(back - gill, 0.0, 0.04))
    crease = np.exp(-(((back - gill) / 0.009) ** 2)) * smoothstep(up, 0.7, 0.4)
    mouth = np.exp(-(((z + 0.25 * back) / 0.005) ** 2)) * smoothstep(back, 0.055, 0.035)
    return tinted(body, _apply_marks(skin, body.points, look) * (1.0 - 0.4 * crease - 0.75 * mouth)[:, None])


def _apply_marks(colors: Array, points: Array, look: Look) -> Array:
    for mark in look.marks:
        outside = _distance(points[:, ::2], mark) - mark.width / 2
        if mark.rim:
            colors = blend(colors, mark.rim, smoothstep(outside - 0.016, mark.blur / 2, -mark.blur / 2))
        colors = blend(colors, mark.color, smoothstep(outside, mark.blur / 2, -mark.blur / 2))
    return colors


def _distance(points: Array, mark: FishMarking) -> Array:
    line = np.array([*mark.line, mark.line[-1]])
    starts, steps = points[:, None] - line[:-1], np.diff(line, axis=0)
    shares = np.clip((starts * steps).sum(axis=-1) / np.maximum((steps**2).sum(axis=-1), 1e-12), 0.0, 1.0)
    return np.linalg.norm(starts - shares[..., None] * steps, axis=-1).min(axis=1)


def _fin(look: Look, points: Array, color: Color | None, marked: bool = True) -> Mesh:
    """A fin from a grid of points, whose rows are the fin rays, which run from the body to the rim."""
    rays, out = np.indices(points.shape[:2]).reshape(2, -1)
    mesh, colors = grid_mesh(points), np.tile(color or look.colors.side, (len(rays), 1))
    colors = (_apply_marks(colors, mesh.points, look) if marked else colors) * (1.0 - 0.22 * (rays % 2) * (out > 0))[
        :, None
    ]
    if look.colors.rim:
        colors[out == out.max()] = look.colors.rim
    return tinted(mesh, colors)


def _median_fin(look: Look, fin: FishFin, side: float) -> Mesh:
    along, out = np.linspace(-1.0, 1.0, 35)[:, None], np.array([0.0, 0.35, 0.62, 0.82, 1.0])
    back = np.mean(fin.span) + along * np.ptp(fin.span) / 2
    profile = np.sqrt(1.0 - along**4) * (1.0 - 0.75 * fin.taper * along)
    height = fin.height * profile / profile.max() * out
    z = side * (0.96 * _outline(look, back)[0] + height + 0.002 * out)
    color = (look.colors.dorsal if side > 0 else None) or look.colors.fins
    return _fin(look, np.stack([back + 0.7 * height, 0.0 * z, z], axis=-1), color)


def _tail(look: Look) -> Mesh:
    across, out, root = np.linspace(-1.0, 1.0, 21)[:, None], np.linspace(0.0, 1.0, 11), _BODY - 0.05
    cut = (
        look.fork * (1.0 - np.abs(across) ** 1.4) if look.fork > 0 else -look.fork * (1 - np.sqrt(1 - 0.97 * across**2))
    )
    back = root + (1.0 - 0.115 * cut - root) * out
    flare = (
        smoothstep(back, root + 0.01, 1.2) / smoothstep(back[0, -1], root + 0.01, 1.2)
        if look.fork > 0
        else smoothstep(out, 0.05, 1.0)
    )
    z = across * (0.48 * look.waist + (look.tail / 2 - 0.48 * look.waist) * np.minimum(flare, 1.0) ** 0.6)
    return _fin(look, np.stack([back, 0.0 * z, z], axis=-1), look.colors.tail or look.colors.fins)


def _paired_fin(
    look: Look, back: float, up: float, length: float, spread_deg: float, droop_deg: float, color: Color | None
) -> Mesh:
    """The left fin of a pair, fanned out from a point of the flank. A fish with a rounded tail has rounded fins."""
    across, out = np.linspace(-1.0, 1.0, 9)[:, None], np.array([0.0, 0.45, 0.8, 1.0])
    pointed = float(look.fork > 0)
    reach = length * out * (1.0 - 0.25 * across**2 + pointed * 0.22 * (across - 0.2))
    droop, spread = np.radians(droop_deg - (36.0 - 14.0 * pointed) * across), np.radians(spread_deg)
    fan = [np.cos(droop) * np.cos(spread), np.cos(droop) * np.sin(spread), -np.sin(droop)]
    base = _flank(look, back, up) * [1.0, 0.95, 1.0] + (0.1 * length * across)[..., None] * [0.0, 0.0, 1.0]
    return _fin(look, base + np.stack([reach * each for each in fan], axis=-1), color, marked=False)


def _eye(look: Look) -> Mesh:
    back, up = 0.07 + 1.3 * look.eye + 0.06 * look.height, 0.36
    center = _flank(look, back, up)
    facing = np.cross(_flank(look, back, up + 0.01) - center, _flank(look, back + 0.01, up) - center)
    return eye(center, facing, look.eye, look.colors.iris)
