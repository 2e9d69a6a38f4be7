"""Readers of the twin's packed scene."""

import base64
import io
import json
import zlib

import numpy as np


def scene_of(text):
    return json.loads(text.removeprefix("window.haloclineScene = ").removesuffix(";\n"))


def arrays_of(scene):
    data, found = io.BytesIO(zlib.decompress(base64.b64decode(scene["buffer"]))), []
    for each in scene["arrays"]:
        shape = each["width"], each["columns"], each["rows"]
        planes = np.frombuffer(data.read(np.prod(shape)), np.uint8).reshape(shape).astype(np.int64)
        folded = sum(plane << 8 * number for number, plane in enumerate(planes))
        found.append(np.where(folded % 2, -(folded + 1) // 2, folded // 2).cumsum(axis=1).T * (each["step"] or 1))
    return found
