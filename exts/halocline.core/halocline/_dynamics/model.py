"""Pack bodies into the arrays of a `Model`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp

from halocline._device import struct_array
from halocline._dynamics import curves
from halocline._dynamics.body import Body
from halocline._dynamics.drives import add_drives
from halocline._dynamics.types import CHUNK, Battery, BodyModel, HullChunk, HullModel, Model, Sphere
from halocline._dynamics.wind import add_wind
from halocline._geometry.spheres import anchors_of
from halocline._spec.scenario import Scenario
from halocline._spec.schema import ZERO
from halocline._spec.vehicle import BatterySpec

BENCH_SUPPLY = BatterySpec(np.inf, curves.BENCH_VOLTAGE, curves.BENCH_VOLTAGE, resistance=0.0)
"""What a vehicle without a battery runs on."""


def spans(counts: Sequence[int]) -> list[tuple[int, int]]:
    """The first and one past the last index of consecutive runs of these lengths."""
    ends = np.cumsum(counts, dtype=int).tolist()
    return list(zip([0, *ends], ends, strict=False))


def build_model(scenario: Scenario, bodies: Sequence[Body], harmless: np.ndarray | None, device: Any, rows: int) -> Any:
    """`harmless` is by body and prop; None means that there is nothing to touch. The `rows` start out alike."""
    spheres = [np.zeros((0, 4)) if harmless is None else body.spheres for body in bodies]
    model = Model()
    model.dt = scenario.dt
    model.bodies = struct_array(
        BodyModel,
        (rows, len(bodies)),
        device,
        mass=[body.model.mass for body in bodies],
        inertia=[body.inertia for body in bodies],
        center_of_mass_b=[body.center_of_mass for body in bodies],
        added_mass=[(body.added_mass[:3, :3], body.added_mass[:3, 3:], body.added_mass[3:, 3:]) for body in bodies],
        linear_damping=[_pair(body.model.linear_damping) for body in bodies],
        quadratic_damping=[_pair(body.model.quadratic_damping) for body in bodies],
        friction=[body.model.friction for body in bodies],
        reach=[body.reach for body in bodies],
        spheres=spans([len(each) for each in spheres]),
        thrusters=spans([len(body.model.thrusters) for body in bodies]),
        screws=spans([len(body.model.propellers) + len(body.model.rotors) for body in bodies]),
        fins=spans([len(body.model.fins) for body in bodies]),
        wheels=spans([len(body.model.wheels) for body in bodies]),
        landing_speed=[body.model.landing_speed for body in bodies],
        windage=[body.model.windage or ZERO for body in bodies],
        center_of_windage_b=[body.center_of_windage - body.center_of_mass for body in bodies],
        feels_wind=[bool(body.model.windage or body.model.rotors) for body in bodies],
    )
    model.strengths = wp.ones((rows, max(sum(body.actuators for body in bodies), 1)), dtype=float, device=device)
    model.currents = wp.zeros(rows, dtype=wp.vec3, device=device)
    batteries = [body.model.battery or BENCH_SUPPLY for body in bodies]
    model.batteries = struct_array(
        Battery,
        len(bodies),
        device,
        capacity=[3600.0 * battery.capacity_ah for battery in batteries],
        full_voltage=[battery.full_voltage for battery in batteries],
        empty_voltage=[battery.empty_voltage for battery in batteries],
        resistance=[battery.resistance for battery in batteries],
    )
    joined = np.concatenate([np.zeros((0, 7)), *(np.hstack([each, anchors_of(each)]) for each in spheres)])
    model.spheres = struct_array(
        Sphere, len(joined), device, center_b=joined[:, :3], radius=joined[:, 3], anchor_b=joined[:, 4:]
    )
    model.harmless = wp.array(np.zeros((1, 1)) if harmless is None else harmless, dtype=wp.int32, device=device)
    _add_hulls(model, bodies, device)
    add_drives(model, scenario, bodies, device)
    add_wind(model, scenario.wind, scenario.seed, device)
    return model


def _pair(values: Sequence[float] | None) -> tuple[Sequence[float], Sequence[float]]:
    values = values or (0.0,) * 6
    return values[:3], values[3:]


def _add_hulls(model: Any, bodies: Sequence[Body], device: Any) -> None:
    meshes = [body.working_hull for body in bodies]
    vertex_spans, face_spans = spans([len(m.points) for m in meshes]), spans([len(m.faces) for m in meshes])
    counts = [-(-len(mesh.faces) // CHUNK) for mesh in meshes]

    def shared_out(whole: list[tuple[int, int]]) -> list[tuple[int, int]]:
        cuts = [np.linspace(*span, count + 1).astype(int) for span, count in zip(whole, counts, strict=True)]
        return [(int(cut[i]), int(cut[i + 1])) for cut in cuts for i in range(len(cut) - 1)]

    model.chunks = struct_array(
        HullChunk,
        sum(counts),
        device,
        body=np.repeat(np.arange(len(bodies)), counts),
        vertices=shared_out(vertex_spans),
        faces=shared_out(face_spans),
    )
    faces = [mesh.faces + first for mesh, (first, _) in zip(meshes, vertex_spans, strict=True)]
    model.faces = wp.array(np.concatenate([*faces, np.zeros((1, 3))]).astype(np.int32), dtype=wp.vec3i, device=device)
    vertices = np.concatenate([*(mesh.points for mesh in meshes), np.zeros((1, 3))])
    model.vertices_b = wp.array(vertices, dtype=wp.vec3d, device=device)
    model.hulls = struct_array(
        HullModel,
        model.bodies.shape,
        device,
        volume=[body.volume for body in bodies],
        solidity=[body.solidity for body in bodies],
        resting_volume=[body.resting_volume for body in bodies],
        center_of_buoyancy_b=[body.center_of_buoyancy - body.center_of_mass for body in bodies],
        radius=[np.linalg.norm(mesh.points, axis=1).max() for mesh in meshes],
        triangle_drag=[body.triangle_drag for body in bodies],
        radiation_time=[body.radiation_time for body in bodies],
        drag_factor=1.0,
        chunks=spans(counts),
    )
