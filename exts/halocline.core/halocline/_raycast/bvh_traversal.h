// BVH traversal for RAYS rays with a common origin, over the nodes of `bvh.py`. It begins a Warp function's body.
//
// It is C++ because a CPU must test a node's eight boxes, or a leaf's eight triangles, with SIMD instructions,
// and Warp has no types for that. Only the width of `Lanes` differs between a CPU and a GPU.

#if defined(__CUDA_ARCH__) || defined(HALOCLINE_ONE_LANE)
#define HALOCLINE_INLINE
#define HALOCLINE_NOINLINE
enum : int { WIDTH = 1 };
typedef float Lanes;
typedef int Mask;
auto reduce_min = [](Lanes one) { return one; };
auto to_mask = [](bool is) { return -(int)is; };
auto bits = [](bool is) { return unsigned(is); };
#else
#define HALOCLINE_INLINE __attribute__((always_inline))
#define HALOCLINE_NOINLINE __attribute__((noinline))
#if defined(__AVX__)
enum : int { WIDTH = 8 };
#else
enum : int { WIDTH = 4 };
#endif
typedef float Lanes __attribute__((vector_size(4 * WIDTH), aligned(4)));
typedef int Mask __attribute__((vector_size(4 * WIDTH), aligned(4)));
auto reduce_min = [](Lanes lanes) HALOCLINE_INLINE { return __builtin_reduce_min(lanes); };
auto to_mask = [](Mask is) HALOCLINE_INLINE { return is; };
auto bits = [](Mask is) HALOCLINE_INLINE {
    typedef bool Flags __attribute__((ext_vector_type(WIDTH)));
    return unsigned(__builtin_bit_cast(unsigned char, __builtin_convertvector(is, Flags))) & ((1u << WIDTH) - 1u);
};
#endif

static constexpr unsigned BIT[32] = {
    1u << 0,  1u << 1,  1u << 2,  1u << 3,  1u << 4,  1u << 5,  1u << 6,  1u << 7,  1u << 8,  1u << 9,  1u << 10,
    1u << 11, 1u << 12, 1u << 13, 1u << 14, 1u << 15, 1u << 16, 1u << 17, 1u << 18, 1u << 19, 1u << 20, 1u << 21,
    1u << 22, 1u << 23, 1u << 24, 1u << 25, 1u << 26, 1u << 27, 1u << 28, 1u << 29, 1u << 30, 1u << 31,
};
auto lowest_bit = [](unsigned mask) HALOCLINE_INLINE {
#if defined(__CUDA_ARCH__)
    return __ffs(mask) - 1;
#else
    return __builtin_ctz(mask);
#endif
};
auto min_of = [](Lanes a, Lanes b) HALOCLINE_INLINE { return a < b ? a : b; };
auto max_of = [](Lanes a, Lanes b) HALOCLINE_INLINE { return a > b ? a : b; };
auto row = [](const float* first, int offset) HALOCLINE_INLINE { return *(const Lanes*)(first + offset); };

// A set of rays is a bit mask.
auto each = [=](unsigned rays, auto act) HALOCLINE_INLINE {
    if constexpr (RAYS == 1)
        act(0);
    else
        for (; rays; rays &= rays - 1)
            act(lowest_bit(rays));
};

struct Rays {
    wp::vec3 origin;
    float direction[3][RAYS];
    float inverse[3][RAYS];
};

// Transforms rays. Those that are then NaN, and would enter every box, are left out of the returned mask.
auto transform_rays = [=](Rays& to, const Rays& from, const wp::mat33& turn, const wp::vec3& middle) HALOCLINE_INLINE {
    to.origin = wp::mul(turn, wp::sub(from.origin, middle));
    const float far = wp::dot(to.origin, to.origin);
    unsigned valid = 0;
    auto some = [&](auto zero, int ray) HALOCLINE_INLINE {
        typedef decltype(zero) Any __attribute__((aligned(4)));
        Any size = far - zero;
        for (int axis = 0; axis < 3; ++axis) {
            auto part = [&](int k)
                            HALOCLINE_INLINE { return *(const Any*)(from.direction[k] + ray) * turn.data[axis][k]; };
            const Any step = part(0) + part(1) + part(2);
            *(Any*)(to.direction[axis] + ray) = step;
            *(Any*)(to.inverse[axis] + ray) = 1.0f / (step * step < 1.0e-37f ? 1.0e-20f - zero : step);
            size += step * step;
        }
        return size < 1.0e38f;
    };
    if constexpr (RAYS == 1)
        valid = some(0.0f, 0);
    else
        for (int ray = 0; ray < RAYS; ray += WIDTH)
            valid |= bits(some(Lanes{}, ray)) << ray;
    return valid;
};

