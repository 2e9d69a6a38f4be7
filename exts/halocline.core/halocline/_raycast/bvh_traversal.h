// The walk of RAYS rays from one point through the trees that `forest.py` describes. It begins a Warp function's body.
//
// It is C++ because a CPU must test a fork's eight boxes, or a leaf's eight triangles, in one instruction at a time,
// and Warp has no types for that. Only the width of `Lanes` differs between a CPU and a GPU.

#if defined(__CUDA_ARCH__) || defined(HALOCLINE_ONE_LANE)
#define HALOCLINE_INLINE
#define HALOCLINE_APART
enum : int { WIDTH = 1 };
typedef float Lanes;
typedef int Marks;
auto lowest_of = [](Lanes one) { return one; };
auto marks = [](bool is) { return -(int)is; };
auto bits = [](bool is) { return unsigned(is); };
#else
#define HALOCLINE_INLINE __attribute__((always_inline))
#define HALOCLINE_APART __attribute__((noinline))
#if defined(__AVX__)
enum : int { WIDTH = 8 };
#else
enum : int { WIDTH = 4 };
#endif
typedef float Lanes __attribute__((vector_size(4 * WIDTH), aligned(4)));
typedef int Marks __attribute__((vector_size(4 * WIDTH), aligned(4)));
auto lowest_of = [](Lanes lanes) HALOCLINE_INLINE { return __builtin_reduce_min(lanes); };
auto marks = [](Marks is) HALOCLINE_INLINE { return is; };
auto bits = [](Marks is) HALOCLINE_INLINE {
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
auto least = [](Lanes a, Lanes b) HALOCLINE_INLINE { return a < b ? a : b; };
auto most = [](Lanes a, Lanes b) HALOCLINE_INLINE { return a > b ? a : b; };
auto row = [](const float* first, int offset) HALOCLINE_INLINE { return *(const Lanes*)(first + offset); };

// A set of rays has a bit for each.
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

// Turns and scales them. Those that are then not a number, and would enter every box, are left out of the set.
auto aim = [=](Rays& to, const Rays& from, const wp::mat33& turn, const wp::vec3& middle) HALOCLINE_INLINE {
    to.origin = wp::mul(turn, wp::sub(from.origin, middle));
    const float far = wp::dot(to.origin, to.origin);
    unsigned sound = 0;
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
        sound = some(0.0f, 0);
    else
        for (int ray = 0; ray < RAYS; ray += WIDTH)
            sound |= bits(some(Lanes{}, ray)) << ray;
    return sound;
};

// What rays have in common if they go the same way along each axis, and go fastest along the same one.
struct Heading {
    // Where, among a fork's planes, are those that they meet first.
    int near[3];
    // The fastest is last.
    int axes[3];
    // Of their inverse directions; set only if they are a crowd.
    float low[3], high[3];
};

enum : int { CROWD = 7 };

auto count_of = [](unsigned rays) HALOCLINE_INLINE {
#if defined(__CUDA_ARCH__)
    return __popc(rays);
#else
    return __builtin_popcount(rays);
#endif
};

// Takes out of `left` its first ray and all with the same heading.
auto take_alike = [=](const Rays& all, unsigned& left, Heading& heading) HALOCLINE_INLINE {
    const int first = RAYS == 1 ? 0 : lowest_bit(left);
    auto speed = [&](int axis) HALOCLINE_INLINE { return all.direction[axis][first] * all.direction[axis][first]; };
    const int flat = speed(1) > speed(0), z = speed(2) > speed(flat) ? 2 : flat, x = z == 2 ? 0 : z + 1;
    heading.axes[0] = x, heading.axes[1] = 3 - z - x, heading.axes[2] = z;
    for (int axis = 0; axis < 3; ++axis)
        heading.near[axis] = 16 * axis + (all.inverse[axis][first] < 0.0f ? 8 : 0);
    unsigned alike = left;
    if constexpr (RAYS > 1) {
        unsigned same = 0;
        for (int ray = 0; ray < RAYS; ray += WIDTH) {
            // Nearly the fastest will do.
            const Lanes fastest = row(all.direction[z], ray) * row(all.direction[z], ray) * 16.0f;
            Marks fits = Marks{} - 1;
            for (int axis = 0; axis < 3; ++axis) {
                const Lanes step = row(all.direction[axis], ray), sign = all.inverse[axis][first] - Lanes{};
                fits &=
                    marks(step * step <= fastest) & ~(marks(row(all.inverse[axis], ray) < 0.0f) ^ marks(sign < 0.0f));
            }
            same |= bits(fits) << ray;
        }
        alike &= same | 1u << first;
        if (count_of(alike) >= CROWD)
            for (int axis = 0; axis < 3; ++axis) {
                Lanes low = all.inverse[axis][first] - Lanes{}, high = low;
                for (int ray = 0; ray < RAYS; ray += WIDTH) {
                    const Marks among = marks((*(const Marks*)(BIT + ray) & (int)alike) != 0);
                    low = among < 0 ? least(row(all.inverse[axis], ray), low) : low;
                    high = among < 0 ? most(row(all.inverse[axis], ray), high) : high;
                }
                heading.low[axis] = lowest_of(low), heading.high[axis] = -lowest_of(-high);
            }
    }
    left &= ~alike;
    return alike;
};

struct Met {
    float distances[RAYS];
    // -1 for none.
    int solids[RAYS];
    int faces[RAYS];
    // Of any length and on either side, in the solid's own frame.
    float normals[RAYS][3];
};

// Which of a fork's boxes some ray enters; and for each of those, which rays do, and a distance before which none does.
auto enter_fork = [=](const float* planes, const Rays& all, unsigned rays, const Heading& heading, const Met& met,
                      unsigned* entering, float* soonest) HALOCLINE_INLINE {
    unsigned entered = 0;
    for (int lane = 0; lane < 8; lane += WIDTH) {
        Lanes near[3], far[3];
        for (int axis = 0; axis < 3; ++axis) {
            near[axis] = row(planes + lane, heading.near[axis]) - all.origin.c[axis];
            far[axis] = (row(planes + lane, heading.near[axis] ^ 8) - all.origin.c[axis]) * 1.000001f;
        }
        // Each of the two gives the distances to the planes of one axis.
        auto start = [&](auto to_near)
                         HALOCLINE_INLINE { return most(most(to_near(0), to_near(1)), most(to_near(2), Lanes{})); };
        auto end = [&](auto to_far, Lanes limit)
                       HALOCLINE_INLINE { return least(least(to_far(0), to_far(1)), least(to_far(2), limit)); };
        if constexpr (RAYS > 1) {
            if (count_of(rays) >= CROWD) {
                // A crowd as a whole misses most of the boxes. Each of the rest is tried on many rays at once.
                const Lanes enter = start(
                    [&](int k) HALOCLINE_INLINE { return least(near[k] * heading.low[k], near[k] * heading.high[k]); });
                const Lanes leave =
                    end([&](int k) HALOCLINE_INLINE { return most(far[k] * heading.low[k], far[k] * heading.high[k]); },
                        3.0e38f - Lanes{});
                *(Lanes*)(soonest + lane) = enter;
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
                                row(met.distances, ray));
                        inside |= bits(from <= to) << ray;
                    }
                    entering[lane + box] = inside & rays;
                    entered |= unsigned((inside & rays) != 0) << (lane + box);
                });
                continue;
            }
        }
        Lanes earliest = 3.0e38f - Lanes{};
        Marks inside = {};
        each(rays, [&](int ray) HALOCLINE_INLINE {
            const Lanes enter = start([&](int k) HALOCLINE_INLINE { return near[k] * all.inverse[k][ray]; });
            const Lanes leave =
                end([&](int k) HALOCLINE_INLINE { return far[k] * all.inverse[k][ray]; }, met.distances[ray] - Lanes{});
            inside |= RAYS == 1 ? marks(enter <= leave) : marks(enter <= leave) & (int)BIT[ray];
            earliest = RAYS == 1 ? enter : least(enter, earliest);
        });
        entered |= bits(RAYS == 1 ? inside < 0 : inside != 0) << lane;
        *(Lanes*)(soonest + lane) = earliest;
        *(Marks*)(entering + lane) = inside;
    }
    return entered;
};

