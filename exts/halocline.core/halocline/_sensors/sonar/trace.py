"""Sonar ray tracing with adaptive bisection: casts each slice's rays by elevation, and bins their echoes by range.

The power between two neighbouring rays on one smooth surface is spread over all the ranges between them. At a
discontinuity, more rays find the edge. One thread owns a slice, so there are no write races.
"""

from typing import Any

import warp as wp

from halocline._device import FUSED
from halocline._ocean.waves import LANES, Lanes
from halocline._raycast.fast_math import least, most, within
from halocline._raycast.heightfield import Hit
from halocline._raycast.queries import Bundle, Scene, View, met_by, strand, through_together
from halocline._sensors.sonar.echo import SURFACE, Echo, Medium, listen, uncast
from halocline._sensors.sonar.pattern import HALVINGS
from halocline._sensors.surface import certain_crossing
from halocline._spec.scenario import MATERIALS

wp.set_module_options(FUSED)

Labels: Any = wp.types.vector(length=LANES, dtype=wp.int32)
_MIDDLES = wp.constant(Lanes(*(lane + 0.5 for lane in range(LANES))))
GAP = 1 << HALVINGS
_ABREAST = 4
"""A ray packet has this many rays of each of its slices."""
_EXTRA_RAYS = 4
"""For each of its own rays, a slice may cast this many more to find edges."""
_THICKET = 2
"""Where this many of the six neighbouring gaps are rough too, edges are too dense to be worth finding."""
_FLESH = MATERIALS.index("flesh")
_FINE = 0.03
"""Faces that subtend less than this are fine detail [rad]."""
_BEND = 0.5
_STEP = 0.25
"""A surface is smooth if it leaves its tangents by less than these shares of the distance between two rays."""
_LONGEST_STEP = 0.15
"""Largest change of range between two rays on one surface, as a share of the range."""
_STEEPEST_SKEW = 6.0
_LONGEST_FADE = 0.03
"""Longest fade, as a share of the range. The rim of a round object slants steeply, but not for far."""
_FAINT = 0.004
"""Where the beam's response is below this, edges are found less exactly, and ghosts are left out."""


@wp.struct
class Slice:
    """A vertical fan of rays, in the sensor's frame."""

    axis: wp.vec3
    up: wp.vec3
    beam: int
    """The beam whose axis it is, or -1."""


@wp.struct
class Elevation:
    angle: float
    cosine: float
    sine: float
    response: float
    """The beam's response, in power."""


@wp.struct
class Ray:
    place: int
    """Index into the elevations."""
    angle: float
    response: float
    direct: Echo
    ghost: Echo


@wp.struct
class Stretch:
    """Power that arrives from between an echo's range and another."""

    echo: Echo
    other_end: float
    power: float
    tilt: float
    """From -1 to 1: how far it is weighted towards the other end."""


@wp.struct
class Sweep:
    """Buffers for tracing one ping. A row is one slice in one environment."""

    slices: wp.array(dtype=Slice)
    elevations: wp.array(dtype=Elevation)
    beams: int
    rays: int
    bins: int
    bins_per_metre: float
    step: float
    """Angle from one slice to the next [rad]."""
    met: wp.array2d(dtype=Hit)
    """Primary hits by row and ray, ignoring the surface."""
    waiting: wp.array2d(dtype=Ray)
    """For each row, the stack of rays that are cast but not yet accumulated."""
    power: wp.array2d(dtype=Lanes)
    """Power by row and block of LANES bins, for each radian of bearing."""
    labels: wp.array2d(dtype=Labels)
    """Labels by beam, over all environments, and block."""
    hits: wp.array2d(dtype=wp.vec3)
    """Hit points by beam and ray."""


@wp.func
def is_small(difference: float, slope: float, share: float) -> bool:
    return difference * difference < share * share * (1.0 + slope * slope)


