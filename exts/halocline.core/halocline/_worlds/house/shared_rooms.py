"""Living rooms and centre areas.

A living room has two doors in its N wall, and one at the end of its side cell: E or W, by its handedness.
"""

from halocline._worlds.house import furniture_props as props
from halocline._worlds.house import parts as paint
from halocline._worlds.house import seating, storage
from halocline._worlds.house.floor_plan import SLOTS
from halocline._worlds.house.layout import RoomLayout, boards, tiles
from halocline._worlds.house.parts import Finish, finish

_DOOR_EAST, _DOOR_WEST, _MIDDLE = SLOTS["living"][0], SLOTS["living"][4], SLOTS["centre"][0]


def _dining(room: RoomLayout, x: float, y: float, wood: Finish, seats: Finish, each_side: int = 3) -> None:
    table = room.put(seating.table(0.6 * each_side + 0.1, 0.9, wood), x, y, 90)
    room.seat(table, seating.chair(wood, seats), each_side)
    room.on(table, props.vase(paint.WHITE))


def _television(room: RoomLayout, wall: str, along: float, wood: Finish) -> None:
    room.on(room.against(wall, along, storage.sideboard(2.0, wood, 0.5)), props.screen(1.4))


def lounge() -> RoomLayout:
    windows = [("S", -3.0, 2.4), ("S", 2.4, 2.4), ("W", 1.4, 1.0)]
    room = RoomLayout(_DOOR_EAST, finish("ebe6dc"), boards(paint.OAK), windows=windows)
    _television(room, "W", -0.7, paint.WHITE)
    room.put(seating.sofa(3, paint.TEAL, paint.MUSTARD), -1.5, -0.7, 180)
    rug = room.put(props.rug(2.0, 1.7, paint.GREY, paint.CREAM), -3.1, -0.45)
    room.on(room.on(rug, seating.coffee_table(paint.WALNUT), 0.15, -0.1), props.plant(0.35, paint.WHITE))
    room.against("S", -3.0, seating.sofa(1, paint.MUSTARD))
    room.put(props.lamp(1.7), -1.5, -2.12)
    room.put(props.plant(1.8, paint.WHITE), -4.5, -2.05)
    _dining(room, 2.4, -1.4, paint.OAK, paint.TEAL)
    room.row("N", -1.25, *(storage.bookcase(1.25, paint.WHITE, seed=seed) for seed in (7, 8)))
    room.on(room.against("N", 4.05, storage.sideboard(1.5, paint.OAK)), props.lamp(0.5), left=0.5)
    room.against("N", -4.0, props.picture(1.1, 0.8, 23), z=1.2)
    room.against("S", -0.2, props.picture(1.4, 0.9, 24), z=1.15)
    room.against("E", -1.5, props.clock(), z=1.7)
    room.put(props.plant(1.1), 4.5, -2.0)
    return room


def hearth() -> RoomLayout:
    windows = [("S", x, 1.2) for x in (-3.6, -0.6, 2.9)]
    room = RoomLayout(_DOOR_WEST, finish("e3cfa8"), boards(paint.WALNUT), finish("f0ebdd"), windows)
    room.on(room.against("E", -0.55, props.fireplace()), props.vase(paint.NAVY), -0.05, 0.6)
    room.against("E", -0.45, props.mirror(0.9, 0.8), z=1.4)
    rug = room.put(props.rug(1.5, 2.2, paint.WINE, paint.CREAM, paint.WINE, paint.NAVY), 3.1, -0.6)
    room.on(rug, seating.coffee_table(paint.OAK), turn=90)
    room.against("S", 3.1, seating.sofa(3, paint.TAN))
    room.put(seating.sofa(2, paint.TAN, paint.WINE), 1.35, -0.6)
    room.put(seating.sofa(1, paint.MOSS), 4.1, 1.2, 225)
    room.put(props.lamp(1.7), 4.6, 2.12)
    room.put(props.plant(1.1), 4.58, -2.05)
    piano = room.against("N", 0.0, props.piano())
    room.facing(piano, seating.bench(0.8, paint.BLACK, paint.WINE, 0.34))
    room.against("N", 0.0, props.picture(1.1, 0.7, 25), z=1.45)
    _dining(room, -2.1, -1.4, paint.WALNUT, paint.WINE, 2)
    room.against("N", -4.1, storage.bookcase(1.4, paint.WALNUT, seed=9))
    room.against("W", -1.65, storage.sideboard(1.3, paint.WALNUT))
    room.against("S", 1.1, props.picture(0.8, 1.0, 26), z=1.15)
    return room


