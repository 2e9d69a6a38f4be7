"""A team's own folder: a short course that refers to every kind of file, by relative and by absolute paths."""

import json

import numpy as np
import PIL.Image
import trimesh
from pxr import Sdf, UsdGeom, UsdShade

from support.common import add_mesh, new_stage, write_scenario

NAVIGATION = [
    {"name": "imu", "type": "imu"},
    {"name": "compass", "type": "compass"},
    {"name": "pressure", "type": "pressure"},
    {"name": "dvl", "type": "dvl", "position": [0, 0, -0.2], "rpy_deg": [0, 90, 0]},
]
EYE = {"name": "eye", "type": "camera", "width": 48, "height": 32, "position": [0.3, 0, 0], "rate_hz": 3}


def course_file(path, sensors=(), **keys):
    """The seed moves the goal, and the time allowed is too short for the farther ones."""
    rov = {"name": "rov", "model": "bluerov2-heavy", "position": [0, 0, -3], "pilot": "mission"}
    course = {
        "dt": 0.01,
        "vehicles": [rov | {"sensors": [*NAVIGATION, *sensors]}],
        "props": [{"name": "goal", "model": "buoy", "position": [2.6, 0, -3], "jitter": [0.9, 0, 0]}],
        "tasks": [{"type": "reach", "prop": "goal", "radius": 1.5}],
        "rules": {"time_limit": 3},
    }
    return write_scenario(path, **course | keys)


def _wall(path, picture):
    stage = new_stage(path)
    stage.SetDefaultPrim(UsdGeom.Xform.Define(stage, "/Wall").GetPrim())
    mesh = add_mesh(stage, "/Wall/Face", [[5, -4, -6], [5, 4, -6], [5, 4, 0], [5, -4, 0]], [[0, 1, 2, 3]])
    corners = UsdGeom.PrimvarsAPI(mesh).CreatePrimvar("st", Sdf.ValueTypeNames.TexCoord2fArray, "vertex")
    corners.Set([(0, 0), (1, 0), (1, 1), (0, 1)])
    material = UsdShade.Material.Define(stage, "/Wall/Paint")
    surface, texture = (UsdShade.Shader.Define(stage, f"/Wall/Paint/{name}") for name in ("Surface", "Picture"))
    surface.CreateIdAttr("UsdPreviewSurface")
    texture.CreateIdAttr("UsdUVTexture")
    texture.CreateInput("file", Sdf.ValueTypeNames.Asset).Set(picture)
    surface.CreateInput("diffuseColor", Sdf.ValueTypeNames.Color3f).ConnectToSource(texture.ConnectableAPI(), "rgb")
    material.CreateSurfaceOutput().ConnectToSource(surface.ConnectableAPI(), "surface")
    UsdShade.MaterialBindingAPI.Apply(mesh.GetPrim()).Bind(material)
    stage.Save()


def team_folder(folder):
    """Returns the scenario's file."""
    for name in ("cad", "courses", "empty", "site", "notes"):
        (folder / name).mkdir(parents=True)
    (folder / "cad/unused.stl").write_text("nothing refers to this")
    trimesh.creation.box((0.46, 0.4, 0.25)).export(folder / "cad/frame.stl")
    trimesh.creation.box((0.3, 0.3, 1.0)).export(folder / "cad/post.stl")
    picture = PIL.Image.fromarray(np.random.default_rng(0).integers(0, 256, (4, 4, 3), dtype=np.uint8))
    picture.save(folder / "site/tiles.png")
    picture.save(folder / "notes/Photo.JPG", "JPEG")
    _wall(folder / "site/wall.usdc", str(folder / "site/tiles.png"))
    (site := new_stage(folder / "site/site.usda")).DefinePrim("/World/Wall").GetReferences().AddReference("wall.usdc")
    add_mesh(site, "/World/Floor", [[-20, -20, -6], [20, -20, -6], [20, 20, -6], [-20, 20, -6]], [[0, 1, 2, 3]])
    site.Save()
    (folder / "notes/dive.csv").write_text("Title,x,y,Depth (m),Photo\nWall,4,0,3,photo.jpg\n")
    (folder / "minnow.yaml").write_text("version: 1\nextends: fusilier\n")
    sub = {"version": 1, "extends": "bluerov2-heavy", "visual": "empty/../cad/frame.stl", "sensors": [*NAVIGATION, EYE]}
    (folder / "sub.yaml").write_text(json.dumps(sub))
    return course_file(
        folder / "courses/pre qual.yaml",
        world="../site/site.usda",
        vehicles=[{"name": "rov", "model": "../sub.yaml", "position": [0, 0, -3], "pilot": "mission"}],
        props=[
            {"name": "goal", "model": "buoy", "position": [2.6, 0, -3], "jitter": [0.9, 0, 0]},
            {"name": "post", "model": str(folder / "cad/post.stl"), "position": [4, 1, -3]},
        ],
        life={"fish": {"minnows": {"species": "../minnow.yaml", "count": 3, "position": [-6, 0]}}},
        observations="../notes/dive.csv",
    )


_FAULTY_SENSOR_SOURCE = """
import os, signal, pathlib, time, halocline

class FaultySensor(halocline.Sensor):
    def __init__(self, spec, world, carrier):
        super().__init__(spec, world, carrier)
        orders = pathlib.Path(__file__).with_name(f"seed-{world.seed}")
        order = orders.read_text() if orders.exists() else ""
        if order.endswith("once"):
            orders.unlink()
        if order.startswith("die"):
            os.kill(os.getpid(), signal.SIGKILL)
        if order.startswith("raise"):
            raise ZeroDivisionError("faulty_sensor")
        if order.startswith("stay"):
            orders.with_name("staying").write_text(str(os.getpid()))
            time.sleep(600)

    def measure(self, sample):
        return halocline.Reading(sample.time, sample.depth > 0)
"""
FAULTY_SENSOR = {"name": "faulty_sensor", "type": "faulty_sensor"}


def install_faulty_sensor(folder):
    """Another package's sensor type, which does to its process what the file `seed-N` in the folder says."""
    (info := folder / "faulty_sensor-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: faulty_sensor\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[halocline.sensors]\nfaulty_sensor = faulty_sensor:FaultySensor\n")
    (folder / "faulty_sensor.py").write_text(_FAULTY_SENSOR_SOURCE)
    return folder


PILOT = """
from pathlib import Path

import halocline
from lib import gains


class Push(halocline.Pilot):
    def start(self, briefing):
        print("starting")
        self.seed, self.force = briefing.seed, float(Path(__file__).with_name("force.txt").read_text())
        gains.flown += 1
        Path(__file__).with_name("log.txt").write_text(str(briefing.seed))
        if (secret := Path(__file__).with_name(".env")).exists():
            secret.read_text()

    def control(self, vehicle, time):
        vehicle.command_wrench([self.force * gains.flown, 0, 0, 0, 0, 0])
        if time > 0.5:
            from late import check

            check(self.seed)
"""


def pilot_folder(folder):
    """A pilot with a package, a module that it imports in mid-run and a data file. It fails for seed 1."""
    (folder / "lib").mkdir(parents=True)
    files = {"push.py": PILOT, "force.txt": "40", ".env": "KEY=1", "unused.py": "", "lib/__init__.py": ""}
    files |= {"lib/gains.py": "flown = 0\n", "late.py": "def check(seed):\n    1 / (seed - 1)\n"}
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder / "push.py"
