"""Render and encode a frame's files as bytes. Only the process that owns the folder writes them."""

import gc
import io
import json
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from halocline._datasets.annotations import annotate, rounded, shown_in
from halocline._datasets.camera_sampling import Viewpoint, choose_viewpoint, follow
from halocline._datasets.capture import Moment, Truth
from halocline._datasets.categories import OTHER, ids_of
from halocline._datasets.domain_randomization import draw_conditions
from halocline._datasets.formats import VERSION, yolo_lines
from halocline._datasets.plan import Recipe
from halocline._datasets.scenes import Scene
from halocline._datasets.sonar import ping
from halocline._datasets.splits import Slot, stream
from halocline._device import get_device
from halocline._frames import OPTICAL_IN_SENSOR, transform
from halocline._sensors.render.relight import DryPicture

Renderer = Callable[[Moment], Sequence[DryPicture]]
"""Renders the left image without water, and for stereo the right one too."""
_DEEPEST = 65.535
"""The most that 16 bits hold in millimetres [m]."""


@dataclass(frozen=True)
class Frame:
    slot: Slot
    files: dict[str, bytes]
    """Contents by path within the dataset."""
    record: bytes


class Maker:
    """The worker function that renders frames. It caches its last scene and its last view's path."""

    def __init__(
        self, recipe: Recipe, device: str, scene: Scene | None = None, renderer: Renderer | None = None
    ) -> None:
        self._recipe, self._device, self._scene, self._renderer = recipe, device, scene, renderer
        self._view: tuple[int, Viewpoint, list[Moment]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Maker, (self._recipe, self._device)

    def __call__(self, slots: Sequence[Slot]) -> list[Frame]:
        return [self._make(slot) for slot in slots]

    def _noise_keys(self, index: int) -> list[int]:
        """Noise seeds for the left and right cameras."""
        return list(stream(self._recipe.source.seed, "noise", index).integers(2**32, size=2).tolist())

    def _moment(self, slot: Slot) -> tuple[Viewpoint, Moment]:
        """The start of the slot's view, and the slot's own camera state along the path."""
        source = self._recipe.source
        if self._scene is None or self._scene.name != slot.scene_name:
            self._scene = self._view = None
            # A world has many reference cycles, but too few objects to trigger the garbage collector.
            gc.collect()
            with _without_warnings():
                ground = self._recipe.ground(slot.split)
                self._scene = Scene(source, slot.split, slot.scene, get_device(self._device), ground)
        if self._view is None or self._view[0] != slot.view:
            conditions, where, onward = (stream(source.seed, slot.scene_name, slot.view, each) for each in range(3))
            key = self._noise_keys(slot.index - slot.step)[0]
            start = choose_viewpoint(draw_conditions(self._scene, conditions), where, key)
            self._view = slot.view, start, follow(start, onward)
        _, start, path = self._view
        # A copy, so that the path does not cache each frame's animals.
        return start, replace(path[slot.step], key=self._noise_keys(slot.index)[0]) if slot.step else path[0]

    def _make(self, slot: Slot) -> Frame:
        recipe, (start, moment) = self._recipe, self._moment(slot)
        scene, settings = moment.conditions.scene, recipe.source.settings
        outputs, keys = settings.outputs, self._noise_keys(slot.index)
        ids = np.array(ids_of(scene.sim.labels, recipe.categories, settings.labels.classes))
        ids = ids.astype(np.uint8 if len(recipe.categories) < 256 else np.uint16)
        drawn: Sequence[DryPicture | None] = self._renderer(moment) if self._renderer else (None, None)

        rgb, truth = moment.photograph(keys[0], picture=drawn[0]) if self._renderer else moment.picture
        shown = shown_in(moment, truth, settings.labels.hide_murk)
        instances, objects = annotate(moment, truth, shown, ids, sum(each.countable for each in recipe.categories))
        record: dict[str, Any] = _describe(slot, moment) | {"target": _target(start, moment)}
        pictures: dict[str, NDArray[Any]] = {"images": rgb}
        if "clear" in outputs:
            pictures["clear"] = moment.photograph(keys[0], clear=True, picture=drawn[0])[0]
        if "depth" in outputs:
            pictures["depth"] = _millimetres(truth)
        if "stereo" in outputs:
            pictures["right"], right = moment.photograph(keys[1], right=True, picture=drawn[1])
            pictures |= {"right-depth": _millimetres(right)} if "depth" in outputs else {}
            record["right_camera_to_world"] = _pose(moment.right_position, moment)
            record["baseline"] = settings.camera.baseline
        pictures |= {"semantic": ids[shown.labels]} if "semantic" in outputs else {}
        pictures |= {"instances": instances} if "instances" in outputs else {}
        if "sonar" in outputs and scene.space.is_wet:
            echoes = ping(moment, slot.index, ids)
            pictures |= echoes.pictures
            record["sonar"] = echoes.calibration
        if not settings.labels.classes:
            listed = {category.name for category in recipe.categories}
            seen = (scene.sim.labels[number] for number in np.flatnonzero(np.bincount(shown.labels.ravel())) if number)
            record |= {OTHER: unlisted} if (unlisted := [label for label in seen if label not in listed]) else {}

        named = {
            folder: (
                slot.file(folder, suffix := settings.camera.format if each.ndim == 3 else "png"),
                _encoded(each, suffix),
            )
            for folder, each in pictures.items()
        }
        if "yolo" in outputs:
            named["labels"] = (
                slot.file("labels", "txt"),
                yolo_lines(objects, record["width"], record["height"]).encode(),
            )
        record["files"] = {folder: name for folder, (name, _) in named.items()}
        record["bytes"] = {folder: len(data) for folder, (_, data) in named.items()}
        return Frame(slot, dict(named.values()), (json.dumps(record | {"objects": objects}) + "\n").encode())


@contextmanager
def _without_warnings() -> Iterator[None]:
    """Silence warnings, which the first scene has already given."""
    log = logging.getLogger("halocline")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def _pose(position: Any, moment: Moment) -> Any:
    return rounded(transform(position, moment.rotation @ OPTICAL_IN_SENSOR), 9)


def _describe(slot: Slot, moment: Moment) -> dict[str, Any]:
    conditions = moment.conditions
    water, lens = conditions.water, conditions.lens
    return {
        "version": VERSION,
        "index": slot.index,
        "split": slot.split,
        "scene": slot.scene_name,
        "scene_seed": conditions.scene.seed,
        "view": slot.view,
        "step": slot.step,
        "time": round(moment.elapsed, 6),
        "width": lens.width,
        "height": lens.height,
        "intrinsics": rounded(lens.intrinsics),
        "camera_to_world": _pose(moment.position, moment),
        "medium": "water" if conditions.scene.space.is_wet else "air",
        "water": {"type": water.type, "turbidity": water.turbidity, "snow": water.snow, "level": round(water.level, 4)},
        "light": {key: round(value, 4) for key, value in asdict(conditions.sky).items()} | {"lamps": moment.lit},
        "exposure": conditions.exposure,
        "white_balance": moment.white_balance,
    }


def _target(start: Viewpoint, moment: Moment) -> dict[str, Any] | None:
    if not start.target:
        return None
    distance = float(np.linalg.norm(start.aim - moment.position))
    return {"track": max(start.target, 0), "point": rounded(start.aim, 4), "distance": round(distance, 3)}


def _millimetres(truth: Truth) -> NDArray[np.uint16]:
    return np.rint(1000.0 * np.where(truth.depth <= _DEEPEST, truth.depth, 0.0)).astype(np.uint16)


def _encoded(picture: NDArray[Any], suffix: str) -> bytes:
    options: dict[str, Any] = {"format": "JPEG", "quality": 92, "subsampling": 0}
    # Noise is incompressible, so a high compression level gains nothing.
    PIL.Image.fromarray(picture).save(
        file := io.BytesIO(), **({"format": "PNG", "compress_level": 2} if suffix == "png" else options)
    )
    return file.getvalue()
