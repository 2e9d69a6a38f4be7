"""Textured meshes and the light to see them by."""

import numpy as np
import PIL.Image
from pxr import Sdf, UsdGeom, UsdShade

from support.common import add_mesh, new_stage

TYPES = Sdf.ValueTypeNames
QUARTERS = np.array([[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (128, 128, 128)]], dtype=np.uint8)
LIGHT = {"daylight": 1e5, "sun": {"cloud": 1}, "water": {"level": -100}}
SQUARE = {"width": 40, "height": 40, "fov_deg": 90, "exposure": 1.0015 / 1.2 / 0.6}


def material(stage, name, color=None, file=None, transform=None, **inputs):
    made = UsdShade.Material.Define(stage, f"/Looks/{name}")

    def shader(kind):
        node = UsdShade.Shader.Define(stage, made.GetPath().AppendChild(kind))
        node.CreateIdAttr(kind)
        return node

    surface = shader("UsdPreviewSurface")
    made.CreateSurfaceOutput().ConnectToSource(surface.ConnectableAPI(), "surface")
    diffuse = surface.CreateInput("diffuseColor", TYPES.Color3f)
    if color:
        # Through the material's interface, as many exporters do it.
        made.CreateInput("tint", TYPES.Color3f).Set(color)
        diffuse.ConnectToSource(made.GetInput("tint"))
        return made
    reader, texture = shader("UsdPrimvarReader_float2"), shader("UsdUVTexture")
    reader.CreateInput("varname", TYPES.String).Set("UVMap")
    source = reader.CreateOutput("result", TYPES.Float2)
    if transform:
        node = shader("UsdTransform2d")
        node.CreateInput("in", TYPES.Float2).ConnectToSource(source)
        for key, value in transform.items():
            node.CreateInput(key, TYPES.Float if key == "rotation" else TYPES.Float2).Set(value)
        source = node.CreateOutput("result", TYPES.Float2)
    texture.CreateInput("st", TYPES.Float2).ConnectToSource(source)
    texture.CreateInput("file", TYPES.Asset).Set(file)
    for key, value in inputs.items():
        texture.CreateInput(key, TYPES.Token if isinstance(value, str) else TYPES.Float4).Set(value)
    diffuse.ConnectToSource(texture.CreateOutput("rgb", TYPES.Float3))
    return made


def bind(prim, made):
    UsdShade.MaterialBindingAPI.Apply(prim.GetPrim()).Bind(made)


def poster(folder, **keys):
    """A square of two faces that fills the view from the origin along x, with the picture upright on it."""
    PIL.Image.fromarray(QUARTERS.repeat(10, 0).repeat(15, 1)).save(folder / "quarters.png")
    stage = new_stage(folder / "poster.usda")
    points = [(1, y, z) for z in (-1, 1) for y in (1, 0, -1)]
    mesh = add_mesh(stage, "/Group/Poster", points, [(0, 1, 4, 3), (1, 2, 5, 4)])
    uv = UsdGeom.PrimvarsAPI(mesh).CreatePrimvar("UVMap", TYPES.TexCoord2fArray, "vertex")
    uv.Set([(u, v) for v in (0, 1) for u in (0, 0.5, 1)])
    bind(stage.GetPrimAtPath("/Group"), material(stage, "Print", **{"file": "./quarters.png"} | keys))
    stage.Save()
    return stage, mesh
