"""The manual against the product: what it names is there, and what is public is in it."""

import enum
import inspect
import re
import shlex
from pathlib import Path

import pytest
import typer
import yaml

import halocline
import halocline.gym
from halocline._cli.main import app
from halocline._maintenance.reference import PAGES as REFERENCE

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
PINNED = ROOT / "tests/public.txt"


def commands(group=None, path=()):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def members(kind):
    names = {*dir(kind), *(name for base in kind.__mro__ for name in vars(base).get("__annotations__", ()))}
    # What an instance sets on itself shows only in the source.
    for base in kind.__mro__:
        for assigned in (
            re.findall(r"^ +(self\..*?) = ", inspect.getsource(base), re.M) if base.__module__ != "builtins" else ()
        ):
            names |= set(re.findall(r"self\.(\w+)", assigned))
    inherited = dir(dict if issubclass(kind, dict) else ValueError)
    return sorted(name for name in names - set(inherited) if not name.startswith("_"))


def surface():
    lines = []
    for name, command in commands():
        flags = sorted(flag for each in command.params for flag in each.opts if flag.startswith("--"))
        lines.append(" ".join([f"halocline {name}:", *flags]))
    for module in (halocline, halocline.gym):
        for name in module.__all__:
            item = getattr(module, name)
            # What a built-in task adds to Task is its own business.
            is_plain = isinstance(item, type) and not issubclass(item, enum.Enum)
            shows_members = is_plain and (item is halocline.gym.Task or not issubclass(item, halocline.gym.Task))
            lines.append(" ".join([f"{module.__name__}.{name}:", *(members(item) if shows_members else ())]))
    return lines


def test_the_public_surface_is_what_is_pinned():
    """A name may be added to public.txt. None may leave it, since users' programs may rely on it."""
    assert surface() == PINNED.read_text().splitlines()


def test_every_public_name_is_in_the_manual():
    names = {name for line in surface() for name in re.split(r"[ .:]+", line) if name}
    assert sorted(name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", MANUAL)) == []


def test_every_module_is_private_but_gym():
    package = Path(halocline.__file__).parent
    assert [path.name for path in package.iterdir() if not path.name.startswith(("_", "."))] == ["gym.py"]


@pytest.mark.parametrize("name", REFERENCE)
def test_the_generated_reference_is_up_to_date(name):
    committed = (ROOT / "docs/reference" / name).read_text(encoding="utf-8")
    assert committed == str(REFERENCE[name]()), "Run python -m halocline._maintenance reference"


@pytest.mark.parametrize("name", REFERENCE)
def test_the_generated_reference_names_no_private_type(name):
    source = "\n".join(path.read_text() for path in Path(halocline.__file__).parent.rglob("*.py"))
    # A type named by one word, such as Detection, cannot be told from that word.
    private = set(re.findall(r"^(?:class )?((?:[A-Z][a-z0-9]+){2,})(?:[(:]| = )", source, re.MULTILINE)) - {
        *halocline.__all__,
        *halocline.gym.__all__,
    }
    gymnasium_s = {"VectorEnv"}
    assert (private - gymnasium_s) & set(re.findall(r"\w+", (ROOT / "docs/reference" / name).read_text())) == set()


def test_every_page_is_in_the_navigation_and_the_index():
    pages = sorted(page.relative_to(ROOT / "docs").as_posix() for page in (ROOT / "docs").rglob("*.md"))
    navigation = str(yaml.safe_load((ROOT / "mkdocs.yml").read_text())["nav"])
    assert sorted(re.findall(r"[\w/-]+\.md", navigation)) == pages
    index = (ROOT / "docs/index.md").read_text()
    assert [page for page in pages if f"({page})" not in index] == ["index.md"]


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_its_commands_are_understood_and_its_links_lead_somewhere(page):
    text, known = page.read_text(), dict(commands())
    script = "\n".join(re.findall(r"```sh(?:ell)?\n(.*?)```", text, re.DOTALL)).replace("\\\n", " ")
    for line in re.findall(r"^(?:halocline|python3 scripts/launch.py) (?!test)(.*)", script, re.MULTILINE):
        words = shlex.split(line, comments=True)
        length = 1 if words[0] in known else 2
        known[" ".join(words[:length])].make_context("halocline", words[length:])
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub(r"```.*?```", "", text, flags=re.S)):
        path = page.parent / target if target else page
        assert path.exists(), target
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
