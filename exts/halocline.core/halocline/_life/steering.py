"""What a fish wants. Each wish is a velocity, in units of its cruising speed."""

import warp as wp

from halocline._geometry.extremes import least, most, within
from halocline._life.types import Fish, Frame, Gait, Hazard, Kind, Neighbours, School, Swarm

FORESIGHT = 2.0
"""How far ahead a fish looks [s]."""
_MOST_NEIGHBOURS = 96
"""In a crush, the rest go unnoticed."""
_STEEPEST = 0.3
"""Of a leader's way to its target."""


@wp.func
def heading_of(gait: Gait) -> wp.vec3:
    return wp.vec3(gait.course[0], gait.course[1], gait.climb / most(gait.speed + wp.abs(gait.climb), 1.0e-6))


@wp.func
def level(v: wp.vec3) -> wp.vec2:
    return wp.vec2(v[0], v[1])


@wp.func
def turned(course: wp.vec2, angle: float) -> wp.vec2:
    return course * wp.cos(angle) + wp.vec2(-course[1], course[0]) * wp.sin(angle)


@wp.func
def bearing(course: wp.vec2, to: wp.vec2) -> float:
    return wp.atan2(course[0] * to[1] - course[1] * to[0], wp.dot(course, to))


@wp.func
def capped(v: wp.vec3, longest: float) -> wp.vec3:
    return v * least(longest / most(wp.length(v), 1.0e-9), 1.0)


@wp.func
def look_around(grid: wp.uint64, now: Frame, index: int, kind: Kind, looseness: float) -> Neighbours:
    p = now.positions[index]
    school = now.gaits[index].school
    apart = kind.separation[0] * looseness
    reach = most(apart, most(kind.alignment[0], kind.cohesion[0]))
    push = wp.vec3()
    heading = wp.vec3()
    middle = wp.vec3()
    aligned = float(0.0)
    gathered = float(0.0)
    noticed = int(0)
    other = int(0)
    query = wp.hash_grid_query(grid, p, reach)
    while wp.hash_grid_query_next(query, other):
        offset = now.positions[other] - p
        squared = wp.length_sq(offset)
        if squared < reach * reach and other != index:
            distance = wp.sqrt(squared)
            push -= offset * (most(1.0 - distance / apart, 0.0) / (distance + 1.0e-6))
            gait = now.gaits[other]
            if gait.school == school:
                if distance < kind.alignment[0]:
                    heading += heading_of(gait)
                    aligned += 1.0
                if distance < kind.cohesion[0]:
                    middle += offset
                    gathered += 1.0
            noticed += 1
            if noticed == _MOST_NEIGHBOURS:
                break
    found = Neighbours()
    found.push = capped(push, 1.5) * kind.separation[1]
    found.heading = heading * (kind.alignment[1] / most(aligned, 1.0))
    found.pull = middle * (kind.cohesion[1] / (most(gathered, 1.0) * kind.cohesion[0]))
    return found


@wp.func
def to_target(school: School, kind: Kind, p: wp.vec3, course: wp.vec2) -> wp.vec3:
    """The leader's way, which bends no more sharply than its school can follow."""
    to = school.target - p
    sharpest = within(0.4 * kind.cruise / (school.size + kind.length), 0.1, 1.0)
    way = turned(course, within(bearing(course, level(to)), -sharpest, sharpest))
    return wp.vec3(way[0], way[1], within(to[2] / (wp.length(level(to)) + school.size), -_STEEPEST, _STEEPEST))


@wp.func
def to_leader(school: School, p: wp.vec3, leader: wp.vec3, heading: wp.vec3) -> wp.vec3:
    """Into a flattened ball behind it."""
    size = school.size * school.looseness
    offset = wp.cw_mul(leader - heading * (0.6 * size) - p, wp.vec3(1.0, 1.0, 1.6)) / size
    return capped(offset * (0.15 * wp.length(offset)), 1.2)


