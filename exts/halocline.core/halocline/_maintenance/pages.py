"""Markdown pages of tables, and the members of a class as its source declares them."""

import ast
import inspect
import re
import textwrap
from enum import Enum
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import halocline
from halocline._rl.settings import GoalSettings, TaskSettings
from halocline._sensors.base import BuiltInSensor
from halocline._sensors.registry import sensor_class, type_names

SENSORS = {name: kind for name in type_names() if issubclass(kind := sensor_class(name), BuiltInSensor)}


def code(*words: str) -> str:
    return ", ".join(f"`{word}`" for word in words)


def link(title: str, text: str = "") -> str:
    anchor = re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
    return f"[{text or title}](#{anchor})"


Row = tuple[type | None, list[str]]
"""The class that declares a row, and its cells."""


class Member(NamedTuple):
    """A public field, property or method, as its source declares it."""

    owner: type | None
    signature: str
    annotation: str
    doc: str


def read_function(node: ast.FunctionDef, owner: type | None) -> Member:
    is_property = any("property" in ast.unparse(each) for each in node.decorator_list)
    arguments = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(node.args))
    signature = node.name if is_property else f"{node.name}({arguments})"
    return Member(owner, signature, ast.unparse(node.returns or ast.Constant(None)), ast.get_docstring(node) or "")


def parse_source(item: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(item))).body[0]


@cache
def members(kind: type) -> dict[str, Member]:
    """A class's members by name, inherited ones included. Only the source holds a field's docstring."""
    found: dict[str, Member] = {}
    for base in (each for each in reversed(kind.__mro__) if each.__module__.startswith("halocline")):
        body = parse_source(base).body
        body += next((each.body for each in body if getattr(each, "name", "") == "__init__"), [])
        for node, following in pairwise([*body, None]):
            if isinstance(node, ast.FunctionDef):
                if not any(ast.unparse(each).endswith(".setter") for each in node.decorator_list):
                    member = read_function(node, base)
                    found[node.name] = member._replace(doc=member.doc or found.get(node.name, member).doc)
            elif isinstance(node, ast.AnnAssign | ast.Assign):
                target = ast.unparse(node.target if isinstance(node, ast.AnnAssign) else node.targets[0])
                if isinstance(node, ast.AnnAssign) or re.fullmatch(r"self\.\w+", target) or issubclass(base, Enum):
                    name, text = target.removeprefix("self."), getattr(following, "value", None)
                    doc = str(text.value) if isinstance(following, ast.Expr) and isinstance(text, ast.Constant) else ""
                    annotation = ast.unparse(node.annotation) if isinstance(node, ast.AnnAssign) else ""
                    inherited = found.get(name, Member(base, name, "", ""))
                    found[name] = inherited._replace(annotation=annotation, doc=doc or inherited.doc)
    return {name: member for name, member in found.items() if not name.startswith("_")}


def format_table(columns: tuple[str, ...], rows: list[list[str]]) -> str:
    """A Markdown table. Undescribed names whose other cells agree share a row, and empty columns are dropped."""
    merged: dict[Any, list[str]] = {}
    for name, *cells in rows:
        if (nested := re.fullmatch(r"\[keys\](\(.*\))", cells[0])) and not any(cells[1:]):
            name, cells[0] = f"[{name}]{nested[1]}", "mapping"
        key = name if cells[-1] or "(" in name.partition("]")[0] else tuple(cells)
        merged[key] = [f"{merged[key][0]}, {name}" if key in merged else name, *cells]
    kept = [(title, "---", *cells) for title, *cells in zip(columns, *merged.values(), strict=True) if any(cells)]
    if len(kept) == 1:
        return f"Members: {', '.join(kept[0][2:])}."
    return "\n".join(f"| {' | '.join(cells)} |" for cells in zip(*kept, strict=True))


_SHARED_BY_ALL = (halocline.Reading, TaskSettings, GoalSettings)
"""The classes whose sections say that all those below have their rows."""


class Page:
    """A Markdown page of tables, in which a row stands once and later tables link to it."""

    def __init__(self, title: str, introduction: str, columns: tuple[str, ...]) -> None:
        self.blocks = [
            "<!-- Written by python -m halocline._maintenance reference. Edit the source, not this page. -->"
        ]
        self.blocks += [f"# {title}", introduction]
        self._columns = columns
        self._first_titles: dict[Any, str] = {}

    def section(self, level: int, title: str, text: str, rows: list[Row], columns: tuple[str, ...] = ()) -> None:
        """Add a heading, a paragraph and a table."""
        table = []
        shared: dict[str, list[str]] = {}
        for owner, cells in rows:
            if (first := self._first_titles.setdefault((owner, *cells), title)) == title:
                # GitHub and the site disagree on how a table's code escapes a bar.
                table.append([" ".join(cell.replace("|", " or ").split()) for cell in cells])
            elif owner not in _SHARED_BY_ALL:
                shared.setdefault(first, []).append(re.sub(r"[ (].*", "`", cells[0]))
        self.blocks += [f"{'#' * level} {title}", text, format_table(columns or self._columns, table)]
        self.blocks += [" ".join(f"As in {link(first)}: {', '.join(names)}." for first, names in shared.items())]

    def __str__(self) -> str:
        return "\n\n".join(filter(None, self.blocks)) + "\n"
