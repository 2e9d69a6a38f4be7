"""A surveyed plane, and files of observations on it."""

import csv
import io

import numpy as np
import pyproj
from pxr import Sdf, UsdGeom

from support.common import add_mesh, grid_faces, new_stage

HOME, CRS = (-5.686, 106.564), "EPSG:32748"
GEOD = pyproj.Geod(ellps="WGS84")
NASTY = """</script><script>alert("x")</script> $x^$ 'a' @b@ \\n =SUM(A1) \N{CJK UNIFIED IDEOGRAPH-73CA}"""


def bed_z(x, y):
    return -10.0 - 0.1 * x + 0.02 * y


def write_survey(path, crs=CRS):
    """A plane of 160 by 120 m that deepens to the east. It was measured up to x = 40, and is red north of y = 20."""
    x, y = (each.ravel() for each in np.meshgrid(np.linspace(-80, 80, 17), np.linspace(-60, 60, 13)))
    stage, types = new_stage(path), Sdf.ValueTypeNames
    survey = UsdGeom.Xform.Define(stage, "/World/Survey").GetPrim()
    bed = add_mesh(stage, "/World/Survey/Bed", np.column_stack([x, y, bed_z(x, y)]), grid_faces(13, 17))
    keys = [(survey, "kind", "survey"), (survey, "crs", crs), (bed.GetPrim(), "label", "terrain")]
    for prim, key, value in [*keys, (bed.GetPrim(), "material", "plastic")]:
        if value:
            prim.CreateAttribute(f"halocline:{key}", types.String).Set(value)
    UsdGeom.PrimvarsAPI(bed).CreatePrimvar("measured", types.FloatArray, "vertex").Set((x <= 40).astype(np.float32))
    bed.CreateDisplayColorPrimvar("vertex").Set([(0.3, 0.02, 0.02) if north > 20 else (0.3, 0.3, 0.3) for north in y])
    stage.Save()
    return path


def degrees_of(x, y, home=HOME):
    """Latitude and longitude, by pyproj."""
    longitude, latitude, _ = GEOD.fwd(home[1], home[0], np.degrees(np.arctan2(x, y)), np.hypot(x, y))
    return latitude, longitude


def grid_of(x, y):
    return pyproj.Transformer.from_crs("EPSG:4326", CRS).transform(*degrees_of(x, y))


def scenario_of(world, *files, home=HOME, **keys):
    origin = {"latitude_deg": home[0], "longitude_deg": home[1]}
    return {"version": 1, "world": str(world), "origin": origin, "observations": list(map(str, files)), **keys}


CLEAN = [
    ["title", "x", "y", "depth", "health", "text", "photos", "Species"],
    [
        "Caf\xe9 coral",
        "-12.5",
        "3.25",
        "4.125",
        "bleached",
        'Said "white",\nsadly; 2 m',
        "photos/a.jpg",
        "A. hyacinthus",
    ],
    ["Second", "7", "-8.75", "2.5", "62.5%", "", "photos/a.jpg; photos/b, @2@.png", ""],
]


def saved(rows=CLEAN, separator=",", end="\n", encoding="utf-8", above="", cell=lambda text: text):
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=end).writerows(
        [rows[0], *([cell(each) for each in row] for row in rows[1:])]
    )
    return (above + text.getvalue()).encode(encoding)
