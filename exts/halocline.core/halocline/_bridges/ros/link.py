"""The ROS bridge's transport interface, and the queue from a transport's threads to the stepping thread."""

import threading
from collections import deque
from concurrent.futures import Future
from typing import Any, Protocol

from halocline._bridges.ros.commands import RefusedError, read_command
from halocline._messages.ros import Message
from halocline._messages.topics import Inlet, Topic

Answer = tuple[bool, str]
"""The `success` and `message` of a service's response."""
_MOST_COMMANDS, _MOST_CALLS = 1024, 128
NODE_NAME = "halocline"
_BULKY = ("Image", "CompressedImage", "PointCloud2", "ProjectedSonarImage")


def depth_of(topic: Topic) -> int:
    """How many messages are queued for a subscriber that is behind."""
    return 1 if topic.latched else 2 if topic.type.rpartition("/")[2] in _BULKY else 10


class LinkError(Exception):
    """A link cannot open or continue, for a cause outside the simulation."""


class Inbox:
    """A thread-safe queue of commands and calls. Bounded, so that a flood drops its oldest commands."""

    def __init__(self, actuators: dict[str, int]) -> None:
        self._actuators, self._lock, self._closed = actuators, threading.Lock(), False
        self.commands: deque[tuple[Inlet, Any]] = deque(maxlen=_MOST_COMMANDS)
        """Each command's endpoint, with its numbers or with why it was refused."""
        self.calls: deque[tuple[Inlet, bool, Future[Answer]]] = deque()

    def command(self, inlet: Inlet, content: Any) -> str | None:
        """Queue a command. Returns the reason if it is refused at once."""
        try:
            order = read_command(inlet, content, self._actuators[inlet.vehicle])
        except RefusedError as error:
            self.commands.append((inlet, RefusedError(str(error))))
            return str(error)
        self.commands.append((inlet, order))
        return None

    def call(self, inlet: Inlet, flag: bool) -> Future[Answer]:
        answer: Future[Answer] = Future()
        # From now on it cannot be cancelled, so the stepping thread may always give its result.
        answer.set_running_or_notify_cancel()
        with self._lock:
            if self._closed or len(self.calls) >= _MOST_CALLS:
                answer.set_result((False, "The run is over." if self._closed else "Too many calls are waiting."))
            else:
                self.calls.append((inlet, flag, answer))
        return answer

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self.calls:
                self.calls.popleft()[2].set_result((False, "The run is over."))


class Link(Protocol):
    """A ROS transport. It is called from the stepping thread, which it must never block on a peer."""

    title: str
    """Its name in log messages."""

    def open(self, topics: list[Topic], inbox: Inbox) -> None: ...

    def wanted(self) -> frozenset[Topic]:
        """The topics that have subscribers. This is also where a broken link raises its LinkError."""

    def send(self, message: Message) -> None: ...
    def close(self) -> None: ...
    def describe(self) -> str: ...
