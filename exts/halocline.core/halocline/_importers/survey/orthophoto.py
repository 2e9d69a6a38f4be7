"""Orthophoto draping: reproject a georeferenced image into the world frame, as the seabed's texture."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from halocline._frames import Array
from halocline._imaging import encode_srgb
from halocline._importers.survey.crs import SurveyFrame, declared_crs
from halocline._importers.survey.formats import TIFF, read_magic
from halocline._importers.survey.gridding import ElevationGrid
from halocline._importers.survey.rasters import geotransform, open_raster
from halocline._importers.survey.soundings import SurveyOptions, SurveySource
from halocline._importers.survey.world import natural_colors
from halocline._resources import import_optional

MAX_SIDE = 4096
"""The largest texture side that the cameras use."""
MAX_PIXELS = 2_000_000_000
_PATCHES = 32
_DRIVERS = {"GTiff": TIFF, "PNG": (b"\x89PNG",), "JPEG": (b"\xff\xd8\xff",)}


def photo_source(source: SurveySource, path: Path) -> tuple[SurveySource, str]:
    """The image's source, and the GDAL driver that reads it."""
    photo = replace(source, path=path, options=SurveyOptions())
    magic = read_magic(photo)
    driver = next((name for name, starts in _DRIVERS.items() if magic.startswith(starts)), None)
    return photo, driver or photo.fail("is not a GeoTIFF, or a PNG or JPEG with a world file.")


def _patch_corners(photo: SurveySource, raster: Any, frame: SurveyFrame, grid: ElevationGrid) -> Array:
    """The image's column and row at each corner of the patches, from the north-west; shape (n, n, 2)."""
    matrix, crs = geotransform(photo, raster), declared_crs(photo, raster.crs.to_wkt() if raster.crs else None)
    if crs is not None and frame.crs is None:
        photo.fail(f"is in {crs.name}, but the survey is on no map. Give the survey's --crs.")
    if crs is None and frame.crs is not None:
        photo.notes.append(f"{photo.path.name} names no CRS, so it is taken to be in the survey's.")
    corners = grid.lattice(_PATCHES + 1, _PATCHES + 1)[::-1]
    x, y = frame.from_world(corners.reshape(-1, 2), crs)
    if (either := crs or frame.crs) is not None and either.is_geographic:
        middle = (matrix * (raster.width / 2, raster.height / 2))[0]
        x = middle + (x - middle + 180.0) % 360.0 - 180.0
    return np.column_stack(~matrix * (x, y)).reshape(corners.shape)


def _read_rgba(raster: Any, low: Any, high: Any, shrink: float) -> Image.Image:
    width, height = np.maximum(np.rint((high - low) / shrink), 1).astype(int)
    part = {"window": ((low[1], high[1]), (low[0], high[0])), "out_shape": (height, width)}
    kinds = [kind.name for kind in raster.colorinterp]
    valid = raster.dataset_mask(**part) > 0
    if kinds[0] == "palette":
        table = np.zeros((1 << 16, 4), dtype=np.uint8)
        table[list(raster.colormap(1))] = list(raster.colormap(1).values())
        bands = table[raster.read(1, **part), :3]
    else:
        named = [kinds.index(name) + 1 for name in ("red", "green", "blue") if name in kinds]
        order = named if len(named) == 3 else [1, 2, 3] if raster.count >= 3 else [1, 1, 1]
        average = import_optional("rasterio.enums", "survey").Resampling.average
        bands = np.dstack([raster.read(band, resampling=average, **part) for band in order])
    if bands.dtype != np.uint8:
        # Satellites and cameras use only a part of their 16 bits.
        bands = np.nan_to_num(bands.astype(np.float32))
        white = np.quantile(bands[valid], 0.995) if valid.any() else 1.0
        bands = np.clip(bands * (255 / max(white, 1e-9)), 0, 255).astype(np.uint8)
    return Image.fromarray(np.dstack([bands, valid.astype(np.uint8) * 255]))


def _background(grid: ElevationGrid, water_level: float, size: tuple[int, int]) -> Image.Image:
    xy = grid.lattice(512, 512)[::-1].reshape(-1, 2)
    colors = natural_colors(grid, np.column_stack([xy, grid.sample(xy)]), water_level).reshape(512, 512, 3)
    encoded = 255 * encode_srgb(colors)
    return Image.fromarray(encoded.astype(np.uint8)).resize(size, Image.Resampling.BILINEAR)


def drape(source: SurveySource, path: Path, frame: SurveyFrame, grid: ElevationGrid) -> Image.Image:
    """A texture that spans the grid's bounds with north up. Beyond the image it has the bed's natural colours."""
    photo, driver = photo_source(source, path)
    with open_raster(photo, driver) as raster:
        pixels = _patch_corners(photo, raster, frame, grid)
        low, high = np.floor(pixels.min(axis=(0, 1))) - 1, np.ceil(pixels.max(axis=(0, 1))) + 1
        low, high = np.maximum(low, 0), np.minimum(high, (raster.width, raster.height))
        if not (high > low).all():
            photo.fail("does not overlap the survey. Check that both are in the CRS that they are taken to be in.")
        if (high - low).prod() > MAX_PIXELS:
            photo.fail(f"has {(high - low).prod():,.0f} pixels over the survey, and the limit is {MAX_PIXELS:,}.")
        sides = np.linalg.norm([pixels[0, -1] - pixels[0, 0], pixels[-1, 0] - pixels[0, 0]], axis=1)
        image = _read_rgba(raster, low.astype(int), high.astype(int), max(sides.max() / MAX_SIDE, 1.0))
    pixels = (pixels - low) * image.size / (high - low)
    # Up to twice as fine as the image, since rotation blurs it.
    across, down = np.clip(
        np.ceil(sides * min(MAX_SIDE / sides.max(), 2.0) / _PATCHES), 8, MAX_SIDE // _PATCHES
    ).astype(int)
    patches = [
        (
            (column * across, row * down, (column + 1) * across, (row + 1) * down),
            pixels[[row, row + 1, row + 1, row], [column, column, column + 1, column + 1]].ravel().tolist(),
        )
        for row, column in np.ndindex(_PATCHES, _PATCHES)
    ]
    size = (int(across) * _PATCHES, int(down) * _PATCHES)
    warped = image.transform(size, Image.Transform.MESH, patches, Image.Resampling.BILINEAR)
    if (covered := np.mean(np.asarray(warped.getchannel("A")) > 127)) < 0.9:
        source.notes.append(f"{path.name} covers {covered:.0%} of the bed, and the rest has natural colours.")
    texture = _background(grid, source.options.water_level, size)
    texture.paste(warped, mask=warped)
    return texture
