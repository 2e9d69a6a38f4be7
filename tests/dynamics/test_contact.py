import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from halocline._sim.simulation import core_of
from support.common import UNDAMPED, G, add_mesh, advance, alone, block, grid_faces, new_stage, record, rotation, slab

BRICK = (0.4, 0.3, 0.2)
WEIGHT = (40 - 24) * G


def sheet(folder, cells, slope=0.0):
    """A floor with no thickness at z = -10. With more than a few cells it is walked as a height grid."""
    x, y = np.meshgrid(*[np.linspace(-30, 30, cells + 1)] * 2)
    stage = new_stage(folder / "floor.usdc")
    add_mesh(stage, "/Floor", np.stack([x, y, -10 - slope * x], axis=-1).reshape(-1, 3), grid_faces(*x.shape))
    stage.Save()
    return str(folder / "floor.usdc")


@pytest.mark.parametrize("cells", [1, 200], ids=["mesh", "grid"])
def test_a_sunk_brick_comes_to_rest_flat_on_the_bed(tmp_path, cells):
    sim, brick = alone(block(BRICK, 40), (0.1, 0.2, -9), (15, -10, 30), world=sheet(tmp_path, cells))
    advance(sim, 8)
    resting = brick.position
    advance(sim, 20)
    assert brick.position[0, 2] == pytest.approx(-9.9, abs=1e-3)
    assert rotation(brick).as_matrix()[2, 2] > np.cos(np.radians(0.2))
    assert np.abs(brick.position - resting).max() < 1e-4
    assert brick.telemetry().collisions[0] == 1 and brick.telemetry().collision_warning[0]


@pytest.mark.parametrize("cells", [1, 200], ids=["mesh", "grid"])
@pytest.mark.parametrize("share", [0.45, 0.8])
def test_friction_holds_and_then_slides_by_coulombs_law(tmp_path, cells, share):
    sim, brick = alone(
        block(BRICK, 40, added_mass=[10] * 3 + [0] * 3, **UNDAMPED), (0, 0, -9.9), world=sheet(tmp_path, cells)
    )
    advance(sim, 0.5)
    brick.apply_wrench([share * WEIGHT, 0, 0, 0, 0, 0])
    advance(sim, 2)
    assert brick.linear_velocity[0, 0] == pytest.approx(2 * max(share - 0.5, 0) * WEIGHT / 50, rel=0.01, abs=1e-4)


@pytest.mark.parametrize(("slope", "slides"), [(0.45, False), (0.55, True)])
def test_a_brick_slides_where_the_slope_passes_the_friction_angle(tmp_path, slope, slides):
    tilt = np.arctan(slope)
    start = (0.1 * np.sin(tilt), 0, -10 + 0.1 * np.cos(tilt))
    sim, brick = alone(block(BRICK, 40, **UNDAMPED), start, (0, np.degrees(tilt), 0), world=sheet(tmp_path, 100, slope))
    advance(sim, 3)
    expected = 3 * WEIGHT / 40 * (np.sin(tilt) - 0.5 * np.cos(tilt)) if slides else 0
    assert np.linalg.norm(brick.linear_velocity) == pytest.approx(expected, rel=0.02, abs=1e-3)


@settings(max_examples=12)
@given(
    speed=st.floats(1, 100), dt=st.sampled_from([0.0025, 0.02]), cells=st.sampled_from([1, 60]), tilt=st.floats(0, 90)
)
def test_nothing_tunnels_through_a_sheet(tmp_path_factory, speed, dt, cells, tilt):
    floor = sheet(tmp_path_factory.mktemp("floor"), cells)
    sim, brick = alone(block(BRICK, **UNDAMPED), (0, 0, -7.3), (tilt, 20, 0), world=floor, dt=dt)
    brick.apply_wrench([*rotation(brick).inv().apply([0, 0, -24 * speed / dt]), 0, 0, 0])
    sim.step()
    brick.apply_wrench(np.zeros(6))
    _, heights = record(sim, 2.7 / speed + 0.1, lambda: brick.position[0, 2])
    assert heights.min() > -10 and brick.telemetry().collisions[0] >= 1


def test_a_fast_sliding_body_is_stopped_by_a_thin_wall():
    props = [slab(), slab("wall", (6, 0, -8), (0.002, 20, 4))]
    sim, brick = alone(block(BRICK, 40, friction=0, **UNDAMPED), (0, 0, -9.9), props=props, dt=0.02)
    brick.apply_wrench([40 * 30 / 0.02, 0, 0, 0, 0, 0])
    sim.step()
    brick.apply_wrench(np.zeros(6))
    assert record(sim, 1, lambda: brick.position[0, 0])[1].max() == pytest.approx(5.8, abs=0.01)


@pytest.mark.parametrize("offset", np.linspace(-0.25, 0.25, 6))
def test_a_mooring_line_does_not_slip_through_the_rov(offset):
    line = {"name": "line", "model": "cylinder", "position": [1, offset, -20], "size": [0.01, 0.01, 10]}
    sim, rov = alone("bluerov2-heavy", props=[line])
    rov.apply_wrench([10, 0, 0, 0, 0, 0])
    _, inside = record(
        sim, 8, lambda: rotation(rov).inv().apply([1, offset, rov.position[0, 2]] - rov.position[0]), every=20
    )
    assert rov.telemetry().collisions[0] >= 1
    assert not ((np.abs(inside[:, 0]) < 0.18) & (np.abs(inside[:, 1]) < 0.14)).any()


def test_a_post_passes_between_a_catamarans_hulls(tmp_path):
    hulls = [trimesh.creation.box((2, 0.3, 0.3)).apply_translation((0, y, 0)) for y in (-0.6, 0.6)]
    trimesh.util.concatenate(hulls).export(tmp_path / "cat.stl")
    post = {"name": "post", "model": "cylinder", "position": [2, 0, 0], "size": [0.3, 0.3, 3]}
    sim, boat = alone({"hull": str(tmp_path / "cat.stl"), "mass": 180}, (0, 0, 0), props=[post])
    boat.apply_wrench([40, 0, 0, 0, 0, 0])
    advance(sim, 10)
    assert boat.position[0, 0] > 4 and boat.telemetry().collisions[0] == 0


@pytest.mark.parametrize("overlap", [0.002, 0.011, 0.05])
def test_initial_penetration_is_resolved_gently(overlap):
    sim, brick = alone(block(BRICK, 40), (0, 0, -9.9), props=[slab()])
    # A scenario may not start it this deep.
    for point in ("origin", "position"):
        core_of(sim).engine.body_state.host[point][..., 2] -= overlap
    core_of(sim).engine.body_state.push()
    assert brick.position[0, 2] == pytest.approx(-9.9 - overlap)
    _, heights = record(sim, 3, lambda: brick.position[0, 2], every=4)
    assert heights[-1] == pytest.approx(-9.9, abs=1e-3) and heights.max() < -9.88
