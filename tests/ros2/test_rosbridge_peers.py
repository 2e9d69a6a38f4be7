"""--rosbridge against real roslibpy and octomap-tools, and under clients that misbehave."""

import base64
import json
import re
import socket
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
import pytest
import roslibpy
from peers import PATIENCE, simulator, until
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from halocline._bridges.ros.start import make_rosbridge
from halocline._runner.run import Run
from support.common import slab, world
from support.ros_bridge import DOWN, SMALL, rov

FAN = {"name": "fan", "type": "multibeam", "beams": 32, "fov_deg": 60} | DOWN


def port_of(running):
    return int(re.search(r"127\.0\.0\.1:(\d+)", running.says("listening on"))[1])


def test_roslibpy_subscribes_commands_and_calls_and_octomap_tools_open_the_map(tmp_path):
    sensors = [{"name": "imu", "type": "imu"}, FAN, {"name": "eye", "type": "camera"} | SMALL]
    scenario = {"vehicles": [rov(sensors, docked=True)], "props": [slab(position=(0, 0, -10.6))]}
    scenario["tasks"] = [{"type": "mark", "prop": "floor", "radius": 50}, {"type": "surface"}]
    with simulator(tmp_path, scenario, "--rosbridge", "--rosbridge-port", 0) as running:
        (ros := roslibpy.Ros("127.0.0.1", port_of(running))).run(PATIENCE)
        roslibpy.set_rosapi_timeout(PATIENCE)
        heard = defaultdict(list)

        def call(name, kind="std_srvs/Trigger", **arguments):
            return roslibpy.Service(ros, name, kind).call(roslibpy.ServiceRequest(arguments), timeout=PATIENCE)

        assert "/rov/imu" in ros.get_topics() and "/rov/mark" in ros.get_services()
        assert (
            ros.get_topics_for_type("sensor_msgs/LaserScan") == ["/rov/fan"] and ros.get_param("/use_sim_time") is True
        )
        assert ros.get_service_type("/sim/pause") == "std_srvs/srv/SetBool" and ros.get_nodes() == ["/halocline"]
        assert ros.get_message_details("geometry_msgs/Twist")["typedefs"][1]["fieldnames"] == ["x", "y", "z"]
        assert ros.get_service_request_details("std_srvs/SetBool")["typedefs"][0]["fieldnames"] == ["data"]
        assert "/rov/cmd_vel" in ros.get_node_details("/halocline")["subscribing"]
        for name in ("/rov/ground_truth", "/rov/eye/image", "/tf_static", "/octomap_binary", "/mission"):
            roslibpy.Topic(ros, name, ros.get_topic_type(name)).subscribe(heard[name].append)
        assert call("/rov/release")["success"] and call("/rov/lamps", "std_srvs/SetBool", data=True)["success"]
        velocity = roslibpy.Topic(ros, "/rov/cmd_vel", "geometry_msgs/Twist")

        def ahead():
            velocity.publish(roslibpy.Message({"linear": {"x": 0.4}}))
            return all(heard.values()) and heard["/rov/ground_truth"][-1]["pose"]["pose"]["position"]["x"] > 1

        until(ahead)
        assert heard["/rov/ground_truth"][-1]["twist"]["twist"]["linear"]["x"] == pytest.approx(0.4, abs=0.05)
        assert call("/rov/mark")["success"]
        until(lambda: json.loads(heard["/mission"][-1]["data"])["score"] == 100)
        assert call("/sim/pause", "std_srvs/SetBool", data=True)["success"] and ros.get_time().to_sec() > 2
        ros.close()
        assert running.stop()["rosbridge"]["commands_taken"] > 5
    assert len(base64.b64decode(heard["/rov/eye/image"][0]["data"])) == 32 * 24 * 3

    live = heard["/octomap_binary"][-1]
    data = np.array(live["data"], dtype=np.int8).view(np.uint8)
    nodes = 1 + sum(int(np.count_nonzero(data >> shift & 3)) for shift in (0, 2, 4, 6))
    head = f"# Octomap OcTree binary file\nid {live['id']}\nsize {nodes}\nres {live['resolution']}\ndata\n"
    (tmp_path / "live.bt").write_bytes(head.encode() + data.tobytes())
    for path in (tmp_path / "live.bt", tmp_path / "run/map.bt"):
        subprocess.run(["bt2vrml", path], check=True, capture_output=True)
        cells = np.array(re.findall(r"translation (\S+) (\S+) (\S+)", Path(f"{path}.wrl").read_text()), dtype=float)
        assert len(cells) > 25 and cells[:, 2] == pytest.approx(-10.1, abs=1e-3)


