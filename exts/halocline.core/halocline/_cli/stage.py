"""halocline stage"""

import os
from pathlib import Path
from typing import Annotated

import typer

from halocline._cli.common import ForceOption, JsonOption, ScenarioArgument, SeedOption, SetOption, print_json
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
    from halocline._recording.files import replacing
    from halocline._sim.export import complete
    from halocline._sim.prepare import prepare
    from halocline._spec.scenario import USD_SUFFIXES
    from halocline._stage.opening import save_stage

    if out.suffix not in USD_SUFFIXES:
        raise InputError(f"{out}: --out must end in one of {', '.join(USD_SUFFIXES)}.")
    if os.path.lexists(out) and not force:
        raise InputError(f"{out}: exists already. Choose another --out, or add --force to replace it.")
    prepared = prepare(scenario, seed, settings or ())
    if isinstance(world := prepared.scenario.world, Path) and out.exists() and out.samefile(world):
        raise InputError(f"{out}: is the scenario's own world, which is never replaced. Choose another --out.")
    complete(prepared)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with replacing(out) as scratch:
            save_stage(prepared.stage, scratch)
    except OSError as error:
        raise InputError(f"{out}: cannot be written: {error.strerror}.") from None
    if as_json:
        print_json({"stage": str(out), "seed": prepared.scenario.seed})
    else:
        print(f"Wrote {out}")
