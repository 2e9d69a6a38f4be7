"""Reader of Bathymetric Attributed Grids (BAG), of single or variable resolution."""

import re
from typing import Any

import numpy as np

from halocline._importers.survey.rasters import geotransform, open_raster, read_band
from halocline._importers.survey.soundings import ColumnNames, Soundings, SurveySource, check_overlap
from halocline._resources import import_optional

_NULL = 1e6
_UNREFINED = 0xFFFFFFFF
_CHUNK, _MAX_METADATA = 1 << 22, 1 << 20


def read_bag(source: SurveySource) -> Soundings:
    h5py = import_optional("h5py", "survey")
    with open_raster(source, "BAG") as raster, h5py.File(source.path, "r") as file:
        root = file["BAG_root"]
        if "varres_refinements" in root and root["varres_refinements"].size:
            raw = _read_refinements(source, root, geotransform(source, raster))
            raw.used = ColumnNames(height="varres_refinements")
            raw.crs = raster.crs.to_wkt(version="WKT2_2019") if raster.crs else None
        else:
            raw = read_band(source, raster, 1)
        raw.crs = raw.crs or _epsg_code(root["metadata"][:_MAX_METADATA].tobytes())
    # The format fixes both, even where its vertical datum is described as one of depths.
    raw.sense, raw.z_unit = "elevation", "m"
    raw.z[raw.z == _NULL] = np.nan
    return raw


def _epsg_code(metadata: bytes) -> str | None:
    """The EPSG code in the metadata. Newer files may give one, where GDAL looks only for WKT."""
    words = re.sub(rb"<[^<>]*>", b" ", metadata.partition(b"referenceSystemInfo>")[2]).split()[:2]
    return f"EPSG:{words[0].decode()}" if words[1:] == [b"EPSG"] and words[0].isdigit() else None


def _read_refinements(source: SurveySource, root: Any, matrix: Any) -> Soundings:
    """Read the variable-resolution nodes. Each coarse cell has its own grid, offset from its south-west corner."""
    source.check_count(root["varres_metadata"].size, "coarse cells", "Split it.")
    cells, stored = root["varres_metadata"][()], root["varres_refinements"]
    row, column = np.nonzero((cells["index"] != _UNREFINED) & (cells["dimensions_x"] > 0) & (cells["dimensions_y"] > 0))
    # Rows run from the south in the file, and from the north in GDAL's matrix.
    west, south = matrix * (column, len(cells) - row)
    cells = cells[row, column]
    counts = cells["dimensions_x"].astype(float) * cells["dimensions_y"]
    if not len(cells) or (cells["index"] + counts > stored.size).any():
        source.fail(f"is damaged: its varres_metadata do not match its {stored.size:,} varres_refinements.")
    inside, total = np.ones(len(cells), dtype=bool), int(counts.sum())
    if (crop := source.options.crop) is not None:
        inside = (west + matrix.a >= crop[0]) & (south - matrix.e >= crop[1]) & (west <= crop[2]) & (south <= crop[3])
        check_overlap(source, bool(inside.any()), np.append(west, west + matrix.a), np.append(south, south - matrix.e))
    source.check_count(int(counts[inside].sum()), "nodes")
    order = np.flatnonzero(inside)[np.argsort(cells["index"][inside])]
    cells, west, south, counts = cells[order], west[order], south[order], counts[order].astype(np.int64)

    owner = np.repeat(np.arange(len(cells), dtype=np.int32), counts)
    index = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    north, east = np.divmod(index, cells["dimensions_x"][owner])
    x = (west + cells["sw_corner_x"])[owner] + east * cells["resolution_x"].astype(float)[owner]
    y = (south + cells["sw_corner_y"])[owner] + north * cells["resolution_y"].astype(float)[owner]
    index += cells["index"][owner]
    z, chunks = np.empty(len(index)), index // _CHUNK
    for chunk in np.unique(chunks):
        start, here = int(chunk) * _CHUNK, chunks == chunk
        z[here] = stored[..., start : start + _CHUNK]["depth"].ravel()[index[here] - start]
    widths = np.maximum(cells["resolution_x"], cells["resolution_y"]).astype(float)[owner]
    if not (widths > 0).all():
        source.fail("is damaged: a refined cell has no resolution.")
    pitch = float(np.quantile(widths, 0.25, method="lower"))
    return Soundings(x, y, z, pitch=(pitch, pitch), coarseness=widths / pitch, left_out=total - len(z))
