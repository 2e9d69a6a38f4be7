"""The `halocline sweep` command."""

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
    ScenarioArgument,
    SetOption,
    print_json,
    print_table,
    tell,
)
from halocline._cli.workers import RayOption, WorkersOption, spread_of
from halocline._errors import HaloclineError, InputError
from halocline._jobs.backend import Spread
from halocline._outputs import check_folder
from halocline._sweep.seeds import read_seeds

if TYPE_CHECKING:
    from halocline._jobs.file_staging import Luggage
    from halocline._sweep.results import Journal
    from halocline._sweep.sweep import Sweep

_HEADROOM = 1.5
"""The memory allowed for a worker, as a multiple of what setting up one run took here."""


def sweep(
    scenario: ScenarioArgument,
    seeds: Annotated[
        str, typer.Option("--seeds", metavar="SEEDS", help="A range such as 1000-1049, a list such as 3,7,12, or both.")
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
    """Run a scenario once for each seed, and write one table of scores. The same command resumes a stopped sweep."""
    chosen = read_seeds(seeds)
    if duration is not None and not 0 <= duration <= 1e9:
        raise InputError(f"--duration must be between 0 and 1e9 seconds, not {duration:g}.")
    spread = spread_of(workers, ray, device)
    from halocline._device import get_device, kernels_are_cached
    from halocline._jobs.file_staging import packing
    from halocline._jobs.ray_worker import build
    from halocline._runner.run import Run
    from halocline._sim.scenario_loader import prepare
    from halocline._sim.simulation import Simulation
    from halocline._sweep import results as sweep_table
    from halocline._sweep.results import CSV, JSON, Journal, own_journal
    from halocline._sweep.sweep import Sweep

    if out is not None:
        check_folder(out)
    name, asked = Path(scenario).stem, Sweep(scenario, tuple(settings or ()), duration, spread.device)
    first_time = not kernels_are_cached()
    with packing() as luggage:
        prepared = prepare(scenario, chosen[0], asked.settings)
    spec = prepared.scenario
    for warning in asked.check(spec):
        tell(warning)
    options = {"settings": list(asked.settings), "duration": duration, "device": asked.device}
    which = (chosen, len(spec.tasks), {"build": build(), "files": luggage.digest, **options})
    journal = own_journal(name, *which) if out is None else Journal(out, *which)
    journal.earlier_files()
    if force or len(journal.read()) < len(chosen):
        # What is wrong with every seed is found now, and the workers find their kernels compiled.
        if first_time:
            tell(COMPILING)
        trial = Run(Simulation(prepared, 1, get_device("cpu" if spread.ray else device)), duration)
        if not spread.ray:
            trial.warm_up()
        del trial
    del prepared
    with journal.opened(force):
        if left := [seed for seed in chosen if seed not in journal.rows]:
            _run_seeds(asked, left, spread, luggage, journal)
        else:
            tell(f"{journal.folder} holds every seed already. To run them again, add --force.")
        rows = [journal.rows[seed] for seed in chosen]
        journal.finish(table := sweep_table.tabulate(rows, spec, {"scenario": name, **options}, asked.replay))
    if as_json:
        print_json(table | {"out": str(journal.folder)})
    else:
        print_table(sweep_table.as_cells(table))
        print("", *sweep_table.verdict(table), "", f"Table: {journal.folder / CSV} and {JSON}", sep="\n")
    if not table["success"]:
        tell(f"{name}: {len(chosen) - table['succeeded']} of {len(chosen)} seeds failed.")
        raise typer.Exit(1)


def _run_seeds(asked: "Sweep", seeds: list[int], spread: Spread, luggage: "Luggage", journal: "Journal") -> None:
    from halocline._cli.progress import showing
    from halocline._jobs.backend import peak_memory
    from halocline._jobs.pool import work_through
    from halocline._sweep.sweep import crashed

    rows, start, before = journal.rows, time.monotonic(), len(journal.rows)
    total = before + len(seeds)

    def status(_: None) -> str:
        line = f"{len(rows)} of {total} seeds done, {sum(not row.success for row in rows.values())} failed"
        if not before < len(rows) < total:
            return line
        left = (time.monotonic() - start) / (len(rows) - before) * (total - len(rows))
        return f"{line}; about {f'{left:.0f} s' if left < 100 else f'{left / 60:.0f} min'} left"

    tell(
        f"Resuming in {journal.folder}: {status(None)}."
        if before
        else f"Sweeping {total} seed(s) into {journal.folder}."
    )
    memory = _HEADROOM * peak_memory()
    results = work_through(asked.run_seed, seeds, spread, luggage, memory=memory, in_order=False, if_lost=crashed)
    try:
        with closing(results), showing(None, status) as show:
            for _, row in results:
                # A cluster has its copies, but workers here read the files anew for each seed.
                if not spread.ray and (changed := luggage.changed()):
                    raise HaloclineError(
                        f"{changed}: was changed during the sweep, and one table must not mix two versions. "
                        "Undo the change and run the same command, or add --force to start afresh."
                    )
                journal.add(row)
                show(None)
    except KeyboardInterrupt:
        tell(f"Stopped with {len(rows)} of {total} seeds done. The same command goes on from there.")
        raise
