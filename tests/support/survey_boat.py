"""A BlueBoat that surveys a patch of the generated reef with a multibeam, in a lawnmower pattern."""

import numpy as np
from scipy.spatial.transform import Rotation

import halocline

MOUNT = np.array([0.0, 0.0, -0.3])
LOOKING_DOWN = Rotation.from_euler("y", 90, degrees=True)


def run_lawnmower_survey(west, south, east, north, lines, **keys):
    """The simulation, and its soundings in the world frame. The boat steers, and places each ping, by its true pose."""
    sonar = {
        "name": "sonar",
        "type": "multibeam",
        "position": MOUNT,
        "rpy_deg": [0, 90, 0],
        "rate_hz": 20,
        "fov_deg": 90,
    }
    ends = [(x, y) for n, y in enumerate(np.linspace(south, north, lines)) for x in (west - 3, east + 3)[:: (-1) ** n]]
    boat = {"name": "boat", "model": "blueboat", "position": [*ends[0], 0], "sensors": [sonar]}
    sim = halocline.load({"version": 1, "world": "reef", "dt": 0.005, "vehicles": [boat], **keys})
    boat, soundings = sim.vehicles["boat"], []
    for start, goal in zip(np.array(ends[:-1]), np.array(ends[1:]), strict=True):
        along = (goal - start) / np.linalg.norm(goal - start)
        while (left := (goal - boat.position[0, :2]) @ along) > 0:
            assert sim.time < 900, "the boat is stuck"
            aim = goal + (2.0 - left) * along - boat.position[0, :2]
            ahead, port, _ = Rotation.from_quat(boat.orientation[0]).inv().apply([*aim, 0.0])
            turn = np.clip(0.8 * np.arctan2(port, ahead) - 0.3 * boat.angular_velocity[0, 2], -0.4, 0.4)
            boat.command([0.3 - turn, 0.3 + turn])
            sim.step(10)
            echoes = LOOKING_DOWN.apply(boat.sensors["sonar"].read().points()) + MOUNT
            soundings.append(Rotation.from_quat(boat.orientation[0]).apply(echoes) + boat.position[0])
    return sim, np.concatenate(soundings)
