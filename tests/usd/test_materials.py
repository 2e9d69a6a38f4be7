"""Users' preview surfaces and our own procedural textures, as a camera in air shows them."""

import numpy as np
import PIL.Image
import pytest
from pxr import UsdGeom, UsdShade, UsdUtils

import halocline
from support.common import cli, write_scenario
from support.pictures import linear, picture, wall
from support.textures import LIGHT, QUARTERS, SQUARE, TYPES, bind, material, poster

# Under cloud a wall gets 0.6 of the daylight, and this exposure makes that the full scale.


def quarters(**keys):
    rgb = picture((0, 0, 0), eye=SQUARE, **LIGHT | keys).rgb[0]
    return rgb[10::20, 10::20].astype(int)


def test_a_texture_shows_upright_in_its_own_colours(tmp_path):
    poster(tmp_path)
    assert quarters(world=tmp_path / "poster.usda") == pytest.approx(QUARTERS, abs=1)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"transform": {"rotation": 90, "translation": (1, 0)}}, np.rot90(QUARTERS, -1)),
        ({"transform": {"translation": (0.5, 0)}}, QUARTERS[:, ::-1]),
        ({"transform": {"translation": (1, 0)}, "wrapS": "mirror"}, QUARTERS[:, ::-1]),
        ({"transform": {"translation": (0.5, 0)}, "wrapS": "clamp"}, QUARTERS[:, [1, 1]]),
        ({"transform": {"translation": (0.5, 0)}, "wrapS": "black"}, QUARTERS[:, [1, 1]] * [[1], [0]]),
        ({"sourceColorSpace": "raw"}, np.where(QUARTERS == 128, 188, QUARTERS)),
        ({"scale": (0, 1, 1, 1), "bias": (1, 0, 0, 0)}, np.maximum(QUARTERS, [255, 0, 0])),
    ],
)
def test_a_texture_obeys_its_transform_wrapping_and_colour_inputs(tmp_path, keys, expected):
    poster(tmp_path, **keys)
    assert quarters(world=tmp_path / "poster.usda") == pytest.approx(expected, abs=1)


def test_a_far_texture_mipmaps_to_its_mean_in_linear_light(tmp_path):
    poster(tmp_path, transform={"scale": (333.3, 333.3)})
    seen = linear(picture((0, 0, 0), eye=SQUARE, world=tmp_path / "poster.usda", **LIGHT).rgb)
    assert np.abs(seen - linear(QUARTERS).mean(axis=(0, 1))).max() < 0.01


def test_a_material_colour_overrides_the_display_colour_on_subsets_primitives_and_instances(tmp_path):
    stage, mesh = poster(tmp_path)
    mesh.CreateDisplayColorAttr([(1, 1, 1)])
    teal = material(stage, "Teal", (0.0, 0.5, 0.25))
    bind(UsdShade.MaterialBindingAPI.Apply(mesh.GetPrim()).CreateMaterialBindSubset("Right", [1]), teal)
    stage.CreateClassPrim("/Kit")
    UsdGeom.Cube.Define(stage, "/Kit/Cube").CreateSizeAttr(0.4)
    copy = UsdGeom.Xform.Define(stage, "/Copy")
    copy.AddTranslateOp().Set((1.1, 0.5, 0.5))
    copy.GetPrim().GetReferences().AddInternalReference("/Kit")
    copy.GetPrim().SetInstanceable(True)
    bind(copy, material(stage, "Amber", (0.6, 0.3, 0.0)))
    stage.Save()
    seen = linear(picture((0, 0, 0), eye=SQUARE, world=tmp_path / "poster.usda", **LIGHT).rgb[0])
    assert seen[:, 20:].mean(axis=(0, 1)) == pytest.approx([0, 0.5, 0.25], rel=0.12)
    assert seen[6:13, 6:13].mean(axis=(0, 1)) == pytest.approx([0.6, 0.3, 0], rel=0.2)
    assert seen[30, 10] == pytest.approx([0, 0, 1], abs=0.01)


def test_textures_survive_as_a_prop_a_vehicle_a_package_and_a_written_stage(tmp_path):
    poster(tmp_path, file="./é b.png")
    (tmp_path / "quarters.png").rename(tmp_path / "é b.png")
    model = str(tmp_path / "poster.usda")
    assert quarters(props=[{"name": "p", "model": model}]) == pytest.approx(QUARTERS, abs=1)
    UsdUtils.CreateNewUsdzPackage(model, str(tmp_path / "poster.usdz"))
    assert quarters(world=tmp_path / "poster.usdz") == pytest.approx(QUARTERS, abs=1)

    eye = SQUARE | {"name": "eye", "type": "camera", "noise": 0}
    box = {"hull": {"box": [0.01] * 3}, "mass": 1}
    behind = {"name": "b", "model": box, "position": [-1, 0, 0], "sensors": [eye | {"position": [1, 0, 0]}]}
    vehicles = [{"name": "a", "model": box | {"visual": model}, "position": [0, 0, 0]}, behind]
    scenario = write_scenario(tmp_path / "s.yaml", vehicles=vehicles, **LIGHT)
    assert cli("stage", scenario, "--out", tmp_path / "all.usdz").returncode == 0
    (tmp_path / "é b.png").unlink()
    rgb = halocline.load(tmp_path / "all.usdz").vehicles["b"].sensors["eye"].read().rgb[0]
    assert rgb[10::20, 10::20].astype(int) == pytest.approx(QUARTERS, abs=1)


@pytest.mark.parametrize("grey", [np.float32(0.216), np.uint16(128 << 8), np.uint8(128)])
def test_grey_textures_of_any_depth_read_alike(tmp_path, grey):
    poster(tmp_path, file="./grey.tif")
    PIL.Image.fromarray(np.full((5, 7), grey)).save(tmp_path / "grey.tif")
    assert quarters(world=tmp_path / "poster.usda") == pytest.approx(np.full((2, 2, 3), 128), abs=1)


@pytest.mark.parametrize(("content", "cause"), [(None, "no such file"), (b"not a picture", "none of PNG, JPEG")])
def test_a_texture_that_cannot_be_read_is_grey_with_a_warning(tmp_path, caplog, content, cause):
    poster(tmp_path)
    (tmp_path / "quarters.png").write_bytes(content) if content else (tmp_path / "quarters.png").unlink()
    assert linear(quarters(world=tmp_path / "poster.usda")) == pytest.approx(np.full((2, 2, 3), 0.45), abs=0.01)
    assert "quarters.png" in caplog.text and cause in caplog.text


@pytest.mark.parametrize("name", ["rock", "mud", "sand", "gravel", "concrete", "metal", "wood", "plastic", "plant"])
def test_each_material_keeps_its_mean_colour_and_gives_a_tracker_corners(name):
    import cv2

    def view(distance):
        eye = SQUARE | {"width": 320, "height": 240, "fov_deg": 70}
        return picture((15 - distance, 0, 0), eye=eye, props=[wall(15, 0, (0.4,) * 3, material=name)], **LIGHT).rgb[0]

    assert linear(view(15)).mean(axis=(0, 1)) == pytest.approx([0.4] * 3, rel=0.03)
    assert len(cv2.FastFeatureDetector_create(5).detect(view(1.5))) > 150


def test_an_unknown_material_is_refused_by_name(tmp_path):
    stage, mesh = poster(tmp_path)
    mesh.GetPrim().CreateAttribute("halocline:material", TYPES.String).Set("sandy")
    stage.Save()
    with pytest.raises(halocline.InputError, match=r'/Group/Poster has an unknown halocline:material.*"sand"'):
        halocline.load(tmp_path / "poster.usda")
