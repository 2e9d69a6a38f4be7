"""A rosbridge client, through which the simulator joins the ROS graph of an external rosbridge_server."""

import asyncio
import itertools
import json
from collections import deque
from collections.abc import Callable
from typing import Any

from websockets.asyncio.client import connect
from websockets.exceptions import WebSocketException

from halocline._bridges.ros.link import Inbox, depth_of
from halocline._bridges.ros.rosbridge import threaded
from halocline._bridges.ros.rosbridge.dialect import Dialect, ProtocolError, parse, quoted
from halocline._bridges.ros.rosbridge.threaded import LARGEST_FRAME, QUIET, Parcel, ThreadedLink, absolute
from halocline._messages.catalog import Catalog
from halocline._messages.topics import Topic

RETRY = 1.0
_ASKING_GAP, _ANSWER_WAIT, _WITHOUT_ROSAPI = 1.0, 3.0, 10.0
"""Between rounds of rosapi queries; the timeout for its first replies; the wait to retry after a failure [s]."""


class Dialler(ThreadedLink):
    """A rosbridge client. It asks rosapi who subscribes; without rosapi, it sends the topics that a bag would hold."""

    def __init__(self, catalog: Catalog, dialect: Dialect, tell: Callable[[str], None], url: str) -> None:
        super().__init__(catalog, dialect, tell)
        self._url, self._clock = url, catalog.clock
        self._socket: Any = None
        self._subscribed: frozenset[Topic] = frozenset()
        self._waiting: dict[str, deque[Parcel]] = {}

    def open(self, topics: list[Topic], inbox: Inbox) -> None:
        self._news, self._told_absent = asyncio.Event(), False
        super().open(topics, inbox)

    async def _work(self) -> None:
        options: dict[str, Any] = {"max_size": LARGEST_FRAME, "open_timeout": 5, "close_timeout": 0.5, "proxy": None}
        while True:
            try:
                await self._visit(await connect(self._url, compression=None, logger=QUIET, **options))
            except* (OSError, WebSocketException) as errors:
                if not self._told_absent:
                    cause = f"{errors.exceptions[0]}"[:120] or "it does not answer"
                    self.note(f"no link to {self._url} ({quoted(cause)[1:-1]}). Trying again every {RETRY:g} s.")
                self._told_absent = True
            await asyncio.sleep(RETRY)

    async def _visit(self, socket: Any) -> None:
        self._socket, self._told_absent = socket, False
        self._answers: dict[str, asyncio.Future[dict[str, Any]]] = {}
        try:
            await self._introduce()
            self.note(f"joined {self._url}, as ROS {1 if self.dialect.is_ros1 else 2}.")
            for parcel in self.latched.values():
                self._deliver(parcel)
            async with asyncio.TaskGroup() as group:
                group.create_task(self._write())
                group.create_task(self._ask_who_listens())
                while True:
                    await self._handle(await socket.recv())
                    await self.breathe()
        finally:
            self._socket, self._subscribed, self._waiting = None, frozenset(), {}
            socket.transport.abort()

    async def _send(self, frame: str | bytes | dict[str, Any]) -> None:
        async with asyncio.timeout(threaded.PATIENCE):
            await self._socket.send(json.dumps(frame) if isinstance(frame, dict) else frame)

    async def _introduce(self) -> None:
        spell = self.dialect.spell
        for name, topic in self.topics.items():
            terms = {"latch": topic.latched, "queue_size": depth_of(topic)}
            await self._send({"op": "advertise", "topic": name, "type": spell(topic.type), **terms})
        for name, inlet in self.commands.items():
            await self._send({"op": "subscribe", "topic": name, "type": spell(inlet.type)})
        for name, inlet in self.services.items():
            await self._send({"op": "advertise_service", "service": name, "type": spell(inlet.type)})

    def _deliver(self, parcel: Parcel) -> None:
        if self._socket is not None:
            self._waiting.setdefault(parcel.topic, deque(maxlen=depth_of(self.topics[parcel.topic]))).append(parcel)
            self._news.set()

    async def _write(self) -> None:
        while True:
            await self._news.wait()
            self._news.clear()
            waiting, self._waiting = self._waiting, {}
            for parcel in (parcel for parcels in waiting.values() for parcel in parcels):
                await self._send(parcel.frame("lenient"))
                await self.breathe()

    async def _ask_who_listens(self) -> None:
        """Query every topic at once, since each query may be queued behind seconds of images."""
        has_rosapi, loop = False, asyncio.get_running_loop()
        for number in itertools.count():
            asked = {f"subscribers:{number}:{name}": topic for name, topic in self.topics.items()}
            self._answers = {key: loop.create_future() for key in asked}
            for key, topic in asked.items():
                question = {"id": key, "service": "/rosapi/subscribers", "args": {"topic": topic.name}}
                await self._send({"op": "call_service", **question})
            await asyncio.wait(self._answers.values(), timeout=threaded.PATIENCE if has_rosapi else _ANSWER_WAIT)
            values = {asked[key]: each.result().get("values") for key, each in self._answers.items() if each.done()}
            known = {topic: each for topic, each in values.items() if isinstance(each, dict) and "subscribers" in each}
            if known:
                heard = {topic for topic, each in known.items() if each["subscribers"]}
                has_rosapi, self._subscribed = True, (self._subscribed - known.keys()) | heard
            elif values or not has_rosapi:
                self.complain("the server has no rosapi to say who subscribes, so the topics of a bag are sent.")
                self._subscribed = frozenset([self._clock, *(each for each in self.topics.values() if each.recorded)])
            await asyncio.sleep(_ASKING_GAP if known else _WITHOUT_ROSAPI)

    async def _handle(self, frame: str | bytes) -> None:
        try:
            request = parse(frame)
            if request["op"] == "publish":
                self.command(request)
            elif request["op"] == "call_service":
                await self._respond(request)
            elif request["op"] == "service_response":
                key = request.get("id")
                if isinstance(key, str) and (answer := self._answers.get(key)) and not answer.done():
                    answer.set_result(request)
            elif request["op"] == "status" and request.get("level") == "error":
                self.complain(f"the server says: {quoted(request.get('msg'))}")
        except ProtocolError as error:
            self.complain(f"a message from the server is ignored: {error}.")

    async def _respond(self, request: dict[str, Any]) -> None:
        name = absolute(request, "service")
        try:
            values = await self.answer(name, request.get("args"))
        except ProtocolError as error:
            values = {"success": False, "message": str(error)}
        key = request["id"] if isinstance(request.get("id"), str | int) else None
        await self._send({"op": "service_response", "id": key, "service": name, "result": True, "values": values})

    def _listened_to(self) -> frozenset[Topic]:
        return self._subscribed

    def describe(self) -> str:
        return f"{'waiting for' if self._socket is None else 'joined'} {self._url}"
