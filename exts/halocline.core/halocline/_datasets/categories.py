"""A dataset's class list. It is fixed before the first frame, so that an id means the same in every scene."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from halocline._errors import InputError, suggest

Classes = Sequence[tuple[str, tuple[str, ...]]]
OTHER = "other"
"""The class of a label that was not foreseen."""


@dataclass(frozen=True)
class Category:
    id: int
    """From 1, the countable ones first."""
    name: str
    countable: bool


def _matches(label: str, pattern: str) -> bool:
    return label.lower() == pattern.lower() or fnmatchcase(label.lower(), pattern.lower())


def find_class(label: str, classes: Classes) -> str | None:
    """The label's class; None if the settings leave it out."""
    if not classes:
        return label
    return next((name for name, patterns in classes if any(_matches(label, each) for each in patterns)), None)


def list_categories(objects: Collection[str], scenery: Collection[str], classes: Classes) -> tuple[Category, ...]:
    """The classes, from the labels that the world's objects and scenery can have."""
    labels = sorted({*objects, *scenery})
    for name, patterns in classes:
        if not any(_matches(label, pattern) for label in labels for pattern in patterns):
            cure = suggest(patterns[0], labels)
            raise InputError(f'labels.classes.{name}: no label of this scenario matches "{patterns[0]}". {cure}')
    names = [name for name, _ in classes] or [*(label for label in labels if label != OTHER), OTHER]
    countable = {find_class(label, classes) for label in objects}
    names.sort(key=lambda name: name not in countable)
    return tuple(Category(number, name, name in countable) for number, name in enumerate(names, start=1))


def class_ids(labels: Sequence[str], categories: Sequence[Category], classes: Classes) -> list[int]:
    """The class id of each of a scene's labels, the first of which is the background. 0 is no class."""
    known = {category.name: category.id for category in categories}
    names = [find_class(label, classes) for label in labels[1:]]
    return [0, *(0 if name is None else known.get(name) or known[OTHER] for name in names)]
