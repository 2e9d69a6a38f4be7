"""The ZED bridge's entry point, for a simulation that is already loaded."""

import os
from collections.abc import Callable

from halocline._bridges.zed.bridge import ZedBridge, find_cameras
from halocline._bridges.zed.library import Codes
from halocline._bridges.zed.streamer import DEFAULT_PORT, ZedConfig
from halocline._sim.simulation import Simulation, core_of
from halocline._spec.schema import ConfigPath, parse


def make_bridge(
    sim: Simulation,
    log: Callable[[str], None],
    port: int = DEFAULT_PORT,
    library: str | os.PathLike[str] | None = None,
    codes: Codes = "auto",
) -> ZedBridge:
    """Make the bridge, with the options of `run --zed`. Nothing is opened until the run opens the bridge."""
    place, loaded = ConfigPath("ZED bridge"), core_of(sim).loaded
    config = ZedConfig(parse(int, port, place / "port"), library or None, parse(Codes, codes, place / "codes"))
    return ZedBridge(sim, find_cameras(loaded.scenario, loaded.source, config.port), config, log)
