"""Export of a loaded scenario's stage for Isaac Sim and other USD viewers."""

from halocline._device import get_device
from halocline._sim.bodies import make_body
from halocline._sim.engine import check_precision
from halocline._sim.scenario_loader import Prepared
from halocline._sim.simulation import Simulation, core_of
from halocline._usd.life import Instancer, find_instancers
from halocline._usd.materials import add_normals
from halocline._usd.physics import add_physics
from halocline._usd.prims import top_of
from halocline._usd.read_geometry import read_solids
from halocline._usd.rtx_assets import dress
from halocline._usd.scenario import remove_prims


def complete(prepared: Prepared) -> None:
    """Add what only other tools need: bodies, colliders, cameras, lights, normals, and the animals' initial poses."""
    stage, scenario = prepared.stage, prepared.scenario
    # A stage that could not be run is not worth writing.
    if scenario.life.is_empty:
        solids = read_solids(stage.GetPseudoRoot(), prepared.source)
        check_precision(scenario, [make_body(vehicle, scenario) for vehicle in scenario.vehicles], solids)
    else:
        core = core_of(Simulation(prepared, 1, get_device("cpu")))
        assert core.life is not None
        remove_prims(stage, iter(find_instancers(stage)))
        Instancer(top_of(stage), "animals", core.life.troupe, core.scene.origin).show(core.life.poses)
    add_physics(stage, scenario)
    dress(stage, scenario)
    add_normals(stage)
