"""The way in from Python."""

from typing import Annotated

from halocline._device import get_device
from halocline._sim.prepare import Source, prepare
from halocline._sim.simulation import Simulation
from halocline._spec.schema import Place, Within, parse

MAX_ENVS = 1_000_000


def load(scenario: Source, num_envs: int = 1, device: str = "cpu", seed: int | None = None) -> Simulation:
    """Build a simulation from a built-in name, a YAML or USD file, or a dict with a YAML file's keys.

    `seed` replaces the scenario's own. Pilots and tasks are left to `halocline run`: here you are the pilot.
    """
    num_envs = parse(Annotated[int, Within(1, MAX_ENVS)], num_envs, Place("load") / "num_envs")
    found = get_device(device)
    return Simulation(prepare(scenario, seed), num_envs, found)
