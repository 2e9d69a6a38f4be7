"""Room models drawn from boxes."""

import numpy as np
from pxr import Gf, Sdf, UsdGeom

from halocline._sim.scenario_loader import load_scenario
from support.common import new_stage


def room(doors=((2.5, 0), (0, 2.5)), size=(5, 5), door_width=1.2):
    """Boxes, each a name and two corners, for a floor and for walls with these doors."""
    half = np.array(size) / 2
    boxes = [("Floor", (*-half, -0.1), (*half, 0))]
    for axis, side in ((0, -1), (0, 1), (1, -1), (1, 1)):
        gaps = sorted(door[1 - axis] for door in doors if door[axis] == side * half[axis])
        ends = [-half[1 - axis], *(at + way * door_width / 2 for at in gaps for way in (-1, 1)), half[1 - axis]]
        for along in np.reshape(ends, (-1, 2)):
            across = np.sort([side * half[axis], side * (half[axis] - 0.1)])
            x, y = (along, across) if axis else (across, along)
            boxes.append((f"Wall{len(boxes)}", (x[0], y[0], 0), (x[1], y[1], 2.7)))
    return boxes


def saved(path, boxes, up="Z", metres=1.0, offset=(0, 0, 0), lamp=None):
    def in_file(point):
        x, y, z = np.divide(point, metres).tolist()
        return Gf.Vec3d(x, z, -y) if up == "Y" else Gf.Vec3d(x, y, z)

    stage = new_stage(path, up, metres)
    for name, low, high in boxes:
        cube = UsdGeom.Cube.Define(stage, f"/Room/{name}")
        cube.AddTranslateOp().Set(in_file(np.add(low, high) / 2 + offset))
        cube.AddScaleOp().Set(Gf.Vec3f(*np.abs(in_file(np.subtract(high, low) / 2)).tolist()))
        label = name.rstrip("0123456789").lower()
        cube.GetPrim().CreateAttribute("halocline:label", Sdf.ValueTypeNames.String).Set(label)
    if lamp is not None:
        light = UsdGeom.Xform.Define(stage, "/Room/Bulb")
        light.AddTranslateOp().Set(in_file(np.add(lamp, offset)))
        light.GetPrim().CreateAttribute("halocline:kind", Sdf.ValueTypeNames.String).Set("lamp")
    stage.Save()
    return path


def house_with(path, kind="kitchen", seed=0, **keys):
    chosen = {"add": [{"type": kind, "file": path, **keys}], "models": {kind: path.stem}}
    return load_scenario({"version": 1, "world": "house", "house": chosen}, seed)
