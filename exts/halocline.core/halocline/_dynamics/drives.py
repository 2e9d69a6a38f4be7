"""Pack bodies' actuators into the arrays of a `Model`."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import warp as wp

from halocline._device import struct_array
from halocline._dynamics import curves
from halocline._dynamics.body import Body
from halocline._dynamics.types import Fin, Outage, Screw, Thruster, Wheel
from halocline._frames import GRAVITY
from halocline._spec.actuators import ActuatorSpec, FinSpec, PropellerSpec, RotorSpec, ThrusterSpec, WheelSpec
from halocline._spec.scenario import Scenario

Row = dict[str, Any]
_TYRE_SAG = 0.005
"""Under the vehicle's weight [m]."""
_ROTOR_HEIGHT = 0.05
_NEVER = 2**62


def add_drives(model: Any, scenario: Scenario, bodies: Sequence[Body], device: Any) -> None:
    dt, firsts = scenario.dt, np.cumsum([0, *(body.actuators for body in bodies)])

    def packed(struct: Any, rows_of: Any) -> Any:
        rows = [
            row | {"channel": first + row["channel"] if row["channel"] >= 0 else -1}
            for body, first in zip(bodies, firsts, strict=False)
            for row in rows_of(body, dt)
        ]
        return _array(struct, rows, device)

    model.curves = wp.array(np.stack([curves.curve(name) for name in curves.LAGS]), dtype=wp.vec2, device=device)
    model.thrusters, model.screws = packed(Thruster, _thrusters), packed(Screw, _screws)
    model.fins, model.wheels = packed(Fin, _fins), packed(Wheel, _wheels)
    names = [vehicle.name for vehicle in scenario.vehicles]
    outages = [
        {
            "channel": firsts[names.index(scenario.vehicle_for(fault))] + fault.actuator - 1,
            "first": math.ceil(fault.start / dt - 1e-6),
            "end": _NEVER if fault.end is None else math.ceil(fault.end / dt - 1e-6),
        }
        for fault in scenario.faults
        if fault.actuator is not None
    ]
    model.outages = _array(Outage, outages, device)


def _array(struct: Any, rows: list[Row], device: Any) -> Any:
    columns = {key: [row[key] for row in rows] for key in (rows[0] if rows else ())}
    return struct_array(struct, len(rows), device, **columns)


def _mounted(spec: ActuatorSpec, channel: int, lag: float, body: Body, dt: float) -> Row:
    return {
        "arm_b": spec.position - body.center_of_mass,
        "channel": channel,
        "response": -np.expm1(-dt / max(lag, 1e-9)),
    }


def _thrusters(body: Body, dt: float) -> Iterator[Row]:
    for spec, channel in body.model.wired(ThrusterSpec):
        curve = list(curves.LAGS).index(spec.model)
        yield _mounted(spec, channel, curves.lag_of(spec), body, dt) | {"direction_b": spec.axis, "curve": curve}


def _screws(body: Body, dt: float) -> Iterator[Row]:
    def turning(spec: PropellerSpec | RotorSpec, channel: int) -> Row:
        return _mounted(spec, channel, spec.lag, body, dt) | {
            "direction_b": spec.axis,
            "hand": 1.0 if spec.spin == "ccw" else -1.0,
            "watts_per_torque": spec.max_rpm / 60.0 * math.tau / spec.efficiency,
            "in_air": isinstance(spec, RotorSpec),
        }

    for spec, channel in body.model.wired(PropellerSpec):
        thrust, torque = spec.at_full_speed(body.water.density)
        own = {"thrust": thrust, "torque": torque, "astern": spec.astern, "drag": 0.0, "diameter": spec.diameter}
        yield turning(spec, channel) | own
    for rotor, channel in body.model.wired(RotorSpec):
        thrust = np.array([rotor.max_thrust, 0.0])
        own = {"thrust": thrust, "torque": thrust * rotor.torque_ratio, "astern": 0.0, "drag": rotor.drag}
        yield turning(rotor, channel) | own | {"diameter": _ROTOR_HEIGHT}


def _fins(body: Body, dt: float) -> Iterator[Row]:
    for spec, channel in body.model.wired(FinSpec):
        span = np.cross((1.0, 0.0, 0.0), spec.axis)
        yield _mounted(spec, channel, spec.lag, body, dt) | {
            "normal_b": spec.axis,
            "chord_b": np.cross(spec.axis, span / np.linalg.norm(span)),
            "area": spec.area,
            "height": math.sqrt(spec.area * min(spec.aspect_ratio, 1.0)),
            "lift_slope": spec.lift_slope,
            "induced": 1.0 / (math.pi * spec.aspect_ratio),
            "stall": math.radians(spec.stall_deg),
            "limit": math.radians(spec.limit_deg),
            "widest_step": math.radians(spec.rate_deg) * dt,
        }


def _wheels(body: Body, dt: float) -> Iterator[Row]:
    if not (wheels := body.model.wired(WheelSpec)):
        return
    # Tyres are softened until the body's quickest motion on them is stable at this step.
    share = body.model.mass / len(wheels)
    feet = [spec.position - body.center_of_mass - (0.0, 0.0, spec.radius) for spec, _ in wheels]
    spread = share * sum(foot @ foot * np.eye(3) - np.outer(foot, foot) for foot in feet)
    quickest = 1.0 + np.linalg.eigvals(np.linalg.solve(body.inertia, spread)).real.max()
    frequency = min(math.sqrt(GRAVITY / _TYRE_SAG), 1.0 / (dt * math.sqrt(quickest)))
    for spec, channel in wheels:
        yield _mounted(spec, channel, spec.lag, body, dt) | {
            "direction_b": spec.axis,
            "radius": spec.radius,
            "max_speed": spec.max_speed,
            "max_force": spec.max_torque / spec.radius,
            "friction": spec.friction,
            "efficiency": spec.efficiency,
            "stiffness": share * frequency**2,
            "damping": share * min(frequency, 1.0 / (dt * quickest)),
        }
