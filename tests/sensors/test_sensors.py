import sys
from dataclasses import dataclass

import numpy as np
import pytest

import halocline
from support.common import UNDAMPED, G, advance, alone, block, record, rotation, slab, world

DOWNWARD = [0, 90, 0]


def sensor_sim(kind, position=(0, 0, -5), rpy_deg=(0, 0, 0), sensor=(), model=None, **keys):
    """A simulation, a neutral body, and its one sensor, which is ideal unless `sensor` says otherwise."""
    sensors = [{"name": "s", "type": kind, "noise": 0, **dict(sensor)}]
    sim, body = alone(model or block(**UNDAMPED), position, rpy_deg, sensors, **keys)
    return sim, body, body.sensors["s"]


@pytest.mark.parametrize(("rate", "frames"), [(30, 3000), (7, 700), (0.3, 30)])
def test_a_rate_is_kept_exactly_on_a_400_hz_step(rate, frames):
    sim, _, sensor = sensor_sim("temperature", sensor={"rate_hz": rate})
    stamps = np.unique(record(sim, 100, lambda: sensor.read().time, every=4)[1])
    stamps = stamps[stamps > 0]
    assert len(stamps) == frames
    lateness = stamps - np.arange(1, frames + 1) / rate
    assert lateness.min() > -1e-9 and lateness.max() < sim.dt


def test_a_late_read_shows_the_state_at_the_readings_own_time():
    sim, body, sensor = sensor_sim("pressure", sensor={"rate_hz": 1})
    body.apply_wrench([0, 0, -10, 0, 0, 0])
    advance(sim, 1)
    depth_then = -body.position[0, 2]
    advance(sim, 0.9)
    assert (
        sensor.read().time == 1
        and sensor.read().depth[0] == pytest.approx(depth_then)
        and -body.position[0, 2] > depth_then + 1
    )


def test_imu_reads_gravity_at_rest_and_nothing_in_free_fall():
    _, _, tilted = sensor_sim("imu", rpy_deg=(30, 0, 0))
    assert tilted.read().linear_acceleration[0] == pytest.approx([0, G / 2, G * 3**0.5 / 2])
    sim, _, falling = sensor_sim("imu", (0, 0, 50))
    advance(sim, 1)
    assert falling.read().linear_acceleration[0] == pytest.approx([0, 0, 0], abs=1e-3)


def test_imu_on_a_lever_arm_measures_the_rotation():
    sim, body, imu = sensor_sim(
        "imu", sensor={"position": [0.5, 0, 0], "rpy_deg": [0, 0, 90]}, model=block(inertia=[1, 1, 1], **UNDAMPED)
    )
    body.apply_wrench([0, 0, 0, 0, 0, 2])
    advance(sim, 1)
    # Over the last 10 ms it has turned by this much, and its speed round the circle has gone from 0.99 to 1 m/s.
    turn = np.mean([1.985, 1.99, 1.995, 2.0]) * 0.01
    assert imu.read().angular_velocity[0] == pytest.approx([0, 0, turn / 0.01], abs=1e-3)
    tangential, centripetal = (1 - 0.99 * np.cos(turn)) / 0.01, 0.99 * np.sin(turn) / 0.01
    assert imu.read().linear_acceleration[0] == pytest.approx([tangential, centripetal, G], abs=2e-3)


def test_imu_noise_has_its_density_and_its_bias_stays():
    sim, _, imu = sensor_sim("imu", sensor={"noise": 1}, num_envs=200)
    _, rates = record(sim, 2, lambda: imu.read().angular_velocity, every=4)
    assert rates.std(axis=0).mean() == pytest.approx(7e-5 * 100**0.5, rel=0.03)
    assert rates.mean(axis=0).std() == pytest.approx(1e-3, rel=0.1)


def test_compasses_are_off_by_about_a_degree_and_their_field_agrees():
    sim, body, compass = sensor_sim("compass", rpy_deg=(10, 20, 120), sensor={"noise": 1}, num_envs=500)
    errors = np.degrees(record(sim, 5, lambda: compass.read().heading, every=20)[1]) - 120
    assert errors.mean(axis=0).std() == pytest.approx(1, rel=0.1) and errors.std(axis=0).mean() == pytest.approx(
        0.5, rel=0.05
    )
    east, north, up = rotation(body).apply(compass.read().magnetic_field).T
    assert np.degrees(np.arctan2(east, north)) == pytest.approx(errors[-1], abs=1e-3) and (up < 0).all()


