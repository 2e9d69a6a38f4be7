"""Dataset planning from the first scene: the class list, and each split's area for a spatial split."""

import json
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from halocline import __version__
from halocline._datasets.camera_sampling import check_view_settings
from halocline._datasets.categories import Category, list_categories
from halocline._datasets.free_space import EVERYWHERE
from halocline._datasets.labels import Labels
from halocline._datasets.scattering import bounds_of
from halocline._datasets.scenes import Scene, Source
from halocline._datasets.settings import SPLITS
from halocline._datasets.splits import slot_of, stream
from halocline._errors import InputError
from halocline._jobs.file_staging import Luggage, packing

SAMPLER = 2
"""Increment whenever the same settings come to give other frames, so that no dataset is resumed across the change."""
_LONG_ENOUGH = 40.0
"""A fixed world is split spatially by default only if it is at least this long [m]."""
_MANY = 30
"""It must also have no objects or at least this many, or a split would lack most classes."""
_ORDER = ("val", "train", "test")
"""The order of the splits' strips of ground."""
_BRINGS_LABELS = re.compile(r'=.*\.[a-z]|\b(world|model|label|species)"?[=:]', re.IGNORECASE)
_FOLDERS = re.compile(r"(?<![\w.])(?:[A-Za-z]:)?(?:[/\\][^/\\,\"'\]}#]+)+[/\\](?=[^/\\]+\.\w)")


@dataclass(frozen=True)
class Recipe:
    source: Source
    categories: tuple[Category, ...]
    grounds: dict[str, tuple[float, ...]] | None
    """Each split's area, for a spatial split."""
    files: str
    """A digest of the scenario's files."""
    renderer: str

    def ground(self, split: str) -> tuple[float, ...]:
        return self.grounds[split] if self.grounds else EVERYWHERE

    @property
    def description(self) -> dict[str, Any]:
        """Everything that the frames depend on, without local folder names."""
        source, settings = self.source, asdict(self.source.settings)
        sonar = source.settings.sonar
        settings["sonar"] = {"tilt_deg": sonar.rpy_deg[1], "noise": sonar.noise, **sonar.settings}
        settings["outputs"] = sorted(set(source.settings.outputs))
        settings["objects"]["models"] = [
            {
                key: value
                for key in ("model", "label", "size", "color", "material", "units", "up")
                if (value := prop[key])
            }
            for prop in settings["objects"]["models"]
        ]
        settings["scenario"] = {
            key: {"between": how.between}
            if how.between
            else [json.loads(_FOLDERS.sub("", each)) for each in how.choices]
            for key, how in source.settings.scenario
        }
        settings["fish"]["counts"] = dict(source.settings.fish.counts)
        settings["labels"]["classes"] = dict(source.settings.labels.classes)
        areas = (self.grounds or {}).items()
        described = {
            "halocline": __version__,
            "sampler": SAMPLER,
            "renderer": self.renderer,
            "scenario": name.lower() if "." not in (name := Path(source.scenario).name) else name,
            "set": [_FOLDERS.sub("", change) for change in source.changes],
            "seed": source.seed,
            "settings": settings,
            "files_sha256": self.files,
            "split_by": "place" if self.grounds else "seed",
            "grounds": {split: [None if np.isinf(edge) else edge for edge in area] for split, area in areas} or None,
            "categories": [asdict(category) for category in self.categories],
        }
        return dict(json.loads(json.dumps(described, default=lambda path: path.name)))


@dataclass
class Survey:
    recipe: Recipe
    luggage: Luggage
    notes: list[str]
    scene: Scene | None
    """The first frame's scene, to save building it again."""


def survey(source: Source, device: Any, renderer: str = "halocline") -> Survey:
    settings, first = source.settings, slot_of(0, source.settings)
    labels = Labels()
    with packing() as luggage:
        # Other files and models may bring other labels, and a cluster must be sent the files.
        for key, how in settings.scenario:
            for choice in (each for each in how.choices if _BRINGS_LABELS.search(f"{key}={each}")):
                other = replace(source, changes=(f"{key}={choice}", *source.changes))
                labels.gather(Scene(other, first.split, first.scene, device))
        scene = Scene(source, first.split, first.scene, device)
        labels.gather(scene)
        for prop in settings.objects.models:
            bounds_of(prop)
    categories = list_categories(labels.objects, labels.scenery, settings.labels.classes)
    check_view_settings(scene, stream(source.seed, "check"))
    grounds, notes = _part(scene, source)
    return Survey(
        Recipe(source, categories, grounds, luggage.digest, renderer), luggage, notes, None if grounds else scene
    )


def _part(scene: Scene, source: Source) -> tuple[dict[str, tuple[float, ...]] | None, list[str]]:
    """Cut strips across the longer side, each with its split's share of the objects, or else of the free space."""
    splits, is_fixed = source.settings.splits, isinstance(scene.core.scenario.world, Path)
    fixed = scene.targets.fixed[: 0 if scene.has_added and not scene.settings.objects.is_wanted else None]
    count = len(np.unique(fixed[:, 3]))
    points = fixed[:, :2] if count >= _MANY else scene.space.spots[:, :2]
    lengths = np.ptp(points, axis=0)
    suits = is_fixed and lengths.max() >= _LONG_ENOUGH and (count == 0 or count >= _MANY)
    if 100 in splits.shares or splits.by == "seed":
        return None, []
    if splits.by == "auto" and not suits:
        note = (
            f"{source.scenario}: is a fixed world, and is too small or has too few objects to be parted by place. "
            "Every split shows the same place, in other views, water and light."
        )
        return None, [note] * is_fixed
    axis, shares = int(lengths.argmax()), [splits.shares[SPLITS.index(split)] for split in _ORDER]
    edges = np.quantile(points[:, axis], np.cumsum([0, *shares]) / 100).round(2)
    edges = np.where(np.cumsum([0, *shares]) == 0, -np.inf, np.where(np.cumsum([0, *shares]) == 100, np.inf, edges))
    grounds: dict[str, tuple[float, ...]] = {}
    for split, share, low, high in zip(_ORDER, shares, edges.tolist(), edges[1:].tolist(), strict=False):
        if share and high - low < 2 * source.settings.view.clearance:
            raise InputError(
                f"{source.scenario}: is too small to give {split} ground of its own. Set splits.by to seed."
            )
        if share:
            grounds[split] = (low, -np.inf, high, np.inf) if axis == 0 else (-np.inf, low, np.inf, high)
    return grounds, []
