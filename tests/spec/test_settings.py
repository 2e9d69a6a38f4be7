import copy
import re

import numpy as np
import pytest
import trimesh
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import halocline
from halocline._sim.scenario_loader import load_scenario
from support.common import alone

SCENARIO = """\
version: 1
world: open-water
dt: 2.5e-3
water:
  density: 1012.5
  type: 1C
  waves: {hs: 0.3, tp: 3, direction_deg: 90}
vehicles:
  - name: rov
    model: parts/rov.yaml
    position: [0, 0, -5]
    sensors:
      - {name: eye, type: camera, width: 64, height: 36}
props:
  - {name: start, model: gate, position: [10, 0, -3], jitter: [1, 1, 0.3]}
tasks:
  - {type: pass, prop: start, points: 100}
"""
VEHICLE = """\
version: 1
hull: hull.stl
mass: 13.5
center_of_mass: [0, 0, -0.02]
inertia: [0.26, 0.23, 0.37]
added_mass: [6.4, 7.1, 18.7, 0.19, 0.14, 0.22]
linear_damping: [13.7, 0, 33, 0, 0.8, 0]
thrusters:
  - {model: t200, position: [0, 0, 0], direction: [1, 0, 0], channel: 1}
"""


@pytest.fixture
def files(tmp_path):
    (tmp_path / "parts").mkdir()
    trimesh.creation.box((0.3, 0.3, 0.15)).export(tmp_path / "parts/hull.stl")

    def write(old="", new="", encode=str.encode):
        assert old in SCENARIO + VEHICLE
        (tmp_path / "parts/rov.yaml").write_bytes(
            encode(VEHICLE.replace(old, new) if old not in SCENARIO or not old else VEHICLE)
        )
        (tmp_path / "dive.yaml").write_bytes(encode(SCENARIO.replace(old, new)))
        return tmp_path / "dive.yaml"

    return write


def outcome(source):
    sim = halocline.load(source)
    sim.vehicles["rov"].command([1])
    sim.step(100)
    return (
        sim.water.density,
        sim.vehicles["rov"].position.tolist(),
        sim.vehicles["rov"].sensors["eye"].read().rgb.tolist(),
    )


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: ("# Plong\xe9e\n" + text).encode("cp1252"),
        lambda text: (
            re.sub(r"\w+:", lambda key: key[0].upper(), text).replace("gate", "Gate").replace("1C", "1c").encode()
        ),
        lambda text: text.replace("1012.5", "1012,5").replace("13.5", '"13,5"').encode(),
        lambda text: text.replace("tasks:", "rules:\ndescription: |\n  Two\n  lines\ntasks:").encode(),
        lambda text: text.replace("parts/", "parts\\").encode(),
    ],
    ids=["BOM", "UTF-16", "CRLF", "Windows code page", "letter case", "decimal commas", "empty heading", "backslashes"],
)
def test_encodings_and_line_endings_read_the_same(files, encode):
    expected = outcome(files())
    assert outcome(files(encode=encode)) == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "position: [0, 0, 0]",
            "postion: [0, 0, 0]",
            'rov.yaml: thrusters[0].postion is not a known key. Did you mean "position"?',
        ),
        ("width: 64", "widht: 64", 'dive.yaml: vehicles[0].sensors[0].widht is not a known key. Did you mean "width"?'),
        ("type: camera", "type: camra", 'sensors[0].type cannot be "camra". Did you mean "camera"?'),
        ("mass: 13.5", "mass: heavy", 'rov.yaml: mass must be a number, not "heavy".'),
        ("mass: 13.5", "mass: true", "mass must be a number, not true."),
        ("mass: 13.5", "mass: .nan", "mass must be a finite number, not nan."),
        ("mass: 13.5", "mass: -2", "mass must be positive, not -2."),
        ("mass: 13.5", "mass: 1,350", 'mass is ambiguous: write "1,350" as 1350 or as 1.350.'),
        ("mass: 13.5", "", "rov.yaml: mass is missing."),
        ("mass: 13.5", "mass: 1\nmass: 2", "line 4, column 1: not valid YAML: mass is given twice."),
        ("[0.26, 0.23, 0.37]", "[1, 2, 4]", "inertia is impossible: no body has a moment (4) above the sum"),
        ("[0.26, 0.23, 0.37]", "[0, 1, 1]", "inertia is impossible"),
        ("[6.4, ", "[-6.4, ", "added_mass[0] must not be negative"),
        ("direction: [1, 0, 0]", "direction: [0, 0, 0]", "direction must not be zero."),
        ("hull.stl", "gone.stl", "rov.yaml: hull names a file that does not exist"),
        ("hull: hull.stl", "extends: rov.yaml", "goes round in a circle"),
        ("[0, 0, -5]", "[0, 0, -5,5]", "position must be a list of 3 numbers, not a list of 4. Inside a list"),
        ("width: 64", "width: 6.5", "width must be a whole number"),
        ("2.5e-3", "0", "dt must be positive"),
        ("open-water", "laek", 'world is neither a built-in world nor a USD file: "laek". Did you mean "lake"?'),
        ("world: open-water", "wrold: lake", 'wrold is not a known key. Did you mean "world"?'),
        ("version: 1\nworld", "version: 2\nworld", "version is 2, but this release reads version 1."),
        ("version: 1\nworld", "world", "version is missing."),
        ("name: eye", "name: battery", 'sensors[0].name cannot be "battery"'),
        ("name: rov", "name: =cmd()", "name must be a letter followed by"),
        ("prop: start", "prop: strat", 'tasks[0].prop names no prop: "strat". Did you mean "start"?'),
        ("model: gate", "model: buoy", 'must be a gate, which "start" is not.'),
        ("  density", "\tdensity", "Indent with spaces"),
        ("1C", "!!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
)
def test_a_mistake_is_named_with_its_place_in_one_line(files, old, new, message):
    with pytest.raises(halocline.InputError) as caught:
        halocline.load(files(old, new))
    assert message in str(caught.value) and "\n" not in str(caught.value)


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BOMB, "expands to more than"),
        ("a: &a [*a]", "expands to"),
        ("a: " + "[" * 5000, "nested more than 32"),
        ("#" * 2_000_000, "larger than"),
        ("", "must be a mapping"),
        ("\0\1\2", "is not text"),
    ],
    ids=["alias bomb", "alias loop", "deep", "large", "empty", "binary"],
)
def test_files_past_the_limits_are_refused(tmp_path, text, cause):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(halocline.InputError, match=cause):
        halocline.load(tmp_path / "bad.yaml")


