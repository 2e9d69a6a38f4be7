"""The lamps of vehicles and of rooms."""

import warp as wp

from halocline._geometry.extremes import most
from halocline._ocean.optics import Optics, transmittance

IN_A_ROOM = 1 << 20
"""The `body` of a lamp that is fixed in a room."""


@wp.struct
class Lamp:
    position: wp.vec3
    axis: wp.vec3
    intensity: float
    """On the axis [cd]."""
    sharpness: float
    body: int
    """The one that carries it, and that it shines through."""


@wp.struct
class Beam:
    """A lamp's light where it reaches a point."""

    light: wp.vec3
    """On a surface that faces the lamp [lx]."""
    toward: wp.vec3
    distance: float


@wp.func
def beam_at(optics: Optics, lamp: Lamp, p: wp.vec3, wet: bool) -> Beam:
    beam = Beam()
    beam.distance = most(wp.length(lamp.position - p), 0.02)
    nearness = 1.0 / beam.distance
    beam.toward = (lamp.position - p) * nearness
    ahead = -wp.dot(beam.toward, lamp.axis)
    if ahead > 0.0 and lamp.intensity > 0.0:
        strength = lamp.intensity * wp.pow(ahead, lamp.sharpness) * nearness * nearness
        beam.light = transmittance(optics, wp.where(wet, beam.distance, 0.0)) * strength
    return beam


@wp.func
def on_speck(optics: Optics, lamps: wp.array2d(dtype=Lamp), env: int, p: wp.vec3) -> wp.vec3:
    """The mean illuminance on the lit side of something small and round, with no shadows."""
    light = wp.vec3()
    for index in range(lamps.shape[1]):
        light += 0.5 * beam_at(optics, lamps[env, index], p, True).light
    return light
