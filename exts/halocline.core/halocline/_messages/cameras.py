"""ROS messages for cameras and for the ZED's two eyes."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from halocline._frames import OPTICAL_IN_SENSOR, matrix_from_quat, quat_from_matrix
from halocline._messages.navigation import imu
from halocline._messages.ros import geometry, make, pose
from halocline._messages.topics import Form
from halocline._sensors.camera import DEPTH_UNIT, RgbdImage
from halocline._sensors.readings import CameraReading, Image

OPTICAL = "_optical"
DETECTIONS = "vision_msgs/Detection3DArray"


def image(header: Any, pixels: NDArray[Any], encoding: str) -> Any:
    (height, width), data = pixels.shape[:2], np.ascontiguousarray(pixels).ravel().view(np.uint8)
    return make("sensor_msgs/Image", header, height, width, encoding, 0, len(data) // height, data)


def _raw(reading: Image, sensor: Any, header: Any) -> Any:
    return image(header, reading.rgb[0], "rgb8")


def compressed(reading: Image, sensor: Any, header: Any) -> Any:
    PIL.Image.fromarray(reading.rgb[0]).save(jpeg := io.BytesIO(), "JPEG", quality=88)
    data = np.frombuffer(jpeg.getvalue(), dtype=np.uint8)
    return make("sensor_msgs/CompressedImage", header, "rgb8; jpeg compressed bgr8", data)


def depth(reading: CameraReading, sensor: Any, header: Any) -> Any:
    return image(header, reading.depth[0].astype("<f4", copy=False), "32FC1")


def _measured_depth(reading: RgbdImage, sensor: Any, header: Any) -> Any:
    return image(header, np.rint(np.nan_to_num(reading.measured_depth[0]) / DEPTH_UNIT).astype("<u2"), "16UC1")


def info(reading: Image, sensor: Any, header: Any, baseline: float = 0.0) -> Any:
    """`baseline` is how far to the right of the first camera of a stereo pair this one is."""
    height, width, _ = reading.rgb[0].shape
    return make(
        "sensor_msgs/CameraInfo",
        header,
        height=height,
        width=width,
        distortion_model="plumb_bob",
        d=np.zeros(5),
        k=reading.intrinsics.ravel(),
        r=np.eye(3).ravel(),
        p=np.column_stack([reading.intrinsics, [0.0 - reading.intrinsics[0, 0] * baseline, 0.0, 0.0]]).ravel(),
        binning_x=0,
        binning_y=0,
        roi=make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False),
    )


def _detections(reading: CameraReading, sensor: Any, header: Any) -> Any:
    found = []
    for each in reading.detections[0]:
        turn = quat_from_matrix(OPTICAL_IN_SENSOR.T @ matrix_from_quat(each.orientation))
        center = pose(each.center @ OPTICAL_IN_SENSOR, turn)
        result = make(
            "vision_msgs/ObjectHypothesisWithPose",
            make("vision_msgs/ObjectHypothesis", each.label, 1.0),
            make("geometry_msgs/PoseWithCovariance", center, np.zeros(36)),
        )
        box = make("vision_msgs/BoundingBox3D", center, geometry("Vector3", each.size))
        found.append(make("vision_msgs/Detection3D", header, [result], box, each.name))
    return make(DETECTIONS, header, found)


def of_eye(side: str, build: Callable[..., Any]) -> Callable[[Any, Any, Any], Any]:
    """Adapt a camera's message builder to one eye of a stereo reading."""

    def built(reading: Any, sensor: Any, header: Any) -> Any:
        if build is not info:
            return build(getattr(reading, side), sensor, header)
        baseline = np.linalg.norm(sensor.lens_by_side[side].position - sensor.lens_by_side["left"].position)
        return info(getattr(reading, side), sensor, header, float(baseline))

    return built


_CAMERA = [
    Form("/image", "sensor_msgs/Image", _raw, OPTICAL),
    Form("/image/compressed", "sensor_msgs/CompressedImage", compressed, OPTICAL, recorded=True),
    Form("/camera_info", "sensor_msgs/CameraInfo", info, OPTICAL, recorded=True),
    Form("/depth", "sensor_msgs/Image", depth, OPTICAL),
    Form("/detections", DETECTIONS, _detections, OPTICAL),
]
RGBD_FORMS = [*_CAMERA, Form("/measured_depth", "sensor_msgs/Image", _measured_depth, OPTICAL, recorded=True)]
FORMS = {
    "camera": _CAMERA,
    "zed2i": [
        Form("/imu", "sensor_msgs/Imu", lambda reading, *rest: imu(reading.imu, *rest), recorded=True),
        *(
            Form(f"/{side}{form.suffix}", form.type, of_eye(side, form.build), f"_{side}{OPTICAL}", form.recorded)
            for side in ("left", "right")
            for form in _CAMERA
        ),
    ],
}
