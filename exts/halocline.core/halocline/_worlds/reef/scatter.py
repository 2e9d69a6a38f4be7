"""Rule-based scattering of reef life: a Poisson point process, thinned by noise, overlaps and exclusion zones."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pxr import Gf, UsdGeom
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from halocline._errors import InputError
from halocline._frames import Array, matrix_from_rpy
from halocline._mesh.mesh import Indices
from halocline._raycast.instances import origin_near
from halocline._spec.scenario import PropSpec, Scenario
from halocline._spec.worlds import CORALS, ZONES, HealthSpec, ReefSpec
from halocline._usd.mesh_files import load_shape
from halocline._usd.prims import add_group, add_instances, write_settings
from halocline._usd.scenario import remove_prims
from halocline._usd.stage import WORLD
from halocline._worlds.bed import Bed, find_scattered
from halocline._worlds.noise import SimplexNoise
from halocline._worlds.props import MODELS
from halocline._worlds.reef.geometry import UP, azimuths, normalize
from halocline._worlds.reef.kinds import KINDS, STATES, label_of, model_of, prototype
from halocline._worlds.reef.lattice import Ground, Lattice, Mask

_MARGIN = 0.4
_LANDING = 3.5


@dataclass(frozen=True)
class ExclusionZone:
    """An exclusion sphere, which no scattered instance may intersect."""

    center: Sequence[float]
    radius: float
    on_bed: bool = False
    """Whether z is relative to the bed."""


def clearings_of(scenario: Scenario) -> list[ExclusionZone]:
    clearings = []
    for vehicle in scenario.vehicles:
        model = vehicle.model
        parts = load_shape(model.collision or model.hull, model.units, model.up).parts
        radius = max(float(np.linalg.norm(part.points, axis=1).max()) for part in parts) + _MARGIN
        start = vehicle.position or (0.0, 0.0, scenario.water.level - 2.0)
        clearings.append(ExclusionZone(start, radius + _LANDING * vehicle.on_bed, vehicle.on_bed))
    for task in scenario.tasks:
        if task.on_bed and task.position is not None:
            clearings.append(ExclusionZone(task.position, _LANDING if task.type == "land" else 2 * _MARGIN, True))
    for prop in scenario.props:
        if prop.on_bed and prop.label != "terrain":
            # A row of spheres along its x, so that a pipeline clears a lane and not a field.
            length, *section = _size_of(prop)
            radius = float(np.linalg.norm(section) / 2 + np.linalg.norm(prop.jitter)) + _MARGIN
            steps = np.linspace(-length / 2, length / 2, min(int(length / radius), 200) + 2)
            centers = prop.position + np.outer(steps, matrix_from_rpy(np.radians(prop.rpy_deg))[:, 0])
            clearings += [ExclusionZone(center, radius, True) for center in centers.tolist()]
    return clearings


def _size_of(prop: PropSpec) -> Array:
    """The size of a bounding box centred on the prop's origin."""
    if isinstance(prop.model, str):
        return np.array(prop.size or MODELS[prop.model][1])
    parts = load_shape(prop.model, prop.units, prop.up).parts
    return 2.0 * np.max([np.abs(part.points).max(axis=0) for part in parts], axis=0)


_REEF = ("flat", "crest", "slope", "lagoon")
_SHELTERED = ("slope", "lagoon")


@dataclass(frozen=True)
class ScatterRule:
    kind: str
    density: float
    """Instances in a square metre of suitable ground, before overlaps are removed."""
    size: tuple[float, float]
    """Its width or its height, whichever is more [m]."""
    depth: tuple[float, float]
    """Depth range, which is negative on land [m]."""
    zones: tuple[str, ...] = _REEF
    bottom: str = "hard"
    slope_deg: tuple[float, float] = (0.0, 60.0)
    patchiness: float = 0.7
    """Clustering: at 1 it occupies half of the suitable ground, in patches."""
    heading_deg: float | None = None
    """Heading of its +x, anticlockwise from east. By default random, or downhill for a kind that faces the surge."""
    tilt_deg: float = 10.0
    """Maximum random tilt."""
    lean: float = 0.6
    """Alignment to the terrain: 0 is upright, and 1 is along the bed's normal."""
    health: HealthSpec | None = None


