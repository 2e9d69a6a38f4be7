"""Where a vehicle is at home, which decides what is worth telling of it."""

from typing import Literal

from halocline._dynamics.body import Body

Domain = Literal["underwater", "surface", "air", "ground"]
_RESERVE_BUOYANCY = 0.2
"""With more than this share of its volume out of the water, a hull is not meant to dive."""


def domain_of(body: Body) -> Domain:
    if body.model.rotors:
        return "air"
    if body.model.wheels:
        return "ground"
    return "surface" if body.resting_volume < (1.0 - _RESERVE_BUOYANCY) * body.volume else "underwater"
