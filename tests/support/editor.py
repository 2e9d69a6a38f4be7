"""An editor with no Kit: the core's own integrator moves the vehicles, and the dry renderer draws them at once."""

from types import SimpleNamespace

import numpy as np
import warp as wp
from pxr import Gf, Usd, UsdGeom

from halocline._sim.external.cameras import ExternalCameras
from halocline._sim.external.scene_sync import SceneSync
from halocline._sim.simulation import core_of
from halocline._usd.rtx_assets import author_rtx_assets
from halocline._usd.scenario import find_prims
from support.dry_renderer import NOW, Snapshot


class Editor:
    """Its clock is 100 s ahead of the simulation's."""

    def __init__(self, sim, blur=0):
        self.sim, self.stage, self._blur = sim, core_of(sim).loaded.stage, blur
        author_rtx_assets(self.stage, core_of(sim).scenario)
        self.scenery, self.readings, self.products, self.wanted = SceneSync(self.stage), [], [], lambda sensor: True
        self.cameras = ExternalCameras(
            sim,
            self.stage,
            lambda sensor: self.wanted(sensor),
            lambda sensor, reading: self.readings.append(reading),
            self._open,
            lambda: sim.time + 100,
        )

    def _open(self, path, width, height, device):
        def frame():
            camera = UsdGeom.Camera(self.stage.GetPrimAtPath(path)).GetCamera(NOW)
            self.dry = Snapshot(self.stage, self._blur).draw(camera, width, height)
            rgba, depth = (wp.array(each, device=device) for each in self.dry)
            return SimpleNamespace(rgba=rgba, depth=depth, time=self.sim.time + 100)

        self.products.append(path)
        return SimpleNamespace(frame=frame, close=lambda: self.products.remove(path))

    def update(self):
        """The newest reading."""
        with Usd.EditContext(self.stage, self.stage.GetSessionLayer()):
            prims = find_prims(self.stage.GetPseudoRoot(), "vehicle")
            for prim, vehicle in zip(prims, self.sim.vehicles.values(), strict=True):
                prim.GetAttribute("xformOp:translate").Set(Gf.Vec3d(*vehicle.position[0]))
                prim.GetAttribute("xformOp:orient").Set(Gf.Quatd(*np.roll(vehicle.orientation[0], 1).tolist()))
        self.scenery.update(self.sim)
        self.cameras.update()
        return self.readings[-1] if self.readings else None