@wp.func
def joined(a: Echo, b: Echo, angle: float) -> bool:
    """Whether two echoes, `angle` apart, come from one smooth stretch of surface, or are both missing."""
    if a.range == 0.0 or b.range == 0.0:
        return a.range == b.range
    if a.label != b.label or a.material != b.material:
        return False
    if wp.abs(a.range - b.range) > _LONGEST_STEP * least(a.range, b.range):
        return False
    if a.material == SURFACE:
        return True
    cosine = 1.0 - 0.5 * angle * angle
    off_a = (cosine - a.range / b.range) / angle - a.slope
    off_b = (b.range / a.range - cosine) / angle - b.slope
    # A chord that lies between the two tangents is a bend, and one that does not is a step.
    allowed = wp.where(off_a * off_b < 0.0, _BEND, _STEP)
    return is_small(off_a, a.slope, allowed) and is_small(off_b, b.slope, allowed)


@wp.func
def footprint(echo: Echo, angle: float) -> float:
    """How much further the echo's surface is, if flat, when the ray turns up by `angle` [m]."""
    turn = within(echo.slope * angle, -_LONGEST_STEP, _LONGEST_STEP)
    return echo.range * turn / (1.0 - turn)


@wp.func
def unit(x: Lanes) -> Lanes:
    """Clamp each lane to 0 to 1."""
    held = Lanes()
    for lane in range(LANES):
        held[lane] = within(x[lane], 0.0, 1.0)
    return held


@wp.func
def onset(past: Lanes, fade: float) -> Lanes:
    """How much of each bin an echo covers that starts `past` bins before its middle, give or take `fade` bins."""
    if fade == 0.0:
        return unit(past + Lanes(0.5))
    rising = unit(past * (1.0 / fade) + Lanes(1.0))
    left = Lanes(1.0) - unit(past * (1.0 / fade))
    return (wp.cw_mul(rising, rising) + Lanes(1.0) - wp.cw_mul(left, left)) * 0.5


