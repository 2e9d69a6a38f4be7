"""RTX render products, and the viewport."""

from dataclasses import dataclass
from typing import Any

import warp as wp
from pxr import Sdf, Usd, UsdGeom

from halocline._errors import HaloclineError
from halocline_isaac._kit.physics import frame_time
from halocline_isaac._kit.usd import stage

_SETTINGS = {
    # Anti-aliasing at the full size. The default, DLSS, renders at half of it, which leaves steps in the depth.
    "omni:rtx:post:aa:op": (Sdf.ValueTypeNames.Token, "rtxaa"),
    "omni:rtx:post:dof:overrideEnabled": (Sdf.ValueTypeNames.Bool, True),
    "omni:rtx:post:dof:enabled": (Sdf.ValueTypeNames.Bool, False),
}


@dataclass(frozen=True)
class RtxFrame:
    """A frame rendered by RTX. It owns its arrays: the renderer does not write to them again."""

    rgba: Any
    """Tone-mapped sRGB, Warp uint8, shape (height, width, 4)."""
    depth: Any
    """Depth along the camera's axis, in stage units, Warp float32, shape (height, width). Infinite for no hit."""
    time: float
    """Kit's physics clock at the moment that it shows [s]."""


class RenderProduct:
    def __init__(self, camera_path: str, width: int, height: int, device: Any) -> None:
        import omni.replicator.core as replicator

        current = stage()
        if current is None or not UsdGeom.Camera(current.GetPrimAtPath(str(camera_path))):
            raise HaloclineError(f"{camera_path}: there is no camera there to render from.")
        self._size, self._device = (height, width), wp.get_device(device)
        self._last: tuple[int, int] | None = None
        # Without force_new, Replicator hands back anyone's product of this camera and size, and close would destroy it.
        self._product = replicator.create.render_product(str(camera_path), (width, height), force_new=True)
        self._path = self._product.path
        with Usd.EditContext(current, current.GetSessionLayer()):
            prim = current.GetPrimAtPath(self._path)
            for name, (kind, value) in _SETTINGS.items():
                prim.CreateAttribute(name, kind, custom=False).Set(value)
        annotator, where = replicator.AnnotatorRegistry.get_annotator, "cuda" if self._device.is_cuda else "cpu"
        self._clock = annotator("ReferenceTime")
        self._color = annotator("rgb", device=where, do_array_copy=False)
        self._depth = annotator("distance_to_image_plane", device=where, do_array_copy=False)
        for each in (self._clock, self._color, self._depth):
            each.attach([self._path])

    def frame(self) -> RtxFrame | None:
        """The newest frame, or None if it has been returned already. The first few updates give none."""
        if self._product is None:
            return None
        clock = self._clock.get_data() or {}
        stamp = int(clock.get("referenceTimeNumerator", 0)), int(clock.get("referenceTimeDenominator", 0))
        if stamp[1] == 0 or stamp == self._last:
            return None
        if (arrays := self.still()) is None:
            return None
        self._last = stamp
        return RtxFrame(*arrays, frame_time(*stamp))

    def still(self) -> tuple[Any, Any] | None:
        """The `rgba` and `depth` of the newest frame, as a `RtxFrame` has them."""
        rgba = self._copy(self._color, wp.uint8, (*self._size, 4))
        depth = self._copy(self._depth, wp.float32, self._size)
        return None if rgba is None or depth is None else (rgba, depth)

    def _copy(self, annotator: Any, dtype: Any, shape: tuple[int, ...]) -> Any:
        data = annotator.get_data(device=str(self._device))
        if isinstance(data, dict):
            data = data["data"]
        if data is None or not data.size:
            return None
        if isinstance(data, wp.array):
            return wp.clone(data, device=self._device).reshape(shape)
        return wp.array(data.reshape(shape), dtype=dtype, device=self._device)

    def close(self) -> None:
        if self._product is not None:
            product, self._product = self._product, None
            for each in (self._clock, self._color, self._depth):
                each.detach([self._path])
            product.destroy()


def render_still(subframes: int) -> None:
    """Render every product with no time passing. More subframes leave less ghosting from the previous frame."""
    import omni.replicator.core as replicator

    replicator.orchestrator.set_capture_on_play(False)
    replicator.orchestrator.step(rt_subframes=subframes, delta_time=0.0)


def set_viewport_camera(camera_path: str) -> None:
    try:
        from omni.kit.viewport.utility import get_active_viewport
    except ImportError:
        return
    viewport = get_active_viewport()
    if viewport is not None:
        viewport.camera_path = str(camera_path)
