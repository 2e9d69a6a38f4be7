"""The files that make a page, by name."""

from halocline._console.library import FOLDER, WEB
from halocline._console.linking import link

Files = dict[str, bytes]


def page_files(page: str) -> Files:
    """For `operator` or `twin`: all but its scene."""
    styles = [*sorted((WEB / "shared").glob("*.css")), *sorted((WEB / page).glob("*.css"))]
    return {
        "index.html": (WEB / page / "index.html").read_bytes(),
        "app.js": link(f"{page}/main.js").encode(),
        "style.css": b"\n".join(path.read_bytes() for path in styles),
        "icon.svg": (WEB / "shared" / "icon.svg").read_bytes(),
        "three-license.txt": (FOLDER / "LICENSE").read_bytes(),
    }
