"""The Python reference: the names in each public module's `__all__`, and the types that their annotations expose."""

import ast
import importlib
import inspect
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import warp as wp
from numpy.typing import ArrayLike

import halocline
from halocline._maintenance.pages import SENSORS, Member, Page, Row, code, link, members, parse_source, read_function

_PUBLIC_WORDS = (
    (r"NDArray\[[\w.]+\]|\b(Array|ArrayLike|Floats|RgbArray)\b", "array"),
    (r"FullSample", "Sample"),
    (r"TaskSettings", "dataclass"),
    (r"ScenarioSource", "str | Path | Mapping"),
    (r"^ClassVar\[(.*)\]|^None$|^Any$| \| None(?==None)", r"\1"),
    (r"=", " = "),
)
_TYPE_NAME = re.compile(r"(?<![\w.])[A-Z]\w*[a-z]\w*")
_SUBSCRIPTS = {"Mapping": "[name]", "dict": "[name]", "tuple": "[i]", "list": "[i]"}


@dataclass(frozen=True)
class Section:
    item: Any
    level: int
    title: str
    instance: str = ""
    """An expression for one of its instances, such as `sim.water`, if there is a usual one."""


def _unwrap(item: Any) -> Any:
    """The Python class or function behind a Warp struct or function, and anything else as it is."""
    if isinstance(item, wp.Function):
        return item.func
    return item.cls if type(item).__name__ == "Struct" and hasattr(item, "cls") else item


def _is_ours(item: Any) -> bool:
    return isinstance(item, type) and item.__module__.startswith("halocline")


@cache
def _exported() -> dict[Any, str]:
    """Each public class and function, with its name."""
    modules = {"": halocline, "gym.": importlib.import_module("halocline.gym")}
    return {_unwrap(getattr(each, name)): prefix + name for prefix, each in modules.items() for name in each.__all__}


def _exported_base(item: Any) -> type | None:
    """The most general exported class from which a class derives. Exceptions each stand alone."""
    bases = item.__mro__[1:] if isinstance(item, type) and not issubclass(item, Exception) else ()
    return next((each for each in reversed(bases) if each in _exported()), None)


@cache
def _namespace(module: str) -> dict[str, Any]:
    """A module's names, with those that it imports only for the type checker."""
    names = dict(vars(sys.modules[module]))
    for node in ast.parse(inspect.getsource(sys.modules[module])).body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            for each in node.body:
                if isinstance(each, ast.ImportFrom) and (each.module or "").startswith("halocline"):
                    source = importlib.import_module(str(each.module))
                    names |= {alias.asname or alias.name: getattr(source, alias.name) for alias in each.names}
    return {name: _unwrap(item) for name, item in names.items()}


def _expand_alias(kind: Any) -> str:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _expand_alias(arguments[0])
    if origin is Literal:
        return " | ".join(map(repr, arguments))
    if origin in (Union, UnionType):
        if set(get_args(ArrayLike)) <= set(arguments):
            return " | ".join(
                ["array", *(_expand_alias(each) for each in arguments if each not in get_args(ArrayLike))]
            )
        # A class that a user cannot name is not one that they could pass.
        shown = [each for each in arguments if not _is_ours(each) or each in _exported()]
        return " | ".join(map(_expand_alias, shown or arguments))
    if isinstance(kind, list):
        return f"[{', '.join(map(_expand_alias, kind))}]"
    name = "None" if kind is NoneType else "..." if kind is ... else getattr(kind, "__name__", str(kind))
    return "array" if name in ("NDArray", "ndarray") else name + (_expand_alias([*arguments]) if arguments else "")


def _classes_in(kind: Any) -> Iterator[type]:
    if _is_ours(kind):
        yield kind
    for each in kind if isinstance(kind, list) else get_args(kind):
        yield from _classes_in(each)


def _without_private_words(text: str) -> str:
    for pattern, shown in _PUBLIC_WORDS:
        text = re.sub(pattern, shown, text)
    return text


def format_source(text: str, module: str) -> str:
    """A signature or an annotation, with type aliases written out."""

    def expand(name: re.Match[str]) -> str:
        found = _namespace(module).get(name[0])
        return _expand_alias(found) if get_args(found) else name[0]

    unquoted = re.sub(r"(^|: )'([^']*)'", r"\1\2", text)
    return _TYPE_NAME.sub(expand, _without_private_words(unquoted))


def _members_of(item: Any) -> dict[str, tuple[Member, str]]:
    """A class's public members or a function itself, each with the module that declares it."""
    if not isinstance(item, type):
        return {item.__name__: (read_function(parse_source(item), None), item.__module__)}
    found = members(item)
    if last := re.search(r"down to `(\w+)` are public", item.__doc__ or ""):
        # A Warp struct that kernels share has no private fields, so its docstring says where the public ones end.
        found = dict(list(found.items())[: list(found).index(last[1]) + 1])
    elif issubclass(item, halocline.Reading):
        # A sonar reading's `max_range` serves only its drawing.
        found = {name: each for name, each in found.items() if name != "max_range"}
    elif _exported_base(item) and not is_dataclass(item):
        # An implementation of a public base class adds to it only the attributes that it documents.
        found = {
            name: each for name, each in found.items() if each.owner is item and each.doc and each.signature == name
        }
    return {name: (each, (each.owner or item).__module__) for name, each in found.items()}