// What coherent rays share: the sign of each direction component, and the dominant axis.
struct Octant {
    // The offsets of the near planes in a node.
    int near[3];
    // The dominant axis is last.
    int axes[3];
    // Bounds on their inverse directions; set only for MIN_PACKET or more.
    float low[3], high[3];
};

enum : int { MIN_PACKET = 7 };

auto count_bits = [](unsigned rays) HALOCLINE_INLINE {
#if defined(__CUDA_ARCH__)
    return __popc(rays);
#else
    return __builtin_popcount(rays);
#endif
};

// Removes from `left`, and returns, its first ray and all that are coherent with it.
auto take_coherent = [=](const Rays& all, unsigned& left, Octant& octant) HALOCLINE_INLINE {
    const int first = RAYS == 1 ? 0 : lowest_bit(left);
    auto speed = [&](int axis) HALOCLINE_INLINE { return all.direction[axis][first] * all.direction[axis][first]; };
    const int flat = speed(1) > speed(0), z = speed(2) > speed(flat) ? 2 : flat, x = z == 2 ? 0 : z + 1;
    octant.axes[0] = x, octant.axes[1] = 3 - z - x, octant.axes[2] = z;
    for (int axis = 0; axis < 3; ++axis)
        octant.near[axis] = 16 * axis + (all.inverse[axis][first] < 0.0f ? 8 : 0);
    unsigned coherent = left;
    if constexpr (RAYS > 1) {
        unsigned same = 0;
        for (int ray = 0; ray < RAYS; ray += WIDTH) {
            // An axis that is nearly dominant will do.
            const Lanes dominant = row(all.direction[z], ray) * row(all.direction[z], ray) * 16.0f;
            Mask fits = Mask{} - 1;
            for (int axis = 0; axis < 3; ++axis) {
                const Lanes step = row(all.direction[axis], ray), sign = all.inverse[axis][first] - Lanes{};
                fits &=
                    to_mask(step * step <= dominant) & ~(to_mask(row(all.inverse[axis], ray) < 0.0f) ^ to_mask(sign < 0.0f));
            }
            same |= bits(fits) << ray;
        }
        coherent &= same | 1u << first;
        if (count_bits(coherent) >= MIN_PACKET)
            for (int axis = 0; axis < 3; ++axis) {
                Lanes low = all.inverse[axis][first] - Lanes{}, high = low;
                for (int ray = 0; ray < RAYS; ray += WIDTH) {
                    const Mask among = to_mask((*(const Mask*)(BIT + ray) & (int)coherent) != 0);
                    low = among < 0 ? min_of(row(all.inverse[axis], ray), low) : low;
                    high = among < 0 ? max_of(row(all.inverse[axis], ray), high) : high;
                }
                octant.low[axis] = reduce_min(low), octant.high[axis] = -reduce_min(-high);
            }
    }
    left &= ~coherent;
    return coherent;
};

struct Hits {
    float distances[RAYS];
    // -1 for none.
    int solids[RAYS];
    int faces[RAYS];
    // Not normalised, facing either way, in the instance's frame.
    float normals[RAYS][3];
};

