import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pxr import Gf, Usd, UsdGeom

import halocline
from halocline._mesh.mesh import area_vectors, triangulate
from halocline._sim.scenario_loader import load_scenario
from halocline._sim.simulation import core_of
from halocline._usd.read_geometry import read_solids
from halocline._usd.stage import save_stage
from support.common import add_mesh, advance, alone, block, cli, new_stage, slab, write_scenario

DOWN = [0, 0, -1]


def loaded(stage):
    stage.Save()
    return halocline.load(stage.GetRootLayer().realPath)


def top(sim, x, y):
    return 100 - sim.raycast([x, y, 100], DOWN)[0]


def test_y_up_and_centimetres_become_z_up_and_metres(tmp_path):
    stage = new_stage(tmp_path / "site.usda", "Y", 0.01)
    cube = UsdGeom.Cube.Define(stage, "/World/Scope/Cube")
    cube.CreateSizeAttr(100)
    cube.AddTranslateOp().Set((300, -1000, -700))
    loose = UsdGeom.Sphere.Define(stage, "/World/Scope/Cube/Ball")
    loose.CreateRadiusAttr(50)
    loose.SetResetXformStack(True)
    sim = loaded(stage)
    assert (top(sim, 3, 7), top(sim, 3, -7), top(sim, 0, 0)) == pytest.approx((-9.5, -np.inf, 0.5), abs=1e-3)
    sim, brick = alone(block(mass=30), (3, 7, -9), world=str(tmp_path / "site.usda"))
    advance(sim, 4)
    assert brick.position[0, 2] == pytest.approx(-9.5 + 0.125, abs=1e-3)


@pytest.mark.parametrize("axis", "XYZ")
@pytest.mark.parametrize(("kind", "end", "side"), [("Cylinder", 1.5, 0.5), ("Capsule", 2.0, 0.5), ("Cone", 1.5, 0.25)])
def test_round_primitives_lie_along_their_axis(tmp_path, kind, end, side, axis):
    stage = new_stage(tmp_path / "shape.usda")
    shape = getattr(UsdGeom, kind).Define(stage, "/Shape")
    shape.CreateRadiusAttr(0.5), shape.CreateHeightAttr(3.0), shape.CreateAxisAttr(axis)
    reach = 10 - loaded(stage).raycast(10 * np.eye(3) + 1e-5, -np.eye(3))
    assert reach == pytest.approx([end if each == axis else side for each in "XYZ"], abs=2e-3)


@pytest.mark.parametrize("axis", "XYZ")
def test_a_plane_fills_the_extent_that_usd_gives_it(tmp_path, axis):
    stage = new_stage(tmp_path / "plane.usda")
    plane = UsdGeom.Plane.Define(stage, "/Plane")
    plane.CreateWidthAttr(4), plane.CreateLengthAttr(10), plane.CreateAxisAttr(axis)
    expected = UsdGeom.Boundable.ComputeExtentFromPlugins(plane, Usd.TimeCode.Default())
    assert read_solids(stage.GetPseudoRoot(), "")[0].bounds[0] == pytest.approx(np.array(expected))


@given(radii=st.lists(st.floats(0.2, 3), min_size=4, max_size=24), turn=st.integers(0, 23), flip=st.booleans())
def test_triangulation_of_any_star_shaped_polygon_covers_it_once(radii, turn, flip):
    angle = np.arange(len(radii)) * 2 * np.pi / len(radii) * (-1 if flip else 1)
    x, y = np.roll(radii * np.cos(angle), turn), np.roll(radii * np.sin(angle), turn)
    points = np.column_stack([y, np.zeros_like(x), x])
    corners, _ = triangulate(points, np.array([len(x)]), np.arange(len(x)))
    shoelace = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    assert np.linalg.norm(area_vectors(points[corners]), axis=1).sum() == pytest.approx(shoelace)


def test_hidden_guide_proxy_and_inactive_prims_and_holes_are_not_solid(tmp_path):
    stage = new_stage(tmp_path / "site.usda")
    groups = [UsdGeom.Xform.Define(stage, f"/Group{index}") for index in range(6)]
    for index, group in enumerate(groups):
        UsdGeom.Cube.Define(stage, group.GetPath().AppendChild("Cube"))
        group.AddTranslateOp().Set((5 * index, 0, 0))
    groups[1].MakeInvisible()
    groups[2].CreatePurposeAttr("guide")
    groups[3].CreatePurposeAttr("proxy")
    groups[4].GetPrim().SetActive(False)
    groups[5].AddScaleOp().Set((0, 0, 0))
    add_mesh(
        stage, "/Sheet", [(x, y, 0) for y in (9, 11) for x in (0, 2, 4)], [(0, 1, 4, 3), (1, 2, 5, 4)]
    ).CreateHoleIndicesAttr([1])
    sim = loaded(stage)
    assert [top(sim, 5 * index, 0) for index in range(6)] == [1] + [-np.inf] * 5
    assert (top(sim, 1, 10), top(sim, 3, 10)) == (0, -np.inf)


