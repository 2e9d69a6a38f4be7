"""The generated island."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pxr import Usd, UsdGeom, UsdPhysics
from scipy import ndimage

import halocline
from halocline._errors import InputError
from halocline._sim.export import prepare_export
from halocline._sim.scenario_loader import load_scenario
from halocline._sim.simulation import core_of
from halocline._spec.scenario import MATERIALS
from halocline._spec.worlds import CORALS, SCATTER_KINDS, ZONES, ReefSpec, SedimentSpec
from halocline._usd.stage import save_stage
from halocline._worlds.reef import kinds
from halocline._worlds.reef.island import material_of, shape_island
from halocline._worlds.reef.lattice import Lattice, upsample
from halocline._worlds.reef.scatter import MAX_INSTANCES, scatter
from support.common import DEVICE, block

EYE = {"name": "eye", "type": "camera", "width": 64, "height": 48}
DOWN = [0.0, 0.0, -1.0]
SMALL = {
    "version": 1,
    "world": "reef",
    "life": {"abundance": 0},
    "seed": 3,
    "reef": {"size": 80, "health": {"bleached": 0.2, "dead": 0.2}, "scatter": {"anemone": {"density": 0.1}}},
    "vehicles": [
        {"name": "v", "model": block(), "position": [0, -37, -1.5], "rpy_deg": [0, 80, 0], "sensors": [EYE]},
        {"name": "lander", "model": block(), "position": [10, -37, 0], "on_bed": True},
    ],
}


@pytest.fixture(scope="module")
def sim():
    return halocline.load(SMALL, device=DEVICE)


def instancers(stage):
    found = (prim for prim in stage.Traverse() if prim.IsA(UsdGeom.PointInstancer))
    return {prim.GetAttribute("halocline:label").Get(): UsdGeom.PointInstancer(prim) for prim in found}


def places(stage, *labels):
    chosen = [each for label, each in instancers(stage).items() if not labels or label in labels]
    return np.concatenate([np.array(each.GetPositionsAttr().Get()) for each in chosen])


def test_the_island_has_every_kind_in_every_state_of_health(sim):
    corals = {f"{state}{form}-coral" for form in CORALS for state in ("", "bleached-", "dead-")}
    assert {*corals, "terrain", "anemone", "sponge", "seagrass", "rock", "palm", "shrub"} <= set(sim.labels)
    assert set(kinds.KINDS) == set(SCATTER_KINDS)


def test_palms_stand_on_land_and_no_coral_breaks_the_surface(sim):
    assert places(core_of(sim).loaded.stage, "palm")[:, 2].min() > 0.3
    for label, each in instancers(core_of(sim).loaded.stage).items():
        if label.endswith("coral"):
            matrices = np.array(each.ComputeInstanceTransformsAtTime(0, 0))
            for index, path in enumerate(each.GetPrototypesRel().GetTargets()):
                points = np.array(UsdGeom.Mesh.Get(core_of(sim).loaded.stage, path).GetPointsAttr().Get())
                own = matrices[np.array(each.GetProtoIndicesAttr().Get()) == index]
                assert (own[:, :3, 2] @ points.T + own[:, 3:, 2]).max() < 0.0


def test_the_bed_is_two_height_fields_and_instances_share_their_triangles(sim):
    scene, stage = core_of(sim).scene, core_of(sim).loaded.stage
    solids = scene.data.solids.numpy()
    assert sorted(MATERIALS[each] for each in solids["material"][solids["grid"] >= 0]) == ["coral", "sand"]
    authored = sum(len(UsdGeom.Mesh(p).GetFaceVertexCountsAttr().Get()) for p in stage.Traverse() if UsdGeom.Mesh(p))
    assert sum(len(mesh.faces) for mesh in scene.meshes) < authored + 100


def test_a_diver_over_the_slope_sees_mostly_coral_of_several_forms(sim):
    frame = sim.vehicles["v"].sensors["eye"].read()
    seen = np.array(sim.labels)[frame.labels[0]]
    assert np.char.endswith(seen, "coral").mean() > 0.3
    assert len({found.label for found in frame.detections[0]}) >= 5


def test_nothing_grows_where_a_vehicle_stands(sim):
    apart = np.linalg.norm(places(core_of(sim).loaded.stage)[:, :2] - [10, -37], axis=1)
    assert apart.min() > 3.5 and (apart < 7.0).sum() > 10


def test_the_edge_is_60_m_down(sim):
    points = np.array(UsdGeom.Mesh.Get(core_of(sim).loaded.stage, "/World/Terrain/Sediment").GetPointsAttr().Get())
    rim = points[(np.abs(points[:, :2]) == points[:, :2].max(axis=0)).any(axis=1), :2] * 0.999
    assert sim.raycast(np.column_stack([rim, np.zeros(len(rim))]), DOWN) == pytest.approx(60.0, abs=0.3)


def test_a_saved_reef_is_the_same_simulation_and_is_ready_for_other_viewers(sim, tmp_path):
    loaded = load_scenario(SMALL)
    prepare_export(loaded)
    save_stage(loaded.stage, tmp_path / "reef.usdc")
    again = halocline.load(tmp_path / "reef.usdc", device=DEVICE)
    origins = np.random.default_rng(0).uniform((-45, -45, 20), (45, 45, 20), (4000, 3))
    assert np.array_equal(again.raycast(origins, DOWN), sim.raycast(origins, DOWN))
    stage = Usd.Stage.Open(str(tmp_path / "reef.usdc"))
    for each in instancers(stage).values():
        low, high = np.array(each.GetExtentAttr().Get())
        spots = np.array(each.GetPositionsAttr().Get())
        assert (spots >= low).all() and (spots <= high).all()
        for path in each.GetPrototypesRel().GetTargets():
            mesh = UsdGeom.Mesh.Get(stage, path)
            assert mesh.GetNormalsAttr().Get() and mesh.GetPrim().HasAPI(UsdPhysics.CollisionAPI)


@pytest.mark.parametrize(
    ("shape", "islands"), [("cay", (1, 1)), ("bay", (1, 1)), ("atoll", (2, 5)), ("archipelago", (4, 5))]
)
def test_each_preset_has_its_islands_every_zone_and_water_at_the_origin(shape, islands):
    ground = shape_island(ReefSpec(shape, size=100, elevation=6.0), 1).ground
    assert islands[0] <= ndimage.label(ground.heights > 0.1)[1] <= islands[1]
    assert ground.heights.max() == pytest.approx(6.0, abs=0.1)
    assert len(np.unique(ground.zones)) == len(ZONES)
    assert ground.bed(np.zeros((1, 2)))[0] < -2.5


def test_the_seed_repeats_and_ruggedness_roughens():
    first, again, other, smooth = (
        shape_island(ReefSpec(size=80, ruggedness=rugged), seed) for seed, rugged in ((1, 1), (1, 1), (2, 1), (1, 0))
    )
    assert np.array_equal(first.rock, again.rock) and np.abs(first.rock - other.rock).max() > 1.0
    rough, even = ((each.ground.heights - upsample(each.sand))[each.ground.heights < -3] for each in (first, smooth))
    assert rough.mean() > 10 * even.mean() > 0


def test_ripples_and_scars_have_their_heights():
    plain, rippled, scarred = (
        shape_island(ReefSpec(size=80, sediment=SedimentSpec(ripples=ripples, scars=scars)), 0)
        for ripples, scars in ((0.0, 0), (0.2, 0), (0.0, 3))
    )
    ripples = (rippled.sand - plain.sand)[plain.sand < -1.0]
    assert np.ptp(ripples) == pytest.approx(0.2, abs=0.005) and ripples.std() == pytest.approx(0.2 / 8**0.5, rel=0.05)
    furrows = plain.sand - scarred.sand
    assert furrows.max() == pytest.approx(0.25, abs=0.01) and furrows.min() == 0 and (furrows > 0.1).mean() < 0.02


@pytest.mark.parametrize(("millimetres", "material"), [(0.06, "mud"), (0.07, "sand"), (1.9, "sand"), (2.1, "gravel")])
def test_grain_size_picks_wentworths_class(millimetres, material):
    assert material_of(SedimentSpec(grain_size=millimetres)) == material


@pytest.mark.parametrize(
    ("name", "dtype", "white"), [("a.png", np.uint8, 255), ("a.png", np.uint16, 65535), ("a.tif", np.float32, 1)]
)
def test_a_stamp_is_laid_north_up_with_middle_grey_at_the_shore(tmp_path, name, dtype, white):
    greys = np.full((41, 81), 0.4)
    greys[5:15, 10:25], greys[25:35, 50:70], greys[25:35, 10:25] = 1.0, 0.8, 0.0
    Image.fromarray((greys * white).astype(dtype)).save(tmp_path / name)
    spec = ReefSpec(tmp_path / name, size=160, elevation=15.0, ruggedness=0.0)
    heights = shape_island(spec, 0).ground.bed(np.array([[-45.0, 20], [40, -20], [-45, -20], [40, 20]]))
    assert heights == pytest.approx([15.0, 9.0, -20.0, -4.0], abs=0.25)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: path.write_text("1 2 3"), "it is none of PNG"),
        (lambda path: Image.new("RGB", (9, 9), "red").save(path), "it is in colour"),
        (lambda path: Image.new("L", (5000, 4)).save(path), "it is 5000 by 4 pixels"),
        (lambda path: Image.new("F", (9, 9), 40.0).save(path, "TIFF"), "its values must be from 0 to 1"),
        (
            lambda path: (Image.effect_noise((64, 64), 50).save(path), path.write_bytes(path.read_bytes()[:900])),
            ".*trunc",
        ),
    ],
)
def test_a_bad_stamp_is_refused(tmp_path, write, cause):
    write(tmp_path / "stamp.png")
    with pytest.raises(InputError, match=rf"stamp\.png: is no height stamp: {cause}"):
        load_scenario({"version": 1, "world": "reef", "reef": {"shape": str(tmp_path / "stamp.png")}})


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_stamp_of_one_grey_makes_a_plateau(tmp_path, grey):
    Image.new("L", (2, 2), grey).save(tmp_path / "flat.png")
    ground = shape_island(ReefSpec(tmp_path / "flat.png", size=80, ruggedness=0.0), 0).ground
    assert np.isfinite(ground.heights).all()
    assert ground.bed(np.zeros((1, 2)))[0] == pytest.approx({0: -20, 128: 0, 255: 10}[grey], abs=0.3)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"shape": "atol"}, 'reef.shape cannot be "atol". Did you mean "atoll"'),
        ({"shape": "gone.png"}, "reef.shape names a file that does not exist"),
        ({"size": 5000}, "reef.size must be between 80 and 1000"),
        ({"health": 0.4}, "reef.health must be healthy, bleached, dead or shares"),
        ({"health": {"bleached": 0.7, "dead": 0.6}}, "reef.health has shares that add up to 1.3"),
        ({"scatter": {"tabel": {"density": 1}}}, 'reef.scatter.tabel is not a built-in rule.*"table"'),
        ({"scatter": {"table": {"kind": "palm"}}}, 'reef.scatter.table.kind cannot be "palm"'),
        (
            {"scatter": {"table": {"depth": [9, 2]}}},
            r"reef.scatter.table.depth must go from least to most, as in \[2, 9",
        ),
        ({"scatter": {"palm": {"health": "dead"}}}, "reef.scatter.palm.health is only for corals"),
        ({"scatter": ["table"]}, "reef.scatter must be a mapping"),
    ],
)
def test_bad_keys_are_refused_with_their_place(keys, message):
    with pytest.raises(InputError, match=message):
        load_scenario({"version": 1, "world": "reef", "reef": keys})


def test_a_pool_has_no_reef():
    with pytest.raises(InputError, match='scenario: reef is only for "world: reef" or a USD world, not for pool'):
        load_scenario({"version": 1, "world": "pool", "reef": {"health": "dead"}})


@given(st.floats(-9, 9), st.floats(-9, 9), st.floats(0.1, 5), st.integers(0, 99))
def test_lattice_interpolation_is_exact_on_a_plane_and_unchanged_by_refinement(east, north, cell, seed):
    lattice, random = Lattice.centered(4 * cell, 3 * cell, cell), np.random.default_rng(seed)
    points, bumps = random.uniform(-3 * cell, 3 * cell, (50, 2)), random.random(lattice.shape)
    plane = lattice.interpolate(east * lattice.x + north * lattice.y, points)
    assert plane == pytest.approx(points @ [east, north], abs=1e-9)
    assert lattice.finer.interpolate(upsample(bumps), points) == pytest.approx(lattice.interpolate(bumps, points))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_the_cay_has_its_transect_and_its_open_sand_whatever_the_seed(seed):
    ground = shape_island(ReefSpec(), seed).ground
    life = scatter(ground, ReefSpec(), seed)
    x, y, z = life["position"].T
    depths = -ground.bed(np.column_stack([np.linspace(-40, 40, 321), np.full(321, -95.0)]))
    beside = (np.abs(x) < 40) & (np.abs(y + 95) < 2.5)
    assert depths.min() > 3.0 and depths.max() < 10.0
    assert beside.sum() > 300 and (z + life["height"])[beside].max() < -1.2
    patch = (np.abs(ground.lattice.x) <= 20) & (np.abs(ground.lattice.y + 18) <= 10)
    assert not ground.hard[patch].any() and -6.5 < ground.heights[patch].min() < ground.heights[patch].max() < -3.0
    assert not ((np.abs(x) <= 20) & (np.abs(y + 18) <= 10)).any()


@pytest.mark.slow
def test_the_largest_island_stays_within_the_limit():
    stage = load_scenario({"version": 1, "world": "reef", "reef": {"size": 1000, "density": 10, "shape": "bay"}}).stage
    assert MAX_INSTANCES / 10 < len(places(stage)) <= MAX_INSTANCES
