"""Synchronise an editor's stage with the simulation: the water surface, the daylight, the lamps and the animals."""

from typing import Any

import numpy as np
from pxr import UsdGeom, UsdLux

from halocline._device import get_device
from halocline._frames import Array
from halocline._ocean.optics import backscatter_of
from halocline._ocean.waves import Water
from halocline._ocean.weather import water_at
from halocline._raycast.instances import origin_near
from halocline._sensors.render.surface_mesh import LINES, Grid
from halocline._sim.life import Life
from halocline._sim.simulation import Simulation, core_of
from halocline._spec.scenario import Scenario
from halocline._usd.life import Instancer, find_instancers
from halocline._usd.prims import look_of, world_matrix
from halocline._usd.rtx_assets import find_daylights, light_of, paired, set_daylight, stops_for, switch
from halocline._usd.scenario import find_prims
from halocline._usd.session_layer import SessionEdits, SurfaceMesh, find_sheet, sheet_bounds, to_metres

_HORIZON = 5000.0
"""Distance to the horizon, as seen from 2 m up [m]."""
_BRIGHTEST = 0.25
"""The value of the largest channel of the surface's colour."""


class Scenery:
    """Mirrors the simulation into the session layer. It writes nothing until given a simulation or a scenario."""

    def __init__(self, stage: Any) -> None:
        self._stage = stage
        self._edits, self._switches = SessionEdits(stage), SessionEdits(stage)
        self._mesh: SurfaceMesh | None = None
        self._animals: Instancer | None = None
        self._sim: Simulation | None = None
        self._scenario: Scenario | None = None
        self._lamps: list[tuple[str, str, Any]] = []
        self._forget()

    def _forget(self) -> None:
        self._grid: Grid | None = None
        self._bounds: Array | None = None
        self._drawn: tuple[Any, ...] = ()
        self._lighting: Any = None

    def update(self, sim: Simulation) -> None:
        """Call in each of the editor's frames while it plays."""
        if sim is not self._sim:
            self._begin(sim)
        core = core_of(sim)
        if (lighting := core.context.lighting) is not self._lighting:
            self._light(core.scenario)
            self._lighting = lighting
        lit = {name: vehicle.lamps for name, vehicle in sim.vehicles.items()}
        for vehicle, lamp, light in self._lamps:
            if light:
                switch(light, bool(lit[vehicle][lamp][0]), self._switches.put)
        self._draw(core.context.water, sim.time, [vehicle.position[0] for vehicle in sim.vehicles.values()])
        if core.life:
            self._draw_animals(core.life, core.scene.origin)

    def retuned(self, scenario: Scenario) -> None:
        """Apply changed settings. While nothing plays, the surface is shown as it will be at time zero."""
        self._light(scenario)
        if self._sim is None:
            self._draw_start(scenario)

    def stopped(self) -> None:
        self._sim, self._lamps = None, []
        self._switches.undo()
        self._remove_animals()
        if self._scenario is not None:
            self._draw_start(self._scenario)

    def close(self) -> None:
        self._switches.undo()
        self._edits.undo()
        self._remove_animals()
        if self._mesh is not None:
            self._mesh.remove()
        self._mesh = self._sim = self._scenario = None
        self._lamps = []
        self._forget()

    def _begin(self, sim: Simulation) -> None:
        self._survey()
        self._remove_animals()
        for saved in find_instancers(self._stage):
            self._switches.put(UsdGeom.Imageable(saved).GetVisibilityAttr(), UsdGeom.Tokens.invisible)
        self._sim, vehicles = sim, paired(self._stage.GetPseudoRoot(), "vehicle", core_of(sim).scenario.vehicles)
        self._lamps = [
            (vehicle.name, lamp.name, light_of(fitting))
            for prim, vehicle in vehicles
            for fitting, lamp in paired(prim, "lamp", vehicle.model.lamps)
        ]

    def _draw_animals(self, life: Life, origin: Array) -> None:
        with self._edits.editing():
            if self._animals is None or not self._animals.exists:
                self._animals = Instancer(self._stage.GetPseudoRoot(), "haloclineAnimals", life.troupe, origin)
            self._animals.show(life.poses)

    def _remove_animals(self) -> None:
        if self._animals is not None and (layer := self._stage.GetSessionLayer()).GetPrimAtPath(self._animals.path):
            del layer.rootPrims[self._animals.path.name]
        self._animals = None

    def _survey(self) -> None:
        self._forget()
        if sheet := find_sheet(self._stage):
            self._bounds = sheet_bounds(sheet)
            self._edits.put(UsdGeom.Imageable(sheet).GetVisibilityAttr(), UsdGeom.Tokens.invisible)

    def _light(self, scenario: Scenario) -> None:
        self._scenario, daylights = scenario, find_daylights(self._stage)
        set_daylight(daylights, scenario, self._edits.put)
        for prim in self._stage.Traverse():
            if look_of(prim) == "lamp":
                self._edits.put(UsdLux.LightAPI(prim).GetExposureAttr(), stops_for(scenario, daylights))

    def _draw_start(self, scenario: Scenario) -> None:
        self._survey()
        vehicles = find_prims(self._stage.GetPseudoRoot(), "vehicle")
        places = [(to_metres(self._stage) @ world_matrix(prim))[:3, 3] for prim in vehicles]
        origin = origin_near(np.reshape(places, (-1, 3)))
        spec = water_at(scenario.water, scenario.wind, 0.0)
        self._draw(Water(spec, scenario.seed, origin, get_device("cpu")), 0.0, places)

    def _draw(self, water: Water, time: float, places: list[Array]) -> None:
        foci = np.reshape(places or [water.origin], (-1, 3))[:, :2] - water.origin[:2]
        calm = water.spec.waves.hs == 0.0
        if self._mesh is None or not self._mesh.exists:
            self._mesh, self._drawn = SurfaceMesh(self._stage, LINES), ()
        if self._grid is None or not self._grid.suits(water, foci):
            around = np.array([foci.min(axis=0) - _HORIZON, foci.max(axis=0) + _HORIZON])
            self._grid = Grid(water, around if self._bounds is None else self._bounds - water.origin[:2], foci)
        if (drawn := (self._grid, water, 0.0 if calm else time)) != self._drawn:
            color = backscatter_of(water.spec)
            points, normals = self._grid.at(water, time)
            self._mesh.show(water.origin, points, normals, _BRIGHTEST * color / color.max())
            self._drawn = drawn
