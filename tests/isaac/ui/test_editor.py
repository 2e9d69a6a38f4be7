"""The whole extension, worked by mouse and keys: the real omni.ui and PhysX, in the stand-in for the rest of Kit."""

import numpy as np
import omni.ui as ui
import pytest
from pxr import Gf, UsdGeom, UsdPhysics

ROV = """
version: 1
world: open-water
vehicles:
  - name: rov
    model: bluerov2-heavy
    position: [0, 0, -5]
    docked: true
    sensors:
      - {name: imu, type: imu}
      - {name: eye, type: camera, width: 64, height: 36}
      - {name: ping, type: altimeter}
tasks:
  - {type: reach, position: [0.7, 0, -5], radius: 0.4, points: 70}
  - {type: surface, points: 30}
"""


@pytest.fixture
def bench(desk, kit, monkeypatch):
    kit.enable()
    import halocline_isaac
    from halocline_isaac._windows import panel

    # Enabling imports the extension afresh.
    monkeypatch.setattr(panel, "monotonic", lambda: desk.time)
    desk.update = kit.update
    desk.turn_to("Halocline")
    yield halocline_isaac.workbench()
    desk.update = lambda: None
    kit.disable()
    assert kit.live() == []
    assert not any(window.visible for window in ui.Workspace.get_windows() if window.title.startswith("Halocline"))


@pytest.mark.parametrize("profile", ["6.0", pytest.param("5.1", marks=pytest.mark.slow)])
def test_a_crate_in_the_users_own_stage_floats_in_the_water_that_is_typed(desk, kit, bench):
    UsdGeom.SetStageUpAxis(kit.stage, "Z")
    UsdGeom.SetStageMetersPerUnit(kit.stage, 1.0)
    UsdPhysics.Scene.Define(kit.stage, "/World/Physics")
    crate = UsdGeom.Cube.Define(kit.stage, "/World/Crate")
    crate.CreateSizeAttr(1.0)
    crate.AddTranslateOp().Set(Gf.Vec3d(0, 0, 2.375))
    UsdPhysics.RigidBodyAPI.Apply(crate.GetPrim())
    UsdPhysics.CollisionAPI.Apply(crate.GetPrim())
    UsdPhysics.MassAPI.Apply(crate.GetPrim()).CreateMassAttr(150.0)
    kit.select("/World/Crate")
    desk.frames()
    desk.click("float")
    assert desk.text("selection") == "Crate floats."
    desk.fill("water.density", "1200")
    desk.fill("water.level", "2")
    desk.fill("water.waves.hs", "99")
    assert "between 0 and 30" in desk.text("notice") and desk.text("water.waves.hs") == "0"
    kit.play()
    kit.run(1.5)
    assert kit.pose("/World/Crate")[2] == pytest.approx(2 + 0.5 - 150 / 1200, abs=0.005)
    kit.stop()

    desk.click("load")
    assert desk["question"].visible and kit.stage.GetPrimAtPath("/World/Crate")
    desk.choose("scenario", list(bench.scenarios()).index("open-water"))
    desk.click("load")
    desk.click("discard")
    assert not kit.stage.GetPrimAtPath("/World/Crate") and desk.text("water.level") == "0"
    assert len(kit.errors()) == 1


@pytest.mark.parametrize("profile", ["5.1", pytest.param("6.0", marks=pytest.mark.slow)])
def test_a_vehicle_from_a_file_is_released_flown_and_scored(desk, kit, bench, tmp_path):
    (path := tmp_path / "rov.yaml").write_text(ROV)
    desk.fill("file", str(path), then=None)
    kit.press("R")
    kit.release("R")
    desk.click("open")
    assert desk.text("notice").startswith(f"Opened {path}")
    kit.play()
    kit.click_menu("Window/Halocline pilot")
    desk.turn_to("Halocline pilot")
    desk.choose("pilot", 0)
    rov = bench.simulation.vehicles["rov"]
    assert (desk.text("pilot"), desk.text("Depth"), desk.text("score")) == ("Keyboard or gamepad", "5.00", "0")
    desk.click("lamp.left")
    kit.press("KEY_2")
    assert [on[0] for on in rov.lamps.values()] == [True, True]

    desk.click("release")
    kit.press("W")
    kit.run(1.5)
    kit.release("W")
    kit.pause()
    desk.frames()
    assert rov.position[0, 0] > 0.5 and float(desk.text("East")) == pytest.approx(rov.position[0, 0], abs=0.05)
    assert (desk.text("score"), desk.text("score.most")) == ("70", "of 100")
    assert (desk.text("camera1.title"), desk.text("sonar.title")) == ("Eye", "Ping")
    (shown,) = desk.colors(desk.point("camera1"))
    assert shown == pytest.approx(np.mean(bench.picture("eye")[17:19, 31:33], axis=(0, 1)), abs=8)

    kit.stop()
    desk.frames()
    assert desk.text("Depth") == "-" and kit.errors() == []
