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

from halocline._bridges.ros.link import Inbox, LinkError, depth_of
from halocline._bridges.ros.rosbridge.dialect import Dialect, ProtocolError, quoted, read_flag, short
from halocline._messages.catalog import Catalog
from halocline._messages.ros import Message
from halocline._messages.topics import Inlet, Topic

LARGEST_FRAME = 256_000
"""The largest frame that a peer may send [bytes]."""
PATIENCE = 10.0
"""A peer that reads nothing for this long is dropped [s]."""
_SHARE, _BURST = 0.3, 0.1
"""Token bucket: the thread's fraction of a core, and its burst [s]. While it runs, the stepping thread waits."""
_MOST_NOTES = 20

QUIET = logging.Logger("halocline.rosbridge")
"""The logger for websockets, which would print a traceback for every peer that disconnects abruptly."""
QUIET.addHandler(logging.NullHandler())


class Parcel:
    """A message, with a cache of its frames in each encoding."""

    def __init__(self, message: Message, dialect: Dialect) -> None:
        self.topic, self._message, self._dialect = message.topic, message, dialect
        self._frames: dict[tuple[str, bool], str | bytes] = {}

    def frame(self, encoding: str, bare: bool = False) -> str | bytes:
        """Encode it. A client that left out the topic's first slash expects it to be left out."""
        if (encoding, bare) not in self._frames:
            message = replace(self._message, topic=self.topic[bare:])
            self._frames[encoding, bare] = self._dialect.frame(message, encoding)
        return self._frames[encoding, bare]


def absolute(request: dict[str, Any], key: str) -> str:
    if not isinstance(name := request.get(key), str) or not name:
        raise ProtocolError(f'{request["op"]} needs a "{key}"')
    return "/" + name.removeprefix("/")


def check_type(request: dict[str, Any], name: str, kind: str) -> None:
    if (given := request.get("type")) and not (isinstance(given, str) and short(given) == short(kind)):
        raise ProtocolError(f"{name} is a {short(kind)}, not {quoted(given)}")


class ThreadedLink:
    title = "rosbridge"

    def __init__(self, catalog: Catalog, dialect: Dialect, tell: Callable[[str], None]) -> None:
        self.dialect, self._tell = dialect, tell
        self.commands = {inlet.name: inlet for inlet in catalog.commands}
        self.services = {inlet.name: inlet for inlet in catalog.services}
        self.topics: dict[str, Topic] = {}
        self.latched: dict[str, Parcel] = {}
        self.nanoseconds: Callable[[], int] = catalog.nanoseconds
        self._lock = threading.Lock()
        self._outbox: dict[str, deque[Message]] = {}
        self._notes, self._noted = deque[str](maxlen=_MOST_NOTES), set[str]()
        self._thread: threading.Thread | None = None
        self._error: str | None = None

    async def _work(self) -> None:
        """Run until cancelled."""
        raise NotImplementedError

    def _deliver(self, parcel: Parcel) -> None:
        raise NotImplementedError

    def _listened_to(self) -> frozenset[Topic]:
        raise NotImplementedError

    def open(self, topics: list[Topic], inbox: Inbox) -> None:
        self.topics = {topic.name: topic for topic in topics if self.dialect.has(topic.type)}
        self._inbox, self.latched, self._outbox, self._error = inbox, {}, {}, None
        self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="halocline-rosbridge", daemon=True)
        self._thread.start()

    def _run(self) -> None:
        async def until_stopped() -> None:
            work = asyncio.create_task(self._work())
            work.add_done_callback(lambda _: self._stop.set())
            await self._stop.wait()
            work.cancel()
            with suppress(asyncio.CancelledError):
                await work

        self._credit, self._clocks = _BURST, (time.monotonic(), time.thread_time())
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(until_stopped())
        except Exception as error:
            self._error = f"{type(error).__name__}: {error}"

    async def breathe(self) -> None:
        """Call after each unit of work: yield to the other peers, and sleep if the thread is over its CPU share."""
        before, self._clocks = self._clocks, (time.monotonic(), time.thread_time())
        self._credit = min(
            self._credit + _SHARE * (self._clocks[0] - before[0]) - (self._clocks[1] - before[1]), _BURST
        )
        if self._credit < 0.0:
            time.sleep(min(-self._credit / _SHARE, 0.1))
        await asyncio.sleep(0)

    def note(self, text: str) -> None:
        """Queue a log message from the link's thread."""
        self._notes.append(text)

    def complain(self, text: str) -> None:
        """Log each text once, and only the first few, since a peer chooses them."""
        if text not in self._noted and len(self._noted) < _MOST_NOTES:
            self._noted.add(text)
            self.note(text)

    def command(self, request: dict[str, Any]) -> None:
        inlet = self.inlet(request)
        if refusal := self._inbox.command(inlet, self.dialect.read(inlet.type, request.get("msg"))):
            raise ProtocolError(f"the message on {inlet.name} is ignored: {refusal}")

    def inlet(self, request: dict[str, Any]) -> Inlet:
        if (name := absolute(request, "topic")) not in self.commands:
            raise ProtocolError(f"the simulator does not listen to {quoted(name)}")
        check_type(request, name, self.commands[name].type)
        return self.commands[name]

    async def answer(self, name: str, arguments: Any) -> dict[str, Any]:
        if name not in self.services:
            raise ProtocolError(f"there is no service {quoted(name)}")
        inlet = self.services[name]
        success, text = await asyncio.wrap_future(self._inbox.call(inlet, read_flag(inlet.type, arguments)))
        return {"success": success, "message": text}

    def wanted(self) -> frozenset[Topic]:
        while self._notes:
            self._tell(f"rosbridge: {self._notes.popleft()}")
        if self._error is not None:
            raise LinkError(f"it has stopped: {self._error}.")
        return self._listened_to()

    def send(self, message: Message) -> None:
        with self._lock:
            idle, depth = not self._outbox, depth_of(self.topics[message.topic])
            self._outbox.setdefault(message.topic, deque(maxlen=depth)).append(message)
        if idle:
            # A loop that has died is reported by `wanted`.
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._drain)

    def _drain(self) -> None:
        with self._lock:
            waiting, self._outbox = self._outbox, {}
        for message in (message for messages in waiting.values() for message in messages):
            parcel = Parcel(message, self.dialect)
            if message.latched:
                self.latched[message.topic] = parcel
            self._deliver(parcel)

    def close(self) -> None:
        if self._thread is not None:
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._stop.set)
            self._thread.join()
            self._thread = None
