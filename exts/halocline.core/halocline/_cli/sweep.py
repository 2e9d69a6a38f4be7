"""The `halocline sweep` and `halocline compare` commands."""

import json
import sys
import time
from collections.abc import Sequence
from contextlib import closing, redirect_stdout
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from halocline._cli.common import (
    COMPILING,
    DeviceOption,
    ForceOption,
    JsonOption,
    PilotOption,
    RayOption,
    ScenarioArgument,
    SetOption,
    WorkersOption,
    check_suffix,
    load_pilot_options,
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
    from halocline._sweep.grid import Case, Combination
    from halocline._sweep.journal import Journal
    from halocline._sweep.results import Course
    from halocline._sweep.sweep import Sweep

_MEMORY_FACTOR = 1.5
"""The memory allowed for a worker, as a multiple of what setting up one run took here."""


def sweep(
    scenario: ScenarioArgument,
    seeds: Annotated[
        str, typer.Option("--seeds", metavar="SEEDS", help="An inclusive range (0-49), a list (3,7,12), or both.")
    ],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default a folder under runs/.")] = None,
    settings: SetOption = None,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=[A, B]", help="Run every seed with each value of a key that --set takes. Repeat it for a grid."
        ),
    ] = None,
    pilots: PilotOption = None,
    duration: Annotated[
        float | None, typer.Option(metavar="S", help="Stop each run after this many simulated seconds.")
    ] = None,
    workers: WorkersOption = None,
    ray: RayOption = None,
    device: DeviceOption = "cpu",
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Run a scenario for each seed and setting, and write one table of scores. Repeat the command to resume."""
    chosen = parse_seeds(seeds)
    if duration is not None and not 0 <= duration <= 1e9:
        raise InputError(f"--duration must be between 0 and 1e9 seconds, not {duration:g}.")
    executor = make_executor(workers, ray, device)
    from halocline._jobs.ray_worker import build_hash
    from halocline._runner.pilot_loading import parse_pilot_options
    from halocline._sweep import results
    from halocline._sweep.grid import Case, combinations, parse_grid
    from halocline._sweep.journal import CSV, JSON, PAGE, Journal, find_journal
    from halocline._sweep.sweep import Sweep

    parameters, sources = parse_grid(vary or (), settings or (), len(chosen)), parse_pilot_options(pilots or ())
    if out is not None:
        check_folder(out)
    name, keys = Path(scenario).stem, tuple(each.key for each in parameters)
    request = Sweep(scenario, tuple(settings or ()), duration, executor.device, keys, sources)
    first_cases = [Case(values, chosen[0]) for values in combinations(parameters)]
    courses, staged = _check_combinations(request, first_cases, pilots or (), executor)
    cases = {Case(values, seed): len(course.tasks) for values, course in courses.items() for seed in chosen}
    options = {"settings": list(request.settings), "pilots": sources, "duration": duration, "device": request.device}
    identity = {"build": build_hash(), "files": staged.digest, "keys": list(keys), **options}
    journal = find_journal(name, cases, identity) if out is None else Journal(out, cases, identity)
    journal.earlier_files()
    with journal.opened(force):
        # Seed by seed, so that an estimate of the time left has seen every combination.
        if left := sorted((case for case in cases if case not in journal.rows), key=lambda case: case.seed):
            _run_cases(request, left, executor, staged, journal)
        else:
            log(f"{journal.folder} holds every {_unit(request)} already. To run them again, add --force.")
        rows = {case: journal.rows[case] for case in cases}
        table = results.tabulate(rows, parameters, courses, {"scenario": name, **options}, request.replay_command)
        files = {
            JSON: (json.dumps(table, indent=2) + "\n").encode(),
            CSV: results.as_csv(table, parameters).encode(errors="backslashreplace"),
        }
        journal.finish(files | ({PAGE: results.as_page(table, parameters)} if parameters else {}))
    if as_json:
        print_json(table | {"out": str(journal.folder)})
    else:
        for cells in (results.as_cells(table), *results.parameter_cells(table)):
            print_table(cells)
            print()
        lines = [*results.describe_sweep(table), *results.describe_replays(table), ""]
        lines += [f"Table: {journal.folder / CSV} and {JSON}", *[f"Plots: {journal.folder / PAGE}"] * bool(parameters)]
        print(*lines, sep="\n")
    if not table["success"]:
        log(f"{name}: {len(cases) - table['succeeded']} of {len(cases)} {_unit(request)}s failed.")
        raise typer.Exit(1)


def _unit(request: "Sweep") -> str:
    return "run" if request.keys else "seed"


def _check_combinations(
    request: "Sweep", cases: Sequence["Case"], pilots: Sequence[str], executor: ExecutorConfig
) -> tuple[dict["Combination", "Course"], "StagedFiles"]:
    """Set up a run of each combination, so that what is wrong with any is found now. Also finds the files they read."""
    from halocline._cli.progress import live_status
    from halocline._device import get_device, kernels_are_cached
    from halocline._jobs.file_staging import staging_files
    from halocline._runner.run import Run
    from halocline._sim.simulation import Simulation
    from halocline._sweep.pilot_files import fresh_user_modules, tracking_pilot_files
    from halocline._sweep.results import Course
    from halocline._sweep.sweep import free_last_run

    courses: dict[Combination, Course] = {}
    warn, device = cache(log), get_device("cpu" if executor.ray else request.device)
    is_cached = kernels_are_cached()

    def check(case: "Case") -> None:
        loaded = request.load(case)
        vehicles = [each.name for each in loaded.scenario.vehicles]
        with fresh_user_modules(), tracking_pilot_files(request.pilots.values(), staged):
            given = load_pilot_options(pilots, vehicles)
            for warning in request.check(loaded.scenario, given):
                warn(warning)
            if not is_cached:
                warn(COMPILING)
            trial = Run(Simulation(loaded, 1, device), request.duration, pilots=given)
            if not executor.ray:
                # The workers then find their kernels compiled.
                trial.warm_up()
            if any(slot.is_autonomous and slot.pilot_name != "mission" for slot in trial.slots):
                # A pilot may open its files only at its first call.
                trial.process_tick()
            trial.stop_pilots()
        # A run takes whatever is raised inside a pilot for that pilot's failure.
        if (failure := trial.pilot_failure) and isinstance(failure.error, KeyboardInterrupt):
            raise failure.error
        courses[case.values] = Course.of(loaded.scenario)

    def status(_: None) -> str:
        return f"{len(courses)} of {len(cases)} combinations checked"

    with staging_files() as staged, live_status(None, status) as show, redirect_stdout(sys.stderr):
        for case in cases:
            try:
                check(case)
            except InputError as error:
                if not case.values or str(error).startswith(("--pilot", "--vary", "--set seed")):
                    raise
                cause = str(error).replace(" (with --set)", "")
                for key in request.keys:
                    cause = cause.removeprefix(f"--set {key}: ")
                raise InputError(
                    f"--vary {', '.join(each[:200] for each in request.varied(case.values))}: {cause}"
                ) from None
            if len(courses) < len(cases):
                free_last_run()
                show(None)
    return courses, staged


def _run_cases(
    request: "Sweep", cases: list["Case"], executor: ExecutorConfig, staged: "StagedFiles", journal: "Journal"
) -> None:
    from halocline._cli.progress import live_status
    from halocline._jobs.backend import peak_memory
    from halocline._jobs.pool import imap
    from halocline._sweep.sweep import crash_result

    rows, start, before, unit = journal.rows, time.monotonic(), len(journal.rows), _unit(request)
    total, failed = before + len(cases), sum(not row.success for row in rows.values())

    def status(_: None) -> str:
        line = f"{len(rows)} of {total} {unit}s done, {failed} failed"
        if not before < len(rows) < total:
            return line
        left = (time.monotonic() - start) / (len(rows) - before) * (total - len(rows))
        return f"{line}; about {f'{left:.0f} s' if left < 100 else f'{left / 60:.0f} min'} left"

    log(
        f"Resuming in {journal.folder}: {status(None)}."
        if before
        else f"Sweeping {total} {unit}(s) into {journal.folder}."
    )
    memory, work = _MEMORY_FACTOR * peak_memory(), request.for_workers().run_case
    results = imap(work, cases, executor, staged, memory=memory, in_order=False, on_crash=crash_result)
    try:
        with closing(results), live_status(None, status) as show:
            for case, row in results:
                # A cluster has its copies, but workers here read the files anew for each run.
                if not executor.ray and (changed := staged.find_changed()):
                    raise HaloclineError(
                        f"{changed}: was changed during the sweep, and one table must not mix two versions. "
                        "Undo the change and run the same command, or add --force to start afresh."
                    )
                journal.add(case, row)
                failed += not row.success
                show(None)
    except KeyboardInterrupt:
        log(f"Stopped with {len(rows)} of {total} {unit}s done. The same command goes on from there.")
        raise


def compare(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN_DIR...", help="Folders that `halocline run` or `sweep` wrote.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Compare runs and sweeps on one page: success, tracking and estimation error, time, energy and collisions."""
    from halocline._report.compare import group_runs, render_comparison, summarise_groups
    from halocline._report.read_results import SweepResult, find_results, read_result
    from halocline._runner.metrics import METRICS

    check_suffix(out, (".html", ".htm"))
    with output_file(out, force) as output:
        # A pattern such as runs/* also matches the page of an earlier comparison.
        given = (each for each in runs if not (each.suffix.lower() == ".html" and each.is_file()))
        paths = {path.resolve(): path for each in given for path in find_results(each)}
        if not (groups := group_runs(results := [read_result(path) for path in paths.values()])):
            raise InputError(f"{runs[0]}: there is no run with a vehicle to compare.")
        check_not_inputs([out], (each.folder / name for each in results for name in ("report.html", "sweep.html")))
        output.write(render_comparison(groups, [each for each in results if isinstance(each, SweepResult)]))
    if as_json:
        return print_json(summarise_groups(groups) | {"page": str(out)})
    shown = [each for each in METRICS if each.keys[-1] not in ("worst", "distance")]
    rows = [("Scenario", "Vehicle", "Pilot", "Succeeded", *(each.title for each in shown))]
    for each in groups:
        means = (f"{found['mean']:.2f}" if (found := each.statistics(measure)) else "-" for measure in shown)
        title = " ".join([each.scenario, *each.settings, *[f"in {each.runs[0].folder}"] * each.runs[0].is_swept])
        rows.append((title, each.vehicle, each.pilot or "-", f"{each.successes} of {len(each.runs)}", *means))
    print_table(rows)
    print(f"Wrote {out}")
