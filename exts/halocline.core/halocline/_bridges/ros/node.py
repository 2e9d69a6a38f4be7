"""The rclpy transport: a ROS 2 node in its own context, so that it leaves any other in the process alone."""

import importlib
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from halocline._bridges.ros.transport import NODE_NAME, CommandQueue, TransportError, queue_size
from halocline._messages.catalog import TopicCatalog
from halocline._messages.ros import RosMessage, typestore
from halocline._messages.topics import Endpoint, Topic


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__


class RosNode:
    """A ROS 2 node. The stepping thread publishes, and the node's own thread waits for commands and calls."""

    title = "ROS 2"

    def __init__(self, catalog: TopicCatalog, log: Callable[[str], None]) -> None:
        self._catalog, self._log = catalog, log
        self._exit_stack = ExitStack()
        self._publishers: dict[str, tuple[Topic, Any]] = {}
        self._skipped: dict[str, list[str]] = {}
        self._stopping = threading.Event()
        self._error: str | None = None
        self._domain = 0

    def open(self, topics: list[Topic], inbox: CommandQueue) -> None:
        self._stopping.clear()
        self._skipped, self._error = {}, None
        try:
            self._start(topics, inbox)
        except Exception as error:  # rclpy and the middleware under it raise classes of their own.
            raise TransportError(f"the node cannot start: {one_line(error)}.") from None
        self._log(f"ROS 2: {self.describe()} has {len(self._publishers)} topics. Set use_sim_time in your nodes.")
        for cause, names in self._skipped.items():
            more = f" and {len(names) - 1} more are" if len(names) > 1 else " is"
            self._log(f"ROS 2: {names[0]}{more} left out: {cause}")

    def _start(self, topics: list[Topic], inbox: CommandQueue) -> None:
        from rclpy.context import Context
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.node import Node
        from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

        # Unlike rclpy.init, this neither reads our command line nor takes over Ctrl-C.
        context = Context()
        context.init(args=[])
        self._exit_stack.callback(context.try_shutdown)
        self._domain = context.get_domain_id()
        node = Node(NODE_NAME, context=context, enable_rosout=False, use_global_arguments=False)
        self._exit_stack.callback(node.destroy_node)
        for topic in topics:
            if kind := self._import_type(topic):
                durability = DurabilityPolicy.TRANSIENT_LOCAL if topic.latched else DurabilityPolicy.VOLATILE
                qos = QoSProfile(depth=queue_size(topic), reliability=ReliabilityPolicy.RELIABLE, durability=durability)
                self._publishers[topic.name] = topic, node.create_publisher(kind, topic.name, qos)
        for endpoint in self._catalog.commands:
            if kind := self._import_type(endpoint):
                # Best effort matches every publisher.
                qos = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
                node.create_subscription(kind, endpoint.name, _make_callback(inbox, endpoint), qos)
        self._count_publishers = node.count_publishers
        for endpoint in self._catalog.services:
            if kind := self._import_type(endpoint):
                node.create_service(kind, endpoint.name, partial(_respond, inbox, endpoint))
        executor = SingleThreadedExecutor(context=context)
        self._exit_stack.callback(executor.shutdown)
        executor.add_node(node)
        thread = threading.Thread(target=self._spin, args=(executor,), name="halocline-ros2", daemon=True)
        thread.start()
        for cleanup in (thread.join, executor.wake, self._stopping.set):
            self._exit_stack.callback(cleanup)

    def _import_type(self, entity: Topic | Endpoint) -> Any:
        """The class of its type; or None, with the cause recorded, if this installation cannot carry it."""
        module, _, name = entity.type.replace("/", ".").rpartition(".")
        package, distro = module.partition(".")[0], self._catalog.distro
        try:
            kind = getattr(importlib.import_module(module), name)
            type(kind).__import_type_support__()
        except Exception:  # A package that was built for another Python fails only at its type support.
            cause = f"{package} cannot be loaded. Install ros-{distro}-{package.replace('_', '-')}."
        else:
            ours = typestore(distro).fielddefs.get(entity.type)
            if ours is None or [field for field, _ in ours[1]] == list(kind.get_fields_and_field_types()):
                return kind
            cause = f"the installed {package}/{name} has other fields than {distro}'s. Check ros.distro."
        self._skipped.setdefault(cause, []).append(entity.name)
        return None

    def _spin(self, executor: Any) -> None:
        try:
            while not self._stopping.is_set():
                executor.spin_once(timeout_sec=1.0)
        except Exception as error:
            self._error = one_line(error)

    def subscribed(self) -> frozenset[Topic]:
        try:
            if self._error is None:
                return frozenset(topic for topic, each in self._publishers.values() if each.get_subscription_count())
        except Exception as error:
            self._error = one_line(error)
        raise TransportError(f"the node has stopped: {self._error}.")

    def has_commander(self) -> bool:
        return any(self._count_publishers(endpoint.name) for endpoint in self._catalog.commands)

    def send(self, message: RosMessage) -> None:
        try:
            if message.topic in self._publishers:
                self._publishers[message.topic][1].publish(message.data)
        except Exception as error:
            raise TransportError(f"{message.topic} cannot be published: {one_line(error)}.") from None

    def close(self) -> None:
        self._publishers = {}
        self._exit_stack.close()

    def describe(self) -> str:
        return f"/{NODE_NAME} in domain {self._domain} ({self._catalog.distro})"


def _make_callback(inbox: CommandQueue, endpoint: Endpoint) -> Callable[[Any], Any]:
    # rclpy counts a callback's arguments to decide what to pass it.
    return lambda content: inbox.put_command(endpoint, content)


def _respond(inbox: CommandQueue, endpoint: Endpoint, request: Any, response: Any) -> Any:
    response.success, response.message = inbox.put_call(endpoint, bool(getattr(request, "data", False))).result()
    return response
