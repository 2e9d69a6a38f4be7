"""One page that stands alone, with both views and markers to click."""

import base64
import io
import json
import warnings
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageOps

from halocline import __version__
from halocline._atlas.pins import BADGE
from halocline._atlas.sheet import VIEWS, Sheet
from halocline._atlas.site import Site
from halocline._errors import InputError
from halocline._sensors.render.images import read_image
from halocline._spec.documents import FORMAT_VERSION
from halocline._spec.observations import PIN_COLORS

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF")
_LARGEST_PHOTO, _ALL_PHOTOS = 1200, 12_000
"""The side of one photo, and of the square that all of them would fill [px]."""


def illustrated(site: Site) -> tuple[dict[str, list[dict[str, Any]]], list[bytes]]:
    """The observations, each with its pin's colour and the numbers of its photos; and those photos as JPEGs."""
    observed = site.observations()
    things = [*observed["markers"], *observed["transects"]]
    paths = {path: number for number, path in enumerate(dict.fromkeys(p for each in things for p in each["photos"]))}
    side = int(min(_LARGEST_PHOTO, _ALL_PHOTOS / np.sqrt(len(paths) or 1)))
    for each in things:
        each |= {"photos": [paths[path] for path in each["photos"]], "color": PIN_COLORS[each["rating"]]}
    return observed, [_shrunk(path, side) for path in paths]


def web_page(sheet: Sheet, first_view: str) -> bytes:
    observed, jpegs = illustrated(sheet.site)
    photos = [_address(each) for each in jpegs]
    pictures = {view: sheet.draw(view, ".jpg", listing=False) for view in VIEWS}
    inches = pictures[first_view].width / sheet.dpi
    for index in sheet.shown:
        places = [place for place in (sheet.spots[index], sheet.badges[index]) if np.isfinite(place).all()]
        observed["markers"][index]["targets"] = (100 * np.array(places) / inches).round(3).tolist()
    data: dict[str, Any] = {"version": FORMAT_VERSION, "title": sheet.title, "view": first_view, **observed}
    data |= {"views": {view: _address(each.data) for view, each in pictures.items()}, "photos": photos}
    template = Template(Path(__file__).with_name("webpage.html").read_text(encoding="utf-8"))
    # With no "<" in it, nothing that a user wrote can end the element that holds the data.
    text = json.dumps(data).replace("<", "\\u003c")
    return template.substitute(data=text, release=__version__, badge=f"{200 * BADGE / inches:.3f}").encode()


def _address(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def _shrunk(path: str, side: int) -> bytes:
    """Upright, and without the camera's notes of where it was."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            photo = PIL.Image.open(io.BytesIO(read_image(path)), formats=_FORMATS)
            photo.draft("RGB", (side, side))
            upright = PIL.ImageOps.exif_transpose(photo)
            if upright.mode.startswith("I"):
                upright = PIL.Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            upright = upright.convert("RGB")
            upright.thumbnail((side, side))
    except PIL.UnidentifiedImageError:
        raise InputError(f"{path}: this photo cannot be read: it is none of {', '.join(_FORMATS)}.") from None
    except Exception as error:  # A damaged file can fail in any way.
        raise InputError(f"{path}: this photo cannot be read: {str(error)[:120].rstrip('.')}.") from None
    upright.save(data := io.BytesIO(), "JPEG", quality=82)
    return data.getvalue()
