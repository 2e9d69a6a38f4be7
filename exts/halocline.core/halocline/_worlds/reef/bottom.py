"""Procedural benthic models other than corals: sponges, anemones, seagrass and rocks."""

import numpy as np

from halocline._worlds.reef.modelling import (
    UP,
    Model,
    around,
    copies,
    dome,
    mound,
    shoots,
    sunflower,
    swell,
    together,
    tubes,
    unit,
)


def sponge(random: np.random.Generator) -> Model:
    """A clump of open tubes."""
    count = int(random.integers(5, 9))
    starts = 0.13 * sunflower(count) - 0.1 * UP
    steps = (UP + starts * (3.2, 3.2, 0.0)) * random.uniform(0.45, 1.0, (count, 1))
    paths = shoots(starts, steps, -starts * (0.8, 0.8, 0.0), (0.0, 0.25, 0.5, 0.75, 0.96, 1.0, 1.001, 1.002))
    radii = np.outer(random.uniform(0.8, 1.15, count), (0.05, 0.066, 0.08, 0.084, 0.078, 0.066, 0.048))
    model = tubes(paths, radii, (-0.8, -0.3, 0.0, 0.1, 0.4, 1.0, -0.7, -1.0), 10)
    # Each tube's last point is drawn down inside it, to make the hollow.
    points, each = model.points, len(model.points) // count
    points[each - 1 :: each] = paths[:, 3]
    return Model(points + 0.005 * swell(points, random, 30.0)[:, None], model.faces, model.tones)


def anemone(random: np.random.Generator) -> Model:
    """A bright column under a mop of tentacles, which all sway one way."""
    disc = sunflower(230)
    out = np.linalg.norm(disc, axis=1, keepdims=True)
    folds = 0.06 * out**2 * np.sin(4.0 * np.arctan2(disc[:, 1:2], disc[:, :1]))
    roots = 0.42 * disc + UP * (0.3 - 0.1 * out**2 + folds)
    steps = 0.2 * unit(UP + 1.1 * disc * out + random.normal(0.0, 0.16, disc.shape))
    sway = 0.03 * np.column_stack([2.0 + swell(roots, random, 7.0), swell(roots, random, 7.0), -out])
    tentacles = tubes(shoots(roots, steps, sway, (0.0, 0.55, 0.94, 1.0)), (0.016, 0.014, 0.012), (0, 0.1, 0.8, 1), 3)
    column = tubes(np.outer((-0.15, 0.04, 0.15, 0.2, 0.26), UP)[None], (0.33, 0.37, 0.42, 0.4), -1.0, 16)
    return together([column, mound((0.4, 0.4, 0.09), -0.1, 0.21 * UP), tentacles])


def seagrass(random: np.random.Generator) -> Model:
    """A patch of blades."""
    count = 340
    roots = 0.5 * sunflower(count) + random.normal(0.0, 0.025, (count, 3)) * (1, 1, 0) - 0.02 * UP
    lengths = random.uniform(0.14, 0.3, (count, 1))
    bend = lengths * (random.normal(0.0, 0.35, (count, 3)) * (1, 1, 0) + (0.4, 0.0, -0.25))
    paths, aside = shoots(roots, lengths * UP, bend, (0.0, 0.6, 1.0)), 0.009 * around(random.uniform(0.0, 7.0, count))
    points = paths[:, [0, 0, 1, 1, 2]] + aside[:, None] * np.array([-0.7, 0.7, -1.0, 1.0, 0.0])[:, None]
    tones = np.array([-0.7, -0.7, 0.1, 0.1, 0.7]) + random.uniform(-0.3, 0.3, (count, 1))
    return copies(points, np.array([[0, 1, 3], [0, 3, 2], [2, 3, 4]]), tones)


def rock(random: np.random.Generator) -> Model:
    """Pitted limestone, with crusts of algae."""
    ball = dome(380, -0.7)
    pits = np.abs(swell(ball.points, random, 6.0))
    radii = 1.0 + 0.14 * swell(ball.points, random, 2.5) + 0.1 * pits + 0.035 * swell(ball.points, random, 14.0)
    tones = 0.5 * pits - 0.5 + 0.4 * swell(ball.points, random, 9.0)
    return Model(ball.points * radii[:, None] * (1.0, 0.75, 0.55) + 0.12 * UP, ball.faces, tones)
