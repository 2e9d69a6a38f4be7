"""The public Simulation class, and `load`, the Python entry point."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from halocline._device import get_device, wait_for_background
from halocline._dynamics.builder import Body
from halocline._errors import RELOAD, ByName, InputError, SetOnce, sealed
from halocline._ocean.sky import Sky, sky_of
from halocline._ocean.waves import Water
from halocline._raycast.instances import Solid, carried, origin_near
from halocline._raycast.scene import Bodies, RayScene
from halocline._sensors.base import Sensor, Surroundings
from halocline._sensors.hydrophone import Pinger
from halocline._sensors.lighting import Lighting, PlumeSource
from halocline._sim.bodies import make_body, visual_mesh
from halocline._sim.engine import Engine
from halocline._sim.environment import WEATHER, Environment, Rhythm
from halocline._sim.life import FishView, Life, Swimmer
from halocline._sim.scenario_loader import Prepared, Source, prepare
from halocline._sim.validation import choose_envs, numbers, step_count
from halocline._sim.vehicle import Prop, Vehicle
from halocline._spec.environment import WaterSpec
from halocline._spec.scenario import Scenario
from halocline._spec.schema import Place, Within, parse
from halocline._usd.props import find_station, read_plumes
from halocline._usd.read_geometry import read_solids
from halocline._usd.rooms import lit_lamps
from halocline._worlds.animals.catalog import troupe_of


class Simulation(SetOnce):
    """A batch of environments of one scenario, stepped together in one world and sea. Made by `halocline.load`."""

    def __init__(self, prepared: Prepared, num_envs: int, device: Any) -> None:
        self._environment = Environment(prepared.scenario, self._change)
        self._rhythms: list[Rhythm] = [self._environment]
        scenario = self._environment.at(0.0)
        self._prepared = replace(prepared, scenario=scenario)
        """The loaded scenario, with the current water, wind and light."""
        self._carried = {each.name: carried(visual_mesh(each)) for each in scenario.vehicles}
        solids, moving = self._read_solids()
        starts = np.reshape([vehicle.position for vehicle in scenario.vehicles], (-1, 3))
        origin = origin_near(np.concatenate([solid.bounds.reshape(-1, 3) for solid in solids]) if solids else starts)
        bodies = [make_body(vehicle, scenario) for vehicle in scenario.vehicles]
        troupe = troupe_of(scenario.life, scenario.seed)
        scene = RayScene(solids, moving, origin, device, troupe=troupe)
        water = Water(scenario.water, scenario.seed, origin, device)

        lamps = [(index, lamp) for index, body in enumerate(bodies) for lamp in body.model.lamps]
        plumes = [
            PlumeSource(at, plume.height, plume.color) for at, plume in read_plumes(prepared.stage, prepared.source)
        ]
        lit = np.zeros((num_envs, len(lamps)), dtype=bool)
        fixed = lit_lamps(prepared.rooms, prepared.source)
        lighting = Lighting(scene, scenario.water, sky_of(scenario), lamps, lit, plumes, fixed)
        station = find_station(prepared.landmarks)
        head = station.fittings.get("transceiver", station.pose)[:3, 3] if station else None
        self._world = Surroundings(water, scene, lighting, head, scenario.origin, scenario.seed, num_envs, scenario.dt)
        self._world.pingers = [
            Pinger(each.position, each.attributes.pinger, float(np.linalg.norm(each.size)) / 2 + 0.05)
            for each in prepared.landmarks.values()
            if each.attributes.pinger is not None
        ]

        self._engine = self._make_engine(bodies)
        life = Life(self._prepared, troupe, solids, self._world, self._engine, self._tides) if troupe else None
        self._life: Life | None = life
        if life:
            self._rhythms.append(life)
            self._world.animals = life.at
        vehicles = [Vehicle(self._engine, index, self._world, station) for index in range(len(bodies))]

        self.vehicles: Mapping[str, Vehicle] = ByName({each.name: each for each in vehicles})
        props = {each.name: Prop(each, self._engine, self._world) for each in prepared.props}
        self.props: Mapping[str, Prop] = ByName(props)
        self.water: WaterView = WaterView(self)
        self.fish: FishView = FishView(life, origin)
        swimmers = {each.name: Swimmer(life, n, origin) for n, each in enumerate(life.spec.swimmers)} if life else {}
        self.swimmers: Mapping[str, Swimmer] = ByName(swimmers)
        self.num_envs: int = num_envs
        self.dt: float = scenario.dt
        """The length of a step [s]."""
        self._keep_rhythm()
        for each in (self, self.water, self.fish, *vehicles, *props.values(), *swimmers.values()):
            sealed(each)

    def _cure_for(self, name: str) -> str:
        if name in (*WEATHER, "sky"):
            return f"Call set_environment({'sun' if name == 'sky' else name}=...)."
        return "Call step() or reset()." if name == "time" else RELOAD

    def _read_solids(self) -> tuple[list[Solid], dict[str, Solid]]:
        """The static solids, and the moving ones by name."""
        stage, cache = self._prepared.stage, self._prepared.solids
        solids = cache.take(stage) if cache else None
        return read_solids(stage.GetPseudoRoot(), self._prepared.source) if solids is None else solids, self._carried

    def _make_engine(self, bodies: list[Body]) -> Engine:
        engine = Engine(self._prepared.scenario, bodies, self._scene, self._world.water, self._world.num_envs)
        engine.reset(None)
        return engine

    def _tides(self) -> WaterSpec:
        return self._environment.settings.water

    @property
    def _scene(self) -> RayScene:
        return self._world.scene

    def _change(self, scenario: Scenario, scene: RayScene | None = None, solids: list[Solid] | None = None) -> None:
        """Continue with another scenario's water, wind and light, or in a scene of other solids."""
        wait_for_background()
        world, engine, scene = self._world, self._engine, scene or self._scene
        scenario = replace(engine.scenario, **{key: getattr(scenario, key) for key in WEATHER})
        water = world.water.changed(scenario.water, world.seed, self.time)
        engine.follow(scenario, scene, water)
        self._prepared = replace(self._prepared, scenario=scenario)
        world.water, world.scene = water, scene
        world.lighting = world.lighting.changed(scene, scenario.water, sky_of(scenario))
        for sensor in self._sensors.values():
            sensor._forget_surroundings()
        if self._life:
            self._life.adapt(solids)

    @property
    def _sensors(self) -> dict[str, Sensor]:
        """All sensors, by OWNER/SENSOR, with the vehicles' first."""
        owners: list[Vehicle | Prop] = [*self.vehicles.values(), *self.props.values()]
        return {f"{owner.name}/{name}": sensor for owner in owners for name, sensor in owner.sensors.items()}

    @property
    def labels(self) -> tuple[str, ...]:
        """The class names for the ids in a camera's `labels`."""
        return self._scene.labels

    @property
    def time(self) -> float:
        """Simulated seconds since the start."""
        return self._engine.tick * self.dt

    def step(self, count: int = 1) -> None:
        """Advance every environment. Raises DivergenceError if a vehicle's state leaves physical values."""
        if type(count) is not int or count < 0:
            count = step_count(count)
        engine = self._engine
        while engine.tick + count >= self._due:
            count -= (early := int(self._due) - engine.tick)
            engine.step(early)
            self._keep_rhythm()
        engine.step(count)

    def _keep_rhythm(self) -> None:
        """Run the periodic tasks that are due, and record the tick at which the next one is."""
        for rhythm in self._rhythms:
            if rhythm.due <= self._engine.tick:
                rhythm.beat(self._engine.tick)
        self._due = min(rhythm.due for rhythm in self._rhythms)

    @property
    def sky(self) -> Sky:
        """The sun's `elevation_deg` and `azimuth_deg`, the `cloud` and the `daylight`, as they are now."""
        return self._world.lighting.sky

    def set_environment(self, **keys: Any) -> None:
        """Change a scenario's `water`, `wind`, `sun` or `daylight` from now on. Keys that are left out stay."""
        self._environment.set(keys, self._engine.tick)
        self._keep_rhythm()

    def reset(self, envs: ArrayLike | None = None) -> None:
        """Go back to the start. Given indices or a mask, only those environments do; the clock and the sea run on."""
        chosen = None if envs is None else choose_envs(envs, self.num_envs, "reset")
        self._engine.reset(chosen)
        if chosen is None:
            for rhythm in self._rhythms:
                rhythm.restart()
            self._keep_rhythm()
        for vehicle in self.vehicles.values():
            vehicle._reset_lamps(chosen)

    def raycast(
        self, origins: ArrayLike, directions: ArrayLike, max_range: float = np.inf, env: int = 0
    ) -> NDArray[np.float32]:
        """Distances to solids along world rays of shape (rays, 3), or inf for a miss.

        Vehicles count where they are in environment `env`, but a ray passes through one that it starts inside.
        """
        start, along = (numbers(each, "raycast", finite=False) for each in (origins, directions))
        try:
            start, along = np.broadcast_arrays(np.atleast_2d(start), np.atleast_2d(along))
        except ValueError:
            raise InputError(f"raycast: origins {start.shape} and directions {along.shape} do not match.") from None
        if start.ndim != 2 or start.shape[1] != 3:
            raise InputError(f"raycast: origins and directions must have shape (rays, 3), not {start.shape}.")
        if not (limit := numbers(max_range, "raycast", finite=False)).shape == () or not limit > 0:
            raise InputError(f"raycast: max_range must be one positive number, not {max_range!r}.")
        motions = self._engine.fetch(self._engine.motion)[choose_envs([env], self.num_envs, "raycast")]
        bodies = Bodies(motions["origin"], motions["orientation"])
        distances = self._scene.cast(bodies, start[None], along[None], float(limit))[0]
        if (broken := np.isnan(distances)).any():
            raise InputError(f"raycast: ray {broken.argmax()} has a zero direction or a number that is not finite.")
        return distances


