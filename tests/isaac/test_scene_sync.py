"""Scene synchronisation and the RTX cameras in the stand-in Kit, over real PhysX. The dry renderer makes the frames."""

import subprocess
import sys

import numpy as np
import pytest
from pxr import UsdGeom
from scipy.spatial.transform import Rotation
from standins.replicator import LAG

from halocline._bridges.zed.calibration import find_rig_fault
from halocline._bridges.zed.start import make_bridge
from halocline._device import get_device
from halocline._sim.export import prepare_export
from halocline._sim.external.scene_sync import SceneSync
from halocline._sim.external.simulation import ExternalSimulation
from halocline._sim.scenario_loader import load_scenario
from halocline._spec.zed import RigCamera, StereoRig
from halocline._usd.physics import physics_dt
from halocline._usd.stage import save_stage
from halocline_isaac import _kit as adapter
from halocline_isaac._session import RtxCameras
from support.common import block, slab
from support.dry_renderer import Snapshot, is_shown
from support.pictures import EYE, linear, middle
from support.zed import MockLibrary, wait_until

ZED = {"name": "zed", "type": "zed2i", "position": [0.3, 0, 0], "resolution": "VGA", "rate_hz": 15, "noise": 0}


class PlayHarness:
    """What the extension does on Play, with nothing else of it."""

    def __init__(self, kit, folder, sensors, model=(), position=(0, 0, -20), **keys):
        vehicle = {"name": "v", "model": block(**dict(model)), "position": position, "sensors": sensors}
        loaded = load_scenario({"version": 1, "world": "open-water", "vehicles": [vehicle], **keys})
        prepare_export(loaded)
        loaded.stage.SetTimeCodesPerSecond(50)
        save_stage(loaded.stage, folder / "scene.usdc")
        kit.open(folder / "scene.usdc")
        kit.play()
        self.kit, self.stage, self.readings, self.wanted = kit, kit.stage, [], lambda sensor: True
        self.sim = ExternalSimulation(
            self.stage, "scene", physics_dt(self.stage), adapter.PhysxBodies, get_device("cpu")
        )
        self.vehicle, self.scenery = self.sim.vehicles["v"], SceneSync(self.stage)
        self.cameras = RtxCameras(self.sim, self.stage, lambda sensor: self.wanted(sensor), self._deliver)
        self.deliver, self._snapshots, self.poses = lambda sensor, reading: None, {}, {}
        kit.pixels = lambda shot: self._snapshots[shot.frame].draw(shot.camera, shot.width, shot.height)
        self._subscriptions = [
            adapter.before_step(lambda dt: self.sim.before_step()),
            adapter.after_step(lambda dt: self.sim.after_step()),
            adapter.on_update(self._update),
        ]

    def _deliver(self, sensor, reading):
        self.readings.append(reading)
        self.deliver(sensor, reading)

    def _update(self):
        self.scenery.update(self.sim)
        self.cameras.update()
        self.poses[round(self.sim.time, 4)] = np.array(self.kit.pose("/World/Vehicles/V"))
        if self.kit.replicator.products:
            self._snapshots[self.kit.frame] = Snapshot(self.stage)

    def close(self):
        for each in (*self._subscriptions, self.cameras, self.scenery, self.sim):
            each.close()


@pytest.fixture
def play(kit, tmp_path):
    started = []
    yield lambda *arguments, **keys: started.append(PlayHarness(kit, tmp_path, *arguments, **keys)) or started[-1]
    for each in started:
        each.close()
    assert kit.errors() == [] and kit.live() == []


def test_the_drawn_surface_and_the_lamps_follow_the_simulation_and_the_file_stays_clean(kit, play):
    scene = play([], {"lamps": [{"name": "lamp"}]}, (0, 0, -1), water={"waves": {"hs": 0.3, "tp": 2}})
    light = scene.stage.GetPrimAtPath("/World/Vehicles/V/Lamp/Light")
    kit.update(3)
    assert not is_shown(light)
    scene.vehicle.switch_lamp("lamp", True)
    kit.update(3)
    points = np.array(UsdGeom.Mesh.Get(scene.stage, "/HaloclineSurface").GetPointsAttr().Get())
    assert scene.sim.time == pytest.approx(0.12) and points[:, 2].std() > 0.05
    assert points[:, 2] == pytest.approx(scene.sim.water.height(points[:, :2]), abs=1e-4)
    assert is_shown(light)
    scene.close()
    assert not scene.stage.GetRootLayer().dirty
    assert not scene.stage.GetPrimAtPath("/HaloclineSurface") and not is_shown(light)


def test_a_chart_that_only_rtx_sees_is_attenuated_by_the_coefficients(kit, play):
    scene = play([EYE | {"position": [0.11, 0, 0], "rate_hz": 50}], position=(0, 0, -2), sun={"cloud": 1})
    chart = UsdGeom.Cube.Define(scene.stage, "/Chart")
    chart.GetPrim().CreateAttribute("halocline:solid", chart.GetDoubleSidedAttr().GetTypeName()).Set(False)
    place = chart.AddTranslateOp()

    def shown(distance, albedo):
        place.Set((distance + 1.11, 0, -2))
        chart.CreateDisplayColorAttr([(albedo,) * 3])
        kit.update(LAG + 2)
        assert scene.readings[-1].depth[0, 24, 32] == pytest.approx(distance, abs=1e-3)
        return middle(scene.readings[-1])

    near, far = (shown(distance, 0.9) - shown(distance, 0.0) for distance in (1, 3))
    # a + b and Kd of Jerlov II. A wall gets 0.6 of the skylight, and the meter puts white at (E + 150 lx) / 1.2.
    attenuation, daylight = np.array([0.517, 0.261, 0.261]), 2000 * np.exp(-2 * np.array([0.40, 0.089, 0.068]))
    assert np.log(near / far) / 2 == pytest.approx(attenuation, rel=0.05)
    assert near == pytest.approx(0.9 * 0.6 * daylight * np.exp(-attenuation) * 1.2 / (daylight[1] + 150), rel=0.04)


