import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pxr import Sdf, UsdGeom
from scipy.spatial.transform import Rotation

from support.common import alone, block, new_stage, rotation, slab, world
from support.pictures import EYE, picture, rays, wall

FINE = {"width": 160, "height": 120}
ANGLES = st.tuples(*[st.floats(-80, 80)] * 3)


def names(reading):
    return [each.name for each in reading.detections[0]]


@settings(max_examples=10)
@given(ANGLES, ANGLES, st.tuples(*[st.floats(0.2, 1)] * 3))
def test_a_box_is_metric_in_the_cameras_frame_and_holds_its_pixels(camera_deg, box_deg, size):
    camera, box = (Rotation.from_euler("xyz", each, degrees=True) for each in (camera_deg, box_deg))
    place = np.array([5000, -3000, -6])
    crate = slab("crate", place + camera.apply([2.5, 0.4, -0.2]), size, rpy_deg=box_deg, label="cargo", color=(1, 1, 1))
    seen = picture(place, camera_deg, FINE, props=[crate], water={"type": "I"})
    (found,) = seen.detections[0]
    assert (found.name, found.label) == ("crate", "cargo")
    assert found.center == pytest.approx([2.5, 0.4, -0.2], abs=1e-4) and found.size == pytest.approx(size, abs=1e-5)
    assert (Rotation.from_quat(found.orientation).inv() * camera.inv() * box).magnitude() < 1e-5
    mask = seen.instances[0] == found.instance
    inside = (
        Rotation.from_quat(found.orientation).inv().apply(rays(seen)[mask] * seen.depth[0][mask, None] - found.center)
    )
    assert (np.abs(inside) < found.size / 2 + 1e-3).all() and 0.8 * mask.sum() < found.pixels <= mask.sum()


def test_only_what_can_really_be_seen_is_detected():
    def box(name, position):
        return slab(name, position, (0.5, 0.5, 0.5), color=(1, 1, 1))

    props = [
        box("near", (2, 0, -3)),
        box("hidden", (3, 0, -3)),
        box("peeping", (4, 0.6, -3)),
        box("astern", (-2, 0, -3)),
    ]
    keys = {"position": (0, 0, -3), "eye": FINE, "props": [*props, box("far", (14, -6, -3))]}
    clear, murky = (picture(water={"type": kind}, **keys) for kind in ("I", "1C"))
    assert names(clear) == ["near", "peeping", "far"] and names(murky) == ["near", "peeping"]
    assert np.array_equal(clear.instances, murky.instances)
    assert clear.detections[0][1].size == pytest.approx([0.5] * 3)
    assert names(picture(daylight=0, **keys)) == names(picture(**keys | {"eye": {"exposure": 1000}})) == []
    rows, columns = np.nonzero(clear.instances[0] == clear.detections[0][0].instance)
    assert clear.detections[0][0].bounds == (columns.min(), rows.min(), columns.max(), rows.max())


def test_a_vehicle_is_found_where_it_was_at_the_frames_time_in_each_environment():
    other = {"name": "other", "model": block((0.6, 0.3, 0.2)), "position": [2, 0, -3], "rpy_deg": [0, 0, 30]}
    sim = world([{"name": "v", "model": block(), "position": [0, 0, -3], "sensors": [EYE]}, other], num_envs=2)
    moving = sim.vehicles["other"]
    moving.apply_wrench([[0, 40, 0, 0, 0, 1], [0, -40, 0, 0, 0, 0]])
    sim.step(200)
    seen, position, turn = sim.vehicles["v"].sensors["eye"].read(), moving.position, rotation(moving)
    sim.step(200)
    found = [each for (each,) in seen.detections]
    assert np.array([each.center for each in found]) == pytest.approx(position - [0, 0, -3], abs=1e-3)
    assert (Rotation.from_quat(found[0].orientation).inv() * turn).magnitude() < 1e-3
    assert (found[0].name, found[0].label) == ("other", "vehicle") and found[0].size == pytest.approx([0.6, 0.3, 0.2])


def test_labelled_prims_and_scattered_instances_are_objects_and_scenery_is_not(tmp_path):
    stage = new_stage(tmp_path / "site.usda")

    def cube(path, position, scale, label=None):
        made = UsdGeom.Cube.Define(stage, path)
        made.AddTranslateOp().Set(position)
        made.AddScaleOp().Set(scale)
        if label:
            made.GetPrim().CreateAttribute("halocline:label", Sdf.ValueTypeNames.String).Set(label)

    cube("/Bed", (0, 0, -5), (20, 20, 0.5), "terrain")
    cube("/Plain", (4, 2.5, -3), (0.2, 0.2, 0.2))
    cube("/A", (3, 1.2, -3), (0.1, 0.2, 0.3), "drum")
    cube("/B", (3.5, -1.5, -3), (0.3, 0.2, 0.1), "drum")
    scatter = UsdGeom.PointInstancer.Define(stage, "/Urchins")
    scatter.GetPrim().CreateAttribute("halocline:label", Sdf.ValueTypeNames.String).Set("urchin")
    scatter.CreatePrototypesRel().SetTargets([UsdGeom.Sphere.Define(stage, "/Urchins/Ball").GetPath()])
    scatter.CreateProtoIndicesAttr([0, 0])
    scatter.CreatePositionsAttr([(2, 0, -3.5), (2.5, 0, -2.5)])
    scatter.CreateScalesAttr([(0.1,) * 3, (0.2,) * 3])
    stage.Save()
    found = picture((0, 0, -3), eye=FINE, world=tmp_path / "site.usda").detections[0]
    assert [(each.name, each.label) for each in found] == [("/Urchins", "urchin")] * 2 + [
        ("/A", "drum"),
        ("/B", "drum"),
    ]
    sizes = [[0.2] * 3, [0.4] * 3, [0.2, 0.4, 0.6], [0.6, 0.4, 0.2]]
    assert np.array([each.size for each in found]) == pytest.approx(np.array(sizes), abs=1e-3)
    assert len({each.instance for each in found}) == 4


def test_a_buoys_box_leaves_out_its_mooring():
    buoy = {"name": "buoy", "model": "buoy", "position": [2, 0, -2]}
    found = picture((0, 0, -2), eye=FINE, props=[buoy, slab(position=(0, 0, -3.5), label="terrain")]).detections[0]
    assert found[0].name == "buoy" and found[0].size == pytest.approx([0.4] * 3, abs=1e-3)
    assert {each.label for each in found[1:]} == {"mooring"}


def test_a_reading_can_be_copied_and_sent_to_another_process():
    seen = alone(block(), (0, 0, -2), sensors=[EYE], props=[wall(1, -2)])[1].sensors["eye"].read()
    for twin in (pickle.loads(pickle.dumps(seen)), copy.deepcopy(seen)):
        assert names(twin) == ["wall"] and np.array_equal(twin.rgb, seen.rgb)
