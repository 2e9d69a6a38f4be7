"""Fish and other swimmers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LifeSpec:
    pass
