"""A sweep (Monte Carlo runs) of one scenario over seeds and settings: the request, its validation, and one run."""

import gc
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from halocline._autonomy.pilot import PilotFactory, describe_exception
from halocline._device import get_device
from halocline._errors import HaloclineError, InputError
from halocline._runner.metrics import METRICS
from halocline._runner.pilot_loading import load_pilots, pilot_file
from halocline._runner.run import Run
from halocline._runner.summary import summarise
from halocline._sim.scenario_loader import LoadedScenario, load_scenario
from halocline._sim.simulation import Simulation
from halocline._spec.overrides import parse_override
from halocline._spec.scenario import Scenario
from halocline._sweep.grid import Case, Combination, key_steps
from halocline._sweep.pilot_files import fresh_user_modules
from halocline._sweep.results import CRASH, SeedResult

_EXTERNAL_PILOTS = {"ros": "a ROS bridge", "ardupilot": "the ArduPilot bridge", "teleop": "someone at the controls"}
_VEHICLE_KEYS = dict.fromkeys(["domain", "pilot", "tasks", "tasks_done", *(each.keys[0] for each in METRICS)])


@dataclass(frozen=True)
class Sweep:
    scenario: str
    settings: tuple[str, ...] = ()
    duration: float | None = None
    device: str = "cpu"
    keys: tuple[str, ...] = ()
    """Those that are varied."""
    pilots: Mapping[str, str] = field(default_factory=dict)
    """By vehicle, as --pilot gave them."""

    def varied(self, values: Combination) -> list[str]:
        """A combination as KEY=VALUE settings."""
        return [f"{key}={text}" for key, text in zip(self.keys, values, strict=True)]

    def load(self, case: Case) -> LoadedScenario:
        return load_scenario(self.scenario, case.seed, [*self.settings, *self.varied(case.values)])

    def check(self, scenario: Scenario, pilots: Mapping[str, PilotFactory | None]) -> list[str]:
        """Validate one combination, refusing what would never end or could only fail. Returns warnings."""
        if any(parse_override(setting)[0] == ["seed"] for setting in self.settings):
            raise InputError("--set seed: does nothing in a sweep, whose seeds come from --seeds.")
        if not scenario.tasks and self.duration is None:
            raise InputError(f"{self.scenario}: has no task, so its runs would never end. Add tasks, or --duration.")
        warnings = (
            []
            if scenario.tasks
            else ["There is no task to score, so a run fails only if it diverges or its pilot fails."]
        )
        busy = {scenario.vehicle_for(task) for task in scenario.tasks}
        for index, vehicle in enumerate(scenario.vehicles):
            name, pilot = vehicle.name, vehicle.pilot
            if name in pilots:
                pilot = "none" if (given := pilots[name]) is None else given.name
                for key in self.keys:
                    if key_steps(key) in (["vehicles", each, "pilot"] for each in (name.lower(), str(index))):
                        raise InputError(f"--vary {key}: does nothing, since --pilot gives {name} its pilot.")
            if (needs := _EXTERNAL_PILOTS.get(pilot)) and name in busy:
                raise InputError(
                    f'{self.scenario}: "{name}" has tasks, and its pilot needs {needs}, which a sweep does not have. '
                    f"Give it your own with --pilot or, for the built-in one, add: --set vehicles.{name}.pilot=mission"
                )
            if needs:
                warnings.append(f'Nothing flies "{name}": its pilot needs {needs}, which a sweep does not have.')
            elif name in busy and pilot == "none":
                warnings.append(f'Nothing flies "{name}", which has tasks. Give it pilot: mission, or use --pilot.')
        return warnings

    def replay_command(self, case: Case) -> str:
        """The POSIX shell command that replays a run, from the folder that the sweep was started in."""
        scenario = f"./{self.scenario}" if self.scenario.startswith("-") else self.scenario
        words = ["halocline", "run", scenario, "--seed", str(case.seed)]
        words += [] if self.duration is None else ["--duration", repr(self.duration).removesuffix(".0")]
        words += [word for setting in (*self.settings, *self.varied(case.values)) for word in ("--set", setting)]
        words += [word for name, source in self.pilots.items() for word in ("--pilot", f"{name}={source}")]
        return shlex.join(words + ([] if self.device == "cpu" else ["--device", self.device]))

    def for_workers(self) -> "Sweep":
        """The same, with each pilot's file by the absolute path under which a node has its copy."""

        def absolute(source: str) -> str:
            return source if (path := pilot_file(source)) is None else f"{path.resolve()}:{source.rpartition(':')[2]}"

        return replace(self, pilots={name: absolute(source) for name, source in self.pilots.items()})

    def run_case(self, case: Case) -> SeedResult:
        """Do one run as `halocline run` does, but with nothing recorded."""
        device = get_device(self.device)
        free_last_run()
        try:
            sim = Simulation(self.load(case), 1, device)
            with fresh_user_modules():
                run = Run(sim, self.duration, pilots=load_pilots(self.pilots, sim.vehicles))
                # The rooms' snapshots are only for a report.
                run.referee.tours.clear()
                run.play(None)
                return result_from_summary(summarise(run, self.scenario, np.zeros(3), []))
        except HaloclineError as error:
            return crash_result(case, str(error))
        except Exception as error:
            return crash_result(case, describe_exception(error)[0])


def free_last_run() -> None:
    """Collect the last run's simulation, which is full of reference cycles and holds a world."""
    gc.collect()
    if not gc.get_freeze_count():
        # What the imports made stays for good, and scanning it would take longer than a short run.
        gc.freeze()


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
        {name: {key: entry[key] for key in _VEHICLE_KEYS} for name, entry in summary["vehicles"].items() if whole},
    )


def crash_result(case: Case, cause: str) -> SeedResult:
    return SeedResult(case.seed, False, CRASH, (" ".join(cause.split()).rstrip(". :"),))
