"""JavaScript module bundler, and the static files of each page.

A page's ES modules are joined into one script, since a browser loads no modules for a page that is opened from disk.

Ours keep to `import { a } from "./b.js"`, `import * as THREE from "three"` and `export` before a declaration, each at
the start of a line, and have no circular imports.
"""

import re
from pathlib import Path

from halocline._console import threejs
from halocline._console.threejs import FOLDER, WEB
from halocline._errors import HaloclineError

_IMPORT = re.compile(r"""^import (?:\* as (\w+)|(\{[^}]*\})) from ["']([^"']+)["'];""", re.MULTILINE)
_LISTED = re.compile(r"""^export \{([^}]*)\}(?: from ["']([^"']+)["'])?;""", re.MULTILINE)
_DECLARED = re.compile(r"^export ((?:async )?function\*? |class |const )(\w+)", re.MULTILINE)


def link(entry: str) -> str:
    """Bundle `entry`, a path under `web`, with all that it imports."""
    if cause := threejs.fetch():
        raise HaloclineError(
            f"halocline: three.js was not fetched when Halocline was installed, and now {cause}. "
            "Install Halocline again where the npm registry can be reached."
        )
    modules: dict[Path, str] = {}
    _add(threejs.WEB / entry, modules)
    return "(() => {\n" + '"use strict";\n' + "".join(modules.values()) + "})();\n"


def _add(path: Path, modules: dict[Path, str]) -> str:
    """Add a module after its imports. Returns the name of the variable that holds its exports."""
    name = "module_" + re.sub(r"\W", "_", path.relative_to(threejs.WEB).as_posix())
    if path in modules:
        return name
    exports: list[str] = []

    def source(spelt: str) -> str:
        return _add(
            threejs.FOLDER / "three.module.js" if spelt == "three" else (path.parent / spelt).resolve(), modules
        )

    def listed(found: re.Match[str]) -> str:
        owner = f"{source(found[2])}." if found[2] else ""
        for each in filter(None, map(str.split, found[1].split(","))):
            exports.append(f"{each[-1]}: {owner}{each[0]}")
        return ""

    def declared(found: re.Match[str]) -> str:
        exports.append(found[2])
        return found[1] + found[2]

    text = path.read_text(encoding="utf-8")
    text = _IMPORT.sub(lambda found: f"const {found[1] or found[2].replace(' as ', ': ')} = {source(found[3])};", text)
    text = _DECLARED.sub(declared, _LISTED.sub(listed, text))
    modules[path] = f"const {name} = (() => {{\n{text}\nreturn {{ {', '.join(exports)} }};\n}})();\n"
    return name


Files = dict[str, bytes]


def page_files(page: str) -> Files:
    """The static files of `operator` or `twin`, by name, without the scene."""
    styles = [*sorted((WEB / "shared").glob("*.css")), *sorted((WEB / page).glob("*.css"))]
    return {
        "index.html": (WEB / page / "index.html").read_bytes(),
        "app.js": link(f"{page}/main.js").encode(),
        "style.css": b"\n".join(path.read_bytes() for path in styles),
        "icon.svg": (WEB / "shared" / "icon.svg").read_bytes(),
        "three-license.txt": (FOLDER / "LICENSE").read_bytes(),
    }
