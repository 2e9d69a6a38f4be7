"""The parameter file that suits a vehicle, and the command that starts SITL with it."""

from pathlib import Path

import numpy as np

from halocline._bridges.ardupilot.ardusub import ardusub
from halocline._bridges.ardupilot.fitting import Fitting
from halocline._bridges.ardupilot.protocol import DEFAULT_PORT, GCS_PORT, LOOPBACK, MONITOR_PORT, PORT_STEP
from halocline._bridges.ardupilot.state import home_of, range_finders, range_limit
from halocline._frames import frd_from_flu, matrix_from_rpy
from halocline._spec.documents import FORMAT_VERSION

_ORIENTATIONS = {0: (1, 0, 0), 2: (0, -1, 0), 4: (-1, 0, 0), 6: (0, 1, 0), 24: (0, 0, 1), 25: (0, 0, -1)}
"""The values of RNGFNDn_ORIENT along the body's axes, FLU."""
_SIMULATED_RANGE_FINDER = 100


def parameters(fitting: Fitting) -> dict[str, float]:
    body, wiring = fitting.body, fitting.wiring
    values = {"FRAME_CONFIG": float(fitting.frame.config)} | ardusub().parameters
    values["BATT_CAPACITY"] = round(1000 * body.model.battery.capacity_ah) if body.model.battery else 0
    for number, sensor in enumerate(range_finders(body.model), start=1):
        look, limit = matrix_from_rpy(np.radians(sensor.rpy_deg))[:, 0], range_limit(sensor)
        x, y, z = frd_from_flu((sensor.position - body.center_of_mass).tolist())
        settings = {
            "TYPE": _SIMULATED_RANGE_FINDER,
            "ORIENT": max(_ORIENTATIONS, key=lambda code: look @ _ORIENTATIONS[code]),
            # The first name is 4.5's and the second 4.7's. Each passes over the other's.
            "MAX_CM": round(100 * limit),
            "MAX": limit,
            "POS_X": x,
            "POS_Y": y,
            "POS_Z": z,
        }
        values |= {f"RNGFND{number}_{key}": value for key, value in settings.items()}
    if max(wiring.outputs) > 16:
        values["SERVO_32_ENABLE"] = 1
    return values | wiring.profile.parameters


def parameter_file(fitting: Fitting) -> str:
    lines = [f"{name:<16} {round(value, 9) + 0.0:.10g}" for name, value in parameters(fitting).items()]
    return "\n".join([f"# ArduSub SITL parameters from Halocline, format {FORMAT_VERSION}.", *lines, ""])


def sitl_command(fitting: Fitting, file: Path, port: int) -> list[str]:
    """`port` is the first vehicle's."""
    shift = PORT_STEP * fitting.instance
    # SITL cuts off what follows the seventh decimal, after rounding it to binary.
    home = [f"{(part + 0.3 * np.sign(part)) * 1e-7:.8f}" for part in home_of(fitting.origin)]
    return [
        "ardusub",
        "--wipe",
        *(["-I", str(fitting.instance)] if fitting.instance else []),
        *["--model", f"JSON:{LOOPBACK}"],
        *(["--sim-port-out", str(port + shift)] if port != DEFAULT_PORT else []),
        # ArduSub takes altitude 0 for the surface.
        f"--home={home[0]},{home[1]},0,0",
        *["--defaults", str(file)],
        *["--serial0", f"udpclient:{LOOPBACK}:{GCS_PORT + shift}"],
        *["--serial1", f"udpclient:{LOOPBACK}:{MONITOR_PORT + shift}"],
    ]
