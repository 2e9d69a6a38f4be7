"""Co-simulation of a stage that is open in an editor, whose physics solver moves the bodies."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pxr import Usd, UsdGeom

from halocline._dynamics.builder import Body
from halocline._errors import InputError
from halocline._frames import GRAVITY, Array
from halocline._mesh.mesh import Mesh, join
from halocline._raycast.instances import Solid, carried
from halocline._sensors.base import Surroundings
from halocline._sim.external.engine import MOST_POSED, CoupledEngine, Outside, RigidBodies
from halocline._sim.scenario_loader import Prepared, read_prepared
from halocline._sim.simulation import Simulation, Solids
from halocline._usd import physics
from halocline._usd.editing import Watch, check_units, read_environment, scenario_prim
from halocline._usd.prims import setting, world_pose
from halocline._usd.read_geometry import read_solids
from halocline._usd.scenario import find_prims

MOST_PASSENGERS = 256
"""Limit on the rigid bodies, other than vehicles, that sensors track."""
_RESCAN_SHARE = 0.1
"""The largest fraction of wall-clock time spent re-reading an edited stage."""
_NOTHING = carried(Mesh(np.zeros((3, 3)), np.array([[0, 1, 2]])), "object")
"""A degenerate triangle that fills the slot of a moving prim that has been hidden or deleted."""
_LOG = logging.getLogger("halocline")


class LiveSimulation(Simulation):
    """A Simulation stepped by an external solver. Call `before_step` and `after_step` round each of its steps."""

    _engine: CoupledEngine

    def __init__(
        self, stage: Any, source: str, dt: float, view: Callable[[Sequence[str]], RigidBodies], device: Any
    ) -> None:
        check_units(stage, source)
        self._prims = list(find_prims(stage.GetPseudoRoot(), "vehicle"))
        for prim in self._prims:
            if not physics.is_rigid(prim):
                raise InputError(
                    f"{source}: {prim.GetPath()} is a vehicle but no rigid body. Add Physics > Rigid Body to it."
                )
        prepared = read_prepared(stage, source, "open-water", dt=dt)
        self._passengers = self._find_passengers(stage, source)
        self._posed = [prim for prim in self._find_animated(stage) if physics.visible_solids(prim, source)][:MOST_POSED]
        self._view = view([str(prim.GetPath()) for prim in self._prims + self._passengers])
        self._driven = {prim.GetPath() for prim in self._prims + self._passengers}
        try:
            super().__init__(self._with_masses(prepared), 1, device)
            self._place_posed(0)
            self._engine.begin()
        except BaseException:
            self._view.close()
            raise
        self._watch, self._stale, self._next_scan = Watch(stage), False, 0.0
        self._watch.survey()

    def close(self) -> None:
        self._watch.close()
        self._view.close()

    def _find_passengers(self, stage: Any, source: str) -> list[Any]:
        others = (prim for prim in physics.all_prims(stage.GetPseudoRoot()) if physics.is_rigid(prim))
        found = [prim for prim in others if prim not in self._prims and _is_seen(prim, source)]
        if len(found) > MOST_PASSENGERS:
            _LOG.warning(
                "%s: sensors follow %d rigid bodies, and see the rest standing still.", source, MOST_PASSENGERS
            )
        return found[:MOST_PASSENGERS]

    def _find_animated(self, stage: Any) -> list[Any]:
        found, prims = [], iter(Usd.PrimRange(stage.GetPseudoRoot()))
        for prim in prims:
            if physics.is_body(prim) or setting(prim, "solid") is False or prim.IsA(UsdGeom.PointInstancer):
                prims.PruneChildren()
            elif prim.IsA(UsdGeom.Xformable) and UsdGeom.Xformable(prim).TransformMightBeTimeVarying():
                found.append(prim)
        return found

    def _with_masses(self, prepared: Prepared) -> Prepared:
        """A vehicle with no `halocline:mass` takes the solver's values, which may come from densities and colliders."""
        vehicles = list(prepared.scenario.vehicles)
        for index, (prim, *found) in enumerate(zip(self._prims, *self._view.mass_properties(), strict=False)):
            if setting(prim, "mass") is None:
                mass, center, inertia = (np.array(each, dtype=float) for each in found)
                figures = {"mass": float(mass), "center_of_mass": tuple(center), "inertia": tuple(map(tuple, inertia))}
                own: Any = {key: value for key, value in figures.items() if setting(prim, key) is None}
                vehicles[index] = replace(vehicles[index], model=replace(vehicles[index].model, **own))
        return replace(prepared, scenario=replace(prepared.scenario, vehicles=tuple(vehicles)))

    def _make_engine(self, loaded: Prepared, bodies: list[Body], context: Surroundings) -> CoupledEngine:
        stage, source, prims = loaded.stage, loaded.source, self._prims + self._passengers
        for index, (body, *theirs) in enumerate(zip(bodies, *self._view.mass_properties(), strict=False)):
            ours = body.model.mass, body.center_of_mass, body.inertia
            scales = body.model.mass, body.hull.size, np.abs(body.inertia).max()
            if any(np.abs(a - b).max() > 1e-5 * scale for a, b, scale in zip(ours, theirs, scales, strict=True)):
                self._view.set_mass_properties(index, *ours)
                if abs(theirs[0] / ours[0] - 1.0) > 1e-3:
                    change = f"halocline:mass, {ours[0]:g} kg, replaces physics:mass, {theirs[0]:g} kg"
                    _LOG.warning("%s: %s: %s.", source, prims[index].GetPath(), change)
        gravities = physics.gravities(stage, prims)
        if np.abs(physics.gravities(stage, [stage.GetPseudoRoot()])[0] - (0.0, 0.0, -GRAVITY)).max() > 0.01 * GRAVITY:
            _LOG.warning("%s: its gravity is not the Earth's, which floating bodies feel all the same.", source)
        outside = Outside(self._view, gravities, physics.joint_groups(stage, prims))
        return CoupledEngine(loaded.scenario, bodies, context.scene, context.water, outside)

    def _read_solids(self, loaded: Prepared) -> Solids:
        stage, source, movers, moving = loaded.stage, loaded.source, self._passengers + self._posed, {}
        apart = [prim.GetPath() for prim in movers]
        for prim in movers:
            parts = read_solids(prim, source, True, apart) if prim and _is_shown(prim) else []
            moving[str(prim.GetPath())] = _as_one(parts, world_pose(prim, source)) if parts else _NOTHING
        return read_solids(stage.GetPseudoRoot(), source, without=apart), moving

    def before_step(self) -> None:
        self._engine.before_step()

    def after_step(self) -> None:
        self.follow_stage(steps_ahead=1)
        self._engine.after_step()
        if self._engine.tick >= self._next_due:
            self._run_due_tasks()

    def follow_stage(self, steps_ahead: int = 0) -> None:
        """Apply the edits that have been made to the stage. An invalid one is logged, and changes nothing."""
        try:
            self._follow(self._engine.tick + steps_ahead)
        except InputError as error:
            _LOG.warning("%s The simulation goes on without that edit.", error)

    def _follow(self, tick: int) -> None:
        stage, source = self._core.loaded.stage, self._core.loaded.source
        edits = self._watch.take(self._driven)
        if edits is not None:
            known = {prim.GetPath() for prim in self._posed}
            for path in sorted(edits.moved - known):
                # A prim that has moved once is tracked as kinematic, so its later moves need no rescan.
                if not any(each.HasPrefix(path) or path.HasPrefix(each) for each in self._driven):
                    self._posed += [stage.GetPrimAtPath(path)] * (len(self._posed) < MOST_POSED)
                    self._stale = True
            self._stale |= edits.shapes
        if self._stale and time.monotonic() >= self._next_scan:
            self._rescan()
        if self._posed and (edits is not None or tick % max(round(1 / (60 * self.dt)), 1) == 0):
            self._place_posed(tick)
        if edits is not None and edits.settings:
            self._core.environment.adopt(read_environment(scenario_prim(stage), source), self._engine.tick)
            self._run_due_tasks()

    def _rescan(self) -> None:
        start, self._stale = time.monotonic(), False
        self._core.rebuild_scene(*self._read_solids(self._core.loaded))
        self._watch.survey()
        self._next_scan = start + (time.monotonic() - start) / _RESCAN_SHARE

    def _place_posed(self, tick: int) -> None:
        stage = self._core.loaded.stage
        first, span = stage.GetStartTimeCode(), stage.GetEndTimeCode() - stage.GetStartTimeCode()
        frame = tick * self.dt * stage.GetTimeCodesPerSecond()
        cache = UsdGeom.XformCache(first + (frame % span if span > 0 else frame))
        for slot, prim in enumerate(self._posed):
            if prim and np.isfinite(pose := np.array(cache.GetLocalToWorldTransform(prim)).T).all():
                left, _, right = np.linalg.svd(pose[:3, :3])
                pose[:3, :3] = left @ right
                if np.linalg.det(pose) > 0:
                    self._engine.place(slot, pose)


def _is_shown(prim: Any) -> bool:
    return setting(prim, "solid") is not False and UsdGeom.Imageable(prim).ComputeVisibility() != "invisible"


def _is_seen(body: Any, source: str) -> bool:
    return _is_shown(body) and bool(physics.visible_solids(body, source))


def _as_one(parts: list[Solid], pose: Array) -> Solid:
    """One solid in the frame of `pose`, with the label, prop and material of the first part."""
    mesh = join([part.as_one_mesh() for part in parts]).transformed(np.linalg.inv(pose))
    return carried(mesh, parts[0].label, parts[0].prop, parts[0].material)
