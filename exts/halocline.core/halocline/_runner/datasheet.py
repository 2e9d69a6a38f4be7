"""Write a vehicle's data sheet for its pilot."""

import math
from dataclasses import dataclass

import numpy as np

from halocline._autonomy.briefing import Airframe, Medium, Mount
from halocline._dynamics import curves
from halocline._dynamics.body import Body
from halocline._dynamics.model import BENCH_SUPPLY
from halocline._frames import GRAVITY, Array, matrix_from_rpy
from halocline._spec.actuators import ActuatorSpec, FinSpec, PropellerSpec, RotorSpec, ThrusterSpec, WheelSpec

_KINDS: dict[Medium, tuple[type[ActuatorSpec], ...]] = {"air": (RotorSpec,), "ground": (WheelSpec,)}
_SQUARED = curves.COMMANDS * np.abs(curves.COMMANDS)


@dataclass(frozen=True)
class _Pusher:
    """One entry each of an `Airframe`'s arrays."""

    wrench: Array
    thrusts: Array
    lag: float
    loss: float = 0.0
    rim_speed: float = 0.0

    def joined(self, other: "_Pusher") -> "_Pusher":
        """Two on one channel act as one."""
        share = other.thrusts[-1] / (self.thrusts[-1] + other.thrusts[-1])
        wrench = self.wrench + share * (other.wrench - self.wrench)
        return _Pusher(wrench, self.thrusts + other.thrusts, self.lag, self.loss + other.loss, self.rim_speed)


def _unit_wrench(spec: ActuatorSpec, body: Body) -> Array:
    return np.append(spec.axis, np.cross(spec.position - body.center_of_mass, spec.axis))


def _pusher(spec: ActuatorSpec, body: Body) -> _Pusher:
    wrench = _unit_wrench(spec, body)
    if isinstance(spec, PropellerSpec):
        still, slope = spec.at_full_speed(body.water.density)[0]
        return _Pusher(wrench, still * _SQUARED * np.where(_SQUARED < 0, spec.astern, 1.0), spec.lag, -slope)
    if isinstance(spec, RotorSpec):
        wrench[3:] -= spec.axis * spec.torque_ratio * (1.0 if spec.spin == "ccw" else -1.0)
        return _Pusher(wrench, spec.max_thrust * np.maximum(_SQUARED, 0.0), spec.lag)
    if isinstance(spec, WheelSpec):
        return _Pusher(wrench, spec.max_torque / spec.radius * curves.COMMANDS, spec.lag, rim_speed=spec.max_speed)
    assert isinstance(spec, ThrusterSpec)
    battery = body.model.battery or BENCH_SUPPLY
    volts = 0.75 * battery.full_voltage + 0.25 * battery.empty_voltage
    return _Pusher(wrench, curves.thrust_by_command(spec.model, volts), curves.lag_of(spec))


def _pushers(body: Body, kinds: tuple[type[ActuatorSpec], ...] = (ThrusterSpec, PropellerSpec)) -> dict[int, _Pusher]:
    found: dict[int, _Pusher] = {}
    for spec, channel in (each for kind in kinds for each in body.model.wired(kind)):
        pusher = _pusher(spec, body)
        if pusher.thrusts[-1] > 0.0:
            found[channel] = found[channel].joined(pusher) if channel in found else pusher
    return found


def medium_of(body: Body) -> Medium:
    """A vehicle that floats is a boat, unless its thrusters can pull it under or it has little freeboard to lose."""
    model = body.model
    if sum(rotor.max_thrust * rotor.axis[2] for rotor in model.rotors) > 0.0:
        return "air"
    if model.wheels:
        return "ground"
    reserve = body.volume * body.water.density - model.mass
    downward = sum(abs(each.wrench[2]) * each.thrusts[-1] for each in _pushers(body).values())
    return "surface" if reserve > max(0.1 * model.mass, downward / GRAVITY) else "underwater"


def _estimated_drag(body: Body, medium: Medium) -> Array:
    """A bluff body's on the faces of the hull's bounding box; for a boat, a fair hull's on its wet part."""
    extent = np.ptp(body.hull.points, axis=0)
    if medium != "surface":
        return np.append(0.4 * body.water.density * extent.prod() / extent, np.zeros(3))
    ahead, aside = body.water.density * body.resting_volume * np.array([0.4, 0.7]) / extent[:2]
    return np.array([ahead, aside, 0.0, 0.0, 0.0, aside * extent[0] ** 3 / 32])


def airframe_of(body: Body) -> Airframe:
    model, medium = body.model, medium_of(body)
    wired = _pushers(body, _KINDS[medium]) if medium in _KINDS else _pushers(body)
    pushers = list(wired.values())
    fins, fin_damping = np.zeros((6, model.num_actuators)), np.zeros(3)
    for fin, channel in model.wired(FinSpec):
        wrench, lift = _unit_wrench(fin, body), 0.5 * body.water.density * fin.area * fin.lift_slope
        fin_damping += lift * wrench[3:] ** 2
        if channel >= 0:
            fins[:, channel] += wrench * lift * math.radians(fin.limit_deg)
    feet = [np.subtract(wheel.position, (0.0, 0.0, wheel.radius)) for wheel in model.wheels]
    points = np.vstack([body.collision.points, *feet])
    estimated = _estimated_drag(body, medium) if body.triangle_drag else np.zeros(6)
    return Airframe(
        medium=medium,
        mass=model.mass,
        inertia=body.inertia.diagonal(),
        added_mass=body.added_mass.diagonal(),
        linear_damping=np.array(model.linear_damping or np.zeros(6)),
        quadratic_damping=np.array(model.quadratic_damping or estimated),
        radius=body.reach,
        bounds=np.array([points.min(axis=0), points.max(axis=0)]),
        actuators=model.num_actuators,
        wrenches=np.reshape([each.wrench for each in pushers], (-1, 6)).T,
        commands=curves.COMMANDS,
        thrusts=np.reshape([each.thrusts for each in pushers], (-1, len(curves.COMMANDS))),
        thrust_losses=np.array([each.loss for each in pushers]),
        rim_speeds=np.array([each.rim_speed for each in pushers]),
        channels=list(wired),
        fins=fins,
        fin_damping=fin_damping,
        lag=max([*(each.lag for each in pushers), *(fin.lag for fin in model.fins if fin.is_driven)], default=0.0),
        mounts=tuple(
            Mount(
                each.name,
                each.type,
                np.array(each.position),
                matrix_from_rpy(np.radians(each.rpy_deg)),
                each.settings.get("max_range") or math.inf,
                each.is_rgbd,
            )
            for each in model.sensors
        ),
    )
