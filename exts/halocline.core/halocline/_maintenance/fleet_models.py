"""Our own models of the AUV, the boat, the quadcopter and the rover."""

from typing import Any

import numpy as np
from pxr import Usd

from halocline._frames import matrix_from_rpy, transform
from halocline._maintenance.modelling import align_z, make_stage, mirrored
from halocline._mesh.mesh import Mesh, join
from halocline._mesh.primitives import box, capsule, convex_hull, cylinder, loft, prism, revolve, tube

COLORS = {
    "yellow": (0.85, 0.58, 0.02),
    "blue": (0.015, 0.2, 0.62),
    "green": (0.05, 0.25, 0.2),
    "black": (0.022, 0.023, 0.026),
    "grey": (0.2, 0.21, 0.23),
    "metal": (0.5, 0.52, 0.55),
    "white": (0.85, 0.85, 0.82),
    "red": (0.7, 0.03, 0.02),
    "deck": (0.95, 0.2, 0.01),
}
AHEAD = (1, 0, 0)
UPRIGHT = matrix_from_rpy((np.pi / 2, 0, 0))
"""Stands an outline in the xy plane up in the xz plane."""


def rotated(mesh: Mesh, rpy: Any, position: Any = (0, 0, 0)) -> Mesh:
    return mesh.transformed(transform(position, matrix_from_rpy(rpy)))


def make_propeller(diameter: float, blades: int, pitch: float, width: float) -> Mesh:
    """About z."""
    outline = np.array([(0.05, -0.3), (0.4, -0.5), (0.85, -0.35), (1, 0), (0.85, 0.35), (0.4, 0.5), (0.05, 0.3)])
    blade = rotated(prism(outline * (diameter / 2, width), 0.002), (pitch, 0, 0))
    return join([capsule(0.01, 0.012, 12), *(rotated(blade, (0, 0, n * 2 * np.pi / blades)) for n in range(blades))])


def lidar(position: Any) -> dict[str, list[Mesh]]:
    caps = [cylinder(0.036, 0.012, 20).translated(np.add(position, (0, 0, z))) for z in (-0.019, 0.019)]
    return {"black": [cylinder(0.033, 0.026, 20).translated(position)], "metal": caps}


def merge_parts(*groups: dict[str, list[Mesh]]) -> dict[str, list[Mesh]]:
    colors = dict.fromkeys(color for group in groups for color in group)
    return {color: [mesh for group in groups for mesh in group.get(color, [])] for color in colors}


def remus100() -> Usd.Stage:
    def along(profile: Any, sides: int = 32) -> Mesh:
        return align_z(revolve(profile, sides), (0, 0, 0), AHEAD)

    angles = np.linspace(0, np.pi, 13)
    spheroid = along(np.column_stack([(0.095 * np.sin(angles)).round(9), -0.8 * np.cos(angles)]), 8)
    nose = [(round(0.095 * np.cos(angle), 9), 0.6 + 0.2 * np.sin(angle)) for angle in np.linspace(0, np.pi / 2, 10)]
    tail = [(0.095 - 0.08 * share**1.8, -0.3 - 0.5 * share) for share in np.linspace(1, 0, 9)]
    fin = prism([(-0.785, 0.02), (-0.69, 0.04), (-0.735, 0.135), (-0.785, 0.135)], 0.007)
    mast = prism([(-0.4, 0.08), (-0.29, 0.08), (-0.33, 0.2), (-0.38, 0.2)], 0.018)
    parts = {
        "yellow": [along([(0, -0.8), *tail, (0.095, 0.6), (0, 0.6)])],
        "black": [
            along([(0, 0.6), *nose]),
            *(align_z(cylinder(0.0965, 0.02, 32), (x, 0, 0), AHEAD) for x in (-0.3, 0.1, 0.32)),
            *(rotated(fin, (n * np.pi / 2, 0, 0)) for n in range(4)),
            *mirrored(rotated(box((0.36, 0.012, 0.035), (-0.1, 0.094, 0)), (-0.45, 0, 0))),
            mast.transformed(transform(rotation=UPRIGHT)),
            cylinder(0.018, 0.05, 12).translated((0.55, 0, -0.1)),
        ],
        "white": [cylinder(0.024, 0.016, 16).translated((-0.355, 0, 0.205))],
        "red": [cylinder(0.04, 0.02, 16).translated((0.2, 0, -0.088))],
        "metal": [align_z(make_propeller(0.14, 3, 0.6, 0.035), (-0.815, 0, 0), AHEAD)],
    }
    return make_stage(parts, COLORS, hull=[spheroid])


