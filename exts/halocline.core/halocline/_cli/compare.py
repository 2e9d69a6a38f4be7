"""The `halocline compare` command."""

from pathlib import Path
from typing import Annotated

import typer

from halocline._cli.common import ForceOption, JsonOption, check_suffix, output_file, print_json, print_table
from halocline._errors import InputError
from halocline._outputs import check_not_inputs


def compare(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN_DIR...", help="Folders that `halocline run` has written.")],
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write one page that compares runs: cross-track error, estimate error, time, energy and collisions."""
    from halocline._report.compare import as_data, group, read_result, render_comparison
    from halocline._runner.metrics import MEASURES

    check_suffix(out, (".html", ".htm"))
    with output_file(out, force) as output:
        # A pattern such as runs/* also matches the page of an earlier comparison.
        results = [read_result(each) for each in runs if not (each.suffix.lower() == ".html" and each.is_file())]
        if not (groups := group(list({each.folder.resolve(): each for each in results}.values()))):
            raise InputError(f"{runs[0]}: there is no run with a vehicle to compare.")
        check_not_inputs([out], (each.folder / "report.html" for each in results))
        output.write(render_comparison(groups))
    if as_json:
        return print_json(as_data(groups) | {"page": str(out)})
    shown = [each for each in MEASURES if each.keys[-1] not in ("worst", "distance")]
    rows = [("Scenario", "Vehicle", "Succeeded", *(each.title for each in shown))]
    for each in groups:
        means = (f"{found['mean']:.2f}" if (found := each.statistics(measure)) else "-" for measure in shown)
        title = " ".join([each.scenario, *each.settings])
        rows.append((title, each.vehicle, f"{each.successes} of {len(each.runs)}", *means))
    print_table(rows)
    print(f"Wrote {out}")
