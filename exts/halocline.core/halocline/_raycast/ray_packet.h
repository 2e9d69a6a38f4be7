// Follows `bvh_traversal.h`, as the body of `through_together`. A grid's leaves are not stored: each is two cells a side.

auto into_grid = [=](Trees trees, const auto& terrain, const auto& solid, int index, const Rays& all, unsigned rays,
                     Met& met) HALOCLINE_INLINE {
    const auto& grid = terrain.grids.data[solid.grid];
    const int across = (grid.columns + 1) >> 1;
    const float east = 1.0f / grid.density.c[0], north = 1.0f / grid.density.c[1];
    descend(trees.forks, solid.root, all, rays, met,
            [&](int number, unsigned reaching, const Heading& heading) HALOCLINE_INLINE {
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
                strike(corners, faces, index, all, reaching, heading, false, met);
            });
};

auto search = [=](auto tree, Trees trees, const auto& terrain, auto placed, const Rays& all, unsigned sound, Met& met)
                  HALOCLINE_APART {
                      descend(tree, 0, all, sound, met, [&](int index, unsigned rays, const Heading&) HALOCLINE_INLINE {
                          if (placed[index].grid >= 0)
                              into_grid(trees, terrain, placed[index], index, all, rays, met);
                          else
                              into_mesh(trees, placed[index], index, all, rays, false, met);
                      });
                  };

Rays given, all;
Met met;
given.origin = origin;
for (int ray = 0; ray < RAYS; ++ray) {
    for (int axis = 0; axis < 3; ++axis)
        given.direction[axis][ray] = bundle.data[ray][axis];
    met.distances[ray] = bundle.data[ray][3];
    met.solids[ray] = -1;
}
const unsigned sound = aim(all, given, unturned, wp::vec3()) & ~0u >> (RAYS - count);
// The ground comes first, since it hides the most.
const decltype(&scene.fixed) tops[] = {&scene.plots, &scene.fixed, &scene.living};
for (auto tree : tops)
    if (tree->shape.dims[0])
        search(tree->data, trees, scene.terrain, scene.solids.data, all, sound, met);
for (int ray = 0; ray < count; ++ray)
    describe(met, all, ray, scene.solids.data, found.data[ray]);
