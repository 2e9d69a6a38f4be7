"""The sensor base class: mounting, sample timing, seeded noise and fault injection."""

import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from halocline._device import in_background
from halocline._errors import SetOnce
from halocline._frames import Array, cross, matrix_from_quat, matrix_from_rpy, rotate
from halocline._ocean.waves import Water
from halocline._raycast.animated import Poses
from halocline._raycast.scene import Bodies, RayScene
from halocline._sensors.lighting import Lighting
from halocline._sensors.readings import Later, Reading, copied
from halocline._spec.scenario import OriginSpec
from halocline._spec.tasks import FaultSpec
from halocline._spec.vehicle import SensorSpec

if TYPE_CHECKING:
    from halocline._sensors.hydrophone import Pinger


_OF_THE_INSTRUMENT = ("bearings", "elevations", "intrinsics", "frequencies")


def lost(reading: Any) -> Any:
    """An invalid reading of the same type: images are black, and other measurements NaN."""

    def blank(name: str, value: Any) -> Any:
        if isinstance(value, Reading):
            return lost(value)
        if isinstance(value, Later):
            return Later(lambda: blank(name, value.get()))
        if isinstance(value, list):
            return [[] for _ in value]
        is_axis = name in _OF_THE_INSTRUMENT or (name == "ranges" and value.ndim == 1)
        if not isinstance(value, np.ndarray) or is_axis:
            return value
        return np.full_like(value, np.nan if value.dtype.kind == "f" and name != "intensity" else 0)

    return replace(reading, **{each.name: blank(each.name, getattr(reading, each.name)) for each in fields(reading)})


@dataclass
class Surroundings:
    """World state shared by all sensors of a simulation. The first three fields may be replaced between steps."""

    water: Water
    scene: RayScene
    lighting: Lighting
    transceiver: Array | None
    """Position of the station's USBL head."""
    origin: OriginSpec
    seed: int
    num_envs: int
    dt: float
    pingers: Sequence["Pinger"] = ()
    animals: Callable[[int], Callable[[], Poses]] | None = None
    """Maps a sample's tick to a getter of the animals' poses then, which stays valid as the simulation advances."""


@dataclass(frozen=True)
class Carrier:
    """A sensor's attachment to its body, with access to that body's state."""

    name: str
    body: int
    center_of_mass: Array
    last_sample: Callable[[], tuple[int, int]]
    """The tick of the latest sample, and a revision number that changes whenever that sample's world is edited."""
    motions: Callable[[], NDArray[Any]]
    """Every body's `BodyState` at that tick, shape (envs, bodies)."""
    motions_at: Callable[[int], NDArray[Any] | None]
    """The same at any tick, if it is still in the history."""
    standing: NDArray[Any] | None = None
    """The fixed `BodyState` of a prop, which is not a body, shape (envs,)."""
    faults: Sequence[FaultSpec] = ()
    """The faults that apply to this sensor."""
    previous_sample: Callable[[], tuple[int, NDArray[Any]]] | None = None
    """The tick of the sample before the latest, and every body's `BodyState` then."""