def loft() -> RoomLayout:
    windows = [("W", 0.0, 3.0), ("S", -3.4, 1.8), ("S", 3.6, 1.8)]
    room = RoomLayout(_DOOR_EAST, finish("c5c8c9"), tiles(finish("8f8d88", "concrete"), side=1.25), windows=windows)
    _television(room, "S", 0.2, paint.BLACK)
    room.put(seating.sofa(4, paint.RUST, paint.SLATE), 0.2, 0.3, 270)
    rug = room.put(props.rug(2.6, 1.5, paint.SLATE, paint.GREY), 0.2, -1.05, 90)
    room.on(room.on(rug, seating.coffee_table(paint.PINE, 1.3), 0.1), props.laptop(), turn=15)
    room.put(seating.sofa(1, paint.BLACK), 2.3, -1.4, 160)
    room.put(props.pool_table(), -3.3, -0.8)
    for y in (1.2, 1.85):
        room.put(seating.stool(paint.RUST), -4.5, y)
    room.against("N", 4.1, storage.rack(1.4))
    room.against("N", 0.0, props.picture(2.2, 1.1, 27), z=1.1)
    room.against("N", -3.9, props.clock(), z=1.8)
    room.put(props.plant(1.8, paint.BLACK), 4.5, -2.0)
    room.put(props.lamp(1.7, paint.BLACK), -1.4, -2.1)
    room.against("S", 3.6, props.radiator(1.0), z=0.2)
    return room


def library() -> RoomLayout:
    windows = [("S", x, 1.6) for x in (-3.2, 0.0, 3.2)]
    room = RoomLayout(_DOOR_WEST, finish("a9bccb"), boards(paint.PINE), windows=windows)
    room.row("E", -2.1, *(storage.bookcase(1.4, paint.OAK, seed=seed) for seed in (10, 11, 12)))
    for x, yaw in ((2.2, 60), (3.75, 120)):
        room.put(seating.sofa(1, paint.NAVY), x, -1.65, yaw)
    room.on(room.put(seating.round_table(0.25, paint.OAK, 0.5), 2.98, -0.75), props.vase(paint.RUST))
    room.against("S", 0.0, seating.sofa(3, paint.CREAM, paint.NAVY))
    rug = room.put(props.rug(2.4, 1.6, paint.MUSTARD, paint.CREAM, paint.SKY), 0.0, -0.6, 90)
    room.on(rug, seating.coffee_table(paint.OAK), -0.2)
    _television(room, "N", 0.0, paint.OAK)
    room.put(props.lamp(1.7), -1.4, -2.1)
    table = room.put(seating.round_table(0.5, paint.OAK), -3.3, -1.55)
    room.seat(table, seating.chair(paint.OAK, paint.NAVY), 1)
    room.on(table, props.plant(0.4, paint.SKY))
    room.put(props.plant(1.8), -4.5, 2.0)
    room.against("N", -3.8, props.picture(0.7, 0.9, 28), z=1.15)
    room.against("W", -1.5, props.picture(1.0, 0.7, 29), z=1.25)
    return room


def atrium() -> RoomLayout:
    room = RoomLayout(_MIDDLE, finish("f1eee6"), tiles(finish("ddd6c6"), finish("b7ad98"), 5 / 8))
    for index, (x, y) in enumerate(((-1, -1), (1, -1), (1, 1), (-1, 1))):
        room.put(props.plant(1.8, paint.RUST if index % 2 else paint.TEAL), 2.0 * x, 2.0 * y, 90 * index)
        room.put(props.plant(0.9, paint.WHITE), 2.05 * x, 1.25 * y, 90 * index)
        room.against("N" if y > 0 else "S", 1.22 * x, seating.bench(0.9, paint.OAK, paint.SAGE))
    room.against("N", 1.25, props.clock(), z=1.7)
    room.against("S", -1.25, props.picture(0.6, 0.8, 30), z=1.2)
    return room


def landing() -> RoomLayout:
    room = RoomLayout(_MIDDLE, finish("e9d9b5"), boards(paint.OAK), paint.WHITE)
    room.put(props.rug(2.4, 2.4, paint.NAVY, paint.CREAM, paint.RUST, paint.CREAM, paint.NAVY), 0.0, 0.0)
    room.on(room.against("N", 1.6, storage.sideboard(1.3, paint.WALNUT)), props.vase(paint.TEAL), left=-0.45)
    room.against("N", 1.7, props.picture(0.8, 0.6, 31), z=1.3)
    room.on(room.against("S", -1.6, storage.dresser(1.2, paint.SAGE)), props.lamp(0.5), left=0.4)
    room.against("S", -1.4, props.mirror(0.6, 0.8), z=1.2)
    room.put(props.plant(1.8), -2.0, 2.0)
    room.against("W", 1.2, props.picture(0.5, 0.7, 32), z=1.25)
    room.put(seating.chair(paint.WALNUT, paint.MUSTARD), 1.95, -1.95, 135)
    room.against("E", -1.5, props.clock(), z=1.7)
    return room


def reading() -> RoomLayout:
    room = RoomLayout(_MIDDLE, finish("c98f73"), boards(paint.PINE))
    for seed, (wall, along) in enumerate((("N", -1.6), ("S", 1.6), ("E", 1.6))):
        room.against(wall, along, storage.bookcase(1.4, paint.WHITE, seed=13 + seed))
    room.put(seating.sofa(1, paint.MOSS), -1.7, -1.7, 45)
    room.put(props.lamp(1.7), -0.92, -2.17)
    room.against("W", -1.5, props.picture(0.9, 0.7, 33), z=1.3)
    room.against("N", 1.25, props.picture(0.6, 0.8, 34), z=1.2)
    room.put(props.rug(1.8, 1.8, paint.CREAM, paint.MOSS, paint.CREAM), 0.0, 0.0)
    return room


MODELS = {"living": (lounge, hearth, loft, library), "centre": (atrium, landing, reading)}
