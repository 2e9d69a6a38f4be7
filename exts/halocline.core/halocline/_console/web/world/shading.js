// GLSL shaders for solid surfaces and for the shadow pass.

import { SURFACE_COORDS, WATER } from "./optics.js";

export const MAX_CONTOURS = 24;

const INSTANCING = /* glsl */ `
attribute vec4 rowX, rowY, rowZ;
uniform vec3 shadowPatch;
uniform vec2 shadowSpan;

vec3 instanceToWorld(vec3 p) {
  return (modelMatrix * vec4(vec4(p, 1.0) * mat3x4(rowX, rowY, rowZ), 1.0)).xyz;
}

// From -1 to 1 across the shadow map, and down through it.
vec3 toShadowSpace(vec3 p) {
  return vec3((surfaceCoords(p) - shadowPatch.xy) / shadowPatch.z, (shadowSpan.x - p.z) / shadowSpan.y);
}`;

export const SHADOW_PASS = {
  vertexShader: `${SURFACE_COORDS}${INSTANCING}
    void main() { gl_Position = vec4(toShadowSpace(instanceToWorld(position)), 1.0); }`,
  fragmentShader: "void main() { gl_FragColor = vec4(0.0); }",
};

const VARYINGS = /* glsl */ `
varying vec3 vOffset, vNormal, vShadow;
varying vec4 vTint;
varying vec2 vUv;`;

const vertexShader = /* glsl */ `
${SURFACE_COORDS}${INSTANCING}${VARYINGS}
attribute vec4 tint;
attribute vec3 instanceParams;
uniform float bleaching, shadowTexel;
#ifdef ANIMAL
  attribute vec3 sway0, sway1, sway2, sway3;
#endif

void main() {
  vec3 local = position;
  #ifdef ANIMAL
    float angle = 6.2831853 * instanceParams.z;
    local += sway0 * cos(angle) + sway1 * sin(angle) + sway2 * cos(2.0 * angle) + sway3 * sin(2.0 * angle);
  #endif
  vec3 p = instanceToWorld(local);
  mat3 cofactors = mat3(cross(rowY.xyz, rowZ.xyz), cross(rowZ.xyz, rowX.xyz), cross(rowX.xyz, rowY.xyz));
  vNormal = normalize(mat3(modelMatrix) * ((normal + 1e-6) * cofactors));
  vec3 sunward = normalize(vec3(p.z < level ? sunSlopes.xy : sunSlopes.zw, 1.0));
  vShadow = 0.5 + 0.5 * toShadowSpace(p + (vNormal * sign(dot(vNormal, sunward)) * 2.0 + sunward) * shadowTexel);
  float bleached = clamp((1.1 * bleaching - instanceParams.x) * 10.0, 0.0, 1.0);
  vTint = vec4(mix(tint.rgb, tint.a * vec3(1.0, 0.98, 0.92), bleached), instanceParams.y);
  vUv = uv;
  vOffset = p - cameraPosition;
  gl_Position = projectionMatrix * vec4(mat3(viewMatrix) * vOffset, 1.0);
}`;

