"""One camera's video stream to the ZED SDK. It takes plain arrays, and is independent of the simulation."""

import ctypes
import math
import os
import threading
import time
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from halocline._bridges.zed.library import (
    FRAME_DROPPED,
    FRAME_SENT,
    Codes,
    StreamingParameters,
    ZedError,
    choose_convention,
    load_library,
)
from halocline._errors import InputError
from halocline._frames import OPTICAL_IN_SENSOR
from halocline._spec.schema import ConfigPath, Within, parse
from halocline._spec.zed import ZedMode

DEFAULT_PORT = 30000
_MAX_PORT = 65534
_FRAME_RATES = (15, 30, 60, 120)
_MAX_IDS = 64
_MAX_FAILURES = 3
"""Consecutive failures. An encoder that works may still fail on its first frame."""


def check_ports(first: int, count: int = 1) -> None:
    last = _MAX_PORT - 2 * (count - 1)
    if first % 2 or not 0 < first <= last:
        why = f", since {count} cameras take {count} even ports in a row" if count > 1 else ""
        raise InputError(f"the ZED's port must be an even number from 2 to {last}{why}, not {first}.")


@dataclass(frozen=True)
class ZedConfig:
    """The port, library and return codes with which to reach the SDK."""

    port: int = DEFAULT_PORT
    library: str | os.PathLike[str] | None = None
    codes: Codes = "auto"


