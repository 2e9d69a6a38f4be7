"""Material evaluation at a ray hit: albedo, shading normal, texture mapping and bump mapping."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import warp as wp

from halocline._device import Mirror, run_on_all_cores, struct_array
from halocline._mesh.mesh import WRAPS, Mesh, corner_normals, join_skins
from halocline._raycast.fast_math import least, most, within
from halocline._raycast.queries import View, placed
from halocline._raycast.scene import RayScene
from halocline._sensors.render.gbuffer import Ray, Seen
from halocline._sensors.render.textures import GRAINS, PATCHES, Sheet, grain, kept_side, load_texture, pack, sample
from halocline._spec.scenario import MATERIALS

_REPEAT, _CLAMP, _MIRROR, _BLACK = (WRAPS.index(name) for name in ("repeat", "clamp", "mirror", "black"))
_PATCHES = len(MATERIALS)


@wp.struct
class Face:
    """A triangle's vertex attributes: one row for each corner, in the mesh's own frame."""

    corners: wp.mat33
    normals: wp.mat33
    colors: wp.mat33


@wp.struct
class Mapping:
    """A face's texture coordinates."""

    u: wp.vec3
    v: wp.vec3
    image: int
    """The texture's index; -1 for none."""


@wp.struct
class Image:
    first: int
    size: int
    wrap: wp.vec2i
    density: float
    """For a procedural texture, its repeats in a metre."""
    patchiness: float


@wp.struct
class Surfaces:
    faces: wp.array(dtype=Face)
    mappings: wp.array(dtype=Mapping)
    """Empty where no face has a texture."""
    images: wp.array(dtype=Image)
    """Each material's procedural texture, the patches, and then the scene's textures."""
    texels: wp.array(dtype=wp.uint32)


@wp.struct
class Surface:
    albedo: wp.vec3
    """Albedo before the procedural texture."""
    normal: wp.vec3
    flat: wp.vec3
    """The geometric normal, on the side that is seen."""
    lifted: wp.vec3
    """Where shadow rays start."""
    axis: int
    """The mesh axis along which the procedural texture is projected; -1 where an image texture replaces it."""
    place: wp.vec2
    """Coordinates in the procedural texture [m]."""
    east: wp.vec3
    """With `north`, that texture's tangent directions."""
    north: wp.vec3
    footprint: float
    """The pixel's footprint [m]."""
    speck: int
    """1 if the face is smaller than that."""


@wp.func_native("""
#if !defined(__CUDA_ARCH__)
for (int offset = 0; offset < sizeof(*faces.data) + 63; offset += 64)
    __builtin_prefetch((const char*)(faces.data + index) + offset);
#endif
return index;
""")
def call_for(faces: wp.array(dtype=Face), index: int) -> int:  # type: ignore[empty-body]
    """Prefetch a face into the CPU's cache. It has a result because Warp 1.8 needs one."""


@wp.func
def read(surfaces: Surfaces, image: Image, place: wp.vec2, footprint: float) -> wp.vec4:
    sheet = Sheet()
    sheet.first = image.first
    sheet.size = image.size
    return sample(surfaces.texels, sheet, place, footprint)


@wp.func
def sway(turns: float) -> float:
    """Parabolic approximation of a sine."""
    x = 2.0 * (turns - wp.floor(turns)) - 1.0
    return 4.0 * x * (1.0 - wp.abs(x))


@wp.func
def grain_at(surfaces: Surfaces, material: int, place: wp.vec2, footprint: float, relief: wp.vec2) -> wp.vec3:
    """A factor on the reflected light. `relief` is the share gained for each unit of slope, east and north."""
    fine = surfaces.images[material]
    broad = surfaces.images[_PATCHES]
    # Domain warping makes every repeat different, since identical ones could fool a feature matcher.
    bent = place + wp.vec2(sway(0.113 * place[0] + 0.271 * place[1]), sway(0.237 * place[0] - 0.097 * place[1])) * 0.11
    value = read(surfaces, fine, bent * fine.density, footprint * fine.density) - wp.vec4(128.0)
    value += (
        read(surfaces, broad, place * broad.density, footprint * broad.density) - wp.vec4(128.0)
    ) * fine.patchiness
    value *= 0.01
    bumped = most(1.0 + relief[0] * value[2] + relief[1] * value[3], 0.2)
    return wp.vec3(1.0 + value[1], 1.0, 1.0 - value[1]) * (most(1.0 + value[0], 0.05) * bumped)


@wp.func
def wrapped(x: float, wrap: int, edge: float) -> float:
    if wrap == _REPEAT:
        return x
    mirrored = 1.0 - wp.abs(x - 2.0 * wp.floor(0.5 * x) - 1.0)
    return within(wp.where(wrap == _MIRROR, mirrored, x), edge, 1.0 - edge)


@wp.func
def texture_at(surfaces: Surfaces, mapping: Mapping, weights: wp.vec3, share: float) -> wp.vec3:
    """`share` is the pixel's area over twice the face's."""
    image = surfaces.images[mapping.image]
    u = wp.dot(weights, mapping.u)
    v = wp.dot(weights, mapping.v)
    if (image.wrap[0] == _BLACK and wp.abs(u - 0.5) > 0.5) or (image.wrap[1] == _BLACK and wp.abs(v - 0.5) > 0.5):
        return wp.vec3()
    footprint = wp.sqrt(share * wp.abs(wp.dot(wp.cross(mapping.u, mapping.v), wp.vec3(1.0))))
    edge = within(footprint, 0.5 / float(image.size), 0.5)
    place = wp.vec2(wrapped(u, image.wrap[0], edge), wrapped(v, image.wrap[1], edge))
    root = read(surfaces, image, place, footprint) * (1.0 / 255.0)
    return wp.vec3(root[0] * root[0], root[1] * root[1], root[2] * root[2])


