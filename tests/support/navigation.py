"""Small, cheap flights for the mission pilot, and users' own vehicles to fly."""

from dataclasses import dataclass

import numpy as np

from halocline._runner.run import Run
from halocline._sim.simulation import load
from support.common import slab, world

GROUND = slab("ground", (0, 0, 0.5), label="terrain")
BED = slab("bed", (0, 0, -12.5), (400, 400, 1), label="terrain")
BASICS = [{"name": "imu", "type": "imu", "rate_hz": 50}, {"name": "compass", "type": "compass", "rate_hz": 10}]
GPS = {"name": "gps", "type": "gps", "position": [0, 0, 0.3]}
PRESSURE = {"name": "pressure", "type": "pressure", "rate_hz": 10}
DVL = {"name": "dvl", "type": "dvl", "rpy_deg": [0, 90, 0], "rate_hz": 5}
USBL = {"name": "usbl", "type": "usbl"}
LIDAR = {"name": "lidar", "type": "lidar", "position": [0, 0, 0.31], "rate_hz": 5, "beams": 120, "channels": 12}
SONAR = {"name": "sonar", "type": "multibeam", "rate_hz": 2, "beams": 64, "max_range": 30}

_HULL = {"hull": {"box": [2, 0.8, 0.4]}, "mass": 120, "center_of_mass": [0, 0, -0.1], "windage": [0.2, 0.5, 0]}
_HULL |= {"linear_damping": [5, 60, 600, 40, 150, 15], "quadratic_damping": [20, 250, 400, 10, 60, 40]}
TWIN = _HULL | {"thrusters": [{"position": [-0.9, y, -0.25], "direction": [1, 0, 0]} for y in (0.35, -0.35)]}
LAUNCH = _HULL | {
    "propellers": [
        {"position": [-1, 0, -0.3], "diameter": 0.18, "max_rpm": 1500, "kt": [0.35, -0.3], "kq": [0.04, -0.03]}
    ],
    "fins": [{"position": [-1, 0, -0.3], "direction": [0, 1, 0], "area": 0.05, "limit_deg": 20}],
}
HEXACOPTER = {
    "hull": {"box": [0.7, 0.7, 0.3]},
    "mass": 6,
    "inertia": [0.2, 0.2, 0.36],
    "windage": [0.1, 0.1, 0.2],
    "landing_speed": 1.5,
    "rotors": [
        {"position": [0.45 * np.cos(angle), 0.45 * np.sin(angle), 0.1], "max_rpm": 6000, "max_thrust": 22, "lag": 0.06}
        | {"spin": "cw" if number % 2 else "ccw", "torque_ratio": 0.025}
        for number, angle in enumerate(np.radians(np.arange(0, 360, 60)))
    ],
}
CART = {
    "hull": {"box": [0.9, 0.5, 0.2]},
    "mass": 50,
    "wheels": [
        {"position": [x, y, -0.08], "radius": 0.16, "max_speed": 1.5, "max_torque": 20}
        for x in (-0.25, 0.25)
        for y in (-0.33, 0.33)
    ],
}

_STANDING = {"position": [0, 0, 0], "on_bed": True}
_AFLOAT = {"position": [0, 0, 0], "sensors": [*BASICS, GPS, LIDAR]}
_UNDER = {"position": [0, 0, -5], "sensors": [*BASICS, PRESSURE, DVL, USBL, SONAR]}
KINDS = {
    "remus100": ("remus100", _UNDER, [BED]),
    "rov": ("bluerov2-heavy", _UNDER, [BED]),
    "blueboat": ("blueboat", _AFLOAT, []),
    "twin": (TWIN, _AFLOAT | {"position": [0, 0, 0.125]}, []),
    "launch": (LAUNCH, _AFLOAT | {"position": [0, 0, 0.125]}, []),
    "quadcopter": (
        "quadcopter",
        _STANDING | {"sensors": [*BASICS, GPS, PRESSURE | {"pressure_noise": 2}, LIDAR]},
        [GROUND],
    ),
    "hexacopter": (HEXACOPTER, _STANDING | {"sensors": [*BASICS, GPS, PRESSURE, LIDAR]}, [GROUND]),
    "rover": ("rover", _STANDING | {"sensors": [*BASICS, GPS, LIDAR]}, [GROUND]),
    "cart": (CART, _STANDING | {"sensors": [*BASICS, GPS, LIDAR]}, [GROUND]),
}


@dataclass
class Flight:
    run: Run
    times: np.ndarray
    track: np.ndarray
    estimates: np.ndarray

    @property
    def failures(self):
        return self.run.slots[0].link.faults

    @property
    def phases(self):
        return [phase for _, phase in self.run.slots[0].phases]

    @property
    def error(self):
        """The estimate's worst, on the level."""
        return np.linalg.norm((self.estimates - self.track)[:, :2], axis=1).max()


def reach(*position, radius=2):
    return {"type": "reach", "position": position, "radius": radius}


def scene(kind, tasks=(), props=(), without=(), vehicle=None, **keys):
    model, start, floor = KINDS[kind]
    sensors = [sensor for sensor in start["sensors"] if sensor["name"] not in without]
    own = {"name": "v", "model": model, "pilot": "mission", **start, "sensors": sensors, **(vehicle or {})}
    usual = {"dt": 0.01, "rules": {"time_limit": 150, "ordered": True, "max_collisions": 0}}
    usual["water"] = {"density": 1026 if kind == "remus100" else 1000} | keys.pop("water", {})
    return world([own], props=[*floor, *props], tasks=list(tasks), **usual | keys)


def flown(sim, seconds=None, prepare=lambda run: None):
    run, rows = Run(load(sim) if isinstance(sim, str) else sim, seconds), []
    seat = run.slots[0]
    prepare(run)

    def estimate():
        return np.full(3, np.nan) if seat.estimate is None else seat.estimate

    run.play(None, lambda _: rows.append([run.sim.time, *seat.vehicle.position[0], *estimate()]))
    log = np.array(rows)
    return Flight(run, log[:, 0], log[:, 1:4], log[:, 4:])
