import numpy as np
import pytest

import halocline
from halocline._sim.simulation import core_of
from support.common import alone, block, rotation, slab, world
from support.pictures import EYE, linear, middle, picture, wall


def test_depth_is_along_the_axis_and_labels_name_what_is_hit():
    ball = {"name": "ball", "model": "sphere", "position": [3, 1, -19.5], "size": [0.4] * 3}
    sim, body = alone(block(), sensors=[EYE], props=[wall(5), ball], num_envs=2)
    reading = body.sensors["eye"].read()
    assert (reading.rgb.shape, reading.rgb.dtype, reading.time) == ((2, 49, 65, 3), np.uint8, 0)
    on_wall, on_ball = (reading.labels[1] == sim.labels.index(name) for name in ("wall", "sphere"))
    assert (on_wall | on_ball).all() and reading.depth[1][on_wall] == pytest.approx(5, abs=1e-4)
    focal = 32.5 / np.tan(np.radians(40))
    assert reading.intrinsics == pytest.approx(np.array([[focal, 0, 32], [0, focal, 24], [0, 0, 1]]))
    assert np.argwhere(on_ball).mean(axis=0) == pytest.approx([24 - focal * 0.5 / 3, 32 - focal / 3], abs=0.4)


def test_every_pixels_depth_in_the_lake_is_that_of_a_cast_ray():
    eye = EYE | {"width": 150, "height": 100}
    sim, body = alone(block(), (-8, 5, -8), (0, 40, 160), [eye], world="lake")
    reading, (rows, columns) = body.sensors["eye"].read(), np.mgrid[:100, :150]
    (focal, _, cx), (_, _, cy), _ = reading.intrinsics
    rays = np.stack([np.ones(rows.shape), (cx - columns) / focal, (cy - rows) / focal], axis=-1).reshape(-1, 3)
    expected = sim.raycast(body.position[0], rotation(body).apply(rays)) / np.linalg.norm(rays, axis=1)
    assert len(np.unique(reading.labels)) >= 2
    assert np.isclose(reading.depth.ravel(), expected, atol=1e-3).mean() > 0.9995


@pytest.mark.parametrize(("kind", "attenuation"), [("II", (0.517, 0.261, 0.261)), ("1C", (0.778, 0.546, 0.594))])
def test_contrast_fades_with_range_by_the_beam_attenuation(kind, attenuation):
    def contrast(distance):
        # The wall stays put and the camera backs off, so that the same spot is seen.
        keys = {"water": {"type": kind}, "position": (3 - distance, 0, -1), "eye": {"fov_deg": 10 / distance}}
        white, black = (picture(props=[wall(3, -1, (shade,) * 3)], **keys).rgb for shade in (1, 0))
        return (linear(white) - linear(black)).mean(axis=(0, 1, 2))

    assert np.log(contrast(0.5) / contrast(2.5)) / 2 == pytest.approx(attenuation, rel=0.03)


def test_daylight_is_attenuated_with_depth_by_kd():
    def tint(z):
        color = middle(picture((0, 0, z), props=[wall(0.2, z)], water={"type": "III"}))
        return np.log(color / color[1])

    assert (tint(-1) - tint(-5)) / 4 == pytest.approx(np.array([0.445, 0.12, 0.135]) - 0.12, abs=0.01)


def test_backscatter_veils_a_black_wall_more_in_turbid_water_and_further_off():
    def haze(kind, distance):
        return middle(picture((0, 0, -1), props=[wall(distance, -1, (0, 0, 0))], water={"type": kind}))[1]

    assert 0 < haze("IB", 2) < haze("III", 2) < haze("3C", 2) < haze("3C", 6)


def test_lamps_switch_one_by_one_and_fall_off_as_the_inverse_square_and_twice_the_path():
    lamps = [{"name": name, "lumens": 150, "position": [0, 0.1, 0]} for name in ("a", "b")]

    def seen(distance, names, color):
        keys = {"sensors": [EYE | {"fov_deg": 10}], "props": [wall(3, color=color, material="plastic")], "daylight": 0}
        _, body = alone(block(lamps=lamps), (3 - distance, 0, -20), **keys)
        body.sensors["eye"].read()
        for name in names:
            body.switch_lamp(name, True)
        return middle(body.sensors["eye"].read())

    def lit(distance, *names):
        # A black wall shows the haze alone.
        return seen(distance, names, (1, 1, 1)) - seen(distance, names, (0, 0, 0))

    assert not lit(1).any()
    assert lit(1.5, "a", "b") == pytest.approx(2 * lit(1.5, "b"), rel=0.05)
    assert lit(1, "a") / lit(2, "a") == pytest.approx(4 * np.exp(2 * np.array([0.517, 0.261, 0.261])), rel=0.08)


def test_lamps_bring_red_back_at_depth_and_draw_power():
    sim, rov = alone("bluerov2-heavy", (0, 0, -18.7), props=[slab(position=(0, 0, -20.5), color=(0.8, 0.8, 0.8))])
    dark = linear(rov.sensors["down"].read().rgb).mean(axis=(0, 1, 2))
    for name in rov.lamps:
        rov.switch_lamp(name, True)
    bright = linear(rov.sensors["down"].read().rgb).mean(axis=(0, 1, 2))
    assert dark[0] / dark[1] < 0.02 and bright[0] / bright[1] > 0.15
    sim.step(40)
    assert rov.telemetry().voltage * rov.telemetry().current == pytest.approx(15 + 2 * 15, rel=1e-3)


def test_sky_surface_and_open_water():
    sim = world()
    above, below = picture((0, 0, 2)), picture((0, 0, -2))
    water = sim.labels.index("water")
    assert (above.labels[0, 0, 32], above.labels[0, -1, 32], below.labels[0, 0, 32], below.labels[0, -1, 32]) == (
        0,
        water,
        water,
        0,
    )
    assert above.depth[0, 0, 32] == below.depth[0, -1, 32] == np.inf
    assert below.depth[0, 0, 32] == pytest.approx(2 * below.intrinsics[0, 0] / 24, rel=1e-4)


def test_the_leak_shows_as_a_moving_plume_that_is_not_solid():
    pipe = {"name": "pipe", "model": "pipeline", "position": [0, 0, -8], "size": [10, 0.01, 0.4], "leak": True}
    leak = core_of(world(props=[pipe])).loaded.prop_prims["pipe"].target
    sim, body = alone(block(), leak + np.array([0, -2, 0.6]), (0, 0, 90), [EYE], props=[pipe])
    first = body.sensors["eye"].read()
    sim.step(400)
    plume = first.labels == sim.labels.index("leak")
    red, green, _ = first.rgb[plume].mean(axis=0)
    assert plume.sum() > 30 and red > green and (first.rgb[..., 0] < first.rgb[..., 1])[~plume].mean() > 0.95
    assert (body.sensors["eye"].read().rgb != first.rgb)[plume].mean() > 0.5
    assert sim.raycast(body.position[0], [0, 1, 0]) == np.inf


def test_too_many_pixels_are_refused():
    with pytest.raises(halocline.InputError, match="width must be between 1 and 8192"):
        picture(eye={"width": 10**6})
    with pytest.raises(halocline.InputError, match="pixels over all environments"):
        picture(eye={"width": 8192, "height": 8192}, num_envs=4)
