"""A ROS 2 node that releases the ROV and holds a depth and a heading, from its pressure sensor and its compass.

halocline run pool --ros2
python3 scripts/examples/ros2_hold.py --ros-args -p depth:=3.0 -p heading_deg:=90.0 -p speed:=0.1

It needs only ROS 2. The heading is anticlockwise from east.
"""

import math
from contextlib import suppress

import rclpy
from geometry_msgs.msg import Twist
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.parameter import Parameter
from sensor_msgs.msg import FluidPressure, MagneticField
from std_srvs.srv import Trigger

ATMOSPHERE = 101325.0
FRESH_WATER = 1000.0 * 9.80665
"""[Pa/m]"""


def clamp(value: float, most: float) -> float:
    return min(max(value, -most), most)


class Hold(Node):
    def __init__(self) -> None:
        super().__init__("hold", parameter_overrides=[Parameter("use_sim_time", value=True)])
        for name, default in {"depth": 3.0, "heading_deg": 90.0, "speed": 0.0}.items():
            self.declare_parameter(name, default)
        self.depth: float | None = None
        self.heading: float | None = None
        self.released = False
        self.create_subscription(FluidPressure, "rov/pressure", self.on_pressure, 10)
        self.create_subscription(MagneticField, "rov/compass", self.on_field, 10)
        self.commands = self.create_publisher(Twist, "rov/cmd_vel", 1)
        self.release = self.create_client(Trigger, "rov/release")
        self.create_timer(0.05, self.steer)

    def on_pressure(self, message: FluidPressure) -> None:
        self.depth = (message.fluid_pressure - ATMOSPHERE) / FRESH_WATER

    def on_field(self, message: MagneticField) -> None:
        # The vehicle keeps itself level, so the field's x and y point north.
        self.heading = math.atan2(message.magnetic_field.x, message.magnetic_field.y)

    def steer(self) -> None:
        if self.depth is None or self.heading is None or not self.release.service_is_ready():
            return
        if not self.released:
            self.release.call_async(Trigger.Request())
            self.released = True
        turn = math.remainder(math.radians(self.get_parameter("heading_deg").value) - self.heading, math.tau)
        command = Twist()
        command.linear.x = self.get_parameter("speed").value
        command.linear.z = clamp(self.depth - self.get_parameter("depth").value, 0.4)
        command.angular.z = clamp(turn, 0.6)
        self.commands.publish(command)


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Hold())
