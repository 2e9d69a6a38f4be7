"""The benchmarks. Each goes through the public interface, as a user's program would."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import warp as wp

from halocline._bench.console import console_key, console_pace
from halocline._bench.learning import ENVS, station_keeping
from halocline._bench.life import fish_in_real_time, ten_times_the_fish
from halocline._bench.lockstep import ardupilot_frame
from halocline._bench.perception import camera_frame, sonar_ping
from halocline._bench.reef import everything_on
from halocline._bench.survey import survey_import
from halocline._bench.timing import Job, Result, compare, embree_scene, peer
from halocline._frames import matrix_from_rpy
from halocline._mesh import primitives
from halocline._mesh.mesh import Mesh
from halocline._sim.simulation import Simulation, core_of, load
from halocline._usd.mesh_files import Geometry
from halocline._usd.prims import add_mesh
from halocline._usd.stage import WORLD, new_stage, save_stage
from halocline._worlds.noise import SimplexNoise

_MUJOCO_BODY = """
<mujoco>
  <option timestep="0.0025" density="1000" viscosity="0.001"/>
  <worldbody><body><freejoint/><geom type="box" size="0.23 0.29 0.13" mass="13.5"/></body></worldbody>
</mujoco>
"""
_CRUISE = np.array([0.3, 0.25, -0.3, -0.25, 0.1, 0.1, 0.12, 0.12])


def _against_mujoco(name: str, description: str, ours: Job, target: float) -> Result:
    mujoco = peer("mujoco")
    model = mujoco.MjModel.from_xml_string(_MUJOCO_BODY)
    data, step = mujoco.MjData(model), mujoco.mj_step

    def steps() -> None:
        for _ in range(5000):
            step(model, data)

    return Result(name, description, "MuJoCo step", *compare(ours, Job(steps, 5000)), target)


def _stepping(sim: Simulation, count: int) -> Job:
    def run() -> None:
        sim.step(count)
        wp.synchronize()

    return Job(run, count)


def _submerged_rov(device: str) -> Simulation:
    rov = {"name": "rov", "model": "bluerov2-heavy", "position": [0, 0, -200]}
    sim = load({"version": 1, "world": "open-water", "vehicles": [rov]}, device=device)
    sim.vehicles["rov"].command(_CRUISE)
    return sim


def rov_in_bulk(device: str) -> Result:
    return _against_mujoco(
        "rov-step", "Submerged BlueROV2 Heavy in sim.step(n)", _stepping(_submerged_rov(device), 4000), 4
    )


def rov_step_by_step(device: str) -> Result:
    sim = _submerged_rov(device)
    rov = sim.vehicles["rov"]

    def run() -> None:
        for _ in range(1000):
            rov.command(_CRUISE)
            sim.step()
            _ = rov.position, rov.orientation

    return _against_mujoco("rov-loop", "Command, sim.step() and a pose read", Job(run, 1000), 15)


def _boat(device: str, rings: int, sides: int) -> tuple[Simulation, int]:
    """A simulation of a boat, and the count of its hull's triangles."""
    angle = np.linspace(0.0, np.pi, rings + 2)
    ball = primitives.revolve(np.column_stack([np.sin(angle).round(12), -np.cos(angle)]), sides=sides)
    hull = Mesh(ball.points * [1.0, 0.5, 0.3], ball.faces)
    boat = {"name": "boat", "position": [0, 0, 0], "model": {"hull": Geometry([hull], "hull"), "mass": 310.0}}
    water = {"waves": {"hs": 0.5, "tp": 5.0, "components": 32}}
    sim = load({"version": 1, "world": "open-water", "water": water, "vehicles": [boat]}, device=device)
    return sim, len(core_of(sim).engine.bodies[0].working_hull.faces)


def hull_in_waves(device: str) -> Result:
    sim, faces = _boat(device, 20, 25)
    return _against_mujoco("hull-step", f"{faces:,}-triangle hull in 32 wave components", _stepping(sim, 256), 80)


def ten_times_the_hull(device: str) -> Result:
    (many, more), (few, fewer) = _boat(device, 50, 100), _boat(device, 20, 25)
    times = compare(_stepping(many, 32), _stepping(few, 256))
    return Result("hull-scaling", f"The same with {more:,} triangles", f"{fewer:,} triangles", *times, 13)


