"""What the columns of a table of observations mean, by their headings."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from halocline._spec.positions import AXES, System
from halocline._spec.schema import Place, describe

METRES = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("ft", "foot", "feet"), 0.3048),
    "cm": 0.01,
}
_NAMES = {
    "latitude": "latitude|lat|north latitude|latitude n|lat n",
    "longitude": "longitude|lon|long|lng|east longitude|longitude e|lon e|long e",
    "easting": "easting|eastings|east|e|utm x|x utm|utm e|utm easting|easting utm",
    "northing": "northing|northings|north|n|utm y|y utm|utm n|utm northing|northing utm",
    "x": "x|local x|x local",
    "y": "y|local y|y local",
    "depth": "depth|water depth",
    "z": "z|local z|z local",
    "title": "title|name|label|site name|site|station name|station|waypoint|point|marker|colony|id",
    "text": "text|description|desc|notes|note|comments|comment|remarks|remark|caption|observation",
    "photos": "photos|photo|images|image|pictures|picture|img|photograph|photographs",
    "health": "health|coral health|health status|healthy|healthy coral|coral condition|condition",
    "transect": "transect|transect name|transect id|transect no|transect number",
    "distance": "distance|dist|tape|tape distance|distance along|distance along tape|distance along transect|chainage",
    "bearing": "bearing|heading|azimuth|transect bearing|true bearing",
}
_ROLES = {name: (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split("|"))}
_COORDINATES = [axis for axes in AXES.values() for axis in axes]
_IDLE = {"the", "of", "in", "deg", "degrees", "dd", "dms", "ddm", "decimal", "dec", "wgs", "84", "gps"}
_IDLE |= {"coord", "coordinate", "pos", "position", "start", "end", "percent", "pct", "true", "on"}
_ENDS = ("", "end ")
_OF_A_FILE = {"file", "files", "filename", "path", "name"}


@dataclass(frozen=True)
class Column:
    index: int
    heading: str
    metres: float = 1.0
    """To each of its units."""
    words: frozenset[str] = frozenset()


def _words(heading: str) -> list[str]:
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", heading.replace("%", " percent ")))
    return re.findall(r"[^\W\d_]+|\d+", parted.lower())


def _role(words: list[str]) -> tuple[str, int] | None:
    """With its rank, which is lowest for the plainest name."""
    telling = [word for word in words if word not in _IDLE and word not in METRES]
    numberless = " ".join(word for word in telling if not word.isdigit() and word not in _OF_A_FILE)
    if _ROLES.get(numberless, ("", 0))[0] == "photos":
        return "photos", 0
    role, rank = _ROLES.get(" ".join(telling), ("", 0))
    if "end" in words:
        return (f"end {role}", rank) if role in _COORDINATES else None
    return (role, rank) if role else None


def names_a_position(headings: Sequence[str]) -> bool:
    roles = {found[0] for heading in headings if len(heading) < 100 and (found := _role(_words(heading)))}
    return any(roles.issuperset(pair) for pair in (*AXES.values(), ("transect", "distance")))


class Headings:
    """Each role goes to one column, but for photos. Columns with no role are details."""

    def __init__(self, headings: Sequence[str], place: Place) -> None:
        self.photos: list[Column] = []
        self.details: list[Column] = []
        claims: dict[str, list[tuple[int, Column]]] = {}
        for index, heading in enumerate(" ".join(each.split()) for each in headings):
            words = _words(heading)
            column = Column(index, heading, next((METRES[w] for w in words if w in METRES), 1.0), frozenset(words))
            role, rank = _role(words) or ("", 0)
            if role == "photos":
                self.photos.append(column)
            elif heading:
                claims.setdefault(role, []).append((rank, column))
        self.details += [column for _, column in claims.pop("", [])]
        # These mean something else alone: N is often a count, and a distance may be from the shore.
        needs = {"distance": "transect", "bearing": "distance"}
        needs |= {f"{end}{a}": f"{end}{b}" for pair in AXES.values() for a, b in (pair, pair[::-1]) for end in _ENDS}
        for role, other in needs.items():
            if other not in claims:
                self.details += [column for _, column in claims.pop(role, [])]
        self.roles: dict[str, Column] = {}
        for role, rivals in claims.items():
            (best, first), *rest = sorted(rivals, key=lambda claim: claim[0])
            if rest and (rest[0][0] == best or role not in ("title", "text", "health", "transect")):
                both = f"{describe(first.heading)} and {describe(rest[0][1].heading)}"
                place.fail(f"has two columns for the {role}, {both}. Rename one.")
            self.roles[role] = first
            self.details += [column for _, column in rest]
        self.details.sort(key=lambda column: column.index)

    def pairs(self, end: str) -> list[tuple[System, Column, Column]]:
        """The columns that give a position, in the order in which they count."""
        found = [(system, end + east, end + north) for system, (east, north) in AXES.items()]
        return [(system, self.roles[east], self.roles[north]) for system, east, north in found if east in self.roles]
