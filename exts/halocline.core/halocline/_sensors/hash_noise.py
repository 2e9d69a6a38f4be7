"""Integer hash and 3D value noise, for kernels."""

import warp as wp


@wp.func
def hash_u32(value: wp.uint32) -> wp.uint32:
    mixed = (value ^ (value >> wp.uint32(16))) * wp.uint32(0x7FEB352D)
    mixed = (mixed ^ (mixed >> wp.uint32(15))) * wp.uint32(0x2C1B3C6D)
    return mixed ^ (mixed >> wp.uint32(16))


@wp.func
def signed_byte(bits: wp.uint32, index: int) -> float:
    """One of the four bytes, scaled to -1 to 1."""
    return float(int((bits >> wp.uint32(8 * index)) & wp.uint32(255))) * (2.0 / 255.0) - 1.0


@wp.func
def lattice(key: wp.uint32) -> float:
    return float(int(((key ^ (key >> wp.uint32(15))) * wp.uint32(0x2C1B3C6D)) >> wp.uint32(16))) * (2.0 / 65535.0) - 1.0


@wp.func
def value_noise(p: wp.vec3) -> float:
    """Smooth value noise from -1 to 1, with features one unit across."""
    cell = wp.vec3(wp.floor(p[0]), wp.floor(p[1]), wp.floor(p[2]))
    f = p - cell
    w = wp.cw_mul(wp.cw_mul(f, f), wp.vec3(3.0) - 2.0 * f)
    x = wp.uint32(0x1E3779B1)
    y = wp.uint32(0x05EBCA77)
    z = wp.uint32(0x42B2AE3D)
    key = wp.uint32(int(cell[0])) * x + wp.uint32(int(cell[1])) * y + wp.uint32(int(cell[2])) * z
    lower = wp.vec4(lattice(key), lattice(key + x), lattice(key + y), lattice(key + x + y))
    upper = wp.vec4(lattice(key + z), lattice(key + x + z), lattice(key + y + z), lattice(key + x + y + z))
    layer = wp.lerp(lower, upper, w[2])
    return wp.lerp(wp.lerp(layer[0], layer[1], w[0]), wp.lerp(layer[2], layer[3], w[0]), w[1])
