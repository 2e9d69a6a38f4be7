"""A small surveyed world whose every length is known, for the twin's tests."""

import numpy as np
import PIL.Image
from pxr import Sdf, UsdGeom

from support.common import add_mesh, grid_faces, new_stage, write_scenario

HOME = {"latitude_deg": -5.686, "longitude_deg": 106.564}
NASTY = """</script><script>document.title='taken'</script><img src=x onerror="document.title='taken'"> &amp;"""
PHOTO = (200, 40, 160)
MARKERS = {"West": (-12.0, 8.0), NASTY: (12.0, 1.0)}
"""25 m apart, on the level."""
POSTS = {"red": (-15.0, -10.0), "green": (9.0, -3.0)}
"""So are these. Their tops are half a metre out of the water."""
LAST_MEASURED = 20.0
"""x, east of which the survey was filled in."""


def bed_z(x, y):
    return -6.0 - 0.1 * x + 0.02 * y


def write_bay(folder, **keys):
    """A plane of 60 by 40 m that deepens to the east, with two markers and two posts. Returns its scenario."""
    x, y = (each.ravel() for each in np.meshgrid(np.linspace(-30, 30, 31), np.linspace(-20, 20, 21)))
    stage, types = new_stage(folder / "bay.usda"), Sdf.ValueTypeNames
    survey = UsdGeom.Xform.Define(stage, "/World/Survey").GetPrim()
    bed = add_mesh(stage, "/World/Survey/Bed", np.column_stack([x, y, bed_z(x, y)]), grid_faces(21, 31))
    survey.CreateAttribute("halocline:kind", types.String).Set("survey")
    bed.GetPrim().CreateAttribute("halocline:label", types.String).Set("terrain")
    measured = (x <= LAST_MEASURED).astype(np.float32)
    UsdGeom.PrimvarsAPI(bed).CreatePrimvar("measured", types.FloatArray, "vertex").Set(measured)
    stage.Save()

    PIL.Image.new("RGB", (160, 120), PHOTO).save(folder / "colony.png")
    quoted = '"' + NASTY.replace('"', '""') + '"'
    rows = [f"title,x,y,photo,notes,{quoted}", "West,{},{},colony.png,Pale at the tips.,".format(*MARKERS["West"])]
    rows.append(",".join([quoted, *map(str, MARKERS[NASTY]), "", quoted, quoted]))
    (folder / "notes.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")

    colors = {"red": [0.9, 0, 0], "green": [0, 0.9, 0]}
    posts = [
        {"name": name, "model": "box", "position": [*xy, 0.4], "size": [1.5, 1.5, 0.2], "color": colors[name]}
        for name, xy in POSTS.items()
    ]
    own = {"world": "bay.usda", "origin": HOME, "observations": "notes.csv", "props": posts, "daylight": 50000}
    return write_scenario(folder / "bay.yaml", **own | {"description": NASTY, "water": {"type": "I"}} | keys)
