"""Kitchens, bathrooms and bedrooms. Their doors are in the N and E walls."""

from halocline._worlds.house import fittings, seating, storage
from halocline._worlds.house import furniture_props as props
from halocline._worlds.house import parts as paint
from halocline._worlds.house.floor_plan import SLOTS
from halocline._worlds.house.layout import RoomLayout, boards, tiles
from halocline._worlds.house.parts import Finish, finish

_SLOT = SLOTS["kitchen"][0]


def _cooker(room: RoomLayout, wall: str, start: float, enamel: Finish) -> None:
    room.against(wall, start + 0.303, fittings.cooker(enamel))
    room.against(wall, start + 0.303, fittings.hood(), z=1.7)


def farmhouse() -> RoomLayout:
    room = RoomLayout(_SLOT, finish("f0e6cc"), tiles(finish("b9714e", "concrete")), windows=[("S", -0.7, 1.2)])
    room.windows.append(("W", 0.7, 1.8))
    unit = fittings.counter(1.18, paint.SAGE, paint.OAK)
    left, *_ = room.row("S", -2.39, unit, fittings.kitchen_sink(paint.SAGE, paint.OAK))
    middle, *_ = room.row("S", -0.2, fittings.counter(0.6, paint.SAGE, paint.OAK))
    _cooker(room, "S", 0.405, paint.CREAM)
    right, _ = room.row("S", 1.01, fittings.counter(0.7, paint.SAGE, paint.OAK), fittings.fridge(paint.CREAM))
    room.against("S", -1.88, fittings.wall_cabinet(1.0, paint.SAGE), z=1.55)
    room.against("S", 1.37, fittings.wall_cabinet(0.68, paint.SAGE), z=1.55)
    room.on(left, fittings.microwave(), -0.05, 0.2)
    room.on(middle, fittings.kettle(paint.RUST))
    room.on(right, props.plant(0.4, paint.WHITE))
    table = room.put(seating.table(1.4, 0.8, paint.PINE), -1.45, 0.5)
    room.seat(table, seating.chair(paint.PINE, paint.RUST), 2)
    room.on(table, props.vase(paint.NAVY))
    room.against("N", 1.55, storage.sideboard(1.3, paint.PINE))
    room.against("N", 1.55, props.picture(0.8, 0.6, 1), z=1.3)
    room.against("N", -1.5, props.clock(), z=1.75)
    room.against("E", -1.05, props.waste_bin(paint.STEEL, 0.55))
    return room


def island() -> RoomLayout:
    room = RoomLayout(_SLOT, finish("e6e8e8"), boards(paint.OAK), windows=[("S", 0.2, 2.4), ("W", 0.13, 1.0)])
    first, second = (fittings.counter(width, paint.NAVY, paint.WHITE) for width in (0.8, 0.6))
    near, *_ = room.row("W", -2.39, first)
    _cooker(room, "W", -1.585, paint.STEEL)
    sink = fittings.kitchen_sink(paint.NAVY, paint.WHITE)
    middle, _, far, _ = room.row("W", -0.98, second, sink, first, fittings.fridge(paint.STEEL, wide=True))
    for along, width in ((-2.0, 0.76), (-0.68, 0.56), (1.04, 0.76)):
        room.against("W", along, fittings.wall_cabinet(width, paint.WHITE), z=1.55)
    room.on(near, props.plant(0.45, paint.WHITE))
    room.on(middle, fittings.kettle(paint.STEEL))
    room.on(far, fittings.microwave(), -0.05)
    block = room.put(fittings.counter(1.6, paint.NAVY, paint.WHITE, overhang=0.25), -0.42, -1.0, 180)
    for left in (-0.52, 0.0, 0.52):
        room.facing(block, seating.stool(paint.TAN), 180, left)
    room.on(block, props.vase(paint.MUSTARD), left=0.4)
    room.against("N", 1.85, storage.cabinet("cabinet", (1.0, 0.55, 2.1), (2, 1), paint.NAVY))
    room.against("E", -1.5, props.picture(1.0, 0.7, 2), z=1.2)
    room.put(props.plant(1.2, paint.SLATE), 2.0, -2.0)
    room.against("N", -1.1, props.waste_bin(paint.SLATE, 0.55))
    return room