@pytest.mark.parametrize(("z", "expected"), [(-7, 101325 + 1025 * G * 10), (8, 101325 - 1.225 * G * 5)])
def test_pressure_is_hydrostatic(z, expected):
    _, _, gauge = sensor_sim("pressure", (0, 0, z), water={"density": "salt", "level": 3})
    assert gauge.read().pressure[0] == pytest.approx(expected)


@pytest.mark.parametrize(("z", "expected"), [(-0.2, 24), (-12, 15), (-13, 15 - 9 * np.tanh(1)), (-40, 6)])
def test_temperature_falls_through_the_thermocline(z, expected):
    profile = {"surface": 24, "bottom": 6, "thermocline_depth": 12, "thermocline_thickness": 2}
    assert sensor_sim("temperature", (0, 0, z), water={"temperature": profile})[2].read().temperature[
        0
    ] == pytest.approx(expected)


def test_altimeter_ranges_the_nearest_bed_in_its_beam_and_nothing_in_air():
    def reading(z, roll=0, **sensor):
        return sensor_sim("altimeter", (0, 0, z), (roll, 0, 0), {"rpy_deg": DOWNWARD, **sensor}, props=[slab()])[
            2
        ].read()

    assert reading(-4).range[0] == pytest.approx(6)
    assert reading(-4, 30, beam_deg=0).range[0] == pytest.approx(6 / np.cos(np.radians(30)))
    assert reading(-4, 30).range[0] == pytest.approx(6 / np.cos(np.radians(30 - 12.5)), rel=0.02)
    assert reading(-4, max_range=5).range[0] == np.inf
    assert not reading(1).valid[0] and np.isnan(reading(1).range[0])


def test_proximity_finds_a_wall_behind():
    _, _, sensor = sensor_sim("proximity", props=[slab("wall", (-2.5, 0, -5), (1, 8, 8))])
    assert sensor.read().range[0] == pytest.approx(2, rel=0.01)


def test_dvl_measures_over_the_ground_with_its_lever_arm():
    mount = {"position": [0.5, 0, 0], "rpy_deg": DOWNWARD}
    sim, body, dvl = sensor_sim(
        "dvl", sensor=mount, model=block(inertia=[1, 1, 1], **UNDAMPED), props=[slab()], water={"current": [0, 1, 0]}
    )
    body.apply_wrench([5, 0, 0, 0, 0, 1])
    advance(sim, 1)
    ahead, port, _ = rotation(body).inv().apply(body.linear_velocity[0])
    # Looking down, the sensor's x is down, its y is to port, and its z is ahead.
    assert dvl.read().velocity[0] == pytest.approx([0, port + 0.5 * 1, ahead], abs=1e-3)
    assert dvl.read().altitude[0] == pytest.approx(5, abs=1e-3)


def test_dvls_are_off_by_about_one_percent():
    sim, body, dvl = sensor_sim("dvl", sensor={"rpy_deg": DOWNWARD, "noise": 1}, props=[slab()], num_envs=400)
    body.apply_wrench([20, 0, 0, 0, 0, 0])
    advance(sim, 1)
    body.apply_wrench(np.zeros(6))
    speeds = record(sim, 2, lambda: dvl.read().velocity[:, 2], every=40)[1].mean(axis=0)
    assert (speeds / 2).std() == pytest.approx(0.01, rel=0.12) and speeds.mean() == pytest.approx(2, rel=2e-3)


@pytest.mark.parametrize(
    ("z", "pitch", "bed", "locked"),
    [
        (-5, 0, slab(), True),
        (-5, 90, slab(), False),
        (-9.97, 0, slab(), False),
        (2, 0, slab(), False),
        (-5, 0, slab(position=(0, 0, -70)), False),
        (-5, 0, slab(position=(50, 0, -10.5), size=(100, 100, 1)), False),
        (-5, 0, slab(position=(35, 35, -10.5), size=(100, 100, 1), rpy_deg=(0, 0, 45)), True),
    ],
    ids=["level", "on end", "too close", "in air", "too high", "two beams", "three beams"],
)
def test_dvl_loses_bottom_lock(z, pitch, bed, locked):
    plate = block((0.2, 0.2, 0.04))
    reading = sensor_sim("dvl", (0, 0, z), (0, pitch, 0), {"rpy_deg": DOWNWARD}, plate, props=[bed])[2].read()
    assert reading.valid[0] == locked and np.isfinite(reading.velocity[0]).all() == locked


