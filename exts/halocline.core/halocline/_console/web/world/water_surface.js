// The water surface, from above and from below, and the background: the sky or open water.

import * as THREE from "three";
import { SKY, WATER } from "./optics.js";
import { WAVES } from "./waves.js";

/** The surface mesh is rings about the camera, whose radii grow by this factor. */
const RING_GROWTH = 1.14;
const [RINGS, SPOKES] = [96, 48];

const SURFACE = {
  vertexShader: /* glsl */ `
    ${WAVES}
    uniform float level;
    varying vec3 vOffset;

    void main() {
      vec2 offset = position.xy * (0.1 + 0.1 * abs(cameraPosition.z - level));
      vec3 slopeHeight, hessian;
      wavesAt(cameraPosition.xy + offset, 0.2 * length(offset), slopeHeight, hessian);
      vOffset = vec3(offset, level + slopeHeight.z - cameraPosition.z);
      gl_Position = projectionMatrix * vec4(mat3(viewMatrix) * vOffset, 1.0);
    }`,
  fragmentShader: /* glsl */ `
    ${WATER}${SKY}${WAVES}
    uniform float pixelAngle, bedDepth, indoors;
    varying vec3 vOffset;

    // Fresnel's equations, for unpolarised light.
    float fresnel(float incidence, float ratio) {
      float cosRefracted = sqrt(max(1.0 - ratio * ratio * (1.0 - incidence * incidence), 0.0));
      float rs = (ratio * incidence - cosRefracted) / (ratio * incidence + cosRefracted);
      float rp = (incidence - ratio * cosRefracted) / (incidence + ratio * cosRefracted);
      return 0.5 * (rs * rs + rp * rp);
    }

    void main() {
      float range = length(vOffset);
      vec3 direction = vOffset / range, slopeHeight, hessian;
      // Far off, a pixel spans many waves. Their slopes even out, and blur what is mirrored instead.
      float blur = 1.5 * range * pixelAngle / sqrt(max(abs(direction.z), 0.002));
      wavesAt(cameraPosition.xy + vOffset.xy, blur, slopeHeight, hessian);
      float unresolved = 0.4 * blur * waveMoments.y, roughness = waveMoments.x * unresolved / (unresolved + waveMoments.x + 1e-9);
      vec3 normal = normalize(vec3(-slopeHeight.xy, 1.0)) * (1.0 - 2.0 * underwater);
      float incidence = max(-dot(direction, normal), 1e-3);
      vec3 reflected = direction + 2.0 * incidence * normal;
      // Of waves too small to see, those that face the eye show most.
      reflected.z = (abs(reflected.z) + 1e-3 + roughness) * (1.0 - 2.0 * underwater);
      reflected = normalize(reflected);
      #ifdef BELOW
        float reflectance = fresnel(incidence, IOR);
        // A level bed stands for all that would be mirrored.
        vec3 bed = 0.3 * daylightAt(level - bedDepth).rgb;
        vec3 radiance = attenuateAndScatter(bed, level, reflected, min(bedDepth / -reflected.z, MAX_PATH)) * mix(reflectance, 1.0, indoors);
        vec3 refracted = refract(direction, normal, IOR);
        radiance += sky(refracted, 4.0 * pixelAngle + 0.3 * roughness) * (1.0 - reflectance) * IOR * IOR * (1.0 - indoors);
        float alpha = mix(1.0, reflectance, indoors);
        gl_FragColor = vec4(toneMap(applyWater(radiance, vOffset)), 1.0) * alpha;
      #else
        float reflectance = fresnel(min(incidence + roughness * (1.0 - incidence), 1.0), 1.0 / IOR);
        vec3 glint = mix(sky(reflected, pixelAngle + 2.0 * roughness), vec3(0.12 * daylight), indoors) * reflectance;
        // The canvas blends sRGB and not light. This is exact over open water, and close over the rest.
        vec3 deep = 0.2 * backscatter * surfaceLight.rgb;
        float transmitted = (1.0 - reflectance) / (1.0 + 2.0 * glint.g);
        gl_FragColor = vec4(toneMap(glint + (1.0 - reflectance) * deep) - transmitted * toneMap(deep), 1.0 - transmitted);
      #endif
    }`,
};

const BACKDROP = {
  vertexShader: /* glsl */ `
    varying vec3 vDirection;

    void main() {
      vec2 slopes = (position.xy + projectionMatrix[2].xy) / vec2(projectionMatrix[0].x, projectionMatrix[1].y);
      vDirection = vec3(slopes, -1.0) * mat3(viewMatrix);
      gl_Position = vec4(position.xy, 1.0, 1.0);
    }`,
  fragmentShader: /* glsl */ `
    ${WATER}${SKY}
    uniform float pixelAngle;
    varying vec3 vDirection;

    void main() {
      vec3 direction = normalize(vDirection);
      #if VIEW == 2
        vec3 color = mix(vec3(0.045, 0.1, 0.15), vec3(0.1, 0.2, 0.27), exp(-6.0 * abs(direction.z)));
      #elif VIEW == 1
        vec3 color = satelliteColor(vec3(0.0), MAX_PATH);
      #elif defined(BELOW)
        vec3 color = toneMap(applyWater(vec3(0.0), direction * MAX_PATH));
      #else
        vec3 depths = applyWater(vec3(0.0), direction * (cameraPosition.z - level + MAX_PATH) / max(-direction.z, 1e-3));
        vec3 horizon = sky(direction, pixelAngle);
        vec3 color = toneMap(direction.z < 0.0 ? mix(depths, horizon, exp(60.0 * direction.z)) : horizon);
      #endif
      gl_FragColor = vec4(color, 1.0);
    }`,
};

function radialGrid() {
  const geometry = new THREE.RingGeometry(1, RINGS + 1, SPOKES, RINGS);
  const [points, point] = [geometry.attributes.position, new THREE.Vector3()];
  for (let i = 0; i < points.count; i++) {
    const ring = Math.round(point.fromBufferAttribute(points, i).length()) - 1;
    points.setXY(i, ...point.setLength(ring && RING_GROWTH ** ring));
  }
  return geometry;
}

export class WaterSurface {
  constructor(materials) {
    const [surface, screen] = [materials.manage(radialGrid()), materials.manage(new THREE.PlaneGeometry(2, 2))];
    const mesh = (geometry, renderOrder, options, BELOW) =>
      Object.assign(new THREE.Mesh(geometry, materials.create(options, { BELOW })), {
        renderOrder,
        frustumCulled: false,
      });
    const blended = { blending: THREE.CustomBlending, blendSrc: THREE.OneFactor, depthWrite: false };
    this.sides = [false, true].map((below) => ({
      backdrop: mesh(screen, -3, { ...BACKDROP, depthWrite: false }, below),
      surface: mesh(surface, -2, { ...SURFACE, ...blended, transparent: !below }, below),
    }));
    this.group = new THREE.Group().add(...this.sides.flatMap(Object.values));
  }

  update(underwater, withSurface) {
    for (const [below, { backdrop, surface }] of this.sides.entries()) {
      backdrop.visible = Boolean(below) === underwater;
      surface.visible = backdrop.visible && withSurface;
    }
  }
}
