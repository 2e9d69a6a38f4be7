"""The benchmark of the ArduPilot bridge: `halocline ardupilot mock`, in a process of its own, against real time."""

import socket
import subprocess
import sys
import time

import numpy as np

from halocline._bench.timing import ROUNDS, Result
from halocline._bridges.ardupilot.protocol import LOOPBACK
from halocline._bridges.ardupilot.start import open_for
from halocline._errors import HaloclineError
from halocline._runner.run import Run
from halocline._sim.simulation import core_of, load

_PATIENCE = 120.0
"""The timeout for the mock to start [s]."""


def ardupilot_frame(device: str) -> Result:
    """Each round is a second of the scenario `ardusub`, with nothing recorded. The first waits for the mock."""
    sim, port = load("ardusub", device=device), _free_port()
    bridge, frames = open_for(sim, lambda line: None, port), round(1.0 / sim.dt)
    run, clocks = Run(sim, ROUNDS + 1.0, bridges=[bridge]), []
    run.patience = _PATIENCE
    run.warm_up()

    def note(_: Run) -> None:
        if core_of(sim).engine.tick % frames == 0:
            clocks.append((time.perf_counter(), time.process_time()))

    command = [sys.executable, "-m", "halocline", "ardupilot", "mock", "--port", str(port), "--speedup", "1e9"]
    with run.connected(), subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as mock:
        try:
            run.play(None, note)
        finally:
            mock.kill()
    if (link := bridge.report()[0])["frames"] < frames * (ROUNDS + 1):
        raise HaloclineError(link["error"] or f"The mock autopilot stopped after {link['frames']} frames.")
    seconds, cpu_seconds = (np.median(np.diff(clocks[1:], axis=0), axis=0) / frames).tolist()
    description = f"A frame from the ArduPilot mock, stepped and answered, at {frames} Hz"
    return Result(
        "ardupilot-frame", description, "real time", seconds, sim.dt, sim.dt / seconds, 10, True, None, cpu_seconds
    )


def _free_port() -> int:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])
