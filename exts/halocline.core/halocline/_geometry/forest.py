"""Rays on triangle meshes, through trees with four boxes at each fork and four triangles at each leaf.

Each set of four is tested at once, in a form that a CPU does in SIMD.
"""

from typing import Any

import warp as wp

from halocline._geometry.extremes import least, most
from halocline._geometry.terrain import Hit, no_hit, nonzero

DEEPEST = 21
Stack: Any = wp.types.vector(length=3 * DEEPEST + 1, dtype=wp.int32)
_NONE = -(2**31) + 1
NOWHERE = 1.0e15


@wp.struct
class Four:
    """Four vectors."""

    x: wp.vec4
    y: wp.vec4
    z: wp.vec4


@wp.struct
class Leaf:
    a: Four
    b: Four
    c: Four
    faces: wp.vec4i


@wp.struct
class Forks:
    planes: wp.array(dtype=wp.vec4)
    """Six for each fork: its boxes' low x, high x, low y, high y, low z and high z."""
    children: wp.array(dtype=wp.vec4i)
    """For each fork: other forks or, counting down from -1, leaves."""


@wp.struct
class Forest:
    """The trees of every mesh in a scene, end to end."""

    forks: Forks
    leaves: wp.array(dtype=Leaf)


@wp.struct
class Passage:
    """Of a ray through the four boxes of a fork."""

    enter: wp.vec4
    room: wp.vec4
    """Negative where it misses."""


def empty_forks(count: int, device: Any) -> Any:
    forks = Forks()
    forks.planes, forks.children = wp.empty(6 * count, wp.vec4, device=device), wp.empty(count, wp.vec4i, device=device)
    return forks


@wp.func
def put_box(forks: Forks, place: int, low: wp.vec3, high: wp.vec3, child: int) -> None:
    """Places count through the forks, four to each. Filling a fork's first empties its others."""
    fork = place >> 2
    lane = place & 3
    for axis in range(3):
        lows = wp.where(lane == 0, wp.vec4(NOWHERE), forks.planes[6 * fork + 2 * axis])
        highs = wp.where(lane == 0, wp.vec4(-NOWHERE), forks.planes[6 * fork + 2 * axis + 1])
        lows[lane] = low[axis]
        highs[lane] = high[axis]
        forks.planes[6 * fork + 2 * axis] = lows
        forks.planes[6 * fork + 2 * axis + 1] = highs
    children = forks.children[fork]
    children[lane] = child
    forks.children[fork] = children


@wp.func
def reciprocal(direction: wp.vec3) -> wp.vec3:
    return wp.vec3(1.0 / nonzero(direction[0]), 1.0 / nonzero(direction[1]), 1.0 / nonzero(direction[2]))


@wp.func
def least_of(a: wp.vec4, b: wp.vec4) -> wp.vec4:
    return wp.vec4(least(a[0], b[0]), least(a[1], b[1]), least(a[2], b[2]), least(a[3], b[3]))


@wp.func
def most_of(a: wp.vec4, b: wp.vec4) -> wp.vec4:
    return wp.vec4(most(a[0], b[0]), most(a[1], b[1]), most(a[2], b[2]), most(a[3], b[3]))


@wp.func
def pass_through(forks: Forks, fork: int, origin: wp.vec3, inverse: wp.vec3, limit: float) -> Passage:
    west = wp.where(inverse[0] < 0.0, 1, 0)
    south = wp.where(inverse[1] < 0.0, 3, 2)
    down = wp.where(inverse[2] < 0.0, 5, 4)
    at = 6 * fork
    passage = Passage()
    passage.enter = most_of(
        most_of(
            (forks.planes[at + west] - wp.vec4(origin[0])) * inverse[0],
            (forks.planes[at + south] - wp.vec4(origin[1])) * inverse[1],
        ),
        most_of((forks.planes[at + down] - wp.vec4(origin[2])) * inverse[2], wp.vec4()),
    )
    leave = least_of(
        least_of(
            (forks.planes[at + 1 - west] - wp.vec4(origin[0])) * inverse[0],
            (forks.planes[at + 5 - south] - wp.vec4(origin[1])) * inverse[1],
        ),
        least_of((forks.planes[at + 9 - down] - wp.vec4(origin[2])) * inverse[2], wp.vec4(limit)),
    )
    passage.room = leave * 1.000001 - passage.enter
    return passage


