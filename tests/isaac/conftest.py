import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

# PhysX's schemas count only if they are registered before USD first reads any.
with contextlib.suppress(ImportError):
    import physx_usd_schemas  # noqa: F401

from standins import PROFILES, Kit

HERE = Path(__file__).resolve().parent
SCRIPTS = HERE.parents[1] / "scripts/standalone"


@pytest.fixture(params=PROFILES)
def profile(request):
    return request.param


@pytest.fixture
def kit(profile, tmp_path):
    """Isaac Sim with an empty stage. `kit.enable()` starts the extension."""
    with Kit(profile) as running:
        running.settings.set("/exts/halocline.isaac/stage_folder", str(tmp_path / "stages"))
        yield running


@pytest.fixture
def start(profile, tmp_path):
    @contextlib.contextmanager
    def started(script, *arguments):
        # Halocline is not on the path until Kit puts it there.
        variables = {**os.environ, "PYTHONPATH": str(HERE)}
        command = [sys.executable, "-m", "standins", profile, SCRIPTS / script, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=variables, cwd=tmp_path, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    return started


@pytest.fixture
def run(start):
    def finished(status, script, *arguments):
        with start(script, *arguments) as process:
            out, err = process.communicate(timeout=3600)
        assert process.returncode == status and "Traceback" not in err, out + err
        return out, err

    return finished
