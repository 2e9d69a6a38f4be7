"""Make the dataset of `halocline dataset`, with its solids drawn by RTX. The same command resumes a stopped job."""

import json
import sys
import time
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from _app import EXTENSIONS, App, Stopped, main

_NEEDED = ("halocline.core", "omni.replicator.core", "omni.timeline")
_REPORT_EVERY = 5.0


def dataset(app: App, options: Namespace) -> int:
    if not 1 <= options.subframes <= 1024:
        raise Stopped(f"--subframes must be between 1 and 1024, not {options.subframes}.", 2)
    # The extension stays off, as it would draw a surface and set a sun of its own on each stage that is opened.
    for extension in _NEEDED:
        app.enable(extension)
    sys.path.append(str(EXTENSIONS / "halocline.isaac"))

    import warp as wp

    from halocline._datasets.generate import DatasetRequest, make_dataset, summary_lines
    from halocline._device import start_warp
    from halocline._errors import HaloclineError, InputError
    from halocline._jobs.backend import ExecutorConfig
    from halocline_isaac._datasets import rtx_renderer

    told = time.monotonic()

    def tell(message: str) -> None:
        print(message, file=sys.stderr, flush=True)

    def progress(done: int, wanted: int) -> None:
        nonlocal told
        if app.interrupted or not app.kit.is_running():
            raise Stopped(f"Stopped with {done:,} of {wanted:,} frames made. The same command goes on from there.", 130)
        if time.monotonic() - told > _REPORT_EVERY:
            told = time.monotonic()
            tell(f"{done:,} of {wanted:,} frames")

    start_warp()
    device = options.device or ("cuda:0" if wp.is_cuda_available() else "cpu")
    asked = options.scenario, options.out, options.frames, options.only, options.seed, options.settings, options.set
    try:
        with closing(rtx_renderer(options.subframes)) as renderer:
            summary = make_dataset(
                DatasetRequest(*asked, options.force),
                ExecutorConfig(1, None, device),
                tell,
                progress,
                ("rtx", renderer),
            )
    except HaloclineError as error:
        raise Stopped(str(error), 2 if isinstance(error, InputError) else 1) from None
    print(json.dumps(summary) if options.json else "\n".join(summary_lines(summary)))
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
