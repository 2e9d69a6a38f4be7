"""The benchmarks of a sonar and a camera over the lake's pipeline, against embreex casting their rays alone."""

from collections.abc import Callable
from typing import Any

import numpy as np

from halocline._bench.timing import Job, Result, compare, embree_scene
from halocline._frames import Array, matrix_from_quat, matrix_from_rpy
from halocline._mesh.mesh import join
from halocline._sensors.sonar.pattern import HALVINGS
from halocline._sim.scenario_loader import prepare
from halocline._sim.simulation import Simulation, core_of, load
from halocline._usd.read_geometry import read_solids

_TILT_DEG = 30.0


def _over_pipeline(sensor: dict[str, Any], device: str) -> Simulation:
    """An ROV with its lamps off, 1.6 m over the pipe and 5 m short of the leak, which it faces."""
    position = prepare("lake").landmarks["pipeline"].focus + np.array([0.0, -5.0, 1.6])
    sensors = [sensor | {"name": "sensor", "rpy_deg": [0, _TILT_DEG, 0]}]
    rov = {"name": "rov", "model": "bluerov2-heavy", "position": position, "rpy_deg": [0, 0, 90], "sensors": sensors}
    return load({"version": 1, "world": "lake", "vehicles": [rov | {"docked": True}]}, device=device)


def _against_embree(name: str, description: str, sim: Simulation, rays: Array, use: Callable[[Any], Any]) -> Result:
    rov = sim.vehicles["rov"]
    sensor, solids = rov.sensors["sensor"], read_solids(core_of(sim).loaded.stage.GetPseudoRoot(), "lake")
    embree = embree_scene(join([solid.as_one_mesh() for solid in solids]))
    to_world = matrix_from_quat(rov.orientation[0]) @ matrix_from_rpy(np.radians([0, _TILT_DEG, 0]))
    directions = (rays / np.linalg.norm(rays, axis=-1, keepdims=True)).reshape(-1, 3) @ to_world.T
    directions, origins = (
        directions.astype(np.float32),
        np.tile(rov.position[0].astype(np.float32), (len(directions), 1)),
    )

    def ours() -> None:
        sim.step(round(1.0 / (sensor.rate_hz * sim.dt)))
        use(sensor.read())

    timed = compare(Job(ours, 1), Job(lambda: embree.run(origins, directions, query="DISTANCE"), 1))
    return Result(name, description, f"embreex, {len(directions):,} rays", *timed, 4)


def sonar_ping(device: str) -> Result:
    sim = _over_pipeline({"type": "imaging-sonar", "beams": 512, "rays": 64, "bins": 1000, "max_range": 20}, device)
    sensor: Any = sim.vehicles["rov"].sensors["sensor"]
    up, across = np.meshgrid(sensor.beam_geometry().elevation.elevations(64)[:: 1 << HALVINGS], sensor.read().bearings)
    rays = np.stack([np.cos(up) * np.cos(across), np.cos(up) * np.sin(across), np.sin(up)], axis=-1)
    description = "Sonar ping of 512 beams x 64 rays x 1,000 bins"
    return _against_embree("sonar-ping", description, sim, rays, lambda ping: (ping.intensity, ping.labels, ping.hits))


def camera_frame(device: str) -> Result:
    sim = _over_pipeline({"type": "camera", "width": 640, "height": 360}, device)
    (focal, _, cx), (_, _, cy), _ = sim.vehicles["rov"].sensors["sensor"].read().intrinsics
    rows, columns = np.mgrid[:360, :640]
    rays = np.stack([np.full(rows.shape, focal), cx - columns, cy - rows], axis=-1)
    return _against_embree("camera-frame", "Shaded 640 x 360 frame", sim, rays, lambda frame: frame.rgb)
