import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import halocline
from support.common import advance, alone, block, rotation, slab

STILL = {"temperature": {"surface": 20, "bottom": 20}}


def pinger(position, name="pinger", **keys):
    return {"name": name, "model": "cylinder", "position": position, "size": [0.1, 0.1, 0.2], "pinger": keys}


def read_hydrophone(props, rpy_deg=(0, 0, 0), z=-5, num_envs=1, **keys):
    sensor = {"name": "ears", "type": "hydrophone", "noise": 0, **keys}
    sim, body = alone(block(), (0, 0, z), rpy_deg, [sensor], True, props=props, water=STILL, num_envs=num_envs)
    advance(sim, 0.5)
    return sim, body, body.sensors["ears"].read()


def test_a_ping_spreads_and_crosses_the_array_at_the_speed_of_sound():
    _, _, reading = read_hydrophone([pinger([100, 0, -5], frequency_khz=35, source_level=177)])
    assert reading.heard.tolist() == [[False, False, True, False]] and np.isnan(reading.levels[0, [0, 1, 3]]).all()
    assert reading.levels[0, 2] == pytest.approx(177 - 40, abs=0.05)
    assert reading.delays[0, 2] == pytest.approx([0, -0.1 / 1482.4, 0, 0], abs=5e-8)


@settings(max_examples=6)
@given(st.floats(-180, 180), st.floats(-80, 80), st.floats(-30, 30), st.floats(-30, -6))
def test_the_direction_is_the_true_one_in_the_sensors_frame(yaw, pitch, x, z):
    _, body, reading = read_hydrophone([pinger([x, 15, z])], (20, pitch, yaw))
    offset = np.array([x, 15, z + 5])
    assert rotation(body).apply(reading.directions[0, 1]) == pytest.approx(offset / np.linalg.norm(offset), abs=0.01)


def test_a_flat_array_takes_the_pinger_to_be_below():
    _, _, reading = read_hydrophone([pinger([30, 0, -45])], elements=[[0, 0, 0], [0.05, 0, 0], [0, 0.05, 0]])
    assert reading.directions[0, 1] == pytest.approx([0.6, 0, -0.8], abs=0.002)


def test_each_ping_is_heard_once_when_it_has_had_time_to_come():
    sim, body, _ = read_hydrophone([pinger([1000, 0, -5], period=2, source_level=190)], rate_hz=10)
    heard = []
    for _ in range(45):
        advance(sim, 0.1)
        if (reading := body.sensors["ears"].read()).valid[0]:
            heard.append(reading.time)
    assert heard == pytest.approx([0.7, 2.7, 4.7])


def test_a_wall_attenuates_a_ping_and_air_or_distance_silences_it():
    wall = slab("wall", (5, 0, -5), (1, 10, 10))
    assert read_hydrophone([pinger([10, 0, -5]), wall])[2].levels[0, 1] == pytest.approx(170 - 20 - 30, abs=0.01)
    assert not read_hydrophone([pinger([10, 0, -5])], z=1)[2].valid[0]
    assert not read_hydrophone([pinger([400, 0, -5], source_level=160)])[2].valid[0]


def test_bearing_noise_follows_the_timing_noise():
    _, _, reading = read_hydrophone([pinger([10, 0, -5])], noise=1, timing_noise=2e-6, num_envs=400)
    assert reading.directions[:, 1, 1].std() == pytest.approx(2**0.5 * 2e-6 * 1482 / 0.1, rel=0.1)


def test_elements_in_one_line_are_refused():
    with pytest.raises(halocline.InputError, match="elements must be three or more points that are not in one line"):
        read_hydrophone([], elements=[[0, 0, 0], [1, 0, 0], [2, 0, 0]])
