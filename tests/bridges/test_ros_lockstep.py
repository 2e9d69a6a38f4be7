"""A run that waits for a rosbridge client, and goes in lockstep with it."""

import json
import random
import threading
import time
from contextlib import contextmanager, suppress

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

import halocline
from halocline._bridges.ros.start import make_lockstep, make_rosbridge
from halocline._runner.run import Run
from support.common import cli, world
from support.ros_bridge import rov

PATIENCE = 120
SENSORS = [{"name": "pressure", "type": "pressure", "rate_hz": 50}]


@contextmanager
def serving(rate_hz, seconds, pilot="ros"):
    """A run that plays in a thread, and the address of its server."""
    sim = world([rov(SENSORS, position=[0, 0, -5], pilot=pilot)], dt=0.01)
    bridge = make_rosbridge(sim, lambda text: None, port=0)
    run = Run(sim, seconds, bridges=[bridge, make_lockstep(sim, [bridge], {"rov": pilot}, rate_hz, lambda text: None)])
    run.warm_up()
    with run.connected():
        (thread := threading.Thread(target=run.play, args=(None,))).start()
        try:
            yield run, f"ws://127.0.0.1:{bridge._transport.address[1]}"
        finally:
            run.stopped_by = run.stopped_by or "interrupt"
            thread.join()


def stamp_of(message):
    return message["header"]["stamp"]["sec"] + message["header"]["stamp"]["nanosec"] / 1e9


def hold_depth(run, url, delay, first=0.0):
    """A P controller that answers each pressure reading from `first` on. Returns the stamps that it saw."""
    seen = []
    with connect(url, proxy=None) as client, suppress(ConnectionClosed):
        client.send(json.dumps({"op": "advertise", "topic": "/rov/wrench", "type": "geometry_msgs/Wrench"}))
        client.send(json.dumps({"op": "subscribe", "topic": "/rov/pressure"}))
        while not seen or seen[-1] < run.end_time - 1e-6:
            message = json.loads(client.recv(PATIENCE))["msg"]
            seen.append(stamp_of(message))
            depth = (message["fluid_pressure"] - 101325) / 9806.65
            time.sleep(delay())
            if seen[-1] >= first:
                client.send(
                    json.dumps({"op": "publish", "topic": "/rov/wrench", "msg": {"force": {"z": 40 * (depth - 6)}}})
                )
    return seen


def test_a_run_in_lockstep_ends_in_the_same_state_however_slow_its_client_is():
    ends, jitter = [], random.Random(0)
    for delay in (lambda: 0.0, lambda: jitter.choice([0, 0, 0.06])):
        with serving(50, 1.5) as (run, url):
            assert hold_depth(run, url, delay) == pytest.approx([n / 50 for n in range(76)])
        ends.append(run.sim.vehicles["rov"].position[0].tolist())
    assert ends[0] == ends[1] and ends[0][2] < -5.3


@pytest.mark.parametrize(("first", "unanswered"), [(0.01, 0), (0.03, 1)])
def test_a_client_that_says_nothing_at_first_still_starts_the_run_and_takes_a_vehicle_with_no_pilot(first, unanswered):
    with serving(50, 0.2, pilot="none") as (run, url):
        assert hold_depth(run, url, lambda: 0.0, first)[-1] == pytest.approx(0.2)
    assert run.bridges[1].report()["unanswered"] == unanswered and run.pilot_name("rov") == "ros"


@pytest.mark.parametrize("rate_hz", [None, 50])
def test_a_run_stays_at_time_zero_for_a_mere_listener_when_ros_is_to_fly(rate_hz):
    with serving(rate_hz, 0.2) as (run, url), connect(url, proxy=None) as listener:
        listener.send(json.dumps({"op": "subscribe", "topic": "/rov/pressure"}))
        time.sleep(1.5)
        assert run.sim.time == 0
        assert hold_depth(run, url, lambda: 0.0)[0] == 0


def test_a_run_that_ros_does_not_fly_starts_for_a_listener_which_misses_nothing():
    with serving(None, 0.2, pilot="none") as (run, url), connect(url, proxy=None) as listener:
        time.sleep(0.5)
        assert run.sim.time == 0
        listener.send(json.dumps({"op": "subscribe", "topic": "/rov/pressure"}))
        assert stamp_of(json.loads(listener.recv(PATIENCE))["msg"]) == 0


def test_a_run_waits_for_a_client_that_has_gone_silent_and_still_serves_its_calls():
    with serving(50, 5) as (run, url), connect(url, proxy=None) as client:
        client.send(json.dumps({"op": "advertise", "topic": "/rov/wrench", "type": "geometry_msgs/Wrench"}))
        client.send(json.dumps({"op": "publish", "topic": "/rov/wrench", "msg": {}}))
        deadline = time.monotonic() + PATIENCE
        while run.sim.time == 0 and time.monotonic() < deadline:
            time.sleep(0.05)
        client.send(json.dumps({"op": "call_service", "service": "/rov/lamps", "args": {"data": True}}))
        assert json.loads(client.recv(PATIENCE))["values"]["success"]
        time.sleep(0.5)
        assert run.sim.time == pytest.approx(0.02)


@pytest.mark.parametrize("rate_hz", [0, -1, 30, 500, float("nan"), float("inf")])
def test_a_rate_that_the_steps_cannot_keep_is_refused(rate_hz):
    with pytest.raises(
        halocline.InputError, match=r"whole number of the scenario's steps of 0\.01 s, as that of 50 Hz"
    ):
        make_lockstep(world([rov(SENSORS)], dt=0.01), [], {"rov": "ros"}, rate_hz, print)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--ros-wait"], "needs --ros2 or --rosbridge"),
        (["--rosbridge", "--ros-lockstep", 50, "--pilot", "rov=mission"], "no vehicle is left for ROS"),
    ],
)
def test_waiting_needs_a_ros_bridge_and_lockstep_a_vehicle_for_it(tmp_path, options, cause):
    done = cli("run", "pool", *options, cwd=tmp_path)
    assert done.returncode == 2 and cause in done.stderr and not list(tmp_path.iterdir())
