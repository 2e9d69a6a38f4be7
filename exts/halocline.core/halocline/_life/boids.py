"""Boids flocking kernels. One step updates each school's target, and then moves each fish.

Each steering behaviour returns a desired velocity, in units of the fish's cruising speed.
"""

import warp as wp

from halocline._life.types import Fish, Frame, Gait, Hazard, Kind, Neighbours, School, Swarm
from halocline._raycast.fast_math import least, most, within
from halocline._raycast.queries import Scene, cast_fixed, nearest_fixed

wp.set_module_options({"enable_backward": False, "max_unroll": 1})

FORESIGHT = 2.0
"""How far ahead a fish looks [s]."""
_MOST_NEIGHBOURS = 96
"""In a dense school, any further neighbours are ignored."""
_STEEPEST = 0.3
"""The limit on the slope of a leader's path to its target."""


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
    """The leader's direction, which turns no more sharply than its school can follow."""
    to = school.target - p
    sharpest = within(0.4 * kind.cruise / (school.size + kind.length), 0.1, 1.0)
    way = turned(course, within(bearing(course, level(to)), -sharpest, sharpest))
    return wp.vec3(way[0], way[1], within(to[2] / (wp.length(level(to)) + school.size), -_STEEPEST, _STEEPEST))


@wp.func
def to_leader(school: School, p: wp.vec3, leader: wp.vec3, heading: wp.vec3) -> wp.vec3:
    """Steer into a flattened ball behind the leader."""
    size = school.size * school.looseness
    offset = wp.cw_mul(leader - heading * (0.6 * size) - p, wp.vec3(1.0, 1.0, 1.6)) / size
    return capped(offset * (0.15 * wp.length(offset)), 1.2)


@wp.func
def to_home(school: School, p: wp.vec3, lost: bool) -> wp.vec3:
    """Steer home from the edge of the school's range, or from unsuitable water."""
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
    """The outward direction from a box, and the signed distance to it, which is negative inside."""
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
    """Displacement out of a box that is too near to steer away from [m]."""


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
            # Steer sideways from the closest point of approach.
            soon = within(-wp.dot(offset, closing) / (wp.length_sq(closing) + 1.0e-9), 0.0, FORESIGHT)
            passing = offset + closing * soon
            danger = within(1.0 - gap_to(hazard, hazard.center + passing)[3] / shy, 0.0, 1.0)
            aside = passing - closing * (wp.dot(passing, closing) / (wp.length_sq(closing) + 1.0e-9))
            flight += wp.normalize(aside) * wp.where(soon > 0.0, 2.5 * danger, 0.0)
    fright = Fright()
    fright.flight = flight
    fright.shove = shove
    return fright


DEEPEST = 1.0e4
_GLANCES = 6
"""A fish casts a ray down at one step in this many, and ahead at another. It queries neighbours every other step."""
_PATIENCE, _ESCAPE = 5.0, 3.5
"""After being stuck for the first, a fish swims in a random direction for the second [s]."""
_DRAWS = 4
_QUICKEST_TURN = 2.5
"""The turn rate limit at cruising speed [rad/s]."""


@wp.func
def drifted(value: float, mean: float, spread: float, share: float, even: float) -> float:
    """A step of an Ornstein-Uhlenbeck process, `share` of its time constant long, from a uniform draw in [0, 1)."""
    return value + (mean - value) * share + spread * wp.sqrt(24.0 * share) * (even - 0.5)


