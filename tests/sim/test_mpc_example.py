"""The example of a sampling MPC."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support.common import DEVICE
from support.gym_envs import example


@pytest.mark.parametrize(("current", "seed"), [([0.3, 0.2, 0.0], 0), ([-0.1, -0.4, 0.05], 1)])
def test_mppi_returns_to_its_station_and_holds_it_in_a_current(current, seed):
    """Adrift, the vehicle would be carried 0.36 m or more in each second."""
    times, distances = np.transpose(list(example("mpc_station_keeping").hold_station(14, current, seed, DEVICE)))
    assert distances[0] > 0.9 and distances[times > 9].max() < 0.05


def test_the_script_reports_its_error_and_its_speed():
    script = Path(__file__).parents[2] / "scripts/examples/mpc_station_keeping.py"
    done = subprocess.run([sys.executable, script, "--seconds", "2"], capture_output=True, text=True, check=True)
    assert "2.0 s" in done.stdout and "times real time, with 256 rollouts" in done.stdout
