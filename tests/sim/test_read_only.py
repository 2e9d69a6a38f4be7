"""A write through the Python objects either changes the simulation or raises."""

import copy
import operator
import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from support.common import slab, world

SENSORS = [
    {"name": "imu", "type": "imu"},
    {"name": "eye", "type": "camera", "width": 32, "height": 24},
    {"name": "fan", "type": "multibeam", "beams": 8, "rpy_deg": [0, 90, 0]},
]
POST = slab("post", (2, 0, -5), (1, 1, 1), rpy_deg=[0, 0, 90], sensors=[{"name": "gauge", "type": "pressure"}])
RELOAD = "Set it in the scenario, and load that again"


@pytest.fixture(scope="module")
def sim():
    rov = {"name": "rov", "model": "bluerov2-heavy", "position": [0, 0, -5], "sensors": SENSORS}
    return world([rov], num_envs=2, props=[POST, slab()])


@pytest.mark.parametrize(
    ("statement", "cure"),
    [
        ("rov.position[0] = [1, 2, 3]", "set_state"),
        ("rov.position[0][2] = -1", "set_state"),
        ("rov.position[:, 2] += 1", "set_state"),
        ("np.add.at(rov.position, 0, 1)", "set_state"),
        ("rov.position.T[2].fill(0)", "set_state"),
        ("np.copyto(rov.position, 1)", "set_state"),
        ("np.clip(rov.position, 0, 1, out=rov.position)", "set_state"),
        ("rov.position.flat[0] = 1", "read-only"),
        ("rov.orientation[0] = [0, 0, 1, 0]", "set_state"),
        ("rov.linear_velocity[0, 0] = 1", "set_state"),
        ("rov.angular_velocity[...] = 1", "set_state"),
        ("rov.mass = 20", "set_parameters"),
        ("del rov.name", RELOAD),
        ("rov.docked[0] = True", r"release\(\)"),
        ("rov.docked = False", r"release\(\)"),
        ("rov.lamps['left'] = True", "switch_lamp"),
        ("rov.lamps['left'][0] = True", "switch_lamp"),
        ("rov.lamps.update(left=True)", "switch_lamp"),
        ("rov.telemetry().battery[0] = 0.1", RELOAD),
        ("rov.sensors['imu'].noise = 0", RELOAD),
        ("rov.sensors['imu'].rate_hz = 5", RELOAD),
        ("del rov.sensors['imu']", RELOAD),
        ("sim.gravity = 0", RELOAD),
        ("sim.wind = {'speed': 5}", r"set_environment\(wind="),
        ("sim.water.current = [1, 0, 0]", r"set_environment\(water="),
        ("sim.fish.count = 3", RELOAD),
        ("sim.props['post'].size = [2, 2, 2]", RELOAD),
        ("sim.props['post'].position[0] = 0", "set_state"),
    ],
)
def test_a_write_that_would_change_nothing_raises_with_the_remedy(sim, statement, cure):
    with pytest.raises((AttributeError, TypeError, ValueError), match=cure):
        exec(statement, {"sim": sim, "rov": sim.vehicles["rov"], "np": np})


@pytest.mark.parametrize(
    "derive",
    [
        lambda x: x[[0, 1]],
        lambda x: x.astype(np.float32),
        operator.methodcaller("copy"),
        np.array,
        operator.pos,
        copy.deepcopy,
        lambda x: pickle.loads(pickle.dumps(x, 5)),
    ],
)
def test_arrays_derived_from_state_are_writable(sim, derive):
    own = derive(position := sim.vehicles["rov"].position)
    own[0] = 1
    own += 1
    assert own.tolist() == [[2, 2, 2], [1, 1, -4]] and position.tolist() == [[0, 0, -5]] * 2
    assert type(position.sum()) is np.float64 and repr(position).startswith("array(")


def test_scipy_takes_state_as_it_is(sim):
    rov = sim.vehicles["rov"]
    assert Rotation.from_quat(rov.orientation).apply(rov.position).tolist() == [[0, 0, -5]] * 2


@pytest.mark.parametrize(
    ("name", "path"),
    [("eye", "rgb"), ("eye", "intrinsics"), ("imu", "valid"), ("fan", "bearings"), ("fan", "echoes.intensity")],
)
def test_drawing_on_a_reading_changes_no_later_read(sim, name, path):
    sensor, part = sim.vehicles["rov"].sensors[name], operator.attrgetter(path)
    before = part(reading := sensor.read()).copy()
    part(reading)[...] = 0
    assert before.any() and not part(reading).any()
    np.testing.assert_array_equal(part(sensor.read()), before)


def test_painting_over_the_instances_loses_no_detection():
    eye = {"name": "rov", "model": "bluerov2-heavy", "position": [0, 0, -5], "sensors": SENSORS[1:2]}
    frame = world([eye], props=[POST]).vehicles["rov"].sensors["eye"].read()
    frame.instances[...] = 0
    assert [each.name for each in frame.detections[0]] == ["post"]


def test_a_prop_has_a_pose_shaped_as_a_vehicles(sim):
    assert sim.props["post"].position.tolist() == [[2, 0, -5]] * 2
    assert sim.props["post"].orientation == pytest.approx(np.array([[0, 0, 0.5**0.5, 0.5**0.5]] * 2))


def test_every_prop_is_there_where_rays_find_it():
    gate = {"name": "start", "model": "gate", "position": [5, 0, -3], "jitter": [2, 0, 0]}
    sim = world(props=[gate, POST], seed=1)
    x, y, z = sim.props["start"].position[0]
    assert list(sim.props) == ["start", "post"] and not sim.props["start"].sensors and abs(x - 5) > 0.05
    # The top bar is 0.12 m thick, over an opening 2.2 m high.
    assert sim.raycast([0, y, z + 1.16], [1, 0, 0])[0] == pytest.approx(x - 0.06, abs=2e-3)


def test_animals_cannot_be_moved_by_writing_to_their_arrays():
    life = {"fish": {"fusilier": {"count": 3, "position": [0, 0, -5]}}, "swimmers": [{"name": "t", "model": "turtle"}]}
    sim = world(props=[slab(label="terrain")], life=life)
    for animal in (sim.fish, sim.swimmers["t"]):
        for array in (animal.position, animal.velocity):
            with pytest.raises(ValueError, match=RELOAD):
                array[0] = 0