def pontoon(stations: int, points: int) -> Mesh:
    """Round-bilged, with a fine bow and a run that rises to the transom."""
    along = np.sin(np.linspace(-1, 1, stations) * 1.2)[:, None] / np.sin(1.2)
    bow, stern = np.maximum(along, 0), np.maximum(-along, 0)
    half = 0.16 * (1 - 0.97 * bow**2.6 - 0.18 * stern**2)
    keel, deck = -0.083 + 0.1 * bow**5 + 0.05 * stern**2.5, 0.15
    angle = np.linspace(0, np.pi, points)
    y, z = -half * np.cos(angle), deck + (keel - deck) * np.sin(angle).round(9)
    rings = np.stack(np.broadcast_arrays(0.5975 * along, y, z), axis=-1)
    ends = np.repeat(rings[[0, -1]].mean(axis=1, keepdims=True), points, axis=1)
    return loft(np.concatenate([ends[:1], rings, ends[1:]]))


def blueboat() -> Usd.Stage:
    side = (0, 0.2945, 0)
    keel = prism([(-0.44, -0.21), (-0.34, -0.21), (-0.14, -0.06), (-0.46, -0.04)], 0.016)
    letter = [*mirrored(box((0.26, 0.04, 0.002), (0, 0.08, 0.201))), box((0.04, 0.12, 0.002), (0, 0, 0.201))]
    parts = {
        "blue": mirrored(pontoon(21, 15).translated(side)),
        "black": [
            *mirrored(keel.transformed(transform(side, UPRIGHT))),
            *mirrored(align_z(capsule(0.022, 0.07, 12), (-0.445, 0.2945, -0.15), AHEAD)),
            *mirrored(align_z(make_propeller(0.112, 2, 0.5, 0.04), (-0.5, 0.2945, -0.15), AHEAD)),
            *mirrored(box((0.14, 0.17, 0.012), (-0.47, 0.2945, 0.155))),
            box((0.035, 0.175, 0.03), (0.51, 0, 0.225)),
        ],
        "metal": [
            *(tube([(x, -0.33, 0.165), (x, 0.33, 0.165)], 0.016, 10) for x in (-0.3, 0.3)),
            box((0.2, 0.08, 0.012), (0.42, 0, 0.204)),
            tube([(0.47, 0, 0.2), (0.47, 0, 0.28)], 0.012, 8),
            tube([(-0.52, 0.2945, 0.15), (-0.52, 0.2945, 0.23)], 0.006, 8),
        ],
        "deck": [box((0.72, 0.72, 0.018), (0, 0, 0.191))],
        "white": [*letter, cylinder(0.026, 0.016, 16).translated((-0.52, 0.2945, 0.235))],
    }
    hulls = mirrored(pontoon(9, 7).translated(side))
    solid = [*hulls, box((0.72, 0.72, 0.045), (0, 0, 0.1775))]
    return make_stage(merge_parts(parts, lidar((0.47, 0, 0.3))), COLORS, hull=hulls, collision=solid)


