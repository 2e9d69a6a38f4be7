"""WebSocket clients, and the message queues between them and the simulation thread, which never blocks on one."""

import asyncio
import json
import struct
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from websockets.exceptions import ConnectionClosed

MAX_CLIENTS = 8
_MAX_QUEUED = 500
"""Queued messages, in either direction. A client that falls further behind is dropped, and reconnects."""
_MIN_INTERVAL = 0.002
"""Rate limit: the minimum interval between two messages from a client [s]."""

Message = dict[str, Any]


def encode_message(head: Message, body: bytes = b"") -> bytes:
    """Encode a message as the JSON's length, the JSON, and the body, which is aligned to four bytes."""
    text = json.dumps(head, separators=(",", ":"), allow_nan=False).encode()
    text += b" " * (-len(text) % 4)
    return struct.pack("<I", len(text)) + text + body


class WebClient:
    def __init__(self) -> None:
        self.outbox: dict[object, bytes] = {}
        self.ready = asyncio.Event()


class ClientHub:
    """Connection manager. Connects and disconnects reach the simulation thread as commands `hello` and `goodbye`."""

    def __init__(self) -> None:
        self._clients: set[WebClient] = set()
        self._commands: deque[tuple[WebClient, Message]] = deque()
        self._loop: asyncio.AbstractEventLoop | None = None
        self.screen: Message = {}

    def __bool__(self) -> bool:
        return bool(self._clients)

    def pop_commands(self) -> Iterator[tuple[WebClient, Message]]:
        for _ in range(len(self._commands)):
            yield self._commands.popleft()

    def show(self, screen: str, **content: Any) -> None:
        """Set the screen of every client, including those that connect later."""
        self.screen = {"type": "screen", "screen": screen, **content}
        self.send(self.screen)

    def notify(self, text: str, to: WebClient | None = None) -> None:
        self.send({"type": "note", "text": text}, to=to)

    def send(self, head: Message, body: bytes = b"", replaces: str | None = None, to: WebClient | None = None) -> None:
        """Queue a message. It overwrites any unsent message with the same `replaces` key."""
        if self._clients and self._loop is not None:
            self._loop.call_soon_threadsafe(self._enqueue, encode_message(head, body), replaces or object(), to)

    def _enqueue(self, frame: bytes, key: object, to: WebClient | None) -> None:
        for client in self._clients if to is None else [to]:
            client.outbox[key] = frame
            client.ready.set()

    async def handle(self, connection: Any) -> None:
        if len(self._clients) >= MAX_CLIENTS:
            return await connection.close(1013, f"{MAX_CLIENTS} pages are open already.")
        self._loop, client = asyncio.get_running_loop(), WebClient()
        self._clients.add(client)
        self._enqueue(encode_message(self.screen), object(), client)
        self._commands.append((client, {"do": "hello"}))
        writing = asyncio.create_task(self._write(client, connection))
        try:
            with suppress(ConnectionClosed):
                async for text in connection:
                    self._commands.append((client, _parse_command(text)))
                    await asyncio.sleep(_MIN_INTERVAL)
                    while len(self._commands) > _MAX_QUEUED and connection.close_code is None:
                        await asyncio.sleep(0.05)
        finally:
            self._clients.discard(client)
            self._commands.append((client, {"do": "goodbye"}))
            writing.cancel()

    async def _write(self, client: WebClient, connection: Any) -> None:
        with suppress(ConnectionClosed):
            while True:
                await client.ready.wait()
                client.ready.clear()
                while client.outbox:
                    sending = asyncio.ensure_future(connection.send(client.outbox.pop(next(iter(client.outbox)))))
                    sending.add_done_callback(lambda done: done.cancelled() or done.exception())
                    while not (await asyncio.wait([sending], timeout=1.0))[0]:
                        if len(client.outbox) > _MAX_QUEUED:
                            return connection.transport.abort()


def _parse_command(text: str | bytes) -> Message:
    with suppress(ValueError, RecursionError):
        command = json.loads(text)
        if (
            isinstance(command, dict)
            and isinstance(command.get("do"), str)
            and command["do"] not in ("hello", "goodbye")
        ):
            return command
    return {"do": "nonsense"}
