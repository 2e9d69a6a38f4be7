"""Ray casting through BVHs and height fields, against Embree."""

import numpy as np
import pytest
import trimesh
import warp as wp
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import halocline
from halocline._mesh.mesh import Mesh
from halocline._raycast import bvh
from halocline._raycast.bvh import BvhNode, BvhSet, Instance, PackedHit
from halocline._raycast.heightfield import as_height_field
from halocline._raycast.queries import SceneData
from halocline._sim.simulation import core_of
from support.common import DEVICE, add_mesh, alone, block, grid_faces, new_stage, slab


def embree_distances(points, faces, origins, directions):
    scene = pytest.importorskip("embreex.rtcore_scene").EmbreeScene()
    pytest.importorskip("embreex.mesh_construction").TriangleMesh(scene, np.float32(points), np.int32(faces))
    distances = scene.run(np.float32(origins), np.float32(directions), query="DISTANCE")
    return np.where(distances < 1e9, distances, np.inf)


def seabed(random, rows, columns, roughness):
    """A grid with its diagonals, its faces and its points in no order."""
    x, y = np.meshgrid(np.linspace(-20, 20, columns), np.linspace(-9, 13, rows))
    z = 2 * np.sin(x / 3) * np.cos(y / 4) + roughness * random.normal(size=x.shape)
    quads = grid_faces(rows, columns)
    quads = np.where(random.random((len(quads), 1)) < 0.5, quads, np.roll(quads, 1, axis=1))
    order = random.permutation(x.size)
    faces = np.argsort(order)[random.permutation(quads[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3))]
    return np.stack([x, y, z], axis=-1).reshape(-1, 3)[order], faces


def load_mesh(folder, points, faces):
    stage = new_stage(folder / "bed.usdc")
    add_mesh(stage, "/Bed", points, faces)
    stage.Save()
    return halocline.load(folder / "bed.usdc", device=DEVICE)


@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(5, 90),
    columns=st.integers(5, 150),
    roughness=st.sampled_from([0, 0.05, 1]),
    jitter=st.booleans(),
)
def test_heightfield_and_bvh_hits_on_a_seabed_match_embree(tmp_path_factory, seed, rows, columns, roughness, jitter):
    random = np.random.default_rng(seed)
    points, faces = seabed(random, rows, columns, roughness)
    points[:, :2] += jitter * random.uniform(-0.05, 0.05, (len(points), 2))
    assert (as_height_field(Mesh(points, faces)) is None) == jitter
    origins, directions = random.uniform(-1, 1, (6000, 3)) * (30, 20, 5), random.normal(size=(6000, 3)) * (1, 1, 0.4)
    directions[:900] = np.repeat(np.vstack([np.eye(3), -np.eye(3)]), 150, axis=0)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    ours, theirs = (
        load_mesh(tmp_path_factory.mktemp("bed"), points, faces).raycast(origins, directions),
        embree_distances(points, faces, origins, directions),
    )
    assert np.isfinite(theirs).sum() > 500
    # A ray that only grazes a ridge may fall either way.
    assert (~np.isclose(ours, theirs, rtol=0, atol=2e-3)).sum() <= 2


def test_heightfield_traversal_is_watertight_at_edges_and_corners(tmp_path):
    points, faces = seabed(np.random.default_rng(1), 45, 81, 0.05)
    sim, targets = load_mesh(tmp_path, points, faces), np.concatenate([points, points[faces[:, :2]].mean(axis=1)])
    assert sim.raycast(targets + np.array([0, 0, 10]), [0, 0, -1]) == pytest.approx(10, abs=1e-4)
    assert sim.raycast(targets - np.array([0, 0, 10]), [0, 0, 3]) == pytest.approx(10, abs=1e-4)
    inner = targets[(np.abs(targets[:, 0]) < 19) & (np.abs(targets[:, 1] - 2) < 10)]
    assert sim.raycast([0, 2, 200], inner - [0, 2, 200]) == pytest.approx(
        np.linalg.norm(inner - [0, 2, 200], axis=1), abs=1e-3
    )


