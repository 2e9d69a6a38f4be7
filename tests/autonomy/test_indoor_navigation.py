"""Indoor navigation: scan matching, room-to-room path planning and the tour's report."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from halocline._autonomy.estimation.scan_matching import LineMap
from halocline._autonomy.perception.scans import RangeScan
from halocline._device import get_device
from halocline._sim.scenario_loader import load_scenario
from halocline._sim.simulation import Simulation
from support.common import cli
from support.house import plan
from support.navigation import flown

SMALL_CAMERA = ("vehicles.rover.sensors.front.width=128", "vehicles.rover.sensors.front.height=80")
NO_CAMERA = "vehicles.rover.sensors.front=null"
EAST = next(each.type for each in plan(0) if each.slot.cells == ((2, 0),))
"""The room that the rover faces at the start, through the door at (2.5, 0)."""
GO_EAST = f"tasks=[{{type: visit, room: {EAST}}}]"


def explore_house(*settings, name="house", seed=0):
    return flown(Simulation(load_scenario(name, seed, settings), 1, get_device("cpu")))


def boxes(*given):
    """Each is x, y and a size, and stands on the floor."""
    props = [
        f"{{name: b{n}, model: box, position: [{x}, {y}, {size[2] / 2}], size: {list(size)}}}"
        for n, (x, y, size) in enumerate(given)
    ]
    return f"props=[{', '.join(props)}]"


def scan_in_a_box(half, true, believed):
    """Poses are x, y and yaw. The ranges are those from the true one."""
    bearings = np.radians(np.arange(-179.5, 180))
    rays = np.column_stack([np.cos(bearings + true[2]), np.sin(bearings + true[2])])
    with np.errstate(divide="ignore"):
        ranges = np.abs((np.copysign(half, rays) - true[:2]) / rays).min(axis=1)
    rotation = Rotation.from_euler("z", believed[2]).as_matrix()
    return RangeScan(np.append(believed[:2], 0.3), rotation, ranges[None], bearings, np.zeros(1))


@given(st.tuples(*[st.floats(-1, 1)] * 3), st.tuples(*[st.floats(-1, 1)] * 3))
def test_scan_matching_recovers_the_error_of_a_pose(pose, error):
    true, error, walls = np.multiply(pose, (1, 1, 3)), np.multiply(error, (0.1, 0.1, 0.02)), LineMap()
    walls.add(scan_in_a_box((2.4, 3.5), np.zeros(3), np.zeros(3)))
    scan = scan_in_a_box((2.4, 3.5), true, true + error)
    change, _ = walls.match(scan, scan.position)
    assert change[:2] == pytest.approx(-error[:2], abs=0.01) and change[2] == pytest.approx(-error[2], abs=0.003)


def test_scan_matching_in_a_corridor_corrects_across_it_but_not_along_it():
    (walls := LineMap()).add(scan_in_a_box((100, 1), np.zeros(3), np.zeros(3)))
    scan = scan_in_a_box((100, 1), np.zeros(3), np.array([0.1, 0.05, 0]))
    change, root = walls.match(scan, scan.position)
    assert change == pytest.approx([0, -0.05, 0], abs=1e-3)
    assert np.linalg.norm(root[:, 0]) < 1e-6 * np.linalg.norm(root[:, 1])


def test_a_visit_counts_once_the_rover_is_a_metre_inside_the_room():
    flight = explore_house(GO_EAST, NO_CAMERA)
    assert flight.run.failures() == [] and flight.phases == ["look", f"visit {EAST}"]
    assert 3.5 <= flight.track[-1, 0] < 3.6 and abs(flight.track[-1, 1]) < 1.5


@pytest.mark.slow
def test_the_planner_routes_round_a_blocked_door_through_other_rooms():
    flight = explore_house(GO_EAST, NO_CAMERA, boxes((2.5, 0, (0.1, 1.2, 2))))
    assert flight.run.failures() == [] and np.abs(flight.track[:, 1]).max() > 4


@pytest.mark.slow
def test_with_every_door_blocked_the_planner_gives_up_and_says_why():
    doors = [(side, 0, (0.1, 1.2, 2)) for side in (-2.5, 2.5)] + [(0, side, (1.2, 0.1, 2)) for side in (-2.5, 2.5)]
    flight = explore_house(GO_EAST, NO_CAMERA, boxes(*doors))
    assert flight.run.failures() == [f"task 1, visit: {EAST}: it found no way there", f"not done: visit {EAST}"]


@pytest.mark.slow
def test_the_rgbd_camera_shows_what_lies_under_a_flat_lidars_scan():
    scene = (GO_EAST, boxes((1.1, 0, (0.2, 0.3, 0.15))), "vehicles.rover.sensors.lidar.channels=1")
    assert explore_house(*scene, *SMALL_CAMERA).run.failures() == []
    assert explore_house(*scene, NO_CAMERA, "rules.time_limit=8").run.referee.collisions > 0


@pytest.mark.slow
@pytest.mark.parametrize(("name", "settings"), [("house", SMALL_CAMERA), ("house-flooded", ())])
def test_every_room_is_visited_with_no_collision(name, settings):
    flight = explore_house(*settings, name=name, seed=2000)
    assert flight.run.failures() == [] and flight.error < 0.6
    cells = {tuple(each) for each in (2 * np.rint(flight.track[:, :2] / 5)).astype(int).tolist()}
    assert all(cells & set(each.slot.cells) for each in plan(2000))


@pytest.mark.slow
def test_a_report_shows_the_rooms_that_were_visited_and_names_the_rest(tmp_path):
    settings = [word for each in SMALL_CAMERA for word in ("--set", each)]
    done = cli("run", "house", "--duration", 1, "--out", tmp_path / "run", *settings)
    assert done.returncode == 1 and "not done: visit living" in done.stderr and "visit centre" not in done.stderr
    assert "Rooms that rover visited" in (tmp_path / "run/report.html").read_text()