@wp.kernel
def lead(swarm: Swarm, scene: Scene, now: Frame, key: int) -> None:
    index = wp.tid()
    school = swarm.schools[index]
    kind = swarm.kinds[school.kind]
    p = now.positions[school.leader]
    if wp.isnan(p[0]):
        return
    random = wp.rand_init(key, swarm.fish.shape[0] + index)
    school.pace = within(drifted(school.pace, 1.0, 0.2, swarm.dt / 15.0, wp.randf(random)), 0.6, 1.5)
    school.looseness = within(drifted(school.looseness, 1.0, 0.12, swarm.dt / 20.0, wp.randf(random)), 0.8, 1.3)
    school.feeding -= swarm.dt
    school.patience -= swarm.dt
    arrived = wp.length(level(school.target - p)) < school.size + kind.length
    if school.patience < 0.0 or (arrived and school.feeding <= 0.0):
        if arrived and school.patience >= 0.0 and wp.randf(random) < kind.grazing:
            school.feeding = wp.randf(random, 4.0, 12.0)
        school.target = school.home
        for _ in range(_DRAWS):
            way = turned(wp.vec2(1.0, 0.0), wp.tau * wp.randf(random))
            spot = level(school.home) + way * (0.75 * most(school.range - school.size, 0.0) * wp.sqrt(wp.randf(random)))
            top = wp.vec3(spot[0], spot[1], swarm.ceiling)
            below = cast_fixed(scene, top, wp.vec3(0.0, 0.0, -1.0), DEEPEST)
            band = habitat_over(swarm, kind, swarm.ceiling - below.distance, 0.6 * kind.length)
            if band[0] <= band[1] and (below.solid >= 0 or school.over_bed == 0):
                # Reject a target behind anything that stands out of the water.
                home = level(school.home) - spot
                if cast_fixed(scene, top, -wp.vec3(way[0], way[1], 0.0), wp.length(home)).solid >= 0:
                    continue
                z = school.home[2] + 0.15 * school.range * wp.randf(random, -1.0, 1.0)
                school.target = wp.vec3(spot[0], spot[1], within(z, band[0], band[1]))
                break
        school.patience = (
            most(school.feeding, 0.0) + (2.0 * wp.length(school.target - p) + 6.0 * school.size) / kind.cruise
        )
    swarm.schools[index] = school


@wp.func
def glanced(scene: Scene, kind: Kind, known: Fish, p: wp.vec3, gait: Gait, down: bool) -> Fish:
    fish = known
    direction = wp.where(down, wp.vec3(0.0, 0.0, -1.0), wp.normalize(heading_of(gait)))
    sight = wp.where(down, least(kind.height[1], kind.height[0] + 2.0) + 2.0, fish.radius + FORESIGHT * gait.speed)
    hit = cast_fixed(scene, p, direction, sight)
    if down:
        fish.floor = p[2] - hit.distance
    else:
        # Over an obstacle is most often the shortest way round it.
        aside = turned(gait.course, wp.sign(bearing(gait.course, level(hit.normal))) * 0.5 * wp.pi)
        aside *= 0.8 * wp.length(level(hit.normal))
        way = hit.normal + wp.vec3(aside[0], aside[1], wp.where(hit.normal[2] > -0.5, 0.6, 0.0))
        fish.dodge = way * wp.where(hit.solid >= 0, 0.4 + 1.6 * (1.0 - hit.distance / sight), 0.0)
    return fish


@wp.func
def unless_trapped(known: Fish, p: wp.vec3, dt: float, even: float) -> Fish:
    """Start an escape when a fish is stuck, as under a ledge or in a hollow, where heading for its school fails."""
    fish = known
    fish.lingered += dt
    if wp.length(p - fish.landmark) > 2.0 * fish.length:
        fish.landmark = p
        fish.lingered = least(fish.lingered, 0.0)
    elif fish.lingered > _PATIENCE:
        fish.lingered = -_ESCAPE
        fish.way_out = wp.vec3(wp.cos(wp.tau * even), wp.sin(wp.tau * even), 0.6 * wp.sin(97.0 * even)) * 1.3
    return fish


@wp.func
def steered(gait: Gait, kind: Kind, fish: Fish, wish: wp.vec3, dt: float) -> Gait:
    """Track the desired velocity, swimming only forwards, with limits on turn rate and acceleration."""
    after = gait
    urge = wp.length(level(wish))
    quickest = _QUICKEST_TURN * within(urge, 0.4, 2.0)
    rate = within(4.0 * bearing(gait.course, level(wish) + 0.3 * gait.course), -quickest, quickest)
    after.course = wp.normalize(turned(gait.course, rate * dt))
    wanted = within(kind.cruise * wp.dot(level(wish), after.course), 0.1 * kind.cruise, kind.top_speed * fish.length)
    after.speed = gait.speed + (wanted - gait.speed) * 3.0 * dt
    steepest = 0.7 * most(after.speed, kind.cruise * within(0.5 * wp.abs(wish[2]), 0.4, 2.0))
    after.climb = gait.climb + (within(0.6 * kind.cruise * wish[2], -steepest, steepest) - gait.climb) * 3.0 * dt
    return after


@wp.struct
class Move:
    fish: Fish
    end: wp.vec3


