"""Fast min, max and clamp for hot loops. Warp's own handle NaN, which costs a CPU several instructions each."""

import warp as wp


@wp.func
def fast_min(a: float, b: float) -> float:
    return wp.where(a < b, a, b)


@wp.func
def fast_max(a: float, b: float) -> float:
    return wp.where(a > b, a, b)


@wp.func
def fast_clamp(x: float, low: float, high: float) -> float:
    return fast_min(fast_max(x, low), high)


@wp.func
def slab_span(near: wp.vec3, far: wp.vec3, limit: float) -> wp.vec2:
    """Ray-box slab test: entry and exit distances, from those to each pair of faces. It misses if it exits first."""
    enter = fast_max(
        fast_max(fast_min(near[0], far[0]), fast_min(near[1], far[1])), fast_max(fast_min(near[2], far[2]), 0.0)
    )
    leave = fast_min(
        fast_min(fast_max(near[0], far[0]), fast_max(near[1], far[1])), fast_min(fast_max(near[2], far[2]), limit)
    )
    return wp.vec2(enter, leave)