class Sample:
    """The true state of one sensor at one moment. Arrays have the environment as their first axis."""

    def __init__(
        self, sensor: "Sensor", tick: int, motions: NDArray[Any], previous: tuple[int, NDArray[Any]] | None = None
    ) -> None:
        self._sensor, self._tick, self._previous = sensor, tick, previous
        self._world, self._body = sensor._world, sensor._carrier.body
        self._motions = motions
        self._own = motions[:, self._body] if sensor._carrier.standing is None else sensor._carrier.standing
        self._body_rotation = matrix_from_quat(self._own["orientation"])
        self._arm_b = sensor._arm_b
        if sensor._sees_animals and self._world.animals:
            self._find_animals = self._world.animals(tick)
        self.time: float = tick * self._world.dt
        """Simulation time [s]."""
        self.rotation: Array = self._body_rotation @ sensor._rotation_b
        """Sensor-to-world rotation, shape (envs, 3, 3)."""

    @cached_property
    def position(self) -> Array:
        """The sensor's position, world frame [m]."""
        return self._own["position"] + self._body_rotation @ self._arm_b + self._world.scene.origin

    @property
    def velocity(self) -> Array:
        """The sensor's velocity over the ground, world frame [m/s]."""
        return self._own["velocity"] + rotate(self._body_rotation, cross(self._own["spin_b"], self._arm_b))

    @property
    def acceleration(self) -> Array:
        """The sensor's acceleration, world frame [m/s^2]."""
        spin_b = self._own["spin_b"]
        swing_b = cross(self._own["spin_rate_b"], self._arm_b) + cross(spin_b, cross(spin_b, self._arm_b))
        return self._own["acceleration"] + rotate(self._body_rotation, swing_b)

    @property
    def angular_velocity(self) -> Array:
        """The sensor's angular velocity, world frame [rad/s]."""
        return rotate(self._body_rotation, self._own["spin_b"])

    def _mean_rates(self) -> tuple[Array, Array]:
        """Delta-velocity in the world frame and delta-angle in the sensor's, over the time since the previous sample.

        The first sample has no interval, and a prop no motion, so those give the rates at the instant.
        """
        if self._previous is None or self._previous[0] >= self._tick or self._sensor._carrier.standing is not None:
            return self.acceleration, self._own["spin_b"] @ self._sensor._rotation_b
        seconds = (self._tick - self._previous[0]) * self._world.dt
        start, end = self._previous[1][:, self._body], self._own
        swing = rotate(self._body_rotation, cross(end["spin_b"], self._arm_b))
        swing -= rotate(matrix_from_quat(start["orientation"]), cross(start["spin_b"], self._arm_b))
        delta_velocity = end["delta_velocity"] - start["delta_velocity"] + swing
        delta_angle = (end["delta_angle_b"] - start["delta_angle_b"]) @ self._sensor._rotation_b
        return delta_velocity / seconds, delta_angle / seconds

    @cached_property
    def depth(self) -> Array:
        """Depth under the moving surface; negative in air [m]."""
        return self._world.water.flow(self.position, self.time)[0]

    def cast(self, directions: ArrayLike, max_range: float) -> NDArray[np.float32]:
        """Ray cast along sensor-frame directions of shape (rays, 3): distances, shape (envs, rays), inf on a miss."""
        rays = np.asarray(directions) @ self.rotation.transpose(0, 2, 1)
        return self._world.scene.cast(self._bodies, self.position[:, None], rays, max_range)

    def noise(self, *shape: int) -> Array:
        """New standard normal samples times the sensor's `noise`, shape (envs, *shape)."""
        self._draws += 1
        return self._sensor._normal(self._tick + 1, self._draws, shape)

    _draws = 0
    _find_animals: Callable[[], Poses] | None = None

    @property
    def _animals(self) -> Poses | None:
        return self._find_animals() if self._find_animals else None

    def _offset(self, name: str) -> Any:
        """The bias that the scenario's faults now add to one of the sensor's `_offsets`."""
        sensor = self._sensor
        biases = (each for each in sensor._carrier.faults if each.offset is not None and each.holds_at(self.time))
        return sum(np.array(each.offset) for each in biases if (each.of or sensor._offsets[0][0]).lower() == name)

    @property
    def _bodies(self) -> Bodies:
        return Bodies(self._motions["origin"], self._motions["orientation"], self._body)

    def _submerged(self) -> NDArray[np.bool_]:
        deep = self.position[:, 2] < self._world.water.lowest_trough
        return deep if deep.all() else self.depth > 0.0