// Slab test. Returns a mask of the child boxes that are hit, and gives each one's rays and least entry distance.
auto intersect_node = [=](const float* planes, const Rays& all, unsigned rays, const Octant& octant, const Hits& hits,
                      unsigned* entering, float* entry) HALOCLINE_INLINE {
    unsigned entered = 0;
    for (int lane = 0; lane < 8; lane += WIDTH) {
        Lanes near[3], far[3];
        for (int axis = 0; axis < 3; ++axis) {
            near[axis] = row(planes + lane, octant.near[axis]) - all.origin.c[axis];
            far[axis] = (row(planes + lane, octant.near[axis] ^ 8) - all.origin.c[axis]) * 1.000001f;
        }
        // Each of the two gives the distances to the planes of one axis.
        auto start = [&](auto to_near)
                         HALOCLINE_INLINE { return max_of(max_of(to_near(0), to_near(1)), max_of(to_near(2), Lanes{})); };
        auto end = [&](auto to_far, Lanes limit)
                       HALOCLINE_INLINE { return min_of(min_of(to_far(0), to_far(1)), min_of(to_far(2), limit)); };
        if constexpr (RAYS > 1) {
            if (count_bits(rays) >= MIN_PACKET) {
                // Interval arithmetic culls most boxes for the whole packet. The rest are tested on many rays at once.
                const Lanes enter = start(
                    [&](int k) HALOCLINE_INLINE { return min_of(near[k] * octant.low[k], near[k] * octant.high[k]); });
                const Lanes leave =
                    end([&](int k) HALOCLINE_INLINE { return max_of(far[k] * octant.low[k], far[k] * octant.high[k]); },
                        3.0e38f - Lanes{});
                *(Lanes*)(entry + lane) = enter;
                float nears[3][WIDTH], fars[3][WIDTH];
                for (int axis = 0; axis < 3; ++axis)
                    *(Lanes*)nears[axis] = near[axis], *(Lanes*)fars[axis] = far[axis];
                each(bits(enter <= leave), [&](int box) HALOCLINE_INLINE {
                    unsigned inside = 0;
                    for (int ray = 0; ray < RAYS; ray += WIDTH) {
                        const Lanes from =
                            start([&](int k) HALOCLINE_INLINE { return row(all.inverse[k], ray) * nears[k][box]; });
                        const Lanes to =
                            end([&](int k) HALOCLINE_INLINE { return row(all.inverse[k], ray) * fars[k][box]; },
                                row(hits.distances, ray));
                        inside |= bits(from <= to) << ray;
                    }
                    entering[lane + box] = inside & rays;
                    entered |= unsigned((inside & rays) != 0) << (lane + box);
                });
                continue;
            }
        }
        Lanes earliest = 3.0e38f - Lanes{};
        Mask inside = {};
        each(rays, [&](int ray) HALOCLINE_INLINE {
            const Lanes enter = start([&](int k) HALOCLINE_INLINE { return near[k] * all.inverse[k][ray]; });
            const Lanes leave =
                end([&](int k) HALOCLINE_INLINE { return far[k] * all.inverse[k][ray]; }, hits.distances[ray] - Lanes{});
            inside |= RAYS == 1 ? to_mask(enter <= leave) : to_mask(enter <= leave) & (int)BIT[ray];
            earliest = RAYS == 1 ? enter : min_of(enter, earliest);
        });
        entered |= bits(RAYS == 1 ? inside < 0 : inside != 0) << lane;
        *(Lanes*)(entry + lane) = earliest;
        *(Mask*)(entering + lane) = inside;
    }
    return entered;
};

// Calls `at_leaf` for each leaf, front to back, with the rays that reach it and their `Octant`.
auto traverse = [=](auto nodes, int root, const Rays& all, unsigned left, const Hits& hits,
                   auto at_leaf) HALOCLINE_INLINE {
    struct StackEntry {
        int node;
        unsigned rays;
        float distance;
    } stack[7 * MAX_DEPTH + 1];
    while (left) {
        Octant octant;
        StackEntry now = {root, take_coherent(all, left, octant), 0.0f};
        int top = 0;
        while (now.rays) {
            if (now.node >= 0) {
                float entry[8];
                unsigned entering[8];
                unsigned entered = intersect_node(nodes[now.node].planes.c, all, now.rays, octant, hits, entering, entry);
                if (entered) {
                    const int* children = nodes[now.node].children.c;
                    auto child = [&](int lane) HALOCLINE_INLINE {
                        return StackEntry{children[lane], RAYS == 1 ? 1u : entering[lane], entry[lane]};
                    };
                    int first = lowest_bit(entered);
                    for (const int base = top; entered &= entered - 1; ++top) {
                        const int other = lowest_bit(entered), sooner = entry[other] < entry[first] ? other : first;
                        const StackEntry later = child(other + first - sooner);
                        int at = top;
                        for (; at > base && stack[at - 1].distance < later.distance; --at)
                            stack[at] = stack[at - 1];
                        stack[at] = later;
                        first = sooner;
                    }
                    now = child(first);
                    continue;
                }
            } else {
                at_leaf(-1 - now.node, now.rays, octant);
            }
            for (now.rays = 0; top > 0 && !now.rays;) {
                now = stack[--top];
                unsigned reaching = 0;
                if constexpr (RAYS == 1)
                    reaching = hits.distances[0] >= now.distance;
                else
                    for (int ray = 0; ray < RAYS; ray += WIDTH)
                        reaching |= bits(row(hits.distances, ray) >= now.distance) << ray;
                now.rays &= reaching;
            }
        }
    }
};

