"""Tasks as a user would write them, from the public names alone."""

import numpy as np

import halocline.gym

CAMERA = {"name": "front", "type": "camera", "position": [0.22, 0, 0], "width": 40, "height": 36, "rate_hz": 10}
NAVIGATION = [
    {"name": "imu", "type": "imu"},
    {"name": "compass", "type": "compass"},
    {"name": "pressure", "type": "pressure"},
    {"name": "dvl", "type": "dvl", "rpy_deg": [0, 90, 0]},
]
BALL = {"name": "ball", "model": "sphere", "size": [0.6] * 3, "color": [1, 0, 0], "position": [3, 0, -5]}


def rov(name="rov", position=(0, 0, -5), sensors=NAVIGATION, **keys):
    return {"name": name, "model": "bluerov2-heavy", "position": position, "sensors": sensors, **keys}


def scenario(*vehicles, **keys):
    return {"version": 1, "world": "open-water", "dt": 0.01, "vehicles": list(vehicles or [rov()]), **keys}


def variant(base, **attributes):
    return type(base.__name__, (base,), attributes)


class Dive(halocline.gym.Task):
    """From a random depth near 5 m, pass 5.1 m."""

    scenario = scenario()
    observations = ("pressure/depth", "imu/angular_velocity", "dvl/velocity")
    control_rate_hz, max_episode_steps = 10, 20

    def reset(self, envs, random):
        self.sim.vehicles["rov"].set_state(position=random.uniform([-1, -1, -5.09], [1, 1, -5]), envs=envs)

    def ending(self, vehicle):
        return vehicle.position[:, 2] < -5.1

    def reward(self, vehicle, ending):
        return -vehicle.position[:, 2] + 100.0 * ending

    def info(self, vehicle):
        return {"z": vehicle.position[:, 2]}


class Look(halocline.gym.Task):
    """A ball lies ahead, to one side or the other."""

    scenario = scenario(rov(sensors=[CAMERA, *NAVIGATION]), props=[BALL])
    observations = ("front/rgb", "compass/heading")
    action, action_scale = "velocity", (0.5, 0, 0, 0, 0, 0.4)
    control_rate_hz, max_episode_steps = 5, 4

    def reset(self, envs, random):
        self.sim.props["ball"].set_state(position=random.uniform([3, -1.5, -5], [3, 1.5, -5]), envs=envs)

    def reward(self, vehicle, ending):
        return -np.linalg.norm(self.sim.props["ball"].position - vehicle.position, axis=1)


class Pair(halocline.gym.Task):
    """Two unlike vehicles, of which the first may sink out of bounds."""

    scenario = scenario(rov("a"), rov("b", (2, 0, -5), NAVIGATION[2:3], model="bluerov2"), rov("idle", (-2, 0, -5)))
    agents = ("a", "b")
    control_rate_hz, max_episode_steps, randomize = 10, 15, True

    def observe(self, vehicle):
        return {name: sensor.read().valid for name, sensor in vehicle.sensors.items()} | {"at": vehicle.position}

    def ending(self, vehicle):
        return halocline.gym.Ending.STRAYED * (vehicle.position[:, 2] < -5.3)

    def reward(self, vehicle, ending):
        return vehicle.position[:, 0]
