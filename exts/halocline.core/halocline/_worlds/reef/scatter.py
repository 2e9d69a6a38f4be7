"""Rule-based scattering: a Poisson point process, thinned by noise, overlaps and exclusion zones."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from halocline._frames import Array
from halocline._mesh.mesh import Indices
from halocline._spec.worlds import CORALS, ZONES, ReefSpec
from halocline._worlds.noise import SimplexNoise
from halocline._worlds.reef.clearings import Clearing
from halocline._worlds.reef.ground import Ground
from halocline._worlds.reef.kinds import KINDS, model_of
from halocline._worlds.reef.lattice import Mask
from halocline._worlds.reef.modelling import UP, around, unit
from halocline._worlds.reef.rules import Rule, rules_of

MAX_INSTANCES = 150_000
INSTANCE = np.dtype(
    [
        ("kind", np.int32),  # Index into `KINDS`.
        ("variant", np.int32),  # Index into the kind's palettes.
        ("state", np.int32),  # Index into `STATES`.
        ("position", np.float64, 3),
        ("orientation", np.float64, 4),
        ("size", np.float64),
        ("radius", np.float64),
        ("height", np.float64),
        ("claim", np.float64),  # Priority: of two that overlap, the higher stays.
    ]
)
Instances = NDArray[np.void]
_COVERED = 0.12
"""Minimum depth of water over a submerged instance [m]."""
_NEIGHBOURS = 9


def scatter(ground: Ground, spec: ReefSpec, seed: int, clearings: Sequence[Clearing] = ()) -> Instances:
    rules = {name: rule for name, rule in rules_of(spec).items() if rule.density > 0.0}
    cells = {name: _suitable(ground, rule) for name, rule in rules.items()}
    area = ground.lattice.cell**2
    # Chance may add a few standard deviations to the count, and must not take it past the limit.
    share = 0.98 * MAX_INSTANCES / max(sum(rules[name].density * area * len(cells[name]) for name in rules), 1.0)
    if share < 1.0:
        # Thinned evenly, a large bed would be bare all over. So half of the thinning leaves gaps between gardens.
        fertility = ground.lattice.noise(np.random.default_rng([seed, *b"gardens"]), 40.0).ravel()
        cells = {
            name: own[np.argsort(-fertility[own], kind="stable")[: int(np.ceil(np.sqrt(share) * len(own)))]]
            for name, own in cells.items()
        }
        share = 0.98 * MAX_INSTANCES / sum(rules[name].density * area * len(cells[name]) for name in rules)
    drawn = [np.zeros(0, INSTANCE)]
    for name, rule in rules.items():
        random = np.random.default_rng([seed, zlib.crc32(name.encode(errors="replace")), *b"scatter"])
        drawn.append(_sow(ground, rule, cells[name], rule.density * area * len(cells[name]) * min(share, 1.0), random))
    instances = np.concatenate(drawn)
    instances = instances[_uncrowded(instances)][:MAX_INSTANCES]
    return instances[_clear(instances, ground, clearings)]


def _suitable(ground: Ground, rule: Rule) -> Indices:
    depth = ground.level - ground.heights
    suits = np.isin(ZONES, rule.zones)[ground.zones] & ground.habitable
    suits &= (depth >= rule.depth[0]) & (depth <= rule.depth[1])
    return np.flatnonzero(suits if rule.bottom == "any" else suits & (ground.hard == (rule.bottom == "hard")))


def _sow(ground: Ground, rule: Rule, cells: Indices, expected: float, random: np.random.Generator) -> Instances:
    kind, lattice, noise = KINDS[rule.kind], ground.lattice, SimplexNoise(random)
    if not (count := random.poisson(2.0 * expected)):
        return np.zeros(0, INSTANCE)
    row, column = np.divmod(random.choice(cells, count), lattice.shape[1])
    xy = (lattice.west, lattice.south) + lattice.cell * (
        np.column_stack([column, row]) + random.random((count, 2)) - 0.5
    )
    # Rejection sampling: twice the count is drawn and half is accepted, at random or by the patch noise.
    thickets = np.tanh(9.0 * noise.fractal(xy[:, 0], xy[:, 1], 2.0 * kind.thicket, 2))
    xy = xy[2.0 * random.random(count) < 1.0 + rule.patchiness * thickets].round(3)
    if not (count := len(xy)):
        return np.zeros(0, INSTANCE)

    found, normals = np.zeros(count, INSTANCE), ground.normals(xy)
    found["kind"], found["position"] = list(KINDS).index(rule.kind), np.column_stack([xy, ground.bed(xy)])
    # Neighbours are often clones, and so alike.
    clones = 2.0 * noise(xy[:, 1] / (3.0 * kind.thicket), xy[:, 0] / (3.0 * kind.thicket) + 40.0)
    hue = clones + random.random(count) * (random.random(count) > 0.8 * rule.patchiness)
    found["variant"] = np.floor(hue * len(kind.palettes)).astype(int) % len(kind.palettes)
    models = [model_of(rule.kind, variant % kind.shapes) for variant in range(len(kind.palettes))]
    radius, height = np.array([(model.radius, model.height) for model in models])[found["variant"]].T

    depth, (least, most) = ground.level - found["position"][:, 2], rule.size
    slope = np.degrees(np.arccos(normals[:, 2]))
    axes = _axes(rule, np.where(np.isnan(normals), UP, normals), random)
    top = height * axes[:, 2] + radius * np.hypot(axes[:, 0], axes[:, 1])
    size = least * (most / least) ** random.random(count)
    if rule.kind != "rock" and not kind.floor:
        size = np.where(depth > 0.0, np.minimum(size, (depth - _COVERED) / top), size)
    found["size"], found["radius"], found["height"] = size, size * radius, size * top
    found["orientation"] = _orientations(rule, axes, np.nan_to_num(normals), random)
    found["claim"] = size * random.uniform(0.4, 1.0, count) + 100.0 * (rule.kind == "anemone")
    if rule.kind in CORALS and rule.health is not None:
        fate = random.random(count)
        found["state"] = np.where(fate < rule.health.dead, 2, fate < rule.health.dead + rule.health.bleached)
    suits = (depth >= rule.depth[0]) & (depth <= rule.depth[1]) & (size >= least)
    return found[suits & (slope >= rule.slope_deg[0]) & (slope <= rule.slope_deg[1])]


def _axes(rule: Rule, normals: Array, random: np.random.Generator) -> Array:
    """The z axis of each instance."""
    leaning, count = unit(UP + rule.lean * (normals - UP)), len(normals)
    tips = np.radians(rule.tilt_deg) * np.sqrt(random.random((count, 1))) * around(random.uniform(0, 2 * np.pi, count))
    return np.asarray(Rotation.from_rotvec(tips).apply(leaning))


def _orientations(rule: Rule, axes: Array, normals: Array, random: np.random.Generator) -> Array:
    headings = random.uniform(-np.pi, np.pi, len(axes))
    if rule.heading_deg is not None:
        headings[:] = np.radians(rule.heading_deg)
    elif KINDS[rule.kind].faces_surge:
        headings = np.arctan2(normals[:, 1], normals[:, 0]) + 0.15 * headings
    tipped = Rotation.from_quat(np.column_stack([np.cross(UP, axes), 1.0 + axes[:, 2] + 1e-12]))
    return np.asarray((tipped * Rotation.from_rotvec(np.outer(headings, UP))).as_quat())


def _uncrowded(instances: Instances) -> Mask:
    """Remove overlaps, as if instances were placed greedily by priority, each only where there was still room."""
    count = len(instances)
    if count < 2:
        return np.ones(count, dtype=bool)
    room, floor = np.array([(kind.room, kind.floor) for kind in KINDS.values()])[instances["kind"]].T
    room, spots = room * instances["radius"], instances["position"] + np.outer(1e5 * floor, UP)
    apart, others = cKDTree(spots, balanced_tree=False).query(spots, min(_NEIGHBOURS, count))
    own, rank = np.nonzero((apart < room[:, None] + room[others]) & (others != np.arange(count)[:, None]))
    other = others[own, rank]
    order = np.argsort(np.argsort(instances["claim"], kind="stable"))
    strong, weak = np.where(order[own] > order[other], (own, other), (other, own))
    kept = np.ones(count, dtype=bool)
    while len(strong):
        threatened = np.bincount(weak, minlength=count) > 0
        kept[weak[~threatened[strong]]] = False
        undecided = kept[strong] & kept[weak]
        strong, weak = strong[undecided], weak[undecided]
    return kept


def _clear(instances: Instances, ground: Ground, clearings: Sequence[Clearing]) -> Mask:
    """Which instances lie outside all clearings. Each counts as an upright cylinder, widened by its tilt."""
    kept = np.ones(len(instances), dtype=bool)
    if not clearings or not len(instances):
        return kept
    centers, places = np.array([each.center for each in clearings], dtype=float), instances["position"]
    centers[:, 2] += np.where([each.on_bed for each in clearings], ground.bed(centers), 0.0)
    axes = Rotation.from_quat(instances["orientation"]).apply(UP)
    widths = instances["radius"] + instances["height"] * np.hypot(axes[:, 0], axes[:, 1])
    reach = [each.radius + widths.max() for each in clearings]
    found = cKDTree(places[:, :2], balanced_tree=False).query_ball_point(centers[:, :2], reach)
    for center, clearing, near in zip(centers, clearings, found, strict=True):
        x, y, z = (center - places[near]).T
        beside = np.maximum(np.hypot(x, y) - widths[near], 0.0)
        over = np.maximum(np.maximum(z - instances["height"][near], -z - instances["radius"][near]), 0.0)
        kept[near] &= ~(np.hypot(beside, over) < clearing.radius)
    return kept
