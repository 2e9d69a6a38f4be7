"""The island's shape, and what grows on it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReefSpec:
    pass
