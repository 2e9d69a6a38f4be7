"""`halocline import survey`, and the worlds that it writes."""

import shutil
import sys

import numpy as np
import pytest
from PIL import Image
from pxr import Usd, UsdGeom
from pyproj import CRS, Geod, Transformer
from rasterio.transform import Affine

import halocline
from halocline._bench.worlds import write_soundings
from halocline._importers.survey.orthophoto import drape
from halocline._sim.simulation import core_of
from halocline._worlds.bed import Bed
from support.common import cli_with_peak_memory
from support.survey import (
    EAST,
    NORTH,
    UTM,
    Survey,
    bed_of,
    command,
    heights,
    imported,
    in_utm,
    random_rows,
    tilted,
    write_rows,
)
from support.survey_boat import run_lawnmower_survey
from support.survey_files import geotiff

TO_DEGREES = Transformer.from_crs(UTM, "EPSG:4326", always_xy=True)
QUARTERS = {(-1, 1): (255, 0, 0), (1, 1): (0, 255, 0), (-1, -1): (0, 0, 255), (1, -1): (255, 255, 0)}
"""By east and north."""


def quadrant_bands():
    """Bands of a picture with north up, shape (3, 40, 40)."""
    return np.array(list(QUARTERS.values()), "u1").reshape(2, 2, 3).repeat(20, 0).repeat(20, 1).transpose(2, 0, 1)


def photo_in_degrees(path):
    """Its quarters meet at the middle of the survey."""
    longitude, latitude = TO_DEGREES.transform(EAST + 30, NORTH + 20)
    return geotiff(path, quadrant_bands(), Affine(2e-5, 0, longitude - 4e-4, 0, -2e-5, latitude + 4e-4), "EPSG:4326")


@pytest.fixture
def soundings(tmp_path):
    return write_rows(tmp_path / "reef.csv", in_utm(random_rows()))


def test_an_import_is_a_world_whose_bed_water_and_gps_agree_with_the_survey(tmp_path, capsys):
    rows = random_rows(1500, bed=lambda x, y: tilted(x, y) + 60)
    rows = rows[np.hypot(rows[:, 0] - 45, rows[:, 1] - 10) > 6]
    rows[5:8, 2] += 7
    path = write_rows(tmp_path / 'a "$_{$ <b>@.csv', in_utm(rows))
    done = imported(capsys, path, out := tmp_path / "new" / "reef.usda", "--crs", "32748", "--water-level", 50)
    assert (done["points_read"], done["points_rejected"], done["crs"]) == (len(rows), 3, UTM)
    kept = np.delete(rows[:, 2], [5, 6, 7])
    assert [*done["size"], done["z_min"], done["z_max"]] == pytest.approx([60, 40, kept.min(), kept.max()], abs=3e-3)
    assert sorted(each.name for each in out.parent.iterdir()) == ["reef-preview.png", "reef.usda"]
    picture = np.array(Image.open(done["preview"]).convert("RGB")).astype(int)
    assert (np.abs(picture - (228, 22, 43)).sum(axis=2) < 20).sum() > 150, "three spikes and their key, in red"

    stage = Usd.Stage.Open(str(out))
    prim = stage.GetPrimAtPath("/World/Survey")
    said = {key: prim.GetAttribute(f"halocline:{key}").Get() for key in ("kind", "source", "crs", "points_rejected")}
    assert said == {"kind": "survey", "source": path.name, "crs": UTM, "points_rejected": 3}
    points, measured = bed_of(out)
    out_of_gap = np.hypot(points[:, 0] - 15, points[:, 1] + 10)
    assert measured[out_of_gap < 3].max() == 0 and measured[out_of_gap > 7].mean() > 0.95

    boat = {
        "name": "boat",
        "model": "blueboat",
        "position": [20, -10, 50],
        "sensors": [{"name": "gps", "type": "gps", "noise": 0}],
    }
    sim = halocline.load({"version": 1, "world": str(out), "vehicles": [boat]})
    assert (sim.water.height([0.0, 0.0]).item(), sim.water.density) == (50, 1025)
    fix = sim.vehicles["boat"].sensors["gps"].read()
    place = fix.longitude[0], fix.latitude[0]
    bearing, _, distance = Geod(ellps="WGS84").inv(*TO_DEGREES.transform(EAST + 30, NORTH + 20), *place)
    assert (bearing, distance) == pytest.approx((np.degrees(np.arctan2(20, -10)), np.hypot(20, 10)), abs=1e-3)
    x, y = TO_DEGREES.transform(*place, direction="INVERSE")
    assert heights(sim, [[20, -10]], 49)[0] == pytest.approx(tilted(x - EAST, y - NORTH) + 60, abs=3e-3)
    assert command(capsys, "render", out, "--out", tmp_path / "view.jpg", "--sensor", "nothing")[2].endswith(
        "Choose from view.\n"
    )


