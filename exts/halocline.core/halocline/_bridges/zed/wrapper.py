"""The launch command for zed-ros2-wrapper on a stream."""

import shlex

from halocline._resources import resource
from halocline._spec.schema import identifier


def launch_line(name: str, port: int) -> str:
    arguments = {
        "camera_model": "zed2i",
        "camera_name": identifier(name),
        "sim_mode": "true",
        "sim_port": port,
        # Or the wrapper's tracking gives the camera's link a second parent.
        "publish_tf": "false",
        "publish_map_tf": "false",
        "ros_params_override_path": resource("config", "zed", "wrapper.yaml"),
    }
    command = ["ros2", "launch", "zed_wrapper", "zed_camera.launch.py"]
    return shlex.join([*command, *(f"{key}:={value}" for key, value in arguments.items())])
