from datetime import UTC, datetime, timedelta, timezone

import astral
import astral.sun
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import halocline
from halocline._console.scene.lighting import make_slider_tables
from halocline._ocean.optics import coefficients
from halocline._ocean.sky import illuminance, sky_at, sky_of
from halocline._sim.scenario_loader import load_scenario
from halocline._spec.environment import SunSpec, WaterSpec
from halocline._spec.scenario import OriginSpec
from support.common import G, advance, alone, block, cli, slab, world

JAVA = {"latitude_deg": -5.7, "longitude_deg": 106.6}
EYE = {"name": "eye", "type": "camera", "width": 16, "height": 16, "fov_deg": 10, "noise": 0}


def toward(elevation_deg, azimuth_deg):
    up, around = np.radians([elevation_deg, azimuth_deg])
    return np.array([np.cos(up) * np.sin(around), np.cos(up) * np.cos(around), np.sin(up)])


def degrees_from_astral(sky, latitude, longitude, moment):
    zenith, azimuth = astral.sun.zenith_and_azimuth(astral.Observer(latitude, longitude), moment, with_refraction=False)
    apart = toward(sky.elevation_deg, sky.azimuth_deg) - toward(90 - zenith, azimuth)
    return np.degrees(np.linalg.norm(apart))


@settings(max_examples=500)
@given(
    st.floats(-89, 89),
    st.floats(-180, 180),
    st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)),
    st.integers(-12, 14),
)
def test_the_sun_stands_where_astral_puts_it(latitude, longitude, moment, zone):
    local = moment.astimezone(timezone(timedelta(hours=zone))).isoformat()
    sky = sky_at(SunSpec(time=local), None, OriginSpec(latitude, longitude), 0.0)
    assert degrees_from_astral(sky, latitude, longitude, moment) < 0.05


@pytest.mark.parametrize(("elevation", "lux"), [(90, 124_000), (0, 760), (-6, 3.2)])
def test_daylight_is_that_of_noon_sunset_and_the_end_of_civil_twilight(elevation, lux):
    assert illuminance(elevation, 0.0) == pytest.approx(lux, rel=0.1)
    assert illuminance(elevation, 1.0) == pytest.approx(lux / 4, rel=0.1)


def test_the_sun_moves_on_at_its_pace_and_a_reset_takes_it_back():
    sim = world(origin=JAVA, sun={"time": "2026-06-21 06:30+07:00", "pace": 360}, dt=0.05)
    start, dawn = datetime.fromisoformat("2026-06-21T06:30+07:00"), sim.sky
    advance(sim, 30)
    assert degrees_from_astral(sim.sky, -5.7, 106.6, start + timedelta(hours=3)) < 0.2
    assert sim.sky.daylight > 5 * dawn.daylight
    sim.set_environment(sun={"pace": 720})
    advance(sim, 10)
    assert degrees_from_astral(sim.sky, -5.7, 106.6, start + timedelta(hours=5)) < 0.4
    sim.set_environment(sun={"time": start})
    assert sim.sky == dawn
    advance(sim, 10)
    sim.reset()
    assert sim.sky == dawn


def test_a_given_sun_angle_or_daylight_overrides_the_time():
    sim = world(origin=JAVA, sun={"time": "2026-06-21T23:00+07:00", "elevation_deg": 90, "cloud": 0})
    assert sim.sky.daylight == pytest.approx(124_000, rel=0.01)
    sim.set_environment(sun={"elevation_deg": None}, daylight=40)
    assert sim.sky.elevation_deg < -60 and sim.sky.daylight == 40


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"sun": {"time": "2026-06-21 10:30"}}, "sun.time could be in any time zone"),
        ({"sun": {"time": "06/07/2026"}}, "must be a date and a time"),
        ({"water": {"turbidty": 2}}, 'Did you mean "turbidity"'),
        ({"seed": 2}, "seed is not a known key"),
        ({"sun": 5}, "must be a mapping"),
    ],
)
def test_a_change_that_cannot_be_used_is_refused_whole(keys, words):
    sim = world()
    with pytest.raises(halocline.InputError, match=words):
        sim.set_environment(daylight=7, **keys)
    sim.step()
    assert sim.sky.daylight == 2000


def test_a_float_rides_the_tide_however_the_steps_are_grouped():
    def heights(pieces):
        raft = block((2, 2, 0.4), mass=800, linear_damping=[0, 0, 3000, 0, 0, 0])
        sim, vehicle = alone(raft, (0, 0, 0), water={"tide": {"range": 1, "period": 200}}, dt=0.02)
        for _ in range(2):
            for piece in pieces:
                sim.step(piece)
            yield sim.water.level, vehicle.position[0, 2]

    (high, on_high), (middle, on_middle) = whole = list(heights([2500]))
    assert (high, middle) == pytest.approx((0.5, 0.0), abs=0.002)
    assert (on_high, on_middle) == pytest.approx((0.5, 0.0), abs=0.01)
    assert list(heights([7, 1493, 1, 999])) == whole


def measured_height(sim):
    return 4 * sim.water.height(np.random.default_rng(0).uniform(-3000, 3000, (20000, 2))).std()


def test_the_wind_raises_waves_by_its_fetch_up_to_a_fully_developed_sea():
    sim = world(water={"waves": {"fetch": 20_000}})
    assert measured_height(sim) == 0
    sim.set_environment(wind={"speed": 10})
    # The Shore Protection Manual's dimensional form, 5.112e-4 U sqrt(F).
    assert measured_height(sim) == pytest.approx(5.112e-4 * 10 * 20_000**0.5, rel=0.03)
    sim.set_environment(water={"waves": {"fetch": 5e6}})
    assert measured_height(sim) == pytest.approx(0.243 * 100 / G, rel=0.03)
    sim.set_environment(water={"waves": {"hs": 2, "tp": 12}})
    assert measured_height(sim) == pytest.approx(np.hypot(2, 0.243 * 100 / G), rel=0.03)