RULES = (
    ScatterRule("branching", 0.42, (1.0, 2.3), (1.1, 16.0), patchiness=1.0, slope_deg=(0.0, 50.0)),
    ScatterRule("bushy", 1.5, (0.5, 1.35), (0.5, 16.0), patchiness=0.3, lean=0.9, slope_deg=(0.0, 75.0)),
    ScatterRule("table", 0.13, (0.8, 2.3), (1.0, 16.0), patchiness=0.9, tilt_deg=7.0, lean=0.15),
    ScatterRule("massive", 0.1, (0.5, 2.2), (0.5, 30.0), lean=0.7),
    ScatterRule("brain", 0.1, (0.4, 1.1), (0.6, 25.0), patchiness=0.2, lean=0.8),
    ScatterRule("foliose", 0.15, (0.7, 1.7), (3.0, 35.0), _SHELTERED, patchiness=1.0, slope_deg=(0.0, 75.0)),
    ScatterRule("columnar", 0.07, (0.6, 1.4), (2.0, 22.0), _SHELTERED, patchiness=0.9, tilt_deg=5.0, lean=0.2),
    ScatterRule(
        "encrusting", 0.4, (0.6, 1.7), (0.4, 28.0), slope_deg=(0.0, 80.0), patchiness=0.2, tilt_deg=3.0, lean=1.0
    ),
    ScatterRule("fan", 0.06, (0.7, 1.7), (3.5, 45.0), _SHELTERED, slope_deg=(0.0, 80.0), lean=0.3),
    ScatterRule("soft", 0.3, (0.45, 1.0), (2.5, 24.0), _SHELTERED, slope_deg=(0.0, 75.0), patchiness=0.9),
    ScatterRule("sponge", 0.05, (0.45, 1.1), (3.5, 60.0), _SHELTERED, slope_deg=(0.0, 75.0), lean=0.2),
    ScatterRule("anemone", 0.012, (0.5, 0.85), (2.0, 14.0), slope_deg=(0.0, 35.0), patchiness=0.2, lean=0.8),
    ScatterRule("seagrass", 0.55, (1.1, 1.7), (1.3, 3.2), ("flat", "lagoon"), "soft", (0.0, 20.0), 1.0, None, 0.0, 1.0),
    ScatterRule("rock", 0.05, (0.25, 0.9), (0.4, 30.0), ("flat", "crest", "slope"), "any", (0.0, 40.0), lean=1.0),
    ScatterRule("palm", 0.06, (7.0, 13.0), (-12.0, -0.4), ("land",), "any", (0.0, 40.0), 0.6, None, 9.0, 0.1),
    ScatterRule("tree", 0.035, (4.5, 9.0), (-500.0, -1.6), ("land",), "any", (0.0, 65.0), 0.5, None, 4.0, 0.1),
    ScatterRule("shrub", 0.2, (1.5, 3.4), (-500.0, -0.4), ("land",), "any", (0.0, 70.0), 0.4),
)


def rules_of(spec: ReefSpec) -> dict[str, ScatterRule]:
    """The rules by name, with the spec's overrides applied."""
    usual = {rule.kind: rule for rule in RULES}
    rules = dict(usual)
    for name, changes in spec.scatter:
        given = {key: value for key, value in vars(changes).items() if value is not None}
        rules[name] = replace(usual[str(changes.kind)], **given)
    return {
        name: replace(rule, density=rule.density * spec.density, health=rule.health or spec.health)
        for name, rule in rules.items()
    }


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
        ("priority", np.float64),  # Of two that overlap, the higher stays.
    ]
)
Instances = NDArray[np.void]
_MIN_COVER = 0.12
"""Minimum depth of water over a submerged instance [m]."""
_NEIGHBOURS = 9


