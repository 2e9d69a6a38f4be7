"""Procedural meshes for corals, sponges, anemones, seagrass, rocks and land vegetation."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from halocline._frames import Array
from halocline._worlds.reef.geometry import (
    UP,
    PaletteMesh,
    azimuths,
    dome,
    fibonacci_disc,
    fibonacci_sphere,
    grid_meshes,
    join_meshes,
    mound,
    normalize,
    quadratic_curves,
    repeat_faces,
    tubes,
    wave_noise,
)

Random = np.random.Generator


def branching(random: Random) -> PaletteMesh:
    """Branching coral: a thicket of staghorn."""
    starts = 0.46 * fibonacci_disc(36) - 0.08 * UP
    ways = normalize(1.6 * starts * (1, 1, 0) + 0.7 * UP + random.normal(0.0, 0.24, starts.shape))
    parts = [mound((0.36, 0.36, 0.03), -1.0)]
    for length, radius, forks in ((0.44, 0.028, 3), (0.22, 0.023, 1), (0.11, 0.018, 0)):
        steps = ways * length * random.uniform(0.7, 1.2, (len(ways), 1))
        bend = length * (0.16 * UP + random.normal(0.0, 0.07, steps.shape))
        if forks:
            paths, radii = quadratic_curves(starts, steps, bend, (0.0, 0.72, 0.96, 1.0)), (1.0, 0.8, 0.55)
            parts.append(tubes(paths, np.multiply(radius, radii), (-0.5 * (forks == 3), 0.1, 0.85, 1.0), 7))
        else:
            parts.append(
                tubes(quadratic_curves(starts, steps, bend, (0.0, 0.9, 1.0)), (radius, 0.65 * radius), (0, 0.8, 1), 5)
            )
        parent = np.repeat(np.arange(len(ways)), forks)
        share = random.uniform(0.35, 0.8, (len(parent), 1))
        starts = starts[parent] + steps[parent] * share + bend[parent] * share**2
        aside = normalize(np.cross(ways[parent], random.standard_normal((len(parent), 3))))
        ways = normalize(ways[parent] + 0.95 * aside + 0.3 * UP)
    return join_meshes(parts)


def bushy(random: Random) -> PaletteMesh:
    """Bushy coral: fused cushions of blunt branches, like Pocillopora."""
    parts = []
    for size, offset, angle in ((1.0, 0.0, 0.0), (0.72, 1.15, 0.0), (0.55, 1.1, random.uniform(1.3, 2.8))):
        count, middle = int(95 * size**1.5), offset * azimuths(angle) - (0.35, 0.2, 0.0)
        ways = normalize(fibonacci_sphere(count, -0.05) + random.normal(0.0, 0.07, (count, 3)))
        lengths = size * (1.0 + 0.11 * wave_noise(ways, random, 3.0) + random.normal(0.0, 0.06, count))
        steps = ways * (1.0, 1.0, 0.8) * lengths[:, None]
        paths = quadratic_curves(middle + 0.5 * steps, 0.5 * steps, 0.14 * size * UP, (0.0, 0.92, 1.0))
        radii = np.outer(random.uniform(0.85, 1.2, count), (0.1, 0.072))
        parts += [mound(size * np.array([0.7, 0.7, 0.56]), -0.7, middle), tubes(paths, radii, (-0.5, 0.45, 1.0), 7)]
    return join_meshes(parts)


def encrusting(random: Random) -> PaletteMesh:
    """Encrusting coral: a low, lobed crust with knobs on it, like Montipora."""
    count, disc = 130, dome(2400, -0.12)
    out = np.arccos(disc.points[:, 2]) / (np.pi / 2)
    flat = normalize(disc.points * (1.0, 1.0, 0.0)) * out[:, None]
    apart, nearest = cKDTree(fibonacci_disc(count) + random.normal(0.0, 0.035, (count, 3)) * (1, 1, 0)).query(flat, 2)
    knobs = (1.0 - (apart[:, 0] / apart[:, 1]) ** 2) * random.uniform(0.3, 1.3, count)[nearest[:, 0]]
    heights = 0.17 + 0.045 * wave_noise(flat, random, 5.0) + 0.085 * knobs - 0.14 * out**2 - 0.2 * out**12
    lobes = 1.0 + 0.12 * out * wave_noise(normalize(flat), random, 5.0)
    return PaletteMesh(flat * lobes[:, None] + np.outer(heights, UP), disc.faces, 1.2 * knobs - 0.6 - 0.6 * out**10)


def table(random: Random) -> PaletteMesh:
    """Table coral: a lobed plate on a stalk, covered in branchlets, and a smaller one under it."""
    parts = []
    for radius, height, offset, pile in ((1.0, 0.5, 0.0, 900), (0.6, 0.25, 0.55, 220)):
        waves, phases = np.array([2, 3, 5, 8, 13, 21]), random.uniform(0.0, 7.0, 6)
        middle = offset * azimuths(random.uniform(0.0, 7.0)) + height * UP
        rings = np.array([0.16, 0.15, 0.45, 0.96, 1.0, 0.92, 0.5, 0.01])[:, None, None] * azimuths(
            np.arange(56) * np.pi / 28
        )
        discs = 0.98 * fibonacci_disc(pile) + random.normal(0.0, 0.3 / np.sqrt(pile), (pile, 3)) * (1, 1, 0)
        plate, roots = (middle + radius * _lobed(each, waves, phases) for each in (rings, discs))
        plate[..., 2] += np.array([-height - 0.2, -0.26, -0.1, -0.03, 0.0, 0.008, 0.0, 0.0])[:, None]
        plate[0, :, :2] -= 0.7 * middle[:2]
        parts.append(grid_meshes(plate[None], np.array([-1.0, -1.0, -0.7, 0.0, 1.0, -0.1, -0.55, -0.6])[:, None], True))
        out = np.linalg.norm(discs, axis=1)
        steps = (UP + discs * out[:, None] ** 4) * random.uniform(0.025, 0.05, (pile, 1))
        tones = np.column_stack([0.7 * out**10, 0.45 + 0.55 * out**6])
        parts.append(tubes(np.stack([roots, roots + steps], axis=1), 0.034, tones, 3))
    return join_meshes(parts)


def _lobed(disc: Array, waves: Array, phases: Array) -> Array:
    """Points of the unit disc, on a shallow dish with a wavy rim."""
    angle, out = np.arctan2(disc[..., 1], disc[..., 0])[..., None], np.linalg.norm(disc, axis=-1, keepdims=True)
    lobes = (np.sin(angle * waves + phases) * 0.15 / waves**0.65).sum(axis=-1, keepdims=True)
    return disc * (1.0 + lobes * out) + UP * out**2 * (0.07 + 0.025 * np.sin(3.0 * angle + phases[0]))


def massive(random: Random) -> PaletteMesh:
    """Massive coral: a boulder of rounded lobes, like Porites."""
    ball, knobs = dome(2200), []
    for count in (14, 100):
        seeds = normalize(fibonacci_sphere(count, -0.5) + random.normal(0.0, 0.8 / np.sqrt(count), (count, 3)))
        nearest, second = cKDTree(seeds).query(ball.points, 2)[0].T
        knobs.append(1.0 - (nearest / second) ** 2)
    radii = 1.0 + 0.08 * wave_noise(ball.points, random, 2.2) + 0.22 * knobs[0] + 0.085 * knobs[1]
    points = ball.points * radii[:, None] * (1.0, 0.88, 0.82) + 0.12 * UP
    return PaletteMesh(points, ball.faces, 0.75 * np.sqrt(knobs[0]) + 0.75 * knobs[1] - 0.9)


def brain(random: Random) -> PaletteMesh:
    """A brain coral. Repeated band-pass filtering and saturation turn noise into a maze (a Turing pattern)."""
    ball, maze = dome(5200, -0.2), random.standard_normal((96, 96))
    band = np.exp(-(((96 * np.hypot(np.fft.fftfreq(96)[:, None], np.fft.rfftfreq(96)) - 18.0) / 6.0) ** 2))
    for _ in range(7):
        maze = np.fft.irfft2(band * np.fft.rfft2(maze))
        maze = np.tanh(1.8 * maze / maze.std())
    flat = normalize(ball.points[:, :2]) * np.arccos(ball.points[:, 2:])
    ridges = ndimage.map_coordinates(maze, 48.0 + 26.0 * flat.T, order=1, mode="grid-wrap")
    radii = 1.0 + 0.04 * wave_noise(ball.points, random, 2.0) + 0.012 * ridges
    return PaletteMesh(ball.points * radii[:, None] * (1.0, 0.92, 0.8) + 0.05 * UP, ball.faces, 0.7 * ridges - 0.25)


def foliose(random: Random) -> PaletteMesh:
    """Foliose coral: whorls of thin plates, of which the inner ones stand steeper."""
    count = 15
    rank, out = np.linspace(0.0, 1.0, count)[:, None, None], np.array([0.1, 0.45, 0.75, 0.93, 1.0])[:, None]
    across, phases = np.linspace(-1.0, 1.0, 21), random.uniform(0.0, 7.0, (3, count, 1, 1))
    angle = 2.4 * np.arange(count)[:, None, None] + 0.06 * phases[0] + across * (1.0 + 0.9 * rank)
    reach = out * (1.0 - 0.76 * rank) * (1.0 - 0.45 * across**4) * (1.0 + 0.06 * np.sin(7.0 * across + phases[1]))
    ruffle = 0.045 * out**2 * (np.sin(8.0 * across + phases[2]) + 0.4 * np.sin(15.0 * across + phases[1]))
    z = (0.2 + 0.55 * rank**0.8) * out**0.75 * (1.0 - 0.25 * across**4) + ruffle - 0.03
    plates = azimuths(angle) * reach[..., None] + UP * z[..., None]
    return join_meshes(
        [mound((0.35, 0.35, 0.16), -1.0), grid_meshes(plates, np.array([-0.8, -0.25, 0, 0.15, 1.0])[:, None])]
    )


def columnar(random: Random) -> PaletteMesh:
    count = 17
    starts = 0.36 * fibonacci_disc(count) + random.normal(0.0, 0.02, (count, 3)) - 0.1 * UP
    heights = random.uniform(0.6, 1.1, count) * np.linspace(1.0, 0.5, count)
    paths = quadratic_curves(
        starts, heights[:, None] * (UP + starts * (0.8, 0.8, 0.0)), -0.1 * starts, np.linspace(0, 1, 6)
    )
    paths += random.normal(0.0, 0.008, paths.shape)
    paths = np.concatenate([paths, paths[:, -1:] + np.outer((0.028, 0.047, 0.054), UP)], axis=1)
    radii = np.column_stack([random.uniform(0.05, 0.07, (count, 5)), np.tile((0.06, 0.05, 0.028), (count, 1))])
    columns = tubes(paths, radii, (-1.0, -0.4, -0.1, 0.0, 0.1, 0.35, 0.6, 0.85, 1.0), 8)
    return join_meshes([mound((0.4, 0.4, 0.12), -1.0), columns])


def fan(random: Random) -> PaletteMesh:
    """A gorgonian, which faces along x. Each twig joins the nearest of those that lie closer to the foot.

    It is quite flat, or under a high sun its twigs would speckle each other with shadows.
    """
    disc = fibonacci_disc(1400) + random.normal(0.0, 0.014, (1400, 3))
    angle = np.arctan2(disc[:, 1], disc[:, 0])
    disc *= (1.0 + 0.09 * np.sin(5 * angle + random.uniform(0, 7)) + 0.06 * np.sin(9 * angle))[:, None]
    y, z = disc[:, 0] * (0.52 + 0.12 * disc[:, 1]), 0.54 + 0.44 * disc[:, 1]
    nodes = np.vstack([-0.12 * UP, np.column_stack([np.zeros(len(y)), y, z])])
    far = np.linalg.norm(nodes - nodes[0], axis=1)
    nodes, far = nodes[np.argsort(far)], np.sort(far)
    cost = cdist(nodes, nodes) + 0.7 * far
    parents = np.where(np.tri(len(nodes), k=-1, dtype=bool), cost, np.inf).argmin(axis=1)
    load = np.ones(len(nodes))
    for node in range(len(nodes) - 1, 0, -1):
        load[parents[node]] += load[node]
    ends = np.stack([nodes[parents[1:]], nodes[1:] + 0.3 * (nodes[1:] - nodes[parents[1:]])], axis=1)
    aside = normalize(np.cross(ends[:, 1] - ends[:, 0], (1.0, 0.0, 0.0))) * (0.0042 + 0.0006 * np.sqrt(load[1:, None]))
    ribbons = ends[:, :, None] + aside[:, None, None] * np.array([-1.0, 1.0])[:, None]
    tones = 0.8 * (far[1:] / far[-1]) ** 3 - 0.3 * np.log10(load[1:])
    return grid_meshes(ribbons, tones[:, None, None])


def soft(random: Random) -> PaletteMesh:
    """Soft coral: fleshy branches that end in tufts of polyps, like Dendronephthya."""
    limbs, twigs, polyps = 13, 6, 36
    forks = fibonacci_sphere(limbs, -0.1) * random.uniform(0.7, 1.05, (limbs, 1)) * (0.48, 0.48, 0.7) + 0.25 * UP
    rise = forks * (0.2, 0.2, 1.1) + 0.15 * UP
    paths = quadratic_curves(np.tile(-0.15 * UP, (limbs, 1)), rise, forks + 0.15 * UP - rise, (0.0, 0.55, 0.95, 1.0))
    forks = np.repeat(forks, twigs, axis=0)
    ends = forks + 0.19 * normalize(
        np.tile(fibonacci_sphere(twigs, -0.8), (limbs, 1)) + forks + random.normal(0, 0.3, forks.shape)
    )
    ways = normalize(fibonacci_sphere(polyps, -0.9) + random.normal(0.0, 0.25, (len(ends), polyps, 3))).reshape(-1, 3)
    roots = np.repeat(ends, polyps, axis=0) + 0.035 * ways
    tufts = np.stack([roots, roots + ways * random.uniform(0.04, 0.075, (len(ways), 1))], axis=1)
    heads = tubes(tufts, 0.017, (-0.05, 0.95), 3)
    return join_meshes(
        [
            tubes(paths, (0.12, 0.055, 0.04), (-1.0, -0.9, -0.5, -0.5), 5),
            tubes(np.stack([forks, ends], axis=1), 0.04, (-0.3, 0.0), 3),
            replace(heads, tones=heads.tones + 0.15 * wave_noise(heads.points, random, 6.0)),
        ]
    )


def sponge(random: np.random.Generator) -> PaletteMesh:
    """A tube sponge: a clump of open tubes."""
    count = int(random.integers(5, 9))
    starts = 0.13 * fibonacci_disc(count) - 0.1 * UP
    steps = (UP + starts * (3.2, 3.2, 0.0)) * random.uniform(0.45, 1.0, (count, 1))
    paths = quadratic_curves(starts, steps, -starts * (0.8, 0.8, 0.0), (0.0, 0.25, 0.5, 0.75, 0.96, 1.0, 1.001, 1.002))
    radii = np.outer(random.uniform(0.8, 1.15, count), (0.05, 0.066, 0.08, 0.084, 0.078, 0.066, 0.048))
    model = tubes(paths, radii, (-0.8, -0.3, 0.0, 0.1, 0.4, 1.0, -0.7, -1.0), 10)
    # Each tube's last point is drawn down inside it, to make the hollow.
    points, each = model.points, len(model.points) // count
    points[each - 1 :: each] = paths[:, 3]
    return PaletteMesh(points + 0.005 * wave_noise(points, random, 30.0)[:, None], model.faces, model.tones)


def anemone(random: np.random.Generator) -> PaletteMesh:
    """An anemone: a bright column under tentacles that all sway one way."""
    disc = fibonacci_disc(230)
    out = np.linalg.norm(disc, axis=1, keepdims=True)
    folds = 0.06 * out**2 * np.sin(4.0 * np.arctan2(disc[:, 1:2], disc[:, :1]))
    roots = 0.42 * disc + UP * (0.3 - 0.1 * out**2 + folds)
    steps = 0.2 * normalize(UP + 1.1 * disc * out + random.normal(0.0, 0.16, disc.shape))
    sway = 0.03 * np.column_stack([2.0 + wave_noise(roots, random, 7.0), wave_noise(roots, random, 7.0), -out])
    tentacles = tubes(
        quadratic_curves(roots, steps, sway, (0.0, 0.55, 0.94, 1.0)), (0.016, 0.014, 0.012), (0, 0.1, 0.8, 1), 3
    )
    column = tubes(np.outer((-0.15, 0.04, 0.15, 0.2, 0.26), UP)[None], (0.33, 0.37, 0.42, 0.4), -1.0, 16)
    return join_meshes([column, mound((0.4, 0.4, 0.09), -0.1, 0.21 * UP), tentacles])


def seagrass(random: np.random.Generator) -> PaletteMesh:
    """A patch of seagrass blades."""
    count = 340
    roots = 0.5 * fibonacci_disc(count) + random.normal(0.0, 0.025, (count, 3)) * (1, 1, 0) - 0.02 * UP
    lengths = random.uniform(0.14, 0.3, (count, 1))
    bend = lengths * (random.normal(0.0, 0.35, (count, 3)) * (1, 1, 0) + (0.4, 0.0, -0.25))
    paths, aside = (
        quadratic_curves(roots, lengths * UP, bend, (0.0, 0.6, 1.0)),
        0.009 * azimuths(random.uniform(0.0, 7.0, count)),
    )
    points = paths[:, [0, 0, 1, 1, 2]] + aside[:, None] * np.array([-0.7, 0.7, -1.0, 1.0, 0.0])[:, None]
    tones = np.array([-0.7, -0.7, 0.1, 0.1, 0.7]) + random.uniform(-0.3, 0.3, (count, 1))
    return repeat_faces(points, np.array([[0, 1, 3], [0, 3, 2], [2, 3, 4]]), tones)


def rock(random: np.random.Generator) -> PaletteMesh:
    """A rock of pitted limestone, with crusts of algae."""
    ball = dome(380, -0.7)
    pits = np.abs(wave_noise(ball.points, random, 6.0))
    radii = (
        1.0 + 0.14 * wave_noise(ball.points, random, 2.5) + 0.1 * pits + 0.035 * wave_noise(ball.points, random, 14.0)
    )
    tones = 0.5 * pits - 0.5 + 0.4 * wave_noise(ball.points, random, 9.0)
    return PaletteMesh(ball.points * radii[:, None] * (1.0, 0.75, 0.55) + 0.12 * UP, ball.faces, tones)


_TRIANGLE = np.array([[0, 1, 2]])


def palm(random: np.random.Generator) -> PaletteMesh:
    """A coconut palm that leans along x."""
    lean, fronds, pairs = random.uniform(0.1, 0.4), 22, 17
    trunk = quadratic_curves(
        -0.04 * UP[None], np.array([[lean, 0, 0.84]]), np.array([-0.5 * lean, 0, 0]), np.linspace(0, 1, 9)
    )
    crown, ways = trunk[0, -1], normalize(fibonacci_sphere(fronds, -0.35) + random.normal(0.0, 0.1, (fronds, 3)))
    lengths = random.uniform(0.27, 0.35, (fronds, 1))
    ribs = quadratic_curves(
        np.tile(crown, (fronds, 1)), ways * lengths, -0.42 * lengths * UP, np.linspace(0.08, 1.0, pairs + 1)
    )
    along = np.diff(ribs, axis=1)
    aside = normalize(np.cross(ways, UP))[:, None]
    reach = 0.062 * np.sin(np.linspace(0.45, 2.8, pairs))[:, None]
    age = np.linspace(0.8, -0.2, fronds)[:, None, None] + random.uniform(-0.15, 0.15, (fronds, pairs, 1))
    parts = [tubes(trunk, np.interp(np.arange(8), (0, 1, 7), (0.024, 0.016, 0.011)), -1.0, 7)]
    for side in (-1.0, 1.0):
        droop = random.uniform(0.25, 0.7, (fronds, pairs, 1)) * UP
        tips = ribs[:, 1:] + along + reach * (side * aside - droop)
        leaves = np.stack([ribs[:, :-1], ribs[:, 1:] + 0.15 * along, tips], axis=2)
        parts.append(
            repeat_faces(leaves.reshape(-1, 3, 3), _TRIANGLE, (age + np.array([0.2, 0.2, 0.0])).reshape(-1, 3))
        )
    return join_meshes([*parts, mound((0.026, 0.026, 0.026), -0.6, crown - 0.015 * UP)])


def _foliage(centers: Array, radius: float, leaf: float, random: np.random.Generator) -> list[PaletteMesh]:
    """Leaves over a dark ball at each centre."""
    count = 110
    ways = normalize(fibonacci_sphere(count, -0.5) + random.normal(0.0, 0.15, (len(centers), count, 3)))
    spots = centers[:, None] + radius * ways * random.uniform(0.8, 1.15, (len(centers), count, 1)) * (1.0, 1.0, 0.75)
    normals = normalize(ways + 0.6 * UP + random.normal(0.0, 0.35, ways.shape))
    first = normalize(np.cross(normals, random.standard_normal(ways.shape)))
    second = np.cross(normals, first)
    leaves = spots[:, :, None] + leaf * np.stack([first, 0.7 * second - 0.5 * first, -0.7 * second - 0.5 * first], 2)
    tones = random.uniform(0.0, 0.5, (len(centers), 1)) + random.uniform(0.0, 0.5, (len(centers), count))
    cores = [mound(radius * np.array([0.8, 0.8, 0.6]), 0.0, center) for center in centers]
    return [*cores, repeat_faces(leaves.reshape(-1, 3, 3), _TRIANGLE, tones.reshape(-1, 1))]


def tree(random: np.random.Generator) -> PaletteMesh:
    """A broad-leaved tree with a wide crown."""
    count = 13
    centers = fibonacci_sphere(count, -0.1) * random.uniform(0.75, 1.1, (count, 1)) * (0.35, 0.35, 0.3) + 0.47 * UP
    rise = centers * (0.0, 0.0, 1.3)
    limbs = quadratic_curves(np.tile(-0.08 * UP, (count, 1)), rise, centers + 0.08 * UP - rise, (0.0, 0.4, 0.75, 1.0))
    return join_meshes([tubes(limbs, (0.035, 0.02, 0.012), -1.0, 5), *_foliage(centers, 0.17, 0.04, random)])


def shrub(random: np.random.Generator) -> PaletteMesh:
    centers = fibonacci_sphere(7, 0.1) * random.uniform(0.7, 1.1, (7, 1)) * (0.3, 0.3, 0.24)
    return join_meshes(_foliage(centers, 0.22, 0.05, random))
