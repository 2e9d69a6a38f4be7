"""Page bundling with esbuild, and the static files of each page.

A page's ES modules are joined into one script, since a browser loads no modules for a page that is opened from disk.
A wheel carries the bundles. A checkout has none and runs esbuild each time, so it never serves a stale one.
The build imports this module, so it needs nothing but the standard library.
"""

import json
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from halocline._errors import HaloclineError

WEB = Path(__file__).resolve().parent / "web"
_PACKAGE = json.loads((WEB / "package.json").read_bytes())
THREE_VERSION, _ESBUILD_VERSION = _PACKAGE["dependencies"]["three"], _PACKAGE["devDependencies"]["esbuild"]
PREBUILT = WEB / "dist"
"""A wheel's bundles, with the licence of three.js."""
VENDOR = WEB / f"three-{THREE_VERSION}-esbuild-{_ESBUILD_VERSION}-{sys.platform}-{platform.machine()}"
"""three.js and the native esbuild executable, which runs without Node.js."""
_ESBUILD = "esbuild.exe" if sys.platform == "win32" else "esbuild"

Files = dict[str, bytes]


def fetch_dependencies() -> None:
    """Download three.js and esbuild, as `web/package-lock.json` pins them, unless they are present."""
    if VENDOR.is_dir():
        return
    flags = ["--include=dev", "--include=optional", "--ignore-scripts", "--no-audit", "--fetch-retries=1"]
    cause = "npm could not get them" if (npm := shutil.which("npm")) else "npm is not installed"
    try:
        with tempfile.TemporaryDirectory(dir=WEB, prefix=".three-") as scratch:
            for name in ("package.json", "package-lock.json"):
                shutil.copy(WEB / name, scratch)
            subprocess.run([npm or "npm", "ci", *flags], cwd=scratch, check=True, capture_output=True, timeout=120)
            (staged := Path(scratch, "staged")).mkdir()
            for name in ("three/build/three.core.js", "three/build/three.module.js", "three/LICENSE"):
                shutil.copy(Path(scratch, "node_modules", name), staged)
            shutil.copy(next(Path(scratch).glob(f"node_modules/@esbuild/**/{_ESBUILD}")), staged)
            staged.rename(VENDOR)
    except (OSError, StopIteration, subprocess.SubprocessError) as error:
        # Another process may have put them there first.
        if not VENDOR.is_dir():
            cause = f"{WEB}: {error.strerror}" if npm and isinstance(error, OSError) else cause
            raise HaloclineError(
                f"halocline: the pages cannot be bundled, as three.js and esbuild are missing and {cause}. "
                "Install Halocline again where the npm registry can be reached."
            ) from None


def bundle(page: str) -> bytes:
    """A page's script with all that it imports. esbuild keeps the licence comments of three.js."""
    fetch_dependencies()
    # Minified whitespace also drops the comments that name each source file, and so this machine's platform.
    flags = ["--bundle", "--minify-whitespace", '--banner:js="use strict";', "--log-level=error", "--color=false"]
    command = [str(VENDOR / _ESBUILD), f"{page}/main.js", f"--alias:three=./{VENDOR.name}/three.module.js", *flags]
    if (done := subprocess.run(command, cwd=WEB, capture_output=True)).returncode:
        raise HaloclineError(f"{WEB}: esbuild failed.\n{done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def page_files(page: str) -> Files:
    """The static files of `operator` or `twin`, by name, without the scene."""
    styles = [*sorted((WEB / "shared").glob("*.css")), *sorted((WEB / page).glob("*.css"))]
    return {
        "index.html": (WEB / page / "index.html").read_bytes(),
        "app.js": (PREBUILT / f"{page}.js").read_bytes() if PREBUILT.is_dir() else bundle(page),
        "style.css": b"\n".join(path.read_bytes() for path in styles),
        "icon.svg": (WEB / "shared" / "icon.svg").read_bytes(),
        "three-license.txt": ((PREBUILT if PREBUILT.is_dir() else VENDOR) / "LICENSE").read_bytes(),
    }