def scatter(ground: Ground, spec: ReefSpec, seed: int, clearings: Sequence[ExclusionZone] = ()) -> Instances:
    rules = {name: rule for name, rule in rules_of(spec).items() if rule.density > 0.0}
    cells = {name: _suitable_cells(ground, rule) for name, rule in rules.items()}
    area = ground.lattice.cell**2
    # Chance may add a few standard deviations to the count, and must not take it past the limit.
    share = 0.98 * MAX_INSTANCES / max(sum(rules[name].density * area * len(cells[name]) for name in rules), 1.0)
    if share < 1.0:
        # Thinned evenly, a large bed would be bare all over. So half of the thinning leaves gaps between patches.
        fertility = ground.lattice.noise(np.random.default_rng([seed, *b"gardens"]), 40.0).ravel()
        cells = {
            name: own[np.argsort(-fertility[own], kind="stable")[: int(np.ceil(np.sqrt(share) * len(own)))]]
            for name, own in cells.items()
        }
        share = 0.98 * MAX_INSTANCES / sum(rules[name].density * area * len(cells[name]) for name in rules)
    drawn = [np.zeros(0, INSTANCE)]
    for name, rule in rules.items():
        random = np.random.default_rng([seed, zlib.crc32(name.encode(errors="replace")), *b"scatter"])
        drawn.append(
            _sample(ground, rule, cells[name], rule.density * area * len(cells[name]) * min(share, 1.0), random)
        )
    instances = np.concatenate(drawn)
    instances = instances[_resolve_overlaps(instances)][:MAX_INSTANCES]
    return instances[_outside_clearings(instances, ground, clearings)]


def _suitable_cells(ground: Ground, rule: ScatterRule) -> Indices:
    depth = ground.level - ground.heights
    suits = np.isin(ZONES, rule.zones)[ground.zones] & ground.habitable
    suits &= (depth >= rule.depth[0]) & (depth <= rule.depth[1])
    return np.flatnonzero(suits if rule.bottom == "any" else suits & (ground.hard == (rule.bottom == "hard")))


def _sample(
    ground: Ground, rule: ScatterRule, cells: Indices, expected: float, random: np.random.Generator
) -> Instances:
    kind, lattice, noise = KINDS[rule.kind], ground.lattice, SimplexNoise(random)
    if not (count := random.poisson(2.0 * expected)):
        return np.zeros(0, INSTANCE)
    row, column = np.divmod(random.choice(cells, count), lattice.shape[1])
    xy = (lattice.west, lattice.south) + lattice.cell * (
        np.column_stack([column, row]) + random.random((count, 2)) - 0.5
    )
    # Rejection sampling: twice the count is drawn and half is accepted, at random or by the patch noise.
    patches = np.tanh(9.0 * noise.fractal(xy[:, 0], xy[:, 1], 2.0 * kind.patch_size, 2))
    xy = xy[2.0 * random.random(count) < 1.0 + rule.patchiness * patches].round(3)
    if not (count := len(xy)):
        return np.zeros(0, INSTANCE)

    found, normals = np.zeros(count, INSTANCE), ground.normals(xy)
    found["kind"], found["position"] = list(KINDS).index(rule.kind), np.column_stack([xy, ground.bed(xy)])
    # Neighbours are often clones, and so alike.
    clones = 2.0 * noise(xy[:, 1] / (3.0 * kind.patch_size), xy[:, 0] / (3.0 * kind.patch_size) + 40.0)
    hue = clones + random.random(count) * (random.random(count) > 0.8 * rule.patchiness)
    found["variant"] = np.floor(hue * len(kind.palettes)).astype(int) % len(kind.palettes)
    models = [model_of(rule.kind, variant % kind.shapes) for variant in range(len(kind.palettes))]
    radius, height = np.array([(model.radius, model.height) for model in models])[found["variant"]].T

    depth, (least, most) = ground.level - found["position"][:, 2], rule.size
    slope = np.degrees(np.arccos(normals[:, 2]))
    axes = _axes(rule, np.where(np.isnan(normals), UP, normals), random)
    top = height * axes[:, 2] + radius * np.hypot(axes[:, 0], axes[:, 1])
    size = least * (most / least) ** random.random(count)
    if rule.kind != "rock" and not kind.layer:
        size = np.where(depth > 0.0, np.minimum(size, (depth - _MIN_COVER) / top), size)
    found["size"], found["radius"], found["height"] = size, size * radius, size * top
    found["orientation"] = _orientations(rule, axes, np.nan_to_num(normals), random)
    found["priority"] = size * random.uniform(0.4, 1.0, count) + 100.0 * (rule.kind == "anemone")
    if rule.kind in CORALS and rule.health is not None:
        draw = random.random(count)
        found["state"] = np.where(draw < rule.health.dead, 2, draw < rule.health.dead + rule.health.bleached)
    suits = (depth >= rule.depth[0]) & (depth <= rule.depth[1]) & (size >= least)
    return found[suits & (slope >= rule.slope_deg[0]) & (slope <= rule.slope_deg[1])]


