"""One autopilot's UDP socket, which classifies packets as new frames, repeats, restarts or invalid."""

import select
import socket
import time
from collections import Counter
from contextlib import suppress

from halocline._bridges.ardupilot.protocol import Servos, read_servos

_LATE = 16
"""A frame count that is up to this far behind is a late packet, not a restart."""
_RIVALRY = 2.0
"""An autopilot that was displaced is ignored until its successor has been silent for this long [s]."""
_MOST_AT_ONCE = 4096
"""The limit keeps a flood of packets from blocking the run."""

Address = tuple[str, int]


class Link:
    def __init__(self, address: str, port: int) -> None:
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self._socket.bind((address, port))
        except OSError:
            self._socket.close()
            raise
        self._socket.setblocking(False)
        self.counts: Counter[str] = Counter()
        self.peer: Address | None = None
        self.fresh: Servos | None = None
        """The newest frame, until it is taken."""
        self.session = 0
        """Counts the autopilots that have connected, a restarted one too."""
        self.has_rival = False
        self._former: Address | None = None
        self._frame, self._heard_at = -1, 0.0
        self._reply: bytes | None = None
        """The reply to the newest frame, once it is sent."""

    def wait(self, seconds: float) -> None:
        if select.select([self._socket], [], [], seconds)[0]:
            self.drain()

    def drain(self) -> None:
        """Read the queued packets. Repeats share one reply, since one each would stay in flight for good."""
        asked_again = False
        for _ in range(_MOST_AT_ONCE):
            try:
                data, sender = self._socket.recvfrom(65536)
            except BlockingIOError:
                break
            except ConnectionError:
                # Windows reports here that an earlier reply found nobody.
                continue
            asked_again |= self._sort(read_servos(data), sender)
        if asked_again and self._reply is not None:
            self.send(self._reply)

    def take(self) -> Servos | None:
        servos, self.fresh = self.fresh, None
        return servos

    def send(self, reply: bytes) -> None:
        assert self.peer is not None
        self._reply = None if self.fresh else reply
        # SITL asks again for a reply that is lost.
        with suppress(OSError):
            self._socket.sendto(reply, self.peer)

    def close(self) -> None:
        self._socket.close()

    def _sort(self, servos: Servos | None, sender: Address) -> bool:
        """Classify a packet, and return whether it repeats the newest frame."""
        now = time.monotonic()
        if servos is None or (sender == self._former and now - self._heard_at < _RIVALRY):
            self.has_rival |= servos is not None
            self.counts["ignored"] += 1
            return False
        self._heard_at, behind = now, self._frame - servos.frame
        if sender == self.peer and (behind == 0 or (0 < behind <= _LATE and servos.frame)):
            self.counts["repeats"] += 1
            return behind == 0
        if sender != self.peer or behind > 0:
            self.counts["restarts"] += self.peer is not None
            self._former = None if sender == self.peer else self.peer
            self.peer, self.session = sender, self.session + 1
        elif self.fresh is not None:
            self.counts["skipped"] += 1
        self.fresh, self._frame, self._reply = servos, servos.frame, None
        return False
