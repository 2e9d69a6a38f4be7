"""A ROS 2 client node for a vehicle's topics and services. It has no thread: all work happens in its methods."""

import importlib
import math
import time
from collections.abc import Callable, Iterator, Set
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import takewhile
from typing import Any

from halocline._bridges.ros.node import one_line
from halocline._bridges.ros.transport import TransportError

TopicKey = tuple[str, str]
"""A topic and its type."""
_SPIN_TIMEOUT, _QUEUE_DEPTH = 0.02, 200


@cache
def _import_type(kind: str) -> Any:
    """The class of a ROS type, or None if this installation lacks it."""
    module, _, name = kind.replace("/", ".").rpartition(".")
    try:
        found = getattr(importlib.import_module(module), name)
        type(found).__import_type_support__()
    except Exception:  # A package that was built for another Python fails only at its type support.
        return None
    return found


@contextmanager
def _rclpy_errors(action: str) -> Iterator[None]:
    try:
        yield
    except TransportError:
        raise
    except Exception as error:  # rclpy and the middleware under it raise classes of their own.
        raise TransportError(f"the node cannot {action}: {one_line(error)}.") from None


class RosClient:
    def __init__(self, name: str, usable: Set[str], log: Callable[[str], None]) -> None:
        """Set up the client. `usable` has the types that may be subscribed to."""
        self._name, self._usable, self._log, self._exit_stack = name, usable, log, ExitStack()
        self._publishers: dict[str, Any] = {}
        self._subscriptions: dict[TopicKey, Any] = {}
        self._services: dict[str, Any] = {}
        self._inbox: list[tuple[TopicKey, bytes]] = []
        self._unsent: list[tuple[str, bool | None, float]] = []
        self._in_flight: list[tuple[str, Any]] = []

    def __enter__(self) -> "RosClient":
        from rclpy.context import Context
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.node import Node

        with ExitStack() as stack, _rclpy_errors("start"):
            # Unlike rclpy.init, this neither reads our command line nor takes over Ctrl-C.
            self._context = Context()
            self._context.init(args=[])
            stack.callback(self._context.try_shutdown)
            keys = {"enable_rosout": False, "use_global_arguments": False, "start_parameter_services": False}
            self._node = Node(self._name, context=self._context, **keys)
            stack.callback(self._node.destroy_node)
            self._executor = SingleThreadedExecutor(context=self._context)
            stack.callback(self._executor.shutdown)
            self._executor.add_node(self._node)
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exit_stack.close()

    def describe(self) -> str:
        return f"/{self._name} in domain {self._context.get_domain_id()}"

    def list_topics(self) -> dict[str, list[str]]:
        """The topics that have a publisher, except those whose usable type is not installed."""
        with _rclpy_errors("list the topics"):
            listed = [each for each in self._node.get_topic_names_and_types() if self._node.count_publishers(each[0])]
        return {name: kinds for name, kinds in listed if all(_import_type(k) for k in kinds if k in self._usable)}

    def set_subscriptions(self, keys: Set[TopicKey]) -> None:
        """Subscribe to exactly these topics. Best-effort QoS matches every publisher."""
        if keys == self._subscriptions.keys():
            return
        from rclpy.qos import QoSProfile, ReliabilityPolicy

        with _rclpy_errors("subscribe"):
            for key in self._subscriptions.keys() - keys:
                self._node.destroy_subscription(self._subscriptions.pop(key))
            for topic, kind in keys - self._subscriptions.keys():
                depth = 2 if kind.endswith(("Image", "PointCloud2")) else _QUEUE_DEPTH
                qos, callback = (
                    QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT),
                    self._make_callback(topic, kind),
                )
                self._subscriptions[topic, kind] = self._node.create_subscription(
                    _import_type(kind), topic, callback, qos, raw=True
                )

    def _make_callback(self, topic: str, kind: str) -> Callable[[bytes], None]:
        # rclpy counts a callback's arguments to decide what to pass it.
        return lambda data: self._inbox.append(((topic, kind), data))

    def receive(self) -> list[tuple[TopicKey, bytes]]:
        """Return all queued messages, after a short wait if there are none. Service calls advance here too."""
        with _rclpy_errors("go on"):
            self._executor.spin_once(timeout_sec=_SPIN_TIMEOUT)
            # An executor takes one message from each topic in turn, so the fastest would fall behind the rest.
            for key, subscription in self._subscriptions.items():
                with subscription.handle:
                    takes = (subscription.handle.take_message(subscription.msg_type, True) for _ in range(_QUEUE_DEPTH))
                    self._inbox += [(key, taken[0]) for taken in takewhile(bool, takes)]
            if self._in_flight:
                for _ in range(len(self._subscriptions) + 1):
                    self._executor.spin_once(timeout_sec=0.0)
            self._poll_calls()
        received, self._inbox = self._inbox, []
        return received

    def advertise(self, topic: str, kind: str) -> None:
        if _import_type(kind) is None:
            raise TransportError(f"{topic} cannot be published, as {kind.partition('/')[0]} is not installed.")
        with _rclpy_errors(f"publish {topic}"):
            self._publishers[topic] = self._node.create_publisher(_import_type(kind), topic, 10)

    def publish(self, topic: str, data: bytes) -> None:
        with _rclpy_errors(f"publish {topic}"):
            self._publishers[topic].publish(data)

    def add_service(self, name: str, kind: str) -> None:
        if _import_type(kind) is not None:
            with _rclpy_errors(f"call {name}"):
                self._services[name] = self._node.create_client(_import_type(kind), name)

    def call(self, name: str, flag: bool | None = None, timeout: float = math.inf) -> None:
        """Call the service once it is available, if that is within `timeout` seconds. A refusal is logged."""
        if name in self._services:
            self._unsent.append((name, flag, time.monotonic() + timeout))

    def _poll_calls(self) -> None:
        unsent, self._unsent = self._unsent, []
        for name, flag, until in unsent:
            if (service := self._services[name]).service_is_ready():
                request = service.srv_type.Request(**({} if flag is None else {"data": flag}))
                self._in_flight.append((name, service.call_async(request)))
            elif time.monotonic() < until:
                self._unsent.append((name, flag, until))
        for name, future in [each for each in self._in_flight if each[1].done()]:
            self._in_flight.remove((name, future))
            if not future.result().success:
                self._log(f"{name}: {future.result().message}")

    def finish_calls(self, timeout: float) -> None:
        """Wait for pending calls. It also gives the last messages a moment to leave."""
        until = time.monotonic() + timeout
        time.sleep(2 * _SPIN_TIMEOUT)
        self.receive()
        while self._in_flight and time.monotonic() < until:
            self.receive()