@wp.func
def seen_along(points: Four, origin: wp.vec3, frame: wp.mat33) -> Four:
    x = points.x - wp.vec4(origin[0])
    y = points.y - wp.vec4(origin[1])
    z = points.z - wp.vec4(origin[2])
    seen = Four()
    seen.x = x * frame[0, 0] + y * frame[0, 1] + z * frame[0, 2]
    seen.y = x * frame[1, 0] + y * frame[1, 1] + z * frame[1, 2]
    seen.z = x * frame[2, 0] + y * frame[2, 1] + z * frame[2, 2]
    return seen


@wp.func
def swept(a: Four, b: Four) -> wp.vec4:
    """Four times the area between an edge and the ray. Reversing the edge negates it exactly, so no ray slips by."""
    return wp.cw_mul(a.x + b.x, b.y - a.y) - wp.cw_mul(a.y + b.y, b.x - a.x)


@wp.func
def frame_along(direction: wp.vec3) -> wp.mat33:
    """Turns a ray onto the z axis, with z counted in lengths of the direction."""
    across = wp.vec3(-direction[1], direction[0], 0.0)
    if wp.abs(direction[2]) > wp.abs(direction[0]):
        across = wp.vec3(0.0, -direction[2], direction[1])
    return wp.matrix_from_rows(across, wp.cross(direction, across), direction / wp.length_sq(direction))


@wp.func
def cast_tree(forest: Forest, root: int, origin: wp.vec3, direction: wp.vec3, limit: float, first: bool) -> Hit:
    """The `first` triangle along a ray, or else any. The normal is of any length, and on either side."""
    inverse = reciprocal(direction)
    frame = frame_along(direction)
    stack = Stack()
    waiting = int(0)
    nearest = limit
    found = int(-1)
    node = root
    while True:
        ahead = int(_NONE)
        if node >= 0:
            passage = pass_through(forest.forks, node, origin, inverse, nearest)
            enter = passage.enter
            room = passage.room
            children = forest.forks.children[node]
            soonest = float(wp.inf)
            for lane in range(4):
                if room[lane] >= 0.0:
                    sooner = enter[lane] < soonest
                    later = wp.where(sooner, ahead, children[lane])
                    ahead = wp.where(sooner, children[lane], ahead)
                    soonest = least(enter[lane], soonest)
                    stack[waiting] = later
                    waiting += wp.where(later == _NONE, 0, 1)
        else:
            leaf = forest.leaves[-1 - node]
            a = seen_along(leaf.a, origin, frame)
            b = seen_along(leaf.b, origin, frame)
            c = seen_along(leaf.c, origin, frame)
            u = swept(b, c)
            v = swept(c, a)
            w = swept(a, b)
            inside = most_of(least_of(least_of(u, v), w), -most_of(most_of(u, v), w))
            t = wp.cw_div(wp.cw_mul(u, a.z) + wp.cw_mul(v, b.z) + wp.cw_mul(w, c.z), u + v + w)
            for lane in range(4):
                if inside[lane] >= 0.0 and t[lane] >= 0.0 and t[lane] < nearest:
                    nearest = t[lane]
                    found = 4 * (-1 - node) + lane
            if found >= 0 and not first:
                break
        if ahead == _NONE:
            if waiting == 0:
                break
            waiting -= 1
            ahead = stack[waiting]
        node = ahead

    hit = no_hit(nearest)
    if found >= 0:
        met = forest.leaves[found >> 2]
        own = found & 3
        corner = wp.vec3(met.a.x[own], met.a.y[own], met.a.z[own])
        second = wp.vec3(met.b.x[own], met.b.y[own], met.b.z[own])
        hit.normal = wp.cross(second - corner, wp.vec3(met.c.x[own], met.c.y[own], met.c.z[own]) - corner)
        hit.face = met.faces[own]
        hit.solid = 0
    return hit