def test_instances_and_nested_point_instancers_with_prototypes_elsewhere(tmp_path):
    stage = new_stage(tmp_path / "site.usda", "Y")
    stage.OverridePrim("/Library")
    UsdGeom.Cube.Define(stage, "/Library/Brick/Shape").CreateSizeAttr(1)
    UsdGeom.Xform.Define(stage, "/Library/Brick").AddTranslateOp().Set((0, 0.5, 0))
    stage.GetPrimAtPath("/Library").SetSpecifier(stage.OverridePrim("/Unused").GetSpecifier())

    def scatter(path, prototype, positions):
        instancer = UsdGeom.PointInstancer.Define(stage, path)
        instancer.CreatePrototypesRel().SetTargets([prototype])
        instancer.CreatePositionsAttr(positions), instancer.CreateProtoIndicesAttr([0] * len(positions))
        return instancer

    row = scatter("/Field/Row", "/Library/Brick", [(0, 0, 0), (3, 0, 0), (6, 0, 0), (9, 0, 0)])
    row.CreateScalesAttr([(1, 1, 1), (2, 2, 2), (1, 5, 1), (1, 1, 1)])
    row.CreateInvisibleIdsAttr([3])
    scatter("/Field", "/Field/Row", [(0, 0, -10), (0, 1, -20)])
    for index in range(2):
        copy = UsdGeom.Xform.Define(stage, f"/Copy{index}")
        copy.GetPrim().GetReferences().AddInternalReference("/Library/Brick")
        copy.GetPrim().SetInstanceable(True)
        copy.MakeMatrixXform().Set(Gf.Matrix4d().SetTranslate((-5, index, 4 * index)))
    sim = loaded(stage)
    assert [top(sim, x, 10) for x in (0, 3, 6, 9)] == pytest.approx([1, 2, 5, -np.inf])
    assert [top(sim, 6, 20), top(sim, 0, 0), top(sim, -5, 0), top(sim, -5, -4)] == pytest.approx([6, -np.inf, 0.5, 1.5])


@pytest.mark.parametrize(
    "name", ["instancing/scenes/simpleAssetScene.usd", "UtahTeapot.usd", "5_face.usda", "BoxAnimated.usdz"]
)
def test_public_stages_have_the_bounds_that_usd_computes_and_survive_export(data, tmp_path, name):
    stage = Usd.Stage.Open(str(data / "usd" / name))
    box = UsdGeom.BBoxCache(stage.GetStartTimeCode(), ["default", "render"]).ComputeWorldBound(stage.GetPseudoRoot())
    corners = np.array([box.ComputeAlignedRange().GetMin(), box.ComputeAlignedRange().GetMax()])
    expected = np.sort(corners[:, [0, 2, 1]] * [1, -1, 1], axis=0) * UsdGeom.GetStageMetersPerUnit(stage)

    loaded = load_scenario(data / "usd" / name)
    bounds = np.concatenate([solid.bounds for solid in read_solids(loaded.stage.GetPseudoRoot(), name)])
    assert np.array([bounds[:, 0].min(axis=0), bounds[:, 1].max(axis=0)]) == pytest.approx(
        expected, abs=0.01 * np.ptp(expected)
    )
    save_stage(loaded.stage, tmp_path / "copy.usdc")
    origins = np.column_stack([bounds.mean(axis=1)[:, :2] + 1e-4, np.full(len(bounds), 5.0)])
    hits = halocline.load(data / "usd" / name).raycast(origins, DOWN)
    assert np.isfinite(hits).any()
    assert np.array_equal(halocline.load(tmp_path / "copy.usdc").raycast(origins, DOWN), hits)


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    path = tmp_path_factory.mktemp("stage") / "lake.usdc"
    assert cli("stage", "lake-pipeline", "--out", path, "--seed", 4).returncode == 0
    return path


def test_a_saved_stage_is_the_same_simulation(lake):
    def flown(sim):
        rov = sim.vehicles["rov"]
        rov.release()
        rov.command(np.linspace(-0.5, 0.4, 8))
        sim.step(800)
        return rov.position, rov.sensors["usbl"].read().position, rov.sensors["down"].read().rgb

    saved, fresh = halocline.load(lake), halocline.load("lake-pipeline", seed=4)
    np.testing.assert_equal(flown(saved), flown(fresh))
    assert core_of(saved).scenario.tasks == core_of(fresh).scenario.tasks != ()