def test_a_camera_sees_the_orthophoto_the_right_way_round_after_the_files_move(tmp_path, capsys, soundings):
    flags = ["--crs", UTM, "--water-level", -30, "--orthophoto", photo_in_degrees(tmp_path / "photo.tif")]
    imported(capsys, soundings, tmp_path / "first" / "reef.usdc", *flags)
    shutil.move(tmp_path / "first", tmp_path / "moved")
    eye = {
        "name": "eye",
        "type": "camera",
        "width": 32,
        "height": 32,
        "rpy_deg": [0, 90, 0],
        "fov_deg": 60,
        "max_range": 99,
    }
    drone = {"name": "drone", "model": "quadcopter", "position": [0, 0, 10], "rpy_deg": [0, 0, 90], "sensors": [eye]}
    sim = halocline.load({"version": 1, "world": str(tmp_path / "moved" / "reef.usdc"), "vehicles": [drone]})
    seen = sim.vehicles["drone"].sensors["eye"].read().rgb[0]
    for (east, north), color in QUARTERS.items():
        pixel = seen[16 - 8 * north, 16 + 8 * east]
        assert (pixel > 0.6 * pixel.max()).tolist() == [band > 0 for band in color]


@pytest.mark.parametrize("kind", ["degrees", "png", "16 bits"])
def test_an_orthophoto_is_georeferenced_by_its_own_crs(tmp_path, soundings, kind):
    path, matrix = tmp_path / "photo.tif", Affine(0.5, 0, EAST + 20, 0, -0.5, NORTH + 30)
    if kind == "png":
        Image.fromarray(quadrant_bands().transpose(1, 2, 0)).save(path := path.with_suffix(".png"))
        path.with_suffix(".pgw").write_text(f"0.5 0 0 -0.5 {EAST + 20.25} {NORTH + 29.75}")
    else:
        photo_in_degrees(path) if kind == "degrees" else geotiff(path, quadrant_bands().astype("u2") * 12, matrix)
    survey = Survey(soundings, crs=UTM)
    grid = survey.surface().grid
    texture = np.array(drape(survey.source, path, survey.placed.frame, grid))

    def at(x, y):
        across, up = ((x, y) - grid.bounds[0]) / np.ptp(grid.bounds, axis=0)
        return texture[int((1 - up) * len(texture)), int(across * texture.shape[1])]

    near = 1.5 if kind == "degrees" else 0.45
    for (east, north), color in QUARTERS.items():
        assert at(near * east, near * north) == pytest.approx(color, abs=8)
    assert (np.ptp(at(-25, 15)) < 60) == (kind != "degrees") == any("covers 17%" in note for note in survey.notes)


@pytest.mark.slow
def test_invented_life_is_marked_and_leaves_the_bed_as_it_was(tmp_path, capsys):
    path = write_rows(tmp_path / "reef.csv", random_rows(size=(16, 12), bed=lambda x, y: -4 - 0.3 * x))
    done = imported(capsys, path, out := tmp_path / "reef.usdc", "--crs", "local", "--populate")
    stage = Usd.Stage.Open(str(out))
    assert done["crs"] is None and not stage.GetPrimAtPath("/World/Survey").HasAttribute("halocline:crs")
    instancers = [prim for prim in stage.Traverse() if prim.IsA(UsdGeom.PointInstancer)]
    assert all(prim.GetAttribute("halocline:invented").Get() for prim in instancers)
    x, _, z = np.concatenate([UsdGeom.PointInstancer(prim).GetPositionsAttr().Get() for prim in instancers]).T
    assert len(z) >= done["invented"]["corals"] > 50 and np.abs(z + 4 + 0.3 * (x + 8)).max() < 1.0
    points, _ = bed_of(out)
    assert np.median(np.abs(points[:, 2] + 4 + 0.3 * (points[:, 0] + 8))) < 1e-3
    assert halocline.load(out).fish.position.reshape(-1, 3).shape == (done["invented"]["fish"], 3) != (0, 3)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "Add --crs"),
        (["--z", "down"], "--z"),
        (["--crop", "1,2,3"], "--crop takes 4 values"),
        (["--columns", "x,y,elevaton"], 'Did you mean "elevation"?'),
        (["--water-level", "nan"], "--water-level"),
        (["--cell", "0"], "--cell must be positive"),
        (["--orthophoto", "missing.tif"], "missing.tif: cannot be read"),
    ],
)
def test_bad_input_ends_with_status_2_one_line_and_no_files(tmp_path, capsys, soundings, flags, cause):
    status, output, errors = command(capsys, "import", "survey", soundings, "--out", tmp_path / "reef.usdc", *flags)
    assert (status, output) == (2, "") and errors.count("\n") == 1 and cause in errors
    assert list(tmp_path.iterdir()) == [soundings]


