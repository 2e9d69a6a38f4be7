"""Halls, free-use rooms and offices. Their doors are in the W, N and E walls."""

from halocline._worlds.house import furniture_props as props
from halocline._worlds.house import parts as paint
from halocline._worlds.house import seating, storage
from halocline._worlds.house.floor_plan import SLOTS
from halocline._worlds.house.layout import PlacedItem, RoomLayout, boards, tiles
from halocline._worlds.house.parts import Finish, finish

_SLOT = SLOTS["hall"][0]


def cloakroom() -> RoomLayout:
    floor = tiles(finish("a9a59b", "concrete"), finish("7d7a73", "concrete"), 5 / 8)
    room = RoomLayout(_SLOT, finish("ece6d8"), floor, finish("55707f"), [("S", 0.0, 1.2)])
    room.against("S", 0.0, seating.bench(1.5, paint.OAK, paint.RUST))
    room.against("S", -1.6, storage.wardrobe(3, paint.WHITE))
    room.put(props.coat_stand(paint.MUSTARD, paint.NAVY, paint.WINE), 1.95, -1.95)
    room.against("E", -1.2, props.mirror(0.55, 1.4), z=0.5)
    shoes = room.against("N", -1.55, storage.cabinet("cabinet", (1.2, 0.34, 1.0), (2, 2), paint.OAK))
    room.on(shoes, props.plant(0.4, paint.WHITE), left=0.3)
    room.against("N", 1.55, props.radiator(1.0), z=0.2)
    room.against("N", 1.55, props.picture(0.8, 0.6, 9), z=1.3)
    room.put(props.waste_bin(paint.BRASS, 0.55), 1.2, -2.15)
    room.put(props.rug(0.9, 3.2, paint.WINE, paint.CREAM, paint.WINE), 0.0, 0.0)
    return room


def gallery() -> RoomLayout:
    room = RoomLayout(_SLOT, finish("f2f0ec"), boards(paint.WALNUT), windows=[("S", x, 0.7) for x in (-1.6, 1.6)])
    room.against("S", 0.0, props.picture(1.8, 1.1, 10), z=1.05)
    for seed, (wall, along) in enumerate((("W", -1.5), ("E", -1.5), ("N", -1.55), ("N", 1.55), ("W", 1.5), ("E", 1.5))):
        room.against(wall, along, props.picture(0.7 + 0.2 * (seed % 2), 0.9, 11 + seed), z=1.15)
    room.put(seating.bench(1.6, paint.BLACK, paint.TAN, 0.5), 0.0, -1.3, 90)
    for x in (-1.95, 1.95):
        room.on(room.put(seating.round_table(0.22, paint.WHITE, 0.8, paint.WHITE), x, -1.95), props.vase(paint.TEAL))
    room.put(props.plant(1.1, paint.BLACK), -2.0, 2.0)
    room.put(props.coat_stand(paint.SLATE), 2.0, 2.0)
    return room


def parlour() -> RoomLayout:
    floor = tiles(paint.CREAM, finish("7c3b32"), 5 / 12)
    room = RoomLayout(_SLOT, finish("b9c7a8"), floor, paint.WHITE, [("S", 0.0, 2.4)])
    table = room.put(seating.round_table(0.3, paint.WALNUT, 0.55), 0.0, -1.85)
    room.on(table, props.lamp(0.5))
    for x, yaw in ((-1.05, 70), (1.05, 110)):
        room.put(seating.sofa(1, paint.WINE), x, -1.75, yaw)
    for x in (-2.05, 2.05):
        room.put(props.plant(1.8 if x < 0 else 1.1), x, -2.05)
    room.on(room.against("N", 1.55, seating.table(1.2, 0.38, paint.WALNUT, 0.8)), props.vase(paint.NAVY), left=-0.45)
    room.against("N", 1.65, props.mirror(0.7, 0.9), z=1.15)
    room.put(props.coat_stand(paint.TAN, paint.MOSS), -2.0, 2.0)
    room.against("N", -1.25, props.clock(), z=1.7)
    return room


def gym() -> RoomLayout:
    room = RoomLayout(_SLOT, finish("dfe4e6"), tiles(finish("565b61"), side=1.0), finish("d9793a"), [("S", -1.0, 1.8)])
    for along in (-1.75, -0.8):
        room.against("S", along, props.treadmill())
    room.against("S", 1.5, props.weights())
    room.against("S", 1.3, props.mirror(1.8, 1.1), z=1.1)
    room.put(seating.bench(1.2, paint.STEEL, paint.BLACK, 0.34), 1.4, -1.3, 90)
    room.put(props.rug(0.65, 1.6, paint.TEAL), 1.5, 1.45)
    room.against("N", -1.7, storage.cabinet("cabinet", (1.2, 0.45, 1.85), (3, 1), paint.NAVY))
    room.against("N", 1.55, props.clock(), z=1.8)
    room.against("W", 1.2, props.waste_bin(paint.STEEL))
    return room


