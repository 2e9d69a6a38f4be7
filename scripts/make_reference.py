"""Write the manual's settings, Python and command references from annotations, docstrings and help texts."""

import ast
import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from statistics import mode
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import typer

import halocline
from halocline._cli.main import app
from halocline._datasets.settings import DatasetSettings, ObjectsSpec
from halocline._ocean.sky import Sky
from halocline._rl.batch import TASKS
from halocline._rl.settings import TaskSettings
from halocline._sensors.base import BuiltInSensor
from halocline._sensors.camera import RgbdReading, StereoReading
from halocline._sensors.readings import CameraReading, Detection
from halocline._sensors.registry import sensor_class, type_names
from halocline._sensors.sonar.sensors import TYPES as SONARS
from halocline._sim.life import FishView, Swimmer
from halocline._sim.props import Prop
from halocline._sim.simulation import WaterView
from halocline._sim.vehicle import Telemetry
from halocline._spec.life import FishSpec, Species
from halocline._spec.scenario import PROP_KINDS, Scenario
from halocline._spec.schema import Angles, BodyPoint, Degrees, Length, Name, Position, Within, field_types
from halocline._spec.vehicle import MountSpec, VehicleModel
from halocline._spec.worlds import ISLAND_SHAPES, SCATTER_KINDS

FOLDER = Path(__file__).parents[1] / "docs/reference"
SENSORS = {name: kind for name in type_names() if issubclass(kind := sensor_class(name), BuiltInSensor)}


def code(*words: str) -> str:
    return ", ".join(f"`{word}`" for word in words)


def link(title: str, text: str = "") -> str:
    anchor = re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
    return f"[{text or title}](#{anchor})"


# What each key with a parser of its own accepts, by its path. {} is a link to the table of the keys under it.
PARSED = {
    "world": "built-in name or USD file",
    "observations": "one or more files, up to 100",
    "sun.time": "ISO 8601, 1800 to 2200",
    "water.density": "100 to 20000, `fresh`, `salt`",
    "reef.shape": f"{code(*ISLAND_SHAPES)} or image file",
    "reef.scatter": "mapping of {}, up to 64",
    "reef.scatter.NAME.kind": code(*SCATTER_KINDS),
    "house.add[].file": "file",
    "house.models": "mapping of text",
    "life.fish": "mapping of counts or {}, up to 32",
    "life.fish.NAME.species": "name, file or {}",
    "props[].model": f"{code(*PROP_KINDS)} or mesh file",
    "faults[].offset": "one or more numbers",
    "autopilot.outputs": "mapping of {}",
    "autopilot.parameters": "mapping of numbers",
    "inertia": "3 numbers or a matrix",
    "added_mass": "6 numbers or a matrix",
    "frequencies_khz": "one or more of 1 to 200, up to 16",
    "elements": "list of 3 to 32 points",
    "dataset.sonar": f"{link('Sonars', 'keys')} of `imaging-sonar`, with `noise` and `tilt_deg`",
    "dataset.scenario": "mapping",
    "dataset.objects.models": f"one or more prop models, or {link('props[]', 'keys')} "
    + code("model", "label", "size", "color", "material", "units", "up"),
    "randomize": "boolean or {}",
    **dict.fromkeys(("vehicle", "vehicles[].model"), "name, file or {}"),
    **dict.fromkeys(("reef.health", "reef.scatter.NAME.health"), "`healthy`, `bleached`, `dead` or {}"),
    **dict.fromkeys(
        ("sensors", "vehicles[].sensors", "props[].sensors"), f"list of {link('Sensors', 'keys')}, up to 64"
    ),
    **dict.fromkeys(("tasks[].position", "life.fish.NAME.position"), "2 or 3 numbers"),
    **dict.fromkeys(("hull", "visual", "collision"), "mesh file or box"),
    **dict.fromkeys(("ros.topics", "ros.frames"), "one or more of `FROM:=TO`"),
}
# The defaults that a parser supplies in place of the field's.
PARSED_DEFAULTS: dict[tuple[type | None, str], str] = {
    (FishSpec, "species"): "",
    (Species, "name"): "",
    (DatasetSettings, "sonar"): "`{max_range: 10, beams: 256, bins: 400}`",
    (ObjectsSpec, "models"): "`[box, cylinder, bin, buoy, gate]`",
    (TaskSettings, "vehicle"): "`bluerov2-heavy`",
    (TaskSettings, "randomize"): "`true`",
}
NAMED_TYPES = {Degrees: "angle", Angles: "angles", Length: "length", BodyPoint: "point", Position: "position"}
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
    arguments = re.sub(r"^self(, )?", "", ast.unparse(node.args))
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
                found[node.name] = read_function(node, base)
            elif isinstance(node, ast.AnnAssign | ast.Assign):
                target = ast.unparse(node.target if isinstance(node, ast.AnnAssign) else node.targets[0])
                if isinstance(node, ast.AnnAssign) or re.fullmatch(r"self\.\w+", target):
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


