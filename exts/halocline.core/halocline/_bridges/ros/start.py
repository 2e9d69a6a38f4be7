"""The ROS bridge's entry points and dependency checks. What it sends is set by the scenario's `ros` keys."""

import importlib
import ipaddress
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from urllib.parse import urlsplit

from halocline._bridges.base import Bridge
from halocline._errors import InputError
from halocline._sim.simulation import Simulation

DEFAULT_PORT, LOOPBACK = 9090, "127.0.0.1"
_ENCODERS = {"rosbags.typesys": "rosbags", "PIL.Image": "pillow"}


def _require(packages: dict[str, str]) -> None:
    """Check that modules can be imported. `packages` maps each to the package that holds it."""
    for module, package in packages.items():
        try:
            importlib.import_module(module)
        except ImportError:
            raise InputError(f"the ROS bridge needs {package}. Install it with: pip install {package}") from None


def check_rclpy(otherwise: str = "use --rosbridge") -> None:
    try:
        importlib.import_module("rclpy.node")
    except (ImportError, OSError) as error:
        python = f"Python {sys.version_info.major}.{sys.version_info.minor}"
        absent = isinstance(error, ModuleNotFoundError) and error.name == "rclpy"
        cause = "which is not installed" if absent else f"which fails to load ({str(error).splitlines()[0][:200]})"
        raise InputError(
            f"--ros2 needs rclpy, {cause}. Install a ROS 2 that is built for {python} and source its setup.bash first; "
            f"in Isaac Sim, enable isaacsim.ros2.bridge. Or {otherwise}, which needs no ROS."
        ) from None


def make_bridge(sim: Simulation, log: Callable[[str], None]) -> Bridge:
    """Make a bridge that is a ROS 2 node."""
    _require(_ENCODERS)
    check_rclpy()
    from halocline._bridges.ros.bridge import RosBridge
    from halocline._bridges.ros.node import RosNode
    from halocline._messages.catalog import get_catalog

    catalog = get_catalog(sim)
    return RosBridge("ros2", sim, catalog, RosNode(catalog, log), log)


def make_lockstep(
    sim: Simulation,
    bridges: Sequence[Bridge],
    pilots: Mapping[str, str],
    rate_hz: float | None,
    log: Callable[[str], None],
) -> Bridge:
    """The bridge that waits for a client of the ROS ones among `bridges`. It must come after them."""
    from halocline._bridges.ros.bridge import RosBridge
    from halocline._bridges.ros.lockstep import RosLockstep

    return RosLockstep(sim, [each for each in bridges if isinstance(each, RosBridge)], pilots, rate_hz, log)


def _parse_join_url(join: str, port: int) -> str:
    try:
        parts = urlsplit(join if "://" in join else f"ws://{join}")
        host = re.fullmatch(rb"[\w.:%-]+", (parts.hostname or "").encode("idna"))
        if host and parts.port != 0 and parts.scheme in ("ws", "wss") and "@" not in join and join.isprintable():
            known = parts.port or "://" in join
            return parts._replace(
                netloc=parts.netloc if known else f"{parts.netloc.rstrip(':')}:{port}", fragment=""
            ).geturl()
    except ValueError:
        pass
    raise InputError(f"--rosbridge-join needs HOST, HOST:PORT or a ws:// address, not {join[:80]!r}.")


def make_rosbridge(
    sim: Simulation,
    log: Callable[[str], None],
    port: int | None = None,
    address: str | None = None,
    dialect: str | None = None,
    origins: Sequence[str] = (),
    join: str | None = None,
) -> Bridge:
    """A rosbridge server on `port` of this machine's `address`; or, with `join`, a client of another's."""
    port, dialect = DEFAULT_PORT if port is None else port, dialect or "ros2"
    if not (join is not None) <= port <= 65535:
        raise InputError(f"--rosbridge-port must be from 1 to 65535, not {port}.")
    if dialect not in ("ros2", "ros1"):
        raise InputError(f"--rosbridge-dialect must be ros2 or ros1, not {dialect[:80]!r}.")
    if join is not None and (address is not None or origins):
        raise InputError(
            "--rosbridge-address and --rosbridge-origin are for a server, and --rosbridge-join starts none."
        )
    try:
        address = str(ipaddress.ip_address(LOOPBACK if address is None else address))
    except ValueError:
        raise InputError(f"--rosbridge-address must be an IP address, such as 0.0.0.0, not {address!r:.80}.") from None
    url = None if join is None else _parse_join_url(join, port)
    _require(_ENCODERS | {"websockets.asyncio.server": "websockets", "cbor2": "cbor2"})
    from halocline._bridges.ros.bridge import RosBridge
    from halocline._bridges.ros.rosbridge.client import RosbridgeClient
    from halocline._bridges.ros.rosbridge.dialect import Dialect
    from halocline._bridges.ros.rosbridge.server import RosbridgeServer
    from halocline._messages.catalog import get_catalog

    catalog = get_catalog(sim)
    codec = Dialect(dialect, catalog.distro)
    transport = (
        RosbridgeClient(catalog, codec, log, url)
        if url
        else RosbridgeServer(catalog, codec, log, (address, port), origins)
    )
    return RosBridge("rosbridge", sim, catalog, transport, log)