@wp.func
def moved(scene: Scene, ceiling: float, fish: Fish, start: wp.vec3, step: wp.vec3, longest: float) -> Move:
    """Move along `step`, or slide along a solid in the way, or stay still.

    The fish ends at least its radius from every solid, and no step is longer than that radius, so it cannot tunnel.
    """
    move = Move()
    move.fish = fish
    move.end = start
    top = ceiling - fish.radius
    end = start + capped(step, longest)
    end[2] = least(end[2], top)
    if wp.length(end - fish.anchor) < fish.room:
        move.end = end
        move.fish.touch = fish.touch * 0.7
        return move
    for _ in range(2):
        near = nearest_fixed(scene, end, fish.radius, fish.radius + 4.0 * longest)
        move.fish.touch = near.normal * wp.where(
            near.solid >= 0, within(4.5 - 3.0 * near.distance / fish.radius, 0.0, 2.0), 0.0
        )
        if near.distance >= fish.radius:
            move.fish.anchor = end
            move.fish.room = near.distance - fish.radius
            move.end = end
            break
        end = start + capped(end + near.normal * (1.03 * fish.radius - near.distance) - start, longest)
        end[2] = least(end[2], top)
    return move


@wp.kernel
def swim(swarm: Swarm, scene: Scene, grid: wp.uint64, now: Frame, then: Frame, beat: int, key: int) -> None:
    index = wp.tid()
    p = now.positions[index]
    gait = now.gaits[index]
    if wp.isnan(p[0]):
        then.positions[index] = p
        then.gaits[index] = gait
        return
    school = swarm.schools[gait.school]
    kind = swarm.kinds[school.kind]
    fish = swarm.fish[index]
    dt = swarm.dt
    random = wp.rand_init(key, index)
    fish.whim = wp.vec2(
        drifted(fish.whim[0], 0.0, 1.0, dt / 2.0, wp.randf(random)),
        drifted(fish.whim[1], 0.0, 0.5, dt / 4.0, wp.randf(random)),
    )
    turn = (beat + index) % _GLANCES
    if turn & 1 == 1:
        fish.neighbours = look_around(grid, now, index, kind, school.looseness)
    elif turn < 4:
        if turn == 2 and wp.length(p - fish.anchor) + FORESIGHT * gait.speed < fish.room:
            fish.dodge = wp.vec3()
        else:
            fish = glanced(scene, kind, fish, p, gait, turn == 0)

    fish = unless_trapped(fish, p, wp.where(school.feeding > 0.0, 0.0, dt), wp.randf(random))

    near = fish.neighbours
    pace = school.pace * wp.where(school.feeding > 0.0, 0.2, 1.0)
    wish = wp.vec3()
    if index == school.leader:
        wish = to_target(school, kind, p, gait.course) * pace + near.push * 0.2
    else:
        leading = heading_of(now.gaits[school.leader])
        own = turned(gait.course, fish.whim[0])
        way = leading * kind.following + near.heading + wp.vec3(own[0], own[1], fish.whim[1]) * (kind.wandering + 0.01)
        wish = wp.normalize(way) * pace + near.push + near.pull
        wish += to_leader(school, p, now.positions[school.leader], leading) * kind.following
    band = habitat_over(swarm, kind, fish.floor, fish.radius)
    fright = take_fright(swarm, fish, p, wp.vec3(gait.course[0] * gait.speed, gait.course[1] * gait.speed, gait.climb))
    wish += fish.dodge + wp.vec3(0.0, 0.0, to_height(swarm, kind, school, fish, p[2], band))
    wish = wp.where(fish.lingered < 0.0, fish.way_out, wish)
    wish += to_home(school, p, band[0] > band[1]) + fish.touch + fright.flight

    gait = steered(gait, kind, fish, wish, dt)
    step = wp.vec3(gait.course[0] * gait.speed, gait.course[1] * gait.speed, gait.climb) * dt + fright.shove
    move = moved(scene, swarm.ceiling, fish, p, step, kind.top_speed * fish.length * dt)
    feeding = school.feeding > 0.0 and p[2] < band[0] + 0.5 * fish.length
    pitch = wp.atan2(gait.climb, most(gait.speed, kind.cruise)) - wp.where(feeding, 0.6 + 0.25 * fish.whim[0], 0.0)
    gait.pitch = gait.pitch + (within(pitch, -1.2, 0.8) - gait.pitch) * 4.0 * dt
    # Our own figures: a fish goes about three quarters of its length for each beat of its tail, and never stops it.
    phase = gait.phase + (0.8 + 1.3 * gait.speed / fish.length) * dt
    gait.phase = phase - wp.floor(phase)
    swarm.fish[index] = move.fish
    then.positions[index] = move.end
    then.gaits[index] = gait
