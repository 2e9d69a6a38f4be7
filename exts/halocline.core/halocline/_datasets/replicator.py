"""Dataset rendering by Omniverse Replicator, on a USD stage that is updated for each frame."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pxr import Gf, UsdGeom

from halocline._datasets.capture import MAX_RANGE, Moment
from halocline._datasets.domain_randomization import LAMPS
from halocline._datasets.scenes import Scene
from halocline._errors import HaloclineError
from halocline._frames import transform
from halocline._ocean.sky import under
from halocline._sensors.render.relight import DryPicture
from halocline._usd.life import Instancer
from halocline._usd.materials import add_normals, has_mdl
from halocline._usd.prims import USD_AXES, add_fixture, add_placed, free_path, look_of, place, top_of
from halocline._usd.rtx_assets import (
    add_daylight,
    dress_lamp,
    find_daylights,
    read_daylight,
    set_daylight,
    set_optics,
    stops_for,
    switch,
)
from halocline._usd.session_layer import find_plumes
from halocline._usd.stage import save_stage

_NEAR = 0.01
_PATIENCE = 30
"""The most renders to wait for a new render product's first image."""


@dataclass(frozen=True)
class Studio:
    """Callbacks into the external renderer."""

    open_stage: Callable[[Path], Any]
    open_product: Callable[[str, int, int, Any], Any]
    """Takes a camera's path, a width, a height and a device. The render product has `still` and `close`."""
    render: Callable[[], None]


class Restaging:
    """An `ExternalRenderer` that mirrors each scene onto the backend's stage. Close it afterwards."""

    def __init__(self, studio: Studio) -> None:
        self._studio = studio
        self._scratch = tempfile.TemporaryDirectory(prefix="halocline-", ignore_cleanup_errors=True)
        self._scene: str | None = None
        self._products: list[Any] = []

    def __call__(self, moment: Moment) -> list[DryPicture]:
        if moment.conditions.scene.name != self._scene:
            self._open(moment.conditions.scene)
        stops = self._arrange(moment)
        for _ in range(_PATIENCE):
            self._studio.render()
            if None not in (stills := [product.still() for product in self._products]):
                light = read_daylight(self._daylights, stops)
                return [DryPicture(rgba, depth, light, self._plain) for rgba, depth in stills]
        raise HaloclineError(f"scene {self._scene}: the renderer gave no picture.")

    def close(self) -> None:
        self._close_products()
        self._scratch.cleanup()

    def _close_products(self) -> None:
        while self._products:
            self._products.pop().close()

    def _open(self, scene: Scene) -> None:
        """The ray caster has its own copy of the solids, so the scene's stage may be changed."""
        self._close_products()
        core, camera, own = scene.core, scene.settings.camera, scene.core.loaded.stage
        add_daylight(own)
        add_normals(own)
        # The water draws its own surface and plumes, and only the camera's lamps are lit.
        for prim in [*find_plumes(own), *(each for each in own.Traverse() if look_of(each) in ("sheet", "lamp"))]:
            switch(prim, False)
        earlier = list(Path(self._scratch.name).iterdir())
        save_stage(own, path := Path(self._scratch.name, f"{scene.name}.usdc"))
        self._stage = stage = self._studio.open_stage(path)
        for file in earlier:
            # On Windows the renderer may still have it open.
            with suppress(OSError):
                file.unlink()

        self._rig = UsdGeom.Xform.Define(stage, free_path(top_of(stage), "datasetRig"))
        self._mount = self._rig.AddTransformOp()
        rig = self._rig.GetPrim()
        self._lamps = [add_placed(rig, lamp.name, "lamp", lamp.position, lamp.rpy_deg) for lamp in LAMPS]
        eyes = [0.0, -camera.baseline][: 1 + ("stereo" in scene.settings.outputs)]
        self._lenses = [add_fixture(UsdGeom.Camera, rig, "lens", "lens").GetPrim() for _ in eyes]
        for lens, side in zip(self._lenses, eyes, strict=True):
            place(lens, transform((0.0, side, 0.0), USD_AXES))
        self._animals = Instancer(top_of(stage), "animals", core.life.troupe, core.scene.origin) if core.life else None
        self._daylights, self._plain, self._scene = find_daylights(stage), not has_mdl(stage), scene.name
        for lens in self._lenses:
            product = self._studio.open_product(str(lens.GetPath()), camera.width, camera.height, core.scene.device)
            self._products.append(product)

    def _arrange(self, moment: Moment) -> float:
        """Set the stage's camera, lights and animals. Returns the exposure of the lamps."""
        conditions, lens = moment.conditions, moment.conditions.lens
        scenario = under(conditions.sky, replace(conditions.scene.core.scenario, water=conditions.water))
        set_daylight(self._daylights, scenario)
        stops = stops_for(scenario, self._daylights)
        self._mount.Set(Gf.Matrix4d(transform(moment.position, moment.rotation).T.tolist()))
        for prim, lamp in zip(self._lamps, LAMPS, strict=True):
            dress_lamp(prim, self._rig.GetPrim(), replace(lamp, on=moment.lit), stops)
        fov_deg = float(np.degrees(2 * np.arctan(lens.width / (2 * lens.fx))))
        for prim in self._lenses:
            set_optics(prim, fov_deg, lens.height / lens.width, (_NEAR, MAX_RANGE))
        if self._animals is not None and moment.animals is not None:
            self._animals.show(moment.animals)
        return stops
