"""The start screen's scenario menu, and validation of the user's selection."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from halocline._autonomy.types import Medium
from halocline._dynamics.builder import with_blocks
from halocline._errors import InputError
from halocline._resources import built_in
from halocline._runner.mission_config import medium_of
from halocline._sim.bodies import bare_body
from halocline._sim.scenario_loader import Prepared, prepare
from halocline._spec.environment import WaterSpec
from halocline._spec.files import read_document
from halocline._spec.schema import Place
from halocline._spec.tasks import RulesSpec
from halocline._spec.vehicle import VehicleModel, read_model

USUAL_MODEL = "bluerov2-heavy"
"""The vehicle model for a scenario that has none."""
LONGEST = 1e6
"""Maximum mission time [s]."""


@dataclass(frozen=True)
class Recipe:
    """Picklable arguments from which another process can load the same simulation."""

    source: str
    seed: int | None
    settings: tuple[str, ...]

    def prepare(self) -> Prepared:
        return prepare(self.source, self.seed, self.settings)

    def changed(self, *settings: str) -> "Recipe":
        return replace(self, settings=(*self.settings, *settings))


@dataclass(frozen=True)
class Offer:
    recipe: Recipe
    description: str
    vehicle: int | None
    """Index in the scenario of the vehicle that the operator controls."""
    model: str | None
    models: list[str]
    """The vehicle models that could replace it."""
    time_limit: float | None
    """None where there is no task [s]."""

    @property
    def name(self) -> str:
        return Path(self.recipe.source).stem

    def shown(self) -> dict[str, Any]:
        keys = ("name", "description", "model", "models", "time_limit")
        return {key: getattr(self, key) for key in keys}


@dataclass(frozen=True)
class Choice:
    offer: Offer
    recipe: Recipe
    duration: float | None
    join: str | None


def _medium(model: VehicleModel) -> Medium:
    return medium_of(with_blocks(bare_body(model, WaterSpec(), "the vehicle")[0]))


@cache
def _media() -> dict[str, Medium]:
    return {name: _medium(read_model(name, Place(name))) for name in built_in("vehicles")}


def _alike(medium: Medium | None) -> list[str]:
    return [name for name, each in _media().items() if each == (medium or each)]


def _flown(pilots: Sequence[str]) -> int | None:
    """Index of the first teleoperated vehicle, or else the first with the mission pilot, or else the first."""
    return next((pilots.index(pilot) for pilot in ("teleop", "mission", *pilots) if pilot in pilots), None)


def offers_for(given: Recipe, prepared: Prepared) -> list[Offer]:
    """Menu entries: the requested scenario, then the built-in ones. Only the first has the user's `--set`."""
    scenario = prepared.scenario
    index = _flown([each.pilot for each in scenario.vehicles])
    models = _alike(None if index is None else _medium(scenario.vehicles[index].model))
    limit = scenario.rules.time_limit if scenario.tasks else None
    offers = [Offer(given, scenario.description, index, None if index is not None else USUAL_MODEL, models, limit)]
    for name, path in built_in("scenarios").items():
        document = read_document(path)[0]
        vehicles = document.get("vehicles", [])
        index = _flown([each.get("pilot", "none") for each in vehicles])
        model = USUAL_MODEL if index is None else vehicles[index]["model"]
        known = isinstance(model, str) and model in _media()
        if name == given.source.lower():
            if known and not any(each.lower().startswith("vehicles") for each in given.settings):
                offers[0] = replace(offers[0], model=model)
            continue
        limit = document.get("rules", {}).get("time_limit", RulesSpec().time_limit) if document.get("tasks") else None
        models = _alike(_media()[model]) if known else []
        recipe = Recipe(name, given.seed, ())
        offers.append(Offer(recipe, document["description"], index, model if known else None, models, limit))
    return offers


def read_choice(order: dict[str, Any], offers: Sequence[Offer]) -> Choice:
    """Validate a client's selection. It picks from the lists, and so cannot name a file."""
    number, model, seconds, join = (order.get(key) for key in ("scenario", "model", "seconds", "join"))
    if type(number) is not int or not 0 <= number < len(offers):
        raise InputError("Choose a scenario from the list.")
    offer = offers[number]
    if model not in (None, offer.model, *offer.models):
        raise InputError("Choose a vehicle from the list.")
    if seconds is not None and not (type(seconds) in (int, float) and 1 <= seconds <= LONGEST):
        raise InputError(f"The mission time must be from 1 second to {math.floor(LONGEST / 60):,} minutes.")
    if join is not None and not isinstance(join, str):
        raise InputError("The rosbridge address must be text.")
    recipe = offer.recipe
    if offer.vehicle is None:
        recipe = recipe.changed(f"vehicles=[{{name: vehicle, model: {model or USUAL_MODEL}}}]")
    elif model not in (None, offer.model):
        recipe = recipe.changed(f"vehicles.{offer.vehicle}.model={model}")
    if offer.time_limit is not None and seconds not in (None, offer.time_limit):
        recipe = recipe.changed(f"rules.time_limit={seconds:.3f}")
    return Choice(offer, recipe, seconds if offer.time_limit is None else None, (join or "").strip() or None)
