"""The `halocline sweep` and `halocline compare` commands."""

import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from halocline._cli.common import (
    COMPILING,
    DeviceOption,
    ForceOption,
    JsonOption,
    RayOption,
    ScenarioArgument,
    SetOption,
    WorkersOption,
    check_suffix,
    log,
    make_executor,
    output_file,
    print_json,
    print_table,
)
from halocline._errors import HaloclineError, InputError
from halocline._jobs.backend import ExecutorConfig
from halocline._outputs import check_folder, check_not_inputs
from halocline._sweep.seeds import parse_seeds

if TYPE_CHECKING:
    from halocline._jobs.file_staging import StagedFiles
    from halocline._sweep.results import Journal
    from halocline._sweep.sweep import SeedSweep

_MEMORY_FACTOR = 1.5
"""The memory allowed for a worker, as a multiple of what setting up one run took here."""


def sweep(
    scenario: ScenarioArgument,
    seeds: Annotated[
        str, typer.Option("--seeds", metavar="SEEDS", help="An inclusive range (0-49), a list (3,7,12), or both.")
    ],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default a folder under runs/.")] = None,
    settings: SetOption = None,
    duration: Annotated[
        float | None, typer.Option(metavar="S", help="Stop each run after this many simulated seconds.")
    ] = None,
    workers: WorkersOption = None,
    ray: RayOption = None,
    device: DeviceOption = "cpu",
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Run a scenario once for each seed, and write one table of scores. Repeat the command to resume."""
    chosen = parse_seeds(seeds)
    if duration is not None and not 0 <= duration <= 1e9:
        raise InputError(f"--duration must be between 0 and 1e9 seconds, not {duration:g}.")
    executor = make_executor(workers, ray, device)
    from halocline._device import get_device, kernels_are_cached
    from halocline._jobs.file_staging import staging_files
    from halocline._jobs.ray_worker import build_hash
    from halocline._runner.run import Run
    from halocline._sim.scenario_loader import load_scenario
    from halocline._sim.simulation import Simulation
    from halocline._sweep import results as sweep_table
    from halocline._sweep.results import CSV, JSON, Journal, find_journal
    from halocline._sweep.sweep import SeedSweep

    if out is not None:
        check_folder(out)
    name, request = Path(scenario).stem, SeedSweep(scenario, tuple(settings or ()), duration, executor.device)
    first_time = not kernels_are_cached()
    with staging_files() as staged:
        loaded = load_scenario(scenario, chosen[0], request.settings)
    spec = loaded.scenario
    for warning in request.check(spec):
        log(warning)
    options = {"settings": list(request.settings), "duration": duration, "device": request.device}
    which = (chosen, len(spec.tasks), {"build": build_hash(), "files": staged.digest, **options})
    journal = find_journal(name, *which) if out is None else Journal(out, *which)
    journal.earlier_files()
    if force or len(journal.read()) < len(chosen):
        # What is wrong with every seed is found now, and the workers find their kernels compiled.
        if first_time:
            log(COMPILING)
        trial = Run(Simulation(loaded, 1, get_device("cpu" if executor.ray else device)), duration)
        if not executor.ray:
            trial.warm_up()
        del trial
    del loaded
    with journal.opened(force):
        if left := [seed for seed in chosen if seed not in journal.rows]:
            _run_seeds(request, left, executor, staged, journal)
        else:
            log(f"{journal.folder} holds every seed already. To run them again, add --force.")
        rows = [journal.rows[seed] for seed in chosen]
        journal.finish(table := sweep_table.tabulate(rows, spec, {"scenario": name, **options}, request.replay_command))
    if as_json:
        print_json(table | {"out": str(journal.folder)})
    else:
        print_table(sweep_table.as_cells(table))
        print("", *sweep_table.describe_sweep(table), "", f"Table: {journal.folder / CSV} and {JSON}", sep="\n")
    if not table["success"]:
        log(f"{name}: {len(chosen) - table['succeeded']} of {len(chosen)} seeds failed.")
        raise typer.Exit(1)


def _run_seeds(
    request: "SeedSweep", seeds: list[int], executor: ExecutorConfig, staged: "StagedFiles", journal: "Journal"
) -> None:
    from halocline._cli.progress import live_status
    from halocline._jobs.backend import peak_memory
    from halocline._jobs.pool import imap
    from halocline._sweep.sweep import crash_result

    rows, start, before = journal.rows, time.monotonic(), len(journal.rows)
    total = before + len(seeds)

    def status(_: None) -> str:
        line = f"{len(rows)} of {total} seeds done, {sum(not row.success for row in rows.values())} failed"
        if not before < len(rows) < total:
            return line
        left = (time.monotonic() - start) / (len(rows) - before) * (total - len(rows))
        return f"{line}; about {f'{left:.0f} s' if left < 100 else f'{left / 60:.0f} min'} left"

    log(
        f"Resuming in {journal.folder}: {status(None)}."
        if before
        else f"Sweeping {total} seed(s) into {journal.folder}."
    )
    memory = _MEMORY_FACTOR * peak_memory()
    results = imap(request.run_seed, seeds, executor, staged, memory=memory, in_order=False, on_crash=crash_result)
    try:
        with closing(results), live_status(None, status) as show:
            for _, row in results:
                # A cluster has its copies, but workers here read the files anew for each seed.
                if not executor.ray and (changed := staged.find_changed()):
                    raise HaloclineError(
                        f"{changed}: was changed during the sweep, and one table must not mix two versions. "
                        "Undo the change and run the same command, or add --force to start afresh."
                    )
                journal.add(row)
                show(None)
    except KeyboardInterrupt:
        log(f"Stopped with {len(rows)} of {total} seeds done. The same command goes on from there.")
        raise


def compare(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN_DIR...", help="Folders that `halocline run` has written.")],
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Compare runs on one page: cross-track error, estimation error, time, distance, energy and collisions."""
    from halocline._report.compare import group_runs, read_result, render_comparison, summarise_groups
    from halocline._runner.metrics import METRICS

    check_suffix(out, (".html", ".htm"))
    with output_file(out, force) as output:
        # A pattern such as runs/* also matches the page of an earlier comparison.
        results = [read_result(each) for each in runs if not (each.suffix.lower() == ".html" and each.is_file())]
        if not (groups := group_runs(list({each.folder.resolve(): each for each in results}.values()))):
            raise InputError(f"{runs[0]}: there is no run with a vehicle to compare.")
        check_not_inputs([out], (each.folder / "report.html" for each in results))
        output.write(render_comparison(groups))
    if as_json:
        return print_json(summarise_groups(groups) | {"page": str(out)})
    shown = [each for each in METRICS if each.keys[-1] not in ("worst", "distance")]
    rows = [("Scenario", "Vehicle", "Succeeded", *(each.title for each in shown))]
    for each in groups:
        means = (f"{found['mean']:.2f}" if (found := each.statistics(measure)) else "-" for measure in shown)
        title = " ".join([each.scenario, *each.settings])
        rows.append((title, each.vehicle, f"{each.successes} of {len(each.runs)}", *means))
    print_table(rows)
    print(f"Wrote {out}")
