"""A dataset's settings and arguments: what they may be, and what is said when they are not."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from halocline import InputError
from halocline._datasets.generate import DatasetRequest
from halocline._datasets.settings import DatasetSettings, read_settings
from halocline._resources import built_in
from support.common import cli
from support.dataset import TINY, make, yard

TEXT = "version: 1\ncamera: {width: 320, fov_deg: [60, 90], format: jpg}\nwater:\n  type: [II, 1C]\noutputs: [depth]\n"


def from_text(folder, text, changes=()):
    (path := folder / "mine.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_settings(str(path), changes)


@pytest.mark.parametrize("name", built_in("datasets"))
def test_built_in_settings_load_and_say_what_they_are_for(name):
    assert read_settings(name.upper()).description.endswith(".")


def test_a_file_is_read_and_set_overrides_it(tmp_path):
    changes = ["dataset.camera.width=64", "dataset.light.cloud=null", "dataset.water.snow=5", "water.level=3"]
    settings = from_text(tmp_path, TEXT, changes)
    assert (settings.camera.width, settings.camera.fov_deg, settings.water.type) == (64, (60, 90), ("II", "1C"))
    assert (settings.light.cloud, settings.water.snow, settings.outputs) == (None, (5, 5), ("depth",))


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.upper(),
        TEXT.lower(),
        TEXT + "view:\n",
    ],
)
def test_encodings_and_line_endings_read_alike(tmp_path, text):
    assert from_text(tmp_path, text) == from_text(tmp_path, TEXT)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("camera: {widht: 64}", 'camera.widht is not a known key. Did you mean "width"?'),
        ("camera: {width: 9000}", "camera.width must be between 16 and 8192"),
        ("camera: {width: 8192, height: 8192}", "camera has 67,108,864 pixels; the limit is 16,777,216"),
        ("camera: {fov_deg: [90, 60]}", "camera.fov_deg must go from least to most, as in [60, 90]"),
        ("camera: {exposure: .nan}", "camera.exposure must be"),
        ("splits: {train: 70}", "splits must add up to 100 per cent, but are train 70, val 10, test 10"),
        ("outputs: [dept]", 'Did you mean "depth"?'),
        ("water: {type: []}", "water.type must not be empty"),
        ("view: {area: [5, 0, 0, 5]}", "view.area must be [west, south, east, north]"),
        ("path: {frames: 1001}", "path.frames must be between 1 and 1000"),
        ("objects: {count: 501}", "objects.count must be between 0 and 500"),
        ("objects: {models: [pipeline]}", "too large to scatter"),
        ("objects: {models: [missing.stl]}", "missing.stl"),
        ("objects: {models: [{model: box, position: [0, 0, 0]}]}", "position is not a known key"),
        ("scenario: {water.level: 3}", "must be a list to choose from, or {between: [least, most]}"),
        ("sonar: {bins: 4000}", "at most 2,048 bins"),
        ("world: lake", "is a scenario, not a dataset's settings"),
    ],
)
def test_a_bad_setting_is_named_with_its_file(tmp_path, line, message):
    with pytest.raises(InputError, match=rf"mine\.yaml: .*{re.escape(message)}"):
        from_text(tmp_path, f"version: 1\n{line}\n")


_KEYS = ["outputs", "splits", "camera.fov_deg", "sonar", "sonar.beams", "view.start", "path.kind", "water.type"]
_KEYS += ["light.cloud", "objects.models", "objects.count", "fish.counts", "scenario", "labels.classes"]
_VALUES = ["null", "-1", "1e99", "x", "true", "[]", "[[]]", "[1, x]", "[null]", "{}", "{a: null}", "{1: [2]}", "''"]


@given(st.sampled_from(_KEYS))
def test_any_value_is_taken_or_refused_in_one_line(key):
    for value in _VALUES:
        try:
            assert isinstance(read_settings(None, [f"dataset.{key}={value}"]), DatasetSettings)
        except InputError as error:
            assert key.split(".")[0] in str(error) and "\n" not in str(error)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"frames": None}, "--frames is missing"),
        ({"frames": 0}, "--frames must be between 1 and 10,000,000, not 0"),
        ({"frames": 10_000_001}, "--frames must be between 1 and 10,000,000"),
        ({"only": [5]}, "--only must be between 0 and 4, not 5"),
        ({"seed": -1}, "--seed must not be negative"),
        ({"overrides": ["seed=3"]}, "Give the dataset's as --seed"),
        ({"settings": "corels"}, 'Did you mean "corals"?'),
        ({"out": Path(__file__)}, "is a file, but --out needs a folder"),
    ],
)
def test_bad_arguments_are_refused_before_any_world_is_built(tmp_path, keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        DatasetRequest(**{"scenario": "no such scenario", "out": tmp_path / "data", "frames": 5} | keys).source()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"labels": {"classes": {"cargo": "crat"}}}, 'no label of this scenario matches "crat". Did you mean "crate"?'),
        ({"view": {"area": [100, 100, 110, 110]}}, "has no room for a camera in the water"),
        ({"scenario": {"water.levle": [1, 2]}}, 'Did you mean "level"?'),
        ({"fish": {"counts": {"fusileir": 5}}}, 'Did you mean "fusilier"?'),
    ],
)
def test_settings_that_do_not_suit_the_scenario_leave_nothing_behind(tmp_path, settings, message):
    with pytest.raises(InputError, match=re.escape(message)):
        make(yard(tmp_path), tmp_path / "data", 3, TINY | settings)
    assert not (tmp_path / "data").exists()


def test_the_command_gives_one_line_and_status_2(tmp_path):
    done = cli("dataset", "pool", "--frames", 3, "--out", tmp_path / "data", "--set", "dataset.camera.widht=64")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert 'Did you mean "width"?' in done.stderr
