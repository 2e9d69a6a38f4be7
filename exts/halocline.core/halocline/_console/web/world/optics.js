// Shared GLSL for underwater optics: _ocean/optics.py and the cameras' sky and lamps. Light is linear, with the
// exposure already in it. VIEW is 0 for the natural view, 1 for a satellite's and 2 for colours of depth.

export const MAX_LAMPS = 8;

/** Where the sun's ray to a point crosses the still surface. The shadow and caustics maps are both indexed by it. */
export const SURFACE_COORDS = /* glsl */ `
uniform float level;
uniform vec4 sunSlopes;

vec2 surfaceCoords(vec3 p) {
  return p.xy + (level - p.z) * (p.z < level ? sunSlopes.xy : sunSlopes.zw);
}`;

export const WATER = /* glsl */ `
${SURFACE_COORDS}
const float IOR = 1.333, MAX_PATH = 2000.0;
uniform vec3 attenuation, backscatter, beam, sun, refractedSun;
uniform vec4 dimming, surfaceLight;
uniform float underwater, fogEnd;
uniform int lampCount;
uniform vec4 lampPositions[${MAX_LAMPS}], lampAxes[${MAX_LAMPS}];
uniform sampler2D caustics;
uniform vec4 causticPatch;

vec4 daylightAt(float z) {
  return exp(-dimming * max(level - z, 0.0)) * surfaceLight;
}

vec3 inscatter(vec3 direction, float sunshine) {
  vec3 offset = direction - refractedSun;
  float halo = 1.0 / (1.0 + 9.0 * dot(offset, offset)), rise = direction.z;
  return backscatter * (1.7 + rise * (2.6 + 1.2 * rise) + 30.0 * sunshine * halo * sqrt(halo));
}

// Beer-Lambert attenuation of a radiance, plus in-scattering, over a stretch of water that starts at z.
vec3 attenuateAndScatter(vec3 radiance, float z, vec3 direction, float range) {
  vec4 near = daylightAt(z);
  vec3 rate = attenuation - direction.z * dimming.rgb;
  rate = mix(rate, vec3(1e-4), lessThan(abs(rate), vec3(1e-4)));
  vec3 path = (1.0 - exp(min(-rate * range, 60.0))) / rate;
  return radiance * exp(-attenuation * range) + inscatter(direction, near.a) * attenuation * near.rgb * path;
}

float distanceToSurface(vec3 direction) {
  return min(max(level - cameraPosition.z, 0.02) / max(direction.z, 1e-7), MAX_PATH);
}

// The caustics' intensity at a point, relative to the mean at that depth.
float causticsAt(vec3 p, float blur) {
  #ifdef CAUSTICS
    vec2 offset = surfaceCoords(p) - causticPatch.xy;
    vec2 warped = offset / (abs(offset) + causticPatch.z) / 0.85;
    float intensity = 8.0 * textureLod(caustics, 0.5 + 0.5 * warped, blur).r;
    float weight = (level - p.z) / causticPatch.w;
    weight = clamp(min(1.6 * weight, 1.5 / weight), 0.0, 1.0) * (1.0 - smoothstep(0.8, 1.0, max(abs(warped.x), abs(warped.y))));
    return mix(1.0, intensity, weight);
  #else
    return 1.0;
  #endif
}

// Ray-marched light shafts, as a signed difference from the mean beam, which the veiling light already includes.
vec3 lightShafts(vec3 direction, float range) {
  vec3 light = vec3(0.0);
  #if defined(CAUSTICS) && defined(SHAFTS)
    float stepSize = min(range, 12.0) / 8.0;
    float dither = fract(52.98292 * fract(dot(gl_FragCoord.xy, vec2(0.06711056, 0.00583715))));
    float excess = 0.0;
    for (int i = 0; i < 8; i++) excess += causticsAt(cameraPosition + direction * stepSize * (float(i) + dither), 2.0) - 1.0;
    vec4 near = daylightAt(cameraPosition.z);
    light = inscatter(direction, near.a) * attenuation * near.rgb * exp(-attenuation * 3.0 * stepSize) * near.a * excess * stepSize;
  #endif
  return light * underwater;
}

// A point's light as it reaches the eye, on either side of the surface.
vec3 applyWater(vec3 radiance, vec3 offset) {
  float range = length(offset), depth = max(level - cameraPosition.z - offset.z, 0.0);
  vec3 direction = offset / range;
  vec3 refracted = vec3(direction.xy / IOR, -sqrt(1.0 - dot(direction.xy, direction.xy) / (IOR * IOR)));
  // Nothing is drawn past the draw distance, so the fog thickens before it.
  float fogRange = range / max(1.0 - smoothstep(0.7 * fogEnd, fogEnd, range), 1e-3);
  bool under = underwater > 0.5;
  float pathLength = under ? min(fogRange, distanceToSurface(direction)) : depth / -refracted.z;
  vec3 light = attenuateAndScatter(radiance, under ? cameraPosition.z : level, under ? direction : refracted, pathLength);
  return under ? light + lightShafts(direction, pathLength) : light * mix(1.0, 1.0 / (IOR * IOR), min(20.0 * depth, 1.0));
}

// Irradiance from the lamps. With a zero normal, it is that on a particle.
vec3 lampIrradiance(vec3 offset, vec3 normal) {
  vec3 light = vec3(0.0);
  #ifdef LAMPS
    float immersed = step(cameraPosition.z + offset.z, level), ambient = 0.5 - 0.5 * dot(normal, normal);
    for (int i = 0; i < lampCount; i++) {
      vec3 toward = lampPositions[i].xyz - offset;
      float range = max(length(toward), 0.02);
      toward /= range;
      float strength = lampPositions[i].w * pow(max(-dot(toward, lampAxes[i].xyz), 1e-6), lampAxes[i].w) / (range * range);
      light += exp(-attenuation * range * immersed) * strength * (max(dot(normal, toward), 0.0) + ambient);
    }
  #endif
  return light;
}

// Tone mapping: linear up to a tanh shoulder, then encoded as sRGB.
vec3 toneMap(vec3 light, float shoulder) {
  vec3 over = min(max(light - shoulder, 0.0) / (1.0 - shoulder), 8.0);
  light = clamp(light, 0.0, shoulder) + (1.0 - shoulder) * tanh(over);
  return mix(1.055 * pow(light, vec3(1.0 / 2.4)) - 0.055, 12.92 * light, lessThan(light, vec3(0.0031308)));
}

vec3 toneMap(vec3 light) {
  return toneMap(light, 0.7);
}

#if VIEW == 1
  uniform vec3 skyGlint;
  uniform vec4 satellite;

  // As _maps/layers.py, for a light that is a fraction of the horizontal daylight.
  vec3 satelliteColor(vec3 light, float depth) {
    vec3 transmittance = exp(-2.0 * dimming.rgb * max(depth, 0.0));
    vec3 submerged = satellite.x * mix(satellite.y * backscatter, light, transmittance) + skyGlint;
    return toneMap(satellite.z * mix(light, submerged, clamp(depth / 0.04, 0.0, 1.0)), satellite.w);
  }
#endif`;