class Page:
    """A Markdown page of tables, in which a row stands once and later tables link to it."""

    def __init__(self, title: str, introduction: str, columns: tuple[str, ...]) -> None:
        self.blocks = ["<!-- Written by scripts/make_reference.py. Edit the source, not this page. -->"]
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
            elif owner not in (halocline.Reading, TaskSettings):  # Their sections say that all those below share them.
                shared.setdefault(first, []).append(re.sub(r"[ (].*", "`", cells[0]))
        self.blocks += [f"{'#' * level} {title}", text, format_table(columns or self._columns, table)]
        self.blocks += [" ".join(f"As in {link(first)}: {', '.join(names)}." for first, names in shared.items())]

    def __str__(self) -> str:
        return "\n\n".join(filter(None, self.blocks)) + "\n"


def format_value(value: Any) -> str:
    """A default as YAML. A mapping shows only what differs from its own defaults."""
    if dataclasses.is_dataclass(value):
        given = [(each.name, getattr(value, each.name), each.default) for each in dataclasses.fields(value)]
        entries = ", ".join(f"{name}: {format_value(item)}" for name, item, default in given if item != default)
        return entries and f"{{{entries}}}"
    if isinstance(value, tuple):
        return f"[{', '.join(map(format_value, value))}]" if value else ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return re.sub(r"e\+?(-?)0*", r"e\1", f"{value:g}") if value != 2**63 - 1 else "2^63 - 1"
    return value or ""


def find_record(kind: Any) -> Any:
    """The dataclass within an annotation, if there is one."""
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind
    return next(filter(None, map(find_record, get_args(kind))), None)


def format_parser(read: Any) -> str:
    """What a span, list or mapping parser accepts, from the arguments that it was made with."""
    bound = vars(read.args[0]) if isinstance(read, partial) else inspect.getclosurevars(read).nonlocals
    if "low" in bound:
        return f"span, {format_type(Annotated[bound.get('kind', float), Within(bound['low'], bound['high'])])}"
    if "kind" in bound:
        return f"one or more of {format_type(bound['kind'])}"
    if "rule" in bound:
        return f"mapping of {format_parser(bound['rule'].read)}"
    raise LookupError(f"Add the key that {read.__qualname__} parses to PARSED.")


def format_type(kind: Any, expand: bool = False) -> str:
    """An annotation in users' words, with {} for a dataclass."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind in NAMED_TYPES and not expand:
        return NAMED_TYPES[kind]
    if kind == Name:
        return "name"
    if origin is Annotated:
        base, rule = arguments
        if not isinstance(rule, Within):
            return format_parser(rule.read)
        if get_origin(base) is tuple:
            return f"{format_type(base)}, up to {format_value(rule.high)}"
        low = "±" if rule.low == -rule.high else f"{format_value(rule.low)} to "
        return "integer " * (base is int) + low + format_value(rule.high)
    if origin in (Union, UnionType):
        return format_type(arguments[0])
    if origin is Literal:
        return code(*arguments)
    if origin is tuple and arguments[-1] is ...:
        return f"list of {format_type(arguments[0])}"
    if origin is tuple:
        items = [format_type(each) for each in arguments]
        listed = ", ".join(dict.fromkeys(items))
        return f"{len(items)} x ({listed})" if len(set(items)) == 1 else f"[{listed}]"
    return {float: "number", int: "integer", bool: "boolean", str: "text"}.get(kind, "{}")


def merge_cells(cells: dict[str, str]) -> str:
    """The commonest of several sensor types' cells, and then the exceptions."""
    usual = mode([cell for cell in cells.values() if cell] or [""])
    return " ".join([usual, *(f"(`{name}`: {cell})" for name, cell in cells.items() if cell not in ("", usual))])