@wp.func
def spread(sweep: Sweep, row: int, beam: int, stretch: Stretch) -> None:
    echo = stretch.echo
    other_end = stretch.other_end
    start = least(echo.range, other_end) * sweep.bins_per_metre
    length = most(wp.abs(other_end - echo.range) * sweep.bins_per_metre, 0.01)
    # A surface that slants through the slice fades out to where the next slices hit it.
    slant = least(least(wp.abs(echo.skew), _STEEPEST_SKEW) * sweep.step, _LONGEST_FADE) * start
    fade = wp.where(slant < 0.6, 0.0, most(slant, 1.0))
    margin = most(fade, 0.5)
    first = int(most(start + 0.5 - margin, 0.0))
    end = int(least(start + length + 0.5 + margin, float(sweep.bins)))
    level = stretch.power / length
    rise = wp.where(length > 2.0, level * stretch.tilt * wp.sign(other_end - echo.range), 0.0)
    for block in range(first // LANES, (end + LANES - 1) // LANES):
        past = _MIDDLES + Lanes(float(block * LANES) - start)
        covered = unit(onset(past, fade) - onset(past - Lanes(length), fade))
        added = wp.cw_mul(covered, unit(past * (1.0 / length)) * (2.0 * rise) + Lanes(level - rise))
        before = sweep.power[row, block]
        sweep.power[row, block] = before + added
        if beam >= 0:
            labels = sweep.labels[beam, block]
            for lane in range(LANES):
                # Labels do not fade: they go only to the bins that the slice's own plane reaches.
                louder = wp.where(labels[lane] == 0, 1.0, added[lane] - before[lane])
                inside = 0.5 * length + 0.5 - wp.abs(past[lane] - 0.5 * length)
                labels[lane] = wp.where(least(louder, inside) > 0.0, echo.label, labels[lane])
            sweep.labels[beam, block] = labels


@wp.func
def between(a: Echo, b: Echo, angle: float) -> Stretch:
    """The power that falls between two rays on one smooth surface."""
    stretch = Stretch()
    stretch.echo = a
    stretch.other_end = b.range
    stretch.power = 0.5 * angle * (a.power + b.power)
    # At each end, the power in a metre of range is that in a radian over the metres in a radian.
    dense_a = a.power * wp.abs(b.slope) * b.range
    dense_b = b.power * wp.abs(a.slope) * a.range
    stretch.tilt = (dense_b - dense_a) / (dense_a + dense_b + 1.0e-30)
    return stretch


@wp.func
def beside(echo: Echo, angle: float) -> Stretch:
    """The power that falls within `angle` of a ray, taking its surface to be flat."""
    stretch = Stretch()
    stretch.echo = echo
    stretch.other_end = echo.range + footprint(echo, angle)
    # Only a grazing ray's footprint is long. The power in a radian of it falls as 1 / r, and in a metre as 1 / r^3.
    growth = stretch.other_end / most(echo.range, 1.0e-6) - 1.0
    stretch.power = wp.abs(angle) * echo.power * (1.0 - 0.5 * growth)
    stretch.tilt = -1.5 * growth
    return stretch


@wp.func
def fill(sweep: Sweep, row: int, beam: int, a: Echo, b: Echo, angle: float, smooth: bool) -> None:
    """Accumulate the power that falls between two rays."""
    # A loop, so that `accumulate_span` is inlined once.
    for part in range(wp.where(smooth, 1, 2)):
        stretch = Stretch()
        if smooth:
            stretch = between(a, b, angle)
        elif part == 0:
            stretch = beside(a, 0.5 * angle)
        else:
            stretch = beside(b, -0.5 * angle)
        if stretch.power > 0.0:
            spread(sweep, row, beam, stretch)


@wp.func
def is_blurred(sweep: Sweep, a: Echo, b: Echo, angle: float) -> bool:
    """Whether an edge put halfway between two echoes could be out by more than a bin."""
    return most(wp.abs(footprint(a, 0.5 * angle)), wp.abs(footprint(b, -0.5 * angle))) * sweep.bins_per_metre > 1.0


@wp.func
def runs_out(sweep: Sweep, a: Echo, b: Echo, angle: float) -> bool:
    """Whether one echo is missing only because the other's surface has passed the last bin."""
    furthest = most(a.range + footprint(a, 0.5 * angle), b.range + footprint(b, -0.5 * angle))
    return least(a.range, b.range) == 0.0 and furthest * sweep.bins_per_metre >= float(sweep.bins)


@wp.func
def is_open(echo: Echo) -> bool:
    return echo.range == 0.0 or echo.material == SURFACE


@wp.func
def is_fine(scene: Scene, hit: Hit) -> bool:
    if hit.solid < 0:
        return False
    solid = scene.solids[hit.solid]
    # A fish is an isolated target, so its strength is worth resolving.
    return solid.material != _FLESH and solid.detail * solid.scale < _FINE * hit.distance


@wp.func
def is_ragged(scene: Scene, sweep: Sweep, row: int, gap: int) -> int:
    """1 if the slice's own rays on either side of a gap hit fine detail, and not one smooth stretch of it."""
    if gap < 0 or gap + 1 >= sweep.rays:
        return 0
    a = sweep.met[row, gap]
    b = sweep.met[row, gap + 1]
    if a.solid == b.solid and wp.dot(a.normal, b.normal) > 0.7:
        return 0
    return wp.where(is_fine(scene, a) or is_fine(scene, b), 1, 0)


@wp.func
def in_thicket(scene: Scene, sweep: Sweep, row: int, gap: int) -> bool:
    ragged = int(0)
    for step in range(1, 4):
        ragged += is_ragged(scene, sweep, row, gap - step) + is_ragged(scene, sweep, row, gap + step)
    return ragged >= _THICKET


@wp.func
def needs_halving(sweep: Sweep, a: Ray, b: Ray, direct: bool, ghost: bool, calm: bool) -> bool:
    """`direct` and `ghost` say whether those echoes of the two rays are continuous."""
    gap = b.place - a.place
    angle = b.angle - a.angle
    faint = most(a.response, b.response) < _FAINT
    if direct:
        # Waves scatter a ghost's rays, so only a calm surface gives it edges to find.
        return not ghost and calm and not faint and gap > GAP // 8 and not runs_out(sweep, a.ghost, b.ghost, angle)
    if runs_out(sweep, a.direct, b.direct, angle):
        return False
    if faint and not calm and is_open(a.direct) and is_open(b.direct):
        return False
    return gap > GAP // 4 or (gap > 1 and not faint and is_blurred(sweep, a.direct, b.direct, angle))


@wp.func
def weighted(echo: Echo, response: float) -> Echo:
    result = echo
    result.power = echo.power * response
    return result


def count_bundles(slices: int, rays: int, size: int) -> int:
    """The number of ray packets in one environment."""
    return -(-slices * (-(-rays // _ABREAST) * _ABREAST) // size)


@wp.func
def slice_and_ray(sweep: Sweep, number: int) -> wp.vec2i:
    """Rays are numbered so that each run of them is a coherent packet."""
    band = number // (_ABREAST * sweep.slices.shape[0])
    within_band = number - band * _ABREAST * sweep.slices.shape[0]
    return wp.vec2i(within_band // _ABREAST, wp.min(band * _ABREAST + within_band % _ABREAST, sweep.rays - 1))


@wp.kernel
def cast_slices(first: int, view: View, medium: Medium, sweep: Sweep, size: int, bundles: int) -> None:
    env = (first + wp.tid()) // bundles
    start = (first + wp.tid() - env * bundles) * size
    head = medium.heads[env]
    if head.submerged == 0:
        return
    bundle = Bundle()
    for number in range(size):
        at = slice_and_ray(sweep, start + number)
        own = sweep.slices[at[0]]
        elevation = sweep.elevations[at[1] * GAP]
        direction = head.rotation * (own.axis * elevation.cosine + own.up * elevation.sine)
        limit = certain_crossing(medium.sea, head.position, direction, -1.0, medium.reach)
        bundle[number] = strand(direction, limit)
    finds = through_together(view.scene, head.position, bundle, size)
    for number in range(size):
        at = slice_and_ray(sweep, start + number)
        sweep.met[env * sweep.slices.shape[0] + at[0], at[1]] = met_by(
            view, env, head.position, bundle[number], finds[number], size
        )


@wp.kernel
def trace_slices(first: int, view: View, medium: Medium, sweep: Sweep) -> None:
    row = first + wp.tid()
    env = row // sweep.slices.shape[0]
    own = sweep.slices[row - env * sweep.slices.shape[0]]
    beam = wp.where(own.beam >= 0, env * sweep.beams + own.beam, -1)
    for block in range(sweep.power.shape[1]):
        sweep.power[row, block] = Lanes()
    if beam >= 0:
        for block in range(sweep.power.shape[1]):
            sweep.labels[beam, block] = Labels()
        for index in range(sweep.rays):
            sweep.hits[beam, index] = wp.vec3(wp.nan)
    head = medium.heads[env]
    if head.submerged == 0:
        return
    axis = head.rotation * own.axis
    up = head.rotation * own.up
    side = wp.cross(up, axis)

    reached = Ray()
    waiting = int(0)
    spare = _EXTRA_RAYS * sweep.rays
    place = int(0)
    while place < sweep.elevations.shape[0]:
        elevation = sweep.elevations[place]
        direction = axis * elevation.cosine + up * elevation.sine
        upward = up * elevation.cosine - axis * elevation.sine
        met = uncast()
        if place & (GAP - 1) == 0:
            met = sweep.met[row, place // GAP]
        heard = listen(view, medium, env, direction, upward, side, wp.where(elevation.response < _FAINT, 1, 2), met)
        if beam >= 0 and place & (GAP - 1) == 0 and heard.direct.range > 0.0:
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

        # Pop the waiting rays, until a gap needs bisecting or none is left.
        while True:
            angle = most(ray.angle - reached.angle, 1.0e-12)
            direct = joined(reached.direct, ray.direct, angle)
            ghost = joined(reached.ghost, ray.ghost, angle)
            halve = spare > 0 and needs_halving(sweep, reached, ray, direct, ghost, medium.sea.groups == 0)
            if halve and ray.place - reached.place == GAP:
                halve = not in_thicket(view.scene, sweep, row, reached.place // GAP)
            if halve:
                spare -= 1
                sweep.waiting[row, waiting] = ray
                waiting += 1
                place = (reached.place + ray.place) // 2
                break
            if reached.direct.power + ray.direct.power > 0.0:
                fill(sweep, row, beam, reached.direct, ray.direct, angle, direct)
            if reached.ghost.power + ray.ghost.power > 0.0:
                fill(sweep, row, beam, reached.ghost, ray.ghost, angle, ghost)
            reached = ray
            if waiting == 0:
                place = reached.place + GAP
                break
            waiting -= 1
            ray = sweep.waiting[row, waiting]
