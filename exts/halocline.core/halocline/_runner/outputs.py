"""The end of a run: close its streams, and write the files that sum it up."""

import json
from collections.abc import Sequence
from typing import Any

from halocline._recording.recorder import Recorder
from halocline._runner.report import render_report
from halocline._runner.run import Run
from halocline._runner.summary import summarise


def finish(run: Run, recorder: Recorder, name: str, settings: Sequence[str] = ()) -> dict[str, Any]:
    """The smallest and most needed files go first. Returns the summary."""

    def write_summary() -> dict[str, Any]:
        summary = summarise(run, name, recorder.map.origin, list(recorder.failures), settings)
        recorder.write("summary.json", lambda: (json.dumps(summary, indent=2) + "\n").encode())
        return summary

    recorder.close_streams()
    known, summary = len(recorder.failures), write_summary()
    recorder.write("map.bt", recorder.map.as_bt)
    recorder.write("report.html", lambda: render_report(run, summary, recorder.map.occupied()))
    return summary if len(recorder.failures) == known else write_summary()
