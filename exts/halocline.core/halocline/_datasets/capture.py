"""Image and ground-truth capture from a free camera, which is on no vehicle."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halocline._datasets.domain_randomization import LAMPS, Conditions
from halocline._frames import Array, quat_from_matrix
from halocline._raycast.animated import Poses
from halocline._raycast.scene import Bodies
from halocline._sensors.camera import balance_gains, daylight_white, picture_white
from halocline._sensors.render.pipeline import Ambience, Exposure, Lens, Shot
from halocline._sensors.render.relight import DryPicture
from halocline._sim.vehicle import NO_BODY

MAX_RANGE = 500.0
_GLANCE = 48
"""The width of the small preview image, used to judge a view and for auto-exposure [px]."""
_PORT_RADIUS = 0.03
_HIGHLIGHTS, _MOST_HOLDING_BACK = 0.015, 5.0


@dataclass(frozen=True)
class Truth:
    """Per-pixel ground truth, as in a camera's reading, each of shape (height, width)."""

    lens: Lens
    depth: Array
    labels: NDArray[np.int32]
    instances: NDArray[np.int32]
    distinct: NDArray[np.bool_]
    """Whether the pixel is distinguishable from open water."""
    develop: Callable[[], NDArray[np.uint8]]

    @cached_property
    def plain(self) -> NDArray[np.int16]:
        """The image without noise or shimmer, shape (height, width, 3)."""
        return self.develop()[0].astype(np.int16)

    @cached_property
    def rays(self) -> Array:
        """Pixel rays in the camera frame, scaled to unit depth, shape (height, width, 3)."""
        lens, (rows, columns) = self.lens, np.indices(self.depth.shape, dtype=np.float32)
        return np.stack([np.ones_like(rows), (lens.cx - columns) / lens.fx, (lens.cy - rows) / lens.fy], axis=-1)


@dataclass(frozen=True)
class Moment:
    """The left camera's pose and conditions at one instant, with its cached renders."""

    conditions: Conditions
    position: Array
    rotation: Array
    """From the camera frame, which looks along +x with z up, to the world frame."""
    lit: bool
    elapsed: float = 0.0
    """Time since the view's first frame [s]."""
    key: int = 0
    """The noise seed of `picture`."""

    @property
    def time(self) -> float:
        return self.conditions.start + self.elapsed

    @property
    def white_balance(self) -> float:
        """The gains that undo the daylight's tint would turn the lamps' light pink."""
        return 0.0 if self.lit else self.conditions.white_balance

    @cached_property
    def animals(self) -> Poses | None:
        return self.conditions.scene.animals_at(self.elapsed)

    @property
    def bodies(self) -> Bodies:
        motions = self.conditions.scene.motions
        return Bodies(motions["origin"], motions["orientation"], NO_BODY)

    @property
    def motion(self) -> NDArray[Any]:
        """The pose as a `BodyState`, shape (1,)."""
        scene = self.conditions.scene
        own = np.zeros(1, scene.motions.dtype)
        own["position"] = own["origin"] = self.position - scene.core.scene.origin
        own["orientation"] = quat_from_matrix(self.rotation)
        return own

    @property
    def right_position(self) -> Array:
        return self.position - self.rotation[:, 1] * self.conditions.scene.settings.camera.baseline

    @cached_property
    def _wet_glance(self) -> tuple[Array, Truth]:
        return self._glance(clear=False)

    @property
    def glance(self) -> Truth:
        return self._wet_glance[1]

    @cached_property
    def picture(self) -> tuple[NDArray[np.uint8], Truth]:
        """The left image from the built-in renderer. A viewpoint is judged by the same image that its frame gets."""
        return self.photograph(self.key)

    def photograph(
        self, key: int, right: bool = False, clear: bool = False, picture: DryPicture | None = None
    ) -> tuple[NDArray[np.uint8], Truth]:
        """`key` seeds the noise, which a `clear` image lacks. `picture` is an external renderer's image of that eye."""
        conditions, camera = self.conditions, self.conditions.scene.settings.camera
        white = (self._glance(clear=True) if clear else self._wet_glance)[0] / conditions.exposure
        samples = 3 if camera.antialias and picture is None else 1
        shot = replace(self._shot(conditions.lens, white, right), key=key, samples=samples)
        film = self._exposed(shot, clear, picture)
        gains = balance_gains(conditions.wet.lighting.optics, self.position[None], 0 if clear else self.white_balance)
        return film.develop(0.0 if clear else camera.noise, gains)[0], self._truth(film, conditions.lens, gains)

    def _glance(self, clear: bool) -> tuple[Array, Truth]:
        """The auto-exposure white level, and the preview's ground truth."""
        whole = self.conditions.lens
        height, scale = min(max(round(_GLANCE * whole.height / whole.width), 4), 4 * _GLANCE), _GLANCE / whole.width
        lens = Lens(
            _GLANCE, height, scale * whole.fx, whole.fy * height / whole.height, (_GLANCE - 1) / 2, (height - 1) / 2
        )
        optics = (self.conditions.clear if clear else self.conditions.wet).lighting.optics
        film = self._exposed(
            self._shot(lens, daylight_white(optics, np.maximum(optics.level - self.position[2:], 0))), clear
        )
        # In dark open water, average metering would overexpose the only object.
        white = picture_white(film, without_black=clear)
        white = np.clip(1.2 * film.highlight(_HIGHLIGHTS), white, _MOST_HOLDING_BACK * white)
        film.set_white(white)
        return white, self._truth(film, lens)

    def _shot(self, lens: Lens, white: Array, right: bool = False) -> Shot:
        position = (self.right_position if right else self.position) - self.conditions.scene.core.scene.origin
        return Shot(lens, position[None], self.rotation[None], white, self.time, 0, MAX_RANGE, _PORT_RADIUS)

    def _exposed(self, shot: Shot, clear: bool, picture: DryPicture | None = None) -> Exposure:
        scene, world = self.conditions.scene, self.conditions.clear if clear else self.conditions.wet
        lighting, rays = world.lighting, world.scene
        carriers = np.repeat(self.motion[None], rays.data.bodies + 1, axis=1)
        lamps = replace(lighting, lit=np.full((1, len(LAMPS)), self.lit)).place_lamps(carriers)
        film = Exposure(shot, Ambience(world.water, lighting.optics, lamps, lighting.plumes, world.seed))
        with rays.showing(self.animals):
            film.render(rays.view(self.bodies, with_animals=True), scene.surfaces, picture)
        return film

    def _truth(self, film: Exposure, lens: Lens, gains: Array | float = 1.0) -> Truth:
        world = self.conditions.wet
        depth, labels, instances, distinct = (a[0] for a in film.truth(world.scene.data, world.lighting.face_things))
        return Truth(lens, depth, labels, instances, distinct, partial(film.develop, 0.0, gains, shimmers=False))
