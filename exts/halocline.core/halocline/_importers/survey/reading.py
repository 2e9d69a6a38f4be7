"""Detect a survey's format from its magic bytes, and read it."""

from dataclasses import replace

from halocline._importers.survey import hdf
from halocline._importers.survey.bag import read_bag
from halocline._importers.survey.esri import is_esri_grid, read_esri_grid
from halocline._importers.survey.las import read_cloud
from halocline._importers.survey.netcdf import read_netcdf
from halocline._importers.survey.rasters import read_geotiff
from halocline._importers.survey.shapefiles import read_shapefile
from halocline._importers.survey.soundings import Soundings, Source
from halocline._importers.survey.text import read_table
from halocline._text import line_batches

TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_SHAPEFILE, _PACKED = b"\0\0\x27\x0a", (b"PK\3\4", b"\x1f\x8b", b"\xfd7zXZ", b"7z\xbc\xaf")
_BINARY = (".tif", ".tiff", ".las", ".laz", ".nc", ".bag", ".shp")
_TAKES = {"columns": ("text", "shapefile"), "layer": ("shapefile", "GeoTIFF", "NetCDF"), "classes": ("LAS",)}


def first_bytes(source: Source) -> bytes:
    try:
        if source.path.exists() and not source.path.is_file():
            source.fail("is not a regular file.")
        with source.path.open("rb") as file:
            return file.read(8) or source.fail("is empty.")
    except OSError as error:
        source.fail(f"cannot be read: {error.strerror}.")


def main_file(source: Source) -> Source:
    """A shapefile may be named by any of its parts, or by a folder that holds no other."""
    try:
        if source.path.is_dir():
            found = [path for path in source.path.iterdir() if path.suffix.lower() == ".shp"]
            return replace(source, path=found[0]) if len(found) == 1 else source.fail("is a folder. Name a file in it.")
        if source.path.suffix.lower() in (".dbf", ".shx"):
            return replace(source, path=source.beside(".shp") or source.fail("has no .shp file beside it."))
    except OSError as error:
        source.fail(f"cannot be read: {error.strerror}.")
    return source


def read_soundings(source: Source) -> Soundings:
    def check_options(kind: str) -> None:
        for option, kinds in _TAKES.items():
            if getattr(source.options, option) is not None and kind not in kinds:
                source.fail(f"is {kind}, and --{option} is only for {', '.join(kinds)}.")

    magic = first_bytes(source)
    if magic.startswith(_PACKED):
        source.fail("is an archive or a workbook. Unpack it, or save its sheet as CSV.")
    is_bag = magic == hdf.MAGIC and "BAG_root" in hdf.top_names(source)
    for kind, matches, read in (
        ("BAG", is_bag, read_bag),
        ("NetCDF", magic.startswith((hdf.MAGIC, b"CDF\1", b"CDF\2", b"CDF\5")), read_netcdf),
        ("GeoTIFF", magic.startswith(TIFF), read_geotiff),
        ("LAS", magic.startswith(b"LASF"), read_cloud),
        ("shapefile", magic.startswith(_SHAPEFILE), read_shapefile),
    ):
        if matches:
            check_options(kind)
            return read(source)
    if source.path.suffix.lower() in _BINARY:
        source.fail(f"does not begin as a {source.path.suffix} file does. It is damaged, or is something else.")
    rest = line_batches(source.path, "is neither text nor a shapefile, LAS, LAZ, GeoTIFF, NetCDF or BAG file.")
    head = next(rest, (1, [""]))[1]
    check_options("an ESRI ASCII grid" if is_esri_grid(head) else "text")
    return (read_esri_grid if is_esri_grid(head) else read_table)(source, head, rest)
