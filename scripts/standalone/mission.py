"""Fly a scenario's mission in Isaac Sim, headless, and print its summary. The exit status is 1 if it fails."""

import json
import math
import sys
from argparse import ArgumentTypeError, Namespace
from contextlib import redirect_stdout

from _app import App, Stopped, main, scenario_parser


def pilot_option(text: str) -> tuple[str, str]:
    vehicle, _, source = (part.strip() for part in text.partition("="))
    if not vehicle or not source:
        raise ArgumentTypeError("must be VEHICLE=FILE.py:CLASS, VEHICLE=MODULE:CLASS or VEHICLE=NAME")
    return vehicle, source


def play_to_end(app: App, options: Namespace) -> None:
    app.play()
    # With no task, a user's pilot ends the run by finishing.
    if not (app.bench.progress().tasks or options.pilot) and options.duration == math.inf:
        raise Stopped(f"{options.scenario} has no task, so it would never end. Give --duration.", 2)
    now = 0.0
    while now < options.duration and not (app.interrupted or app.bench.progress().ended_by):
        app.run(min(options.duration, now + 10.0), until=lambda: app.bench.progress().ended_by)
        now, progress = app.bench.simulation.time, app.bench.progress()
        print(f"t = {now:5.1f} s  score {progress.score:g}  {' '.join(progress.phases.values())}", file=sys.stderr)
    app.stop()
    app.check()


def fly(app: App, options: Namespace) -> int:
    if len(dict(options.pilot)) < len(options.pilot):
        raise Stopped("--pilot: a vehicle is given two pilots.", 2)
    app.enable()
    app.load(options.scenario, options.seed, options.set)
    pilot_failed = False
    # Standard output is for the summary, and a user's pilot may print.
    with redirect_stdout(sys.stderr):
        for vehicle, source in options.pilot:
            app.bench.set_pilot(source, vehicle)
            app.check(2)
        if options.out:
            app.bench.record_to(options.out, options.force)
        try:
            play_to_end(app, options)
        except Stopped as error:
            app.stop()
            if not (pilot_failed := "traceback" in (app.bench.summary() or {})):
                raise
            print(error)
    summary = app.bench.summary()
    print(json.dumps(summary))
    return int(pilot_failed or summary["success"] is False)


if __name__ == "__main__":
    parser = scenario_parser(__doc__, "lake-pipeline")
    parser.add_argument(
        "--pilot",
        type=pilot_option,
        action="append",
        default=[],
        metavar="VEHICLE=FILE.py:CLASS",
        help="have your own Pilot fly a vehicle; may be repeated",
    )
    parser.add_argument("--out", metavar="DIR", help="write the report, the bag and the rest here")
    parser.add_argument("--force", action="store_true", help="replace what --out holds")
    main(fly, parser)
