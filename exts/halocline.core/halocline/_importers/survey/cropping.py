"""Cropping of a survey to the --crop box."""

import numpy as np

from halocline._frames import Array
from halocline._importers.survey.soundings import Mask, Source


def within_east(source: Source, x: Array, degrees: bool) -> Mask:
    """Which x are inside --crop. Longitudes match modulo 360 degrees."""
    if (crop := source.options.crop) is None:
        return np.ones(x.shape, dtype=bool)
    west, _, east, _ = crop
    if degrees:
        return (x - west + 1e-9) % 360.0 <= ((east - west) % 360.0 or 360.0) + 2e-9
    return (x >= west) & (x <= east)


def within_north(source: Source, y: Array) -> Mask:
    crop = source.options.crop
    return np.ones(y.shape, dtype=bool) if crop is None else (y >= crop[1]) & (y <= crop[3])


def check_overlap(source: Source, kept: bool, x: Array, y: Array) -> None:
    if not kept:
        source.fail(
            f"has nothing inside --crop, which takes WEST,SOUTH,EAST,NORTH in the file's own coordinates. "
            f"It covers {x.min():.10g},{y.min():.10g},{x.max():.10g},{y.max():.10g}."
        )


def window(source: Source, x: Array, y: Array, degrees: bool) -> tuple[slice, slice]:
    """The rows and the columns of a grid with these axes that are to be read."""
    rows, columns = np.flatnonzero(within_north(source, y)), np.flatnonzero(within_east(source, x, degrees))
    check_overlap(source, bool(len(rows) and len(columns)), x, y)
    source.check_count(int(rows[-1] + 1 - rows[0]) * int(columns[-1] + 1 - columns[0]), "cells")
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)