def test_a_frame_has_the_lamps_of_its_own_time(kit, play):
    eye, wall = EYE | {"position": [0.11, 0, 0], "rate_hz": 50}, slab("wall", (2.5, 0, -300), (1, 9, 9))
    scene = play([eye], {"lamps": [{"name": "lamp"}]}, (0, 0, -300), props=[wall])
    kit.update(LAG + 2)
    switched = scene.sim.time
    scene.vehicle.switch_lamp("lamp", True)
    kit.update(LAG + 3)
    assert scene.readings[-1].time == pytest.approx(scene.sim.time - (LAG + 1) * 0.02)
    assert [linear(each.rgb).mean() > 0.01 for each in scene.readings] == [
        each.time > switched for each in scene.readings
    ]
    assert [each.time > switched for each in scene.readings] == [False] * 4 + [True] * 2


def test_a_zed_frame_streams_with_the_imu_sample_of_its_own_time_while_the_vehicle_turns(
    kit, play, tmp_path, monkeypatch
):
    library = MockLibrary(tmp_path / "library", monkeypatch)
    post = slab("post", (3.05, 0, -20), (0.1, 0.1, 9), color=(0.9, 0.9, 0.9))
    scene = play([ZED], {"linear_damping": [0] * 6}, props=[post], water={"type": "I"})
    bridge = make_bridge(scene.sim, lambda text: None, port=library.port)
    bridge.open(None)

    def send(sensor, reading):
        bridge.on_reading(sensor, reading)
        wait_until(lambda: len(library.calls("frame")) == len(scene.readings))

    scene.wanted, scene.deliver = bridge.wants, send
    inertia = 10 * (0.2**2 + 0.2**2) / 12
    scene.vehicle.apply_wrench([0, 0, 0, 0, 0, 8 * inertia])
    try:
        kit.update(14)
    finally:
        bridge.close()

    calls = library.calls("frame")
    assert [each.time for each in scene.readings] == pytest.approx([0.02, 0.08, 0.14, 0.2])
    assert np.diff([call["stamp"] for call in calls]) == pytest.approx([6e7] * 3, abs=10)
    for call, reading, before in zip(calls, scene.readings, [0, 0.02, 0.08, 0.14], strict=True):
        yaw = Rotation.from_quat(scene.poses[round(reading.time, 4)][3:]).as_rotvec()[2]
        assert yaw == pytest.approx(4 * reading.time**2, abs=0.004)
        # In the optical frame: y is down, and z is ahead. The camera swings on an arm of 0.3 m at 8 rad/s^2.
        assert call["q"] == pytest.approx([np.cos(yaw / 2), 0, -np.sin(yaw / 2), 0], abs=1e-4)
        # Its acceleration is the change of velocity since the frame before, in the axes that it has now.
        turn, interval = 4 * (reading.time**2 - before**2), reading.time - before
        change = 8 * 0.3 * np.array([reading.time - before * np.cos(turn), before * np.sin(turn)]) / interval
        assert call["a"] == pytest.approx([-change[0], -9.80665, -change[1]], abs=0.04)
    # The streamed pictures show the post where that same yaw puts it, from a centred principal point.
    for frame, eye, side in zip(library.last_frame(), (reading.left, reading.right), (0.06, -0.06), strict=True):
        ahead, left, _ = Rotation.from_rotvec([0, 0, -yaw]).apply([3, 0, 0]) - np.array([0.29, side, 0])
        assert np.array_equal(frame[..., :3], eye.rgb[0])
        row = frame[188, :, 1].astype(int)
        assert np.flatnonzero(row > row[0] + 30).mean() == pytest.approx(335.5 - 264.9 * left / ahead, abs=1)
        assert eye.intrinsics[:2, 2].tolist() == [335.5, 187.5]
    rig = scene.vehicle.sensors["zed"]._rig
    as_drawn = (RigCamera(eye.fx, eye.fx, 335.5, 187.5, eye.position) for eye in rig.eyes.values())
    assert find_rig_fault(StereoRig(rig.mode, *as_drawn)) is None


def test_a_zed_pair_waits_for_both_eyes_to_show_the_same_time(kit, play, monkeypatch):
    scene, real, held = play([ZED]), adapter.RenderProduct.frame, []

    def frame(product):
        """The right eye comes an update late, and loses its first frame."""
        found = real(product)
        if found is None or product._path == next(iter(kit.replicator.products)):
            return found
        held.append(found)
        return held[-2] if len(held) > 2 else None

    monkeypatch.setattr(adapter.RenderProduct, "frame", frame)
    kit.update(LAG + 3)
    assert not scene.readings
    kit.update()
    (pair,) = scene.readings
    assert [pair.left.time, pair.right.time, pair.imu.time] == pytest.approx([0.04] * 3)


def test_the_zed_bridge_needs_no_package_that_isaac_sim_lacks():
    code = "import sys; sys.modules.update(typer=None, rich=None, rosbags=None); import halocline._bridges.zed.start"
    subprocess.run([sys.executable, "-c", code], check=True)
