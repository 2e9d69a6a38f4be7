"""The pages' GLSL optics, evaluated in WebGL, against the Warp functions that the cameras use."""

import json

import numpy as np
import pytest
import warp as wp

from halocline._console.bundler import WEB, bundle
from halocline._console.scene.lighting import sky_uniforms, water_uniforms
from halocline._device import get_device
from halocline._imaging import encode_srgb
from halocline._ocean.optics import (
    REFRACTIVE_INDEX,
    Optics,
    daylight_at,
    deep_radiance,
    make_optics,
    rgb,
    transmittance,
    veiling_light,
)
from halocline._ocean.sky import Sky
from halocline._sensors.render.lights import Lamp, particle_light, sky_light
from halocline._spec.environment import WaterSpec

# The uniforms come from the pages' own `Lighting`, set to a gain of 1 and no white balance.
PROBE = """
window.evaluateGlsl = ({ state, lamp, expression, rays }) => {
  const uniforms = { ray: { value: null }, span: { value: null } };
  const set = (values) => Object.entries(values).forEach(([name, value]) => (uniforms[name] = { value }));
  const display = { brightness: 1, airExposure: state.sky.daylight / 1.2, minIlluminance: 0, whiteBalance: 0 };
  const lamps = [{ ...lamp, position: new THREE.Vector3(...lamp.position), metered: true }];
  new Lighting({ set }).update(state, new THREE.Vector3(), false, lamps, display);
  const material = new THREE.ShaderMaterial({
    uniforms,
    defines: { VIEW: 0, LAMPS: true, CLOUDS: true },
    vertexShader: "void main() { gl_Position = vec4(position.xy, 0.0, 1.0); }",
    fragmentShader: `${WATER}${SKY}
      uniform vec3 ray;
      uniform vec2 span;
      void main() { float z = span.x, range = span.y; gl_FragColor = vec4(${expression}, 1.0); }`,
  });
  const quad = new THREE.Mesh(new THREE.PlaneGeometry(2, 2), material);
  const target = new THREE.WebGLRenderTarget(1, 1, { type: THREE.FloatType });
  renderer.setRenderTarget(target);
  return rays.map(([x, y, up, z, range]) => {
    [uniforms.ray.value, uniforms.span.value] = [[x, y, up], [z, range]];
    const pixel = new Float32Array(4);
    renderer.render(quad, new THREE.OrthographicCamera(-1, 1, 1, -1, -1, 1));
    renderer.readRenderTargetPixels(target, 0, 0, 1, 1, pixel);
    return [...pixel.subarray(0, 3)];
  });
};
const renderer = new THREE.WebGLRenderer();
"""
LEVEL = 1.5
LAMP = {"position": [0.2, -0.1, -20.0], "axis": [0.6, 0.0, -0.8], "intensity": 900.0, "sharpness": 3.0}
# In the order of the columns that `evaluate_warp` fills.
GLSL = {
    "daylight": "daylightAt(z).rgb",
    "sun's share": "vec3(daylightAt(z).a)",
    "open water": "inscatter(ray, daylightAt(z).a)",
    "transmittance": "attenuateAndScatter(vec3(1e15), z, ray, range) / 1e15",
    "veiling light": "attenuateAndScatter(vec3(0.0), z, ray, range)",
    "lamp": "lampIrradiance(lampPositions[0].xyz + ray * range, vec3(0.0))",
    "sky": "sky(cloud > 0.0 ? normalize(vec3(ray.xy, 0.0)) : ray, 0.02)",
}


@wp.kernel(enable_backward=False)
def evaluate_warp(
    optics: Optics, lamps: wp.array2d(dtype=Lamp), rays: wp.array2d(dtype=float), out: wp.array2d(dtype=wp.vec3)
):
    i = wp.tid()
    ray, z, distance = wp.vec3(rays[i, 0], rays[i, 1], rays[i, 2]), rays[i, 3], rays[i, 4]
    near = daylight_at(optics, z)
    far = wp.cw_mul(rgb(daylight_at(optics, z + ray[2] * distance)), transmittance(optics, distance))
    out[i, 0] = rgb(near)
    out[i, 1] = wp.vec3(near[3])
    out[i, 2] = deep_radiance(optics, ray, near[3])
    out[i, 3] = transmittance(optics, distance)
    out[i, 4] = veiling_light(optics, near, far, ray, distance)
    out[i, 5] = particle_light(optics, lamps, 0, lamps[0, 0].position + ray * distance)
    # The two draw their clouds from different noise, which neither shows on the horizon.
    out[i, 6] = sky_light(optics, wp.where(optics.cloud > 0.0, wp.normalize(wp.vec3(ray[0], ray[1], 0.0)), ray), 0.02)


