"""Each tutorial, followed in an empty folder: its named files are saved, and its `sh` commands are run in turn."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

TUTORIALS = sorted((Path(__file__).parents[2] / "docs/tutorials").glob("*.md"))


@pytest.mark.slow
@pytest.mark.parametrize("page", TUTORIALS, ids=lambda page: page.stem)
def test_a_tutorials_commands_succeed(page, tmp_path):
    blocks, packages = re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL), tmp_path / ".packages"
    paths = {"PATH": Path(sys.executable).parent, "PYTHONPATH": packages}
    env = os.environ | {key: f"{path}{os.pathsep}{os.environ.get(key, '')}" for key, path in paths.items()}
    for _, text in blocks:
        if named := re.match(r"(?:#|<!--) (\S+\.\w+)", text):
            (tmp_path / named[1]).parent.mkdir(exist_ok=True)
            (tmp_path / named[1]).write_text(text)
    lines = [line for kind, text in blocks if kind == "sh" for line in text.splitlines()]
    assert lines
    for line in lines:
        line = line.replace("--seeds 1-50", "--seeds 1-2").replace("pip install", f"pip install --target {packages}")
        done = subprocess.run(line, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True)
        print(f"$ {line}\n{done.stderr}{done.stdout}")
        assert done.returncode == 0, line