@given(seed=st.integers(0, 10**6), grid=st.booleans())
def test_clearance_is_the_distance_to_the_nearest_triangle(tmp_path_factory, seed, grid):
    random = np.random.default_rng(seed)
    points, faces = seabed(random, 20, 30, 0.3)
    faces = faces if grid else faces[1:]
    probes = random.uniform(-1, 1, (20, 3)) * (22, 14, 4)
    nearest = [
        np.linalg.norm(trimesh.triangles.closest_point(points[faces], np.tile(p, (len(faces), 1))) - p, axis=1).min()
        for p in probes
    ]
    found = core_of(load_mesh(tmp_path_factory.mktemp("bed"), points, faces)).scene.clearance(probes, 2.0)
    assert found == pytest.approx(np.where(np.array(nearest) < 2, nearest, np.inf), abs=1e-4)


def test_range_limit_misses_and_no_rays():
    sim, _ = alone(block(), props=[slab()])
    assert sim.raycast([5, 0, 0], [[0, 0, -1], [0, 0, 1], [1, 0, -1]], 12).tolist() == pytest.approx(
        [10, np.inf, np.inf]
    )
    assert sim.raycast(np.zeros((0, 3)), np.zeros((0, 3))).shape == (0,)


def test_a_vehicle_is_hit_where_it_is_now_but_not_from_inside():
    sim, body = alone(block((1, 1, 1), linear_damping=[0] * 6), (0, 0, -5), props=[slab()], num_envs=2)
    body.apply_wrench([[0] * 6, [1000, 0, 0, 0, 0, 0]])
    sim.step(800)
    for env, x in enumerate(body.position[:, 0]):
        assert sim.raycast([10, 0, -5], [-1, 0, 0], env=env) == pytest.approx(9.5 - x, abs=1e-5)
    assert body.position[1, 0] > 1.9 and sim.raycast(body.position[0], [0, 0, -1]) == pytest.approx(5)


def test_a_site_in_map_coordinates_keeps_its_millimetres():
    east, north = 673_000.0, 9_371_000.0
    sim, _ = alone(block(), (east, north, -5), props=[slab(position=(east + 10.123, north, -5), size=(2, 2, 2))])
    assert sim.raycast([east + 1.001, north, -5], [1, 0, 0]) == pytest.approx(8.122, abs=2e-4)


def test_bvh_traversal_of_a_closed_mesh_is_watertight_however_uneven_its_triangles(tmp_path):
    ball = trimesh.creation.icosphere(4)
    # Squeezed towards one pole, so that its triangles differ in size by a factor of thousands.
    points = ball.vertices + np.array([0, 0, 0.999])
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    targets = np.concatenate([points, points[ball.edges_unique].mean(axis=1)]).astype(np.float32)
    sim = load_mesh(tmp_path, points, ball.faces)
    for origin in ([0, 0, 0.5], [0.1, -0.2, 0.7]):
        assert np.isfinite(sim.raycast(origin, targets - origin)).all()


def test_a_bvh_of_duplicate_triangles_and_slivers_is_traversed_whole(tmp_path):
    points = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 2], [0.1, 0, 2], [0, 0.1, 2], [2, 0, 0]]
    sim = load_mesh(tmp_path, points, [[0, 1, 2]] * 3000 + [[0, 1, 6]] * 50 + [[3, 4, 5]])
    origins = [[0.02, 0.02, 5], [0.3, 0.3, 5], [1.5, 0.3, 5]]
    assert sim.raycast(origins, [0, 0, -1]).tolist() == pytest.approx([3, 5, np.inf])


def packet_depths_and_rays(folder, points, faces, position, rpy_deg, fov_deg):
    """What a camera, whose rays go in packets, finds; and the same rays' origins and directions."""
    stage = new_stage(folder / "bed.usdc")
    add_mesh(stage, "/Bed", points, faces)
    stage.Save()
    eye = {"name": "eye", "type": "camera", "width": 61, "height": 43, "fov_deg": fov_deg}
    # On a boom, since the camera may be under the bed and a vehicle may not.
    eye |= {"position": [0, 0, position[2] - 40], "rpy_deg": rpy_deg}
    rov = {"name": "v", "model": block(), "position": [*position[:2], 40], "sensors": [eye]}
    scenario = {"version": 1, "world": str(folder / "bed.usdc"), "water": {"level": 1000}, "vehicles": [rov]}
    frame = halocline.load(scenario, device=DEVICE).vehicles["v"].sensors["eye"].read()
    (fx, _, cx), (_, fy, cy), _ = frame.intrinsics
    row, column = np.indices((43, 61)).reshape(2, -1)
    along = Rotation.from_euler("xyz", rpy_deg, degrees=True).apply(
        np.column_stack([np.ones(row.size), (cx - column) / fx, (cy - row) / fy])
    )
    lengths = np.linalg.norm(along, axis=1)
    return frame.depth.ravel() * lengths, np.tile(position, (row.size, 1)), along / lengths[:, None]


