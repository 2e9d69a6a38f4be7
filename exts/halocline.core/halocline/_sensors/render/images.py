"""Users' texture files."""

import io
import logging
import warnings
import zipfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from halocline._geometry.mesh import GREY, Texture
from halocline._resources import optional
from halocline._sensors.render.atlas import pyramid
from halocline._sensors.render.develop import LINEAR

MAX_SIDE = 16384
MAX_BYTES = 500_000_000
_FORMATS = ("PNG", "JPEG", "BMP", "TGA", "TIFF", "WEBP")
_LOG = logging.getLogger("halocline")


def kept_side(textures: int) -> int:
    """The most texels a side that each of this many may keep, so that together they stay under 400 MB."""
    return min(1 << max(int(np.log2(8192 / np.sqrt(max(textures, 1)))), 0), 4096)


def load_texture(texture: Texture, most: int) -> NDArray[np.uint8]:
    """A squared `pyramid` of linear albedo, bottom row first. A file that cannot be used is grey, with a warning."""
    try:
        values = _decode(read_image(texture.path), most, texture.srgb)[::-1]
    except Exception as error:  # Each of Pillow's readers fails in its own way on a damaged file.
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())[:120] or type(error).__name__
        _LOG.warning("%s: this texture cannot be read, so it is drawn grey: %s.", texture.path, cause.rstrip("."))
        return pyramid(np.full((1, 1, 4), GREY[0], dtype=np.float32), squared=True)
    tables = np.array([LINEAR if texture.srgb and band < 3 else np.arange(256) / 255 for band in range(4)])
    tables = (tables * np.array(texture.scale)[:, None] + np.array(texture.bias)[:, None]).astype(np.float32)
    bands = range(4) if texture.channels == "rgb" else ["rgba".index(texture.channels)] * 4
    return pyramid(np.stack([tables[band][values[..., band]] for band in bands], axis=-1), squared=True)


def read_image(path: str) -> bytes:
    # USD names a file in a package as package.usdz[file].
    package, _, member = path[:-1].partition(".usdz[") if path.endswith("]") else (path, "", "")
    if member:
        with zipfile.ZipFile(f"{package}.usdz") as archive:
            # USD stores names in UTF-8 without saying so, and zipfile then takes them for DOS text.
            name = member if member in archive.namelist() else member.encode().decode("cp437")
            with archive.open(name) as file:
                data = file.read(MAX_BYTES + 1)
    elif Path(path).is_file():
        with Path(path).open("rb") as plain:
            data = plain.read(min(Path(path).stat().st_size, MAX_BYTES + 1))
    else:
        raise ValueError("there is no such file")
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES // 1_000_000} MB")
    return data


def _decode(data: bytes, most: int, srgb: bool) -> NDArray[np.uint8]:
    # Imported only now, since the core must load where there is no Pillow.
    pillow = optional("PIL.Image", "all")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            image = pillow.open(io.BytesIO(data), formats=_FORMATS)
        except pillow.UnidentifiedImageError:
            raise ValueError(f"it is none of {', '.join(_FORMATS)}") from None
        if max(image.size) > MAX_SIDE:
            raise ValueError(f"it is over {MAX_SIDE:,} pixels a side")
        if image.mode.startswith("I"):
            image = pillow.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        elif image.mode == "F":
            linear = np.clip(np.nan_to_num(np.asarray(image)), 0.0, 1.0)
            levels = np.interp(linear, LINEAR, np.arange(256)) if srgb else 255 * linear
            image = pillow.fromarray(np.rint(levels).astype(np.uint8))
        # Small images grow by whole pixels, so that a chart or a marker keeps its edges.
        side = min(1 << (2 * max(image.size) - 1).bit_length() - (max(image.size) >= 256), most)
        how = pillow.Resampling.BOX if max(image.size) < 256 else pillow.Resampling.HAMMING
        return np.stack([band.resize((side, side), how) for band in image.convert("RGBA").split()], axis=-1)
