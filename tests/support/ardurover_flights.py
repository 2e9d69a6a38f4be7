"""Voyages with the real Rover. sitl_station.py says how they are run."""

import numpy as np

from support.ardupilot import body_velocity
from support.sitl_station import CODES, main, metres_per_degree

MANUAL, AUTO = 0, 10
STEERING, PLANES, THROTTLE = 1, 2, 3
SIDE = 30.0


def upload(flight, points):
    """Points of the world, of which the first stands for home."""
    origin, mav = flight.run.scenario.origin, flight.link.mav
    places = [origin.latitude_deg, origin.longitude_deg] + points[:, ::-1] / metres_per_degree(origin.latitude_deg)

    def answer():
        if asked := flight.heard.pop("MISSION_REQUEST", None) or flight.heard.pop("MISSION_REQUEST_INT", None):
            kind = (CODES.MAV_FRAME_GLOBAL_RELATIVE_ALT, CODES.MAV_CMD_NAV_WAYPOINT)
            mav.mission_item_int_send(1, 0, asked.seq, *kind, 0, 1, 0, 0, 0, 0, *map(round, places[asked.seq] * 1e7), 0)

    mav.mission_count_send(1, 0, len(points))
    flight.until(lambda: "MISSION_ACK" in flight.heard, answer)
    assert flight.heard["MISSION_ACK"].type == CODES.MAV_MISSION_ACCEPTED


def square(flight):
    """Clockwise, and north first."""
    flight.boot()
    flight.fly(5)
    figures, start = {"gps_apart": flight.gps_apart()}, flight.vehicle.position[0, :2]
    corners = start + SIDE * np.array([[0, 0], [0, 1], [1, 1], [1, 0], [0, 0]])
    upload(flight, corners)
    flight.arm(AUTO)
    track = flight.until(lambda: getattr(flight.heard.get("MISSION_ITEM_REACHED"), "seq", 0) == 4)[:, :2]
    # The start is the last corner too, so the first seconds must not count for it.
    to_corners = np.linalg.norm(track[100:, None] - corners[1:], axis=-1)
    from_middle = np.abs(track - start - SIDE / 2) - SIDE / 2
    off_course = np.abs(np.linalg.norm(from_middle.clip(min=0), axis=1) + from_middle.max(axis=1).clip(max=0))
    return figures | {
        "time": len(track) / 10,
        "corner_misses": to_corners.min(axis=0).tolist(),
        "corner_times": (10 + to_corners.argmin(axis=0) / 10).tolist(),
        "cross_track": [float(np.sqrt(np.mean(off_course**2))), float(off_course.max())],
        "collisions": flight.run.referee.collisions,
    }


def sticks(flight):
    """Ahead at half throttle, and then the rates of turn and of pitch that the other sticks give."""
    flight.boot()
    flight.arm(MANUAL, {})
    flight.fly(8, {THROTTLE: 200})
    figures = {"ahead": float(body_velocity(flight.vehicle)[0])}
    for name, channel, axis in [("to starboard", STEERING, 5), ("nose up", PLANES, 4)]:
        flight.fly(1, {THROTTLE: 200, channel: 200})
        figures[name] = float(body_velocity(flight.vehicle)[axis])
        flight.fly(3, {THROTTLE: 200})
    return figures | {"monitor": flight.monitored("remus100", "blueboat", "bluerov2")}


if __name__ == "__main__":
    main(square, sticks)
