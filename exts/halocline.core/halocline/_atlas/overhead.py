"""What is seen straight down: the cameras' own surfaces, along parallel rays."""

from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._atlas.site import corners_of
from halocline._device import get_device, launch_on_all_cores
from halocline._frames import Array
from halocline._geometry.queries import View, cast_fixed
from halocline._geometry.scene import NO_BODIES, RayScene
from halocline._geometry.solids import Solid, origin_near
from halocline._sensors.render.film import Ray, Seen
from halocline._sensors.render.surfaces import Surfaces, grain_at, pack_surfaces, surface_at

wp.set_module_options({"enable_backward": False})


@wp.struct
class Top:
    z: float
    """NaN where there is nothing."""
    albedo: wp.vec3
    normal: wp.vec3
    lifted: wp.vec3
    """Where a ray to the sun starts, from the scene's origin."""


@wp.kernel
def look_down(
    first: int,
    view: View,
    surfaces: Surfaces,
    width: float,
    origins: wp.array(dtype=wp.vec3),
    tops: wp.array(dtype=Top),
) -> None:
    index = first + wp.tid()
    ray = Ray()
    ray.origin = origins[index]
    ray.direction = wp.vec3(0.0, 0.0, -1.0)
    ray.width = width
    hit = cast_fixed(view.scene, ray.origin, ray.direction, 1.0e9)
    top = Top()
    top.z = wp.nan
    if hit.solid >= 0:
        seen = Seen()
        seen.distance = hit.distance
        seen.solid = hit.solid
        seen.face = hit.face
        surface = surface_at(view, surfaces, ray, seen)
        top.z = ray.origin[2] - hit.distance
        top.albedo = surface.albedo
        top.normal = surface.normal
        top.lifted = surface.lifted
        if surface.axis >= 0:
            material = view.scene.solids[hit.solid].material
            top.albedo = wp.cw_mul(top.albedo, grain_at(surfaces, material, surface.place, width, wp.vec2()))
    tops[index] = top


class Overhead:
    def __init__(self, solids: list[Solid]) -> None:
        corners = corners_of(solids)
        self._scene = RayScene(solids, {}, origin_near(corners), get_device("cpu"))
        self._ceiling = corners[:, 2].max(initial=0.0) + 1.0
        self._inputs = [self._scene.view(NO_BODIES), pack_surfaces(self._scene)]

    def tops(self, points: Array, width: float) -> NDArray[Any]:
        """A `Top` for each world x and y, with its colour averaged over `width`."""
        device = self._scene.device
        starts = np.insert(points - self._scene.origin[:2], 2, self._ceiling, axis=1).astype(np.float32)
        origins, tops = wp.array(starts, dtype=wp.vec3, device=device), wp.empty(len(starts), Top, device=device)
        launch_on_all_cores(look_down, len(starts), [*self._inputs, width, origins, tops], device)
        return tops.numpy()

    def sunlit(self, tops: NDArray[Any], directions: NDArray[Any]) -> NDArray[np.bool_]:
        origins = (tops["lifted"] + self._scene.origin)[None]
        return np.isinf(self._scene.cast(NO_BODIES, origins, directions[None], np.inf)[0])
