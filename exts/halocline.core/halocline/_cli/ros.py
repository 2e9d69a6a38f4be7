"""The ROS 2 and rosbridge options of `halocline run`."""

from typing import Annotated

import typer

Ros2Option = Annotated[bool, typer.Option("--ros2", help="Run as a ROS 2 node, at most in real time.")]
RosbridgeOption = Annotated[
    bool, typer.Option("--rosbridge", help="Serve the same topics over rosbridge, with no ROS installed.")
]
PortOption = Annotated[int | None, typer.Option("--rosbridge-port", metavar="N", help="9090 by default; 0 for any.")]
AddressOption = Annotated[
    str | None, typer.Option("--rosbridge-address", metavar="IP", help="Listen on this address, not on loopback.")
]
OriginOption = Annotated[
    list[str] | None,
    typer.Option("--rosbridge-origin", metavar="URL", help="Let web pages from this origin connect. May be repeated."),
]
DialectOption = Annotated[
    str | None,
    typer.Option("--rosbridge-dialect", metavar="ros2|ros1", help="Message format, ros2 by default."),
]
JoinOption = Annotated[
    str | None,
    typer.Option("--rosbridge-join", metavar="HOST[:PORT]", help="Connect to a rosbridge_server instead of serving."),
]
WaitOption = Annotated[bool, typer.Option("--ros-wait", help="Stay at time zero until a ROS client connects.")]
LockstepOption = Annotated[
    float | None,
    typer.Option("--ros-lockstep", metavar="HZ", help="Wait for a ROS command at this rate, and not for the clock."),
]
