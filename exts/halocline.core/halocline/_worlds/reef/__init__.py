"""Procedural coral island, and the scattering of reef life on any other bed."""

from halocline._worlds.reef.island import build_island
from halocline._worlds.reef.scatter import populate

__all__ = ["build_island", "populate"]
