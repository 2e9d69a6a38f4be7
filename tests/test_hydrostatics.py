import json

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from halocline import InputError
from halocline._cli.main import app
from support import add_mesh, cli, new_stage, uneven_box, wigley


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
    assert found["volume"] == pytest.approx(4) and not any("twice" in note for note in found["notes"])


@pytest.mark.parametrize("second", [trimesh.transformations.translation_matrix((1, 0, 0)), np.diag([1, -1, 1, 1])])
def test_overlapping_shells_are_not_passed_in_silence(tmp_path, second):
    pair = [trimesh.creation.box((2, 2, 1)), trimesh.creation.box((2, 2, 1)).apply_transform(second)]
    found = report(saved(trimesh.util.concatenate(pair), tmp_path / "two.stl"), "--waterline", 0)
    assert "counted twice" in " ".join(found["notes"])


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
    assert report(data / "meshes/bluerov2_phy.obj", "--waterline", 1)["volume"] == pytest.approx(0.019539, rel=1e-3)
    with pytest.raises(InputError, match="is not closed"):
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
def test_a_file_cut_short_is_refused_or_repaired_aloud(tmp_path, suffix, cut, junk):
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
