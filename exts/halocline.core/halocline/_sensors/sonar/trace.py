"""Casts each slice's rays in order of elevation, and spreads their echoes over its range bins.

Two neighbouring rays on one smooth surface share out the sound between them over all the ranges between them. Where
they are not, more rays find the edge. One thread owns a slice, so nothing is written twice at once.
"""

import warp as wp

from halocline._geometry.extremes import least, most, within
from halocline._geometry.queries import Branch, Scene, View, distance_to, everything
from halocline._geometry.tree import Node
from halocline._sensors.sonar.echo import SURFACE, Echo, Medium, listen
from halocline._sensors.sonar.pattern import HALVINGS

wp.set_module_options({"enable_backward": False})

SHORTLIST = 24
GAP = 1 << HALVINGS
_EXTRA_RAYS = 4
"""For each of its own rays, a slice may cast this many more to find edges."""
_BEND = 0.25
"""A surface is smooth if it leaves its tangent by less than this share of the distance between two rays."""
_LONGEST_STEP = 0.15
"""As a share of the range."""
_STEEPEST_SKEW = 8.0
_FAINT = 0.004
"""Where the beam's response is below this, edges are found less exactly."""


@wp.struct
class Slice:
    """In the sensor's frame."""

    axis: wp.vec3
    up: wp.vec3
    beam: int
    """The one whose axis it is, or -1."""


@wp.struct
class Elevation:
    angle: float
    cosine: float
    sine: float
    response: float
    """Of the beam, in power."""


@wp.struct
class Ray:
    place: int
    """Among the elevations."""
    angle: float
    response: float
    direct: Echo
    ghost: Echo


@wp.struct
class Sweep:
    """A row is one slice in one environment."""

    slices: wp.array(dtype=Slice)
    elevations: wp.array(dtype=Elevation)
    beams: int
    rays: int
    bins: int
    bins_per_metre: float
    step: float
    """From one slice to the next [rad]."""
    shortlists: wp.array(dtype=Node)
    """For each row, room for the SHORTLIST solids that it cuts."""
    waiting: wp.array2d(dtype=Ray)
    """For each row, the rays that are cast but not yet reached."""
    power: wp.array2d(dtype=float)
    """By row and bin, for each radian of bearing."""
    labels: wp.array2d(dtype=int)
    """By beam, over all environments, and bin."""
    hits: wp.array2d(dtype=wp.vec3)
    """By beam and ray."""


@wp.func
def solids_cut(
    scene: Scene, sweep: Sweep, row: int, origin: wp.vec3, axis: wp.vec3, side: wp.vec3, reach: float
) -> Branch:
    first = row * SHORTLIST
    count = int(0)
    index = int(0)
    while index < scene.nodes:
        node = scene.tree[index]
        middle = node.low + node.high - 2.0 * origin
        size = node.high - node.low
        cut = (
            wp.abs(wp.dot(middle, side)) <= wp.dot(size, wp.abs(side))
            and wp.dot(middle, axis) + wp.dot(size, wp.abs(axis)) >= 0.0
            and distance_to(node, origin) <= reach
        )
        index = wp.where(cut, index + 1, node.skip)
        if cut and node.solid >= 0:
            if count == SHORTLIST:
                return everything(scene)
            node.skip = first + count + 1
            sweep.shortlists[first + count] = node
            count += 1
    among = everything(scene)
    among.nodes = sweep.shortlists
    among.first = first
    among.end = first + count
    return among


@wp.func
def follows(slope: float, chord: float) -> bool:
    return (chord - slope) * (chord - slope) < _BEND * _BEND * (1.0 + slope * slope)


@wp.func
def joined(a: Echo, b: Echo, angle: float) -> bool:
    """Whether two echoes, `angle` apart, come from one smooth stretch of surface, or are both missing."""
    if a.label != b.label or a.material != b.material:
        return False
    if a.label == 0:
        return True
    if wp.abs(a.range - b.range) > _LONGEST_STEP * least(a.range, b.range):
        return False
    if a.material == SURFACE:
        return True
    cosine = 1.0 - 0.5 * angle * angle
    return follows(a.slope, (cosine - a.range / b.range) / angle) and follows(
        b.slope, (b.range / a.range - cosine) / angle
    )


@wp.func
def footprint(echo: Echo, angle: float) -> float:
    """How much further the echo's surface is, if flat, when the ray turns up by `angle` [m]."""
    turn = within(echo.slope * angle, -_LONGEST_STEP, _LONGEST_STEP)
    return echo.range * turn / (1.0 - turn)


@wp.func
def spread(sweep: Sweep, row: int, beam: int, echo: Echo, other_end: float, power: float, tilt: float) -> None:
    """Add `power` between the echo's range and another. From -1 to 1, `tilt` weights it towards the other end."""
    start = least(echo.range, other_end) * sweep.bins_per_metre
    length = most(wp.abs(other_end - echo.range) * sweep.bins_per_metre, 0.01)
    # The slice's own thickness blurs both ends. A blur of a whole number of bins adds up to exactly 1.
    blur = wp.floor(1.5 + least(wp.abs(echo.skew), _STEEPEST_SKEW) * sweep.step * start)
    first = int(most(start + 0.5 - 0.5 * blur, 0.0))
    end = int(least(start + length + 0.5 + 0.5 * blur, float(sweep.bins)))
    level = power / length
    ramp = wp.where(length > 2.0 * blur, 2.0 * level * tilt * wp.sign(other_end - echo.range) / length, 0.0)
    sharpness = 1.0 / blur
    for index in range(first, end):
        past = float(index) + 0.5 - start
        covered = within(past * sharpness + 0.5, 0.0, 1.0) - within((past - length) * sharpness + 0.5, 0.0, 1.0)
        added = covered * (level + ramp * (within(past, 0.0, length) - 0.5 * length))
        before = sweep.power[row, index]
        sweep.power[row, index] = before + added
        if beam >= 0 and added > before:
            sweep.labels[beam, index] = echo.label


