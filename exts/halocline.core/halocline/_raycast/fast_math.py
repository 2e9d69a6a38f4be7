"""Fast min, max and clamp for hot loops. Warp's own handle NaN, which costs a CPU several instructions each."""

import warp as wp


@wp.func
def least(a: float, b: float) -> float:
    return wp.where(a < b, a, b)


@wp.func
def most(a: float, b: float) -> float:
    return wp.where(a > b, a, b)


@wp.func
def within(x: float, low: float, high: float) -> float:
    return least(most(x, low), high)


@wp.func
def slab_span(near: wp.vec3, far: wp.vec3, limit: float) -> wp.vec2:
    """Ray-box slab test: entry and exit distances, from those to each pair of faces. It misses if it exits first."""
    enter = most(most(least(near[0], far[0]), least(near[1], far[1])), most(least(near[2], far[2]), 0.0))
    leave = least(least(most(near[0], far[0]), most(near[1], far[1])), least(most(near[2], far[2]), limit))
    return wp.vec2(enter, leave)
