"""The `halocline stage`, `halocline view` and `halocline export` commands: a scene as USD, or as a web twin."""

import signal
import time
from contextlib import suppress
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
    log,
    open_in_browser,
    output_file,
    print_json,
    track_inputs,
)
from halocline._errors import InputError
from halocline._outputs import lock_folder


def stage(
    scenario: ScenarioArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .usda, .usdc, .usd or .usdz file.")],
    seed: SeedOption = None,
    settings: SetOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Save a scenario as one editable USD stage, which `halocline run` accepts."""
    from halocline._sim.export import prepare_export
    from halocline._sim.scenario_loader import load_scenario
    from halocline._spec.scenario import USD_SUFFIXES
    from halocline._usd.stage import save_stage

    if check_suffix(out, USD_SUFFIXES) != out.suffix:
        raise InputError(f"{out}: USD needs the ending in lower case.")
    with output_file(out, force) as output:
        loaded = load_scenario(scenario, seed, settings or ())
        prepare_export(loaded)
        with output.staging() as scratch:
            save_stage(loaded.stage, scratch, out)
    if as_json:
        print_json({"stage": str(out), "seed": loaded.scenario.seed})
    else:
        print(f"Wrote {out}")


def view(
    scenario: ScenarioArgument,
    seed: SeedOption = None,
    settings: SetOption = None,
    port: Annotated[
        int | None, typer.Option(metavar="N", help="8090 by default, or a free port if that is taken.")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Open a world's digital twin in the browser, with its marine life, bathymetry and observations."""
    from halocline._console.server import WebServer
    from halocline._console.twin import build_twin

    with WebServer(port, "--port") as server:
        server.files = build_twin(scenario, seed, settings or (), log)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            print(f"The twin is at {server.url} until you press Ctrl-C.", flush=True)
            if not no_browser:
                open_in_browser(server.url)
            while True:
                time.sleep(3600)


def export(
    scenario: ScenarioArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the site.")],
    seed: SeedOption = None,
    settings: SetOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Export the digital twin as a static site, which opens from disk or any web host."""
    from halocline._console.twin import build_twin, check_site, write_site

    with lock_folder(out, "export") as lock, track_inputs() as inputs:
        check_site(out, force)
        files = build_twin(scenario, seed, settings or (), log)
        write_site(lock, files, force, inputs())
    size = sum(map(len, files.values()))
    if as_json:
        print_json({"folder": str(out), "page": str(out / "index.html"), "files": sorted(files), "bytes": size})
    else:
        print(f"Wrote {size / 1e6:.1f} MB. Open {out / 'index.html'}, or copy the folder to a web host.")
