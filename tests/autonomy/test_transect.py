import numpy as np
import pytest

import halocline
from halocline._device import get_device
from halocline._sim.scenario_loader import load_scenario
from halocline._sim.simulation import Simulation
from support.common import slab
from support.navigation import KINDS, flown, reach, scene

DOWN = {"name": "down", "type": "camera", "rpy_deg": [0, 90, 0], "width": 24, "height": 24, "fov_deg": 20, "rate_hz": 5}
SWATH = {"name": "swath", "type": "multibeam", "rpy_deg": [0, 90, 0], "rate_hz": 2, "beams": 32}


def transect(kind, length, altitude, props, start=-10.5, extra=()):
    vehicle = {"position": [0, 0, start], "sensors": [*KINDS[kind][1]["sensors"], *extra]}
    return flown(
        scene(kind, [reach(length, 0, radius=1 + 3 * (kind != "rov")) | {"altitude": altitude}], props, vehicle=vehicle)
    )


def test_an_rov_keeps_its_altitude_and_the_cover_is_the_share_of_the_line():
    mat = slab("mat", (6, 0, -12), (4, 20, 0.1), label="weed")
    flight = transect("rov", 11, 1.5, [mat], extra=[DOWN, SWATH])
    found = flight.run.transects["v"].report()
    assert flight.run.failures() == [] and flight.track[:, 2] == pytest.approx(-10.5, abs=0.15)
    assert found["length"] == pytest.approx(10, abs=0.3) and found["altitude_error"]["rms"] < 0.1
    assert found["cover"] == pytest.approx({"terrain": 0.6, "weed": 0.4}, abs=0.05) and found["seen"] == {"weed": 1}


@pytest.mark.parametrize("extra", [[SWATH], pytest.param([], marks=pytest.mark.slow)])
def test_terrain_following_clears_a_ledge_taller_than_its_altitude_and_descends_again(extra):
    flight = transect("rov", 15, 1.5, [slab("ledge", (6, 0, -10.5), (4, 60, 3))], extra=extra)
    x, y, z = flight.track.T
    assert flight.run.failures() == [] and np.abs(y).max() < 0.5
    assert np.interp([7, 14], x, z) == pytest.approx([-7.5, -10.5], abs=0.3)


@pytest.mark.slow
def test_terrain_following_goes_round_what_reaches_the_surface():
    flight = transect("rov", 12, 1.5, [slab("pile", (6, 0, -5), (1, 1, 14))], extra=[SWATH])
    assert flight.run.failures() == [] and np.abs(flight.track[:, 1]).max() > 0.9


@pytest.mark.slow
def test_an_auv_follows_a_slope():
    slope = slab("slope", (60, 0, -12), (120, 60, 0.2), rpy_deg=(0, -5, 0))
    flight = transect("remus100", 110, 3, [slope], start=-9)
    x, _, z = flight.track.T
    assert flight.run.failures() == []
    assert np.interp(100, x, z) == pytest.approx(-12 + 0.1 + 40 * np.tan(np.radians(5)) + 3, abs=1)


def test_an_altitude_needs_a_level_position_and_a_vehicle_that_dives():
    with pytest.raises(halocline.InputError, match="altitude needs a position of 2"):
        scene("rov", [reach(5, 0, -3) | {"altitude": 2}])
    assert "that dives" in flown(scene("twin", [reach(15, 0) | {"altitude": 2}]), 3).run.failures()[0]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3, 11))
def test_the_reef_is_surveyed_with_no_collision(seed):
    unseen = ["vehicles.rov.sensors.front=null", "vehicles.rov.sensors.down=null", "life.abundance=0"]
    flight = flown(Simulation(load_scenario("reef-survey", seed, unseen), 1, get_device("cpu")))
    found = flight.run.transects["rov"].report()
    print(f"\nreef-survey {seed}: {flight.times[-1]:.0f} s, {found}")
    assert flight.run.failures() == [] and found["length"] > 40 and found["altitude_error"]["rms"] < 1.2
