"""Readings on the device: views with no copy, and sensors inside a captured graph."""

import numpy as np
import pytest
from pyproj import Transformer

import halocline
from halocline._device import capture
from halocline._sim.simulation import core_of
from support.common import UNDAMPED, advance, alone, block
from support.sensors import SENSORS, arrays_of, every_sensor

KERNEL_SENSORS = ["imu", "compass", "pressure", "temperature", "proximity", "usbl", "dvl", "gps"]


@pytest.fixture(scope="module")
def sim():
    return every_sensor(3)


@pytest.mark.parametrize("kind", SENSORS)
def test_a_view_has_the_readings_values_shape_and_type_and_is_no_copy(sim, kind):
    sensor = sim.vehicles["v"].sensors[kind]
    for _ in range(2):
        advance(sim, 1)
        assert sensor.as_warp("valid").numpy().all()
        for name, wanted in arrays_of(sensor.read()).items():
            view = sensor.as_warp(name)
            np.testing.assert_array_equal(view.numpy(), wanted, strict=True)
            assert view.device == core_of(sim).scene.device
            assert view.device.is_cuda or view.ptr == sensor.as_warp(name).ptr


@pytest.mark.parametrize(("kind", "name"), [("imu", "angular_velocity"), ("camera", "rgb"), ("side-scan", "intensity")])
def test_a_tensor_shares_the_views_memory_and_a_copy_read_before_does_not(sim, kind, name):
    pytest.importorskip("torch")
    sensor = sim.vehicles["v"].sensors[kind]
    tensor, copy = sensor.as_torch(name), getattr(sensor.read(), name)
    assert tensor.data_ptr() == sensor.as_warp(name).ptr and np.array_equal(tensor.cpu().numpy(), copy)
    copy[...] = 0
    assert tensor.any() and getattr(sensor.read(), name).any()


def test_a_stereo_cameras_arrays_are_named_by_their_path():
    _, body = alone(block(**UNDAMPED), sensors=[{"name": "s", "type": "zed2i", "resolution": "VGA"}])
    zed = body.sensors["s"]
    assert np.array_equal(zed.as_warp("right.depth").numpy(), zed.read().right.depth)
    assert np.array_equal(zed.as_warp("imu.angular_velocity").numpy(), zed.read().imu.angular_velocity)


@pytest.mark.parametrize(("kind", "name", "hint"), [("dvl", "velocty", "velocity"), ("camera", "rbg", "rgb")])
def test_an_unknown_array_is_refused_with_the_known_ones(sim, kind, name, hint):
    sensor = sim.vehicles["v"].sensors[kind]
    with pytest.raises(halocline.InputError, match=f'no array "{name}".*{hint}'):
        sensor.as_warp(name)
    for wrong in ("time", "detections", None, ["valid"]):
        with pytest.raises(halocline.InputError, match="no array"):
            sensor.as_warp(wrong)


def test_kernels_captured_once_follow_the_clock_the_waves_and_the_faults():
    faults = [
        {"type": "lost", "sensor": "dvl", "start": 1.5, "end": 2.5},
        {"type": "bias", "sensor": "pressure", "offset": 1e4, "start": 2.5},
    ]
    sim, twin = (every_sensor(2, KERNEL_SENSORS, faults=faults, water={"waves": {"hs": 0.3, "tp": 4}}) for _ in "ab")
    sensors = sim.vehicles["v"].sensors
    graph = capture([each for sensor in sensors.values() for each in sensor.launches()], core_of(sim).scene.device)
    history = []
    for _ in range(3):
        advance(sim, 1), advance(twin, 1)
        graph()
        for kind, sensor in sensors.items():
            for name, wanted in arrays_of(twin.vehicles["v"].sensors[kind].read()).items():
                np.testing.assert_array_equal(sensor.outputs[name].pull(), wanted)
        error = sensors["pressure"].outputs["depth"].host[0] + sim.vehicles["v"].position[0, 2]
        history.append((sensors["dvl"].outputs["valid"].host[0], round(error)))
    assert history == [(True, 0), (False, 0), (True, 1)]


@pytest.mark.parametrize("kind", KERNEL_SENSORS)
def test_a_lost_sensors_view_holds_no_measurement(kind):
    sensor = every_sensor(1, [kind], faults=[{"type": "lost", "sensor": kind}]).vehicles["v"].sensors[kind]
    views = {name: sensor.as_warp(name).numpy() for name in arrays_of(sensor.read())}
    assert not views.pop("valid").any() and all(np.isnan(each).all() for each in views.values())


@pytest.mark.parametrize("origin", [(0, 0, 0), (63.4, 10.4, 400), (-45, 179.999, -20), (89.99, -60, 3000)])
def test_a_gps_fix_is_the_point_that_proj_gives(origin):
    place = dict(zip(("latitude_deg", "longitude_deg", "altitude"), origin, strict=True))
    sensors = [{"name": "s", "type": "gps", "noise": 0}]
    fix = alone(block(), (30_000, -20_000, 7), sensors=sensors, origin=place)[1].sensors["s"].read()
    topocentric = "+proj=topocentric +ellps=WGS84 +lat_0={} +lon_0={} +h_0={}".format(*origin)
    proj = Transformer.from_pipeline(f"+proj=pipeline +step +inv {topocentric} +step +inv +proj=cart +ellps=WGS84")
    longitude, latitude, _ = proj.transform(30_000, -20_000, 0)
    assert (fix.latitude[0], fix.longitude[0]) == pytest.approx((latitude, longitude), abs=1e-9)
    assert fix.altitude[0] == pytest.approx(origin[2] + 7)
