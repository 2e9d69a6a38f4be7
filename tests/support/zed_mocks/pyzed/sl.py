"""A strict stand-in for Stereolabs' pyzed.sl. It reads the frames that streamer.c leaves, and opens no socket.

Like the SDK, it takes its calibration from the serial number. MOCK_ZED_RECEIVER may be refuse, hang or crash.
"""

import os
import time
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np

ERROR_CODE = Enum("ERROR_CODE", {"CORRUPTED_FRAME": -2, "SUCCESS": 0, "FAILURE": 1, "CAMERA_NOT_DETECTED": 4})
DEPTH_MODE = Enum("DEPTH_MODE", "NONE NEURAL_LIGHT NEURAL")
UNIT = Enum("UNIT", {"MILLIMETER": 1000.0, "METER": 1.0})
MEASURE = Enum("MEASURE", "DISPARITY DEPTH")
_FOCAL_LENGTHS = {(21, 1280): 529.8, (22, 1280): 976.25, (21, 672): 264.9, (22, 672): 488.125}


@dataclass(slots=True)
class InitParameters:
    depth_mode: DEPTH_MODE = DEPTH_MODE.NEURAL
    coordinate_units: UNIT = UNIT.MILLIMETER
    open_timeout_sec: float = 5.0
    camera_disable_self_calib: bool = False
    enable_image_validity_check: int = 1
    _sender: tuple = ()

    def set_from_stream(self, sender_ip, port=30000):
        self._sender = (sender_ip, port)


class RuntimeParameters:
    __slots__ = ()


class Mat:
    def get_data(self):
        return self._data


class Camera:
    def open(self, py_init):
        folder, behaviour = Path(os.environ["MOCK_ZED_FOLDER"]), os.environ.get("MOCK_ZED_RECEIVER")
        (folder / "receiver.pid").write_text(str(os.getpid()))
        print("[ZED][INFO] opening the stream", flush=True)
        if behaviour == "crash":
            raise RuntimeError("out of GPU memory")
        if behaviour == "hang":
            time.sleep(600)
        address, port = py_init._sender
        self._path, self._unit = folder / f"frame-{port}", py_init.coordinate_units.value
        deadline = time.monotonic() + py_init.open_timeout_sec
        while not self._path.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        found = address == "127.0.0.1" and self._path.exists() and behaviour != "refuse"
        return ERROR_CODE.SUCCESS if found else ERROR_CODE.CAMERA_NOT_DETECTED

    def grab(self, py_runtime):
        """Each frame is given once, so a sender that stops is noticed."""
        if not self._path.exists():
            return ERROR_CODE.FAILURE
        raw = self._path.replace(self._path.with_suffix(".taken")).read_bytes()
        serial, width, height = np.frombuffer(raw, np.int32, 3).tolist()
        self._eyes = np.frombuffer(raw, np.uint8, offset=12).reshape(2, height, width, 4)
        fx = _FOCAL_LENGTHS[serial // 1_000_000, width]
        self._left = SimpleNamespace(fx=fx, fy=fx, cx=width / 2, cy=height / 2)
        return ERROR_CODE.SUCCESS

    def retrieve_measure(self, py_mat, measure):
        assert measure is MEASURE.DEPTH
        matcher = cv2.StereoSGBM_create(0, 64, 7, P1=200, P2=1600, uniquenessRatio=5, mode=2)
        disparity = matcher.compute(*(cv2.cvtColor(eye, cv2.COLOR_RGBA2GRAY) for eye in self._eyes)) / 16
        with np.errstate(divide="ignore"):
            depth = np.where(disparity < 0, np.nan, self._left.fx * 0.12 * self._unit / disparity)
        py_mat._data = depth.astype(np.float32)
        return ERROR_CODE.SUCCESS

    def get_camera_information(self):
        parameters = SimpleNamespace(left_cam=self._left, get_camera_baseline=lambda: 0.12 * self._unit)
        return SimpleNamespace(camera_configuration=SimpleNamespace(calibration_parameters=parameters))

    def close(self):
        (Path(os.environ["MOCK_ZED_FOLDER"]) / "receiver.closed").touch()