class Sensor(SetOnce):
    """Base class of sensor types. A subclass defines its `Settings`, its `default_rate_hz` and `measure`."""

    @dataclass(frozen=True)
    class Settings:
        """The keys of this type, beyond those that every sensor has."""

    default_rate_hz: ClassVar[float] = 10.0
    _offsets: ClassVar[tuple[tuple[str, int], ...]] = ()
    """The quantities that a fault can bias, each with its length."""
    _sees_animals: ClassVar[bool] = False
    _is_inertial: ClassVar[bool] = False
    """Whether it needs `Sample._mean_rates`."""

    def __init__(self, spec: SensorSpec, world: Surroundings, carrier: Carrier) -> None:
        self._settings = self.Settings(**spec.settings)
        self._spec, self._world, self._carrier = spec, world, carrier
        self._rotation_b = matrix_from_rpy(np.radians(spec.rpy_deg))
        self._arm_b = spec.position - carrier.center_of_mass
        self._key = zlib.crc32(f"{carrier.name}/{spec.name}".encode())
        self._bits = np.random.Philox(key=np.array([world.seed, self._key], dtype=np.uint64))
        self._fresh_bits: Any = self._bits.state
        self._random = np.random.Generator(self._bits)
        self._biases: dict[tuple[str, tuple[int, ...]], Array] = {}
        self._latest: tuple[tuple[int, int], Sample, Any] | None = None
        self._begun: Future[tuple[Sample, Any]] | None = None
        self._last_late_sample: tuple[int, NDArray[Any]] | None = None

    def _check_writable(self, name: str) -> None:
        # Replacing a method, as a test's spy does, takes effect.
        if self._sealed and not callable(getattr(type(self), name, None)):
            super()._check_writable(name)

    @property
    def name(self) -> str:
        return self._spec.name

    @property
    def type(self) -> str:
        return self._spec.type

    @property
    def rate_hz(self) -> float:
        return min(self._spec.rate_hz or self.default_rate_hz, 1.0 / self._world.dt)

    @property
    def settings(self) -> Any:
        return self._settings

    def measure(self, sample: Sample) -> Reading:
        raise NotImplementedError

    def read(self) -> Any:
        """A copy of the latest reading, which is computed lazily from the state at its own time."""
        return copied(self._take()[1])

    def bias(self, name: str, *shape: int) -> Array:
        """Like `Sample.noise`, but constant through a run: this unit's own error."""
        if (name, shape) not in self._biases:
            self._biases[name, shape] = self._normal(0, zlib.crc32(name.encode()), shape)
        return self._biases[name, shape]

    def _take(self) -> tuple[Sample, Any]:
        self._finish()
        if self._latest is None or self._latest[0] != self._carrier.last_sample():
            return self._measurement()()
        return self._latest[1:]

    def _begin(self) -> Future[tuple[Sample, Any]] | None:
        """Start on the latest reading in the background, unless it is done. The simulation may step on meanwhile."""
        self._finish()
        if self._latest is None or self._latest[0] != self._carrier.last_sample():
            self._begun = in_background(self._measurement())
        return self._begun

    def _finish(self) -> None:
        begun, self._begun = self._begun, None
        if begun is not None:
            begun.result()

    def _measurement(self) -> Callable[[], tuple[Sample, Any]]:
        """Fetch the state, and return the rest of the measurement as a function that any thread may run."""
        moment = self._carrier.last_sample()
        previous = self._carrier.previous_sample if self._is_inertial else None
        sample = Sample(self, moment[0], self._carrier.motions(), previous() if previous else None)
        # Evaluated here, so that all threads share one object for the animals' poses.
        _ = sample._animals

        def measure() -> tuple[Sample, Any]:
            self._latest = (moment, sample, self._unless_lost(self.measure(sample)))
            return self._latest[1:]

        return measure

    def _unless_lost(self, reading: Any) -> Any:
        is_lost = any(each.type == "lost" and each.holds_at(reading.time) for each in self._carrier.faults)
        return lost(reading) if is_lost else reading

    def _sample_at(self, time: float) -> Sample | None:
        """The sample for a frame that an external renderer finishes late. None once that time has left the history."""
        tick = round(time / self._world.dt)
        if (motions := self._carrier.motions_at(tick)) is None:
            return None
        # That renderer has its own clock, so the interval is the one since its last frame, unless it has paused.
        previous, self._last_late_sample = self._last_late_sample, (tick, motions)
        is_recent = previous is not None and (tick - previous[0]) * self._world.dt < max(1.0, 2.0 / self.rate_hz)
        return Sample(self, tick, motions, previous if is_recent else None)

    def _forget_surroundings(self) -> None:
        """Invalidate anything cached from the water or the scene."""

    def _normal(self, tick: int, draw: int, shape: tuple[int, ...]) -> Array:
        # A counter-based generator: the numbers depend on the key alone, never on what else has been read.
        self._fresh_bits["state"]["counter"][2:] = (draw, tick)
        self._bits.state = self._fresh_bits
        return self._spec.noise * self._random.standard_normal((self._world.num_envs, *shape))


def where_valid(valid: NDArray[np.bool_], values: NDArray[Any]) -> NDArray[Any]:
    return values if valid.all() else np.where(valid.reshape(-1, *[1] * (values.ndim - 1)), values, np.nan)


def always(sample: Sample) -> NDArray[np.bool_]:
    return np.ones(len(sample.rotation), dtype=bool)
