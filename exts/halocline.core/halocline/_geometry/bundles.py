"""Rays from one point that go much the same way, cast together on a CPU. A GPU casts them singly."""

from typing import Any

import warp as wp

from halocline._device import let_natives_return
from halocline._geometry.forest import Found, as_hit, native, walk
from halocline._geometry.queries import Scene, View, cast_fixed, or_a_body
from halocline._geometry.terrain import Hit

BUNDLE = 32
Bundle: Any = wp.types.matrix(shape=(BUNDLE, 4), dtype=wp.float32)
"""For each ray, its unit direction and its limit."""
Finds: Any = wp.types.matrix(shape=(BUNDLE, 6), dtype=wp.float64)
"""A `Found` for each ray."""
let_natives_return(Finds=Finds)


def bundle_size(device: Any) -> int:
    """How many rays a thread should take."""
    return BUNDLE if device.is_cpu else 1


@wp.func
def strand(direction: wp.vec3, limit: float) -> wp.vec4:
    return wp.vec4(direction[0], direction[1], direction[2], limit)


@wp.func_native(f"""
wp::mat_t<{BUNDLE}, 6, double> found;
#if !defined(__CUDA_ARCH__)
const auto& forest = scene.forest;
if (count > 1) {{
{walk(BUNDLE)}
{native("bundle.h")}
}}
#endif
return found;
""")
def through_together(scene: Scene, origin: wp.vec3, bundle: Bundle, count: int) -> Finds:
    """For each of the first `count` rays, the first solid but for bodies. It leaves a lone ray."""


@wp.func
def met_by(view: View, env: int, origin: wp.vec3, ray: wp.vec4, found: Found, count: int) -> Hit:
    """The first thing along one of the `count` rays of a bundle, from what `through_together` found for it."""
    direction = wp.vec3(ray[0], ray[1], ray[2])
    hit = as_hit(found)
    if count == 1:
        hit = cast_fixed(view.scene, origin, direction, ray[3])
    return or_a_body(view, env, origin, direction, hit)