// Calls `at_leaf` for each leaf, the nearest first, with the rays that reach it and their heading.
auto descend = [=](auto forks, int root, const Rays& all, unsigned left, const Met& met,
                   auto at_leaf) HALOCLINE_INLINE {
    struct Waiting {
        int node;
        unsigned rays;
        float distance;
    } stack[7 * DEEPEST + 1];
    while (left) {
        Heading heading;
        Waiting now = {root, take_alike(all, left, heading), 0.0f};
        int top = 0;
        while (now.rays) {
            if (now.node >= 0) {
                float soonest[8];
                unsigned entering[8];
                unsigned entered = enter_fork(forks[now.node].planes.c, all, now.rays, heading, met, entering, soonest);
                if (entered) {
                    const int* children = forks[now.node].children.c;
                    auto child = [&](int lane) HALOCLINE_INLINE {
                        return Waiting{children[lane], RAYS == 1 ? 1u : entering[lane], soonest[lane]};
                    };
                    int first = lowest_bit(entered);
                    for (const int base = top; entered &= entered - 1; ++top) {
                        const int other = lowest_bit(entered), sooner = soonest[other] < soonest[first] ? other : first;
                        const Waiting later = child(other + first - sooner);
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
                at_leaf(-1 - now.node, now.rays, heading);
            }
            for (now.rays = 0; top > 0 && !now.rays;) {
                now = stack[--top];
                unsigned reaching = 0;
                if constexpr (RAYS == 1)
                    reaching = met.distances[0] >= now.distance;
                else
                    for (int ray = 0; ray < RAYS; ray += WIDTH)
                        reaching |= bits(row(met.distances, ray) >= now.distance) << ray;
                now.rays &= reaching;
            }
        }
    }
};

// Brings what rays have met nearer, where they meet a leaf's triangles. If `any` will do, those go no further.
auto strike = [=](const float* corners, const int* faces, int solid, const Rays& all, unsigned rays,
                  const Heading& heading, bool any, Met& met) HALOCLINE_INLINE {
    const int x = heading.axes[0], y = heading.axes[1], z = heading.axes[2];
    for (int lane = 0; lane < 8; lane += WIDTH) {
        Lanes seen[3][3];
        for (int corner = 0; corner < 3; ++corner)
            for (int k = 0; k < 3; ++k)
                seen[corner][k] =
                    row(corners + 24 * corner + lane, 8 * heading.axes[k]) - all.origin.c[heading.axes[k]];
        each(rays, [&](int ray) HALOCLINE_INLINE {
            // Space is sheared so that the ray is its z axis.
            const float lean_x = all.direction[x][ray] * all.inverse[z][ray],
                        lean_y = all.direction[y][ray] * all.inverse[z][ray];
            Lanes xs[3], ys[3];
            for (int corner = 0; corner < 3; ++corner) {
#if !defined(__CUDA_ARCH__)
#pragma clang fp contract(on)
#endif
                xs[corner] = seen[corner][0] - seen[corner][2] * lean_x;
                ys[corner] = seen[corner][1] - seen[corner][2] * lean_y;
            }
            // Four times the area between an edge and the ray. Reversing the edge negates it exactly, with or without
            // fused multiplication, so no ray slips between two triangles.
            auto swept = [&](int a, int b) HALOCLINE_INLINE {
#if !defined(__CUDA_ARCH__)
#pragma clang fp contract(off)
#endif
                return (xs[a] + xs[b]) * (ys[b] - ys[a]) - (ys[a] + ys[b]) * (xs[b] - xs[a]);
            };
            const Lanes u = swept(1, 2), v = swept(2, 0), w = swept(0, 1);
            unsigned inside = bits(most(least(least(u, v), w), -most(most(u, v), w)) >= Lanes{});
            if (!inside)
                return;
            const Lanes t = (u * seen[0][2] + v * seen[1][2] + w * seen[2][2]) * all.inverse[z][ray] / (u + v + w);
            float distances[WIDTH];
            *(Lanes*)distances = t;
            for (inside &= bits(t >= Lanes{}); inside; inside &= inside - 1) {
                const int own = lowest_bit(inside);
                if (distances[own] < met.distances[ray]) {
                    const float* p = corners + lane + own;
                    const wp::vec3 a(p[0], p[8], p[16]), b(p[24], p[32], p[40]), c(p[48], p[56], p[64]);
                    *(wp::vec3*)met.normals[ray] = wp::cross(wp::sub(b, a), wp::sub(c, a));
                    met.distances[ray] = any ? -1.0f : distances[own];
                    met.solids[ray] = solid;
                    met.faces[ray] = faces[lane + own];
                }
            }
        });
    }
};

// Plain pointers, which the compiler can keep in registers.
struct Trees {
    decltype(forest.forks.data) forks;
    decltype(forest.leaves.data) leaves;
} const trees = {forest.forks.data, forest.leaves.data};

auto into_mesh = [=](Trees trees, const auto& solid, int index, const Rays& all, unsigned rays, bool any, Met& met)
                     HALOCLINE_INLINE {
                         Rays local;
                         rays &= aim(local, all, solid.to_local, solid.position);
                         descend(trees.forks, solid.root, local, rays, met,
                                 [&](int number, unsigned reaching, const Heading& heading) HALOCLINE_INLINE {
                                     strike(trees.leaves[number].corners.c, trees.leaves[number].faces.c, index, local,
                                            reaching, heading, any, met);
                                 });
                     };

// As `as_hit` takes it.
auto describe = [](const Met& met, const Rays& all, int ray, auto solids, double* found) HALOCLINE_INLINE {
    wp::vec3 normal;
    if (met.solids[ray] >= 0) {
        const wp::vec3 own = *(const wp::vec3*)met.normals[ray];
        const wp::vec3 along(all.direction[0][ray], all.direction[1][ray], all.direction[2][ray]);
        normal = wp::normalize(wp::mul(wp::transpose(solids[met.solids[ray]].to_local), own));
        normal = wp::mul(normal, wp::dot(normal, along) < 0.0f ? 1.0f : -1.0f);
    }
    found[0] = met.distances[ray];
    for (int axis = 0; axis < 3; ++axis)
        found[1 + axis] = normal.c[axis];
    found[4] = met.solids[ray];
    found[5] = met.solids[ray] >= 0 ? met.faces[ray] : 0;
};

const wp::mat33 unturned(1.0f, 0.0f, 0.0f, 0.0f, 1.0f, 0.0f, 0.0f, 0.0f, 1.0f);