@wp.func
def fill(sweep: Sweep, row: int, beam: int, a: Echo, b: Echo, angle: float, smooth: bool) -> None:
    """Add the sound that falls between two rays."""
    if smooth:
        if a.power + b.power > 0.0:
            # At each end, the power in a metre of range is that in a radian over the metres in a radian.
            dense_a = a.power * wp.abs(b.slope) * b.range
            dense_b = b.power * wp.abs(a.slope) * a.range
            tilt = (dense_b - dense_a) / (dense_a + dense_b + 1.0e-30)
            spread(sweep, row, beam, a, b.range, 0.5 * angle * (a.power + b.power), tilt)
    else:
        if a.power > 0.0:
            spread(sweep, row, beam, a, a.range + footprint(a, 0.5 * angle), 0.5 * angle * a.power, 0.0)
        if b.power > 0.0:
            spread(sweep, row, beam, b, b.range + footprint(b, -0.5 * angle), 0.5 * angle * b.power, 0.0)


@wp.func
def is_blurred(a: Echo, b: Echo, angle: float, bins_per_metre: float) -> bool:
    """Whether an edge between two echoes could be out by more than a bin."""
    return most(wp.abs(footprint(a, angle)), wp.abs(footprint(b, -angle))) * bins_per_metre > 1.0


@wp.func
def weighted(echo: Echo, response: float) -> Echo:
    result = echo
    result.power = echo.power * response
    return result


@wp.kernel
def trace_slices(first: int, view: View, medium: Medium, sweep: Sweep) -> None:
    row = first + wp.tid()
    env = row // sweep.slices.shape[0]
    own = sweep.slices[row - env * sweep.slices.shape[0]]
    beam = wp.where(own.beam >= 0, env * sweep.beams + own.beam, -1)
    for index in range(sweep.power.shape[1]):
        sweep.power[row, index] = 0.0
    if beam >= 0:
        for index in range(sweep.bins):
            sweep.labels[beam, index] = 0
        for index in range(sweep.rays):
            sweep.hits[beam, index] = wp.vec3(wp.nan)
    head = medium.heads[env]
    if head.submerged == 0:
        return
    axis = head.rotation * own.axis
    up = head.rotation * own.up
    side = wp.cross(up, axis)
    among = solids_cut(view.scene, sweep, row, head.position, axis, side, medium.reach)

    reached = Ray()
    waiting = int(0)
    spare = _EXTRA_RAYS * sweep.rays
    place = int(0)
    while place < sweep.elevations.shape[0]:
        elevation = sweep.elevations[place]
        direction = axis * elevation.cosine + up * elevation.sine
        heard = listen(view, among, medium, env, direction, up * elevation.cosine - axis * elevation.sine, side, 2)
        if beam >= 0 and place & (GAP - 1) == 0 and heard.direct.label != 0:
            sweep.hits[beam, place // GAP] = (own.axis * elevation.cosine + own.up * elevation.sine) * heard.distance
        ray = Ray()
        ray.place = place
        ray.angle = elevation.angle
        ray.response = elevation.response
        ray.direct = weighted(heard.direct, elevation.response)
        ray.ghost = weighted(heard.ghost, elevation.response)
        if place == 0:
            reached = ray
            place = GAP
            continue

        # Go on through the waiting rays, until a gap needs another in its middle or none is left.
        while True:
            gap = ray.place - reached.place
            angle = most(ray.angle - reached.angle, 1.0e-12)
            direct = joined(reached.direct, ray.direct, angle)
            ghost = joined(reached.ghost, ray.ghost, angle)
            faint = most(reached.response, ray.response) < _FAINT
            halve = False
            if not direct:
                blurred = is_blurred(reached.direct, ray.direct, angle, sweep.bins_per_metre)
                solid = reached.direct.material != SURFACE and ray.direct.material != SURFACE
                halve = gap > GAP // 4 or (gap > 1 and blurred and solid and not faint)
            elif not ghost and medium.sea.groups == 0 and not faint:
                # Waves scatter a ghost's rays, so only a calm surface gives it edges to find.
                halve = gap > GAP // 8
            if halve and spare > 0:
                spare -= 1
                sweep.waiting[row, waiting] = ray
                waiting += 1
                place = reached.place + gap // 2
                break
            fill(sweep, row, beam, reached.direct, ray.direct, angle, direct)
            fill(sweep, row, beam, reached.ghost, ray.ghost, angle, ghost)
            reached = ray
            if waiting == 0:
                place = reached.place + GAP
                break
            waiting -= 1
            ray = sweep.waiting[row, waiting]
