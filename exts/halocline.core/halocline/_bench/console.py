"""Benchmarks of the operator console: the lake, driven through the console's socket, against the wall clock."""

import json
import re
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from typing import Any

from halocline._bench.timing import Result
from halocline._errors import HaloclineError

_KEYS, _HELD = 30, 0.43
"""The number of key presses, and how long each is held [s]."""
_SOON = 0.1
"""The simulator is to act on a key within this [s]."""
_PATIENCE = 300.0


class _Page:
    def __init__(self, socket: Any) -> None:
        self._socket = socket

    def order(self, name: str, **content: Any) -> None:
        self._socket.send(json.dumps({"do": name, **content}))

    def wait(self, until: Callable[[dict[str, Any]], Any]) -> dict[str, Any]:
        while True:
            frame = self._socket.recv(_PATIENCE)
            if until(message := json.loads(frame[4 : 4 + struct.unpack_from("<I", frame)[0]])):
                return message

    def press(self, number: int) -> tuple[float, float, float]:
        """Returns the thrust's latency, and then the wall-clock time and the mission's."""
        start = time.perf_counter()
        self.order("sticks", sticks=[0.5, 0, -0.3, 0, 0, (-1) ** number], number=number)
        self.wait(lambda message: message.get("answered") == number)
        delay = time.perf_counter() - start
        now = self.wait(lambda message: "answered" in message and time.perf_counter() > start + _HELD)
        time.sleep(0.001 * number)  # So that the presses fall at every phase of the simulator's own periods.
        return delay, time.perf_counter() - 0.001 * number, now["time"]


def _fly(page: _Page) -> tuple[float, float]:
    page.order("start", scenario=0)
    feeds = page.wait(lambda message: message.get("screen") == "mission")["feeds"]
    # As the page opens: two cameras, one of the station's, and a sonar.
    kinds = {(each["kind"], each["fixed"], "" if each["fixed"] or each["kind"] == "fan" else each["name"]): each["feed"]
             for each in reversed(feeds)}  # fmt: skip
    page.order("ready")
    page.order("watch", feeds=dict.fromkeys(kinds.values(), 320))
    for feed in kinds.values():
        page.wait(lambda message, feed=feed: message.get("feed") == feed)  # type: ignore[misc]
    page.order("release")
    delays, walls, clocks = zip(*(page.press(number) for number in range(_KEYS + 1)), strict=True)
    return (walls[-1] - walls[0]) / (clocks[-1] - clocks[0]), max(delays[1:])


@cache
def _flight(device: str) -> tuple[float, float]:
    """The real seconds in a simulated one, and the longest latency of a key press."""
    from websockets.sync.client import connect

    command = [sys.executable, "-m", "halocline", "run", "lake-pipeline", "--console", "--console-port", "0"]
    pipes: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([*command, "--device", device], cwd=folder, **pipes) as station,
    ):
        try:
            assert station.stderr is not None
            if not (found := re.search(r"http(://\S+)", said := station.stderr.readline())):
                raise HaloclineError(f"The console did not start: {said.strip()}")
            with connect(f"ws{found[1]}socket", proxy=None, max_size=None) as socket:
                return _fly(_Page(socket))
        finally:
            station.kill()


def console_pace(device: str) -> Result:
    seconds, _ = _flight(device)
    description = "A second of the lake at the console, with its four pictures"
    return Result("console-pace", description, "real time", seconds, 1.0, 1.0 / seconds, 0.99, True)


def console_key(device: str) -> Result:
    _, delay = _flight(device)
    description = f"From a key to the readouts that show its thrust; the slowest of {_KEYS}"
    return Result("console-key", description, "allowed", delay, _SOON, delay / _SOON, 1)
