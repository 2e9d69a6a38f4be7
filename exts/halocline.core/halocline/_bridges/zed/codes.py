"""The streamer library's return codes. Between SDK 5.4.1 and 5.5, 0 and 1 changed places."""

from dataclasses import dataclass
from typing import Literal

Codes = Literal["auto", "old", "new"]
FRAME_SENT, FRAME_DROPPED = 0, -1
_FIRST_WITH_NEW = (5, 5, 0)
_BUSY = "UDP port {port} is in use. Stop what holds it, or choose another with --zed-port"


@dataclass(frozen=True)
class Convention:
    name: str
    opened: int
    """The code that init_streamer returns on success."""
    id_taken: int
    opening: dict[int, str]
    streaming: dict[int, str]

    def explain(self, call: str, code: int, port: int) -> str:
        causes = self.opening if call == "init_streamer" else self.streaming
        cause = causes.get(code, "the library failed with a code that has no documented meaning").format(port=port)
        other = NEW if self is OLD else OLD
        doubt = f"; if it means success in this library, use --zed-codes {other.name}"
        doubted = call == "init_streamer" and code == other.opened
        return f"{cause} ({call} returned {code}, read by the {self.name} codes{doubt if doubted else ''})."


_STATUS = {
    1: "the library failed, and does not say why",
    2: "the library refused its own serial number",
    3: "every streamer id is in use",
    4: "the library had an internal error",
    5: "port {port} is odd",
    6: _BUSY,
    7: "no video encoder could be loaded. Streaming needs an NVIDIA GPU with a hardware encoder, and its driver",
    8: "the GPU's video encoder refused H.265 at this size and rate. Try a lower resolution or fewer cameras",
    9: "the stream is not open",
    10: "the library refused its input",
    11: "the GPU's video encoder failed",
}
NEW = Convention("new", opened=0, id_taken=3, opening=_STATUS, streaming=_STATUS)
OLD = Convention(
    "old",
    opened=1,
    id_taken=-1,
    opening={
        0: "the stream could not be opened: UDP port {port} is in use, or there is no NVIDIA hardware encoder. "
        "--zed-port chooses another port",
        -1: _STATUS[3],
    },
    streaming={},
)


def convention_for(version: tuple[int, ...], codes: Codes) -> Convention:
    return {"old": OLD, "new": NEW, "auto": NEW if version >= _FIRST_WITH_NEW else OLD}[codes]
