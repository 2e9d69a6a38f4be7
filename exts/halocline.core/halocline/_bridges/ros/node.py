"""The rclpy transport: a ROS 2 node in its own context, so that it leaves any other in the process alone."""

import importlib
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from halocline._bridges.ros.link import NODE_NAME, Inbox, LinkError, depth_of
from halocline._messages.catalog import Catalog
from halocline._messages.ros import Message, typestore
from halocline._messages.topics import Inlet, Topic


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__


class RosNode:
    """A ROS 2 node. The stepping thread publishes, and the node's own thread waits for commands and calls."""

    title = "ROS 2"

    def __init__(self, catalog: Catalog, tell: Callable[[str], None]) -> None:
        self._catalog, self._tell = catalog, tell
        self._opened = ExitStack()
        self._publishers: dict[str, tuple[Topic, Any]] = {}
        self._lacking: dict[str, list[str]] = {}
        self._stopping = threading.Event()
        self._error: str | None = None
        self._domain = 0

    def open(self, topics: list[Topic], inbox: Inbox) -> None:
        self._stopping.clear()
        self._lacking, self._error = {}, None
        try:
            self._start(topics, inbox)
        except Exception as error:  # rclpy and the middleware under it raise classes of their own.
            raise LinkError(f"the node cannot start: {one_line(error)}.") from None
        self._tell(f"ROS 2: {self.describe()} has {len(self._publishers)} topics. Set use_sim_time in your nodes.")
        for cause, names in self._lacking.items():
            more = f" and {len(names) - 1} more are" if len(names) > 1 else " is"
            self._tell(f"ROS 2: {names[0]}{more} left out: {cause}")

    def _start(self, topics: list[Topic], inbox: Inbox) -> None:
        from rclpy.context import Context
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.node import Node
        from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

        # Unlike rclpy.init, this neither reads our command line nor takes over Ctrl-C.
        context = Context()
        context.init(args=[])
        self._opened.callback(context.try_shutdown)
        self._domain = context.get_domain_id()
        node = Node(NODE_NAME, context=context, enable_rosout=False, use_global_arguments=False)
        self._opened.callback(node.destroy_node)
        for topic in topics:
            if kind := self._class_of(topic):
                durability = DurabilityPolicy.TRANSIENT_LOCAL if topic.latched else DurabilityPolicy.VOLATILE
                qos = QoSProfile(depth=depth_of(topic), reliability=ReliabilityPolicy.RELIABLE, durability=durability)
                self._publishers[topic.name] = topic, node.create_publisher(kind, topic.name, qos)
        for inlet in self._catalog.commands:
            if kind := self._class_of(inlet):
                # Best effort matches every publisher.
                qos = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
                node.create_subscription(kind, inlet.name, _listener(inbox, inlet), qos)
        for inlet in self._catalog.services:
            if kind := self._class_of(inlet):
                node.create_service(kind, inlet.name, partial(_respond, inbox, inlet))
        executor = SingleThreadedExecutor(context=context)
        self._opened.callback(executor.shutdown)
        executor.add_node(node)
        thread = threading.Thread(target=self._spin, args=(executor,), name="halocline-ros2", daemon=True)
        thread.start()
        for last_first in (thread.join, executor.wake, self._stopping.set):
            self._opened.callback(last_first)

    def _class_of(self, named: Topic | Inlet) -> Any:
        """The class of its type; or None, with the cause recorded, if this installation cannot carry it."""
        module, _, name = named.type.replace("/", ".").rpartition(".")
        package, distro = module.partition(".")[0], self._catalog.distro
        try:
            kind = getattr(importlib.import_module(module), name)
            type(kind).__import_type_support__()
        except Exception:  # A package that was built for another Python fails only at its type support.
            cause = f"{package} cannot be loaded. Install ros-{distro}-{package.replace('_', '-')}."
        else:
            ours = typestore(distro).fielddefs.get(named.type)
            if ours is None or [field for field, _ in ours[1]] == list(kind.get_fields_and_field_types()):
                return kind
            cause = f"the installed {package}/{name} has other fields than {distro}'s. Check ros.distro."
        self._lacking.setdefault(cause, []).append(named.name)
        return None

    def _spin(self, executor: Any) -> None:
        try:
            while not self._stopping.is_set():
                executor.spin_once(timeout_sec=1.0)
        except Exception as error:
            self._error = one_line(error)

    def wanted(self) -> frozenset[Topic]:
        try:
            if self._error is None:
                return frozenset(topic for topic, each in self._publishers.values() if each.get_subscription_count())
        except Exception as error:
            self._error = one_line(error)
        raise LinkError(f"the node has stopped: {self._error}.")

    def send(self, message: Message) -> None:
        try:
            if message.topic in self._publishers:
                self._publishers[message.topic][1].publish(message.data)
        except Exception as error:
            raise LinkError(f"{message.topic} cannot be published: {one_line(error)}.") from None

    def close(self) -> None:
        self._publishers = {}
        self._opened.close()

    def describe(self) -> str:
        return f"/{NODE_NAME} in domain {self._domain} ({self._catalog.distro})"


def _listener(inbox: Inbox, inlet: Inlet) -> Callable[[Any], Any]:
    # rclpy counts a callback's arguments to decide what to pass it.
    return lambda content: inbox.command(inlet, content)


def _respond(inbox: Inbox, inlet: Inlet, request: Any, response: Any) -> Any:
    response.success, response.message = inbox.call(inlet, bool(getattr(request, "data", False))).result()
    return response
