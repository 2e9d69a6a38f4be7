"""Contact between vehicles."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.common import UNDAMPED, advance, block, slab, world


def pair(one, two, **keys):
    sim = world([{"name": "a", **one}, {"name": "b", **two}], **keys)
    return sim, sim.vehicles["a"], sim.vehicles["b"]


def apply_impulse(sim, vehicle, mass, velocity):
    vehicle.apply_wrench([*(mass * np.asarray(velocity) / sim.dt), 0, 0, 0])
    sim.step()
    vehicle.apply_wrench([0] * 6)


@pytest.mark.parametrize("speed", [0.5, 60])
def test_a_head_on_collision_is_inelastic_and_conserves_momentum_with_added_mass(speed):
    small, large = block(**UNDAMPED), block((0.4, 0.4, 0.25), added_mass=[30, 30, 30, 0, 0, 0], **UNDAMPED)
    sim, a, b = pair({"model": small, "position": [0, 0, -20]}, {"model": large, "position": [1, 0, -20]})
    apply_impulse(sim, a, 10, [speed, 0, 0])
    advance(sim, 0.8 / speed + 0.01)
    for vehicle in (a, b):
        assert vehicle.linear_velocity[0] == pytest.approx([speed * 10 / 80, 0, 0], abs=0.002 * speed)
        assert vehicle.telemetry().collisions[0] == 1
    assert b.position[0, 0] - a.position[0, 0] == pytest.approx(0.3, abs=0.005)


@settings(max_examples=8)
@given(st.floats(-0.2, 0.2), st.floats(-0.2, 0.2), st.floats(0, 90), st.floats(0, 90))
def test_a_glancing_collision_conserves_momentum_and_adds_no_energy(y, z, pitch, yaw):
    other = {"model": block((0.4, 0.4, 0.4), **UNDAMPED), "position": [1, y, z - 20], "rpy_deg": [0, pitch, yaw]}
    sim, a, b = pair({"model": block((0.2, 0.2, 0.2), **UNDAMPED), "position": [0, 0, -20]}, other)
    apply_impulse(sim, a, 8, [1, 0, 0])
    advance(sim, 1.5)
    bodies = ((a, 8, 8 * 0.2**2 / 6), (b, 64, 64 * 0.4**2 / 6))
    assert sum(mass * each.linear_velocity[0] for each, mass, _ in bodies) == pytest.approx([8, 0, 0], abs=0.01)
    turning = sum(
        mass * np.cross(each.position[0] + (0, 0, 20), each.linear_velocity[0]) + inertia * each.angular_velocity[0]
        for each, mass, inertia in bodies
    )
    assert turning == pytest.approx([0, 0, 0], abs=0.02)
    energy = sum(m * np.sum(each.linear_velocity**2) + i * np.sum(each.angular_velocity**2) for each, m, i in bodies)
    assert energy < 7.9 and b.linear_velocity[0, 0] > 0


def test_a_docked_vehicle_does_not_give_way_and_a_stack_rests_on_the_bed():
    weight, base = block(mass=40), block((0.5, 0.5, 0.25), 80)
    for docked, floor in ((True, []), (False, [slab()])):
        lower = {"model": base, "position": [0, 0, -9.875], "docked": docked}
        sim, a, b = pair({"model": weight, "position": [0.05, 0, -9.5]}, lower, props=floor)
        advance(sim, 3)
        assert a.position[0] == pytest.approx([0.05, 0, -9.625], abs=2e-3)
        assert b.position[0] == pytest.approx([0, 0, -9.875], abs=1e-3)


def test_the_boat_carries_the_quadcopter_and_floats_deeper_by_its_weight():
    boat = {"model": block((2, 1, 0.4), 200, friction=1), "position": [0, 0, 0.1]}
    sim, quad, raft = pair({"model": "quadcopter", "position": [0, 0, 0.53], "sensors": []}, boat, num_envs=2)
    raft.apply_wrench([[0] * 6, [60, 0, 0, 0, 0, 0]])
    advance(sim, 10)
    assert raft.position[0, 2] == pytest.approx(0.1 - 2.064 / 2000, abs=1e-4)
    assert raft.position[1, 0] > 3
    assert np.linalg.norm(quad.position - raft.position, axis=1) == pytest.approx([0.427] * 2, abs=2e-3)
    assert not quad.telemetry().collisions.any() and not raft.telemetry().collisions.any()
