"""Velocity and pose setpoints, with real PhysX as the solver."""

import pytest
from stages import advance, load, play, scenario, start


@pytest.fixture
def profile():
    return "6.0"


def test_an_rov_holds_a_velocity_in_a_current_while_a_quadcopter_holds_a_pose(kit, tmp_path):
    starts = {"bluerov2-heavy": [0, 0, -9], "quadcopter": [0, 0, 20]}
    vehicles = [{"name": name, "model": name, "position": at, "sensors": []} for name, at in starts.items()]
    load(bench := start(kit), tmp_path, scenario(*vehicles, dt=0.005, water={"current": [0, 0.1, 0]}))
    rov, quad = play(kit, bench).vehicles.values()
    rov.command_velocity([0.3, 0, -0.1, 0, 0, 0])
    quad.command_pose([2, -1, 21], yaw=1)
    advance(kit, 10)
    assert rov.linear_velocity[0] == pytest.approx([0.3, 0, -0.1], abs=0.01)
    assert quad.position[0] == pytest.approx([2, -1, 21], abs=0.05)
