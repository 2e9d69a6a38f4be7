"""One client's session on the rosbridge server: its requests, subscriptions and send queues."""

import asyncio
import json
import math
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from halocline._bridges.ros.link import depth_of
from halocline._bridges.ros.rosbridge import threaded
from halocline._bridges.ros.rosbridge.dialect import ProtocolError, parse, quoted
from halocline._bridges.ros.rosbridge.rosapi import Rosapi
from halocline._bridges.ros.rosbridge.threaded import Parcel, ThreadedLink, absolute, check_type
from halocline._messages.topics import Topic

_ENCODINGS = ("none", "cbor", "cbor-raw")
_MOST_IDS, _SMALLEST_FRAGMENT = 32, 100
_IGNORED = ("unadvertise", "unadvertise_service", "auth", "status")


@dataclass(frozen=True)
class Terms:
    gap: float
    """The minimum time between messages, by the wall clock [s]."""
    queue: int
    fragment: float
    encoding: str


def _number(request: dict[str, Any], key: str) -> float:
    if (value := request.get(key)) is not None and not (type(value) in (int, float) and 0 <= value <= 1e12):
        raise ProtocolError(f'"{key}" must be a number from 0 to 1e12, not {quoted(value)}')
    return value or 0


def _id(request: dict[str, Any]) -> dict[str, Any]:
    given = request.get("id")
    return {"id": given} if isinstance(given, str | int) else {}


class Subscription:
    """A client's subscription to a topic, under any number of ids. Messages go once, with the loosest options."""

    def __init__(self, topic: Topic) -> None:
        self.topic, self.next_at, self.bare = topic, 0.0, False
        self.by_id: dict[Any, Terms] = {}
        self.waiting = deque[Parcel]()

    def settle(self) -> None:
        every = list(self.by_id.values())
        gap, queue = min(each.gap for each in every), max(each.queue for each in every)
        self.terms = Terms(gap, queue, min(each.fragment for each in every), every[-1].encoding)
        self.next_at, most = min(self.next_at, time.monotonic() + gap), depth_of(self.topic)
        self.waiting = deque(self.waiting, maxlen=min(queue or (1 if gap else most), most))


class Session:
    def __init__(self, link: ThreadedLink, rosapi: Rosapi, socket: Any) -> None:
        self._link, self._rosapi, self._socket = link, rosapi, socket
        self.subscriptions: dict[str, Subscription] = {}
        self._news, self._silent, self._fragmented = asyncio.Event(), False, 0

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as group:
            writer = group.create_task(self._write())
            async for frame in self._socket:
                await self._handle(frame)
                await self._link.breathe()
            writer.cancel()

    def offer(self, parcel: Parcel) -> None:
        if subscription := self.subscriptions.get(parcel.topic):
            subscription.waiting.append(parcel)
            self._news.set()

    async def _send(self, frame: str | bytes) -> None:
        async with asyncio.timeout(threaded.PATIENCE):
            await self._socket.send(frame)

    async def _write(self) -> None:
        while True:
            self._news.clear()
            pending = [each for each in self.subscriptions.values() if each.waiting]
            if (wait := min((each.next_at for each in pending), default=math.inf) - time.monotonic()) > 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(None if math.isinf(wait) else wait):
                        await self._news.wait()
                continue
            for each in pending:
                if each.waiting and each.next_at <= (now := time.monotonic()):
                    each.next_at = now + each.terms.gap
                    frame = each.waiting.popleft().frame(each.terms.encoding, each.bare)
                    await self._publish(frame, each.terms.fragment)

    async def _publish(self, frame: str | bytes, most: float) -> None:
        if isinstance(frame, bytes) or len(frame) <= most:
            await self._send(frame)
            return await self._link.breathe()
        self._fragmented += 1
        starts = range(0, len(frame), int(most))
        for number, start in enumerate(starts):
            piece = {"id": self._fragmented, "data": frame[start : start + int(most)], "num": number}
            await self._send(json.dumps({"op": "fragment", **piece, "total": len(starts)}))
            await self._link.breathe()

    async def _handle(self, frame: str | bytes) -> None:
        request: dict[str, Any] = {}
        try:
            request = parse(frame)
            match request["op"]:
                case "publish":
                    self._link.command(request)
                case "advertise":
                    self._link.inlet(request)
                case "subscribe":
                    self._subscribe(request)
                case "unsubscribe":
                    self._unsubscribe(request)
                case "call_service":
                    await self._call(request)
                case "set_level":
                    self._silent = request.get("level") == "none"
                case op if op not in _IGNORED:
                    raise ProtocolError(f"the op {quoted(op)} is not served")
        except ProtocolError as error:
            # Many clients never show a status, so it is logged as well.
            self._link.complain(f"a client was refused: {error}.")
            if not self._silent:
                await self._send(json.dumps({"op": "status", "level": "error", "msg": str(error), **_id(request)}))

    def _subscribe(self, request: dict[str, Any]) -> None:
        if (name := absolute(request, "topic")) not in self._rosapi.types:
            raise ProtocolError(f"there is no topic {quoted(name)}")
        check_type(request, name, self._rosapi.types[name])
        # A client that asks for png also reads plain JSON.
        encoding = "none" if request.get("compression") in (None, "png") else request["compression"]
        if encoding not in _ENCODINGS:
            raise ProtocolError(f"compression must be one of {', '.join(_ENCODINGS)}, not {quoted(encoding)}")
        gap, queue, fragment = (_number(request, key) for key in ("throttle_rate", "queue_length", "fragment_size"))
        if 0 < fragment < _SMALLEST_FRAGMENT:
            raise ProtocolError(f"fragment_size must be at least {_SMALLEST_FRAGMENT}")
        if name not in self._link.topics:
            return
        subscription, key = self.subscriptions.get(name) or Subscription(self._link.topics[name]), _key(request)
        if len(subscription.by_id) >= _MOST_IDS and key not in subscription.by_id:
            raise ProtocolError(f"{name} already has {_MOST_IDS} subscriptions from this client")
        subscription.by_id[key] = Terms(gap / 1000, int(queue), fragment or math.inf, encoding)
        subscription.settle()
        self.subscriptions[name], subscription.bare = subscription, name != request["topic"]
        if name in self._link.latched:
            self.offer(self._link.latched[name])

    def _unsubscribe(self, request: dict[str, Any]) -> None:
        if subscription := self.subscriptions.get(name := absolute(request, "topic")):
            subscription.by_id.pop(_key(request), None)
            if subscription.by_id and _id(request):
                subscription.settle()
            else:
                self.subscriptions.pop(name).waiting.clear()

    async def _call(self, request: dict[str, Any]) -> None:
        name, arguments = absolute(request, "service"), request.get("args")
        reply = {"op": "service_response", "service": request["service"], **_id(request)}
        try:
            if name.startswith("/rosapi/"):
                values = self._rosapi.call(name.removeprefix("/rosapi/"), arguments)
            else:
                values = await self._link.answer(name, arguments)
            reply |= {"result": True, "values": values}
        except ProtocolError as error:
            reply |= {"result": False, "values": str(error)}
        await self._send(json.dumps(reply))


def _key(request: dict[str, Any]) -> int:
    """A subscription id's hash, since the id itself may be as long as a frame."""
    return hash(_id(request).get("id"))
