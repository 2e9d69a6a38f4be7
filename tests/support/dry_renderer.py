"""A stand-in for RTX that shares no code with the core: it draws a stage's meshes, with no water, through a USD camera.

Lights follow the UsdLux specification, and rays are cast by Warp's own mesh queries. Surfaces are matt and opaque, and
the dome is never hidden. As in RTX, a camera's aperture offsets and its vertical aperture are ignored.
"""

import numpy as np
import trimesh
import warp as wp
from pxr import Usd, UsdGeom, UsdLux

NOW = Usd.TimeCode.Default()
EXPOSURE = 1.10267 * 0.02 * (100 / 100) / 5**2
"""UsdGeomCamera's responsivity x time x iso / 100 / fStop^2, with RTX's defaults."""


@wp.kernel(enable_backward=False)
def _cast(mesh: wp.uint64, rays: wp.array2d(dtype=wp.vec3), hits: wp.array(dtype=wp.vec2)):
    hit = wp.mesh_query_ray(mesh, rays[0, wp.tid()], rays[1, wp.tid()], 1.0e5)
    hits[wp.tid()] = wp.vec2(wp.inf, 0.0)
    if hit.result:
        hits[wp.tid()] = wp.vec2(hit.t, float(hit.face))


def matrix(prim):
    return np.array(UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(NOW)).T


def is_shown(prim):
    imageable = UsdGeom.Imageable(prim)
    return imageable.ComputeVisibility() != "invisible" and imageable.ComputePurpose() == "default"


def _triangles(prim):
    if prim.IsA(UsdGeom.Cube):
        points = trimesh.creation.box([prim.GetAttribute("size").Get()] * 3).triangles
    else:
        counts, indices = (np.array(prim.GetAttribute(f"faceVertex{each}").Get()) for each in ("Counts", "Indices"))
        faces = indices.reshape(len(counts), -1)
        faces = faces if faces.shape[1] == 3 else trimesh.geometry.triangulate_quads(faces)
        points = np.array(prim.GetAttribute("points").Get())[faces]
    return trimesh.transform_points(points.reshape(-1, 3), matrix(prim)).reshape(-1, 3, 3)


class _Triangles:
    def __init__(self, prims):
        parts = [_triangles(prim) for prim in prims]
        colors = [UsdGeom.Gprim(prim).GetDisplayColorPrimvar().ComputeFlattened() or [(0.5,) * 3] for prim in prims]
        far = [[[0, 0, 9e5], [1, 0, 9e5], [0, 1, 9e5]]]
        corners = np.concatenate([*parts, far])
        self.albedo = np.repeat([*(np.mean(each, axis=0) for each in colors), (0, 0, 0)], [*map(len, parts), 1], axis=0)
        across = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        self.normals = across / np.maximum(np.linalg.norm(across, axis=1, keepdims=True), 1e-30)
        points = wp.array(corners.reshape(-1, 3), dtype=wp.vec3, device="cpu")
        self._mesh = wp.Mesh(points, wp.array(np.arange(len(points)), dtype=int, device="cpu"))

    def cast(self, origins, directions):
        rays = wp.array(np.stack(np.broadcast_arrays(origins, directions)), dtype=wp.vec3, device="cpu")
        hits = wp.empty(rays.shape[1], dtype=wp.vec2, device="cpu")
        wp.launch(_cast, len(hits), [self._mesh.id, rays, hits], device="cpu")
        return hits.numpy()[:, 0].astype(float), hits.numpy()[:, 1].astype(int)


