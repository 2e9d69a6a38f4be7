"""Two simulated hours, recorded, with rosbridge clients coming and going. Only the wall clock is taken away."""

import json
import math
import re
import threading
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader
from websockets.sync.client import connect

import halocline
from halocline._bridges.ros.bridge import RosBridge
from halocline._bridges.ros.start import make_rosbridge
from halocline._recording.recorder import Recorder
from halocline._report.run_outputs import finish_attempt
from halocline._runner.run import Run
from support.ros_bridge import DOWN, decode, rov

SENSORS = [{"name": kind, "type": kind, "rate_hz": 10} for kind in ("compass", "pressure")]
SENSORS += [{"name": "imu", "type": "imu", "rate_hz": 30}, {"name": "dvl", "type": "dvl", "rate_hz": 2} | DOWN]
SENSORS += [{"name": "swath", "type": "multibeam", "beams": 32, "rate_hz": 0.5} | DOWN]
SENSORS += [{"name": "eye", "type": "camera", "width": 64, "height": 48, "rate_hz": 0.1} | DOWN]
CORNERS = [(-6, -2, -1.5), (6, -2, -2.5), (6, 2, -1.0), (-6, 2, -2.0)]
HOURS = 2


def megabytes():
    return int(re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def visit(address, number, stamps):
    """Sends the vehicle to a corner, listens for a while, and leaves: every other one with no goodbye."""
    with connect(address, proxy=None) as client:
        position = dict(zip("xyz", CORNERS[number // 3 % 4], strict=True))
        goal = {"header": {"frame_id": "map"}, "pose": {"position": position, "orientation": {"w": 1}}}
        client.send(json.dumps({"op": "publish", "topic": "/rov/goal_pose", "msg": goal}))
        for topic in ("imu", "ground_truth", "eye/image_raw"):
            client.send(json.dumps({"op": "subscribe", "topic": f"/rov/{topic}"}))
        for _ in range(100):
            if (message := json.loads(client.recv(600))).get("topic") == "/rov/imu":
                stamps.append(10**9 * (stamp := message["msg"]["header"]["stamp"])["sec"] + stamp["nanosec"])
        if number % 2:
            client.socket.close()


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads its memory from /proc")
def test_two_hours_leave_memory_flat_and_stamps_exact(tmp_path, monkeypatch):
    monkeypatch.setattr(RosBridge, "is_realtime", False)
    scenario = {"version": 1, "world": "pool", "water": {"waves": {"hs": 0.05}}}
    sim = halocline.load(scenario | {"vehicles": [rov(SENSORS, position=[0, 0, -2])]})
    bridge = make_rosbridge(sim, lambda line: None, port=0)
    run, memory, heard, visitors = Run(sim, 3600 * HOURS, bridges=[bridge]), [], [], []

    def watch(run):
        if (seconds := round(sim.time, 3)) % 600 == 0:
            memory.append(megabytes())
        if seconds % 20 == 0 and seconds < run.end_time - 100:
            address = f"ws://127.0.0.1:{bridge._transport.address[1]}"
            visitors.append(threading.Thread(target=visit, args=(address, len(visitors), heard), daemon=True))
            visitors[-1].start()

    recorder = Recorder(tmp_path, sim)
    with run.connected():
        run.play(recorder, watch)
    summary = finish_attempt(run, recorder, "soak", ())
    print(f"\n{len(visitors)} clients; MB every ten minutes: {np.round(memory, 1)}; {summary['wall_time']:.0f} s")

    assert summary["success"] and summary["sim_time"] == 3600 * HOURS and summary["vehicles"]["rov"]["distance"] > 500
    assert summary["rosbridge"]["commands_taken"] == len(visitors) and len(heard) > 20 * len(visitors)
    assert max(memory[3:]) - memory[2] < 10
    track = np.loadtxt(tmp_path / "trajectory.csv", delimiter=",", skiprows=1, usecols=[0, *range(2, 15)])
    assert np.isfinite(track).all() and np.abs(track[:, 0] - np.arange(len(track)) / 10).max() < 1e-9
    with (tmp_path / "bag/bag.mcap").open("rb") as file:
        samples = [each for _, _, each in make_reader(file).iter_messages(topics=["/rov/imu"])]
    stamps = np.array([each.log_time for each in samples])
    # 30 Hz does not divide the step's 400 Hz, so each sample is within a step of its time.
    assert len(stamps) == 30 * 3600 * HOURS + 1 and np.abs(stamps / 1e9 - np.arange(len(stamps)) / 30).max() < sim.dt
    assert set(heard) <= set(stamps.tolist())
    assert all(math.isfinite(decode("sensor_msgs/msg/Imu", each.data).linear_acceleration.z) for each in samples[::50])