def places(node, path=()):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    return [each for key, child in children for each in [(*path, key), *places(child, (*path, key))]]


DOCUMENT = yaml.safe_load(SCENARIO)
DOCUMENT["vehicles"][0]["model"] = yaml.safe_load(VEHICLE) | {"hull": {"box": [0.3, 0.3, 0.15]}}
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=6,
)


@settings(max_examples=300)
@given(path=st.sampled_from(places(DOCUMENT)), value=ANYTHING)
def test_any_value_anywhere_is_taken_or_refused_in_one_line(path, value):
    parent = document = copy.deepcopy(DOCUMENT)
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    try:
        assert all(np.isfinite(vehicle.position).all() for vehicle in halocline.load(document).vehicles.values())
    except halocline.InputError as error:
        assert len(str(error).splitlines()) == 1


def test_set_reaches_into_lists_models_and_worlds():
    changes = [
        "water.waves.hs=0.5",
        "vehicles[0].position=[1, 2, -3]",
        "vehicles.rov.model.mass=14",
        "vehicles.rov.sensors.down=null",
        "vehicles.rov.sensors.front.width=64",
        "props.gate4=null",
        "vehicles.rov.sensors.fix={type: gps}",
        "vehicles.rov.sensors.dvl={type: lidar}",
    ]
    loaded = load_scenario("lake", None, changes)
    water, (rov,) = loaded.scenario.water, loaded.scenario.vehicles
    sensors = {sensor.name: sensor for sensor in rov.model.sensors}
    assert (water.waves.hs, water.waves.tp, rov.position, rov.model.mass) == (0.5, 1.8, (1, 2, -3), 14)
    assert "down" not in sensors and sensors["front"].settings["width"] == 64 and "gate4" not in loaded.prop_prims
    assert (sensors["fix"].type, sensors["dvl"].type) == ("gps", "lidar")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("dt", "expected KEY=VALUE"),
        ("water.wave.hs=1", 'Did you mean "waves"'),
        ("vehicles.rvo.docked=no", 'no entry "rvo"'),
        ("world.size=3", "single value"),
        ("dtt=null", "is not set"),
    ],
)
def test_a_bad_set_is_refused(change, cause):
    with pytest.raises(halocline.InputError, match=cause):
        load_scenario("pool", None, [change])


def test_a_new_hull_does_not_inherit_the_old_ones_volume():
    model = {"extends": "bluerov2-heavy", "hull": {"box": [2, 1, 0.5]}, "mass": 300, "inertia": [30, 100, 120]}
    sim, boat = alone(model, (0, 0, 0.1))
    sim.step(800)
    assert boat.position[0, 2] == pytest.approx(0.1, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "note"),
    [
        ({"hull": {"box": [400, 300, 200]}, "mass": 20}, "set units"),
        ({"extends": "bluerov2", "volume": 11.7}, "volume says 11.7"),
        ({"extends": "bluerov2", "center_of_mass": [0, 0, -20]}, "center_of_mass lies"),
    ],
)
def test_a_likely_unit_mistake_gets_a_note(caplog, model, note):
    alone("bluerov2")
    assert caplog.text == ""
    alone(model)
    assert note in caplog.text


def test_settings_cannot_be_changed_by_assignment_and_names_are_offered():
    sim, rov = alone("bluerov2")
    for owner, name in ((sim, "dt"), (sim.water, "density"), (rov.sensors["imu"], "rate_hz")):
        with pytest.raises(AttributeError):
            setattr(owner, name, 1)
    with pytest.raises(KeyError, match='Did you mean "down"'):
        rov.sensors["dwon"]


def test_loading_leaves_the_callers_dict_alone():
    document = copy.deepcopy(DOCUMENT)
    halocline.load(document, seed=3)
    assert document == DOCUMENT


def test_a_file_that_is_set_on_a_built_in_scenario_is_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yaml").write_text("version: 1\nextends: bluerov2\nmass: 9.5")
    assert load_scenario("pool", None, ["vehicles.rov.model=mine.yaml"]).scenario.vehicles[0].model.mass == 9.5
