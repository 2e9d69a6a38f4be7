"""The ZED SDK's depth for one frame, obtained by streaming it repeatedly to a receiver in another process."""

import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from halocline._bridges.zed.bridge import send_reading
from halocline._bridges.zed.library import ZedError, load_library
from halocline._bridges.zed.streamer import Streamer, ZedConfig
from halocline._frames import Array
from halocline._sensors.camera import StereoReading
from halocline._spec.zed import ZedMode

_RATE_HZ = 15
_GRACE_PERIOD = 3.0
"""Extra time for a receiver that has timed out to report why [s]."""


@dataclass(frozen=True)
class ZedSdk:
    config: ZedConfig
    python: str
    """The interpreter that has pyzed."""
    timeout: float

    def require(self) -> None:
        """Check that both ends of a stream are installed, or raise ZedError."""
        load_library(self.config.library)
        with tempfile.TemporaryDirectory() as folder:
            self._run_receiver(Path(folder), [], lambda: None)

    def depth(self, reading: StereoReading, mode: ZedMode) -> tuple[Array, dict[str, float]]:
        """The left eye's depth [m], and the fx, fy, cx, cy [px] and baseline [m] that the SDK used."""
        with tempfile.TemporaryDirectory() as folder, Streamer(mode, _RATE_HZ, self.config) as streamer:
            start = time.monotonic()

            def send() -> None:
                if streamer.error:
                    raise ZedError(streamer.error)
                send_reading(streamer, reading, time.monotonic() - start)

            self._run_receiver(Path(folder), [str(self.config.port), str(self.timeout)], send)
            with np.load(Path(folder, "depth.npz")) as received:
                depth = received["depth"].astype(float)
                calibration = {name: float(received[name]) for name in ("fx", "fy", "cx", "cy", "baseline")}
        if depth.shape != (mode.height, mode.width):
            size = " x ".join(map(str, depth.shape[::-1]))
            raise ZedError(f"the SDK's depth map is {size}, but the stream is {mode.width} x {mode.height}.")
        return depth, calibration

    def _run_receiver(self, folder: Path, arguments: list[str], on_poll: Callable[[], None]) -> None:
        command = [self.python, str(Path(__file__).with_name("receiver.py")), str(folder), *arguments]
        log, error_file = folder / "log.txt", folder / "error.txt"
        with log.open("wb") as output:
            try:
                child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
            except OSError as error:
                raise ZedError(f"{self.python} cannot be run: {error.strerror}.") from None
        try:
            deadline = time.monotonic() + self.timeout + _GRACE_PERIOD
            while child.poll() is None:
                if time.monotonic() > deadline:
                    raise ZedError(
                        f"the SDK gave no answer in {self.timeout:g} s. If it is preparing its depth network for "
                        "this GPU, as it does once, allow more with --timeout."
                    )
                on_poll()
                time.sleep(1 / _RATE_HZ)
        finally:
            child.kill()
            child.wait()
        if error_file.exists():
            raise ZedError(f"{self.python} {error_file.read_text(encoding='utf-8')}.")
        if child.returncode:
            last = log.read_text(errors="replace").strip().rpartition("\n")[2][:300] or "it printed nothing"
            raise ZedError(f"the receiver in {self.python} ended with status {child.returncode}: {last}")
