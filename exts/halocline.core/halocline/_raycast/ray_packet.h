// The body of `trace_packet`, after `bvh_traversal.h`. A height field's leaves are implicit: each is 2 by 2 cells.

auto intersect_grid = [=](Trees trees, const auto& terrain, const auto& solid, int index, const Rays& all, unsigned rays,
                     Hits& hits) HALOCLINE_INLINE {
    const auto& grid = terrain.grids.data[solid.grid];
    const int across = (grid.columns + 1) >> 1;
    const float east = 1.0f / grid.density.c[0], north = 1.0f / grid.density.c[1];
    traverse(trees.nodes, solid.root, all, rays, hits,
            [&](int number, unsigned reaching, const Octant& octant) HALOCLINE_INLINE {
                const int top = number / across, left = number - top * across;
                float corners[72];
                int faces[8];
#pragma unroll
                for (int cell = 0; cell < 4; ++cell) {
                    // Past the grid's edge, a cell repeats its neighbour.
                    const int column = wp::min(2 * left + (cell & 1), grid.columns - 1);
                    const int line = wp::min(2 * top + (cell >> 1), grid.rows - 1);
                    const int own = grid.first_cell + line * grid.columns + column, falling = terrain.falling.data[own];
                    const float* heights =
                        terrain.heights.data + grid.first_height + line * (grid.columns + 1) + column;
                    auto put = [&](int half, int corner, int x, int y) HALOCLINE_INLINE {
                        float* to = corners + 24 * corner + 2 * cell + half;
                        to[0] = grid.corner.c[0] + (float)(column + x) * east;
                        to[8] = grid.corner.c[1] + (float)(line + y) * north;
                        to[16] = heights[y * (grid.columns + 1) + x];
                    };
                    put(0, 0, 0, 0), put(0, 1, 1, 0), put(0, 2, 1 - falling, 1);
                    put(1, 0, 1, 1), put(1, 1, 0, 1), put(1, 2, falling, 0);
                    faces[2 * cell] = terrain.faces.data[2 * own];
                    faces[2 * cell + 1] = terrain.faces.data[2 * own + 1];
                }
                intersect_leaf(corners, faces, index, all, reaching, octant, false, hits);
            });
};

auto search = [=](auto tree, Trees trees, const auto& terrain, auto instances, const Rays& all, unsigned valid, Hits& hits)
                  HALOCLINE_NOINLINE {
                      traverse(tree, 0, all, valid, hits, [&](int index, unsigned rays, const Octant&) HALOCLINE_INLINE {
                          if (instances[index].detached)
                              return;
                          if (instances[index].grid >= 0)
                              intersect_grid(trees, terrain, instances[index], index, all, rays, hits);
                          else
                              intersect_mesh(trees, instances[index], index, all, rays, false, hits);
                      });
                  };

Rays given, all;
Hits hits;
given.origin = origin;
for (int ray = 0; ray < RAYS; ++ray) {
    for (int axis = 0; axis < 3; ++axis)
        given.direction[axis][ray] = packet.data[ray][axis];
    hits.distances[ray] = packet.data[ray][3];
    hits.solids[ray] = -1;
}
const unsigned valid = transform_rays(all, given, no_rotation, wp::vec3()) & ~0u >> (RAYS - count);
// Height fields come first, since they occlude the most.
const decltype(&scene.fixed_tlas) tops[] = {&scene.terrain_tlas, &scene.fixed_tlas, &scene.animated_tlas};
for (auto tree : tops)
    if (tree->shape.dims[0])
        search(tree->data, trees, scene.terrain, scene.solids.data, all, valid, hits);
for (int ray = 0; ray < count; ++ray)
    pack_hit(hits, all, ray, scene.solids.data, found.data[ray]);
