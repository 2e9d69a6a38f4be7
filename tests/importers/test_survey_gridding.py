"""Gridding soundings into a seabed: true distances, outlier rejection, steep ground and gap filling."""

import numpy as np
import pytest
from pyproj import Geod, Transformer
from scipy.interpolate import LinearNDInterpolator

from halocline._geodesy import to_geodetic
from halocline._mesh import primitives
from halocline._mesh.mesh import Mesh
from halocline._raycast.heightfield import as_height_field
from support.survey import UTM, Survey, in_utm, random_rows, refusal, tilted, write_rows

GEOD = Geod(ellps="WGS84")


def local(tmp_path, rows, **options):
    return Survey(write_rows(tmp_path / "rows.csv", rows), crs="local", **options)


def lattice(bed, count=41, step=1.0):
    x, y = np.meshgrid(np.arange(count) * step, np.arange(count) * step)
    return np.column_stack([x.ravel(), y.ravel(), bed(x, y).ravel()])


def rolling(x, y):
    return -15 + 3 * np.sin(x / 7) * np.cos(y / 9)


@pytest.mark.parametrize(
    ("longitude", "latitude", "crs"),
    [
        (107.9, -5, "EPSG:4326"),
        (107.9, -5, UTM),
        (107.9, -5, "EPSG:3857"),
        (11.9, 60, "EPSG:4326"),
        (11.9, 60, "EPSG:32632"),
        (11.9, 60, "EPSG:3857"),
        (180, 60, "EPSG:4326"),
        (0, -77, "EPSG:3031"),
    ],
)
def test_a_baseline_of_100_m_measures_100_m_on_its_true_bearing(tmp_path, longitude, latitude, crs):
    azimuths = np.array([0.0, 90.0, 180.0, 270.0, 45.0, 225.0])
    ends = GEOD.fwd(np.full(6, longitude), np.full(6, latitude), azimuths, np.full(6, 50.0))[:2]
    rows = zip(*Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform(*ends), -1 - np.arange(6), strict=True)
    survey = Survey(write_rows(tmp_path / "ends.csv", rows, "x,y,z", "{:.10f},{:.10f},{}"), crs=crs)
    points = survey.points[np.argsort(-survey.z)]
    assert points[0, :2] - points[2, :2] == pytest.approx((0, 100), abs=2e-3)
    assert points[1, :2] - points[3, :2] == pytest.approx((100, 0), abs=2e-3)
    assert np.linalg.norm(points[4, :2] - points[5, :2]) == pytest.approx(100, abs=1e-3)
    assert survey.size == pytest.approx((100, 100), abs=0.01 if crs in ("EPSG:4326", "EPSG:3857") else 0.2)


def test_the_world_is_the_gps_tangent_plane_even_far_from_the_origin(tmp_path):
    rows = np.array([[350, 55, -1], [10, 55, -2], [355, 65, -3], [3, 61, -4]])
    survey = Survey(write_rows(tmp_path / "wide.csv", rows, "lon,lat,z"))
    frame = survey.placed.frame
    assert (frame.latitude_deg, frame.longitude_deg) == pytest.approx((60, 0))
    latitude, longitude, _ = to_geodetic(survey.points[np.argsort(-survey.z)], 60, 0, 0)
    assert np.column_stack([longitude % 360, latitude]) == pytest.approx(rows[:, :2], abs=1e-9)
    assert "--crop" in refusal(
        write_rows(tmp_path / "ocean.csv", rows * (1, -1, 1) + [[0, 40, 0]] * np.eye(4)[:, :1], "lon,lat,z")
    )


@pytest.mark.parametrize("sizes", [(1, 10), (5, 5)])
def test_outlier_rejection_removes_every_spike_and_nothing_else(tmp_path, sizes):
    random, rows = np.random.default_rng(1), random_rows(10_000, (100, 80), rolling)
    rows[:, 2] += random.normal(0, 0.03, len(rows))
    rows[2:102, 2] += random.uniform(*sizes, 100) * (random.choice([-1, 1], 100) if sizes[0] == 1 else 1)
    survey = local(tmp_path, rows)
    assert survey.rejected == 100
    assert np.abs(survey.z - rolling(*(survey.points[:, :2] + (50, 40)).T)).max() < 0.15
    assert local(tmp_path, rows, keep_outliers=True).rejected == 0


def test_spikes_are_found_along_a_single_beam_track_and_at_a_mooring(tmp_path):
    x, y = np.tile(np.arange(0, 100, 0.5), 4), np.repeat([0, 25, 50, 75], 200)
    rows = np.concatenate([np.column_stack([x, y, rolling(x, y)]), [[10, 0, rolling(10, 0)]] * 50])
    rows[[33, 270, 555, 820], 2] += 4
    survey = local(tmp_path, rows)
    assert survey.rejected == 4
    assert survey.z == pytest.approx(rolling(*(survey.points[:, :2] + (49.75, 37.5)).T), abs=1e-3)


