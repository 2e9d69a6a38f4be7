"""Thrust and current of the thruster models, by voltage and command. A command of -1 to 1 is 1100 to 1900 us."""

from functools import cache

import numpy as np
from numpy.polynomial.polynomial import polyval, polyval2d

from halocline._frames import Array
from halocline._spec.vehicle import ThrusterSpec

VOLTAGES = np.linspace(10.0, 20.0, 51)
COMMANDS = np.linspace(-1.0, 1.0, 201)
BENCH_VOLTAGE = 16.0
PROPELLER_DIAMETER = 0.076

LAGS = {"t200": 0.1, "t200-von-benzon": 0.029}
"""Time constants [s]. The first is our estimate; the second is the mean delay of von Benzon's transfer function."""

# Our least-squares fit to the 1,206 rows of Blue Robotics' T200 performance table (10-20 V, September 2019).
# Rows: powers 0 to 2 of (volts / 16 - 1). Columns: powers 1 to 5 of the command's size.
_THRUST_AHEAD = [
    [-10.10, 218.09, -455.37, 503.52, -204.45],
    [17.77, 7.63, -107.98, 307.98, -166.46],
    [65.33, -709.82, 1425.87, -1165.13, 378.08],
]
_THRUST_ASTERN = [
    [-7.00, 168.40, -353.62, 395.03, -162.85],
    [10.44, 47.63, -163.28, 289.65, -142.96],
    [37.15, -440.96, 978.62, -955.81, 368.20],
]
_CURRENT_AHEAD = [
    [-3.19, 32.17, -43.63, 71.48, -32.80],
    [6.40, -59.58, 205.40, -214.45, 90.77],
    [31.71, -312.46, 833.11, -922.27, 372.33],
]
_CURRENT_ASTERN = [
    [-3.49, 35.55, -58.05, 91.55, -41.06],
    [5.21, -47.78, 182.55, -199.35, 89.52],
    [28.17, -283.83, 807.62, -944.00, 395.61],
]
_DEAD_BAND = ([10.0, 16.0], [0.10, 0.07])

# Thrust as installed on a BlueROV2 Heavy, in odd powers of the command: von Benzon et al. (2022).
_INSTALLED = [8.9, 176.0, -404.1, 389.9, -140.3]
_INSTALLED_VOLTAGE = 14.8


def _t200(volts: Array, command: Array) -> Array:
    size = np.abs(command)

    def fitted(ahead: list[list[float]], astern: list[list[float]]) -> Array:
        forward, backward = (polyval2d(volts / 16 - 1, size, np.array(each)) for each in (ahead, astern))
        return np.maximum(size * np.where(command > 0, forward, backward), 0.0)

    turning = size > np.interp(volts, *_DEAD_BAND) + 1e-6
    thrust = np.sign(command) * fitted(_THRUST_AHEAD, _THRUST_ASTERN)
    return np.stack([thrust, fitted(_CURRENT_AHEAD, _CURRENT_ASTERN)], axis=-1) * turning[..., None]


@cache
def curve(model: str) -> Array:
    """Thrust [N] and current [A], shape (VOLTAGES, COMMANDS, 2)."""
    volts, command = np.meshgrid(VOLTAGES, COMMANDS, indexing="ij")
    table = _t200(volts, command)
    if model == "t200-von-benzon":
        # His curve has no voltage in it. It holds down to the battery's nominal voltage, then falls as a T200's does.
        full = table[:, -1:, 0]
        weakening = np.minimum(full / np.interp(_INSTALLED_VOLTAGE, VOLTAGES, full[:, 0]), 1.0)
        table[..., 0] = command * polyval(command**2, _INSTALLED) * weakening * (table[..., 0] != 0)
    return table


def thrust_by_command(model: str, volts: float) -> Array:
    """Thrust at each of COMMANDS."""
    return curve(model)[np.abs(VOLTAGES - volts).argmin(), :, 0]


def lag_of(thruster: ThrusterSpec) -> float:
    return LAGS[thruster.model] if thruster.lag is None else thruster.lag
