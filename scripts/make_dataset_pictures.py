"""Draw docs/images/dataset.jpg, the contact sheet of a small dataset of the reef."""

import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

CHANGES = ("camera.width=384", "camera.height=216", "splits={train: 100, val: 0, test: 0}")
WIDTH = 1400


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "halocline", "dataset", "reef", "--frames", "10", "--out", folder]
        subprocess.run([*command, *(f"--set=dataset.{change}" for change in CHANGES)], check=True)
        with Image.open(Path(folder, "contact-sheet.png")) as sheet:
            sheet.thumbnail((WIDTH, WIDTH), Image.Resampling.LANCZOS)
            sheet.save(Path(__file__).parents[1] / "docs/images/dataset.jpg", quality=66, optimize=True)


if __name__ == "__main__":
    main()
