"""The real extension, with the real omni.ui, from start-up to shutdown."""

import gc
import logging
import os
import threading
import weakref
from contextlib import suppress
from pathlib import Path

import pytest
from standins import Kit

import halocline_isaac
from halocline import HaloclineError, Pilot
from support.zed import VGA, MockLibrary, free_ports

ui = pytest.importorskip("omni.ui")


def sockets():
    links = set()
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            links.add(os.readlink(descriptor))  # noqa: PTH115
    return {link for link in links if link.startswith("socket:")}


def start(kit, scenario="open-water", *settings):
    kit.enable()
    bench = halocline_isaac.workbench()
    bench.load(scenario, settings=settings)
    return bench


def test_play_stop_play_another_stage_and_disabling_leave_nothing_behind(kit, tmp_path, monkeypatch):
    library = MockLibrary(tmp_path / "zed", monkeypatch)
    kit.play()  # PhysX opens sockets of its own when it is first used.
    kit.stop()
    threads, opened, handlers = set(threading.enumerate()), sockets(), list(logging.getLogger("halocline").handlers)
    bench = start(kit, "pool-zed", VGA)
    idle = kit.live()
    bench.switch_bridge("zed", True, port=library.port)
    bench.switch_bridge("ardupilot", True, port=free_ports(1)[0])

    def play():
        kit.play()
        simulation = weakref.ref(bench.simulation)
        kit.update(2)
        assert not bench.bridge("zed").failed and not bench.bridge("ardupilot").failed
        assert sockets() > opened and any(each.startswith("render product") for each in kit.live())
        return simulation

    stage = kit.stage.GetRootLayer().identifier
    for end in (kit.stop, kit.stop, lambda: kit.open(stage), lambda: bench.load("pool-zed", settings=[VGA])):
        simulation = play()
        end()
        kit.update()
        assert bench.simulation is None and kit.live() == idle and sockets() == opened
        assert simulation() is None
    play()
    kit.update(4)  # Which brings a frame, and with it the threads that draw the water.
    kit.disable()
    assert kit.live() == kit.errors() == [] and sockets() == opened
    assert set(threading.enumerate()) <= threads and logging.getLogger("halocline").handlers == handlers
    kit.update(2)
    with pytest.raises(HaloclineError, match="not enabled"):
        halocline_isaac.workbench()
    bench = weakref.ref(bench)
    gc.collect()
    assert bench() is None


def test_enabled_while_playing_it_takes_over(kit):
    start(kit)
    kit.disable()
    kit.play()
    kit.enable()
    kit.run(1.0)
    # With no water it would have fallen 5 m.
    assert kit.pose("/World/Vehicles/Rov")[2] == pytest.approx(-5, abs=0.2) and kit.errors() == []


def test_its_manifest_names_all_that_it_imports(profile, tmp_path):
    with Kit(profile, bare=True) as kit:
        kit.settings.set("/exts/halocline.isaac/stage_folder", str(tmp_path))
        bench = start(kit, "pool-zed", VGA)
        kit.play()
        for _ in range(6):
            kit.update()
            picture = bench.picture("zed")
        assert picture is not None and kit.errors() == []


def test_the_menu_opens_the_windows_and_keys_fly_the_vehicle(kit):
    bench = start(kit, "open-water", "vehicles.rov.sensors=[]")
    for title in ("Halocline", "Halocline pilot"):
        kit.click_menu(f"Window/{title}")
        assert ui.Workspace.get_window(title).visible
    kit.play()
    bench.set_pilot("teleop")
    kit.press("W")
    kit.run(1.0)
    assert kit.pose("/World/Vehicles/Rov")[0] > 0.1 and kit.errors() == []


class Ahead(Pilot):
    def control(self, vehicle, time):
        vehicle.command_velocity([0.4 / (time < 2), 0, 0, 0, 0, 0])


def test_a_users_pilot_flies_from_play_and_its_exception_pauses_the_timeline_with_its_traceback(kit, tmp_path):
    bench = start(kit, "open-water", "vehicles.rov.sensors=[]")
    bench.set_pilot(Ahead, "row")
    assert 'Did you mean "rov"' in bench.notice.text
    bench.set_pilot(Ahead, "rov")
    bench.record_to(tmp_path / "run")
    kit.play()
    kit.run(1.5)
    assert bench.simulation.vehicles["rov"].linear_velocity[0, 0] == pytest.approx(0.4, abs=0.05)
    assert bench.pilots()[:2] == ["teleop", "Ahead"] and bench.snapshot(images=False).pilot == "Ahead"
    kit.update(120)
    assert bench.simulation.time == pytest.approx(2, abs=0.1) and bench.summary()["stopped_by"] == "pilot error"
    assert any("0.4 / (time < 2)" in error for error in kit.errors()) and (tmp_path / "run/report.html").exists()


def test_a_stage_with_nothing_of_ours_is_left_alone(kit):
    kit.enable()
    kit.play()
    kit.update(3)
    assert halocline_isaac.workbench().simulation is None and not kit.usd.has_pending_edit() and kit.log == []
