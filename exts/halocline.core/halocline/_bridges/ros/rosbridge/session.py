"""One client's session on the rosbridge server: its requests, subscriptions and send queues."""

import asyncio
import json
import math
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from halocline._bridges.ros.rosbridge import threaded
from halocline._bridges.ros.rosbridge.dialect import ProtocolError, parse_request, quoted
from halocline._bridges.ros.rosbridge.rosapi import Rosapi
from halocline._bridges.ros.rosbridge.threaded import CachedMessage, ThreadedTransport, absolute_name, check_type
from halocline._bridges.ros.transport import queue_size
from halocline._messages.topics import Topic

_ENCODINGS = ("none", "cbor", "cbor-raw")
_MAX_IDS, _MIN_FRAGMENT = 32, 100
_IGNORED_OPS = ("unadvertise", "unadvertise_service", "auth", "status")


@dataclass(frozen=True)
class SubscribeOptions:
    interval: float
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


class TopicSubscription:
    """A client's subscription to a topic, under any number of ids. Messages go once, with the loosest options."""

    def __init__(self, topic: Topic) -> None:
        self.topic, self.next_at, self.bare = topic, 0.0, False
        self.by_id: dict[Any, SubscribeOptions] = {}
        self.queue = deque[CachedMessage]()

    def merge_options(self) -> None:
        every = list(self.by_id.values())
        interval, queue = min(each.interval for each in every), max(each.queue for each in every)
        self.options = SubscribeOptions(interval, queue, min(each.fragment for each in every), every[-1].encoding)
        self.next_at, limit = min(self.next_at, time.monotonic() + interval), queue_size(self.topic)
        self.queue = deque(self.queue, maxlen=min(queue or (1 if interval else limit), limit))


class RosbridgeSession:
    def __init__(self, transport: ThreadedTransport, rosapi: Rosapi, socket: Any) -> None:
        self._transport, self._rosapi, self._socket = transport, rosapi, socket
        self.subscriptions: dict[str, TopicSubscription] = {}
        self._wakeup, self._silent, self._fragmented = asyncio.Event(), False, 0

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as group:
            writer = group.create_task(self._write())
            async for frame in self._socket:
                await self._handle(frame)
                await self._transport.throttle()
            writer.cancel()

    def enqueue(self, message: CachedMessage) -> None:
        if subscription := self.subscriptions.get(message.topic):
            subscription.queue.append(message)
            self._wakeup.set()

    async def _send(self, frame: str | bytes) -> None:
        async with asyncio.timeout(threaded.SEND_TIMEOUT):
            await self._socket.send(frame)

    async def _write(self) -> None:
        while True:
            self._wakeup.clear()
            pending = [each for each in self.subscriptions.values() if each.queue]
            if (wait := min((each.next_at for each in pending), default=math.inf) - time.monotonic()) > 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(None if math.isinf(wait) else wait):
                        await self._wakeup.wait()
                continue
            for each in pending:
                if each.queue and each.next_at <= (now := time.monotonic()):
                    each.next_at = now + each.options.interval
                    frame = each.queue.popleft().encode(each.options.encoding, each.bare)
                    await self._publish(frame, each.options.fragment)

    async def _publish(self, frame: str | bytes, limit: float) -> None:
        if isinstance(frame, bytes) or len(frame) <= limit:
            await self._send(frame)
            return await self._transport.throttle()
        self._fragmented += 1
        starts = range(0, len(frame), int(limit))
        for number, start in enumerate(starts):
            piece = {"id": self._fragmented, "data": frame[start : start + int(limit)], "num": number}
            await self._send(json.dumps({"op": "fragment", **piece, "total": len(starts)}))
            await self._transport.throttle()

    async def _handle(self, frame: str | bytes) -> None:
        request: dict[str, Any] = {}
        try:
            request = parse_request(frame)
            match request["op"]:
                case "publish":
                    self._transport.handle_publish(request)
                case "advertise":
                    self._transport.find_endpoint(request)
                case "subscribe":
                    self._subscribe(request)
                case "unsubscribe":
                    self._unsubscribe(request)
                case "call_service":
                    await self._call(request)
                case "set_level":
                    self._silent = request.get("level") == "none"
                case op if op not in _IGNORED_OPS:
                    raise ProtocolError(f"the op {quoted(op)} is not served")
        except ProtocolError as error:
            # Many clients never show a status, so it is logged as well.
            self._transport.log_once(f"a client was refused: {error}.")
            if not self._silent:
                await self._send(json.dumps({"op": "status", "level": "error", "msg": str(error), **_id(request)}))

    def _subscribe(self, request: dict[str, Any]) -> None:
        if (name := absolute_name(request, "topic")) not in self._rosapi.types:
            raise ProtocolError(f"there is no topic {quoted(name)}")
        check_type(request, name, self._rosapi.types[name])
        # A client that asks for png also reads plain JSON.
        encoding = "none" if request.get("compression") in (None, "png") else request["compression"]
        if encoding not in _ENCODINGS:
            raise ProtocolError(f"compression must be one of {', '.join(_ENCODINGS)}, not {quoted(encoding)}")
        interval, queue, fragment = (
            _number(request, key) for key in ("throttle_rate", "queue_length", "fragment_size")
        )
        if 0 < fragment < _MIN_FRAGMENT:
            raise ProtocolError(f"fragment_size must be at least {_MIN_FRAGMENT}")
        if name not in self._transport.topics:
            return
        subscription, key = (
            self.subscriptions.get(name) or TopicSubscription(self._transport.topics[name]),
            _id_hash(request),
        )
        if len(subscription.by_id) >= _MAX_IDS and key not in subscription.by_id:
            raise ProtocolError(f"{name} already has {_MAX_IDS} subscriptions from this client")
        subscription.by_id[key] = SubscribeOptions(interval / 1000, int(queue), fragment or math.inf, encoding)
        subscription.merge_options()
        self.subscriptions[name], subscription.bare = subscription, name != request["topic"]
        if name in self._transport.latched:
            self.enqueue(self._transport.latched[name])

    def _unsubscribe(self, request: dict[str, Any]) -> None:
        if subscription := self.subscriptions.get(name := absolute_name(request, "topic")):
            subscription.by_id.pop(_id_hash(request), None)
            if subscription.by_id and _id(request):
                subscription.merge_options()
            else:
                self.subscriptions.pop(name).queue.clear()

    async def _call(self, request: dict[str, Any]) -> None:
        name, arguments = absolute_name(request, "service"), request.get("args")
        reply = {"op": "service_response", "service": request["service"], **_id(request)}
        try:
            if name.startswith("/rosapi/"):
                values = self._rosapi.call(name.removeprefix("/rosapi/"), arguments)
            else:
                values = await self._transport.call_service(name, arguments)
            reply |= {"result": True, "values": values}
        except ProtocolError as error:
            reply |= {"result": False, "values": str(error)}
        await self._send(json.dumps(reply))


def _id_hash(request: dict[str, Any]) -> int:
    """A subscription id's hash, since the id itself may be as long as a frame."""
    return hash(_id(request).get("id"))
