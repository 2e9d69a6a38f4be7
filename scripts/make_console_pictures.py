"""Draw docs/images/console.jpg: the operator's station in Chromium, as the mission pilot follows the pipeline.

Given a folder, it writes every screen there instead, at the sizes of a laptop and a tablet.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

ROOT = Path(__file__).resolve().parents[1]
SIZES = {"laptop": (1440, 900), "tablet": (1024, 768), "upright": (768, 1024)}


def fly(page: Page, shoot: Callable[[str], None]) -> None:
    page.wait_for_selector("#start")
    shoot("start")
    page.click("#begin")
    page.wait_for_selector("#mission")
    page.wait_for_function("() => !document.querySelector('.tile[data-absent]')")
    shoot("docked")
    page.keyboard.press("t")
    page.wait_for_function("() => document.getElementById('hint').textContent.includes('follow')")
    page.wait_for_timeout(12_000)
    shoot("mission")
    for name, keys in {"cameras": "vv", "sonar": "ccc", "map": "c", "help": ["F1"], "pause": ["Escape", "p"]}.items():
        for key in keys:
            page.keyboard.press(key)
        shoot(name)
    page.click("#back")
    page.fill("#minutes", "0.05")
    page.click("#begin")
    page.wait_for_selector("#result")
    shoot("result")


def main(folder: Path | None) -> None:
    def shoot(name: str) -> None:
        for size in SIZES if folder else ["laptop"] * (name == "mission"):
            page.set_viewport_size({"width": SIZES[size][0], "height": SIZES[size][1]})
            page.wait_for_timeout(2000)
            if folder:
                page.screenshot(path=folder / f"{name}-{size}.png")
            else:
                page.screenshot(path=ROOT / "docs/images/console.jpg", quality=85)

    command = [sys.executable, "-m", "halocline", "run", "lake-pipeline", "--console", "--console-port", "0"]
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(command, cwd=scratch, stderr=subprocess.PIPE, text=True) as station,
        sync_playwright() as playwright,
    ):
        try:
            assert station.stderr is not None
            flags = ["--enable-unsafe-swiftshader", "--disable-background-networking"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.set_default_timeout(600_000)
            page.goto(re.findall(r"http://\S+", station.stderr.readline())[0])
            fly(page, shoot)
        finally:
            station.kill()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