def diner() -> RoomLayout:
    red, floor = finish("b8352f"), tiles(paint.WHITE, paint.SLATE, 5 / 12)
    room = RoomLayout(_SLOT, finish("f3efe4"), floor, finish("a9d6c8"), [("S", 1.2, 1.6), ("W", -0.25, 1.2)])
    corner, *_ = room.row("S", -2.39, fittings.counter(1.3, red, paint.GREY))
    _cooker(room, "S", -1.085, paint.WHITE)
    room.row("S", -0.48, fittings.counter(0.5, red, paint.GREY))
    unit, sink = fittings.counter(1.0, red, paint.GREY), fittings.kitchen_sink(red, paint.GREY)
    top, *_ = room.row("W", -1.77, unit, sink, fittings.washing_machine(), fittings.fridge(finish("a9d6c8")))
    room.against("S", -1.75, fittings.wall_cabinet(1.28, paint.WHITE), z=1.55)
    room.on(top, fittings.microwave(), -0.05)
    room.on(corner, fittings.kettle(paint.WHITE), left=-0.3)
    table = room.put(seating.round_table(0.45, paint.WHITE, foot=paint.STEEL), 1.3, -1.55)
    room.seat(table, seating.chair(paint.STEEL, red), 1)
    room.on(table, props.vase(paint.TEAL))
    room.against("N", 1.7, storage.rack(1.2))
    room.against("E", -1.5, props.clock(), z=1.7)
    room.against("N", -1.5, props.picture(0.6, 0.8, 3), z=1.25)
    room.put(props.waste_bin(red, 0.55), -2.15, 2.1)
    return room


def _basin(room: RoomLayout, wall: str, along: float, unit: Finish | None = None) -> None:
    room.against(wall, along, fittings.washbasin(unit))
    room.against(wall, along, props.mirror(0.6, 0.8), z=1.2)


def family() -> RoomLayout:
    floor = tiles(finish("dfe3e4"), finish("8fb2c9"), 5 / 14)
    room = RoomLayout(_SLOT, finish("f0f2f2"), floor, finish("7fb0cc"), [("S", -1.4, 1.2), ("W", 1.5, 0.7)])
    room.against("S", -1.5, fittings.bathtub())
    room.put(props.rug(1.0, 0.6, paint.NAVY, paint.WHITE), -1.4, -1.15, 90)
    _basin(room, "S", 0.4, paint.WHITE)
    _basin(room, "S", 1.3, paint.WHITE)
    room.against("W", 0.4, fittings.toilet())
    room.against("W", -0.15, props.waste_bin(paint.STEEL))
    room.against("E", -1.35, fittings.towel_rail(paint.MUSTARD, paint.NAVY), z=0.7)
    room.against("N", -1.9, storage.cabinet("cabinet", (0.8, 0.4, 1.0), (2, 1), paint.WHITE))
    room.on(room.furniture[-1], props.plant(0.45, paint.NAVY))
    room.against("N", 1.75, fittings.shower(finish("7fb0cc")))
    return room


def spa() -> RoomLayout:
    room = RoomLayout(
        _SLOT, finish("d5cabb"), tiles(finish("6b6f73", "concrete"), side=5 / 6), windows=[("S", 0.0, 2.0)]
    )
    room.against("S", 0.0, fittings.bathtub(paint.SLATE), out=0.3)
    room.put(props.rug(1.2, 0.7, paint.CREAM), 0.0, -0.8, 90)
    room.against("W", -1.78, fittings.shower(paint.MOSS))
    _basin(room, "W", -0.2, paint.WALNUT)
    _basin(room, "W", 0.65, paint.WALNUT)
    room.against("N", -1.35, fittings.toilet())
    room.put(props.plant(1.8, paint.WHITE), 1.95, -1.95)
    room.against("E", -1.15, fittings.towel_rail(paint.WHITE, paint.SAGE), z=0.7)
    room.against("N", 1.6, seating.bench(1.2, paint.WALNUT, paint.CREAM))
    room.against("N", 1.6, props.picture(0.9, 0.6, 4), z=1.3)
    room.put(props.waste_bin(paint.BLACK), -2.1, 2.1)
    return room