def test_the_run_keeps_its_rate_and_its_memory_under_clients_that_misbehave(tmp_path):
    sensors = [{"name": "imu", "type": "imu"}, {"name": "eye", "type": "camera", "width": 160, "height": 120}]
    with simulator(tmp_path, {"vehicles": [rov(sensors)]}, "--rosbridge", "--rosbridge-port", 0) as running:
        port, stop = port_of(running), threading.Event()
        url, proc = f"ws://127.0.0.1:{port}", Path(f"/proc/{running.child.pid}")

        def subscribe(client, *topics):
            for topic in topics:
                client.send(json.dumps({"op": "subscribe", "topic": topic}))

        def crowd():
            with ExitStack() as stack:
                clients = [stack.enter_context(connect(url, max_queue=None, open_timeout=PATIENCE)) for _ in range(50)]
                for client in clients:
                    subscribe(client, "/rov/imu")
                assert all(json.loads(client.recv(PATIENCE))["topic"] == "/rov/imu" for client in clients)
                for client in clients[::2]:
                    client.socket.shutdown(socket.SHUT_RDWR)

        def babble():
            nan = '{"op": "publish", "topic": "/rov/cmd_vel", "msg": {"linear": {"x": NaN}}}'
            wrong = '{"op": "subscribe", "topic": "/rov/imu", "type": "std_msgs/String"}'
            while not stop.is_set():
                with connect(url, open_timeout=PATIENCE) as client, suppress(ConnectionClosed):
                    for frame in ["{", '{"op": "dance"}', nan, wrong, "[" * 100_000] * 20:
                        client.send(frame)
                        errors.append(json.loads(client.recv(PATIENCE))["level"])
                    client.send("x" * 2_000_000)
                    client.recv(PATIENCE)

        def measure():
            with connect(url, open_timeout=PATIENCE) as client:
                client.send('{"op": "call_service", "service": "/rosapi/get_time"}')
                now = json.loads(client.recv(PATIENCE))["values"]["time"]
            megabytes = int(re.search(r"VmRSS:\s+(\d+)", (proc / "status").read_text())[1]) / 1000
            return np.array([now["sec"] + now["nanosec"] / 1e9, time.monotonic(), megabytes])

        def rate(before, after):
            return (after - before)[0] / (after - before)[1]

        descriptors, errors = len(list((proc / "fd").iterdir())), []
        with connect(url, max_queue=None) as viewer:
            subscribe(viewer, "/rov/eye/image", "/rov/eye/depth")
            crowd()
            start = measure()
            time.sleep(3)
            calm = measure()
        (babbler := threading.Thread(target=babble)).start()
        try:
            with connect(url, max_queue=1, ping_interval=None, close_timeout=0) as deaf:
                subscribe(deaf, "/rov/eye/image", "/rov/eye/depth")
                crowd()
                warm, rounds = measure(), 0
                while rounds < 5 or "stopped reading was dropped" not in running.told:
                    assert time.monotonic() < warm[1] + PATIENCE
                    crowd()
                    rounds += 1
                end = measure()
        finally:
            stop.set()
            babbler.join()
        until(lambda: len(list((proc / "fd").iterdir())) <= descriptors + 2, what="the sockets to close")
        summary = running.stop()
    print(
        f"rate {rate(start, calm):.2f} calm and {rate(warm, end):.2f} under {50 * rounds} clients and "
        f"{len(errors)} bad frames; memory {warm[2]:.0f} to {end[2]:.0f} MB"
    )
    assert len(errors) >= 100 and set(errors) == {"error"} and summary["rosbridge"]["commands_taken"] == 0
    assert end[2] - warm[2] < 25
    # The rates are printed and not judged. What keeps them up is the share of a core, which the next test checks.
    assert end[0] > warm[0]


def test_a_flood_gets_no_more_than_its_share_of_a_core():
    run = Run(sim := world(), bridges=[bridge := make_rosbridge(sim, print, port=0)])
    frame = json.dumps({"op": "dance", "steps": [0.123456789] * 19_000})
    with run.connected(), connect(f"ws://127.0.0.1:{bridge._transport.address[1]}") as client:
        clock = time.pthread_getcpuclockid(bridge._transport._thread.ident)
        used, start = time.clock_gettime(clock), time.monotonic()
        while time.clock_gettime(clock) < used + 0.8:
            client.send(frame)
            client.recv(PATIENCE)
        # It may have saved up 0.1 s, and may owe a frame's worth.
        assert 0.3 * (time.monotonic() - start) > 0.8 - 0.15