def _axes(rule: ScatterRule, normals: Array, random: np.random.Generator) -> Array:
    """The z axis of each instance."""
    leaning, count = normalize(UP + rule.lean * (normals - UP)), len(normals)
    tips = (
        np.radians(rule.tilt_deg) * np.sqrt(random.random((count, 1))) * azimuths(random.uniform(0, 2 * np.pi, count))
    )
    return np.asarray(Rotation.from_rotvec(tips).apply(leaning))


def _orientations(rule: ScatterRule, axes: Array, normals: Array, random: np.random.Generator) -> Array:
    headings = random.uniform(-np.pi, np.pi, len(axes))
    if rule.heading_deg is not None:
        headings[:] = np.radians(rule.heading_deg)
    elif KINDS[rule.kind].faces_surge:
        headings = np.arctan2(normals[:, 1], normals[:, 0]) + 0.15 * headings
    tipped = Rotation.from_quat(np.column_stack([np.cross(UP, axes), 1.0 + axes[:, 2] + 1e-12]))
    return np.asarray((tipped * Rotation.from_rotvec(np.outer(headings, UP))).as_quat())


def _resolve_overlaps(instances: Instances) -> Mask:
    """Remove overlaps, as if instances were placed greedily by priority, each only where there was still room."""
    count = len(instances)
    if count < 2:
        return np.ones(count, dtype=bool)
    spacing, layer = np.array([(kind.spacing, kind.layer) for kind in KINDS.values()])[instances["kind"]].T
    spacing, spots = spacing * instances["radius"], instances["position"] + np.outer(1e5 * layer, UP)
    apart, others = cKDTree(spots, balanced_tree=False).query(spots, min(_NEIGHBOURS, count))
    own, rank = np.nonzero((apart < spacing[:, None] + spacing[others]) & (others != np.arange(count)[:, None]))
    other = others[own, rank]
    order = np.argsort(np.argsort(instances["priority"], kind="stable"))
    strong, weak = np.where(order[own] > order[other], (own, other), (other, own))
    kept = np.ones(count, dtype=bool)
    while len(strong):
        threatened = np.bincount(weak, minlength=count) > 0
        kept[weak[~threatened[strong]]] = False
        undecided = kept[strong] & kept[weak]
        strong, weak = strong[undecided], weak[undecided]
    return kept


def _outside_clearings(instances: Instances, ground: Ground, clearings: Sequence[ExclusionZone]) -> Mask:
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