@wp.func
def surface_at(view: View, surfaces: Surfaces, ray: Ray, seen: Seen) -> Surface:
    solid = placed(view, ray.env, seen.solid)
    face = surfaces.faces[solid.first_face + seen.face]
    p = ray.origin + ray.direction * seen.distance
    local = solid.to_local * (p - solid.position)
    a = face.corners[0] - local
    b = face.corners[1] - local
    c = face.corners[2] - local
    across = wp.cross(b - a, c - a)
    smallness = 1.0 / most(wp.length(across), 1.0e-30)
    flat = across * smallness
    weights = (
        wp.vec3(wp.dot(wp.cross(b, c), flat), wp.dot(wp.cross(c, a), flat), wp.dot(wp.cross(a, b), flat)) * smallness
    )
    facing = -wp.dot(flat, solid.to_local * ray.direction) * solid.scale
    side = wp.sign(facing)
    normal = (weights * face.normals) * side
    # Seen at a slant, a pixel is longer than it is wide. This is the square of the same area.
    footprint = (ray.width + seen.distance * ray.spread) / wp.sqrt(most(wp.abs(facing), 0.02))

    to_world = wp.transpose(solid.to_local) * solid.scale
    surface = Surface()
    surface.footprint = footprint
    surface.speck = wp.where(2.0 * footprint * footprint * smallness > solid.scale * solid.scale, 1, 0)
    mapping = Mapping()
    mapping.image = -1
    if surfaces.mappings.shape[0] > 0:
        mapping = surfaces.mappings[solid.first_face + seen.face]
    if mapping.image >= 0:
        own = footprint / solid.scale
        surface.albedo = texture_at(surfaces, mapping, weights, own * own * smallness)
        surface.axis = -1
    else:
        size = wp.abs(normal)
        axis = wp.where(size[2] >= size[0] and size[2] >= size[1], 2, wp.where(size[1] > size[0], 1, 0))
        east = wp.where(axis == 0, wp.vec3(0.0, 1.0, 0.0), wp.vec3(1.0, 0.0, 0.0))
        north = wp.where(axis == 2, wp.vec3(0.0, 1.0, 0.0), wp.vec3(0.0, 0.0, 1.0))
        surface.albedo = weights * face.colors
        surface.axis = axis
        surface.place = wp.vec2(wp.dot(local, east), wp.dot(local, north)) * solid.scale
        surface.east = to_world * east
        surface.north = to_world * north
    surface.normal = wp.normalize(to_world * normal)
    surface.flat = to_world * (flat * side)
    # Shadow rays start on the curved surface that the normals describe, to avoid the shadow terminator artefact.
    sunk = wp.vec3(wp.dot(a, face.normals[0]), wp.dot(b, face.normals[1]), wp.dot(c, face.normals[2]))
    lift = least(most(side * wp.dot(weights, sunk), 0.0) * solid.scale, 0.03) + 1.0e-3 + 1.0e-6 * wp.length(p)
    surface.lifted = p + surface.flat * lift
    return surface


def pack_surfaces(scene: RayScene) -> Any:
    meshes, device, skin = scene.meshes, scene.device, join_skins(scene.meshes)
    textures = skin.textures if skin else ()
    names = [*MATERIALS, PATCHES]
    used = {PATCHES, *(MATERIALS[index] for index in np.unique(scene.data.solids.numpy()["material"]))}
    pyramids = [grain(name) if name in used else np.zeros((1, 4), np.uint8) for name in names]
    pyramids += [load_texture(texture, kept_side(len(textures))) for texture in textures]

    surfaces = Surfaces()
    surfaces.texels, first, size = pack(pyramids, device)
    surfaces.images = struct_array(
        Image,
        len(pyramids),
        device,
        first=first,
        size=size,
        wrap=[(0, 0)] * len(names) + [[WRAPS.index(wrap) for wrap in texture.wrap] for texture in textures],
        density=[1.0 / GRAINS[name][1] for name in names] + [0.0] * len(textures),
        patchiness=[GRAINS[name][2] for name in names] + [0.0] * len(textures),
    )
    surfaces.faces = _pack_faces(meshes, device)
    if skin:
        image = np.where(skin.which < 0, -1, skin.which + len(names))
        surfaces.mappings = struct_array(Mapping, len(image), device, u=skin.uv[..., 0], v=skin.uv[..., 1], image=image)
    return surfaces


def _pack_faces(meshes: Sequence[Mesh], device: Any) -> Any:
    ends = np.cumsum([0, *(len(mesh.faces) for mesh in meshes)])
    faces = Mirror(wp.empty(max(int(ends[-1]), 1), Face, device=device))

    def fill(number: int) -> None:
        mesh, rows = meshes[number], faces.host[ends[number] : ends[number + 1]]
        rows["corners"] = mesh.points.astype(np.float32).take(mesh.faces, axis=0)
        rows["normals"], rows["colors"] = corner_normals(mesh), mesh.corner_colors

    run_on_all_cores([partial(fill, number) for number in np.argsort(-np.diff(ends))])
    faces.push()
    return faces.array
