"""Puts messages in the order of their stamps, on one clock that starts at zero. Times are whole nanoseconds."""

import heapq
import itertools
from collections.abc import Iterator
from typing import Any

from halocline._messages.decoding import UnusableError
from halocline._messages.wiring import Feed

_SLIP, _LATEST = 500_000_000, 2_000_000_000
"""How far a stamp may be off the IMU's clock; and how far behind it, for a sensor that is slow to report."""
_PROOF = 3
"""So many of the IMU's stamps in a row show that its clock has jumped."""


class Timeline:
    """The IMU is the clock. When each message arrived serves only to tell a gap from a bad stamp.

    Every message is held until one that is `hold` newer has come. All but the IMU's are put `lag` later in the order.
    """

    def __init__(self, hold: int, lag: int) -> None:
        self._hold, self._lag = hold, lag
        self._waiting: list[tuple[int, int, int, int, Feed, Any]] = []
        self._count = itertools.count()
        self.zero: int | None = None
        """The stamp of time zero."""
        self._now = self._arrived = self._newest = 0
        """The IMU's latest time, when that message arrived, and the latest time of any."""
        self._strays: list[int] = []
        self.jumps = 0
        self.restarted = False
        """Whether the stamps have gone back to zero, as they do when a simulation is reset."""

    def put_imu(self, feed: Feed, stamp: int, arrived: int, content: Any) -> None:
        if self.zero is None:
            self.zero, self._arrived = stamp, arrived
        if not self._fits(stamp - self.zero, arrived, _SLIP):
            follows = self._strays and 0 < stamp - self._strays[-1] < _SLIP
            self._strays = [*self._strays, stamp] if follows else [stamp]
            if len(self._strays) < _PROOF:
                raise UnusableError("their stamps are far from those before them")
            if 0 <= self._strays[0] < _SLIP and stamp < self.zero + self._now:
                self.restarted = True
                return
            self.zero, self.jumps = stamp - self._now - max(arrived - self._arrived, 1), self.jumps + 1
        self._now, self._arrived, self._strays = max(stamp - self.zero, self._now), arrived, []
        self._queue(feed, stamp - self.zero, 0, content)

    def put(self, feed: Feed, stamp: int, arrived: int, content: Any) -> bool:
        """Returns whether its stamp was off the IMU's clock, so that it is timed by its arrival."""
        if self.zero is None:
            return False
        fits = self._fits(stamp - self.zero, arrived, _LATEST)
        if fits or not self._strays:
            self._queue(feed, stamp - self.zero if fits else self._now, self._lag, content)
        return not fits

    def _fits(self, time: int, arrived: int, behind: int) -> bool:
        return self._now - behind <= time <= self._now + max(arrived - self._arrived, 0) + _SLIP

    def _queue(self, feed: Feed, time: int, lag: int, content: Any) -> None:
        self._newest = max(self._newest, time)
        heapq.heappush(self._waiting, (time + lag, feed.rank, next(self._count), time, feed, content))

    def due(self, everything: bool = False) -> Iterator[tuple[int, Feed, Any]]:
        while self._waiting and (everything or self._waiting[0][0] + self._hold <= self._newest):
            yield heapq.heappop(self._waiting)[3:]
