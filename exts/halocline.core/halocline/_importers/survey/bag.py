"""Reader of Bathymetric Attributed Grids (BAG), of single or variable resolution."""

import re
from typing import Any

import numpy as np

from halocline._importers.survey.cropping import check_overlap
from halocline._importers.survey.rasters import open_raster, placement, read_band
from halocline._importers.survey.soundings import ColumnNames, Soundings, Source
from halocline._resources import optional

_NULL = 1e6
_UNREFINED = 0xFFFFFFFF
_STRETCH, _METADATA = 1 << 22, 1 << 20


def read_bag(source: Source) -> Soundings:
    h5py = optional("h5py", "survey")
    with open_raster(source, "BAG") as raster, h5py.File(source.path, "r") as file:
        root = file["BAG_root"]
        if "varres_refinements" in root and root["varres_refinements"].size:
            found = _refinements(source, root, placement(source, raster))
            found.used = ColumnNames(height="varres_refinements")
            found.crs = raster.crs.to_wkt(version="WKT2_2019") if raster.crs else None
        else:
            found = read_band(source, raster, 1)
        found.crs = found.crs or _epsg_code(root["metadata"][:_METADATA].tobytes())
    # The format fixes both, even where its vertical datum is described as one of depths.
    found.sense, found.z_unit = "elevation", "m"
    found.z[found.z == _NULL] = np.nan
    return found


def _epsg_code(metadata: bytes) -> str | None:
    """Newer files may give their CRS as a code, where GDAL looks only for WKT."""
    words = re.sub(rb"<[^<>]*>", b" ", metadata.partition(b"referenceSystemInfo>")[2]).split()[:2]
    return f"EPSG:{words[0].decode()}" if words[1:] == [b"EPSG"] and words[0].isdigit() else None


def _refinements(source: Source, root: Any, matrix: Any) -> Soundings:
    """Each coarse cell has a grid of its own, whose first node is offset from the cell's south-west corner."""
    source.check_count(root["varres_metadata"].size, "coarse cells", "Split it.")
    cells, stored = root["varres_metadata"][()], root["varres_refinements"]
    row, column = np.nonzero((cells["index"] != _UNREFINED) & (cells["dimensions_x"] > 0) & (cells["dimensions_y"] > 0))
    # Rows run from the south in the file, and from the north in GDAL's matrix.
    west, south = matrix * (column, len(cells) - row)
    cells = cells[row, column]
    counts = cells["dimensions_x"].astype(float) * cells["dimensions_y"]
    if not len(cells) or (cells["index"] + counts > stored.size).any():
        source.fail(f"is damaged: its varres_metadata do not match its {stored.size:,} varres_refinements.")
    kept, total = np.ones(len(cells), dtype=bool), int(counts.sum())
    if (crop := source.options.crop) is not None:
        kept = (west + matrix.a >= crop[0]) & (south - matrix.e >= crop[1]) & (west <= crop[2]) & (south <= crop[3])
        check_overlap(source, bool(kept.any()), np.append(west, west + matrix.a), np.append(south, south - matrix.e))
    source.check_count(int(counts[kept].sum()), "nodes")
    order = np.flatnonzero(kept)[np.argsort(cells["index"][kept])]
    cells, west, south, counts = cells[order], west[order], south[order], counts[order].astype(np.int64)

    owner = np.repeat(np.arange(len(cells), dtype=np.int32), counts)
    place = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    north, east = np.divmod(place, cells["dimensions_x"][owner])
    x = (west + cells["sw_corner_x"])[owner] + east * cells["resolution_x"].astype(float)[owner]
    y = (south + cells["sw_corner_y"])[owner] + north * cells["resolution_y"].astype(float)[owner]
    place += cells["index"][owner]
    z, stretches = np.empty(len(place)), place // _STRETCH
    for stretch in np.unique(stretches):
        start, here = int(stretch) * _STRETCH, stretches == stretch
        z[here] = stored[..., start : start + _STRETCH]["depth"].ravel()[place[here] - start]
    widths = np.maximum(cells["resolution_x"], cells["resolution_y"]).astype(float)[owner]
    if not (widths > 0).all():
        source.fail("is damaged: a refined cell has no resolution.")
    pitch = float(np.quantile(widths, 0.25, method="lower"))
    return Soundings(x, y, z, pitch=(pitch, pitch), coarseness=widths / pitch, left_out=total - len(z))
