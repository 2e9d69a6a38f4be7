"""Let ArduPilot's SITL fly a scenario in Isaac Sim, in lockstep, until Ctrl-C."""

from argparse import Namespace

from _app import App, main, scenario_parser


def serve(app: App, options: Namespace) -> int:
    app.enable()
    app.load(options.scenario, options.seed, options.set)
    return app.serve(options.duration, {"ardupilot": {"port": options.ardupilot_port}})


if __name__ == "__main__":
    parser = scenario_parser(__doc__, "ardusub")
    parser.add_argument("--ardupilot-port", type=int, metavar="N")
    main(serve, parser)
