"""Serialisation of the cameras' procedural textures and of users' image textures."""

import io
import math
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from halocline._console.scene.store import Store, as_text
from halocline._mesh.mesh import Texture
from halocline._sensors.render.textures import GRAINS, PATCHES, grain, kept_side, load_texture


class Surfaces:
    """Collects the textures that a scene uses."""

    def __init__(self) -> None:
        self._grains: dict[str, bool] = {PATCHES: False}
        self._textures: dict[Texture, int] = {}

    def grain(self, material: str, fine: bool) -> dict[str, Any]:
        self._grains[material] = fine or self._grains.get(material, False)
        return {"grain": material}

    def texture(self, texture: Texture) -> dict[str, Any]:
        return {"texture": self._textures.setdefault(texture, len(self._textures))}

    def packed(self, store: Store) -> dict[str, Any]:
        grains = {
            name: {
                "texels": store.add(_level(grain(name), 0 if fine else 1).reshape(-1, 4), 4.0),
                "width": GRAINS[name][1],
                "patchiness": GRAINS[name][2],
            }
            for name, fine in self._grains.items()
        }
        # A quarter of the cameras' texture budget, to fit a tablet's memory.
        side = kept_side(4 * len(self._textures))
        textures = [{"jpeg": _jpeg(load_texture(each, side)), "wrap": each.wrap} for each in self._textures]
        return {"grains": grains, "textures": textures}


def _level(pyramid: NDArray[np.uint8], halvings: int) -> NDArray[np.uint8]:
    side = math.isqrt((3 * len(pyramid) + 1) // 4)
    first = sum((side >> level) ** 2 for level in range(halvings))
    side >>= halvings
    return pyramid[first : first + side * side].reshape(side, side, 4)


def _jpeg(pyramid: NDArray[np.uint8]) -> str:
    """Encode as base64 JPEG for the scene's script, since WebGL may not read an image file opened from disk."""
    PIL.Image.fromarray(_level(pyramid, 0)[..., :3]).save(data := io.BytesIO(), "JPEG", quality=88)
    return as_text(data.getvalue())
