"""The state of the fish. Positions are measured from the scene's origin, and all is in metres and seconds."""

import warp as wp

LONGEST_BEAT = 0.1
"""Between two moves of the fish [s]."""


@wp.struct
class Kind:
    """What the fish of one entry share."""

    length: float
    """Of a middling one."""
    cruise: float
    top_speed: float
    """[lengths/s]"""
    separation: wp.vec2
    """A radius and a weight, as are the next two."""
    alignment: wp.vec2
    cohesion: wp.vec2
    following: float
    wandering: float
    depth: wp.vec2
    """The least and the most, as is `height`."""
    height: wp.vec2
    grazing: float


@wp.struct
class School:
    kind: int
    leader: int
    home: wp.vec3
    range: float
    size: float
    """The radius that its fish fill."""
    over_bed: int
    """1 if it keeps to where there is a bed."""
    target: wp.vec3
    patience: float
    """Left until it gives up on the target."""
    feeding: float
    """Left until it moves on."""
    pace: float
    """Times the cruising speed. It wanders about 1, as does `looseness`."""
    looseness: float
    """Times the room that the fish want."""


@wp.struct
class Neighbours:
    push: wp.vec3
    """Away from those of any kind that are too near."""
    heading: wp.vec3
    """The mean of its own school's."""
    pull: wp.vec3
    """Towards the middle of its own school's."""


@wp.struct
class Fish:
    """What one fish knows, which no other reads."""

    length: float
    radius: float
    """No fixed solid ever comes nearer than this to its middle."""
    anchor: wp.vec3
    room: float
    """It is known to be free to go this far from `anchor`."""
    touch: wp.vec3
    """Away from a solid that is very near."""
    dodge: wp.vec3
    """Away from one that lies ahead."""
    floor: float
    """z of what lies beneath it."""
    whim: wp.vec2
    """Its own wish to turn [rad], and to rise."""
    neighbours: Neighbours
    landmark: wp.vec3
    lingered: float
    """For how long it has been near `landmark`; or, below 0, for how long it will go on along `way_out`."""
    way_out: wp.vec3


@wp.struct
class Gait:
    course: wp.vec2
    """Of unit length."""
    speed: float
    """Along the course."""
    climb: float
    pitch: float
    """Nose up [rad]."""
    phase: float
    """Of its tail [turns]."""
    school: int


@wp.struct
class Frame:
    """Every fish at one beat. Once it is written it never changes."""

    positions: wp.array(dtype=wp.vec3)
    """NaN for a fish that has no water to be in."""
    gaits: wp.array(dtype=Gait)


@wp.struct
class Hazard:
    """A box that moves, and that fish flee."""

    center: wp.vec3
    orientation: wp.quat
    half: wp.vec3
    velocity: wp.vec3


@wp.struct
class Swarm:
    kinds: wp.array(dtype=Kind)
    schools: wp.array(dtype=School)
    fish: wp.array(dtype=Fish)
    hazards: wp.array(dtype=Hazard)
    low_water: float
    ceiling: float
    """z of the deepest trough at low water."""
    dt: float