def settings_page() -> Page:
    named = "; ".join(f"*{name}*, {format_type(kind, expand=True)}" for kind, name in NAMED_TYPES.items())
    page = Page(
        "Settings",
        "Every key, under its YAML path: `[]` is an entry of a list, and NAME a key of your choice. Units are SI "
        "unless stated, and ranges are inclusive. A missing default is none, or is given under Meaning.\n\n"
        "A *span* is `[least, most]` or one number. A *name* is a letter, then up to 63 letters, digits, `-` or `_`. "
        f"`3 x` is a list of three. Other types: {named}.",
        ("Key", "Type", "Default", "Meaning"),
    )
    titles: dict[type, str] = {VehicleModel: "Vehicle file", Species: "Species file"}

    def read_keys(record: Any, prefix: str) -> tuple[list[Row], list[tuple[type, str]]]:
        """A record's rows, and the records under it that have no table yet, with their paths."""
        rows: list[Row] = []
        children = []
        for field in dataclasses.fields(record):
            path, kind, member = prefix + field.name, field_types(record)[field.name], members(record)[field.name]
            if path == "life.fish.NAME.name":  # The mapping's own key gives it.
                continue
            accepts = PARSED.get(path) or format_type(kind)
            if "{}" in accepts:
                if (child := find_record(kind)) not in titles:
                    path += {"list": "[]", "mapping": ".NAME"}.get(accepts.split()[0], "")
                    titles[child] = code(path)
                    children.append((child, path))
                accepts = accepts.replace("{}", link(titles[child], "keys"))
            value = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
            if (default := PARSED_DEFAULTS.get((member.owner, field.name))) is None:
                default = "required" if value is dataclasses.MISSING else (shown := format_value(value)) and code(shown)
            rows.append((member.owner, [code(field.name), accepts, default, member.doc]))
        return rows, children

    def add(record: type, level: int, title: str, text: str = "", prefix: str = "") -> None:
        rows, children = read_keys(record, prefix)
        page.section(level, title, text, rows)
        for child, path in children:
            add(child, 3, titles[child], prefix=f"{path}.")

    version, usual_rate = "A file also needs `version: 1`", halocline.Sensor.default_rate_hz
    add(Scenario, 2, "Scenario", f"See [Scenarios](scenarios.md). {version}.")
    add(VehicleModel, 2, "Vehicle file", f"See [Vehicles](vehicles.md). {version}, and may have `extends`.")
    add(Species, 2, "Species file", f"See [Marine life](marine-life.md). {version}, and may have `extends`.")
    text = f"Every [sensor](sensors.md) has these keys and its type's. `rate_hz` is {usual_rate:g} unless stated."
    add(MountSpec, 2, "Sensors", text)
    for name, sensor in SENSORS.items():
        if name not in SONARS:
            rate = sensor.default_rate_hz
            add(sensor.Settings, 3, code(name), f"Default `rate_hz`: {rate:g}." * (rate != usual_rate))

    by_key: dict[str, dict[str, list[str]]] = {}
    for name, sonar in SONARS.items():
        for _, (key, *cells) in read_keys(sonar.Settings, "")[0]:
            by_key.setdefault(key, {})[name] = cells
    rows: list[Row] = []
    for key, sonars in by_key.items():
        accepts, doc = (merge_cells({name: cells[column] for name, cells in sonars.items()}) for column in (0, 2))
        rows.append((None, [key, accepts, *(sonars[name][1] if name in sonars else "n/a" for name in SONARS), doc]))
    text = "A column of defaults for each type. `model` and `mode` set [the imaging sonar's others](sonar.md)."
    page.section(3, "Sonars", text, rows, ("Key", "Type", *map(code, SONARS), "Meaning"))

    text = f"See [Datasets](../how-to/datasets.md). `dataset.` is the prefix for `--set`, not for a file. {version}."
    add(DatasetSettings, 2, "Dataset", text, "dataset.")
    add(TaskSettings, 2, "Gymnasium", "Keywords of `make` and `make_vec` for [every task](gymnasium.md).")
    for name, task in TASKS.items():
        add(task.Settings, 3, code(f"{name}-v0"))
    return page


