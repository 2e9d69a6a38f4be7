"""Export of frame records to the COCO and YOLO formats."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import yaml

from halocline._datasets.categories import Category

VERSION = 1
Record = dict[str, Any]
_OF_AN_IMAGE = ("width", "height", "split", "scene")


def coco(records: Callable[[], Iterable[Record]], categories: Sequence[Category], split: str | None) -> Iterator[str]:
    """Stream COCO JSON, to bound memory. An annotation has the same id in a split's file as in the full one."""

    def images() -> Iterator[Record]:
        for record in (each for each in records() if split in (None, each["split"])):
            names = {"id": record["index"], "file_name": record["files"]["images"]}
            yield names | {key: record[key] for key in _OF_AN_IMAGE}

    def annotations() -> Iterator[Record]:
        number = 0
        for record in records():
            for found in record["objects"]:
                number += 1
                if split in (None, record["split"]):
                    yield {"id": number, "image_id": record["index"], "iscrowd": 0, **found}

    info = {"description": f"Synthetic frames from Halocline{f': {split}' if split else ''}", "version": str(VERSION)}
    classes = ({"id": each.id, "name": each.name, "supercategory": each.name} for each in categories if each.countable)
    yield f'{{"info": {json.dumps(info)},\n"licenses": []'
    for key, entries in (("categories", classes), ("images", images()), ("annotations", annotations())):
        yield f',\n"{key}": ['
        yield from (f"{',' * bool(number)}\n{json.dumps(entry)}" for number, entry in enumerate(entries))
        yield "\n]"
    yield "}\n"


def yolo_lines(objects: Iterable[Record], width: int, height: int) -> str:
    lines = []
    for found in objects:
        x, y, across, down = found["bbox"]
        shares = (x + across / 2) / width, (y + down / 2) / height, across / width, down / height
        lines.append(f"{found['category_id'] - 1} {' '.join(f'{share:.6f}' for share in shares)}\n")
    return "".join(lines)


def yolo_settings(categories: Sequence[Category], splits: Iterable[str]) -> str:
    """With no `path`, Ultralytics takes the file's own folder for the dataset's."""
    names = {each.id - 1: each.name for each in categories if each.countable}
    content = {"version": VERSION, **{split: f"images/{split}" for split in splits}, "names": names}
    return yaml.safe_dump(content, sort_keys=False)
