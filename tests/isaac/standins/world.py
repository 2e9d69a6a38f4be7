"""The `World` of omni.isaac.core, which is in 5.1 alone."""

from pxr import Sdf, UsdPhysics

from standins.simulation_manager import PLAY_SIMULATIONS, SimulationManager5


class World:
    _kit = None

    def __init__(
        self,
        physics_dt=None,
        rendering_dt=None,
        stage_units_in_meters=None,
        physics_prim_path="/physicsScene",
        sim_params=None,
        set_defaults=True,
        backend="numpy",
        device=None,
    ):
        assert (rendering_dt, sim_params, backend, device) == (None, None, "numpy", None), "not stood in for"
        if self._kit.timeline.is_playing():
            self.stop()
        stage = self._kit.stage
        scenes = [prim for prim in stage.Traverse() if prim.IsA(UsdPhysics.Scene)]
        scene = scenes[0] if scenes else UsdPhysics.Scene.Define(stage, physics_prim_path).GetPrim()
        scene.AddAppliedSchema("PhysxSceneAPI")
        # The defaults overwrite the stage's own gravity and step.
        if set_defaults:
            UsdPhysics.Scene(scene).CreateGravityDirectionAttr((0, 0, -1))
            UsdPhysics.Scene(scene).CreateGravityMagnitudeAttr(9.81)
        if dt := physics_dt or (set_defaults and 1 / 60):
            scene.CreateAttribute("physxScene:timeStepsPerSecond", Sdf.ValueTypeNames.UInt).Set(int(1 / dt))

    @classmethod
    def clear_instance(cls):
        """Drops the World's own callbacks, of which there are none here. SimulationManager's stay."""

    def render(self):
        self._kit.settings.set(PLAY_SIMULATIONS, False)
        self._kit.update()
        self._kit.settings.set(PLAY_SIMULATIONS, True)

    def play(self):
        self._kit.timeline.play()
        self._kit.timeline.commit()
        self.render()

    def stop(self):
        self._kit.timeline.stop()
        self.render()

    def reset(self, soft=False):
        if not soft:
            self.stop()
            self.play()
            SimulationManager5.initialize_physics()

    def step(self, render=True, step_sim=True, update_fabric=False):
        if step_sim and render:
            self._kit.update()
        elif step_sim and self._kit.timeline.is_playing():
            self._kit.physics.step()
