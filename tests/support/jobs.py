"""Work for the pool's tests. Workers import this, so it imports little."""

import multiprocessing.connection
import os
import signal
import tempfile
import time
from pathlib import Path

from halocline import DivergenceError, InputError

seen = []


class UnpicklableError(Exception):
    def __init__(self, first, second):
        super().__init__(first + second)


def die_halfway(connection, data):
    os.write(connection.fileno(), data[: len(data) // 2])
    os.kill(os.getpid(), signal.SIGKILL)


def act(job):
    """A job is a word and what it applies to."""
    word, value = job
    seen.append(job)
    if word == "nap":
        time.sleep(value)
    elif word == "print":
        print(value)
    elif word == "die" or (word == "die once" and not Path(value).exists()):
        if value:
            Path(value).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    elif word == "exit":
        raise SystemExit(value)
    elif word == "die replying":
        multiprocessing.connection.Connection._send = die_halfway
    elif word == "stay":
        Path(value, str(os.getpid())).touch()
        time.sleep(600)
    elif word == "raise":
        errors = {"input": InputError("a.yaml: no."), "diverge": DivergenceError("rov", 2.0), "bug": KeyError("k")}
        raise errors.get(value) or UnpicklableError("a", "b")
    where = {"pid": os.getpid(), "node": tempfile.gettempdir(), "gpus": os.environ.get("CUDA_VISIBLE_DEVICES")}
    return {"value": value, "jobs": len(seen), **where}


def view(scenario):
    """What the first vehicle's sensors show, and what the scenario was made of."""
    import halocline
    from halocline import _device

    sim = halocline.load(scenario)
    sim.step(20)
    rov = next(iter(sim.vehicles.values()))
    readings = [sensor.read() for sensor in rov.sensors.values()]
    arrays = [getattr(each, key) for each in readings for key in ("rgb", "depth", "intensity") if hasattr(each, key)]
    return {"arrays": [each.tobytes() for each in arrays], "labels": sim.labels, "cores": _device.CORES}


def share_of_cores(_):
    from halocline._device import CORES

    return CORES


def square_by_a_new_kernel(count):
    import warp as wp

    from halocline._device import get_device

    @wp.kernel(enable_backward=False)
    def square(values: wp.array(dtype=int)):
        values[wp.tid()] = wp.tid() * wp.tid()

    values = wp.zeros(count, dtype=int, device=get_device("cpu"))
    wp.launch(square, count, [values], device="cpu")
    return values.numpy().tolist()
