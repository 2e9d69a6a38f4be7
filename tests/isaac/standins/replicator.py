"""omni.replicator.core's render products. Their pixels come from `Kit.pixels`."""

from collections import deque
from dataclasses import dataclass

import numpy as np
import warp as wp
from pxr import Gf, Usd, UsdGeom

LAG = 2
"""Updates between the state that a frame shows and its arrival."""


@dataclass(frozen=True)
class Shot:
    """What a frame is to show."""

    camera_path: str
    width: int
    height: int
    camera: Gf.Camera
    """The lens, and in `transform` the pose, as they were then. It looks along -z with +y up."""
    time: float
    """Kit's physics clock then [s]."""
    frame: int


def grey_wall(shot):
    rgba = np.full((shot.height, shot.width, 4), (180, 180, 180, 255), np.uint8)
    return rgba, np.full((shot.height, shot.width), 3.0, np.float32)


class HydraTexture:
    def __init__(self, replicator, camera, resolution, path):
        self._replicator, self._camera, self._resolution, self.path = replicator, camera, resolution, path
        self._shots, self._drawn = deque(maxlen=LAG + 1), None
        width, height = resolution
        self._buffers = np.zeros((height, width, 4), np.uint8), np.zeros((height, width), np.float32)

    def destroy(self):
        if self._replicator.products.pop(self.path, None):
            stage = self._replicator.kit.stage
            with Usd.EditContext(stage, stage.GetSessionLayer()):
                stage.RemovePrim(self.path)

    def _shot(self):
        return self._shots[0] if len(self._shots) > LAG else None

    def _draw(self):
        if self._drawn is not self._shot():
            self._drawn = self._shot()
            for buffer, pixels in zip(self._buffers, self._replicator.kit.pixels(self._drawn), strict=True):
                buffer[...] = pixels
        return self._buffers


class Annotator:
    def __init__(self, replicator, name, device, do_array_copy):
        self._replicator, self._name, self._device, self._copies = replicator, name, device, do_array_copy
        self._path = None

    def attach(self, render_products):
        (path,) = render_products if isinstance(render_products, list) else [render_products]
        if path not in self._replicator.products:
            raise ValueError(f"there is no render product at {path}")
        self._path = path
        self._replicator.attached.append(self)

    def detach(self, render_products=None):
        assert render_products in (None, [self._path])
        self._replicator.attached.remove(self)
        self._path = None

    def get_data(self, device=None):
        if self._path not in self._replicator.products:
            raise RuntimeError(f"annotator {self._name} is not attached to any render product")
        product = self._replicator.products[self._path]
        shot = product._shot()
        if self._name == "ReferenceTime":
            # The application's clock, which is not that of physics.
            moment = (shot.frame * 500_000, 30_000_000) if shot else (0, 0)
            return dict(zip(("referenceTimeNumerator", "referenceTimeDenominator"), moment, strict=True))
        if shot is None:
            return np.zeros(0, np.uint8) if product._shots else None
        data = product._draw()[self._name != "rgb"]
        data, device = data.copy() if self._copies else data, device or self._device or "cpu"
        return data if device == "cpu" else wp.array(data, device=device)


class Replicator:
    def __init__(self, kit):
        self.kit, self.products, self.attached, self._made = kit, {}, [], 0

    def render_product(self, camera, resolution, force_new=False, name=None):
        stage = self.kit.stage
        if not isinstance(camera, str) or not UsdGeom.Camera(stage.GetPrimAtPath(camera)):
            raise ValueError(f"there is no camera at {camera!r}")
        for product in () if force_new else self.products.values():
            if (product._camera, product._resolution) == (camera, tuple(resolution)):
                return product
        self._made += 1
        path = f"/Render/OmniverseKit/HydraTextures/{name or 'Replicator'}_{self._made:02}"
        with Usd.EditContext(stage, stage.GetSessionLayer()):
            stage.DefinePrim(path, "RenderProduct").CreateRelationship("camera").SetTargets([camera])
        self.products[path] = HydraTexture(self, camera, tuple(resolution), path)
        return self.products[path]

    def get_annotator(self, name, init_params=None, render_product_idxs=None, device=None, do_array_copy=True):
        if name not in ("rgb", "distance_to_image_plane", "ReferenceTime") or device not in (None, "cpu", "cuda"):
            raise ValueError(f"there is no annotator {name} on {device}")
        return Annotator(self, name, device, do_array_copy)

    def render(self):
        for product in self.products.values():
            if camera := UsdGeom.Camera(self.kit.stage.GetPrimAtPath(product._camera)):
                lens, time = camera.GetCamera(Usd.TimeCode.Default()), self.kit.physics.time
                product._shots.append(Shot(product._camera, *product._resolution, lens, time, self.kit.frame))

    def capture_on_play(self, value):
        assert isinstance(value, bool)

    def step(self, rt_subframes=-1, pause_timeline=True, delta_time=None):
        """It returns once the annotators hold the stage as it is now."""
        assert delta_time == 0.0, "any other step would move the timeline"
        self.kit.update(LAG + max(rt_subframes, 1))

    def forget_products(self):
        self.products.clear()
