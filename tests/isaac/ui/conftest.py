"""The real omni.ui, on a virtual screen of its own. `.ci/ui-setup` makes an environment for these tests."""

import os
import subprocess

import pytest
from desk import SIZE, Desk
from omni.ui import standalone

from halocline_isaac._windows import panel


@pytest.fixture(scope="session")
def screen():
    reader, writer = os.pipe()
    command = ["Xvfb", "-displayfd", str(writer), "-nolisten", "tcp", "-screen", "0", "{}x{}x24".format(*SIZE)]
    with subprocess.Popen(command, pass_fds=[writer]) as server, pytest.MonkeyPatch.context() as patch:
        os.close(writer)
        try:
            with os.fdopen(reader) as pipe:
                patch.setenv("DISPLAY", f":{int(pipe.readline())}")
            patch.delenv("WAYLAND_DISPLAY", raising=False)
            patch.setenv("OMNIUI_BACKEND", "opengl")
            standalone.init("Halocline", *SIZE)
            yield
        finally:
            standalone.shutdown()
            server.terminate()


@pytest.fixture
def desk(screen, monkeypatch, tmp_path, capfd):
    desk = Desk(tmp_path)
    monkeypatch.setattr(panel, "monotonic", lambda: desk.time)
    yield desk
    desk.clear()
    # omni.ui only prints what a callback raises.
    printed = "".join(capfd.readouterr())
    assert "[omni.ui] [error]" not in printed, printed