const fragmentShader = /* glsl */ `
${WATER}${VARYINGS}
uniform highp sampler2DShadow shadows;
uniform sampler2D image, patches, depthColors, gaps;
uniform vec3 grain, depthScale, landLow, landHigh;
uniform vec4 gapArea;
uniform float contours[${MAX_CONTOURS}], shadowStep, hatchPeriod, indoors, cut;

float sunVisibility() {
  float lit = texture(shadows, vShadow);
  #ifdef SOFT_SHADOWS
    for (int i = 0; i < 4; i++) lit += texture(shadows, vShadow + vec3(vec2(i & 1, i >> 1) - 0.5, 0.0) * 1.6 * shadowStep);
    lit /= 5.0;
  #endif
  vec2 offset = abs(2.0 * vShadow.xy - 1.0);
  return mix(lit, 1.0 - indoors, smoothstep(0.8, 1.0, max(offset.x, offset.y)));
}

// Box-project the detail texture, as the cameras do: along the axis that the surface most nearly faces.
void applyDetailTexture(vec3 p, inout vec3 albedo, inout vec3 normal) {
  vec3 size = abs(normal);
  bool horizontal = size.z >= max(size.x, size.y);
  mat2x3 axes = mat2x3(horizontal || size.y > size.x ? vec3(1, 0, 0) : vec3(0, 1, 0), horizontal ? vec3(0, 1, 0) : vec3(0, 0, 1));
  vec2 planar = p * axes, ddx = dFdx(vOffset) * axes, ddy = dFdy(vOffset) * axes;
  vec2 sway = 2.0 * fract(planar * mat2(0.113, 0.271, 0.237, -0.097)) - 1.0;
  vec2 warped = planar + 0.44 * sway * (1.0 - abs(sway));
  vec4 value = textureGrad(image, warped * grain.x, ddx * grain.x, ddy * grain.x) - 0.502;
  #ifdef PATCHES
    value += (textureGrad(patches, planar * grain.y, ddx * grain.y, ddy * grain.y) - 0.502) * grain.z;
  #endif
  value *= 2.55;
  albedo *= vec3(1.0 + value.y, 1.0, 1.0 - value.y) * max(1.0 + value.x, 0.05);
  normal = normalize(normal - axes * value.zw);
}

#if VIEW == 2
  vec3 depthMapColor(float depth, vec3 normal) {
    float fraction = pow(clamp((depth - depthScale.x) / (depthScale.y - depthScale.x), 1e-6, 1.0), depthScale.z);
    vec3 color = texture(depthColors, vec2(fraction, 0.5)).rgb;
    color = depth > 0.0 ? color : mix(landLow, landHigh, min(-depth / 10.0, 1.0));
    float gap = abs(depth), width = fwidth(depth);
    for (int i = 0; i < ${MAX_CONTOURS}; i++) gap = min(gap, abs(depth - contours[i]));
    // A level floor at a contour's own depth has no line on it.
    float line = (1.0 - smoothstep(0.3, 1.1, gap / max(width, 1e-9))) * step(2e-5, width);
    color = mix(color, fraction > 0.6 ? vec3(1.0) : vec3(0.1, 0.15, 0.2), 0.55 * line);
    color = vTint.a < -0.5 ? color : vec3(0.82, 0.82, 0.8);
    float shade = clamp(dot(normalize(normal * vec3(1.5, 1.5, 1.0)), vec3(-0.7071, 0.7071, 1.0)) - 1.0, -1.0, 1.0);
    return color * (1.0 + 0.5 * min(shade, 0.0)) + (1.0 - color) * 0.45 * max(shade, 0.0);
  }
#endif

void main() {
  vec3 p = cameraPosition + vOffset, albedo = vTint.rgb, normal = normalize(vNormal);
  normal *= dot(normal, cross(dFdx(vOffset), dFdy(vOffset))) < 0.0 ? -1.0 : 1.0;
  #if VIEW == 2
    vec3 color = depthMapColor(level - p.z, normal);
  #else
    #if defined(TEXTURE)
      albedo = texture(image, vUv).rgb;
      albedo *= albedo;
    #elif defined(GRAIN)
      applyDetailTexture(p, albedo, normal);
    #endif
    vec4 downwelling = daylightAt(p.z);
    vec3 toward = p.z < level ? refractedSun : sun;
    float direct = max(dot(normal, toward), 0.0) / max(toward.z, 0.01) * sunVisibility();
    #if VIEW == 1
      vec3 color = satelliteColor(albedo * mix(0.55 + 0.45 * normal.z, direct, downwelling.a), level - p.z);
    #else
      vec3 sunlight = downwelling.rgb * beam * downwelling.a;
      vec3 light = (downwelling.rgb - sunlight) * (0.6 + 0.4 * normal.z) + sunlight * direct * causticsAt(p, 0.5);
      vec3 color = toneMap(applyWater(albedo * (light + lampIrradiance(vOffset, normal)), vOffset));
    #endif
  #endif
  #ifdef HATCHING
    float unmeasured = vTint.a < -0.5 ? step(0.5, texture(gaps, (p.xy - gapArea.xy) / gapArea.zw).r) : vTint.a;
    float hatch = step(0.55, fract((gl_FragCoord.x + gl_FragCoord.y) / hatchPeriod));
    color = mix(color, vec3(1.0, 0.25, 0.75), unmeasured * (0.22 + 0.55 * hatch));
  #endif
  #ifdef CUTAWAY
    if (p.z > cut) discard;
  #endif
  gl_FragColor = vec4(color, 1.0);
}`;

export const SOLID = { vertexShader, fragmentShader };
