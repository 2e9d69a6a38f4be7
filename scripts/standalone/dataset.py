"""Make the dataset of `halocline dataset`, with its solids drawn by RTX. The same command resumes a stopped job."""

import json
import logging
import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from _app import EXTENSIONS, App, Stopped, main

_NEEDED = ("halocline.core", "omni.replicator.core", "omni.timeline")
_REPORT_EVERY = 5.0


def dataset(app: App, options: Namespace) -> int:
    # The extension stays off, as it would draw a surface and set a sun of its own on each stage that is opened.
    for extension in _NEEDED:
        app.enable(extension)
    sys.path.append(str(EXTENSIONS / "halocline.isaac"))

    import halocline
    import halocline_isaac

    told = time.monotonic()

    def progress(done: int, wanted: int) -> None:
        nonlocal told
        if app.interrupted or not app.kit.is_running():
            raise Stopped(f"Stopped with {done:,} of {wanted:,} frames made. The same command goes on from there.", 130)
        if time.monotonic() - told > _REPORT_EVERY:
            told = time.monotonic()
            print(f"{done:,} of {wanted:,} frames", file=sys.stderr, flush=True)

    # Kit's own handler would put the notes in its log, and not on the terminal.
    logging.getLogger("halocline").addHandler(logging.StreamHandler())
    logging.getLogger("halocline").propagate = False
    keys = {key: vars(options)[key] for key in ("seed", "settings", "only", "force", "subframes", "device")}
    try:
        summary = halocline_isaac.make_dataset(
            options.scenario, options.out, options.frames, overrides=options.set, progress=progress, **keys
        )
    except halocline.HaloclineError as error:
        raise Stopped(str(error), 2 if isinstance(error, halocline.InputError) else 1) from None
    print(json.dumps(summary) if options.json else summary)
    return 0


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("scenario", help="a name or a file")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--frames", type=int, metavar="N", help="how many the dataset is to have")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--settings", metavar="FILE", help="what to vary and to write: a file, or a built-in name")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="as for halocline dataset")
    parser.add_argument("--only", type=int, action="append", default=[], metavar="INDEX", help="make just this frame")
    parser.add_argument("--subframes", type=int, default=16, metavar="N", help="RTX's renders of each frame; 16")
    parser.add_argument("--device", metavar="D", help="for the water and the sonar; the first GPU by default")
    parser.add_argument("--force", action="store_true", help="replace the dataset")
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    main(dataset, parser)
