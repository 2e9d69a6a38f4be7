import dataclasses

import numpy as np
import pytest
import warp as wp

import halocline
from halocline import _device
from support.common import alone, block, slab, world

ROUGH = {"water": {"waves": {"hs": 0.3, "tp": 3}, "current": [0.1, 0, 0]}, "props": [slab(position=(0, 0, -1.6))]}
COMMANDS = np.random.default_rng(0).uniform(-1, 1, (4, 8))


def fly(num_envs, commands, steps=1200, **keys):
    """Between the surface and the bed, so that every stage of the step has work to do."""
    sim, rov = alone("bluerov2-heavy", (0, 0, -0.5), num_envs=num_envs, **ROUGH, **keys)
    rov.command(commands)
    sim.step(steps)
    return sim, rov


def state(rov):
    return np.hstack([rov.position, rov.orientation, rov.linear_velocity, rov.angular_velocity])


def readings(rov, env):
    found = [dataclasses.asdict(sensor.read()) for sensor in rov.sensors.values()]
    return [value[env] for each in found for value in each.values() if np.ndim(value) and len(value) == len(rov.docked)]


def test_each_environment_moves_as_it_does_alone():
    _, batch = fly(4, COMMANDS)
    assert batch.telemetry().collisions.any()
    for env, command in enumerate(COMMANDS):
        assert np.array_equal(state(fly(1, command)[1])[0], state(batch)[env])


def test_resetting_one_environment_leaves_the_others_untouched():
    (sim, rov), (control_sim, control) = fly(4, COMMANDS), fly(4, COMMANDS)
    rov.switch_lamp("left", True, [1])
    sim.reset([False, True, False, False])
    assert state(rov)[1].tolist() == [0, 0, -0.5, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0]
    assert rov.telemetry().battery[1] == 1 and not rov.lamps["left"][1] and sim.time == 3
    sim.step(400)
    control_sim.step(400)
    assert np.array_equal(state(rov)[[0, 2, 3]], state(control)[[0, 2, 3]])
    np.testing.assert_equal(readings(rov, 2), readings(control, 2))


def test_a_seed_repeats_exactly_and_another_does_not():
    (sim, rov), (_, again), (_, other) = (fly(1, COMMANDS[0], seed=seed) for seed in (5, 5, 6))
    first = state(rov), readings(rov, 0)
    np.testing.assert_equal((state(again), readings(again, 0)), first)
    assert not np.array_equal(state(other), first[0])
    sim.reset()
    rov.command(COMMANDS[0])
    sim.step(1200)
    np.testing.assert_equal((state(rov), readings(rov, 0)), first)


def test_steps_may_be_grouped_and_sensors_read_at_will():
    _, bulk = fly(1, COMMANDS[1], steps=203)
    sim, rov = fly(1, COMMANDS[1], steps=0)
    for _ in range(203):
        sim.step()
        rov.sensors["imu"].read()
    np.testing.assert_equal((state(rov), readings(rov, 0)), (state(bulk), readings(bulk, 0)))


def test_vehicles_that_are_apart_do_not_affect_each_other():
    boat = {"name": "boat", "model": block((2, 1, 0.5), 400), "position": [9, 0, 0]}
    sim = world([boat, {"name": "v", "model": "bluerov2-heavy", "position": [0, 0, -0.5]}], **ROUGH)
    sim.vehicles["v"].command(COMMANDS[2])
    sim.step(1200)
    assert np.array_equal(state(sim.vehicles["v"]), state(fly(1, COMMANDS[2])[1]))


def test_host_device_copying_gives_the_same_run(monkeypatch):
    def run():
        sim, rov = fly(4, COMMANDS, steps=300, docked=True)
        rov.release()
        rov.apply_wrench([1, 2, 3, 0, 0, 0])
        rov.switch_lamp("left", True)
        sim.step(600)
        sim.reset([2])
        sim.step(300)
        return state(rov), readings(rov, 1), dataclasses.asdict(rov.telemetry())

    expected, share = run(), _device.Mirror.__init__

    def keep_apart(mirror, array):
        share(mirror, array)
        mirror.shared, mirror.host = False, mirror.host.copy()

    monkeypatch.setattr(_device.Mirror, "__init__", keep_apart)
    np.testing.assert_equal(run(), expected)


def test_a_step_allocates_nothing_on_the_device(monkeypatch):
    sim, _ = fly(2, COMMANDS[0], steps=1)
    monkeypatch.setattr(wp.array, "__init__", lambda *_, **__: pytest.fail("an array was made"))
    sim.step(37)
    assert sim.time == pytest.approx(38 * 0.0025)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda sim, rov: rov.command([0] * 7), r"shape \(8,\) or \(2, 8\), not \(7,\)"),
        (lambda sim, rov: rov.command([np.nan] * 8), "finite"),
        (lambda sim, rov: rov.command("ahead"), "expected numbers"),
        (lambda sim, rov: rov.apply_wrench([np.inf] * 6), "finite"),
        (lambda sim, rov: rov.switch_lamp("lfet", True), 'Did you mean "left"'),
        (lambda sim, rov: sim.step(-1), "0 or more"),
        (lambda sim, rov: sim.step(0.5), "whole number"),
        (lambda sim, rov: sim.reset([2]), "from 0 to 1"),
        (lambda sim, rov: sim.raycast([[0, 0, 0]], [[0, 0, 0]]), "ray 0 has a zero direction"),
        (lambda sim, rov: sim.raycast(np.ones((2, 3)), np.ones((3, 3))), "do not match"),
        (lambda sim, rov: sim.water.height([1, 2, 3]), r"\(..., 2\)"),
        (lambda sim, rov: halocline.load("pool", num_envs=0), "num_envs must be positive"),
        (lambda sim, rov: halocline.load("pool", device="cuda:99"), "not available"),
    ],
)
def test_bad_arguments_name_their_cause(call, cause):
    with pytest.raises(halocline.InputError, match=cause):
        call(*alone("bluerov2-heavy", num_envs=2))
