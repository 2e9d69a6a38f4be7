"""Our own models of the BlueROV2 frames."""

import numpy as np
from pxr import Usd

from halocline._frames import matrix_from_rpy, transform
from halocline._maintenance.modelling import align_z, make_stage, mirrored
from halocline._mesh.mesh import Mesh, join
from halocline._mesh.primitives import box, capsule, cylinder, prism, revolve, tube
from halocline._spec.schema import ConfigPath
from halocline._spec.vehicle import read_model

COLORS = {
    "frame": (0.022, 0.023, 0.026),
    "fairings": (0.015, 0.27, 0.72),
    "ducts": (0.04, 0.042, 0.048),
    "propellers": (0.03, 0.2, 0.6),
    "enclosures": (0.42, 0.5, 0.55),
    "caps": (0.06, 0.065, 0.075),
    "lenses": (0.9, 0.9, 0.82),
    "tether": (0.85, 0.62, 0.02),
}
SIDE = 0.163


def side_panels() -> list[Mesh]:
    """A plate with two windows, as its top rail, bottom rail, end post and middle post."""
    outlines = [
        [(0, 0.045), (0.2, 0.045), (0.228, 0.03), (0.215, 0.07), (0.18, 0.088), (0, 0.088)],
        [(0, -0.165), (0.19, -0.165), (0.22, -0.15), (0.228, -0.12), (0.2, -0.13), (0, -0.13)],
        [
            (0.175, -0.13),
            (0.2, -0.13),
            (0.228, -0.12),
            (0.228, 0.03),
            (0.2, 0.045),
            (0.165, 0.045),
            (0.198, 0.015),
            (0.198, -0.105),
        ],
        [(0, -0.13), (0.06, -0.13), (0.022, -0.09), (0.022, 0.005), (0.06, 0.045), (0, 0.045)],
    ]
    upright = transform((0, SIDE, 0), matrix_from_rpy((np.pi / 2, 0, 0)))
    return [part for outline in outlines for part in mirrored(prism(outline, 0.012).transformed(upright), x=True)]


def fairings() -> list[Mesh]:
    """The four foam blocks, rounded at the nose."""
    profile = [(0.056, 0.0), (0.2, 0.0), (0.214, 0.018), (0.212, 0.045), (0.195, 0.072), (0.16, 0.087), (0.056, 0.089)]
    block = prism(profile, 0.094).transformed(transform((0, 0.109, 0), matrix_from_rpy((np.pi / 2, 0, 0))))
    return mirrored(block, x=True)


def thruster() -> dict[str, Mesh]:
    duct = revolve([(0.04, -0.026), (0.044, -0.028), (0.05, 0.012), (0.047, 0.026), (0.041, 0.018), (0.04, -0.026)], 20)
    motor = revolve([(0, -0.05), (0.012, -0.04), (0.019, -0.018), (0.019, 0.03), (0.011, 0.055), (0, 0.063)], 10)
    turns = [transform(rotation=matrix_from_rpy((0, 0, n * 2 * np.pi / 3))) for n in range(3)]
    blade = box((0.024, 0.026, 0.002)).transformed(transform((0.026, 0, -0.008), matrix_from_rpy((0.5, 0, 0))))
    struts = [box((0.026, 0.003, 0.012), (0.03, 0, 0.018)).transformed(turn) for turn in turns]
    return {"ducts": join([duct, motor, *struts]), "propellers": join([blade.transformed(turn) for turn in turns])}


def visual(name: str) -> dict[str, list[Mesh]]:
    model, ahead = read_model(name, ConfigPath(name)), (1, 0, 0)
    parts: dict[str, list[Mesh]] = {key: [] for key in COLORS}
    parts["frame"] += [*side_panels(), box((0.27, 2 * SIDE, 0.01), (0, 0, -0.158))]
    parts["frame"] += [box((0.11, 2 * SIDE, 0.012), (x, 0, -0.026)) for x in (-0.125, 0.125)]
    parts["fairings"] += fairings()
    parts["enclosures"] += [align_z(capsule(0.055, 0.26, 24), (0.03, 0, 0.032), ahead)]
    parts["enclosures"] += [align_z(cylinder(0.044, 0.28, 20), (0, 0, -0.108), ahead)]
    parts["caps"] += [
        align_z(cylinder(0.058, length, 24), (x, 0, 0.032), ahead) for x, length in ((0.15, 0.022), (-0.135, 0.07))
    ]
    parts["caps"] += [align_z(cylinder(0.046, 0.016, 20), (x, 0, -0.108), ahead) for x in (-0.145, 0.145)]
    parts["caps"] += [
        align_z(cylinder(0.017, 0.02, 12), (0.208, 0, 0.032), ahead),
        cylinder(0.014, 0.07, 10).translated((-0.19, 0, 0.09)),
    ]
    parts["tether"] += [
        tube([(-0.17, 0.02, 0.02), (-0.2, 0.03, 0.02), (-0.222, 0.035, 0.04), (-0.226, 0.035, 0.085)], 0.004, 6)
    ]
    for lamp in model.lamps:
        axis = matrix_from_rpy(np.radians(lamp.rpy_deg))[:, 0]
        parts["caps"].append(align_z(cylinder(0.019, 0.06, 12), lamp.position - 0.045 * axis, axis))
        parts["lenses"].append(align_z(cylinder(0.015, 0.004, 12), lamp.position - 0.014 * axis, axis))
    for spec in model.thrusters:
        upward = spec.axis if spec.axis[2] == 0 else (0, 0, 1)
        for key, mesh in thruster().items():
            parts[key].append(align_z(mesh, spec.position, upward))
    if len(model.thrusters) == 8:
        guard = [
            (0.2, SIDE, 0.0),
            (0.2, 0.235, 0.0),
            (0.185, 0.268, 0.0),
            (0.15, 0.281, 0.0),
            (0.07, 0.281, 0.0),
            (0.0, 0.281, 0.0),
        ]
        parts["frame"] += mirrored(tube(guard, 0.0065, 6), x=True) + mirrored(box((0.05, 0.118, 0.01), (0, 0.222, 0)))
    return parts


def bluerov2(name: str, width: float) -> Usd.Stage:
    # An open frame displaces little but its foam and enclosures. The vehicle file trims these to the published figures.
    tubes = [align_z(cylinder(radius, 0.34, 8), (0, 0, z), (1, 0, 0)) for radius, z in ((0.06, 0.032), (0.052, -0.108))]
    foam = mirrored(box((0.16, 0.1, 0.095), (0.135, 0.112, 0.042)), x=True)
    outline = [box((0.457, 0.338, 0.254), (0, 0, -0.038))] + ([box((0.41, width, 0.1))] if width > 0.338 else [])
    return make_stage(visual(name), COLORS, hull=tubes + foam, collision=outline)


def rov_models() -> dict[str, Usd.Stage]:
    return {name: bluerov2(name, width) for name, width in (("bluerov2-heavy", 0.575), ("bluerov2", 0.338))}
