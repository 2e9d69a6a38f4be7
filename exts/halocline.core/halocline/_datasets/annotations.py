"""Annotations from per-pixel ground truth: instance masks, 2D and 3D bounding boxes, and COCO run-length encoding."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import find_objects

from halocline._datasets.capture import Moment, Truth
from halocline._datasets.free_space import within
from halocline._datasets.settings import LabelsSpec
from halocline._datasets.targets import LEAK
from halocline._frames import OPTICAL_IN_SENSOR, Array, matrix_from_quat
from halocline._raycast.instances import Thing
from halocline._raycast.scene import FIXED_LABELS


def runs_of(mask: NDArray[np.uint16], count: int) -> list[list[int]]:
    """For each instance, the alternating lengths of its background and foreground runs, in column-major order."""
    flat = mask.ravel(order="F")
    edges = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1, [flat.size]])
    order = np.argsort(flat[edges[:-1]], kind="stable")
    firsts = np.searchsorted(flat[edges[:-1]][order], np.arange(1, count + 2))
    runs = []
    for start, end in pairwise(firsts):
        own = np.column_stack([edges[order[start:end]], edges[order[start:end] + 1]]).ravel()
        lengths = np.diff(own, prepend=0, append=flat.size).tolist()
        runs.append(lengths if lengths[-1] else lengths[:-1])
    return runs


def compress(runs: list[int]) -> str:
    """COCO's compressed RLE: each run minus the one two before, five bits to a character plus a continuation bit."""
    letters = []
    for index, run in enumerate(runs):
        value, more = run - (runs[index - 2] if index > 2 else 0), True
        while more:
            bits, value = value & 31, value >> 5
            more = value != (-1 if bits & 16 else 0)
            letters.append(48 + bits + 32 * more)
    return bytes(letters).decode()


def decode(segmentation: dict[str, Any]) -> NDArray[np.bool_]:
    runs, value, shift = list[int](), 0, 0
    for letter in segmentation["counts"].encode():
        value, shift = value | ((letter - 48) & 31) << shift, shift + 5
        if not (letter - 48) & 32:
            value -= (1 << shift) * bool((letter - 48) & 16)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(segmentation["size"], order="F")


_WATER_LABEL, _LEAK_LABEL = FIXED_LABELS.index("water"), FIXED_LABELS.index("leak")
_MOST_OBJECTS = 2**16 - 1
_MOST_ELSEWHERE = 0.1
"""The largest fraction of an image that may show another split's area."""


@dataclass(frozen=True)
class Shown:
    """The labels and instances that are visible in an image."""

    labels: NDArray[np.int32]
    things: NDArray[np.int32]
    """The scene's object ids, or LEAK."""
    evident: NDArray[np.bool_]
    """Where the pixel itself is distinguishable, and not only other pixels of the same object."""


def shown_in(moment: Moment, truth: Truth, hide_murk: bool = True) -> Shown:
    """An object is visible out to its farthest pixel that differs from the water, so its mask has no holes."""
    conditions, is_leak = moment.conditions, truth.labels == _LEAK_LABEL
    things = np.where(is_leak, LEAK, truth.instances)
    if not hide_murk:
        return Shown(truth.labels, things, truth.labels > 0)
    ranges = truth.depth * np.linalg.norm(truth.rays, axis=-1)
    evident = (truth.distinct | (truth.labels == _WATER_LABEL)) & (ranges <= conditions.sight) & (truth.labels > 0)
    if is_leak.any():
        # A plume has no depth of its own.
        nearest = min(np.linalg.norm(each.position - moment.position) for each in conditions.wet.lighting.sources)
        evident[is_leak], ranges[is_leak] = nearest <= conditions.sight, 0.0
    groups = np.where(things > 0, things + len(conditions.scene.sim.labels), truth.labels)
    farthest = np.full(groups.max() + 1, -1.0, dtype=ranges.dtype)
    np.maximum.at(farthest, groups[evident], ranges[evident])
    kept = ranges <= farthest[groups]
    return Shown(truth.labels * kept, things * kept, evident)


