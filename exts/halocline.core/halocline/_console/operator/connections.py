"""WebSocket clients, and the message queues between them and the simulation thread, which never blocks on one."""

import asyncio
import json
import struct
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from websockets.exceptions import ConnectionClosed

MOST_PAGES = 8
_MOST_WAITING = 500
"""Queued messages, in either direction. A client that falls further behind is dropped, and reconnects."""
_GAP = 0.002
"""Rate limit: the minimum interval between two messages from a client [s]."""

Message = dict[str, Any]


def framed(head: Message, body: bytes = b"") -> bytes:
    """Encode a message as the JSON's length, the JSON, and the body, which is aligned to four bytes."""
    text = json.dumps(head, separators=(",", ":"), allow_nan=False).encode()
    text += b" " * (-len(text) % 4)
    return struct.pack("<I", len(text)) + text + body


class Page:
    def __init__(self) -> None:
        self.outbox: dict[object, bytes] = {}
        self.news = asyncio.Event()


class Switchboard:
    """Connection manager. Connects and disconnects reach the simulation thread as commands `hello` and `goodbye`."""

    def __init__(self) -> None:
        self._pages: set[Page] = set()
        self._orders: deque[tuple[Page, Message]] = deque()
        self._loop: asyncio.AbstractEventLoop | None = None
        self.screen: Message = {}

    def __bool__(self) -> bool:
        return bool(self._pages)

    def orders(self) -> Iterator[tuple[Page, Message]]:
        for _ in range(len(self._orders)):
            yield self._orders.popleft()

    def show(self, screen: str, **content: Any) -> None:
        """Set the screen of every client, including those that connect later."""
        self.screen = {"type": "screen", "screen": screen, **content}
        self.send(self.screen)

    def note(self, text: str, to: Page | None = None) -> None:
        self.send({"type": "note", "text": text}, to=to)

    def send(self, head: Message, body: bytes = b"", replaces: str | None = None, to: Page | None = None) -> None:
        """Queue a message. It overwrites any unsent message with the same `replaces` key."""
        if self._pages and self._loop is not None:
            self._loop.call_soon_threadsafe(self._post, framed(head, body), replaces or object(), to)

    def _post(self, frame: bytes, key: object, to: Page | None) -> None:
        for page in self._pages if to is None else [to]:
            page.outbox[key] = frame
            page.news.set()

    async def attend(self, connection: Any) -> None:
        if len(self._pages) >= MOST_PAGES:
            return await connection.close(1013, f"{MOST_PAGES} pages are open already.")
        self._loop, page = asyncio.get_running_loop(), Page()
        self._pages.add(page)
        self._post(framed(self.screen), object(), page)
        self._orders.append((page, {"do": "hello"}))
        writing = asyncio.create_task(self._write(page, connection))
        try:
            with suppress(ConnectionClosed):
                async for text in connection:
                    self._orders.append((page, _parsed(text)))
                    await asyncio.sleep(_GAP)
                    while len(self._orders) > _MOST_WAITING and connection.close_code is None:
                        await asyncio.sleep(0.05)
        finally:
            self._pages.discard(page)
            self._orders.append((page, {"do": "goodbye"}))
            writing.cancel()

    async def _write(self, page: Page, connection: Any) -> None:
        with suppress(ConnectionClosed):
            while True:
                await page.news.wait()
                page.news.clear()
                while page.outbox:
                    sending = asyncio.ensure_future(connection.send(page.outbox.pop(next(iter(page.outbox)))))
                    sending.add_done_callback(lambda done: done.cancelled() or done.exception())
                    while not (await asyncio.wait([sending], timeout=1.0))[0]:
                        if len(page.outbox) > _MOST_WAITING:
                            return connection.transport.abort()


def _parsed(text: str | bytes) -> Message:
    with suppress(ValueError, RecursionError):
        order = json.loads(text)
        if isinstance(order, dict) and isinstance(order.get("do"), str) and order["do"] not in ("hello", "goodbye"):
            return order
    return {"do": "nonsense"}
