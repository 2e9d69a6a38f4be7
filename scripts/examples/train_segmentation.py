"""Train a small model to label each pixel of a dataset, and score it on held-out scenes. It needs scikit-learn.

halocline dataset reef --settings corals --frames 300 --out corals \\
    --set dataset.camera.width=160 --set dataset.camera.height=120
python3 scripts/examples/train_segmentation.py corals [--picture FILE.png]

It reads only the dataset's files, and does not import Halocline.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

# On a busy machine, threads that spin while they wait make scikit-learn many times slower.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import confusion_matrix
from sklearn.neighbors import NearestCentroid

SAMPLES, TREES = 400_000, 120
SCALES = (1, 2, 4, 8, 16)
"""Of the blurs [px]."""
SHOWN = 6
COLORS = np.array([(240, 240, 230), (150, 90, 50), (235, 90, 130), (90, 200, 110), (60, 80, 120), (240, 200, 60)], "u1")
Pixels = NDArray[Any]
Labeller = Callable[[Pixels], Pixels]


def frames(folder: Path, *splits: str) -> list[dict[str, Any]]:
    return [json.loads(path.read_text()) for split in splits for path in sorted(folder.glob(f"frames/{split}/*.json"))]


def read(folder: Path, records: list[dict[str, Any]]) -> Iterator[tuple[Pixels, Pixels]]:
    """Each picture, with the class of each pixel. 0 is no class."""
    for record in records:
        rgb, classes = (np.asarray(Image.open(folder / record["files"][kind])) for kind in ("images", "semantic"))
        yield rgb, classes


def features(rgb: Pixels) -> Pixels:
    """A row for each pixel: the colour and the roughness around it, at several scales."""
    red, green, blue = np.log(rgb.astype(np.float32) + 4).transpose(2, 0, 1)
    color = np.dstack([green, red - green, blue - green])
    # Water tints a whole picture, which in logarithms is an offset.
    tint = np.median(color, axis=(0, 1))
    color -= tint
    layers, finer = [color, np.broadcast_to(tint, color.shape)], color
    for scale in SCALES:
        blurred = gaussian_filter(color, (scale, scale, 0))
        layers += [blurred, gaussian_filter(np.abs(finer - blurred), (2 * scale, 2 * scale, 0))]
        finer = blurred
    return np.dstack(layers).reshape(red.size, -1)


def train(folder: Path, seed: int = 0) -> dict[str, Labeller]:
    """The model and two baselines, all from the same pixels of the training split."""
    records, random, samples = frames(folder, "train"), np.random.default_rng(seed), []
    for rgb, classes in read(folder, records):
        chosen = random.permutation(np.flatnonzero(classes))[: SAMPLES // len(records) + 1]
        samples.append((features(rgb)[chosen], rgb.reshape(-1, 3)[chosen], classes.ravel()[chosen]))
    rows, colors, classes = map(np.concatenate, zip(*samples, strict=True))
    counts = np.bincount(classes)
    model = HistGradientBoostingClassifier(
        max_iter=TREES, min_samples_leaf=200, early_stopping=False, random_state=seed
    )
    model.fit(rows, classes, sample_weight=(counts.max() / counts[classes]) ** 0.5)
    nearest = NearestCentroid().fit(colors.astype(float), classes)
    return {
        "commonest class": lambda rgb: np.full(rgb.shape[:2], counts.argmax()),
        "nearest colour": lambda rgb: nearest.predict(rgb.reshape(-1, 3)).reshape(rgb.shape[:2]),
        "model": lambda rgb: model.predict(features(rgb)).reshape(rgb.shape[:2]),
    }


def score(folder: Path, label: Labeller) -> dict[str, float]:
    """Intersection over union for each class that the held-out scenes have."""
    names = {each["id"]: each["name"] for each in json.loads((folder / "manifest.json").read_text())["categories"]}
    table = np.zeros((len(names), len(names)))
    for rgb, classes in read(folder, frames(folder, "val", "test")):
        if classes.any():
            table += confusion_matrix(classes[classes > 0], label(rgb)[classes > 0], labels=list(names))
    return {
        name: table[row, row] / (table[row].sum() + table[:, row].sum() - table[row, row])
        for row, name in enumerate(names.values())
        if table[row].any()
    }


def draw(folder: Path, label: Labeller) -> Image.Image:
    """The first held-out pictures, over their true labels, over the model's."""
    columns = [
        np.vstack(
            [rgb, *(COLORS[(each - 1) % len(COLORS)] * (classes > 0)[..., None] for each in (classes, label(rgb)))]
        )
        for rgb, classes in read(folder, frames(folder, "test", "val")[:SHOWN])
    ]
    return Image.fromarray(np.hstack(columns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="a dataset with the output `semantic`")
    parser.add_argument("--picture", type=Path, metavar="FILE", help="draw some of the model's answers")
    options = parser.parse_args()
    learnt, held_out = frames(options.folder, "train"), frames(options.folder, "val", "test")
    if not (learnt and held_out and "semantic" in learnt[0]["files"]):
        parser.error(f"{options.folder} is not a dataset with semantic masks, a training split and a held-out one.")
    if options.picture and options.picture.exists():
        parser.error(f"{options.picture} exists already.")
    for use, records in (("Training", learnt), ("Scoring", held_out)):
        print(f"{use} on {len(records)} frames of {len({each['scene'] for each in records})} scenes", file=sys.stderr)
    labellers = train(options.folder)
    scores = {name: score(options.folder, label) for name, label in labellers.items()}
    print(f"{'IoU':<24}" + "".join(f"{name:>17}" for name in scores))
    for name in scores["model"]:
        print(f"{name:<24}" + "".join(f"{each[name]:17.2f}" for each in scores.values()))
    print(f"{'mean':<24}" + "".join(f"{np.mean(list(each.values())):17.2f}" for each in scores.values()))
    if options.picture:
        draw(options.folder, labellers["model"]).save(options.picture)


if __name__ == "__main__":
    main()