class WaterView(SetOnce):
    """Queries of the current water state. Points may have any leading shape."""

    def __init__(self, simulation: Simulation) -> None:
        self._world, self._engine = simulation._world, simulation._engine

    def _cure_for(self, name: str) -> str:
        return "Call the simulation's set_environment(water={...})."

    @property
    def density(self) -> float:
        return self._world.water.spec.density

    @property
    def level(self) -> float:
        """z of the still surface, with the tide [m]."""
        return self._world.water.spec.level

    def height(self, xy: ArrayLike) -> NDArray[np.float64]:
        """z of the surface at world points of shape (..., 2) [m]."""
        shape, (depth, _, _) = self._flow(xy, 2, "water.height")
        return depth.reshape(shape)

    def velocity(self, xyz: ArrayLike) -> NDArray[np.float64]:
        """Current plus orbital velocity at world points of shape (..., 3) [m/s]."""
        shape, (_, _, velocity) = self._flow(xyz, 3, "water.velocity")
        return velocity.reshape(*shape, 3)

    def _flow(self, points: ArrayLike, width: int, caller: str) -> tuple[tuple[int, ...], Any]:
        given = numbers(points, caller)
        if given.shape[-1:] != (width,):
            raise InputError(f"{caller}: points must have shape (..., {width}), not {given.shape}.")
        flat = np.zeros((given.size // width, 3))
        flat[:, :width] = given.reshape(-1, width)
        return given.shape[:-1], self._world.water.flow(flat, self._engine.tick * self._engine.scenario.dt)


MAX_ENVS = 1_000_000


def load(scenario: Source, num_envs: int = 1, device: str = "cpu", seed: int | None = None) -> Simulation:
    """Build a simulation from a built-in name, a YAML or USD file, or a dict with a YAML file's keys.

    `seed` replaces the scenario's own. Pilots and tasks are left to `halocline run`: here you are the pilot.
    """
    num_envs = parse(Annotated[int, Within(1, MAX_ENVS)], num_envs, Place("load") / "num_envs")
    found = get_device(device)
    return Simulation(prepare(scenario, seed), num_envs, found)