def ten_times_the_vehicles(device: str) -> Result:
    def fleet(count: int) -> Job:
        """So close together that none can be ruled out of a collision for long."""
        places = [[0.9 * (number % 10), 0.9 * (number // 10), -200] for number in range(count)]
        rovs = [{"name": f"rov{n}", "model": "bluerov2-heavy", "position": at} for n, at in enumerate(places)]
        sim = load({"version": 1, "world": "open-water", "vehicles": rovs}, device=device)
        for rov in sim.vehicles.values():
            rov.command(_CRUISE)
        return _stepping(sim, 6400 // count)

    times = compare(fleet(100), fleet(10))
    return Result("fleet-scaling", "A step of 100 ROVs in close formation", "10 ROVs", *times, 13)


def environments_in_bulk(device: str) -> Result:
    description = f"A vehicle's step among {ENVS:,} Gymnasium environments"
    return _against_mujoco("gym-step", description, station_keeping(device), 1.5)


def _seabed(device: str, points: int, turn: float = 0.0) -> tuple[Simulation, Mesh]:
    """A noise seabed. Once it is turned [rad], it is not treated as a height field."""
    x, y = np.meshgrid(*[np.linspace(-88.5, 88.5, points)] * 2)
    z = -20.0 + 4.0 * SimplexNoise(np.random.default_rng(0)).fractal(x, y, 40.0, 6)
    places = np.stack([x, y, z], axis=-1).reshape(-1, 3) @ matrix_from_rpy(np.array([0.0, 0.0, turn]))
    seabed = Mesh(places, primitives.split_quads(primitives.grid_quads(*z.shape)))
    with tempfile.TemporaryDirectory() as folder:
        stage = new_stage()
        add_mesh(stage.GetPrimAtPath(WORLD), "seabed", seabed)
        save_stage(stage, Path(folder) / "seabed.usdc")
        return load(Path(folder) / "seabed.usdc", device=device), seabed


def _fan() -> tuple[Any, Any]:
    """A forward-looking sonar's rays: 130 by 40 degrees, tilted 25 degrees down, 8 m over the bed."""
    tilt, bearing = np.meshgrid(np.radians(np.linspace(-45, -5, 256)), np.radians(np.linspace(-65, 65, 512)))
    fan = np.stack([np.cos(tilt) * np.cos(bearing), np.cos(tilt) * np.sin(bearing), np.sin(tilt)], axis=-1)
    directions = fan.reshape(-1, 3).astype(np.float32)
    return np.tile(np.array([-30.0, 3.0, -12.0], dtype=np.float32), (len(directions), 1)), directions


def ten_times_the_seabed(device: str) -> Result:
    (many, more), (few, fewer), rays = _seabed(device, 709, 0.3), _seabed(device, 225, 0.3), _fan()
    dearer, cheaper = (Job(partial(sim.raycast, *rays, 1000.0), len(rays[0])) for sim in (many, few))
    times = compare(dearer, cheaper)
    description = f"The same on a general mesh of {len(more.faces):,} triangles"
    return Result("raycast-scaling", description, f"{len(fewer.faces):,} triangles", *times, 2)


def seabed_rays(device: str) -> Result:
    (sim, seabed), (origins, directions) = _seabed(device, 709), _fan()
    embree = embree_scene(seabed)

    def theirs() -> Any:
        return embree.run(origins, directions, query="DISTANCE")

    def ours() -> Any:
        return sim.raycast(origins, directions, 1000.0)

    reference = np.where(theirs() < 1000.0, theirs(), np.inf)
    same = float(np.isclose(ours(), reference, rtol=0.0, atol=1e-3).mean())
    seconds, peer_seconds, ratio = compare(Job(ours, len(origins)), Job(theirs, len(origins)))
    description = f"sim.raycast on a {len(seabed.faces):,}-triangle seabed"
    return Result("raycast", description, "embreex ray", seconds, peer_seconds, 1 / ratio, 1.2, True, same)


CASES: tuple[Callable[[str], Result], ...] = (
    rov_in_bulk,
    rov_step_by_step,
    hull_in_waves,
    ten_times_the_hull,
    ten_times_the_vehicles,
    seabed_rays,
    ten_times_the_seabed,
    sonar_ping,
    camera_frame,
    everything_on,
    ardupilot_frame,
    fish_in_real_time,
    ten_times_the_fish,
    survey_import,
    environments_in_bulk,
    console_pace,
    console_key,
)
