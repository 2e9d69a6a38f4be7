"""Run a scenario in Isaac Sim as a ROS 2 node, and stream its ZED from RTX to the ZED SDK, until Ctrl-C."""

from argparse import Namespace

from _app import App, main, scenario_parser


def serve(app: App, options: Namespace) -> int:
    app.enable("isaacsim.ros2.bridge")  # It brings rclpy.
    app.enable()
    app.load(options.scenario, options.seed, options.set)
    return app.serve(options.duration, {"ros2": {}, "zed": {"port": options.zed_port, "library": options.zed_library}})


if __name__ == "__main__":
    parser = scenario_parser(__doc__, "pool-zed")
    parser.add_argument("--zed-port", type=int, metavar="N")
    parser.add_argument("--zed-library", metavar="FILE", help="Stereolabs' streaming library")
    main(serve, parser)
