"""A rosbridge server."""

import asyncio
import ipaddress
import os
import socket
import time
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit
from weakref import WeakSet

from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed

from halocline._bridges.ros.rosbridge.dialect import Dialect, quoted
from halocline._bridges.ros.rosbridge.rosapi import Rosapi
from halocline._bridges.ros.rosbridge.session import RosbridgeSession
from halocline._bridges.ros.rosbridge.threaded import MAX_FRAME_SIZE, NULL_LOGGER, CachedMessage, ThreadedTransport
from halocline._bridges.ros.transport import CommandQueue, TransportError
from halocline._messages.catalog import TopicCatalog
from halocline._messages.topics import Topic

MAX_CLIENTS = 100
_THROTTLE_LEAD = 0.1
"""A throttled topic is requested this long before its next message is due, and costs nothing until then [s]."""


def is_origin_allowed(origin: str | None, own: tuple[str, int], allowed: Sequence[str]) -> bool:
    """Check an Origin header. Programs send none, or the server's address. A page must be local, or be listed."""
    if origin is None or "*" in allowed or origin.lower().rstrip("/") in allowed:
        return True
    try:
        page = urlsplit(origin)
        host = page.hostname or ""
        return host == "localhost" or (host, page.port) == own or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def url(host: str, port: int) -> str:
    return f"ws://[{host}]:{port}" if ":" in host else f"ws://{host}:{port}"


class RosbridgeServer(ThreadedTransport):
    def __init__(
        self,
        catalog: TopicCatalog,
        dialect: Dialect,
        log: Callable[[str], None],
        at: tuple[str, int],
        origins: Sequence[str],
    ) -> None:
        super().__init__(catalog, dialect, log)
        self._bind_to = self.address = at
        self._origins = [origin.lower().rstrip("/") for origin in origins]
        self._sessions: set[RosbridgeSession] = set()

    def open(self, topics: list[Topic], inbox: CommandQueue) -> None:
        family = socket.AF_INET6 if ":" in self._bind_to[0] else socket.AF_INET
        try:
            self._listener = socket.create_server(self._bind_to, family=family)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
            raise TransportError(
                f"cannot listen on {url(*self._bind_to)}: {cause}. Try another --rosbridge-port."
            ) from None
        self.address = self._listener.getsockname()[:2]
        super().open(topics, inbox)
        self._log(f"rosbridge: listening on {url(*self.address)}, as ROS {1 if self.dialect.is_ros1 else 2}.")

    async def _main(self) -> None:
        self._rosapi = Rosapi(self)
        transports = WeakSet[Any]()

        class Connection(ServerConnection):
            def connection_made(self, transport: Any) -> None:
                transports.add(transport)
                super().connection_made(transport)

        limits: dict[str, Any] = {"max_size": MAX_FRAME_SIZE, "max_queue": 4, "open_timeout": 5, "close_timeout": 1}
        server = await serve(
            self._serve_client,
            sock=self._listener,
            create_connection=Connection,
            process_request=self._check_request,
            compression=None,
            logger=NULL_LOGGER,
            **limits,
        )
        try:
            await asyncio.Future()
        finally:
            server.close()
            try:
                # A client that reads nothing, or never finishes its handshake, cannot hold up the end of a run.
                await asyncio.wait_for(server.wait_closed(), 0.5)
            except TimeoutError:
                for transport in list(transports):
                    transport.abort()

    async def _check_request(self, connection: Any, request: Any) -> Any:
        await self.throttle()
        for origin in request.headers.get_all("Origin"):
            if not is_origin_allowed(origin, connection.local_address[:2], self._origins):
                self.log_once(f"a web page was refused. To let it in, add --rosbridge-origin {quoted(origin)}")
                return connection.respond(HTTPStatus.FORBIDDEN, "This origin is not allowed.\n")
        if len(self._sessions) >= MAX_CLIENTS:
            return connection.respond(HTTPStatus.SERVICE_UNAVAILABLE, f"There are {MAX_CLIENTS} clients already.\n")
        return None

    async def _serve_client(self, connection: Any) -> None:
        session = RosbridgeSession(self, self._rosapi, connection)
        self._sessions.add(session)
        try:
            await session.serve()
        except* ConnectionClosed:
            pass
        except* TimeoutError:
            self.log_once("a client that had stopped reading was dropped.")
            connection.transport.abort()
        except* Exception as errors:
            self.log_once(f"a client was dropped: {errors.exceptions[0]!r:.200}.")
        finally:
            self._sessions.discard(session)
            session.subscriptions.clear()

    def _deliver(self, message: CachedMessage) -> None:
        for session in self._sessions:
            session.enqueue(message)

    def _subscribed_topics(self) -> frozenset[Topic]:
        soon = time.monotonic() + _THROTTLE_LEAD
        # Each list is made in one step, while the transport's thread cannot change what it copies.
        every = [each for session in list(self._sessions) for each in list(session.subscriptions.values())]
        return frozenset(each.topic for each in every if each.next_at <= soon or each.options.queue > 1)

    def close(self) -> None:
        opened = self._thread is not None
        super().close()
        if opened:
            self._listener.close()

    def describe(self) -> str:
        return f"{url(*self.address)} has {len(self._sessions)} clients"