def test_output_is_replaced_only_with_force_and_only_by_a_whole_import(tmp_path, capsys, soundings):
    (out := tmp_path / "reef.usdz").write_text("mine")
    words = ["import", "survey", soundings, "--out", out, "--crs", UTM]
    assert "exists already" in command(capsys, *words)[2]
    elsewhere = geotiff(tmp_path / "elsewhere.tif", quadrant_bands(), Affine(1, 0, EAST + 900, 0, -1, NORTH))
    assert "does not overlap" in command(capsys, *words, "--force", "--orthophoto", elsewhere)[2]
    shutil.copy(elsewhere, own := tmp_path / "reef-preview.png")
    assert "is one of this command's inputs" in command(capsys, *words, "--force", "--orthophoto", own)[2]
    assert out.read_text() == "mine"
    own.unlink()
    status, output, _ = command(capsys, *words, "--force", "--orthophoto", photo_in_degrees(tmp_path / "photo.tif"))
    assert status == 0 and "300 read, of which 0 rejected" in output
    stage = Usd.Stage.Open(str(out))
    assert ".usdz[" in stage.GetAttributeAtPath("/World/Survey/Bed/Orthophoto/Map.inputs:file").Get().resolvedPath
    assert not list(tmp_path.glob(".*")) and not list(tmp_path.glob("*.jpg"))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["reef_shapefile", "baja_ship_soundings.csv", "autzen_trim_land_only.laz"])
def test_a_public_sample_runs_and_renders(tmp_path, capsys, data, name):
    done = imported(
        capsys, data / "bathymetry" / name, out := tmp_path / "world.usdc", *["--z", "depth"] * ("reef" in name)
    )
    assert CRS(done["crs"]).is_geographic == ("baja" in name)
    assert command(capsys, "run", out, "--duration", 1, "--out", tmp_path / "run")[0] == 0
    assert command(capsys, "render", out, "--out", tmp_path / "view.png")[0] == 0
    assert np.array(Image.open(tmp_path / "view.png")).std(axis=(0, 1)).max() > 5


@pytest.mark.slow
@pytest.mark.parametrize("reef", [{"density": 0}, {}], ids=["bare", "with corals"])
def test_a_boat_s_own_survey_of_the_reef_gives_back_its_bed_within_10_cm(tmp_path, capsys, reef):
    """The truth is whatever a ray from above meets first. The bed is where that is not a coral.

    Corals come back too, though less closely, since one height for each place cannot hold branches and overhangs.
    """
    patch, random = (-20, -100, 10, -88), np.random.default_rng(1)
    sim, rows = run_lawnmower_survey(*patch, lines=4, reef=reef, life={"abundance": 0})
    spiked = random.choice(len(rows), len(rows) // 100, replace=False)
    rows[spiked, 2] += random.choice([-1, 1], len(spiked)) * random.uniform(1, 5, len(spiked))
    path = write_rows(tmp_path / "soundings.csv", rows)
    done = imported(capsys, path, tmp_path / "twin.usdc", "--crs", "local")
    places = random.uniform(patch[:2], patch[2:], (20_000, 2))
    truth, middle = heights(sim, places, -1.0), np.reshape(done["extent"], (2, 2)).mean(axis=0)
    errors = heights(halocline.load(tmp_path / "twin.usdc"), places - middle) - truth
    coral = truth > Bed(core_of(sim).loaded.stage, "reef")(places) + 0.02
    bed, everything = (np.sqrt(np.mean(each**2)) for each in (errors[~coral], errors))
    print(f"{done['points_rejected']} of {len(rows)} rejected; {coral.mean():.0%} coral; {bed:.4f}, {everything:.4f} m")
    assert np.ptp(truth) > 3 and (coral.mean() > 0.1) == (not reef)
    assert 0.95 * len(spiked) < done["points_rejected"] < 1.5 * len(spiked)
    assert bed < 0.1
    assert everything < 0.15


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_ten_million_soundings_import_in_under_4_gb(tmp_path):
    write_soundings(path := tmp_path / "soundings.csv", 10_000_000)
    done, peak = cli_with_peak_memory("import", "survey", path, "--out", tmp_path / "world.usdc", "--crs", UTM)
    path.unlink()
    assert done.returncode == 0 and "10,000,000 read" in done.stdout
    assert peak < 4e9
