"""Fly a scenario's mission in Isaac Sim, headless, and print its summary. The exit status is 1 if it fails."""

import json
import math
import sys
from argparse import Namespace

from _app import App, Stopped, main, scenario_parser


def fly(app: App, options: Namespace) -> int:
    app.enable()
    app.load(options.scenario, options.seed, options.set)
    if options.out:
        app.bench.record_to(options.out, options.force)
    app.play()
    if not app.bench.progress().tasks and options.duration == math.inf:
        raise Stopped(f"{options.scenario} has no task, so it would never end. Give --duration.", 2)
    now = 0.0
    while now < options.duration and not (app.interrupted or app.bench.progress().ended_by):
        app.run(min(options.duration, now + 10.0), until=lambda: app.bench.progress().ended_by)
        now, progress = app.bench.simulation.time, app.bench.progress()
        print(f"t = {now:5.1f} s  score {progress.score:g}  {' '.join(progress.phases.values())}", file=sys.stderr)
    app.stop()
    app.check()
    summary = app.bench.summary()
    print(json.dumps(summary))
    return int(summary["success"] is False)


if __name__ == "__main__":
    parser = scenario_parser(__doc__, "lake-pipeline")
    parser.add_argument("--out", metavar="DIR", help="write the report, the bag and the rest here")
    parser.add_argument("--force", action="store_true", help="replace what --out holds")
    main(fly, parser)