def test_edits_to_a_saved_stage_count(lake, tmp_path):
    stage = Usd.Stage.Open(Usd.Stage.Open(str(lake)).Flatten())
    stage.GetAttributeAtPath("/World/Scenario.halocline:water:density").Set(1025.0)
    stage.GetAttributeAtPath("/World/Vehicles/Rov.xformOp:translate").Set((1, 2, -3))
    stage.GetAttributeAtPath("/World/Vehicles/Rov/Down.halocline:width").Set(64)
    stage.GetAttributeAtPath("/World/Gate1.xformOp:translate").Set((5, 5, -5))
    stage.GetPrimAtPath("/World/Vehicles/Rov/Front").SetActive(False)
    stage.Export(str(tmp_path / "edited.usdc"))
    sim = halocline.load(tmp_path / "edited.usdc")
    rov = sim.vehicles["rov"]
    assert sim.water.density == 1025 and rov.position.tolist() == [[1, 2, -3]] and "front" not in rov.sensors
    assert rov.sensors["down"].read().rgb.shape == (1, 240, 64, 3)
    assert core_of(sim).loaded.prop_prims["gate1"].position.tolist() == [5, 5, -5]

    stage.GetAttributeAtPath("/World/Vehicles/Rov.halocline:mass").Set(-1.0)
    stage.Export(str(tmp_path / "edited.usdc"))
    with pytest.raises(halocline.InputError, match=r"edited.usdc: vehicles\[0\].model.mass must be positive"):
        halocline.load(tmp_path / "edited.usdc")


@pytest.mark.parametrize("suffix", ["usda", "usdz"])
def test_names_and_text_stay_text_on_a_stage(tmp_path, suffix):
    text = 'a "quote", an @asset@ and a </World> path }'
    vehicles = [{"name": "My-ROV", "model": "bluerov2"}]
    props = [{"name": name, "model": "box"} for name in ("vehicles", "Sun", "a-b")]
    loaded = load_scenario({"version": 1, "world": "pool", "description": text, "vehicles": vehicles, "props": props})
    save_stage(loaded.stage, tmp_path / f"pool.{suffix}")
    again = load_scenario(tmp_path / f"pool.{suffix}")
    assert again.scenario.description == text and again.scenario.vehicles[0].name == "My-ROV"
    assert list(again.prop_prims) == ["vehicles", "Sun", "a-b"]


MESH = (
    "point3f[] points = [(0,0,0),(1,0,0),(0,{},0)]\nint[] faceVertexCounts = [{}]\nint[] faceVertexIndices = [0,1,{}]"
)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('def Mesh "Bed" {', "not a usable USD stage"),
        ('def "Bed" (references = @gone.usd@) {}', "is incomplete.*gone.usd"),
        ('def "A" (references = </B>) {}\ndef "B" (references = </A>) {}', "is incomplete.*[Cc]ycle"),
        ('def Mesh "Bed" {\n' + MESH.format(1, 3, 7) + "\n}", "/Bed refers to point 7, but has 3"),
        ('def Mesh "Bed" {\n' + MESH.format(1, 4, 2) + "\n}", "/Bed has 3 faceVertexIndices"),
        ('def Mesh "Bed" {\n' + MESH.format("nan", 3, 2) + "\n}", "/Bed has a point that is not a finite"),
        ('def Sphere "Ball" {\ndouble radius = -1\n}', "/Ball has a radius of -1"),
        ('def PointInstancer "P" {\nint[] protoIndices = [0]\n}', "/P refers to a prototype"),
        (
            'def PointInstancer "P" {\nint[] protoIndices = [0]\npoint3f[] positions = [(0,0,0)]\n'
            "rel prototypes = </P>\n}",
            "instance of itself",
        ),
        ('def "V" {\nstring halocline:kind = "vehicel"\n}', '/V has an unknown halocline:kind. Did you mean "vehicle"'),
        ('def "S" {\nstring halocline:kind = "scenario"\nint halocline:version = 2\n}', "version is 2"),
    ],
)
def test_a_broken_stage_gets_one_line_with_the_cause(tmp_path, capfd, body, cause):
    (tmp_path / "bad.usda").write_text(f"#usda 1.0\n{body}\n")
    with pytest.raises(halocline.InputError, match=f"bad.usda.*{cause}") as caught:
        halocline.load(tmp_path / "bad.usda")
    assert "\n" not in str(caught.value) and capfd.readouterr().err == ""


def test_the_fleet_moves_the_same_from_a_saved_stage(tmp_path):
    models = {"remus100": -5, "blueboat": 0, "quadcopter": 5, "rover": 1.06}
    vehicles = [{"name": name, "model": name, "position": [9 * z, 0, z]} for name, z in models.items()]
    keys = {"props": [slab(position=(9.5, 0, 0.5), size=(6, 6, 1))], "wind": {"speed": 4, "gust": 0.3}}
    faults = [{"type": "dead", "vehicle": "blueboat", "actuator": 2, "start": 0.5}]
    path = write_scenario(tmp_path / "fleet.yaml", vehicles=vehicles, faults=faults, **keys)
    assert cli("stage", path, "--out", tmp_path / "fleet.usda").returncode == 0

    def ends(source):
        sim = halocline.load(source)
        for vehicle in sim.vehicles.values():
            vehicle.command([0.8] * vehicle.num_actuators)
        advance(sim, 1)
        return np.array([vehicle.position[0] for vehicle in sim.vehicles.values()])

    assert ends(tmp_path / "fleet.usda") == pytest.approx(ends(path), abs=1e-6)
