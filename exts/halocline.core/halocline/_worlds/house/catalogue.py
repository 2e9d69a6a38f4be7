"""The built-in room models, by type and name."""

from functools import cache

from halocline._worlds.house import corner_rooms, shared_rooms, side_rooms
from halocline._worlds.house.layout import Layout

MODELS = {
    kind: {draw.__name__: draw for draw in drawings}
    for kind, drawings in (corner_rooms.MODELS | side_rooms.MODELS | shared_rooms.MODELS).items()
}


@cache
def layout_of(kind: str, name: str) -> Layout:
    return MODELS[kind][name]()