def format_source(text: str) -> str:
    """A signature or an annotation, with public words in place of private types."""
    for pattern, shown in (
        (r"NDArray\[[\w.]+\]|\b(Array|ArrayLike|Floats|RgbArray)\b", "array"),
        (r"Iterable\[.*?\]", "Iterable[Reading]"),
        (r"FullSample", "Sample"),
        (r"ScenarioSource", "str | Path | Mapping"),
        (r"^ClassVar\[(.*)\]|^None$|^Any$| \| None(?==None)", r"\1"),
        (r"=", " = "),
    ):
        text = re.sub(pattern, shown, text)
    return text


def python_page() -> Page:
    page = Page(
        "Python interface",
        "The names in `halocline.__all__`, and the objects that they return; anything else may change. Arrays are "
        "NumPy, with the environment as the first axis, and quaternions are x, y, z, w. "
        "[Python scripting](../how-to/python.md) has examples.",
        ("Name", "Type", "Meaning"),
    )
    readings = {name: inspect.signature(sensor.measure).return_annotation for name, sensor in SENSORS.items()}
    readings |= {"camera": CameraReading, "zed2i": StereoReading}
    returned: dict[type, dict[type, str]] = {
        halocline.Simulation: {
            WaterView: "`sim.water`",
            Sky: "`sim.sky`",
            FishView: "`sim.fish`",
            Swimmer: "`sim.swimmers[name]`",
            Prop: "`sim.props[name]`",
        },
        halocline.Vehicle: {Telemetry: "`vehicle.telemetry()`"},
        halocline.Reading: {kind: f"`{name}` reading" for name, kind in readings.items()}
        | {RgbdReading: "`camera` reading with `depth_range`", Detection: "Detection"},
    }
    first = ["load", "Simulation", "Vehicle", "Reading", "Sensor", "Sample", "add_water"]
    public = [getattr(halocline, name) for name in dict.fromkeys([*first, *halocline.__all__])]
    titles = {each: code(each.__name__) for each in public}
    titles |= {kind: title for each in returned.values() for kind, title in each.items()}
    links = {kind.__name__: link(title) for kind, title in titles.items()}

    def make_row(member: Member) -> Row:
        kind = re.sub(r"\w+", lambda word: links.get(word[0], word[0]), format_source(member.annotation))
        return member.owner, [code(format_source(member.signature)), kind, member.doc]

    for item in (each for top in public for each in (top, *returned.get(top, ()))):
        node = parse_source(item)
        text, rows = ast.get_docstring(node) or "", []
        if isinstance(node, ast.FunctionDef):
            function = read_function(node, None)
            text = f"`{format_source(function.signature)} -> {format_source(function.annotation)}`\n\n{text}"
        else:
            # A sonar reading's `max_range` serves only its drawing.
            rows = [make_row(each) for name, each in members(item).items() if name != "max_range"]
            if issubclass(item, Exception):
                text += f" Subclass of {code(*(base.__name__ for base in item.__bases__))}."
        page.section(2 if item in public else 3, titles[item], text or "Every reading has:" * (item in public), rows)
    return page


def commands(group: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in group.commands.items():
        yield from commands(command, f"{path}{name} ") if hasattr(command, "commands") else [(path + name, command)]


def commands_page() -> Page:
    page = Page(
        "Commands",
        "Each `halocline` command, with its arguments in order and its options, as `--help` gives them. "
        "`halocline --version` prints the version. See also [exit status, overrides and outputs](outputs.md).",
        ("Argument", "Meaning"),
    )
    for name, command in commands(typer.main.get_command(app)):
        rows: list[Row] = []
        for each in command.params:
            if each.param_type_name == "argument":
                usage = each.metavar or each.name.upper() + "..." * (each.nargs < 0)
                note = "" if each.required else f"Default: `{each.default}`."
            else:
                # Versions of Typer differ in how they show a type, but all show choices between bars.
                choices = re.search(r"\w+(\|\w+)+", each.get_help_record(typer.Context(command))[0])
                value = each.metavar or (choices[0] if choices else each.name.upper())
                usage = each.opts[0] if each.is_flag else f"{each.opts[0]} {value}"
                has_default = each.default is not None and not each.is_flag
                note = "Required." if each.required else f"Default: `{format_value(each.default)}`." * has_default
            rows.append((None, [code(usage), f"{each.help or ''} {note}"]))
        page.section(2, code(name), " ".join(command.help.split()), rows)
    return page


PAGES = {"settings.md": settings_page, "python.md": python_page, "commands.md": commands_page}

if __name__ == "__main__":
    for file, make in PAGES.items():
        (FOLDER / file).write_text(str(make()), encoding="utf-8")
