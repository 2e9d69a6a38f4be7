"""ctypes bindings for Stereolabs' streamer library, and its return codes. Layouts follow zed-isaac-sim's types_c.h."""

import ctypes
import os
import threading
from ctypes import POINTER, c_bool, c_float, c_int, c_longlong, c_uint16, c_void_p
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from halocline._errors import HaloclineError

Codes = Literal["auto", "old", "new"]
FRAME_SENT, FRAME_DROPPED = 0, -1
_NEW_CODES_VERSION = (5, 5, 0)
_PORT_BUSY = "UDP port {port} is in use. Stop what holds it, or choose another with --zed-port"


@dataclass(frozen=True)
class CodeConvention:
    """The meanings of the return codes. Between SDK 5.4.1 and 5.5, 0 and 1 changed places."""

    name: str
    success: int
    """The code that init_streamer returns on success."""
    id_taken: int
    init_errors: dict[int, str]
    stream_errors: dict[int, str]

    def explain(self, call: str, code: int, port: int) -> str:
        causes = self.init_errors if call == "init_streamer" else self.stream_errors
        cause = causes.get(code, "the library failed with a code that has no documented meaning").format(port=port)
        other = NEW if self is OLD else OLD
        hint = f"; if it means success in this library, use --zed-codes {other.name}"
        ambiguous = call == "init_streamer" and code == other.success
        return f"{cause} ({call} returned {code}, read by the {self.name} codes{hint if ambiguous else ''})."


_STATUS = {
    1: "the library failed, and does not say why",
    2: "the library refused its own serial number",
    3: "every streamer id is in use",
    4: "the library had an internal error",
    5: "port {port} is odd",
    6: _PORT_BUSY,
    7: "no video encoder could be loaded. Streaming needs an NVIDIA GPU with a hardware encoder, and its driver",
    8: "the GPU's video encoder refused H.265 at this size and rate. Try a lower resolution or fewer cameras",
    9: "the stream is not open",
    10: "the library refused its input",
    11: "the GPU's video encoder failed",
}
NEW = CodeConvention("new", success=0, id_taken=3, init_errors=_STATUS, stream_errors=_STATUS)
OLD = CodeConvention(
    "old",
    success=1,
    id_taken=-1,
    init_errors={
        0: "the stream could not be opened: UDP port {port} is in use, or there is no NVIDIA hardware encoder. "
        "--zed-port chooses another port",
        -1: _STATUS[3],
    },
    stream_errors={},
)


def choose_convention(version: tuple[int, ...], codes: Codes) -> CodeConvention:
    return {"old": OLD, "new": NEW, "auto": NEW if version >= _NEW_CODES_VERSION else OLD}[codes]


LIBRARY_VARIABLE = "HALOCLINE_ZED_LIBRARY"
MIN_SDK_VERSION = (5, 4, 1)
_FILE_NAME = "sl_zed64.dll" if os.name == "nt" else "libsl_zed.so"
_FOLDERS = (".", "lib", "bin", "exts/sl.sensor.camera/bin")
"""Where the file is in a folder of its own, in an installed SDK and in a built checkout of zed-isaac-sim."""
_ZED_2I = 3
_LENS_TYPES = {"wide": 0, "narrow": 1}


class ZedError(HaloclineError):
    """The SDK or its streamer library cannot be used."""


class StreamingParameters(ctypes.Structure):
    _fields_ = (
        ("mode", c_int),
        ("imu_cam_q", c_float * 4),
        ("imu_cam_t", c_float * 3),
        ("image_width", c_int),
        ("image_height", c_int),
        ("codec_type", c_int),
        ("port", c_uint16),
        ("fps", c_int),
        ("serial_number", c_int),
        ("alpha_channel_included", c_bool),
        ("input_format", c_int),
        ("verbose", c_bool),
        ("transport_layer_mode", c_int),
        ("bitrate", c_int),
        ("chunk_size", c_uint16),
        ("gop_size", c_int),
        ("gpu_input", c_bool),
        ("stream_depth", c_bool),
        ("depth_width", c_int),
        ("depth_height", c_int),
        ("depth_bitrate", c_int),
        # Releases have grown it from 72 to 80 to 100 bytes, always at the end. A longer one finds zeros here.
        ("reserved", c_int * 39),
    )