def test_wind_waves_run_downwind():
    sim = world(water={"waves": {"fetch": 5000}}, wind={"speed": 8, "direction_deg": 90})
    points = np.random.default_rng(0).uniform(-500, 500, (5000, 3)) * [1, 1, 0] - [0, 0, 0.5]
    east, north, _ = sim.water.height(points[:, :2]) @ sim.water.velocity(points)
    assert np.degrees(np.arctan2(north, east)) == pytest.approx(90, abs=10)


def test_turbidity_scatters_as_kirk_found():
    clear, murky = (coefficients(WaterSpec(type="IB", turbidity=ntu)) for ntu in (0, 5))
    assert murky[1] - clear[1] == pytest.approx(4.6)
    assert (murky[2] > clear[2]).all() and murky[2].argmin() == 1 != clear[2].argmin()


def grey_wall(distance, eye=EYE, **keys):
    """Due north of a camera at z = -3, and so facing the sun."""
    wall = slab(position=(0, distance + 0.5, -3), size=(50, 1, 50), color=(0.5, 0.5, 0.5), material="plastic")
    sim, vehicle = alone(block(), (0, 0, -3), (0, 0, 90), [eye], docked=True, props=[wall], **keys)
    return sim, lambda: vehicle.sensors["eye"].read().rgb[0].mean(axis=(0, 1))


def test_a_camera_sees_each_change_at_once():
    sim, color = grey_wall(4, daylight=50_000, sun={"cloud": 1})
    clear = color()
    sim.set_environment(water={"turbidity": 8})
    assert abs(color() - clear).max() > 20
    sim.set_environment(water={"turbidity": 0})
    assert color() == pytest.approx(clear)


def test_a_low_sun_is_redder():
    sim, color = grey_wall(10, EYE | {"exposure": 0.3}, sun={"cloud": 0}, daylight=20_000, water={"level": -90})
    noon = color()
    sim.set_environment(sun={"elevation_deg": 8})
    evening = color()
    assert noon[0] == pytest.approx(noon[2], rel=0.02) and evening[0] > 1.1 * evening[2]


def test_white_balance_makes_a_grey_card_grey_at_depth():
    keys = {"daylight": 1e5, "sun": {"cloud": 1}, "water": {"type": "I"}}
    raw, balanced = (grey_wall(1.5, EYE | {"white_balance": share}, **keys)[1]() for share in (0, 1))
    assert raw[0] < 0.6 * raw[1]
    assert balanced[1] == raw[1] and balanced == pytest.approx(balanced[1], rel=0.06)


NOON = {"time": "2026-06-21T12:00+10:00"}
SOLSTICE_NOON = 90 - 23.44
"""The sun's elevation on the equator [deg]."""


@pytest.mark.parametrize("zone", ["+10:00", "-11:00", "+05:45", "+14:00", "Z"])
def test_with_no_origin_noon_by_any_clock_is_the_middle_of_the_day(zone):
    sun = {"time": f"2026-06-21T12:00{zone}"}
    assert world(sun=sun).sky.elevation_deg == pytest.approx(SOLSTICE_NOON, abs=0.1)
    (sim := world(sun={"time": "2026-06-21T00:00-03:00"})).set_environment(sun=sun)
    assert sim.sky.elevation_deg == pytest.approx(SOLSTICE_NOON, abs=0.1) and sim.sky.daylight > 5e4


@pytest.mark.parametrize(
    ("keys", "elevation"),
    [
        ({}, SOLSTICE_NOON),
        ({"origin": {"latitude_deg": -30}}, SOLSTICE_NOON - 30),
        # Ten hours before noon: asin(cos 23.44 cos 150.4).
        ({"origin": {"latitude_deg": 0, "longitude_deg": 0}}, -52.9),
    ],
)
def test_a_saved_stage_knows_whether_its_longitude_was_given(tmp_path, keys, elevation):
    load_scenario({"version": 1, "world": "open-water", **keys}).stage.Export(path := str(tmp_path / "saved.usda"))
    scenario = load_scenario(path, None, [f"sun.time={NOON['time']}"]).scenario
    assert sky_of(scenario).elevation_deg == pytest.approx(elevation, abs=0.2)
    assert world(sun=NOON, **keys).sky.elevation_deg == pytest.approx(elevation, abs=0.2)


def test_the_twins_day_is_brightest_at_noon_by_its_own_clock():
    day = make_slider_tables(load_scenario({"version": 1, "world": "open-water", "sun": NOON}).scenario)
    assert day["skies"][day["hour"]]["afterglow"] == 1 and day["skies"][0]["afterglow"] == 0


def test_a_survey_on_no_map_has_its_noon_by_the_clock(tmp_path):
    x, y = np.meshgrid(*[np.arange(12.0)] * 2)
    np.savetxt(tmp_path / "bed.xyz", np.column_stack([x.ravel(), y.ravel(), -10 - 0.1 * x.ravel()]), "%.2f")
    done = cli("import", "survey", tmp_path / "bed.xyz", "--crs", "local", "--out", path := tmp_path / "bed.usdc")
    assert done.returncode == 0, done.stderr
    assert world(world=str(path), sun=NOON).sky.elevation_deg == pytest.approx(SOLSTICE_NOON, abs=0.1)