class StreamClock:
    """Timestamps: the wall clock at the first frame plus simulated time since. Cameras that share a clock agree."""

    def __init__(self) -> None:
        self._offset: int | None = None
        self._latest = 0

    def stamp(self, sim_time: float) -> int:
        """The timestamp [ns]. When the simulation restarts, the stamps go on rising."""
        elapsed = round(sim_time * 1e9)
        if self._offset is None or self._offset + elapsed < self._latest:
            self._offset = max(time.time_ns(), self._latest + 10**9 // _FRAME_RATES[0]) - elapsed
        self._latest = self._offset + elapsed
        return self._latest


@dataclass(frozen=True)
class _StereoFrame:
    eyes: list[NDArray[np.uint8]]
    stamp: int
    inertial: list[float]
    """qw, qx, qy, qz, ax, ay, az, in the optical frame."""


class Streamer:
    """A stream, which opens at once or raises ZedError. Its own thread encodes frames, and the newest wins."""

    def __init__(self, mode: ZedMode, rate_hz: float, config: ZedConfig, clock: StreamClock | None = None) -> None:
        place = ConfigPath("ZED streamer")
        rate_hz = parse(Annotated[float, Within(1e-3, 1e4)], rate_hz, place / "rate_hz")
        codes = parse(Codes, config.codes, place / "codes")
        self.port: int = parse(int, config.port, place / "port")
        check_ports(self.port)
        self.mode = ZedMode.from_settings(vars(mode), place)
        self.fps = next((rate for rate in _FRAME_RATES if rate >= rate_hz), _FRAME_RATES[-1])
        """The rate that the stream declares. The library drops frames that come faster."""
        self.library = load_library(config.library)
        self.convention = choose_convention(self.library.version, codes)
        self.sent = 0
        self.dropped = 0
        """Frames that a newer one replaced, or that the library did not accept."""
        self.error: str | None = None
        """Why the stream has stopped, if it has."""
        self._clock, self._last_stamp = clock or StreamClock(), 0
        self._changed = threading.Condition()
        self._pending: _StereoFrame | None = None
        self._closing = False
        with self.library.lock:
            self.serial = self._free_serial()
            self._id = self._open()
            self.library.open_serials[self._id] = self.serial
        self._worker = threading.Thread(target=self._encode_loop, name=f"halocline-zed-{self.port}", daemon=True)
        self._worker.start()

    def send(
        self, left: ArrayLike, right: ArrayLike, sim_time: float, orientation: ArrayLike, acceleration: ArrayLike
    ) -> None:
        """Copy a frame and return, without waiting for the encoder. A second frame of the same time is ignored.

        Each eye is uint8 RGB or RGBA, shape (height, width, 3 or 4), top row first. `orientation` is the camera
        body's (FLU) in a z-up world, xyzw. `acceleration` is the specific force in that body's frame [m/s^2].
        """
        eyes = [self._checked_copy(name, eye) for name, eye in (("left", left), ("right", right))]
        inertial = _to_optical_frame(orientation, acceleration)
        stamp = self._clock.stamp(parse(Annotated[float, Within(0, 1e9)], sim_time, ConfigPath("send") / "sim_time"))
        with self._changed:
            if self._closing or self.error or stamp <= self._last_stamp:
                return
            self.dropped += self._pending is not None
            self._pending, self._last_stamp = _StereoFrame(eyes, stamp, inertial), stamp
            self._changed.notify()

    def close(self, timeout: float = 5.0) -> None:
        """Send the pending frame, and release the port and the serial number."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._worker.join(timeout)
        if self._worker.is_alive():
            self.error = self.error or f"the video encoder has not answered for {timeout:g} s."

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def _free_serial(self) -> int:
        serials = self.library.serials(self.mode.lens)
        for serial in serials:
            if serial not in self.library.open_serials.values():
                return serial
        kind = f"for a ZED 2i with the {self.mode.lens} lens"
        if serials:
            raise ZedError(f"the library's serial numbers {kind} are all in use; it has {len(serials)}.")
        raise ZedError(f"{self.library.path} has no serial number {kind}.")

    def _open(self) -> int:
        parameters = StreamingParameters(
            mode=1,
            imu_cam_q=(1.0, 0.0, 0.0, 0.0),  # Identity: receivers read w first.
            image_width=self.mode.width,
            image_height=self.mode.height,
            codec_type=1,  # H.265
            port=self.port,
            fps=self.fps,
            serial_number=self.serial,
            alpha_channel_included=True,
            input_format=1,  # Named BGR, but it is what Stereolabs' extension sends RGBA bytes as.
            transport_layer_mode=0,  # The network
            bitrate=8000,
            chunk_size=4096,
            gop_size=-1,
        )
        library, code = self.library, self.convention.id_taken
        for number in (number for number in range(_MAX_IDS) if number not in library.open_serials):
            code = library.init_streamer(number, ctypes.byref(parameters))
            if code == self.convention.success:
                return number
            if code != self.convention.id_taken:
                # A failed stream keeps its id until it is closed.
                library.close_streamer(number)
                break
            library.has_other_users = True
        raise ZedError(self.convention.explain("init_streamer", code, self.port))

    def _checked_copy(self, name: str, eye: ArrayLike) -> NDArray[np.uint8]:
        pixels, size = np.array(eye), (self.mode.height, self.mode.width)
        if pixels.dtype != np.uint8 or pixels.shape not in ((*size, 3), (*size, 4)):
            raise InputError(
                f"send: {name} must be uint8 of shape ({size[0]}, {size[1]}, 3 or 4) for {self.mode.resolution}, "
                f"not {pixels.dtype} of shape {pixels.shape}."
            )
        return pixels

    def _encode_loop(self) -> None:
        rgba = np.full((2, self.mode.height, self.mode.width, 4), 255, dtype=np.uint8)
        addresses, failures = [eye.ctypes.data for eye in rgba], 0
        try:
            while not self.error and (frame := self._next_frame()):
                for buffer, eye in zip(rgba, frame.eyes, strict=True):
                    for channel in range(3):  # Several times faster than all three at once.
                        buffer[..., channel] = eye[..., channel]
                code = self.library.stream_rgb(self._id, *addresses, frame.stamp, *frame.inertial)
                failures = 0 if code == FRAME_SENT else failures + (code != FRAME_DROPPED)
                with self._changed:
                    self.sent += code == FRAME_SENT
                    self.dropped += code != FRAME_SENT
                    if failures == _MAX_FAILURES:
                        self.error = self.convention.explain("stream_rgb", code, self.port)
        finally:
            # On this thread, so that a stream is never closed under an encoder that is still busy with it.
            self._release()

    def _next_frame(self) -> _StereoFrame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._pending or self._closing)
            frame, self._pending = self._pending, None
        return frame

    def _release(self) -> None:
        library = self.library
        with library.lock:
            library.close_streamer(self._id)
            del library.open_serials[self._id]
            # It ends every stream in the process.
            if not library.open_serials and not library.has_other_users:
                library.destroy_instance()


def _to_optical_frame(orientation: ArrayLike, acceleration: ArrayLike) -> list[float]:
    """Convert to the SDK's axes, which are right, down and forward for the world as well as for the body."""
    quat = np.array(parse(tuple[float, float, float, float], orientation, ConfigPath("send") / "orientation"))
    force = np.array(parse(tuple[float, float, float], acceleration, ConfigPath("send") / "acceleration"))
    if not (length := math.hypot(*quat)):
        raise InputError("send: orientation must not be zero.")
    return [quat[3] / length, *(quat[:3] / length @ OPTICAL_IN_SENSOR), *(force @ OPTICAL_IN_SENSOR)]
