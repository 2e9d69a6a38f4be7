"""Make a ROS bridge, or say what it lacks. Its options are the scenario's `ros` keys."""

import importlib
import sys
from collections.abc import Callable

from halocline._bridges.base import Bridge
from halocline._errors import InputError
from halocline._sim.simulation import Simulation


def _need(packages: dict[str, str]) -> None:
    """From modules to the packages that hold them."""
    for module, package in packages.items():
        try:
            importlib.import_module(module)
        except ImportError:
            raise InputError(f"the ROS bridge needs {package}. Install it with: pip install {package}") from None


def check_rclpy() -> None:
    try:
        importlib.import_module("rclpy.node")
    except (ImportError, OSError) as error:
        python = f"Python {sys.version_info.major}.{sys.version_info.minor}"
        absent = isinstance(error, ModuleNotFoundError) and error.name == "rclpy"
        cause = "which is not installed" if absent else f"which fails to load ({str(error).splitlines()[0][:200]})"
        raise InputError(
            f"--ros2 needs rclpy, {cause}. Install a ROS 2 that is built for {python} and source its setup.bash first; "
            "in Isaac Sim, enable isaacsim.ros2.bridge."
        ) from None


def open_for(sim: Simulation, tell: Callable[[str], None]) -> Bridge:
    """A ROS 2 node."""
    _need({"rosbags.typesys": "rosbags", "PIL.Image": "pillow"})
    check_rclpy()
    from halocline._bridges.ros.bridge import RosBridge
    from halocline._bridges.ros.node import RosNode
    from halocline._messages.catalog import catalog_of

    catalog = catalog_of(sim)
    return RosBridge("ros2", sim, catalog, RosNode(catalog, tell), tell)
