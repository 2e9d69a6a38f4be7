"""Take one depth map from a ZED stream with the SDK's pyzed.sl.

    python receiver.py FOLDER [PORT TIMEOUT]

It is a program of its own, since Camera.open starves a sender in the same process. It imports nothing of Halocline,
so that any Python with pyzed can run it. It leaves depth.npz in FOLDER, or else error.txt. With no port, it only
finds out whether pyzed.sl can be imported.
"""

import sys
import time
from pathlib import Path
from typing import Any

_WARM_UP_FRAMES = 10
"""Frames to wait for the encoder to refine a still image."""


class SdkError(Exception):
    """A failure, whose text goes to error.txt."""


def import_sdk() -> Any:
    try:
        import pyzed.sl as sl
    except ImportError as error:
        if error.name == "pyzed.sl":
            raise SdkError("has PyPI's pyzed, which is not Stereolabs'; theirs comes from get_python_api.py") from None
        raise SdkError("has no pyzed" if error.name == "pyzed" else f"cannot import pyzed.sl: {error}") from None
    return sl


def receive(sl: Any, folder: Path, port: int, timeout: float) -> None:
    import numpy as np

    deadline = time.monotonic() + timeout
    init = sl.InitParameters()
    init.set_from_stream("127.0.0.1", port)
    init.depth_mode, init.coordinate_units = sl.DEPTH_MODE.NEURAL_LIGHT, sl.UNIT.METER
    init.open_timeout_sec, init.camera_disable_self_calib = timeout, True
    # One image is sent over and over, which the check would take for a fault.
    init.enable_image_validity_check = 0
    camera, runtime, depth = sl.Camera(), sl.RuntimeParameters(), sl.Mat()
    # Codes below SUCCESS are warnings.
    if (status := camera.open(init)).value > sl.ERROR_CODE.SUCCESS.value:
        raise SdkError(f"could not open the stream on port {port}: {status}")
    try:
        frames = 0
        while frames < _WARM_UP_FRAMES:
            if time.monotonic() > deadline:
                raise SdkError(f"got {frames} frames from port {port} in {timeout:g} s; the last status was {status}")
            if (status := camera.grab(runtime)).value <= sl.ERROR_CODE.SUCCESS.value:
                frames += 1
            else:
                time.sleep(0.01)
        if (status := camera.retrieve_measure(depth, sl.MEASURE.DEPTH)).value > sl.ERROR_CODE.SUCCESS.value:
            raise SdkError(f"got no depth: {status}")
        calibration = camera.get_camera_information().camera_configuration.calibration_parameters
        optics = {name: getattr(calibration.left_cam, name) for name in ("fx", "fy", "cx", "cy")}
        np.savez(folder / "depth.npz", depth=depth.get_data(), baseline=calibration.get_camera_baseline(), **optics)
    finally:
        camera.close()


def main(folder: str, port: str = "", timeout: str = "") -> int:
    try:
        sl = import_sdk()
        if port:
            receive(sl, Path(folder), int(port), float(timeout))
    except SdkError as failure:
        Path(folder, "error.txt").write_text(str(failure), encoding="utf-8")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
