"""The ArduPilot bridge's entry point, for the command line and for Isaac Sim."""

import ipaddress
from collections.abc import Callable

from halocline._bridges.ardupilot.bridge import ArduPilotBridge
from halocline._bridges.ardupilot.protocol import DEFAULT_PORT, LOOPBACK
from halocline._bridges.base import Bridge
from halocline._errors import InputError
from halocline._sim.simulation import Simulation


def make_bridge(
    sim: Simulation, log: Callable[[str], None], port: int | None = None, address: str | None = None
) -> Bridge:
    """Make the bridge. The first vehicle listens on `port` of the local `address`, and each further one 10 higher."""
    try:
        address = str(ipaddress.IPv4Address(LOOPBACK if address is None else str(address)))
    except ValueError:
        raise InputError(f'ArduPilot: "{address}" is not an IPv4 address, such as {LOOPBACK}.') from None
    return ArduPilotBridge(sim, log, address, DEFAULT_PORT if port is None else port)
