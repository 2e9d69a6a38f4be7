"""HDF5 helpers for the BAG and NetCDF-4 readers."""

from typing import Any

from halocline._importers.survey.soundings import Source
from halocline._resources import optional

MAGIC = b"\x89HDF\r\n\x1a\n"


def top_names(source: Source) -> list[str]:
    """The names at the file's root. A file that takes any of its data from other files is refused."""
    h5py = optional("h5py", "survey")

    def points_away(name: str, link: Any) -> str | None:
        if isinstance(link, h5py.ExternalLink):
            return name
        item = file[name] if isinstance(link, h5py.HardLink) else None
        return name if isinstance(item, h5py.Dataset) and (item.is_virtual or item.external) else None

    with source.reading("HDF5"), h5py.File(source.path, "r") as file:
        if (name := file.visititems_links(points_away)) is not None:
            source.fail(f"takes {name!r} from another file, which is not followed. Save it as one file.")
        return list(file)
