"""Download of three.js, the pages' renderer. It is an npm dependency, pinned by `web/package-lock.json`.

An install fetches it, and the wheel carries it. The build runs this file alone, so it imports nothing of ours.
"""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

WEB = Path(__file__).resolve().parent / "web"
FOLDER = WEB / f"three-{json.loads((WEB / 'package.json').read_bytes())['dependencies']['three']}"
_FILES = ("build/three.core.js", "build/three.module.js", "LICENSE")
_PATIENCE = 120.0


def fetch() -> str | None:
    """Download three.js unless it is already present. Returns the reason for a failure, or None."""
    if FOLDER.is_dir():
        return None
    if not (npm := shutil.which("npm")):
        return "npm is not installed"
    quietly = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier", "--fetch-retries=1"]
    try:
        with tempfile.TemporaryDirectory(dir=WEB, prefix=".three-") as scratch:
            for name in ("package.json", "package-lock.json"):
                shutil.copy(WEB / name, scratch)
            subprocess.run([npm, "ci", *quietly], cwd=scratch, check=True, capture_output=True, timeout=_PATIENCE)
            (kept := Path(scratch, "kept")).mkdir()
            for name in _FILES:
                shutil.copy(Path(scratch, "node_modules", "three", name), kept)
            kept.rename(FOLDER)
    except subprocess.SubprocessError:
        return "npm could not get it"
    except OSError as error:
        # Another process may have put it there first.
        return None if FOLDER.is_dir() else f"{WEB}: {error.strerror}"
    return None