def test_usbl_error_grows_across_the_line_of_sight_and_a_wall_blocks_it():
    station = {"name": "base", "model": "station", "position": [-1.8, 2.3, 0]}
    _, _, usbl = sensor_sim("usbl", (60, 0, -1.5), sensor={"noise": 1}, props=[station], num_envs=2000)
    errors = usbl.read().position - [60, 0, -1.5]
    assert errors.std(axis=0) == pytest.approx([np.hypot(0.1, 0.06), 60 * np.radians(1), 60 * np.radians(1)], rel=0.08)
    assert np.sqrt(usbl.read().covariance[:, 1, 1].mean()) == pytest.approx(60 * np.radians(1), rel=0.01)
    for position, others in (
        ((60, 0, -1.5), [slab("wall", (30, 0, -3), (1, 9, 9))]),
        ((400, 0, -2), []),
        ((60, 0, 1), []),
    ):
        assert not sensor_sim("usbl", position, props=[station, *others])[2].read().valid[0]


def test_multibeam_sees_a_wall_at_distance_over_cosine_with_port_positive():
    wall = slab("wall", (6.5, 24, -5), (1, 52, 4))
    reading = sensor_sim("multibeam", sensor={"beams": 121, "max_range": 11}, props=[wall])[2].read()
    assert np.degrees(reading.bearings) == pytest.approx(np.arange(-60, 61))
    expected = 6 / np.cos(reading.bearings)
    assert reading.ranges[0] == pytest.approx(
        np.where((expected < 11) & (6 * np.tan(reading.bearings) > -2), expected, np.inf), rel=1e-5
    )


def test_sonar_hears_other_vehicles_and_the_surface_but_not_its_own_or_things_in_the_air():
    fan = [{"name": "s", "type": "multibeam", "beams": 3, "fov_deg": 180, "noise": 0, "rpy_deg": [90, 0, 0]}]
    vehicles = [
        {"name": "a", "model": "bluerov2", "position": [0, 0, -2], "sensors": fan},
        {"name": "b", "model": block((1, 1, 1)), "position": [4, 0, -2]},
    ]
    sim = world(vehicles, props=[slab(), slab("bridge", (0, 0, 3))])
    assert sim.vehicles["a"].sensors["s"].read().ranges[0] == pytest.approx([8, 3.5, 2])


def test_telemetry_and_its_warnings():
    rov = {"name": "v", "model": block(**UNDAMPED), "position": [0, 0, -6], "warnings": {"range": 1.5, "proximity": 1}}
    sim = world([rov], props=[slab()])
    body = sim.vehicles["v"]
    body.apply_wrench([0, 0, -10, 0, 0, 0])
    warnings = []
    for _ in range(15):
        advance(sim, 0.2)
        now = body.telemetry()
        warnings.append((now.range_warning[0], now.proximity_warning[0], now.collision_warning[0]))
        if sim.time == pytest.approx(1):
            figures = [now.speed, now.acceleration, now.depth, now.altitude, now.station_distance, now.pressure / 1e5]
            assert np.ravel(figures) == pytest.approx([1, 1, 6.5, 3.5, 0.5, 1.01325 + 0.065 * G], abs=2e-3)
    # It falls t^2 / 2: past 1.5 m at 1.73 s, to within 1.19 m of the bed at 2.37 s, and onto it at 2.78 s.
    assert (0.2 * (np.argmax(warnings, axis=0) + 1)).tolist() == pytest.approx([1.8, 2.4, 2.8])


@dataclass(frozen=True)
class Sounding(halocline.Reading):
    fathoms: np.ndarray


class LeadLine(halocline.Sensor):
    @dataclass(frozen=True)
    class Settings:
        length: float = 20.0

    def measure(self, sample):
        drop = sample.cast([[0, 0, -1]], self.settings.length)[:, 0] + 0.01 * sample.noise()
        return Sounding(sample.time, np.isfinite(drop), drop / 1.8288)


def test_another_package_can_add_a_sensor_type(tmp_path, monkeypatch):
    (folder := tmp_path / "lead-1.0.dist-info").mkdir()
    (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: lead\nVersion: 1.0\n")
    (folder / "entry_points.txt").write_text(f"[halocline.sensors]\nlead-line = {__name__}:LeadLine\n")
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    assert sensor_sim("lead-line", sensor={"length": 9}, props=[slab()])[2].read().fathoms[0] == pytest.approx(
        5 / 1.8288
    )
    with pytest.raises(halocline.InputError, match='Did you mean "length"'):
        sensor_sim("lead-line", sensor={"lenght": 9})
