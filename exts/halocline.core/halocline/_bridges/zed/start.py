"""The ZED bridge's entry point, for a simulation that is already loaded."""

import os
from collections.abc import Callable

from halocline._bridges.zed.bridge import ZedBridge
from halocline._bridges.zed.cameras import find_cameras
from halocline._bridges.zed.codes import Codes
from halocline._bridges.zed.streamer import DEFAULT_PORT, Link
from halocline._sim.simulation import Simulation, core_of
from halocline._spec.schema import Place, parse


def open_for(
    sim: Simulation,
    tell: Callable[[str], None],
    port: int = DEFAULT_PORT,
    library: str | os.PathLike[str] | None = None,
    codes: Codes = "auto",
) -> ZedBridge:
    """The options are those of `run --zed`. Nothing is opened until the run opens the bridge."""
    place, prepared = Place("ZED bridge"), core_of(sim).loaded
    link = Link(parse(int, port, place / "port"), library or None, parse(Codes, codes, place / "codes"))
    return ZedBridge(sim, find_cameras(prepared.scenario, prepared.source, link.port), link, tell)