def games() -> RoomLayout:
    room = RoomLayout(
        _SLOT, finish("d8c9a8"), boards(paint.WALNUT), finish("35594a"), [("S", x, 1.0) for x in (-1.4, 1.4)]
    )
    room.put(props.pool_table(), 0.0, -1.25, 90)
    room.against("S", 0.0, props.picture(0.9, 0.7, 17), z=1.3)
    room.against("N", -1.58, seating.sofa(2, paint.TAN, paint.MOSS))
    room.against("N", -1.58, props.picture(1.0, 0.6, 18), z=1.3)
    room.on(room.against("N", 1.55, storage.sideboard(1.4, paint.WALNUT, 0.55)), props.screen(1.1))
    for y in (-2.05, -1.5):
        room.put(seating.stool(paint.WINE), 2.05, y)
    room.put(props.lamp(1.7, paint.MOSS), -2.05, -2.05)
    return room


def music() -> RoomLayout:
    room = RoomLayout(_SLOT, finish("d5c8dc"), boards(paint.OAK), windows=[("S", 1.2, 1.6)])
    piano = room.against("S", -1.0, props.piano())
    room.facing(piano, seating.bench(0.8, paint.BLACK, paint.WINE, 0.34))
    room.on(piano, props.lamp(0.4), -0.12, 0.5)
    room.against("S", -0.8, props.picture(0.8, 0.55, 19), z=1.65)
    room.against("S", 1.3, seating.sofa(2, paint.TEAL, paint.MUSTARD))
    room.against("N", 1.65, storage.bookcase(1.3, paint.OAK, seed=2))
    room.put(seating.chair(paint.WALNUT, paint.CREAM), -1.9, 1.9, -45)
    room.against("N", -1.4, props.picture(0.6, 0.8, 20), z=1.25)
    room.put(props.plant(1.1, paint.WHITE), -2.08, -2.05)
    room.put(props.rug(1.6, 2.2, paint.NAVY, paint.CREAM, paint.WINE), 0.0, 0.3, 90)
    return room


def _workplace(room: RoomLayout, desk: PlacedItem, cloth: Finish) -> None:
    room.facing(desk, seating.office_chair(cloth), left=-0.15)
    room.on(desk, props.screen(0.58), -0.18, -0.1)
    room.on(desk, props.keyboard(), 0.14, -0.1)


def study() -> RoomLayout:
    room = RoomLayout(_SLOT, finish("7f9a8a"), boards(paint.WALNUT), windows=[("S", 0.0, 1.8)])
    desk = room.put(seating.desk(1.6, paint.WALNUT, paint.WALNUT), 0.0, -1.3, 270)
    room.facing(desk, seating.office_chair(paint.TAN))
    room.on(desk, props.laptop())
    room.on(desk, props.lamp(0.45, paint.MOSS), left=0.6)
    for seed, (wall, along) in enumerate((("S", -1.7), ("S", 1.7), ("N", -1.7))):
        room.against(wall, along, storage.bookcase(1.3, paint.WALNUT, seed=3 + seed))
    room.put(seating.sofa(1, paint.TAN), 1.55, 1.85, 270)
    room.put(props.lamp(1.7), 2.17, 1.1)
    room.against("W", -1.35, props.picture(0.7, 0.9, 21), z=1.1)
    room.put(props.waste_bin(paint.BRASS), 1.05, -1.4)
    room.put(props.rug(1.5, 2.0, paint.WINE, paint.MUSTARD, paint.WINE, paint.NAVY), 0.0, 0.25, 90)
    return room


def shared() -> RoomLayout:
    carpet = tiles(finish("66788c", "concrete"), finish("5c6c7e", "concrete"))
    room = RoomLayout(_SLOT, finish("eceeee"), carpet, windows=[("S", x, 1.3) for x in (-1.55, 0.0, 1.55)])
    for along, cloth in ((-1.55, paint.RUST), (0.0, paint.BLACK), (1.55, paint.TEAL)):
        _workplace(room, room.against("S", along, seating.desk(1.45)), cloth)
    first, second, _ = room.row("N", -2.35, *[storage.filing_cabinet(paint.GREY)] * 3)
    room.on(first, props.plant(0.5, paint.WHITE))
    room.on(second, storage.carton(0.35, 0.2))
    room.on(room.against("N", 1.7, storage.sideboard(1.2, paint.WHITE)), props.printer())
    room.against("E", 1.55, props.whiteboard(), z=1.05)
    room.against("W", -1.5, props.clock(), z=1.8)
    room.against("N", 0.9, props.waste_bin(paint.SLATE))
    return room


def meeting() -> RoomLayout:
    room = RoomLayout(_SLOT, finish("f0e3c0"), boards(paint.PINE), windows=[("S", 1.4, 1.4)])
    table = room.put(seating.table(1.8, 0.8, paint.WHITE), -0.9, -1.5, 90)
    room.seat(table, seating.chair(paint.BLACK, paint.MUSTARD), 3)
    room.on(table, props.laptop(), left=0.5)
    room.on(table, props.plant(0.35, paint.TEAL), left=-0.3)
    room.against("S", -0.9, props.whiteboard(), z=1.1)
    _workplace(room, room.against("S", 1.6, seating.desk(1.4, paint.WHITE, paint.SLATE)), paint.NAVY)
    room.against("N", -1.7, storage.bookcase(1.2, paint.WHITE, 3, seed=6))
    room.on(room.against("N", 2.1, storage.filing_cabinet(paint.MUSTARD)), props.printer())
    room.put(props.plant(1.8, paint.SLATE), 1.4, 2.05)
    room.against("W", -1.5, props.picture(1.0, 0.7, 22), z=1.25)
    return room


MODELS = {"hall": (cloakroom, gallery, parlour), "free-use": (gym, games, music), "office": (study, shared, meeting)}
