"""Detect a survey's format from its magic bytes, and read it."""

from dataclasses import replace
from typing import Any

from halocline._importers.survey.bag import read_bag
from halocline._importers.survey.esri import is_esri_grid, read_esri_grid
from halocline._importers.survey.las import read_las
from halocline._importers.survey.netcdf import read_netcdf
from halocline._importers.survey.rasters import read_geotiff
from halocline._importers.survey.shapefiles import read_shapefile
from halocline._importers.survey.soundings import Soundings, SurveySource
from halocline._importers.survey.text import read_table
from halocline._resources import import_optional
from halocline._text import line_batches

_HDF5 = b"\x89HDF\r\n\x1a\n"


def _hdf_root_names(source: SurveySource) -> list[str]:
    """The names at the file's root. A file that takes any of its data from other files is refused."""
    h5py = import_optional("h5py", "survey")

    def find_external(name: str, link: Any) -> str | None:
        if isinstance(link, h5py.ExternalLink):
            return name
        item = file[name] if isinstance(link, h5py.HardLink) else None
        return name if isinstance(item, h5py.Dataset) and (item.is_virtual or item.external) else None

    with source.parse_errors("HDF5"), h5py.File(source.path, "r") as file:
        if (name := file.visititems_links(find_external)) is not None:
            source.fail(f"takes {name!r} from another file, which is not followed. Save it as one file.")
        return list(file)


TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_SHAPEFILE, _ARCHIVES = b"\0\0\x27\x0a", (b"PK\3\4", b"\x1f\x8b", b"\xfd7zXZ", b"7z\xbc\xaf")
_BINARY = (".tif", ".tiff", ".las", ".laz", ".nc", ".bag", ".shp")
_OPTION_FORMATS = {"columns": ("text", "shapefile"), "layer": ("shapefile", "GeoTIFF", "NetCDF"), "classes": ("LAS",)}


def read_magic(source: SurveySource) -> bytes:
    try:
        if source.path.exists() and not source.path.is_file():
            source.fail("is not a regular file.")
        with source.path.open("rb") as file:
            return file.read(8) or source.fail("is empty.")
    except OSError as error:
        source.fail(f"cannot be read: {error.strerror}.")


def resolve_main_file(source: SurveySource) -> SurveySource:
    """The file to read. A shapefile may be named by any of its parts, or by a folder that holds no other."""
    try:
        if source.path.is_dir():
            found = [path for path in source.path.iterdir() if path.suffix.lower() == ".shp"]
            return replace(source, path=found[0]) if len(found) == 1 else source.fail("is a folder. Name a file in it.")
        if source.path.suffix.lower() in (".dbf", ".shx"):
            return replace(source, path=source.sidecar(".shp") or source.fail("has no .shp file beside it."))
    except OSError as error:
        source.fail(f"cannot be read: {error.strerror}.")
    return source


def read_soundings(source: SurveySource) -> Soundings:
    def check_options(kind: str) -> None:
        for option, kinds in _OPTION_FORMATS.items():
            if getattr(source.options, option) is not None and kind not in kinds:
                source.fail(f"is {kind}, and --{option} is only for {', '.join(kinds)}.")

    magic = read_magic(source)
    if magic.startswith(_ARCHIVES):
        source.fail("is an archive or a workbook. Unpack it, or save its sheet as CSV.")
    is_bag = magic == _HDF5 and "BAG_root" in _hdf_root_names(source)
    for kind, matches, read in (
        ("BAG", is_bag, read_bag),
        ("NetCDF", magic.startswith((_HDF5, b"CDF\1", b"CDF\2", b"CDF\5")), read_netcdf),
        ("GeoTIFF", magic.startswith(TIFF), read_geotiff),
        ("LAS", magic.startswith(b"LASF"), read_las),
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
