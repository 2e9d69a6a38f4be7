"""What the ZED's tests share: stages to spoil, and the stand-in for Stereolabs' streamer library."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from pxr import UsdGeom

from halocline._sim.scenario_loader import load_scenario

MOCKS = Path(__file__).with_name("zed_mocks")
ZED = "/World/Vehicles/Rov/Zed"
VGA = "vehicles.rov.sensors.zed.resolution=VGA"


def saved_stage(path, edit=lambda stage: None, scenario="pool-zed", settings=()):
    stage = load_scenario(scenario, settings=settings).stage
    edit(stage)
    stage.GetRootLayer().Export(str(path))
    return path


def scale(factor, path=ZED):
    return lambda stage: UsdGeom.Xformable(stage.GetPrimAtPath(path)).AddScaleOp().Set((factor,) * 3)


def set_attributes(**eyes):
    """Such as right={"focalLength": 2.0}."""

    def edit(stage):
        for eye, values in eyes.items():
            for name, value in values.items():
                stage.GetPrimAtPath(f"{ZED}/{eye.capitalize()}").GetAttribute(name).Set(value)

    return edit


def move(left, right):
    return set_attributes(left={"xformOp:translate": left}, right={"xformOp:translate": right})


def turn_right_eye(degrees):
    """About its own up axis, to port."""
    return lambda stage: UsdGeom.Xformable(stage.GetPrimAtPath(f"{ZED}/Right")).AddRotateYOp().Set(degrees)


def hold_port(port):
    holder = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        holder.bind(("127.0.0.1", port))
    except OSError:
        holder.close()
        raise
    return holder


def free_ports(count=4):
    """Even ones in a row."""
    while True:
        with hold_port(0) as holder:
            first = holder.getsockname()[1] // 2 * 2
        try:
            with ExitStack() as held:
                return [held.enter_context(hold_port(first + 2 * n)).getsockname()[1] for n in range(count)]
        except (OSError, OverflowError):
            continue


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


@cache
def _compiled():
    if os.name != "posix" or not (compiler := shutil.which("cc") or shutil.which("gcc")):
        pytest.skip("needs POSIX and a C compiler")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "mock.so")
        subprocess.run([compiler, "-shared", "-fPIC", "-Wall", MOCKS / "streamer.c", "-o", library], check=True)
        return library.read_bytes()


class MockLibrary:
    """A copy of its own, so that no test meets another's streams."""

    def __init__(self, folder, monkeypatch):
        self.folder, self._monkeypatch = folder, monkeypatch
        folder.mkdir()
        self.path = folder / "libsl_zed.so"
        self.path.write_bytes(_compiled())
        self.ports = free_ports()
        self.port = self.ports[0]
        self.set(folder=folder)
        monkeypatch.setenv("HALOCLINE_ZED_LIBRARY", str(self.path))

    def set(self, **settings):
        for name, value in settings.items():
            self._monkeypatch.setenv(f"MOCK_ZED_{name.upper()}", str(value))

    def calls(self, kind=None):
        log = self.folder / "calls.jsonl"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [call for call in map(json.loads, lines) if kind in (None, call["call"])]

    def story(self):
        """The calls other than frames."""
        return [f"{call['call']} {call.get('id', '')}".strip() for call in self.calls() if call["call"] != "frame"]

    def last_frame(self, port=None):
        """Shape (2, height, width, 4)."""
        raw = (self.folder / f"frame-{port or self.port}").read_bytes()
        _, width, height = np.frombuffer(raw, np.int32, 3)
        return np.frombuffer(raw, np.uint8, offset=12).reshape(2, height, width, 4)
