"""Flights with the real Copter. sitl_station.py says how they are run."""

import numpy as np

from support.sitl_station import CODES, main

GUIDED, LAND = 4, 9
HEIGHT = 5.0


def hop(flight):
    flight.boot()
    figures, start = {"gps_apart": flight.gps_apart()}, flight.vehicle.position[0]
    flight.arm(GUIDED)
    flight.command(CODES.MAV_CMD_NAV_TAKEOFF, 0, 0, 0, 0, 0, 0, HEIGHT)
    flight.fly(15)
    held = flight.fly(30) - start
    flight.command(CODES.MAV_CMD_DO_SET_MODE, CODES.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, LAND)
    descent = flight.until(lambda: not flight.armed) - start
    touch = int(np.argmax(descent[:, 2] < 0.02))
    x, y, _, _ = flight.vehicle.orientation[0]
    return figures | {
        "height_error": float(np.abs(held[:, 2] - HEIGHT).max()),
        "position_error": float(np.linalg.norm(held[:, :2], axis=1).max()),
        "landing_speed": float(10 * (descent[touch - 2, 2] - descent[touch - 1, 2])),
        "landed_at": descent[-1].tolist(),
        "tilt_deg": float(np.degrees(2 * np.arcsin(np.hypot(x, y)))),
        "collisions": flight.run.referee.collisions,
    }


def watched(flight):
    flight.boot(CODES.EKF_POS_VERT_ABS)
    return {"monitor": flight.monitored("quadcopter", "blueboat")}


if __name__ == "__main__":
    main(hop, watched)
