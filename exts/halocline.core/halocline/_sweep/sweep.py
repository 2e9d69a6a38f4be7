"""Seed sweep (Monte Carlo runs) of one scenario: the request, its validation, and the run of one seed."""

import gc
import shlex
from dataclasses import dataclass
from typing import Any

import numpy as np

from halocline._device import get_device
from halocline._errors import HaloclineError, InputError
from halocline._runner.run import Run
from halocline._runner.summary import summarise
from halocline._sim.scenario_loader import load_scenario
from halocline._sim.simulation import Simulation
from halocline._spec.overrides import parse_override
from halocline._spec.scenario import Scenario
from halocline._sweep.results import CRASH, SeedResult

_EXTERNAL_PILOTS = {"ros": "a ROS bridge", "ardupilot": "the ArduPilot bridge", "teleop": "someone at the controls"}


@dataclass(frozen=True)
class SeedSweep:
    scenario: str
    settings: tuple[str, ...] = ()
    duration: float | None = None
    device: str = "cpu"

    def check(self, scenario: Scenario) -> list[str]:
        """Validate the sweep, refusing what would never end or could only fail. Returns warnings."""
        if any(parse_override(setting)[0] == ["seed"] for setting in self.settings):
            raise InputError("--set seed: does nothing in a sweep, whose seeds come from --seeds.")
        if not scenario.tasks and self.duration is None:
            raise InputError(f"{self.scenario}: has no task, so its runs would never end. Add tasks, or --duration.")
        warnings = [] if scenario.tasks else ["There is no task to score, so a seed fails only if it diverges."]
        busy = {scenario.vehicle_for(task) for task in scenario.tasks}
        for vehicle in scenario.vehicles:
            name, needs = vehicle.name, _EXTERNAL_PILOTS.get(vehicle.pilot)
            if needs and name in busy:
                raise InputError(
                    f'{self.scenario}: "{name}" has tasks, and its pilot needs {needs}, which a sweep does not have. '
                    f"To have the built-in pilot fly it, add: --set vehicles.{name}.pilot=mission"
                )
            if needs:
                warnings.append(f'Nothing flies "{name}": its pilot needs {needs}, which a sweep does not have.')
            elif name in busy and vehicle.pilot == "none":
                warnings.append(f'Nothing flies "{name}", which has tasks. To have it flown, give it pilot: mission.')
        return warnings

    def replay_command(self, seed: int) -> str:
        """The POSIX shell command that replays a seed, from the folder that the sweep was started in."""
        scenario = f"./{self.scenario}" if self.scenario.startswith("-") else self.scenario
        words = ["halocline", "run", scenario, "--seed", str(seed)]
        words += [] if self.duration is None else ["--duration", repr(self.duration).removesuffix(".0")]
        words += [word for setting in self.settings for word in ("--set", setting)]
        return shlex.join(words + ([] if self.device == "cpu" else ["--device", self.device]))

    def run_seed(self, seed: int) -> SeedResult:
        """Run one seed as `halocline run` does, but with nothing recorded."""
        device = get_device(self.device)
        # The last seed's simulation is full of reference cycles, and holds a world.
        gc.collect()
        try:
            run = Run(Simulation(load_scenario(self.scenario, seed, self.settings), 1, device), self.duration)
            # The rooms' snapshots are only for a report.
            run.referee.tours.clear()
            run.warm_up()
            run.play(None)
            return result_from_summary(summarise(run, self.scenario, np.zeros(3), []))
        except HaloclineError as error:
            return crash_result(seed, str(error))
        except Exception as error:
            return crash_result(seed, f"{type(error).__name__}: {error}")


def result_from_summary(summary: dict[str, Any]) -> SeedResult:
    # A divergence is noticed at the end of a group of steps, and a recorded run groups them otherwise.
    whole = summary["stopped_by"] != "divergence"
    return SeedResult(
        summary["seed"],
        summary["success"],
        summary["stopped_by"],
        tuple(summary["faults"]),
        float(summary["score"]),
        summary["sim_time"] if whole else None,
        summary["collisions"],
        summary["energy_wh"] if whole else None,
        tuple(task["done_at"] for task in summary["tasks"]),
    )


def crash_result(seed: int, cause: str) -> SeedResult:
    return SeedResult(seed, False, CRASH, (" ".join(cause.split()).rstrip(". :"),))