class _CameraInfo(ctypes.Structure):
    _fields_ = (("serial_number", c_int), ("model", c_int), ("lens_type", c_int))


class ZedLibrary:
    """The loaded library. One for each file, since streamer ids and serial numbers are shared by the whole process."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._handle = ctypes.CDLL(str(path))
        except OSError as error:
            cause = str(error).removeprefix(f"{path}: ")
            raise ZedError(f"{path} cannot be loaded: {cause}.") from None
        self.version = self._read_version()
        if self.version < MIN_SDK_VERSION:
            raise ZedError(
                f"{path} is from ZED SDK {dotted(self.version)}, which cannot simulate a ZED 2i. "
                f"That needs {dotted(MIN_SDK_VERSION)} or later."
            )
        self.init_streamer = self._bind("init_streamer", c_int, c_int, POINTER(StreamingParameters))
        self.stream_rgb = self._bind("stream_rgb", c_int, c_int, c_void_p, c_void_p, c_longlong, *[c_float] * 7)
        self.close_streamer = self._bind("close_streamer", None, c_int)
        self.destroy_instance = self._bind("destroy_instance", None)
        self._is_valid = self._bind("is_sn_valid", c_bool, c_int)
        self._cameras = self._bind("get_virtual_camera_info", POINTER(_CameraInfo), POINTER(c_int))
        self.lock = threading.Lock()
        """Held while a stream opens or closes."""
        self.open_serials: dict[int, int] = {}
        """The serial numbers of our open streams, by streamer id."""
        self.has_other_users = False
        """Whether something else in the process, such as Stereolabs' own extension, was found to hold an id."""

    def serials(self, lens: str) -> list[int]:
        """The ZED 2i serials that the library can emulate. A receiver derives its calibration from the serial."""
        count = c_int()
        cameras = self._cameras(ctypes.byref(count))
        return [
            each.serial_number
            for each in (cameras[: count.value] if cameras else [])
            if (each.model, each.lens_type) == (_ZED_2I, _LENS_TYPES[lens]) and self._is_valid(each.serial_number)
        ]

    def _read_version(self) -> tuple[int, ...]:
        parts = [c_int() for _ in range(3)]
        read = self._bind("getZEDSDKRuntimeVersion_C", c_int, *[POINTER(c_int)] * 3)
        if code := read(*map(ctypes.byref, parts)):
            raise ZedError(f"{self.path} does not tell its version (getZEDSDKRuntimeVersion_C returned {code}).")
        return tuple(part.value for part in parts)

    def _bind(self, name: str, result: Any, *arguments: Any) -> Any:
        try:
            function = self._handle[name]
        except AttributeError:
            raise ZedError(f"{self.path} has no {name}, so it is not a streamer library that can be used.") from None
        function.restype, function.argtypes = result, arguments
        return function


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def load_library(given: str | os.PathLike[str] | None = None) -> ZedLibrary:
    """Load from a file or a folder; by default the one that the environment names, or else the installed SDK."""
    installed = os.environ.get("ZED_SDK_ROOT_DIR", "C:/Program Files (x86)/ZED SDK") if os.name == "nt" else None
    location = Path(given or os.environ.get(LIBRARY_VARIABLE) or installed or "/usr/local/zed")
    for path in (location, *(location / folder / _FILE_NAME for folder in _FOLDERS)):
        if os.path.isfile(path):  # noqa: PTH113, since Path.is_file raises on a name that is too long
            # By its absolute path, or the linker may pick the library of another SDK.
            return _load(path.resolve())
    raise ZedError(
        f"there is no streamer library ({_FILE_NAME}) at {location}. Install the ZED SDK or build Stereolabs' "
        f"zed-isaac-sim, and name the file or its folder with --zed-library or {LIBRARY_VARIABLE}."
    )


_load = cache(ZedLibrary)
