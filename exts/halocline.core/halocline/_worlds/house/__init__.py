"""Procedural interiors: eight furnished rooms on a grid of 3 by 3 cells."""

from halocline._worlds.house.generator import WIDTH, build_house

__all__ = ["WIDTH", "build_house"]
