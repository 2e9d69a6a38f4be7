"""Draw docs/images/twin.jpg: the exported reef in Chromium."""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

WIDTH, HEIGHT = 1200, 750


def show(page: Page, address: str = "") -> Image.Image:
    if address:
        page.evaluate("(address) => { location.hash = address; }", f"quality=high&{address}")
    page.wait_for_timeout(500)
    page.wait_for_selector("#twin[aria-busy=false]", state="attached")
    return Image.open(io.BytesIO(page.screenshot()))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        subprocess.run([sys.executable, "-m", "halocline", "export", "reef", "--out", folder], check=True)
        flags = ["--enable-unsafe-swiftshader", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT}, reduced_motion="reduce")
        page.set_default_timeout(600_000)
        page.goto(f"{Path(folder, 'index.html').as_uri()}#quality=high")
        above = show(page)
        show(page, "view=depth")
        page.keyboard.press("m")
        for spot in ((330, 570), (600, 380)):
            page.mouse.click(*spot)
        depths = show(page)
        page.keyboard.press("Escape")
        diver = show(page, "view=natural&mode=follow")
    sheet = Image.new("RGB", (WIDTH * 3 // 2, HEIGHT))
    sheet.paste(diver, (WIDTH // 2, 0))
    for row, picture in enumerate((above, depths)):
        sheet.paste(picture.reduce(2), (0, row * HEIGHT // 2))
    sheet.save(Path(__file__).parents[1] / "docs/images/twin.jpg", quality=80, optimize=True)


if __name__ == "__main__":
    main()