@wp.func
def to_home(school: School, p: wp.vec3, lost: bool) -> wp.vec3:
    """From the bounds of its range, or from water that does not suit it."""
    to = level(school.home - p)
    distance = most(wp.length(to), 1.0e-6)
    urge = most(within((distance / school.range - 0.8) * 15.0, 0.0, 4.0), wp.where(lost, 0.8, 0.0))
    return wp.vec3(to[0], to[1], 0.0) * (urge / distance)


@wp.func
def habitat_over(swarm: Swarm, kind: Kind, floor: float, radius: float) -> wp.vec2:
    """The lowest and the highest z that suit a fish. The first is the greater where none does."""
    low = most(floor + most(kind.height[0], 1.1 * radius), swarm.low_water - kind.depth[1])
    high = least(floor + most(kind.height[1], 1.5 * radius), swarm.low_water - kind.depth[0])
    return wp.vec2(low, least(high, swarm.ceiling - radius))


@wp.func
def to_height(swarm: Swarm, kind: Kind, school: School, fish: Fish, z: float, band: wp.vec2) -> float:
    margin = least(0.25 * (band[1] - band[0]), 0.5)
    wanted = within(z, band[0] + margin, band[1] - margin)
    if band[0] > band[1]:
        wanted = most(school.home[2], least(band[0], 0.5 * (fish.floor + swarm.ceiling)))
    elif school.feeding > 0.0:
        wanted = band[0]
    return within((wanted - z) / kind.length, -1.5, 2.0)


@wp.func
def gap_to(hazard: Hazard, p: wp.vec3) -> wp.vec4:
    """The way out of a box or away from it, and the distance from it, which is negative inside."""
    local = wp.quat_rotate_inv(hazard.orientation, p - hazard.center)
    past = wp.abs(local) - hazard.half
    way = wp.max(past, wp.vec3())
    gap = wp.length(way)
    if gap == 0.0:
        gap = wp.max(past)
        way = wp.vec3(
            wp.where(past[0] == gap, 1.0, 0.0), wp.where(past[1] == gap, 1.0, 0.0), wp.where(past[2] == gap, 1.0, 0.0)
        )
    way = wp.quat_rotate(hazard.orientation, wp.normalize(wp.cw_mul(way, wp.sign(local))))
    return wp.vec4(way[0], way[1], way[2], gap)


@wp.struct
class Fright:
    flight: wp.vec3
    shove: wp.vec3
    """Out of a box that has come too near to be turned from [m]."""


@wp.func
def take_fright(swarm: Swarm, fish: Fish, p: wp.vec3, velocity: wp.vec3) -> Fright:
    flight = wp.vec3()
    shove = wp.vec3()
    shy = 0.3 + 2.0 * fish.length
    for index in range(swarm.hazards.shape[0]):
        hazard = swarm.hazards[index]
        offset = p - hazard.center
        closing = velocity - hazard.velocity
        wide = wp.length(hazard.half) + shy
        if wp.length(offset) < wide + FORESIGHT * wp.length(closing):
            now = gap_to(hazard, p)
            away = wp.vec3(now[0], now[1], now[2])
            flight += away * (4.0 * within(1.0 - now[3] / shy, 0.0, 1.0))
            shove += away * most(fish.radius - gap_to(hazard, p + closing * swarm.dt)[3], 0.0)
            # Aside from where it would pass nearest.
            soon = within(-wp.dot(offset, closing) / (wp.length_sq(closing) + 1.0e-9), 0.0, FORESIGHT)
            passing = offset + closing * soon
            danger = within(1.0 - gap_to(hazard, hazard.center + passing)[3] / shy, 0.0, 1.0)
            aside = passing - closing * (wp.dot(passing, closing) / (wp.length_sq(closing) + 1.0e-9))
            flight += wp.normalize(aside) * wp.where(soon > 0.0, 2.5 * danger, 0.0)
    fright = Fright()
    fright.flight = flight
    fright.shove = shove
    return fright