// Watertight ray-triangle tests on a leaf, which update the closest hits. With `any`, a ray stops at its first.
auto intersect_leaf = [=](const float* corners, const int* faces, int solid, const Rays& all, unsigned rays,
                  const Octant& octant, bool any, Hits& hits) HALOCLINE_INLINE {
    const int x = octant.axes[0], y = octant.axes[1], z = octant.axes[2];
    for (int lane = 0; lane < 8; lane += WIDTH) {
        Lanes vertex[3][3];
        for (int corner = 0; corner < 3; ++corner)
            for (int k = 0; k < 3; ++k)
                vertex[corner][k] =
                    row(corners + 24 * corner + lane, 8 * octant.axes[k]) - all.origin.c[octant.axes[k]];
        each(rays, [&](int ray) HALOCLINE_INLINE {
            // Space is sheared so that the ray is its z axis.
            const float shear_x = all.direction[x][ray] * all.inverse[z][ray],
                        shear_y = all.direction[y][ray] * all.inverse[z][ray];
            Lanes xs[3], ys[3];
            for (int corner = 0; corner < 3; ++corner) {
#if !defined(__CUDA_ARCH__)
#pragma clang fp contract(on)
#endif
                xs[corner] = vertex[corner][0] - vertex[corner][2] * shear_x;
                ys[corner] = vertex[corner][1] - vertex[corner][2] * shear_y;
            }
            // Four times the area between an edge and the ray. Reversing the edge negates it exactly, with or without
            // fused multiplication, so no ray slips between two triangles.
            auto edge_function = [&](int a, int b) HALOCLINE_INLINE {
#if !defined(__CUDA_ARCH__)
#pragma clang fp contract(off)
#endif
                return (xs[a] + xs[b]) * (ys[b] - ys[a]) - (ys[a] + ys[b]) * (xs[b] - xs[a]);
            };
            const Lanes u = edge_function(1, 2), v = edge_function(2, 0), w = edge_function(0, 1);
            unsigned inside = bits(max_of(min_of(min_of(u, v), w), -max_of(max_of(u, v), w)) >= Lanes{});
            if (!inside)
                return;
            const Lanes t = (u * vertex[0][2] + v * vertex[1][2] + w * vertex[2][2]) * all.inverse[z][ray] / (u + v + w);
            float distances[WIDTH];
            *(Lanes*)distances = t;
            for (inside &= bits(t >= Lanes{}); inside; inside &= inside - 1) {
                const int own = lowest_bit(inside);
                if (distances[own] < hits.distances[ray]) {
                    const float* p = corners + lane + own;
                    const wp::vec3 a(p[0], p[8], p[16]), b(p[24], p[32], p[40]), c(p[48], p[56], p[64]);
                    *(wp::vec3*)hits.normals[ray] = wp::cross(wp::sub(b, a), wp::sub(c, a));
                    hits.distances[ray] = any ? -1.0f : distances[own];
                    hits.solids[ray] = solid;
                    hits.faces[ray] = faces[lane + own];
                }
            }
        });
    }
};

// Plain pointers, which the compiler can keep in registers.
struct Trees {
    decltype(bvhs.nodes.data) nodes;
    decltype(bvhs.leaves.data) leaves;
} const trees = {bvhs.nodes.data, bvhs.leaves.data};

auto intersect_mesh = [=](Trees trees, const auto& solid, int index, const Rays& all, unsigned rays, bool any, Hits& hits)
                     HALOCLINE_INLINE {
                         Rays local;
                         rays &= transform_rays(local, all, solid.to_local, solid.position);
                         traverse(trees.nodes, solid.root, local, rays, hits,
                                 [&](int number, unsigned reaching, const Octant& octant) HALOCLINE_INLINE {
                                     intersect_leaf(trees.leaves[number].corners.c, trees.leaves[number].faces.c, index, local,
                                            reaching, octant, any, hits);
                                 });
                     };

// Packs a hit in the layout that `unpack_hit` reads.
auto pack_hit = [](const Hits& hits, const Rays& all, int ray, auto solids, double* found) HALOCLINE_INLINE {
    wp::vec3 normal;
    if (hits.solids[ray] >= 0) {
        const wp::vec3 own = *(const wp::vec3*)hits.normals[ray];
        const wp::vec3 along(all.direction[0][ray], all.direction[1][ray], all.direction[2][ray]);
        normal = wp::normalize(wp::mul(wp::transpose(solids[hits.solids[ray]].to_local), own));
        normal = wp::mul(normal, wp::dot(normal, along) < 0.0f ? 1.0f : -1.0f);
    }
    found[0] = hits.distances[ray];
    for (int axis = 0; axis < 3; ++axis)
        found[1 + axis] = normal.c[axis];
    found[4] = hits.solids[ray];
    found[5] = hits.solids[ray] >= 0 ? hits.faces[ray] : 0;
};

const wp::mat33 no_rotation(1.0f, 0.0f, 0.0f, 0.0f, 1.0f, 0.0f, 0.0f, 0.0f, 1.0f);