class Snapshot:
    """A stage as it is now. `blur` smears the picture over that many pixels each way, as a denoiser would."""

    def __init__(self, stage, blur=0):
        prims = [prim for prim in stage.Traverse() if prim.IsA(UsdGeom.Imageable) and is_shown(prim)]
        shapes = [prim for prim in prims if prim.IsA(UsdGeom.Mesh) or prim.IsA(UsdGeom.Cube)]
        casters = [prim for prim in shapes if not prim.GetAttribute("primvars:doNotCastShadows").Get()]
        self._seen, self._blur, self._lights = _Triangles(shapes), blur, []
        for prim in filter(lambda each: each.HasAPI(UsdLux.LightAPI), prims):
            light = UsdLux.LightAPI(prim)
            links = light.GetShadowLinkCollectionAPI().ComputeMembershipQuery()
            blockers = _Triangles([each for each in casters if links.IsPathIncluded(each.GetPath())])
            names = [each.GetName() for each in prim.GetAttributes() if each.GetName().startswith("inputs:")]
            inputs = {name.removeprefix("inputs:"): prim.GetAttribute(name).Get() for name in names}
            self._lights.append((prim.GetTypeName(), inputs, matrix(prim), blockers))

    def draw(self, camera, width, height):
        """Through a Gf.Camera: tone-mapped RGBA, and depth along the axis."""
        pose, pitch = np.array(camera.transform).T, camera.horizontalAperture / camera.focalLength / width
        rows, columns = np.indices((height, width)).reshape(2, -1) + 0.5
        rays = np.stack([(columns - width / 2) * pitch, (height / 2 - rows) * pitch, -np.ones(len(rows))], axis=1)
        rays, near = rays @ pose[:3, :3].T, camera.clippingRange.min
        depth, faces = self._seen.cast(pose[:3, 3] + near * rays, rays)
        depth = np.where(depth + near < camera.clippingRange.max, depth + near, np.inf)
        hit = np.isfinite(depth)
        normals = self._seen.normals[faces[hit]]
        normals *= -np.sign((normals * rays[hit]).sum(axis=1, keepdims=True))
        points = pose[:3, 3] + rays[hit] * depth[hit, None] + 1e-3 * normals
        radiance = np.zeros((len(rays), 3))
        for kind, inputs, at, blockers in self._lights:
            emitted = inputs["intensity"] * 2 ** inputs["exposure"] * np.array(inputs["color"])
            if kind == "DomeLight":
                radiance += emitted * np.where(hit[:, None], self._seen.albedo[faces], 1.0)
            elif hit.any():
                share = _illuminance(kind, inputs, at, blockers, points, normals)
                radiance[hit] += self._seen.albedo[faces[hit]] / np.pi * emitted * share[:, None]
        x = (EXPOSURE * radiance).reshape(height, width, 3)
        for axis in (0, 1) if self._blur else ():
            edges = np.arange(x.shape[axis])
            x = np.mean([x.take(edges + n, axis, mode="clip") for n in range(-self._blur, self._blur + 1)], axis=0)
        shown = np.clip(x * (2.51 * x + 0.03) / (x * (2.43 * x + 0.59) + 0.14), 0, 1)
        srgb = np.where(shown < 0.0031308, 12.92 * shown, 1.055 * shown ** (1 / 2.4) - 0.055)
        rgba = np.dstack([np.rint(255 * srgb), np.full((height, width), 255)]).astype(np.uint8)
        return rgba, depth.reshape(height, width).astype(np.float32)


def _illuminance(kind, inputs, at, blockers, points, normals):
    """Illuminance for each unit of a light's intensity."""
    back = at[:3, 2] / np.linalg.norm(at[:3, 2])
    if kind == "DistantLight":
        assert inputs["normalize"]
        toward, distance, share = np.broadcast_to(back, points.shape), np.inf, 1.0
    else:
        assert kind == "SphereLight" and not inputs["normalize"]
        distance = np.linalg.norm(at[:3, 3] - points, axis=1)
        toward = (at[:3, 3] - points) / distance[:, None]
        radius, ahead = inputs["radius"] * np.linalg.norm(at[:3, 0]), toward @ back
        inside = ahead > np.cos(np.radians(inputs["shaping:cone:angle"]))
        share = np.pi * (radius / distance) ** 2 * np.abs(ahead) ** inputs["shaping:focus"] * inside
    return share * np.maximum((toward * normals).sum(axis=1), 0) * (blockers.cast(points, toward)[0] >= distance)
