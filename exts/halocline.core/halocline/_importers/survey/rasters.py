"""Reader of GeoTIFFs and other rasters, through GDAL."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from halocline._importers.survey.columns import find_column, format_columns, height_columns, sense_of
from halocline._importers.survey.crs import is_geographic
from halocline._importers.survey.soundings import ColumnNames, Soundings, SurveySource, crop_window
from halocline._resources import import_optional
from halocline._spec.files import read_text
from halocline._tables.headings import parse_unit
from halocline._tables.numbers import parse_cell

MAX_SIDE = 5_000_000
_MAX_BLOCK = 1 << 28
_NAMES = {"GTiff": "a GeoTIFF", "BAG": "a BAG", "PNG": "a PNG", "JPEG": "a JPEG"}


@contextmanager
def open_raster(source: SurveySource, driver: str) -> Iterator[Any]:
    """Open with only that driver and no sidecar files, any of which could send GDAL elsewhere."""
    rasterio = import_optional("rasterio", "survey")
    alone = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_PAM_ENABLED": "NO", "GDAL_CACHEMAX": 256 << 20}
    with (
        source.parse_errors(_NAMES[driver]),
        warnings.catch_warnings(action="ignore"),
        rasterio.Env(GTIFF_REPORT_COMPD_CS="YES", **alone),
        rasterio.open(source.path.resolve(), driver=driver) as raster,
    ):
        if raster.tags(ns="OVERVIEWS"):
            source.fail("keeps its overviews in another file, which is not followed. Save it without them.")
        if max(raster.shape) > MAX_SIDE or np.prod(raster.block_shapes[0]) > _MAX_BLOCK:
            source.fail(f"claims {raster.width:,} x {raster.height:,} cells, which is too many even to --crop.")
        yield raster


def geotransform(source: SurveySource, raster: Any) -> Any:
    """The affine transform from columns and rows, counted from the first cell's corner, to map coordinates."""
    affine, suffix, matrix = type(raster.transform), source.path.suffix.lower(), raster.transform
    if matrix.is_identity:
        if not suffix or (path := source.sidecar(f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w", ".wld")) is None:
            source.fail("does not say where its cells are. Save it as a GeoTIFF, or put its world file beside it.")
        numbers = [each and each.value for each in map(parse_cell, read_text(path, 10_000).split())]
        if len(numbers) != 6 or None in numbers:
            source.fail(f"has a world file, {path.name}, that is not six numbers.")
        matrix = affine(*numbers[0::2], *numbers[1::2]) * affine.translation(-0.5, -0.5)
    if not np.isfinite(matrix[:6]).all() or matrix.is_degenerate:
        source.fail("gives its cells no size.")
    return matrix


def read_band(source: SurveySource, raster: Any, band: int) -> Soundings:
    matrix, crs = geotransform(source, raster), raster.crs and raster.crs.to_wkt(version="WKT2_2019")
    columns, rows = np.arange(raster.width) + 0.5, np.arange(raster.height) + 0.5
    if matrix.b == matrix.d == 0:
        down, across = crop_window(
            source, matrix.c + matrix.a * columns, matrix.f + matrix.e * rows, is_geographic(source, crs)
        )
    else:
        source.check_count(raster.width * raster.height, "cells", "Warp it to north up, and take a part with --crop.")
        down, across = slice(0, raster.height), slice(0, raster.width)
    values = raster.read(band, window=((down.start, down.stop), (across.start, across.stop)), masked=True)
    z = values.astype(float).filled(np.nan).ravel() * raster.scales[band - 1] + raster.offsets[band - 1]
    x, y = matrix * (columns[None, across], rows[down, None])
    name, unit = raster.descriptions[band - 1] or "", raster.units[band - 1]
    return Soundings(
        x.ravel(),
        y.ravel(),
        z,
        crs or None,
        sense_hint=sense_of(name),
        used=ColumnNames(height=name or f"band {band}"),
        z_unit=(parse_unit(unit) or unit) if unit and unit.lower() != "unknown" else parse_unit(name),
        pitch=(float(np.hypot(matrix.a, matrix.d)), float(np.hypot(matrix.b, matrix.e))),
        areas=True,
        left_out=raster.width * raster.height - len(z),
    )


def read_geotiff(source: SurveySource) -> Soundings:
    with open_raster(source, "GTiff") as raster:
        names, kinds = [name or "" for name in raster.descriptions], [kind.name for kind in raster.colorinterp]
        if source.options.layer is not None:
            return read_band(source, raster, find_column(source, source.options.layer, names, "--layer") + 1)
        if kinds[0] in ("red", "palette"):
            source.fail("is a picture, not a grid of heights. A picture goes after --orthophoto.")
        bands = [index for index, kind in enumerate(kinds) if kind != "alpha"]
        if len(bands) > 1 and len(bands := height_columns(names, bands)) != 1:
            listed = format_columns(names, range(len(names)))
            source.fail(f"has bands {listed}. Say which holds the heights with --layer.")
        return read_band(source, raster, bands[0] + 1)
