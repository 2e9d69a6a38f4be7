import json
import re

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from typer.testing import CliRunner

from halocline import InputError
from halocline._cli.main import app
from halocline._importers import shrinkwrap
from halocline._mesh import repair
from support.common import add_mesh, cli, new_stage, uneven_box, wigley


def report(path, *options):
    result = CliRunner().invoke(app, ["hydrostatics", str(path), *map(str, options), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def saved(mesh, path):
    mesh.export(path)
    return path


def assert_is_barge(found):
    """4 by 2 by 1 m about the origin, at a draft of 0.375 m."""
    assert found["waterline"] == pytest.approx(-0.125, abs=1e-6)
    assert found["volume"] == pytest.approx(3.0, rel=1e-5)
    assert found["center_of_buoyancy"] == pytest.approx([0, 0, -0.3125], abs=1e-5)
    assert found["waterplane_area"] == pytest.approx(8.0, rel=1e-5)
    assert found["wetted_area"] == pytest.approx(8.0 + 12 * 0.375, rel=1e-5)
    assert found["bm_transverse"] == pytest.approx(2**2 / (12 * 0.375), rel=1e-5)
    assert found["bm_longitudinal"] == pytest.approx(4**2 / (12 * 0.375), rel=1e-5)


@pytest.mark.parametrize("suffix", ["stl", "obj", "ply", "dae", "glb", "STL"])
def test_box_has_its_closed_forms_in_every_format(tmp_path, suffix):
    assert_is_barge(report(saved(uneven_box((4, 2, 1), 0), tmp_path / f"barge.{suffix}"), "--mass", 3000))


@given(seed=st.integers(0, 10**6), splits=st.integers(0, 80))
def test_triangulation_changes_nothing(tmp_path, seed, splits):
    assert_is_barge(report(saved(uneven_box((4, 2, 1), seed, splits), tmp_path / "barge.obj"), "--waterline", -0.125))


@given(seed=st.integers(0, 10**6), level=st.floats(0.1, 0.9))
def test_any_convex_hull_displaces_what_qhull_finds_under_the_water(tmp_path, seed, level):
    from scipy.spatial import ConvexHull

    points = np.random.default_rng(seed).normal(size=(20, 3))
    mesh, z = trimesh.convex.convex_hull(points), np.interp(level, [0, 1], [points[:, 2].min(), points[:, 2].max()])
    wet, dry = points[points[:, 2] < z, None], points[points[:, 2] >= z]
    crossings = wet + (dry - wet) * (z - wet[..., 2:]) / (dry[:, 2:] - wet[..., 2:])
    expected = ConvexHull(np.concatenate([wet[:, 0], crossings.reshape(-1, 3)])).volume
    assert report(saved(mesh, tmp_path / "lump.obj"), "--waterline", z)["volume"] == pytest.approx(expected, rel=1e-5)


def test_usd_in_centimetres_with_y_up_is_read_in_metres(tmp_path):
    stage, mesh = new_stage(tmp_path / "barge.usda", "Y", 0.01), trimesh.creation.box((400, 100, 200))
    add_mesh(stage, "/Hull", mesh.vertices, mesh.faces)
    stage.Save()
    assert_is_barge(report(tmp_path / "barge.usda", "--mass", 3075, "--density", "salt"))


def test_collada_unit_and_up_axis_are_obeyed(tmp_path):
    text = trimesh.creation.box((400, 100, 200)).export(file_type="dae").decode()
    own = '<contributor><authoring_tool>CAD</authoring_tool></contributor><unit name="cm" meter="0.01"/><up_axis>'
    (tmp_path / "barge.dae").write_text(text.replace("<up_axis>", own))
    assert_is_barge(report(tmp_path / "barge.dae", "--mass", 3000))


def test_options_give_the_units_and_axis_of_a_file_that_has_none(tmp_path):
    path = saved(trimesh.creation.box((4000, 1000, 2000)), tmp_path / "barge.stl")
    assert_is_barge(report(path, "--mass", 3000, "--units", "MM", "--up", "y"))


def test_wigley_hull_has_its_volume_and_metacentre(tmp_path):
    found = report(saved(wigley(), tmp_path / "wigley.stl"), "--waterline", 0)
    assert found["volume"] == pytest.approx(4 / 9 * 10 * 1 * 0.625, rel=5e-3)
    assert found["bm_transverse"] == pytest.approx(3 * 1**2 / (35 * 0.625), rel=5e-3)
    assert found["center_of_buoyancy"][2] == pytest.approx(-3 / 8 * 0.625, rel=5e-3)


def test_waterline_on_the_deck_and_above_it(tmp_path):
    path = saved(trimesh.creation.box((4, 2, 1)), tmp_path / "barge.stl")
    awash, under = report(path, "--waterline", 0.5), report(path, "--waterline", 30)
    assert (awash["volume"], awash["waterplane_area"]) == pytest.approx((8, 8))
    assert (under["volume"], under["waterplane_area"], under["wetted_area"]) == pytest.approx((8, 0, 28))


def inside_out(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces[:, ::-1], process=False)


def mixed_winding(mesh):
    return trimesh.Trimesh(mesh.vertices, [f[::-1] if i % 3 else f for i, f in enumerate(mesh.faces)], process=False)


def open_deck(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.faces[mesh.face_normals[:, 2] < 0.5], process=False)


def hollow(mesh):
    return trimesh.util.concatenate([mesh, inside_out(trimesh.creation.box((3.9, 1.9, 0.9)))])


def twice(mesh):
    return trimesh.util.concatenate([mesh, mesh])


def with_a_finer_copy(mesh):
    return trimesh.util.concatenate([mesh, mesh.subdivide()])


def two_sided(mesh):
    return trimesh.util.concatenate([mesh, inside_out(mesh)])


def one_face_twice(mesh):
    return trimesh.Trimesh(mesh.vertices, [*mesh.faces, *mesh.faces[mesh.face_normals[:, 2] < -0.5][:1]], process=False)


@pytest.mark.parametrize(
    "damage", [inside_out, mixed_winding, open_deck, hollow, twice, with_a_finer_copy, two_sided, one_face_twice]
)
def test_an_unambiguous_fault_is_repaired_and_named(tmp_path, damage):
    found = report(saved(damage(uneven_box((4, 2, 1), 1)), tmp_path / "barge.stl"), "--mass", 3000)
    assert_is_barge(found)
    assert found["notes"]


def test_faces_finer_than_their_neighbours_need_no_repair(tmp_path):
    box = trimesh.creation.box((4, 2, 1))
    points, faces = trimesh.remesh.subdivide(*trimesh.remesh.subdivide(box.vertices, box.faces, [0, 5]), [3, 12])
    found = report(saved(trimesh.Trimesh(points, faces), tmp_path / "barge.stl"), "--mass", 3000)
    assert_is_barge(found)
    assert found["notes"] == []


def test_parts_that_only_touch_add_up(tmp_path):
    halves = [trimesh.creation.box((2, 2, 1)).apply_translation((x, 0, 0)) for x in (-1, 1)]
    found = report(saved(trimesh.util.concatenate(halves), tmp_path / "two.stl"), "--waterline", 0)
    assert found["volume"] == pytest.approx(4) and found["wetted_area"] == pytest.approx(8 + 6)


@pytest.mark.parametrize(
    ("second", "length"), [(trimesh.transformations.translation_matrix((1, 0, 0)), 3), (np.diag([1, -1, 1, 1]), 2)]
)
def test_overlapping_shells_count_once(tmp_path, second, length):
    pair = [trimesh.creation.box((2, 2, 1)), trimesh.creation.box((2, 2, 1)).apply_transform(second)]
    found = report(saved(trimesh.util.concatenate(pair), tmp_path / "two.stl"), "--waterline", 0)
    assert (found["volume"], found["wetted_area"]) == pytest.approx((length, 2 * length + length + 2))
    assert "overlap" in " ".join(found["notes"])


@given(seed=st.integers(0, 10**6), count=st.integers(2, 6), suffix=st.sampled_from(["stl", "obj"]))
def test_boxes_on_a_lattice_hold_the_cells_that_any_of_them_covers(tmp_path, seed, count, suffix):
    random, cells, boxes = np.random.default_rng(seed), np.zeros((4, 4, 4), dtype=bool), []
    for _ in range(count):
        low, high = np.sort([random.choice(5, 2, replace=False) for _ in range(3)]).T
        cells[tuple(map(slice, low, high))] = True
        box = trimesh.creation.box(bounds=[low, high])
        boxes.append(inside_out(box) if random.random() < 0.3 else box)
    path = saved(trimesh.util.concatenate(boxes), tmp_path / f"heap.{suffix}")
    found = report(path, "--waterline", 5, "--hollows", "flooded")
    assert found["volume"] == pytest.approx(ndimage.binary_fill_holes(cells).sum())


def test_two_spheres_hold_all_but_their_lens(tmp_path):
    ball = trimesh.creation.icosphere(3)
    pair = trimesh.util.concatenate([ball, ball.copy().apply_translation((1, 0, 0))])
    found = report(saved(pair, tmp_path / "two.ply"), "--waterline", 2)
    assert found["volume"] == pytest.approx(ball.volume * (2 - 5 / 16), rel=2e-3)


def test_without_manifold_overlap_and_cavities_are_refused_and_an_inner_skin_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(repair, "has_manifold", lambda: False)
    assert_is_barge(report(saved(hollow(trimesh.creation.box((4, 2, 1))), tmp_path / "a.stl"), "--mass", 3000))
    pair = trimesh.util.concatenate([trimesh.creation.box((2, 2, 1)), trimesh.creation.box((1, 1, 3))])
    coracle = revolved([(0, 0), (1, 0), (2, 1), (1.9, 1), (0.95, 0.05), (0, 0.05)])
    for mesh, cause in ((pair, "shells that overlap"), (coracle, "is open above")):
        with pytest.raises(InputError, match=f"{cause}.*needs manifold3d"):
            report(saved(mesh, tmp_path / "b.stl"), "--waterline", 0.4)


def revolved(profile):
    return trimesh.creation.revolve(profile, sections=24)


def test_an_open_boat_with_thick_walls_displaces_its_outside(tmp_path):
    path = saved(revolved([(0, 0), (1, 0), (2, 1), (1.9, 1), (0.95, 0.05), (0, 0.05)]), tmp_path / "coracle.stl")
    polygon = 12 * np.sin(np.pi / 12)
    dry, flooded = (report(path, "--waterline", 0.5, *more) for more in ([], ["--hollows", "flooded"]))
    assert dry["volume"] == pytest.approx(polygon * (1.5**3 - 1) / 3, rel=1e-5)
    assert dry["waterplane_area"] == pytest.approx(polygon * 1.5**2, rel=1e-5)
    assert "hollows to flooded" in " ".join(dry["notes"])
    assert dry["volume"] - flooded["volume"] == pytest.approx(polygon * (1.4**3 - 0.95**3) / 3, rel=1e-5)


def test_a_hold_under_a_hatch_is_dry_and_a_small_well_floods(tmp_path):
    polygon = 12 * np.sin(np.pi / 12)
    lip = [(0.3, 1), (0.3, 0.7), (0.35, 0.7), (0.35, 0.95)]
    hold = revolved([(0, 0), (1, 0), (1, 1), *lip, (0.95, 0.95), (0.95, 0.05), (0, 0.05)])
    assert report(saved(hold, tmp_path / "a.stl"), "--waterline", 2)["volume"] == pytest.approx(polygon, rel=1e-5)
    path = saved(revolved([(0, 0), (1, 0), (1, 1), (0.5, 1), (0.5, 0.6), (0, 0.6)]), tmp_path / "b.stl")
    found = report(path, "--waterline", 2)
    assert found["volume"] == pytest.approx(0.9 * polygon, rel=1e-5) and "hollows to dry" in found["notes"][0]
    assert report(path, "--waterline", 2, "--hollows", "dry")["volume"] == pytest.approx(polygon, rel=1e-5)


def test_a_shell_with_a_hole_in_its_bottom_is_not_passed_in_silence(tmp_path):
    shell = revolved([(0, 0.98), (0.98, 0.98), (0.98, 0.02), (0.1, 0.02), (0.1, 0), (1, 0), (1, 1), (0, 1)])
    assert "--gap" in report(saved(shell, tmp_path / "bell.stl"), "--waterline", 2)["notes"][0]


def test_an_open_deck_that_is_not_convex_is_closed_within_its_rim(tmp_path):
    outline = [(0, 0), (4, 0), (4, 1), (1, 1), (1, 2), (4, 2), (4, 3), (0, 3)]
    lines = [f"v {x} {y} {z}" for z in (0, 1) for x, y in outline] + ["f 8 7 6 5 4 3 2 1"]
    lines += [f"f {i + 1} {(i + 1) % 8 + 1} {(i + 1) % 8 + 9} {i + 9}" for i in range(8)]
    (tmp_path / "cat.obj").write_text("\n".join(lines))
    found = report(tmp_path / "cat.obj", "--waterline", 2)
    assert (found["volume"], found["wetted_area"]) == pytest.approx((9, 2 * 9 + 20))


def test_a_self_intersecting_surface_is_refused(tmp_path):
    angle = np.linspace(0, 4 * np.pi, 25)[:-1]
    ring = (1 + 0.2 * np.cos(angle / 2))[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    points = [*([x, y, 0] for x, y in ring), [0, 0, 1], [0, 0, -1]]
    faces = [face for i in range(24) for face in ([i, (i + 1) % 24, 24], [(i + 1) % 24, i, 25])]
    with pytest.raises(InputError, match=r"passes through itself.*--wrap"):
        report(saved(trimesh.Trimesh(points, faces), tmp_path / "knot.stl"), "--waterline", 0)


@pytest.fixture
def coarse_wrapping(monkeypatch):
    monkeypatch.setattr(shrinkwrap, "_CELLS", 60_000)


def test_plates_that_do_not_meet_are_refused_or_wrapped(tmp_path, coarse_wrapping):
    corners = open_deck(trimesh.creation.box((4, 2, 1))).triangles
    corners = corners + 0.01 * (corners.mean(axis=1, keepdims=True) - corners)
    path = saved(trimesh.Trimesh(**trimesh.triangles.to_kwargs(corners)), tmp_path / "plates.stl")
    with pytest.raises(InputError, match="--wrap"):
        report(path, "--waterline", 0)
    found = report(path, "--waterline", 0, "--wrap")
    assert found["volume"] == pytest.approx(4, rel=0.01) and "estimate" in found["notes"][0]


def test_a_leak_wider_than_the_wrapping_names_the_gap_that_closes_it(tmp_path, coarse_wrapping):
    ball = trimesh.creation.icosphere(3)
    path = saved(trimesh.Trimesh(ball.vertices, ball.faces[ball.face_normals[:, 2] > -0.97]), tmp_path / "ball.stl")
    with pytest.raises(InputError, match="Close them with --gap") as refusal:
        report(path, "--waterline", 2, "--wrap")
    gap = re.search(r"--gap ([\d.]+\d)", str(refusal.value))[1]
    assert report(path, "--waterline", 2, "--gap", gap)["volume"] == pytest.approx(ball.volume, rel=0.02)


def test_a_size_that_suggests_another_unit_is_named(tmp_path):
    assert "--units" in report(saved(trimesh.creation.box((45, 35, 26)), tmp_path / "a.stl"), "--mass", 1e6)["notes"][0]
    with pytest.raises(InputError, match="--units"):
        report(saved(trimesh.creation.box((4000, 2000, 1000)), tmp_path / "b.stl"), "--mass", 3000)


def test_obj_with_a_concave_polygon_saved_on_windows(tmp_path):
    outline = [(2.5, 0), (2.5, 1), (1, 1), (1, 2), (0, 2), (0, 0)]
    lines = [f"v {x} {y} {z}".replace(".", ",") for z in (0, 1) for x, y in outline]
    lines += ["f 6 5 4 3 2 1", "F 8/1 9/1 10/1 11/1 12/1 7/1"] + [
        f"f {i + 1} {(i + 1) % 6 + 1} {(i + 1) % 6 + 7} {i + 7}" for i in range(6)
    ]
    (tmp_path / "ell.obj").write_bytes("\r\n".join(["# caf\xe9", *lines]).encode("utf-8-sig"))
    found = report(tmp_path / "ell.obj", "--waterline", 2)
    assert (found["volume"], found["wetted_area"]) == pytest.approx((3.5, 2 * 3.5 + 9))


def test_real_meshes_are_measured_or_refused(data):
    assert report(data / "meshes/bluerov2_phy.obj", "--waterline", 1)["volume"] == pytest.approx(0.019367, rel=1e-4)
    with pytest.raises(InputError, match=r"is not closed.*--wrap"):
        report(data / "meshes/WAM-V-Base.dae", "--waterline", 0.2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--mass", 9000], "sinks with 9000 kg"),
        (["--mass", -1], "--mass must be positive"),
        (["--waterline", -3], "not above the keel"),
        (["--waterline", "nan"], "finite"),
        (["--mass", 1, "--units", "cubits"], "--units cannot be"),
        ([], "either --waterline or --mass"),
    ],
)
def test_impossible_requests_name_their_cause(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        report(saved(trimesh.creation.box((4, 2, 1)), tmp_path / "barge.stl"), *options)


@given(suffix=st.sampled_from(["stl", "obj", "ply", "dae", "glb"]), cut=st.floats(0, 0.6), junk=st.binary(max_size=30))
def test_a_truncated_file_is_refused_or_repaired_with_a_warning(tmp_path, suffix, cut, junk):
    path = saved(uneven_box((4, 2, 1), 0), tmp_path / f"barge.{suffix}")
    path.write_bytes(path.read_bytes()[: int(cut * path.stat().st_size)] + junk)
    try:
        assert report(path, "--waterline", 0)["notes"]
    except InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)


def test_text_report_from_the_command_line(tmp_path):
    result = cli("hydrostatics", saved(trimesh.creation.box((4, 2, 1)), tmp_path / "barge.stl"), "--mass", 3000)
    assert (result.returncode, result.stderr) == (0, "")
    assert "draft 0.375 m" in result.stdout