def rays_under_water(optics):
    """Rows of a direction, the z at which it starts, and a length that ends under the surface."""
    random = np.random.default_rng(0)
    directions = random.normal(size=(40, 3))
    directions[:3] = np.array([optics.sun, optics.sun, optics.refracted_sun]) + np.array([[0], [0.015], [0]])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    depths = random.uniform(0.5, 6.0, len(directions))
    lengths = np.minimum(random.uniform(0.3, 4.0, len(directions)), depths)
    return np.column_stack([directions, LEVEL - depths, lengths])


@pytest.fixture
def glsl(visit, tmp_path):
    """Evaluates a GLSL expression of `ray`, `z` and `range` for each ray."""
    imports = {"* as THREE": "three", "{ SKY, WATER }": "optics.js", "{ Lighting }": "lighting.js"}
    paths = {names: file if file == "three" else str(WEB / "world" / file) for names, file in imports.items()}
    head = "".join(f"import {names} from {json.dumps(path)};\n" for names, path in paths.items())
    (tmp_path / "main.js").write_text(head + PROBE)
    page = visit("data:text/html,")
    page.add_script_tag(content=bundle(str(tmp_path)).decode())

    def glsl(expression, optics, rays):
        state = {"water": water_uniforms(optics), "sky": sky_uniforms(optics), "level": LEVEL}
        arguments = {"state": state, "lamp": LAMP, "expression": expression, "rays": rays.tolist()}
        return np.array(page.evaluate("(given) => evaluateGlsl(given)", arguments))

    return glsl


@pytest.mark.parametrize(
    ("water", "elevation_deg", "cloud"),
    [({"type": "IB"}, 60.0, 0.0), ({"type": "3C", "turbidity": 0.5}, 6.0, 0.0), ({"type": "II"}, 10.0, 0.6)],
    ids=["clear noon", "turbid dusk", "cloudy dusk"],
)
def test_glsl_and_warp_agree_on_the_water_the_lamps_and_the_sky(glsl, water, elevation_deg, cloud):
    device = get_device("cpu")
    optics = make_optics(WaterSpec(level=LEVEL, **water), Sky(elevation_deg, 130.0, cloud, 20_000.0))
    rays, lamp = rays_under_water(optics), Lamp()
    lamp.position, lamp.axis = wp.vec3(*LAMP["position"]), wp.vec3(*LAMP["axis"])
    lamp.intensity, lamp.sharpness = LAMP["intensity"], LAMP["sharpness"]
    lamps = wp.array([lamp], dtype=Lamp, device=device).reshape((1, 1))
    out = wp.zeros((len(rays), len(GLSL)), dtype=wp.vec3, device=device)
    wp.launch(evaluate_warp, len(rays), [optics, lamps, wp.array(rays, dtype=float, device=device), out], device=device)
    for column, (name, expression) in enumerate(GLSL.items()):
        expected = out.numpy()[:, column]
        assert expected.max() > 0, name
        np.testing.assert_allclose(glsl(expression, optics, rays), expected, rtol=1e-3, atol=1e-7, err_msg=name)


def test_glsl_and_python_agree_on_srgb_and_the_refractive_index(glsl):
    optics, rays = make_optics(WaterSpec(), Sky(60.0, 0.0, 0.0, 1000.0)), np.zeros((20, 5))
    # Up to the tone curve's shoulder, which the cameras do not have.
    rays[:, :3] = np.geomspace(1e-4, 0.7, 60).reshape(20, 3)
    np.testing.assert_allclose(glsl("toneMap(ray)", optics, rays), encode_srgb(rays[:, :3]), rtol=1e-3)
    assert glsl("vec3(IOR)", optics, rays[:1]) == pytest.approx(REFRACTIVE_INDEX)