def laundry() -> RoomLayout:
    floor = tiles(finish("d9d2c0"), side=5 / 16)
    room = RoomLayout(_SLOT, finish("f3ecc9"), floor, finish("6fa383"), [("W", 0.0, 1.2), ("S", 0.2, 0.7)])
    washer, _ = room.row("W", -0.62, fittings.washing_machine(), fittings.washing_machine())
    room.on(washer, storage.carton(0.36, 0.2))
    room.against("W", 1.6, storage.rack(1.3))
    room.against("W", -0.95, props.waste_bin(paint.TAN, 0.6))
    room.against("S", -1.78, fittings.shower(paint.WHITE))
    room.against("S", 0.2, fittings.toilet())
    _basin(room, "S", 1.5)
    room.put(props.rug(0.8, 0.5, paint.RUST), 1.5, -1.5, 90)
    room.against("E", -1.5, fittings.towel_rail(paint.RUST), z=0.7)
    room.against("N", 1.6, storage.cabinet("cabinet", (1.2, 0.45, 1.9), (2, 1), paint.PINE))
    room.against("E", 1.25, props.radiator(0.8), z=0.2)
    return room


def _bedside(room: RoomLayout, wall: str, along: float, wood: Finish) -> None:
    room.on(room.against(wall, along, storage.nightstand(wood)), props.lamp(0.45))


def double() -> RoomLayout:
    room = RoomLayout(_SLOT, finish("c3d0dc"), boards(paint.OAK), windows=[("S", -0.4, 1.8)])
    room.against("W", -0.6, seating.bed(1.8, paint.WALNUT, paint.NAVY))
    _bedside(room, "W", -1.82, paint.WALNUT)
    _bedside(room, "W", 0.62, paint.WALNUT)
    room.against("W", -0.6, props.picture(1.3, 0.7, 5), z=1.35)
    room.put(seating.bench(1.3, paint.WALNUT, paint.MUSTARD), -0.08, -0.6)
    room.against("N", -1.6, storage.wardrobe(3, paint.WALNUT))
    room.on(room.against("N", 1.6, storage.dresser(1.3, paint.WALNUT)), props.vase(paint.WHITE), left=0.5)
    room.against("N", 1.5, props.mirror(0.7, 0.8), z=1.15)
    room.put(seating.sofa(1, paint.MUSTARD), 1.7, -1.7, 135)
    room.against("S", -0.4, props.radiator(1.2), z=0.2)
    return room


def children() -> RoomLayout:
    room = RoomLayout(_SLOT, finish("f6e9b8"), boards(paint.PINE), finish("9cc7b4"), [("S", 0.4, 1.8), ("W", 1.0, 1.2)])
    room.against("S", -1.85, seating.bunk_bed(paint.PINE, paint.RUST, paint.TEAL))
    desk = room.against("S", 0.4, seating.desk(1.3, paint.PINE))
    room.facing(desk, seating.chair(paint.WHITE, paint.TEAL), left=0.15)
    room.on(desk, props.lamp(0.4, paint.MUSTARD), -0.1, -0.45)
    room.on(desk, props.laptop())
    room.against("E", -1.75, storage.wardrobe(2, paint.SKY))
    room.against("W", 1.0, storage.bookcase(1.2, paint.WHITE, 2, seed=1))
    room.put(props.rug(1.6, 1.6, paint.TEAL, paint.CREAM, paint.MUSTARD, paint.RUST), -0.4, 0.4)
    room.on(room.put(storage.carton(0.5, 0.35), -1.4, 2.1), storage.carton(0.3, 0.25), turn=20)
    room.on(room.against("N", 1.8, storage.dresser(0.9, paint.WHITE)), props.plant(0.4, paint.SKY))
    room.against("N", -1.5, props.picture(0.7, 0.5, 6), z=1.3)
    room.against("E", 1.3, props.clock(), z=1.6)
    return room


def twin() -> RoomLayout:
    carpet = tiles(finish("a39a8c", "concrete"), side=5.0)
    room = RoomLayout(_SLOT, finish("e8cfc4"), carpet, windows=[("W", 0.6, 1.2), ("S", -0.9, 0.6)])
    for along in (-1.8, 0.0):
        room.against("S", along, seating.bed(1.0, paint.CREAM, paint.WINE))
        room.against("S", along, props.picture(0.6, 0.6, 7 + int(along)), z=1.35)
    _bedside(room, "S", -0.9, paint.OAK)
    room.against("E", -1.6, storage.wardrobe(3, paint.WHITE))
    room.on(room.against("N", -1.55, storage.dresser(1.4, paint.OAK)), props.screen(0.9))
    room.against("W", 0.6, props.radiator(1.0), z=0.2)
    room.put(seating.sofa(1, paint.SAGE), 1.8, 1.85, 180)
    room.put(props.lamp(1.7), 2.15, 1.05)
    return room


MODELS = {
    "kitchen": (farmhouse, island, diner),
    "bathroom": (family, spa, laundry),
    "bedroom": (double, children, twin),
}
