"""Dataset rendering by Omniverse Replicator, on a USD stage that is updated for each frame."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pxr import Gf, UsdGeom

from halocline._datasets.capture import MAX_RANGE, CameraState
from halocline._datasets.domain_randomization import LAMPS
from halocline._datasets.scenes import DatasetScene
from halocline._errors import HaloclineError
from halocline._frames import transform
from halocline._ocean.sky import with_sky
from halocline._sensors.render.relight import DryImage
from halocline._usd.life import AnimalInstancer
from halocline._usd.materials import add_normals, has_mdl
from halocline._usd.prims import USD_AXES, add_render_prim, add_xform, get_look, scene_root, set_pose, unique_path
from halocline._usd.rtx_assets import (
    add_daylight,
    author_lamp,
    find_daylights,
    light_stops,
    read_daylight,
    set_daylight,
    set_intrinsics,
    switch_light,
)
from halocline._usd.session_layer import find_plumes
from halocline._usd.stage import save_stage

_NEAR = 0.01
_MAX_RENDERS = 30
"""The most renders to wait for a new render product's first image."""


@dataclass(frozen=True)
class ReplicatorBackend:
    """Callbacks into the external renderer."""

    open_stage: Callable[[Path], Any]
    open_product: Callable[[str, int, int, Any], Any]
    """Takes a camera's path, a width, a height and a device. The render product has `still` and `close`."""
    render: Callable[[], None]


class ReplicatorRenderer:
    """An `ExternalRenderer` that mirrors each scene onto the backend's stage. Close it afterwards."""

    def __init__(self, backend: ReplicatorBackend) -> None:
        self._backend = backend
        self._scratch = tempfile.TemporaryDirectory(prefix="halocline-", ignore_cleanup_errors=True)
        self._scene: str | None = None
        self._products: list[Any] = []

    def __call__(self, state: CameraState) -> list[DryImage]:
        if state.conditions.scene.name != self._scene:
            self._open(state.conditions.scene)
        stops = self._update_stage(state)
        for _ in range(_MAX_RENDERS):
            self._backend.render()
            if None not in (stills := [product.still() for product in self._products]):
                light = read_daylight(self._daylights, stops)
                return [DryImage(rgba, depth, light, self._untextured) for rgba, depth in stills]
        raise HaloclineError(f"scene {self._scene}: the renderer gave no picture.")

    def close(self) -> None:
        self._close_products()
        self._scratch.cleanup()

    def _close_products(self) -> None:
        while self._products:
            self._products.pop().close()

    def _open(self, scene: DatasetScene) -> None:
        """Open the scene's stage in the backend. It may be edited, as the ray caster has its own copy of the solids."""
        self._close_products()
        core, camera, own = scene.core, scene.settings.camera, scene.core.loaded.stage
        add_daylight(own)
        add_normals(own)
        # The water draws its own surface and plumes, and only the camera's lamps are lit.
        for prim in [*find_plumes(own), *(each for each in own.Traverse() if get_look(each) in ("sheet", "lamp"))]:
            switch_light(prim, False)
        earlier = list(Path(self._scratch.name).iterdir())
        save_stage(own, path := Path(self._scratch.name, f"{scene.name}.usdc"))
        self._stage = stage = self._backend.open_stage(path)
        for file in earlier:
            # On Windows the renderer may still have it open.
            with suppress(OSError):
                file.unlink()

        self._rig = UsdGeom.Xform.Define(stage, unique_path(scene_root(stage), "datasetRig"))
        self._mount = self._rig.AddTransformOp()
        rig = self._rig.GetPrim()
        self._lamps = [add_xform(rig, lamp.name, "lamp", lamp.position, lamp.rpy_deg) for lamp in LAMPS]
        eyes = [0.0, -camera.baseline][: 1 + ("stereo" in scene.settings.outputs)]
        self._lenses = [add_render_prim(UsdGeom.Camera, rig, "lens", "lens").GetPrim() for _ in eyes]
        for lens, side in zip(self._lenses, eyes, strict=True):
            set_pose(lens, transform((0.0, side, 0.0), USD_AXES))
        self._animals = (
            AnimalInstancer(scene_root(stage), "animals", core.life.instances, core.scene.origin) if core.life else None
        )
        self._daylights, self._untextured, self._scene = find_daylights(stage), not has_mdl(stage), scene.name
        for lens in self._lenses:
            product = self._backend.open_product(str(lens.GetPath()), camera.width, camera.height, core.scene.device)
            self._products.append(product)

    def _update_stage(self, state: CameraState) -> float:
        """Set the stage's camera, lights and animals. Returns the exposure of the lamps."""
        conditions, lens = state.conditions, state.conditions.lens
        scenario = with_sky(conditions.sky, replace(conditions.scene.core.scenario, water=conditions.water))
        set_daylight(self._daylights, scenario)
        stops = light_stops(scenario, self._daylights)
        self._mount.Set(Gf.Matrix4d(transform(state.position, state.rotation).T.tolist()))
        for prim, lamp in zip(self._lamps, LAMPS, strict=True):
            author_lamp(prim, self._rig.GetPrim(), replace(lamp, on=state.lit), stops)
        fov_deg = float(np.degrees(2 * np.arctan(lens.width / (2 * lens.fx))))
        for prim in self._lenses:
            set_intrinsics(prim, fov_deg, lens.height / lens.width, (_NEAR, MAX_RANGE))
        if self._animals is not None and state.animals is not None:
            self._animals.update(state.animals)
        return stops