export const SKY = /* glsl */ `
uniform float dusk, cloud, daylight;

float noise(vec2 p) {
  vec2 cell = floor(p), f = p - cell, w = f * f * (3.0 - 2.0 * f);
  vec4 corners = fract((cell.x + vec4(0.0, 1.0, 0.0, 1.0)) * 0.3183 + (cell.y + vec4(0.0, 0.0, 1.0, 1.0)) * 0.7549);
  corners = 2.0 * fract(corners * (corners + 3.7) * 91.3) - 1.0;
  return mix(mix(corners.x, corners.y, w.x), mix(corners.z, corners.w, w.x), w.y);
}

vec3 sky(vec3 direction, float spread) {
  float rise = clamp(direction.z, 0.0, 1.0), low = (1.0 - rise) * (1.0 - rise);
  float offSun = dot(direction - sun, direction - sun), sunshine = surfaceLight.a;
  vec3 evening = mix(vec3(0.2, 0.3, 0.62), vec3(0.62, 0.5, 0.56), low);
  evening += vec3(1.5, 0.62, 0.08) * low * low * low * (0.25 + 2.4 / (1.0 + 2.5 * offSun));
  vec3 light = mix(mix(vec3(0.13, 0.27, 0.62), vec3(0.62, 0.71, 0.8), low * low), evening, dusk);
  light += vec3(1.0, 0.95, 0.85) * beam * (sunshine * 1.2 / (1.0 + 60.0 * offSun));
  vec3 duskCloud = vec3(0.46, 0.42, 0.52) + vec3(1.5, 0.62, 0.2) * ((1.0 - cloud) / (1.0 + 1.5 * offSun));
  float fbm = 0.0, cover = cloud;
  #ifdef CLOUDS
    vec2 overhead = direction.xy * (1.6 / (rise + 0.15));
    fbm = noise(overhead) + 0.45 * noise(overhead * 2.7) + 0.2 * noise(overhead * 7.1);
    cover = mix(cloud, clamp(1.6 * fbm + 4.0 * cloud - 1.5, 0.0, 1.0), min(rise * 8.0, 1.0) / (1.0 + 8.0 * spread));
  #endif
  light = mix(light, mix(vec3(0.8, 0.81, 0.83), duskCloud, dusk) * (1.0 - 0.15 * fbm * rise), cover * step(1e-6, cloud));
  float size = 0.0047 * 0.0047 + spread * spread;
  return daylight * (light + beam * (sunshine / (max(sun.z, 0.01) * size) * exp(-min(offSun / size, 60.0))));
}`;
