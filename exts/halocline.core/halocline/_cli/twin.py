"""The `halocline view` and `halocline export` commands."""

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
    noting_inputs,
    open_in_browser,
    print_json,
    tell,
)
from halocline._outputs import lock_folder


def view(
    scenario: ScenarioArgument,
    seed: SeedOption = None,
    settings: SetOption = None,
    port: Annotated[
        int | None, typer.Option(metavar="N", help="By default 8090, or any other if that is taken.")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Dive a world in the browser: its life, its depths and its observations."""
    from halocline._console.server import WebServer
    from halocline._console.twin import twin_files

    with WebServer(port, "--port") as server:
        server.files = twin_files(scenario, seed, settings or (), tell)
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
    """Write the twin as a static site, which opens from disk or from any web host."""
    from halocline._console.twin import check_site, twin_files, write_site

    with lock_folder(out, "export") as lock, noting_inputs() as inputs:
        check_site(out, force)
        files = twin_files(scenario, seed, settings or (), tell)
        write_site(lock, files, force, inputs())
    size = sum(map(len, files.values()))
    if as_json:
        print_json({"folder": str(out), "page": str(out / "index.html"), "files": sorted(files), "bytes": size})
    else:
        print(f"Wrote {size / 1e6:.1f} MB. Open {out / 'index.html'}, or copy the folder to a web host.")
