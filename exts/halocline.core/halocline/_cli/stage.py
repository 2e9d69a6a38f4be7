"""The `halocline stage` command."""

from pathlib import Path
from typing import Annotated

import typer

from halocline._cli.common import (
    ForceOption,
    JsonOption,
    ScenarioArgument,
    SeedOption,
    SetOption,
    check_suffix,
    output_file,
    print_json,
)
from halocline._errors import InputError


def stage(
    scenario: ScenarioArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .usda, .usdc, .usd or .usdz file.")],
    seed: SeedOption = None,
    settings: SetOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write a whole scenario as one USD stage, which `halocline run` takes as it is or after editing."""
    from halocline._sim.export import complete
    from halocline._sim.scenario_loader import prepare
    from halocline._spec.scenario import USD_SUFFIXES
    from halocline._usd.stage import save_stage

    if check_suffix(out, USD_SUFFIXES) != out.suffix:
        raise InputError(f"{out}: USD needs the ending in lower case.")
    with output_file(out, force) as output:
        prepared = prepare(scenario, seed, settings or ())
        complete(prepared)
        with output.staging() as scratch:
            save_stage(prepared.stage, scratch, out)
    if as_json:
        print_json({"stage": str(out), "seed": prepared.scenario.seed})
    else:
        print(f"Wrote {out}")
