"""Image and video writers, and a depth colour map."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from halocline._resources import import_optional

Pixels = NDArray[np.uint8]
_BT_601 = 6
"""FFmpeg's number for the matrix that it converts RGB with."""
_NEAR, _FAR = 0.3, 30.0
_DEPTH_COLORS = np.array([(255, 250, 200), (250, 170, 50), (210, 70, 80), (110, 40, 130), (20, 20, 70)])


@contextmanager
def image_writer(path: Path) -> Iterator[Callable[[Pixels], None]]:
    yield lambda image: PIL.Image.fromarray(image).save(path, quality=92)


@contextmanager
def video_writer(path: Path, rate_hz: float) -> Iterator[Callable[[Pixels], None]]:
    """Write H.264 in MP4, which browsers and phones play."""
    av = import_optional("av", "video")
    with av.open(str(path), "w", format="mp4", options={"movflags": "faststart"}) as file:
        rate = Fraction(max(rate_hz, 0.001)).limit_denominator(1001)
        stream = file.add_stream("libx264", rate, options={"crf": "19", "preset": "veryfast"})
        stream.pix_fmt, stream.codec_context.colorspace = "yuv420p", _BT_601
        count = 0

        def add(image: Pixels) -> None:
            nonlocal count
            # 4:2:0 chroma subsampling needs even dimensions.
            even = np.pad(image, [(0, image.shape[0] % 2), (0, image.shape[1] % 2), (0, 0)], "edge")
            if not count:
                stream.height, stream.width = even.shape[:2]
            file.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
            count += 1

        yield add
        if count:
            file.mux(stream.encode())


def colorize_depth(depth: NDArray[np.floating]) -> Pixels:
    """Colour a depth image on a fixed logarithmic scale, so that a video does not flicker."""
    level, stops = np.log(np.maximum(depth, _NEAR)), np.log(np.geomspace(_NEAR, _FAR, len(_DEPTH_COLORS)))
    colors = np.stack([np.interp(level, stops, channel) for channel in _DEPTH_COLORS.T], axis=-1)
    return (colors * np.isfinite(level)[..., None]).astype(np.uint8)
