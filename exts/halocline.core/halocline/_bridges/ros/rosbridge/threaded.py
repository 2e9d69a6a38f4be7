"""The base of the rosbridge server and client: an asyncio thread, throttled so as not to slow the stepping thread."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from halocline._bridges.ros.rosbridge.dialect import Dialect, ProtocolError, quoted, read_flag, short_name
from halocline._bridges.ros.transport import CommandQueue, TransportError, queue_size
from halocline._messages.catalog import TopicCatalog
from halocline._messages.ros import RosMessage
from halocline._messages.topics import Endpoint, Topic

MAX_FRAME_SIZE = 256_000
"""The largest frame that a peer may send [bytes]."""
SEND_TIMEOUT = 10.0
"""A peer that reads nothing for this long is dropped [s]."""
_CPU_SHARE, _CPU_BURST = 0.3, 0.1
"""Token bucket: the thread's fraction of a core, and its burst [s]. While it runs, the stepping thread waits."""
_MAX_LOG_LINES = 20

NULL_LOGGER = logging.Logger("halocline.rosbridge")
"""The logger for websockets, which would print a traceback for every peer that disconnects abruptly."""
NULL_LOGGER.addHandler(logging.NullHandler())


class CachedMessage:
    """A message, with a cache of its frames in each encoding."""

    def __init__(self, message: RosMessage, dialect: Dialect) -> None:
        self.topic, self._message, self._dialect = message.topic, message, dialect
        self._frames: dict[tuple[str, bool], str | bytes] = {}

    def encode(self, encoding: str, bare: bool = False) -> str | bytes:
        """Encode it. A client that left out the topic's first slash expects it to be left out."""
        if (encoding, bare) not in self._frames:
            message = replace(self._message, topic=self.topic[bare:])
            self._frames[encoding, bare] = self._dialect.encode(message, encoding)
        return self._frames[encoding, bare]


def absolute_name(request: dict[str, Any], key: str) -> str:
    if not isinstance(name := request.get(key), str) or not name:
        raise ProtocolError(f'{request["op"]} needs a "{key}"')
    return "/" + name.removeprefix("/")


def check_type(request: dict[str, Any], name: str, kind: str) -> None:
    if (given := request.get("type")) and not (isinstance(given, str) and short_name(given) == short_name(kind)):
        raise ProtocolError(f"{name} is a {short_name(kind)}, not {quoted(given)}")


class ThreadedTransport:
    title = "rosbridge"

    def __init__(self, catalog: TopicCatalog, dialect: Dialect, log: Callable[[str], None]) -> None:
        self.dialect, self._log = dialect, log
        self.commands = {endpoint.name: endpoint for endpoint in catalog.commands}
        self.services = {endpoint.name: endpoint for endpoint in catalog.services}
        self.topics: dict[str, Topic] = {}
        self.latched: dict[str, CachedMessage] = {}
        self.nanoseconds: Callable[[], int] = catalog.nanoseconds
        self._lock = threading.Lock()
        self._outbox: dict[str, deque[RosMessage]] = {}
        self._log_queue, self._logged = deque[str](maxlen=_MAX_LOG_LINES), set[str]()
        self._thread: threading.Thread | None = None
        self._has_commander = False
        self._error: str | None = None

    async def _main(self) -> None:
        """Run until cancelled."""
        raise NotImplementedError

    def _deliver(self, message: CachedMessage) -> None:
        raise NotImplementedError

    def _subscribed_topics(self) -> frozenset[Topic]:
        raise NotImplementedError

    def open(self, topics: list[Topic], inbox: CommandQueue) -> None:
        self.topics = {topic.name: topic for topic in topics if self.dialect.has_type(topic.type)}
        self._inbox, self.latched, self._outbox, self._error = inbox, {}, {}, None
        self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="halocline-rosbridge", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        async def until_stopped() -> None:
            work = asyncio.create_task(self._main())
            work.add_done_callback(lambda _: self._stop.set())
            await self._stop.wait()
            work.cancel()
            with suppress(asyncio.CancelledError):
                await work

        self._credit, self._clocks = _CPU_BURST, (time.monotonic(), time.thread_time())
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(until_stopped())
        except Exception as error:
            self._error = f"{type(error).__name__}: {error}"

    async def throttle(self) -> None:
        """Call after each unit of work: yield to the other peers, and sleep if the thread is over its CPU share."""
        before, self._clocks = self._clocks, (time.monotonic(), time.thread_time())
        self._credit = min(
            self._credit + _CPU_SHARE * (self._clocks[0] - before[0]) - (self._clocks[1] - before[1]), _CPU_BURST
        )
        if self._credit < 0.0:
            time.sleep(min(-self._credit / _CPU_SHARE, 0.1))
        await asyncio.sleep(0)

    def queue_log(self, text: str) -> None:
        """Queue a log message from the transport's thread."""
        self._log_queue.append(text)

    def log_once(self, text: str) -> None:
        """Log each text once, and only the first few, since a peer chooses them."""
        if text not in self._logged and len(self._logged) < _MAX_LOG_LINES:
            self._logged.add(text)
            self.queue_log(text)

    def handle_publish(self, request: dict[str, Any]) -> None:
        endpoint = self.find_endpoint(request)
        if refusal := self._inbox.put_command(endpoint, self.dialect.decode(endpoint.type, request.get("msg"))):
            raise ProtocolError(f"the message on {endpoint.name} is ignored: {refusal}")

    def find_endpoint(self, request: dict[str, Any]) -> Endpoint:
        if (name := absolute_name(request, "topic")) not in self.commands:
            raise ProtocolError(f"the simulator does not listen to {quoted(name)}")
        check_type(request, name, self.commands[name].type)
        self._has_commander = True
        return self.commands[name]

    def has_commander(self) -> bool:
        return self._has_commander

    async def call_service(self, name: str, arguments: Any) -> dict[str, Any]:
        if name not in self.services:
            raise ProtocolError(f"there is no service {quoted(name)}")
        endpoint = self.services[name]
        success, text = await asyncio.wrap_future(self._inbox.put_call(endpoint, read_flag(endpoint.type, arguments)))
        return {"success": success, "message": text}

    def subscribed(self) -> frozenset[Topic]:
        while self._log_queue:
            self._log(f"rosbridge: {self._log_queue.popleft()}")
        if self._error is not None:
            raise TransportError(f"it has stopped: {self._error}.")
        return self._subscribed_topics()

    def send(self, message: RosMessage) -> None:
        with self._lock:
            idle, depth = not self._outbox, queue_size(self.topics[message.topic])
            self._outbox.setdefault(message.topic, deque(maxlen=depth)).append(message)
        if idle:
            # A loop that has died is reported by `subscribed`.
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._drain)

    def _drain(self) -> None:
        with self._lock:
            waiting, self._outbox = self._outbox, {}
        for message in (message for messages in waiting.values() for message in messages):
            cached = CachedMessage(message, self.dialect)
            if message.latched:
                self.latched[message.topic] = cached
            self._deliver(cached)

    def close(self) -> None:
        if self._thread is not None:
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()
            self._thread = None