def quadcopter() -> Usd.Stage:
    hub = np.array([0.174, 0.174, 0.0])
    leg = tube([(0, 0.05, -0.02), (0, 0.132, -0.2195)], 0.007, 8)
    skid = tube([(-0.125, 0.132, -0.2195), (0.125, 0.132, -0.2195)], 0.0075, 8)
    motor = cylinder(0.017, 0.04, 16).translated(hub + np.array([0, 0, 0.03]))
    rotor = rotated(make_propeller(0.279, 2, 0.2, 0.028), (0, 0, -0.5), hub + np.array([0, 0, 0.06]))
    parts = {
        "black": [
            *(box((0.145, 0.145, 0.004), (0, 0, z)) for z in (-0.012, 0.024)),
            *mirrored(tube([(0.03, 0.03, 0.006), (0.19, 0.19, 0.006)], 0.009, 8), x=True),
            *mirrored(leg),
            *mirrored(skid),
            tube([(-0.06, 0, 0.024), (-0.06, 0, 0.135)], 0.003, 6),
            box((0.025, 0.03, 0.045), (0.07, 0, -0.04)),
        ],
        "red": mirrored(motor),
        "metal": [each.transformed(transform(scale=(-1, 1, 1))) for each in mirrored(motor)],
        "white": [*mirrored(rotor, x=True), cylinder(0.025, 0.012, 16).translated((-0.06, 0, 0.14))],
        "blue": [box((0.135, 0.048, 0.042), (-0.015, 0, -0.037))],
        "grey": [box((0.08, 0.06, 0.05), (0.02, 0, 0.05))],
    }
    tips = join(mirrored(cylinder(0.14, 0.04, 8).translated(hub + np.array([0, 0, 0.05])), x=True)).points
    feet = box((0.25, 0.279, 0.03), (0, 0, -0.212)).points
    outline = convex_hull(np.concatenate([tips, feet]))
    assert outline is not None
    return make_stage(merge_parts(parts, lidar((0.02, 0, 0.1))), COLORS, collision=[outline])


def rover() -> Usd.Stage:
    hub, axle = np.array([0.131, 0.1878, 0.0345]), (0, 1, 0)
    tyre = revolve([(0, -0.016), (0.06, -0.016), (0.085, -0.022), (0.094, -0.016)], 24)
    tyre = join([tyre, tyre.transformed(transform(scale=(1, 1, -1))), cylinder(0.094, 0.032, 24)])
    lugs = [rotated(box((0.008, 0.014, 0.04), (0.094, 0, 0)), (0, 0, n * np.pi / 9)) for n in range(18)]
    outline = [(-0.16, 0), (0.16, 0), (0.21, 0.06), (0.21, 0.14), (-0.21, 0.14), (-0.21, 0.06)]
    lid = [(-0.254, 0.125), (-0.21, 0.14), (0.21, 0.14), (0.254, 0.125), (0.2, 0.184), (-0.2, 0.184)]

    def across(shape: Any, width: float) -> Mesh:
        return prism(shape, width).transformed(transform(rotation=UPRIGHT))

    parts = {
        "grey": [across(outline, 0.31), tube([(0.05, 0, 0.184), (0.05, 0, 0.29)], 0.015, 10)],
        "green": [across(lid, 0.43)],
        "black": [
            *mirrored(align_z(join([tyre, *lugs]), hub, axle), x=True),
            box((0.34, 0.26, 0.004), (0, 0, 0.186)),
            box((0.03, 0.09, 0.025), (0.215, 0, 0.165)),
        ],
        "metal": mirrored(align_z(cylinder(0.05, 0.038, 16), hub, axle), x=True),
        "white": [cylinder(0.026, 0.016, 16).translated((-0.17, 0.11, 0.196))],
    }
    # The wheels are left out, so that rolling is no contact. The ends rise, as they must to meet a slope.
    solid = [(-0.17, 0), (0.17, 0), (0.254, 0.05), (0.254, 0.184), (-0.254, 0.184), (-0.254, 0.05)]
    return make_stage(merge_parts(parts, lidar((0.05, 0, 0.31))), COLORS, collision=[across(solid, 0.43)])


def fleet_models() -> dict[str, Usd.Stage]:
    return {make.__name__: make() for make in (remus100, blueboat, quadcopter, rover)}
