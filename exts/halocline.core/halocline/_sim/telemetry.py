"""The figures on an operator's panel, from the true state."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from halocline._dynamics.contact import SAME_COLLISION
from halocline._frames import GRAVITY, Array
from halocline._geometry.scene import Bodies
from halocline._sensors.base import Surroundings
from halocline._sensors.navigation import ATMOSPHERE
from halocline._sim.engine import Engine
from halocline._sim.state_arrays import read_only


@dataclass(frozen=True)
class Telemetry:
    """Every array has shape (envs,), and is read-only."""

    time: float
    speed: Array
    """Over the ground [m/s]."""
    angular_speed: Array
    """[rad/s]"""
    acceleration: Array
    """[m/s^2]"""
    temperature: Array
    """[deg C]"""
    pressure: Array
    """Absolute [Pa]."""
    depth: Array
    """Under the still water level [m]."""
    altitude: Array
    """Over the solid straight below; infinite if there is none [m]."""
    station_distance: Array
    """From the station's dock or, with no station, from the start [m]."""
    battery: Array
    """Charge left, from 0 to 1."""
    voltage: Array
    current: Array
    """[A]"""
    energy: Array
    """Used so far [J]."""
    collisions: NDArray[np.integer]
    range_warning: NDArray[np.bool_]
    proximity_warning: NDArray[np.bool_]
    collision_warning: NDArray[np.bool_]
    """In contact now, or within the last half second."""

    def __post_init__(self) -> None:
        vars(self).update({name: read_only(value) for name, value in vars(self).items() if name != "time"})


def read_telemetry(
    engine: Engine, index: int, world: Surroundings, position: Array, velocity: Array, home: Array
) -> Telemetry:
    time, warnings = engine.tick * world.dt, engine.scenario.vehicles[index].warnings
    motions, power, record = engine.fetch(engine.motion), engine.fetch(engine.power), engine.fetch(engine.records)
    power, record, scene, water = power[:, index], record[:, index], world.scene, world.water
    bodies = Bodies(motions["origin"], motions["orientation"], index)
    down = np.broadcast_to([0.0, 0.0, -1.0], (len(position), 1, 3))
    distance = np.linalg.norm(position - home, axis=1)
    room = engine.bodies[index].reach + warnings.proximity
    return Telemetry(
        time=time,
        speed=np.linalg.norm(velocity, axis=1),
        angular_speed=np.linalg.norm(motions["spin_b"][:, index], axis=1).astype(float),
        acceleration=np.linalg.norm(motions["acceleration"][:, index], axis=1).astype(float),
        temperature=water.temperature(position[:, 2]),
        pressure=ATMOSPHERE + water.spec.density * GRAVITY * water.flow(position, time)[1],
        depth=water.spec.level - position[:, 2],
        altitude=scene.cast(bodies, position[:, None], down, np.inf)[:, 0].astype(float),
        station_distance=distance,
        battery=power["charge"].copy(),
        voltage=power["voltage"].astype(float),
        current=power["current"].astype(float),
        energy=power["energy"].copy(),
        collisions=record["collisions"].copy(),
        range_warning=distance > warnings.range,
        proximity_warning=scene.clearance(motions["position"][:, index] + scene.origin, room) < room,
        collision_warning=(record["collisions"] > 0) & (time - record["last_collision"] * world.dt <= SAME_COLLISION),
    )
