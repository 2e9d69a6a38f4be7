"""Write a whole scenario onto a stage."""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pxr import Sdf, Usd
from scipy.spatial.transform import Rotation

from halocline._frames import Array, matrix_from_rpy, rpy_from_matrix
from halocline._geometry import shapes
from halocline._geometry.mesh import Mesh, join
from halocline._kept import kept
from halocline._spec.house import HouseSpec
from halocline._spec.reef import ISLAND_KEYS, ReefSpec
from halocline._spec.scenario import Scenario, VehicleSpec
from halocline._spec.schema import ZERO, Place
from halocline._spec.tasks import TaskSpec
from halocline._stage.attributes import name_of
from halocline._stage.authoring import add_decoration
from halocline._stage.fixtures import mark_as_water
from halocline._stage.landmarks import Landmark, find_station, read_landmarks
from halocline._stage.meshfiles import load_shape
from halocline._stage.opening import WORLD, new_stage
from halocline._stage.rooms import Room, read_rooms
from halocline._stage.scenarios import find_prims, remove_prims, write_scenario, write_vehicles
from halocline._worlds import house, lake, pool
from halocline._worlds.bed import Bed
from halocline._worlds.observations import add_observations
from halocline._worlds.props import add_prop
from halocline._worlds.reef import build_island, populate
from halocline._worlds.reef.clearings import clearings_of

# For each world with solids: its builder, and the size of its water's surface.
_GENERATORS = {
    "lake": (lake.build_lake, (2 * lake.HALF_WIDTH, 2 * lake.HALF_WIDTH)),
    "pool": (pool.build_pool, (pool.LENGTH, pool.WIDTH)),
}
_OPEN_SEA = (1e4, 1e4)
_LEAST_START, _HIGHEST_START = 0.3, 1.6
"""Over a room's floor [m]."""
StartHeight = Callable[[VehicleSpec], float]


def generate_world(name: str, scenario: Scenario, place: Place) -> Any:
    if name == "house":
        stage = house.build_house(scenario.house or HouseSpec(), scenario.seed, scenario.water.level, place / "house")
        # Even a dry house has one, under its floor, or Isaac Sim would draw a sea round it.
        _add_sheet(stage.GetPrimAtPath(WORLD), (house.WIDTH - 0.02,) * 2, scenario.water.level)
        return stage
    if name == "reef":
        spec, extent = scenario.reef or ReefSpec(), _OPEN_SEA
        stage = _grown(
            build_island, (spec, scenario.seed, clearings_of(scenario)), keep=not isinstance(spec.shape, Path)
        )
    elif name in _GENERATORS:
        build, extent = _GENERATORS[name]
        standing: list[VehicleSpec | TaskSpec] = [*scenario.vehicles, *scenario.tasks]
        clearings = [each.position[:2] for each in standing if each.on_bed and each.position]
        stage = _grown(build, (scenario.seed, np.reshape(clearings, (-1, 2))), keep=name == "lake")
    else:
        return new_stage()
    _add_sheet(stage.GetPrimAtPath(WORLD), extent, scenario.water.level)
    return stage


def _grown(build: Callable[..., None], arguments: tuple[Any, ...], keep: bool) -> Any:
    def make() -> Any:
        build((stage := new_stage()).GetPrimAtPath(WORLD), *arguments)
        return stage

    def save(stage: Any, path: Path) -> None:
        stage.GetRootLayer().Export(str(path))

    def load(path: Path) -> Any:
        (stage := new_stage()).GetRootLayer().TransferContent(Sdf.Layer.OpenAsAnonymous(str(path)))
        return stage

    with np.printoptions(threshold=sys.maxsize, floatmode="unique"):
        key = f"{build.__name__} {arguments!r} {Usd.GetVersion()}"
    return kept("world.usdc", key, make, save, load) if keep else make()


def _add_sheet(world: Any, extent: tuple[float, float], level: float) -> None:
    sheet = Mesh(shapes.box((*extent, 0), (0, 0, level)).points[:4], shapes.split_quads(shapes.grid_quads(2, 2)))
    add_decoration(world, "water", sheet.painted((0.03, 0.18, 0.22)), opacity=0.55)
    mark_as_water(world.GetChild("Water"), "sheet")


def _add_reef(stage: Any, scenario: Scenario, place: Place) -> None:
    """To a world that is the user's own stage."""
    if scenario.reef is None or scenario.world == "reef":
        return
    if isinstance(scenario.world, str):
        (place / "reef").fail(f'is only for "world: reef" or a USD world, not for {scenario.world}.')
    for key in ISLAND_KEYS:
        if getattr(scenario.reef, key) != getattr(ReefSpec(), key):
            (place / "reef" / key).fail('is only for "world: reef". A USD world keeps its own bed.')
    populate(stage, scenario.reef, scenario.seed, scenario.water.level, clearings_of(scenario), str(scenario.world))