STEEP = {
    "wall": lambda x, y: np.where(x + 0.3 * y > 25, -35.0, -5.0),
    "slope of 75 degrees": lambda x, y: -5 - 3.73 * np.clip(x - 10, 0, 15),
    "pinnacle": lambda x, y: -30 + 25 * np.exp(-((x - 20) ** 2 + (y - 20) ** 2) / 4),
    "wreck": lambda x, y: -20 + 4.0 * ((np.abs(x - 20) < 6) & (np.abs(y - 20) < 1.6)),
    "trench": lambda x, y: -10 - 6.0 * (np.abs(x - 20) < 1.1),
}


@pytest.mark.parametrize("name", STEEP)
def test_steep_ground_is_kept_to_its_full_height(tmp_path, name):
    rows = lattice(STEEP[name])
    survey = local(tmp_path, rows)
    assert survey.rejected == 0
    assert survey.surface().grid.sample(rows[:, :2] - 20) == pytest.approx(rows[:, 2], abs=1e-3)
    assert local(tmp_path, random_rows(6000, (40, 40), STEEP[name])).rejected <= 6


def test_a_position_far_from_the_rest_is_rejected(tmp_path):
    rows = np.concatenate([in_utm(random_rows()), [[67_300, 9_371_000, -20]]])
    survey = Survey(write_rows(tmp_path / "typo.csv", rows), crs=UTM)
    assert survey.rejected == 1 and survey.size == pytest.approx((60, 40), abs=0.01)


@pytest.mark.parametrize("mesh", ["grid", "triangles"])
def test_a_gap_is_interpolated_and_marked_unmeasured(tmp_path, mesh):
    rows = random_rows(3000)
    surface = local(tmp_path, rows[np.hypot(rows[:, 0] - 20, rows[:, 1] - 25) > 9], mesh=mesh, cell=0.5).surface()
    x, y, z = (surface.points + np.array([30, 20, 0])).T
    inner, out = (np.abs(x - 30) < 27) & (np.abs(y - 20) < 17), np.hypot(x - 20, y - 25)
    assert z[inner] == pytest.approx(tilted(x, y)[inner], abs=2e-3)
    assert (out < 6).sum() > 5 and not surface.measured[out < 6].any()
    assert surface.measured[inner & (out > 10)].mean() > 0.98
    faces = primitives.split_quads(surface.faces) if mesh == "grid" else surface.faces
    a, b, c = surface.points[faces].transpose(1, 0, 2)
    assert (areas := np.cross(b - a, c - a)[:, 2] / 2).min() > 0 and areas.sum() == pytest.approx(60 * 40, rel=2e-3)
    assert (as_height_field(Mesh(surface.points.astype(np.float32).astype(float), faces)) is None) == (mesh != "grid")


def test_dense_soundings_with_pinholes_keep_a_plane_flat(tmp_path, monkeypatch):
    monkeypatch.setattr("halocline._importers.survey.gridding._MAX_RIM_POINTS", 100)
    grid = local(tmp_path, random_rows(5000), cell=0.6).surface().grid
    places = np.random.default_rng(2).uniform((3, 3), (57, 37), (500, 2))
    assert grid.sample(places - (30, 20)) == pytest.approx(tilted(*places.T), abs=0.02)


def test_patches_far_apart_keep_their_detail_as_triangles(tmp_path):
    patch = lattice(rolling, 21)
    surface = local(tmp_path, np.concatenate([patch, patch + np.array([3000, 2000, -5])])).surface()
    assert surface.kind == "triangles" and len(surface.faces) < 50_000
    at = LinearNDInterpolator(surface.points[:, :2], np.column_stack([surface.points[:, 2], surface.measured]))
    assert at(patch[:, :2] - (1510, 1010)) == pytest.approx(np.column_stack([patch[:, 2], np.ones(441)]), abs=1e-3)
    assert at([[-1480, -1000], [0, 0]])[:, 1].tolist() == [0, 0]


@pytest.mark.parametrize("mesh", ["grid", "triangles"])
@pytest.mark.parametrize("heading", [(1, 0), (1, 1)])
def test_one_straight_line_of_soundings_makes_a_bed(tmp_path, mesh, heading):
    rows = np.array([[n * heading[0], n * heading[1], -5 - n / 10] for n in range(21)], float)
    surface = local(tmp_path, rows, mesh=mesh).surface()
    at = LinearNDInterpolator(surface.points[:, :2], surface.points[:, 2])
    assert at(rows[1:-1, :2] - rows[10, :2]) == pytest.approx(rows[1:-1, 2], abs=0.07)


def test_a_cell_that_would_make_too_many_triangles_is_refused(tmp_path):
    assert "larger --cell" in refusal(write_rows(tmp_path / "rows.csv", random_rows()), crs="local", cell=0.001)


def test_the_fill_beside_a_concave_edge_follows_that_edge_and_not_its_far_ends(tmp_path):
    def shelf(x, y):
        return -5 - 95 / (1 + np.exp(-(x - 150) / 5))

    rows = lattice(shelf, 201)[: 201 * 41]
    rows[:, 1] += 3e-4 * (rows[:, 0] - 100) ** 2
    x, y, z = local(tmp_path, rows, z="elevation").surface().points.T
    assert np.abs(z - shelf(x + 100, y))[x < 20].max() < 1