@given(
    seed=st.integers(0, 10**6),
    rows=st.sampled_from([2, 3, 18, 45]),
    columns=st.sampled_from([17, 18, 150]),
    jitter=st.booleans(),
    fov_deg=st.sampled_from([5, 80, 170]),
    rpy_deg=st.sampled_from([[0, 90, 0], [0, 0, 0], [20, 25, 10], [0, 40, -130]]),
)
def test_bvh_packet_traversal_matches_embree(tmp_path_factory, seed, rows, columns, jitter, fov_deg, rpy_deg):
    random = np.random.default_rng(seed)
    points, faces = seabed(random, rows, columns, 0.5)
    points[:, :2] += jitter * random.uniform(-0.05, 0.05, (len(points), 2))
    position = [-10.0, 2.0, 0.4 if rpy_deg[1] == 0 else 5.0]
    ours, *rays = packet_depths_and_rays(tmp_path_factory.mktemp("bed"), points, faces, position, rpy_deg, fov_deg)
    theirs = embree_distances(points, faces, *rays)
    assert np.isfinite(theirs).any() and (~np.isclose(ours, theirs, rtol=0, atol=2e-3)).sum() <= 2


def test_bvh_packet_traversal_is_watertight_at_vertices(tmp_path):
    # With a focal length of 30.5 pixels, from 30.5 m up, every pixel looks at a whole number of metres.
    x, y = np.meshgrid(np.arange(-40.0, 41), np.arange(-40.0, 41))
    points = np.stack([x, y, 0 * x], axis=-1).reshape(-1, 3)
    faces = grid_faces(81, 81)[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3)
    for name, some in (("grid", faces), ("mesh", faces[1:])):
        (tmp_path / name).mkdir()
        ours, _, directions = packet_depths_and_rays(tmp_path / name, points, some, [0, 0, 30.5], [0, 90, 0], 90)
        assert ours == pytest.approx(-30.5 / directions[:, 2], abs=1e-3)


@wp.func_native("#define HALOCLINE_ONE_LANE\n" + bvh.TRACE_RAY_SOURCE)
def trace_ray_in_one_lane(
    bvhs: BvhSet,
    solids: wp.array(dtype=Instance),
    fixed: wp.array(dtype=BvhNode),
    animated: wp.array(dtype=BvhNode),
    origin: wp.vec3,
    direction: wp.vec3,
    limit: float,
    closest: bool,
) -> PackedHit: ...


@wp.kernel(enable_backward=False)
def cast_scalar(scene: SceneData, rays: wp.array2d(dtype=wp.vec3), found: wp.array(dtype=PackedHit)):
    ray = wp.tid()
    found[ray] = trace_ray_in_one_lane(
        scene.bvhs, scene.solids, scene.fixed_tlas, scene.animated_tlas, rays[0, ray], rays[1, ray], 1.0e9, True
    )


def test_gpu_bvh_traversal_matches_embree(tmp_path):
    random = np.random.default_rng(3)
    points, faces = seabed(random, 40, 50, 0.5)
    rays = np.array([random.uniform(-1, 1, (3000, 3)) * (20, 10, 5), Rotation.random(3000, 3).apply([1, 0, 0])])
    scene, found = core_of(load_mesh(tmp_path, points, faces[1:])).scene, wp.empty(3000, dtype=PackedHit, device=DEVICE)
    given = wp.array(rays.astype(np.float32), dtype=wp.vec3, device=DEVICE)
    wp.launch(cast_scalar, 3000, [scene.data, given, found], device=DEVICE)
    ours, theirs = found.numpy(), embree_distances(points, faces[1:], *rays)
    assert np.isfinite(theirs).sum() > 500
    assert np.where(ours[:, 4] >= 0, ours[:, 0], np.inf) == pytest.approx(theirs, abs=2e-3)
