"""Dataset scenes: the scenario's world as one seed builds it, with its own objects and fish."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from halocline._datasets.categories import class_of
from halocline._datasets.free_space import EVERYWHERE, Ball, Space
from halocline._datasets.scattering import scatter
from halocline._datasets.settings import SPLITS, Settings
from halocline._datasets.splits import stream
from halocline._datasets.targets import Targets
from halocline._errors import InputError
from halocline._raycast.animated import Poses
from halocline._sim.scenario_loader import prepare
from halocline._sim.simulation import Simulation, SimulationCore, core_of

_ATTEMPTS = 3


@dataclass(frozen=True)
class Source:
    """The inputs that determine a dataset's scenes."""

    scenario: str
    changes: tuple[str, ...]
    """The scenario's `--set` overrides."""
    settings: Settings
    seed: int


class Scene:
    """One seeded world of a dataset. `ground` is the area that belongs to its split."""

    def __init__(
        self, source: Source, split: str, number: int, device: Any, ground: tuple[float, ...] = EVERYWHERE
    ) -> None:
        self.name, self.settings, self.ground = f"{split}-{number}", source.settings, ground
        changes = [*_drawn_changes(source.settings, stream(source.seed, self.name, "keys")), *source.changes]
        # No two scenes of a dataset have the same seed.
        seed = int(stream(source.seed, "worlds").integers(2**30)) + len(SPLITS) * number + SPLITS.index(split)
        self.sim = _built(source.scenario, seed, changes, device)
        self.seed: int = self.core.scenario.seed
        self._survey()
        objects = self.settings.objects
        self.has_added = objects.is_wanted or (objects.count is None and not len(self.targets.fixed))
        if self.has_added:
            prepared = self.core.loaded
            scatter(prepared.stage, self.space, objects, stream(self.seed, "objects"))
            self.sim = Simulation(prepared, 1, device)
            self._survey()
        if not len(self.space.spots):
            medium = "water" if self.space.is_wet else "air"
            where = " on that split's ground" if ground != EVERYWHERE else ""
            raise InputError(
                f"{source.scenario}: scene {self.name} has no room for a camera in the {medium}{where}. "
                "Check the settings view.medium, view.area, view.start and view.clearance."
            )
        self._tick = 0
        self.motions = self.core.snapshot()
        # Textures are read now, so that one which is damaged is reported with the scene.
        self.surfaces = self.core.context.lighting.surfaces

    @property
    def core(self) -> SimulationCore:
        return core_of(self.sim)

    def _survey(self) -> None:
        core, random, classes = self.core, stream(self.seed, "space"), self.settings.labels.classes
        vehicles = [
            Ball(vehicle.position[0], float(np.linalg.norm(body.mesh.points, axis=1).max()))
            for vehicle, body in zip(core.vehicles, core.vehicle_solids.values(), strict=True)
        ]
        self.space = Space(core.scene, core.context.water.spec, vehicles, self.settings.view, self.ground, random)
        self.targets = Targets(self.sim, self.space, lambda label: class_of(label, classes) is not None, random)

    def animals_at(self, time: float) -> Poses | None:
        """The animals' poses at this time since the scene's start. The vehicles stay where they are."""
        if (life := self.core.life) is None:
            return None
        tick = round(time / self.sim.dt)
        if tick < self._tick:
            life.restart()
        self._tick = tick
        while life.due <= tick:
            life.beat(int(life.due))
        return life.at(tick)()


def _drawn_changes(settings: Settings, random: np.random.Generator) -> list[str]:
    changes = [
        f"{key}={json.dumps(round(random.uniform(*how.between), 6)) if how.between else random.choice(how.choices)}"
        for key, how in settings.scenario
    ]
    if settings.fish.abundance:
        changes.append(f"life.abundance={random.uniform(*settings.fish.abundance):.4f}")
    for name, (least, most) in settings.fish.counts:
        changes.append(f"life.fish.{name}={random.integers(int(least), int(most), endpoint=True)}")
    return changes


def _built(scenario: str, seed: int, changes: Sequence[str], device: Any) -> Simulation:
    """Retry with another seed if one fails, as when it raises the bed over a vehicle."""
    errors = []
    for attempt in range(_ATTEMPTS):
        try:
            return Simulation(prepare(scenario, seed + (attempt << 32), changes), 1, device)
        except InputError as error:
            errors.append(str(error))
    raise InputError(errors[0])
