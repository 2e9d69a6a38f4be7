"""Datasets made from Python."""

import numpy as np
import pytest
from PIL import Image

import halocline
from support.common import cli, slab, write_scenario


@pytest.fixture
def yard(tmp_path):
    crate = {"name": "crate", "model": "box", "position": [1, 0, -4.6], "size": [0.8, 0.6, 0.8]}
    return write_scenario(
        tmp_path / "yard.yaml", props=[slab("floor", (0, 0, -5.5), (12, 12, 1), label="terrain"), crate]
    )


def test_it_makes_the_command_s_dataset_and_each_resumes_the_other_s(yard, tmp_path):
    overrides, seen = {"dataset.camera.width": np.int64(48), "dataset.camera.height": 32, "water.level": 1e-05}, []
    out, options = tmp_path / "data", [word for key, value in overrides.items() for word in ("--set", f"{key}={value}")]
    first = halocline.make_dataset(yard, out, 2, seed=4, overrides=overrides, progress=lambda *both: seen.append(both))
    assert first["made"] == 2 and seen == [(0, 2), (1, 2), (2, 2)]
    assert {Image.open(path).size for path in out.glob("images/*/*")} == {(48, 32)}

    done = cli("dataset", yard, "--out", out, "--frames", 3, "--seed", 4, "--workers", 1, *options)
    assert done.returncode == 0 and "holds 2 of the 3 frames" in done.stderr
    again = halocline.make_dataset(yard, out, 3, seed=4, overrides=overrides)
    assert again["made"] == 0 and str(again) == done.stdout.strip()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"frames": 0}, "frames"),
        ({"frames": 2.5}, "frames"),
        ({"frames": None}, "frames is missing"),
        ({"workers": 0}, "workers"),
        ({"only": [0.5]}, "only"),
        ({"force": "maybe"}, "force"),
        ({"progress": True}, "progress must be"),
        ({"out": ""}, "out must be"),
        ({"scenario": {"world": "pool"}}, "scenario must be"),
        ({"device": "abacus"}, "not available"),
        ({"overrides": "water.level=1"}, "expected a dict"),
        ({"overrides": {"dataset.camera.widht": 64}}, 'Did you mean "width"'),
    ],
)
def test_a_bad_argument_is_named_and_nothing_is_written(yard, tmp_path, keys, message):
    with pytest.raises(halocline.InputError, match=message):
        halocline.make_dataset(**{"scenario": yard, "out": tmp_path / "data", "frames": 2} | keys)
    assert not (tmp_path / "data").exists()
