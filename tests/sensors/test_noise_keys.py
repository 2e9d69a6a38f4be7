"""Noise and biases follow from the seed, the environment, the sensor and the tick, and from nothing else."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from halocline._device import get_device
from halocline._sensors.noise import NoiseSource, stream_keys
from support.common import DEVICE, advance
from support.sensors import SENSORS, every_sensor, read_all


def assert_same(one, other, envs=slice(None), other_envs=slice(None)):
    assert one.keys() == other.keys()
    for name in one:
        np.testing.assert_array_equal(one[name][envs], other[name][other_envs], err_msg=name)


def sensors_that_differ(one, other, envs=slice(None), other_envs=slice(None)):
    differing = (name for name in one if not np.array_equal(one[name][envs], other[name][other_envs], equal_nan=True))
    return {name.split(".")[0] for name in differing}


def test_splitmix64_gives_its_published_sequence():
    def splitmix(state, number):
        z = (state + (number + 1) * 0x9E3779B97F4A7C15) % 2**64
        z = ((z ^ z >> 30) * 0xBF58476D1CE4E5B9) % 2**64
        z = ((z ^ z >> 27) * 0x94D049BB133111EB) % 2**64
        return z ^ z >> 31

    assert [splitmix(1234567, n) for n in range(2)] == [6457827717110365317, 3203168211198807973]
    for seed in (0, 2**63 - 1):
        keys = NoiseSource(seed, 3, get_device(DEVICE)).keys.pull()
        assert keys.tolist() == [splitmix(splitmix(seed, 0), env) for env in range(3)]


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 2**63 - 2))
def test_noise_is_normal_and_uncorrelated_across_environments_draws_streams_and_seeds(seed):
    def draw(seed, stream):
        source = NoiseSource(seed, 200, get_device(DEVICE))
        return source.normal(stream_keys(source.keys.pull(), stream), (201,))

    samples = draw(seed, "a")
    assert stats.kstest(samples.ravel(), "norm").pvalue > 1e-5
    for other in (np.roll(samples, 1, 0), np.roll(samples, 1, 1), draw(seed, "b"), draw(seed + 1, "a")):
        for power in (1, 2):
            assert abs(np.corrcoef(samples.ravel() ** power, other.ravel() ** power)[0, 1]) < 5 / samples.size**0.5


def test_an_environments_noise_is_its_own_however_many_there_are():
    few, many = every_sensor(2), every_sensor(70)
    for sim in (few, many):
        advance(sim, 1)
    readings = read_all(few)
    assert_same(readings, read_all(many), other_envs=slice(2))
    assert sensors_that_differ(readings, readings, 0, 1) == set(SENSORS)


def test_reading_affects_no_later_reading():
    read, unread = every_sensor(), every_sensor()
    for _ in range(4):
        read_all(read)
        advance(read, 0.25)
    advance(unread, 1)
    assert_same(read_all(read), read_all(unread))


def test_a_seeded_reset_gives_the_noise_of_that_seed_and_only_in_its_environments():
    sim, fresh = every_sensor(3, seed=1), every_sensor(3, seed=2)
    advance(sim, 1), advance(fresh, 1)
    before, wanted = read_all(sim), read_all(fresh)
    sim.reset()
    sim.reset(envs=[1], seed=2)
    advance(sim, 1)
    after = read_all(sim)
    assert_same(after, before, [0, 2], [0, 2])
    assert sensors_that_differ(after, before, 1, 1) == set(SENSORS)
    assert_same(after, wanted, 1, 1)
    sim.reset(seed=2)
    advance(sim, 1)
    assert_same(read_all(sim), wanted)


def test_a_restored_snapshot_reads_bit_for_bit_as_it_did_in_every_environment_it_is_copied_to():
    water = {"waves": {"hs": 0.3, "tp": 3}}
    sim, others = every_sensor(2, water=water), every_sensor(3, water=water)
    sim.vehicles["v"].apply_wrench([[1, 0, 0, 0, 0, 0.01], [0, 1, 0, 0, 0, -0.02]])
    sim.step(437)
    saved, then = sim.snapshot(), read_all(sim)
    scan = sim.vehicles["v"].sensors["scanning-sonar"].read().bearings
    sim.step(391)
    later = read_all(sim)
    sim.reset(seed=9)
    read_all(sim)

    sim.restore(saved)
    others.restore(saved, source=1)
    assert np.array_equal(others.vehicles["v"].sensors["scanning-sonar"].read().bearings, scan)
    for wanted in (then, later):
        assert_same(read_all(sim), wanted)
        assert_same(read_all(others), wanted, other_envs=[1, 1, 1])
        sim.step(391), others.step(391)


def test_a_users_bias_is_constant_until_the_seed_changes():
    sim = every_sensor(2000, only=["imu"])
    sensor = sim.vehicles["v"].sensors["imu"]
    first = sensor.bias("stretch", 3)
    advance(sim, 0.1)
    sim.reset()
    assert np.array_equal(sensor.bias("stretch", 3), first) and first.std() == pytest.approx(1, rel=0.05)
    assert not np.isin(sensor.bias("other", 3), first).all() and sensor.bias("none", 0).shape == (2000, 0)
    sim.reset(envs=[5], seed=4)
    assert (sensor.bias("stretch", 3) != first).any(axis=1).nonzero()[0].tolist() == [5]
