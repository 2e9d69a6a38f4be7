"""A vehicle's true state in SITL's conventions. SITL derives its own IMU noise, barometer, compass and GPS from it."""

import math
from typing import Any

import numpy as np

from halocline._bridges.ardupilot.protocol import MAX_RANGES, SitlState
from halocline._frames import GRAVITY, frd_from_flu, ned_from_enu, ned_wxyz_from_quat, unrotate_by_wxyz
from halocline._geodesy import equirectangular_offset, to_geodetic
from halocline._sim.vehicle import Vehicle, handle_of
from halocline._spec.scenario import OriginSpec
from halocline._spec.vehicle import SensorSpec, VehicleModel

_EARTH_RADIUS = 6378100.0
"""The radius of ArduPilot's spherical Earth [m]."""
_LINEAR_RANGE = 10.0
"""The map from our plane to that sphere is taken as linear over this distance [m]."""
_MAX_RANGE = 300.0
"""Before 4.7, ArduPilot holds a range finder's limit as 16 bits of centimetres [m]."""


def home_position(origin: OriginSpec) -> tuple[int, int]:
    """Latitude and longitude as ArduPilot holds them [1e-7 deg]. Never 0, 0, for which SITL takes Canberra."""
    latitude, longitude = round(origin.latitude_deg * 1e7), round(origin.longitude_deg * 1e7)
    return (latitude, longitude) if latitude or longitude else (1, 0)


def range_finders(model: VehicleModel) -> list[SensorSpec]:
    return [sensor for sensor in model.sensors if sensor.type == "altimeter"][:MAX_RANGES]


def range_limit(sensor: SensorSpec) -> float:
    return min(float(sensor.settings["max_range"]), _MAX_RANGE)


class LocalTangentPlane:
    """A local tangent plane: offsets from home that SITL turns into the latitude and longitude of our own GPS.

    They differ from true metres by up to 0.7 %, as a real autopilot's do.
    """

    def __init__(self, origin: OriginSpec) -> None:
        self._origin, self._home = origin, [part * 1e-7 for part in home_position(origin)]
        self._anchor = (math.inf, math.inf)

    def north_east(self, x: float, y: float) -> tuple[float, float]:
        dx, dy = x - self._anchor[0], y - self._anchor[1]
        if abs(dx) + abs(dy) > _LINEAR_RANGE:
            self._linearize_at(x, y)
            dx = dy = 0.0
        north, east = self._north, self._east
        return north[0] + north[1] * dx + north[2] * dy, east[0] + east[1] * dx + east[2] * dy

    def _linearize_at(self, x: float, y: float) -> None:
        origin, points = self._origin, np.array([[x, y, 0.0], [x + 1.0, y, 0.0], [x, y + 1.0, 0.0]])
        latitude, longitude, _ = to_geodetic(points, origin.latitude_deg, origin.longitude_deg, origin.altitude)
        offsets = np.array(equirectangular_offset(latitude, longitude, self._home[0], self._home[1], _EARTH_RADIUS))
        offsets[:, 1:] -= offsets[:, :1]
        self._anchor, (self._north, self._east) = (x, y), offsets.tolist()


class StateReader:
    """Reads the state of the centre of mass, in the first environment. Height is over the still water level."""

    def __init__(self, vehicle: Vehicle) -> None:
        handle = handle_of(vehicle)
        self._engine = engine = handle.engine
        motion, power = engine.body_state.host[:1, handle.index], engine.power.host[:1, handle.index]
        self._motion = [
            motion[key][0] for key in ("position", "orientation", "velocity", "angular_velocity_b", "acceleration")
        ]
        self._voltage, self._current = power["voltage"], power["current"]
        self._shift = (engine.origin - np.array([0.0, 0.0, engine.scenario.water.level])).tolist()
        self._plane = LocalTangentPlane(engine.scenario.origin)
        finders = range_finders(handle.body.model)
        self.range_finders = [vehicle.sensors[each.name] for each in finders]
        # With no key SITL would keep the last range, so a miss is sent as one beyond the limit.
        self._misses = [range_limit(each) + 1.0 for each in finders]
        self._ranges = list(self._misses)

    def set_range(self, index: int, reading: Any) -> None:
        metres, miss = float(reading.range[0]), self._misses[index]
        self._ranges[index] = metres if reading.valid[0] and metres < miss else miss

    def read(self) -> SitlState:
        self._engine.fetch(self._engine.body_state)
        self._engine.fetch(self._engine.power)
        (x, y, z), orientation, velocity, gyro, (east, north, up) = [view.tolist() for view in self._motion]
        quaternion, shift = ned_wxyz_from_quat(orientation), self._shift
        return SitlState(
            frd_from_flu(gyro),
            unrotate_by_wxyz(quaternion, ned_from_enu((east, north, up + GRAVITY))),
            (*self._plane.north_east(x + shift[0], y + shift[1]), -(z + shift[2])),
            ned_from_enu(velocity),
            quaternion,
            self._voltage.item(),
            self._current.item(),
            self._ranges,
        )
