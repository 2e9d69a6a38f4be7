"""One autopilot's UDP socket, which classifies packets as new frames, repeats, restarts or invalid."""

import select
import socket
import time
from collections import Counter
from contextlib import suppress

from halocline._bridges.ardupilot.protocol import ServoPacket, read_servos

_MAX_LATE_FRAMES = 16
"""A frame count that is up to this far behind is a late packet, not a restart."""
_FORMER_PEER_TIMEOUT = 2.0
"""An autopilot that was displaced is ignored until its successor has been silent for this long [s]."""
_MAX_PACKETS_PER_DRAIN = 4096
"""The limit keeps a flood of packets from blocking the run."""

Address = tuple[str, int]


class SitlSocket:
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
        self.pending: ServoPacket | None = None
        """The newest frame, until it is taken."""
        self.session = 0
        """Counts the autopilots that have connected, a restarted one too."""
        self.has_second_peer = False
        self._former_peer: Address | None = None
        self._frame, self._received_at = -1, 0.0
        self._reply: bytes | None = None
        """The reply to the newest frame, once it is sent."""

    def wait(self, seconds: float) -> None:
        if select.select([self._socket], [], [], seconds)[0]:
            self.drain()

    def drain(self) -> None:
        """Read the queued packets. Repeats share one reply, since one each would stay in flight for good."""
        repeated = False
        for _ in range(_MAX_PACKETS_PER_DRAIN):
            try:
                data, sender = self._socket.recvfrom(65536)
            except BlockingIOError:
                break
            except ConnectionError:
                # Windows reports here that an earlier reply found nobody.
                continue
            repeated |= self._classify(read_servos(data), sender)
        if repeated and self._reply is not None:
            self.send(self._reply)

    def pop(self) -> ServoPacket | None:
        servos, self.pending = self.pending, None
        return servos

    def send(self, reply: bytes) -> None:
        assert self.peer is not None
        self._reply = None if self.pending else reply
        # SITL asks again for a reply that is lost.
        with suppress(OSError):
            self._socket.sendto(reply, self.peer)

    def close(self) -> None:
        self._socket.close()

    def _classify(self, servos: ServoPacket | None, sender: Address) -> bool:
        """Classify a packet, and return whether it repeats the newest frame."""
        now = time.monotonic()
        if servos is None or (sender == self._former_peer and now - self._received_at < _FORMER_PEER_TIMEOUT):
            self.has_second_peer |= servos is not None
            self.counts["ignored"] += 1
            return False
        self._received_at, behind = now, self._frame - servos.frame
        if sender == self.peer and (behind == 0 or (0 < behind <= _MAX_LATE_FRAMES and servos.frame)):
            self.counts["repeats"] += 1
            return behind == 0
        if sender != self.peer or behind > 0:
            self.counts["restarts"] += self.peer is not None
            self._former_peer = None if sender == self.peer else self.peer
            self.peer, self.session = sender, self.session + 1
        elif self.pending is not None:
            self.counts["skipped"] += 1
        self.pending, self._frame, self._reply = servos, servos.frame, None
        return False
