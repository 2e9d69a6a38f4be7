"""HTTP and WebSocket server on loopback. It serves from memory, so no path in a request ever reaches the disk."""

import asyncio
import os
import socket
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus
from pathlib import PurePosixPath
from typing import Any, Self
from urllib.parse import unquote
from weakref import WeakSet

from websockets.asyncio.server import ServerConnection, serve
from websockets.datastructures import Headers
from websockets.http11 import Response

from halocline._bridges.ros.rosbridge.threaded import NULL_LOGGER
from halocline._console.bundler import Files
from halocline._errors import InputError

DEFAULT_PORT = 8090
MAX_MESSAGE_BYTES = 4096
"""Maximum size of a client's message [bytes]."""
_CONTENT_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".txt": "text/plain; charset=utf-8",
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".jpg": "image/jpeg",
}
_SECURITY_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    # A scene is a script, which any site could otherwise load with a tag.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Connection": "close",
}


def _listen(port: int | None, option: str) -> socket.socket:
    if port is not None and not 0 <= port <= 65535:
        raise InputError(f"{option} must be from 1 to 65535, or 0 for any free port, not {port}.")
    if port is None:
        with suppress(OSError):
            return socket.create_server(("127.0.0.1", DEFAULT_PORT))
    try:
        return socket.create_server(("127.0.0.1", port or 0))
    except OSError as error:
        raise InputError(
            f"cannot listen on port {port}: {os.strerror(error.errno or 0)}. Try another {option}."
        ) from None


def _reply(status: HTTPStatus, body: bytes, kind: str = _CONTENT_TYPES[".txt"]) -> Response:
    headers = Headers({**_SECURITY_HEADERS, "Content-Type": kind, "Content-Length": str(len(body))})
    return Response(status.value, status.phrase, headers, body)


class WebServer:
    """HTTP server that binds when created and serves inside a `with`. With no port, it takes the default or any other.

    `on_connect` is called with each connection to /socket, on the server's own thread.
    """

    def __init__(
        self, port: int | None, option: str, on_connect: Callable[[Any], Awaitable[None]] | None = None
    ) -> None:
        self._listener, self._on_connect = _listen(port, option), on_connect
        self.files: Files = {}
        port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}/"
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    def __enter__(self) -> Self:
        self.loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="halocline-console", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        self._listener.close()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        transports = WeakSet[Any]()

        class Connection(ServerConnection):
            def connection_made(self, transport: Any) -> None:
                transports.add(transport)
                super().connection_made(transport)

        async def handle(connection: Any) -> None:
            assert self._on_connect is not None
            await self._on_connect(connection)

        server = await serve(
            handle,
            sock=self._listener,
            create_connection=Connection,
            process_request=self._handle_request,
            compression=None,
            logger=NULL_LOGGER,
            max_size=MAX_MESSAGE_BYTES,
            # A file is sent within the handshake's time, and a busy browser takes a large scene slowly.
            open_timeout=120,
            close_timeout=60,
            ping_interval=None,
        )
        await self._stop.wait()
        server.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(server.wait_closed(), 0.5)
        for transport in list(transports):
            transport.abort()

    def _handle_request(self, _: Any, request: Any) -> Response | None:
        # The Host header is checked against DNS rebinding: another site's name can be made to resolve to loopback.
        hosts, origins = request.headers.get_all("Host"), request.headers.get_all("Origin")
        if len(hosts) != 1 or hosts[0].lower() not in self._hosts:
            return _reply(HTTPStatus.FORBIDDEN, f"Open {self.url}\n".encode())
        if any(origin.lower() not in {f"http://{host}" for host in self._hosts} for origin in origins):
            return _reply(HTTPStatus.FORBIDDEN, b"This origin is not allowed.\n")
        name = unquote(request.path.partition("?")[0]).removeprefix("/") or "index.html"
        if name == "socket" and self._on_connect is not None:
            return None
        if (body := self.files.get(name)) is None:
            return _reply(HTTPStatus.NOT_FOUND, b"There is no such file.\n")
        return _reply(HTTPStatus.OK, body, _CONTENT_TYPES.get(PurePosixPath(name).suffix, "application/octet-stream"))
