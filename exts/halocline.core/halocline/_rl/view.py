"""The `rgb_array` renderer of an episode. It has its own simulation, which is never stepped."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halocline._frames import Array, matrix_from_rpy, quat_from_rpy
from halocline._rl.task import Task
from halocline._sensors.base import FullSample, sampler_of
from halocline._sim.scenario_loader import read_prepared
from halocline._sim.simulation import Simulation, core_of
from halocline._spec.scenario import VehicleSpec
from halocline._spec.schema import ZERO, Place
from halocline._spec.vehicle import read_model
from halocline._usd.mesh_files import Geometry
from halocline._usd.scenario import write_scenario, write_vehicles
from halocline._usd.stage import new_stage

_ASIDE, _DOWN = np.radians(30.0), np.radians(22.0)
"""The camera's angle from astern, and above the horizontal."""
_CAMERA = {"fov_deg": 60, "white_balance": 1.0, "exposure": 1.5}


def _figure(name: str, **keys: Any) -> VehicleSpec:
    return VehicleSpec(name, read_model({"hull": {"box": [0.01] * 3}, "mass": 1, **keys}, Place(name)), ZERO, ZERO)


class View:
    def __init__(self, task: Task) -> None:
        self._task, (width, height) = task, task.settings.render_size
        eye = {"name": "eye", "type": "camera", "width": width, "height": height, **_CAMERA}
        markers = [_figure(f"marker{n}", visual=Geometry([mesh], "marker")) for n, mesh in enumerate(task.markers())]
        task.build_world(stage := new_stage())
        write_scenario(stage, replace(task.scenario, water=task.settings.water))
        write_vehicles(stage, [*task.scenario.vehicles, _figure("camera", sensors=[eye]), *markers])
        self._sim = Simulation(read_prepared(stage, "the picture", "open-water"), 1, task.device)

    def _camera(self, position: Array, episode: Any) -> tuple[Array, Array]:
        """A camera pose far enough back to frame both the vehicle and its goal."""
        other = episode["goal"] - (0.0, 0.0, self._task.look_below)
        distance = 5.0 * self._task.body.reach + 0.9 * np.linalg.norm(other - position)
        rpy = np.array([0.0, _DOWN, episode["heading"] + _ASIDE])
        at = (position + other) / 2 - distance * matrix_from_rpy(rpy)[:, 0]
        if not self._task.afloat:
            at[2] = min(at[2], self._task.water.lowest_trough - 0.1)
        return at, quat_from_rpy(rpy)

    def picture(self, motion: Any, episode: Any, tick: int) -> NDArray[np.uint8]:
        facing = quat_from_rpy((0.0, 0.0, episode["heading"]))
        last = np.array_equal(episode["goal"], episode["next_goal"])
        # With no goal after this one, that marker is put out of sight.
        after = episode["next_goal"] - (0.0, 0.0, 1e4 * last)
        poses = [self._camera(motion["origin"], episode), (episode["goal"], facing), (after, facing)]
        motions = core_of(self._sim).engine.motion.host[0].copy()
        motions[0] = motion
        for each, (position, orientation) in zip(motions[1:], poses, strict=False):
            each["position"], each["origin"], each["orientation"] = position, position, orientation
        eye = self._sim.vehicles["camera"].sensors["eye"]
        reading: Any = eye.measure(FullSample(sampler_of(eye), tick, motions[None]))
        return np.array(reading.rgb[0])
