"""Cameras and sonars that render asynchronously while the run steps on."""

import pytest
from mcap.reader import make_reader

from halocline._recording.recorder import Recorder
from halocline._runner import run as running
from halocline._runner.run import Run, SensorCallback
from support.common import slab, world

SENSORS = [
    {"name": "imu", "type": "imu"},
    {"name": "eye", "type": "camera", "width": 96, "height": 64, "rate_hz": 20},
    {"name": "slow", "type": "camera", "width": 64, "height": 48, "rate_hz": 7},
    {"name": "fls", "type": "imaging-sonar", "beams": 64, "bins": 100, "max_range": 8, "rate_hz": 20},
]


def recorded(folder, ending):
    """A second in which a lamp, the water and the vehicle all change just after pictures have been begun."""
    rov = {"name": "rov", "model": "bluerov2", "position": [0, 0, -5], "sensors": SENSORS}
    life = {"fish": {"fusilier": {"count": 30, "position": [2, 0, -5]}}}
    sim = world([rov], props=[slab(position=(3, 0, -5), size=(1, 6, 6))], life=life, recording={"camera_rate_hz": 20})
    run, vehicle = Run(sim, 1.0), sim.vehicles["rov"]
    vehicle.apply_wrench([20, 0, 0, 0, 0, 1])

    def meddle(number):
        if number % 20 == 11:
            vehicle.switch_lamp("left", number % 40 == 11)
        if number == 46:
            sim.set_environment(daylight=100)
        if number == 86 and ending == "divergence":
            vehicle.apply_wrench([1e30, 0, 0, 0, 0, 0])

    run.callbacks.append(SensorCallback(vehicle.sensors["imu"], meddle))
    run.play(recorder := Recorder(folder, sim))
    recorder.close_streams()
    assert run.stopped_by == ending
    with (folder / "bag/bag.mcap").open("rb") as file:
        return [
            (each[1].topic, each[2].log_time, each[2].data)
            for each in make_reader(file).iter_messages(log_time_order=False)
        ]


@pytest.mark.parametrize("ending", ["duration", "divergence"])
def test_asynchronous_rendering_gives_the_same_bag_as_synchronous(tmp_path, monkeypatch, ending):
    bags = []
    for cores in (1, 2):
        monkeypatch.setattr(running, "CORES", cores)
        bags.append(recorded(tmp_path / str(cores), ending))
    assert len({data for topic, _, data in bags[0] if topic == "/rov/eye/image/compressed"}) >= 18
    assert bags[0] == bags[1]