def contrasts_in(truth: Truth, shown: Shown) -> dict[int, int]:
    """For each object that has an outline, the upper quartile of the step across it, in 8-bit levels."""
    owners, steps = [], []
    for one, other in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        edge = truth.instances[one] != truth.instances[other]
        owners += [shown.things[one][edge], shown.things[other][edge]]
        steps += [np.abs(truth.plain[one][edge] - truth.plain[other][edge]).max(axis=-1)] * 2
    ranked = np.sort(256 * np.concatenate(owners).astype(np.int64) + np.concatenate(steps))
    numbers, firsts, counts = np.unique(ranked // 256, return_index=True, return_counts=True)
    found = zip(numbers.tolist(), (ranked[firsts + 3 * counts // 4] % 256).tolist(), strict=True)
    return {number: step for number, step in found if number > 0}


def labelled_in(truth: Truth, shown: Shown, rules: LabelsSpec) -> dict[int, int | None]:
    """The objects that are large and distinct enough to annotate, each with its contrast if it has an outline."""
    counts, contrasts = np.bincount(shown.things[shown.evident] - LEAK), contrasts_in(truth, shown)
    large = (np.flatnonzero(counts >= rules.min_pixels) + LEAK).tolist()
    return {each: contrasts.get(each) for each in large if each and contrasts.get(each, 255) >= rules.min_contrast}


def thing_in(moment: Moment, number: int) -> Thing:
    """The object, with its bounding box in the world frame."""
    rays = moment.conditions.scene.core.scene
    thing = rays.thing(number, moment.animals)
    if number > rays.data.bodies:
        return thing
    rotation = matrix_from_quat(moment.bodies.orientations[0, number - 1])
    center = rays.origin + moment.bodies.positions[0, number - 1] + rotation @ thing.center
    return Thing(thing.name, thing.label, center, rotation, thing.size)


def strays(moment: Moment, truth: Truth, shown: Shown) -> bool:
    """Whether the image shows a static object in another split's area, or too much of that area."""
    scene, rays = moment.conditions.scene, moment.conditions.scene.core.scene
    solid = shown.labels > _LEAK_LABEL
    points = moment.position + (truth.rays[solid] * truth.depth[solid, None]) @ moment.rotation.T
    if (~within(scene.ground, points)).sum() > _MOST_ELSEWHERE * solid.size:
        return True
    fixed = [number for number in np.unique(shown.things).tolist() if rays.data.bodies < number <= rays.things.count]
    return any(not within(scene.ground, rays.things[number].center) for number in fixed)


def annotate(
    moment: Moment, truth: Truth, shown: Shown, ids: NDArray[Any], countable: int
) -> tuple[NDArray[np.uint16], list[dict[str, Any]]]:
    """The instance mask and its objects, nearest first. `ids` maps labels to classes, the countable ones first."""
    scene, found = moment.conditions.scene, []
    for number, contrast in labelled_in(truth, shown, scene.settings.labels).items():
        thing = thing_in(moment, number) if number > 0 else None
        label = thing.label if thing else "leak"
        if 0 < (category := int(ids[scene.sim.labels.index(label)])) <= countable:
            box = _box(moment, thing) if thing else None
            distance = float(np.linalg.norm(box["center"])) if box else np.inf
            entry = {"category_id": category, "label": label, "name": thing.name if thing else label}
            entry |= {"track": max(number, 0), "contrast": contrast, "box3d": box}
            found.append((distance, number, entry))
    found = sorted(found, key=lambda each: each[:2])[:_MOST_OBJECTS]

    renumbered = np.zeros(shown.things.max() - LEAK + 1, dtype=np.uint16)
    renumbered[[number - LEAK for _, number, _ in found]] = np.arange(1, len(found) + 1)
    mask, objects = renumbered[shown.things - LEAK], []
    height, width = mask.shape
    for instance, ((*_, entry), (rows, columns), runs) in enumerate(
        zip(found, find_objects(mask), runs_of(mask, len(found)), strict=True), start=1
    ):
        bbox = [columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start]
        truncated = 0 in (rows.start, columns.start) or rows.stop == height or columns.stop == width
        outline = {"size": [height, width], "counts": compress(runs)}
        extent = {"bbox": bbox, "area": sum(runs[1::2]), "truncated": truncated}
        objects.append({"instance": instance, **entry, **extent, "segmentation": outline})
    return mask, objects


def rounded(values: Array, digits: int = 6) -> Any:
    return (np.round(np.asarray(values, dtype=np.float64), digits) + 0.0).tolist()


def _box(moment: Moment, thing: Thing) -> dict[str, Any]:
    to_optical = (moment.rotation @ OPTICAL_IN_SENSOR).T
    center, rotation = to_optical @ (thing.center - moment.position), to_optical @ thing.rotation
    return {"center": rounded(center, 4), "size": rounded(thing.size, 4), "rotation": rounded(rotation)}
