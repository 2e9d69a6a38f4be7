"""A stand-in for an external physics solver, in a few lines of NumPy."""

import numpy as np
import warp as wp
from scipy.spatial.transform import Rotation

from halocline._device import get_device
from halocline._sim.external.simulation import ExternalSimulation
from halocline._sim.scenario_loader import load_scenario
from halocline._usd.physics import add_physics
from halocline._usd.prims import world_pose
from support.common import DEVICE, G


class EulerSolver:
    """Free bodies with their centres of mass at their origins, by semi-implicit Euler, above a floor."""

    def __init__(self, stage, paths, floor=-np.inf):
        poses = [world_pose(stage.GetPrimAtPath(path), "test") for path in paths]
        self.device, self.floor = get_device("cpu"), floor
        self.position = np.array([pose[:3, 3] for pose in poses])
        self.turn = Rotation.from_matrix([pose[:3, :3] for pose in poses])
        self.velocity, self.spin = np.zeros((2, len(paths), 3))
        self.masses, self.inertias = np.ones(len(paths)), np.tile(np.eye(3), (len(paths), 1, 1))

    def transforms(self):
        return wp.array(np.hstack([self.position, self.turn.as_quat()]), dtype=float, device="cpu")

    def velocities(self):
        return wp.array(np.hstack([self.velocity, self.spin]), dtype=float, device="cpu")

    def mass_properties(self):
        return self.masses.copy(), np.zeros_like(self.position), self.inertias.copy()

    def set_mass_properties(self, index, mass, center, inertia):
        assert np.abs(center).max() < 1e-9
        self.masses[index], self.inertias[index] = mass, inertia

    def set_state(self, index, transform, velocity):
        quats = self.turn.as_quat()
        self.position[index], quats[index] = np.split(transform, [3])
        self.velocity[index], self.spin[index] = np.split(velocity, [3])
        self.turn = Rotation.from_quat(quats)

    def apply(self, forces, torques):
        self.force, self.torque = forces.numpy().astype(float), torques.numpy().astype(float)

    def step(self, dt):
        self.velocity += (self.force / self.masses[:, None] - (0, 0, G)) * dt
        self.velocity[:, 2] = np.maximum(self.velocity[:, 2], (self.floor - self.position[:, 2]) / dt)
        angular_velocity_b, torque_b = self.turn.inv().apply(self.spin), self.turn.inv().apply(self.torque)
        net_b = torque_b - np.cross(angular_velocity_b, np.einsum("bij,bj->bi", self.inertias, angular_velocity_b))
        self.spin += self.turn.apply(np.linalg.solve(self.inertias, net_b[..., None])[..., 0]) * dt
        self.position += self.velocity * dt
        self.turn = Rotation.from_rotvec(self.spin * dt) * self.turn

    def close(self):
        self.force = self.torque = None


def coupled_sim(document, **keys):
    loaded = load_scenario({"version": 1, "world": "open-water", "dt": 0.01, **document})
    add_physics(loaded.stage, loaded.scenario)
    view = lambda paths: EulerSolver(loaded.stage, paths, **keys)  # noqa: E731
    return ExternalSimulation(loaded.stage, "test", 0.01, view, get_device(DEVICE)), loaded.stage


def steps(sim, count):
    for _ in range(count):
        sim.before_step()
        sim._view.step(sim.dt)
        sim.after_step()


def one_vehicle(model, position=(0, 0, -20), **keys):
    return [{"name": "v", "model": model, "position": position, **keys}]
