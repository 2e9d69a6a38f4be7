"""A prepared stage, for Isaac Sim and other viewers."""

from halocline._sim.bodies import make_body
from halocline._sim.prepare import Prepared
from halocline._stage.looks import dress
from halocline._stage.normals import add_normals
from halocline._stage.physics import add_physics
from halocline._stage.solids import read_solids


def complete(prepared: Prepared) -> None:
    """Add what only they need: bodies, colliders, cameras, lights and normals."""
    stage, scenario = prepared.stage, prepared.scenario
    # A stage that could not be run is not worth writing.
    read_solids(stage.GetPseudoRoot(), prepared.source)
    for vehicle in scenario.vehicles:
        make_body(vehicle, scenario)
    add_physics(stage, scenario)
    dress(stage, scenario)
    add_normals(stage)
