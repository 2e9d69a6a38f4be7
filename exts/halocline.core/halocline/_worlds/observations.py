"""Observations as pinned markers."""

from collections.abc import Callable
from typing import Any

from halocline._frames import Array
from halocline._spec.scenario import Scenario
from halocline._spec.schema import Place


def add_observations(stage: Any, scenario: Scenario, bed: Callable[[Array], Array], place: Place) -> None:
    pass
