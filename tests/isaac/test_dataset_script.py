"""The dataset script, with `dry_renderer` in place of RTX. That knows only the stage, and none of the core."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

YARD = """
version: 1
world: open-water
props:
  - {name: floor, model: box, position: [0, 0, -5.5], size: [12, 12, 1], label: terrain}
  - {name: crate, model: box, position: [1, 0, -4.6], size: [0.8, 0.6, 0.8], jitter: [1, 1, 0], color: [0.7, 0.5, 0.1]}
"""
SMALL = """
version: 1
camera: {width: 96, height: 64, fov_deg: [60, 90], noise: 0}
sonar: {beams: 32, bins: 48}
light: {lamps: 0.5}
"""
CORE = """
import sys
from pathlib import Path
from halocline._datasets.generate import DatasetRequest, make_dataset
from halocline._jobs.backend import ExecutorConfig
request = DatasetRequest("yard.yaml", Path("core"), 5, settings="small.yaml")
make_dataset(request, ExecutorConfig(1), print, lambda *_: None)
"""


def test_it_is_the_core_s_dataset_with_the_other_renderer_s_pictures(run, tmp_path):
    (tmp_path / "yard.yaml").write_text(YARD)
    (tmp_path / "small.yaml").write_text(SMALL)
    arguments = ["yard.yaml", "--settings", "small.yaml", "--out", "rtx", "--subframes", 1, "--json"]
    run(0, "dataset.py", *arguments, "--frames", 2)
    summary = json.loads(run(0, "dataset.py", *arguments, "--frames", 5)[0].splitlines()[-1])
    assert (summary["made"], summary["frames"]) == (3, 5)
    subprocess.run([sys.executable, "-c", CORE], cwd=tmp_path, check=True)

    rtx, core = tmp_path / "rtx", tmp_path / "core"
    assert json.loads((rtx / "manifest.json").read_text())["renderer"] == "rtx"
    records = [json.loads(path.read_text()) for path in sorted(core.glob("frames/*/*.json"))]
    assert {record["light"]["lamps"] for record in records} == {True, False}
    for ours in records:
        theirs = json.loads((rtx / "frames" / ours["split"] / f"{ours['index']:06}.json").read_text())
        assert all(theirs[key] == ours[key] for key in ("camera_to_world", "intrinsics", "water", "light", "files"))
        assert [(each["label"], each["box3d"]) for each in theirs["objects"]] == [
            (each["label"], each["box3d"]) for each in ours["objects"]
        ]

        def both(kind, ours=ours):
            return (np.asarray(Image.open(folder / ours["files"][kind]), float) for folder in (rtx, core))

        assert np.array_equal(*both("sonar-polar"))
        for kind in ("depth", "right-depth"):
            one, other = both(kind)
            assert np.mean(np.abs(one - other) <= 2) > 0.995
        for kind in ("images", "right", "clear"):
            one, other = both(kind)
            assert 0 < np.abs(one - other).mean() < 3, kind


@pytest.mark.parametrize("profile", ["6.0"])
def test_bad_settings_get_one_line_and_status_2(run):
    _, err = run(2, "dataset.py", "pool", "--frames", 3, "--out", "data", "--set", "dataset.camera.widht=64")
    assert 'Did you mean "width"?' in err.splitlines()[-1]