def _exposed(item: Any) -> Iterator[tuple[type, str]]:
    """Our classes in an item's annotations. Each has the attribute or call that gives one, unless it is an argument."""
    for name, (member, module) in _members_of(item).items():
        subscript = _SUBSCRIPTS.get(member.annotation.partition("[")[0], "")
        access = name + "()" * (member.signature != name) + subscript
        for text, how in ((member.annotation, access), (member.signature, "")):
            for word in _TYPE_NAME.findall(_without_private_words(text)):
                yield from ((kind, how) for kind in _classes_in(_namespace(module).get(word)))


def _reading_titles() -> dict[type, str]:
    names: dict[type, list[str]] = {}
    for name, sensor in SENSORS.items():
        names.setdefault(sensor.reading_type, []).append(name)
    return {kind: f"{code(*each)} reading" for kind, each in names.items()}


def find_sections() -> list[Section]:
    """A section for each exported name, in the order in which a user meets them: `load` and what it returns first.

    Under each come the unexported types that it returns, and its exported subclasses.
    """
    exported, readings, sections = _exported(), _reading_titles(), dict[Any, Section]()
    subtypes = [each for each in dict.fromkeys([*readings, *exported]) if _exported_base(each)]
    queue: list[Any] = []

    def add(section: Section) -> None:
        sections[section.item] = section
        for kind, access in _exposed(section.item):
            if kind in exported:
                queue.append(kind)
            elif access and kind not in sections and kind not in subtypes:
                path = section.instance and f"{section.instance}.{access}" if isinstance(section.item, type) else access
                add(Section(kind, 3, code(path) if path else kind.__name__, path))

    def rank(item: Any) -> tuple[bool, ...]:
        is_class = isinstance(item, type)
        return "." in exported[item], item is not halocline.load, is_class, is_class and issubclass(item, Exception)

    for first in sorted(exported, key=rank):
        queue[:] = [first]
        for item in queue:
            if item not in sections and item not in subtypes and rank(item)[0] == rank(first)[0]:
                instance = re.sub(r"(?<=.)(?=[A-Z])", "_", item.__name__).lower().replace("simulation", "sim")
                add(Section(item, 2, code(exported[item]), instance))
                for kind in (each for each in subtypes if _exported_base(each) is item):
                    add(Section(kind, 3, readings.get(kind) or code(exported[kind])))
    return list(sections.values())


def python_page() -> Page:
    page = Page(
        "Python interface",
        "The names in `halocline.__all__` and `halocline.gym.__all__`, and the objects that they return; anything else "
        "may change. Arrays are NumPy, with the environment as the first axis, and quaternions are x, y, z, w. "
        "[Python scripting](../how-to/python.md) has examples.",
        ("Name", "Type", "Meaning"),
    )
    exported, sections = _exported(), find_sections()
    links = {each.item: link(each.title) for each in sections}

    def make_row(member: Member, module: str) -> Row:
        by_name = {kind.__name__: target for kind, target in links.items()}
        by_name |= {name: links[kind] for name, kind in _namespace(module).items() if _is_ours(kind) and kind in links}
        kind = _TYPE_NAME.sub(lambda word: by_name.get(word[0], word[0]), format_source(member.annotation, module))
        return member.owner, [code(format_source(member.signature, module)), kind, member.doc]

    for section in sections:
        item, found, rows = section.item, list(_members_of(section.item).values()), []
        text = ast.get_docstring(parse_source(item)) or ""
        if not isinstance(item, type):
            function, module = found[0]
            returned = format_source(function.annotation, module)
            text = f"`{format_source(function.signature, module)}{returned and f' -> {returned}'}`\n\n{text}"
        else:
            rows = [make_row(*each) for each in found]
            if issubclass(item, Exception):
                text += f" Subclass of {code(*(base.__name__ for base in item.__bases__))}."
            elif (base := _exported_base(item)) and not is_dataclass(item):
                text += f" Subclass of {links[base]}."
            if item in exported and item.__name__ not in section.title:
                text = f"Class {code(item.__name__)}. {text}".strip()
            if constructor := _documented_constructor(item):
                text += f"\n\n{constructor}"
        page.section(section.level, section.title, text or "Every reading has:" * (item is halocline.Reading), rows)
    return page


def _documented_constructor(kind: type) -> str:
    """The signature and the docstring of a class that users make, which is one whose `__init__` has a docstring."""
    for node in parse_source(kind).body:
        if isinstance(node, ast.FunctionDef) and node.name == "__init__" and (made := read_function(node, kind)).doc:
            return (
                f"`{format_source(made.signature, kind.__module__).replace('__init__', kind.__name__)}`\n\n{made.doc}"
            )
    return ""
