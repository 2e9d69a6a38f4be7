"""From a vehicle's settings to a body whose meshes have been checked."""

import logging
from collections.abc import Iterator

import numpy as np

from halocline._dynamics.body import Body
from halocline._geometry.mesh import Mesh, join
from halocline._geometry.repair import close_hull
from halocline._spec.scenario import Scenario, VehicleSpec
from halocline._stage.meshfiles import load_shape

_LOG = logging.getLogger("halocline")
_AIR_DENSITY = 1.2


def make_body(vehicle: VehicleSpec, scenario: Scenario) -> Body:
    def closed(kind: str) -> tuple[Mesh, list[str]]:
        mesh = join(load_shape(getattr(vehicle.model, kind)).parts)
        return close_hull(mesh, f'the {kind} of vehicle "{vehicle.name}"')

    hull, repairs = closed("hull")
    body = Body(vehicle.model, hull, closed("collision")[0] if vehicle.model.collision else hull, scenario.water)
    for note in (*repairs, *_doubts(body)):
        _LOG.warning('the hull of vehicle "%s": %s', vehicle.name, note)
    return body


def _doubts(body: Body) -> Iterator[str]:
    """What is possible, but more likely a slip of units."""
    low, high = body.hull.bounds
    if not 0.2 < body.solidity < 5.0:
        yield f"It holds {body.volume / body.solidity:.3g} m^3, but volume says {body.volume:.3g}, and that counts."
    elif body.model.mass < _AIR_DENSITY * body.volume:
        yield f"At {body.hull.size:.4g} m across it is lighter than air. If it was drawn in another unit, set units."
    if np.maximum(low - body.center_of_mass, body.center_of_mass - high).max() > body.hull.size:
        yield f"It is {body.hull.size:.3g} m across, and center_of_mass lies further than that outside it."


def visual_mesh(vehicle: VehicleSpec) -> Mesh:
    return join(load_shape(vehicle.model.visual or vehicle.model.hull).parts)
