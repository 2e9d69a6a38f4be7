"""A prepared stage, for Isaac Sim and other viewers."""

from halocline._device import get_device
from halocline._sim.bodies import make_body
from halocline._sim.engine import check_precision
from halocline._sim.prepare import Prepared
from halocline._sim.simulation import Simulation
from halocline._stage.fixtures import top_of
from halocline._stage.life_instancer import Instancer, find_instancers
from halocline._stage.looks import dress
from halocline._stage.normals import add_normals
from halocline._stage.physics import add_physics
from halocline._stage.scenarios import remove_prims
from halocline._stage.solids import read_solids


def complete(prepared: Prepared) -> None:
    """Add what only they need: bodies, colliders, cameras, lights, normals, and the animals as they start."""
    stage, scenario = prepared.stage, prepared.scenario
    # A stage that could not be run is not worth writing.
    if scenario.life.is_empty:
        solids = read_solids(stage.GetPseudoRoot(), prepared.source)
        check_precision(scenario, [make_body(vehicle, scenario) for vehicle in scenario.vehicles], solids)
    else:
        sim = Simulation(prepared, 1, get_device("cpu"))
        assert sim._life is not None
        remove_prims(stage, iter(find_instancers(stage)))
        Instancer(top_of(stage), "animals", sim._life.troupe, sim._scene.origin).show(sim._life.poses)
    add_physics(stage, scenario)
    dress(stage, scenario)
    add_normals(stage)