def add_scenario(stage: Any, scenario: Scenario, place: Place, keep_vehicles: bool, start_height: StartHeight) -> None:
    """A prop replaces one of the same name that the stage already has."""
    if scenario.house is not None and scenario.world != "house":
        (place / "house").fail('is only for "world: house".')
    names = {prop.name.lower() for prop in scenario.props}
    remove_prims(stage, (prim for prim in find_prims(stage.GetPseudoRoot(), "prop") if name_of(prim).lower() in names))
    # Props that are terrain come first, so that the others can stand on them.
    for is_terrain in (True, False):
        bed = Bed(stage, place.source)
        for prop in (prop for prop in scenario.props if (prop.label == "terrain") == is_terrain):
            add_prop(stage.GetPrimAtPath(WORLD), prop, scenario.seed, scenario.water.level, bed)
    _add_reef(stage, scenario, place)
    add_observations(stage, scenario, bed, place)
    tasks = (_over_bed(task, bed, place / "tasks" / index) for index, task in enumerate(scenario.tasks))
    write_scenario(stage, replace(scenario, tasks=tuple(tasks)))
    if keep_vehicles:
        return
    station = find_station(read_landmarks(stage, place.source))
    vehicles = list(scenario.vehicles)
    if station is None and (room := next(iter(read_rooms(stage, place.source).values()), None)):
        vehicles = [_indoors(vehicle, room, start_height) for vehicle in vehicles]
    vehicles = [_with_start(vehicle, station, start_height) for vehicle in vehicles]
    vehicles = [_standing(vehicle, bed, place / "vehicles" / index) for index, vehicle in enumerate(vehicles)]
    if isinstance(scenario.world, str) and vehicles:
        positions = np.array([vehicle.position for vehicle in vehicles])
        for index, (z, floor) in enumerate(zip(positions[:, 2], bed.around(positions)(positions), strict=True)):
            if z < floor and not vehicles[index].on_bed:
                (place / "vehicles" / index / "position").fail(f"is under the bed, which is at z = {floor:.2f} there.")
    write_vehicles(stage, vehicles)


def _indoors(vehicle: VehicleSpec, room: Room, start_height: StartHeight) -> VehicleSpec:
    """With no position, it starts in the middle of the room: in the water if that is deep enough, or on the floor."""
    if vehicle.position is not None:
        return vehicle
    x, y, floor = room.middle.tolist()
    if vehicle.model.wheels or vehicle.model.rotors or (z := start_height(vehicle)) < floor + _LEAST_START:
        return replace(vehicle, position=(x, y, 0.0), on_bed=True)
    return replace(vehicle, position=(x, y, min(z, floor + _HIGHEST_START)))


def _with_start(vehicle: VehicleSpec, station: Landmark | None, start_height: StartHeight) -> VehicleSpec:
    position, rpy_deg = vehicle.position, ZERO
    if position is None and station is None:
        position = (0.0, 0.0, start_height(vehicle))
    elif position is None and station is not None:
        dock = station.fittings["dock"]
        position, rpy_deg = tuple(dock[:3, 3]), tuple(np.degrees(rpy_from_matrix(dock[:3, :3])))
    return replace(vehicle, position=position, rpy_deg=vehicle.rpy_deg or rpy_deg)


def _heights(bed: Bed, points: Array, place: Place) -> Array:
    if np.isnan(heights := bed(points)).any():
        (place / "on_bed").fail(f"is true, but there is no bed at ({points[0, 0]:g}, {points[0, 1]:g}).")
    return heights


def _over_bed(task: TaskSpec, bed: Bed, place: Place) -> TaskSpec:
    if not task.on_bed or task.position is None:
        return task
    x, y, z = task.position
    return replace(task, position=(x, y, z + float(_heights(bed, np.array([[x, y]]), place)[0])), on_bed=None)


def _standing(vehicle: VehicleSpec, bed: Bed, place: Place) -> VehicleSpec:
    """Tilted to the plane that fits the bed under it, and lowered until it touches."""
    if not vehicle.on_bed:
        return vehicle
    assert vehicle.position is not None and vehicle.rpy_deg is not None
    model, (x, y, gap) = vehicle.model, vehicle.position
    if gap < 0:
        (place / "position").fail(f"has a z of {gap:g}, which with on_bed is under the bed.")
    points = join(load_shape(model.collision or model.hull, model.units, model.up).parts).points
    points = points[:: len(points) // 2000 + 1]
    points = np.vstack([points, *(np.subtract(wheel.position, (0.0, 0.0, wheel.radius)) for wheel in model.wheels)])
    upright = matrix_from_rpy(np.radians(vehicle.rpy_deg))
    level = np.vstack([np.zeros(2), (points @ upright.T)[:, :2]])
    heights = _heights(bed, level + np.array([x, y]), place)
    east, north, _ = np.linalg.lstsq(np.column_stack([level, np.ones(len(level))]), heights, rcond=None)[0]
    slope = np.hypot(east, north) + 1e-12
    rotation = Rotation.from_rotvec(np.array([north, -east, 0.0]) * np.arctan(slope) / slope).as_matrix() @ upright
    placed = points @ rotation.T + np.array([x, y, 0.0])
    z = round(float((_heights(bed, placed, place) - placed[:, 2]).max()) + gap, 3)
    return replace(vehicle, position=(x, y, z), rpy_deg=tuple(np.degrees(rpy_from_matrix(rotation)).round(2)))