def add_life(world: Any, instances: Instances, invented: bool) -> None:
    """One PointInstancer for each label, in place of any that were scattered before."""
    stage, marks = world.GetStage(), {"invented": True} if invented else {}
    remove_prims(stage, find_scattered(stage))
    group = add_group(world, "reef", scattered=True, **marks)
    # An instancer's positions are float32, which is too coarse for map coordinates.
    if (origin := origin_near(instances["position"])).any():
        UsdGeom.Xformable(group).AddTranslateOp().Set(Gf.Vec3d(*origin))
    for number, (name, kind) in enumerate(KINDS.items()):
        for code, state in enumerate(STATES):
            own = instances[(instances["kind"] == number) & (instances["state"] == code)]
            if not len(own):
                continue
            variants, which = np.unique(own["variant"] % kind.shapes if code else own["variant"], return_inverse=True)
            label, prototypes = label_of(name, state), [prototype(name, int(each), state) for each in variants]
            poses = (own["position"] - origin).round(3), own["orientation"].round(6), own["size"].round(3)
            instancer = add_instances(group, label.title().replace("-", ""), prototypes, which, *poses)
            write_settings(instancer, {"label": label, "material": kind.material, **marks})


_MAX_CELLS, _MAX_SIDE_CELLS = 400_000, 2000
_SOFT = ("mud", "sand", "gravel")
_LOG = logging.getLogger("halocline")


def populate(
    stage: Any,
    spec: ReefSpec,
    seed: int,
    water_level: float,
    clearings: Sequence[ExclusionZone] = (),
    source: str = "stage",
) -> None:
    """Scatter life over the terrain of a stage in metres with z up, marked as invented.

    It replaces any that was scattered there before. `source` is what to call the stage in messages.
    """
    bed = Bed(stage, source)
    if not (solids := [solid for solid in bed.solids if solid.label == "terrain"]):
        raise InputError(f'{source}: has no bed for a reef to grow on. Give its bed halocline:label = "terrain".')
    corners = np.concatenate([solid.bounds.reshape(-1, 3) for solid in solids])
    (west, south, _), (width, height, _) = corners.min(axis=0), np.ptp(corners, axis=0)
    cell = max(0.5, np.sqrt(width * height / _MAX_CELLS), max(width, height) / _MAX_SIDE_CELLS)
    lattice = Lattice(
        west + cell / 2, south + cell / 2, cell, (max(round(height / cell), 2), max(round(width / cell), 2))
    )
    points = np.column_stack([lattice.x.ravel(), lattice.y.ravel()])
    heights = bed(points).reshape(lattice.shape)

    firm = [solid for solid in solids if solid.material not in _SOFT]
    if 0 < len(firm) < len(solids):
        hard = bed.from_solids(firm)(points).reshape(lattice.shape) >= heights - 1e-3
    else:
        hard = _estimate_hard(lattice, heights, np.random.default_rng([seed, *b"bottom"]))
    depth = water_level - heights
    places = {"land": depth < -1.0, "beach": depth < 0.35, "flat": depth < 1.6, "lagoon": ~hard, "crest": depth < 3.0}
    zones = np.select(list(places.values()), [ZONES.index(name) for name in places], ZONES.index("slope"))
    ground = Ground(lattice, heights, zones, hard, np.isfinite(heights), bed, water_level)
    instances = scatter(ground, spec, seed, clearings)
    if not len(instances) and spec.density:
        span = water_level - corners[:, 2].max(), water_level - corners[:, 2].min()
        _LOG.warning("%s: no rule of the reef suits this bed, which is %.1f to %.1f m deep.", source, *span)
    add_life(stage.GetPrimAtPath(WORLD) or stage.DefinePrim(WORLD, "Xform"), instances, invented=True)


def _estimate_hard(lattice: Lattice, heights: Array, random: np.random.Generator) -> Mask:
    """Estimate where the substrate is hard: on steep ground, which holds no sediment, and in patches elsewhere."""
    slope = np.nan_to_num(np.hypot(*np.gradient(heights, lattice.cell)))
    return 0.85 * lattice.noise(random, 16.0) + 0.5 * lattice.noise(random, 5.0) + 5.0 * slope > 0.3
