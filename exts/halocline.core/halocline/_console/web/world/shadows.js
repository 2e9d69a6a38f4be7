// The sun's shadow map of static geometry. It is redrawn only once the camera has moved some way, or the light changes.

import * as THREE from "three";
import { SHADOW_PASS } from "./shading.js";

export class Shadows {
  constructor(materials, solids, [low, high]) {
    const depthTexture = new THREE.DepthTexture(1, 1, THREE.UnsignedIntType);
    depthTexture.compareFunction = THREE.LessEqualCompare;
    depthTexture.minFilter = depthTexture.magFilter = THREE.LinearFilter;
    Object.assign(this, { materials, solids, center: new THREE.Vector2() });
    this.target = materials.manage(new THREE.WebGLRenderTarget(1, 1, { depthTexture, format: THREE.RedFormat }));
    this.scene = new THREE.Scene();
    this.scene.overrideMaterial = materials.create({ ...SHADOW_PASS, colorWrite: false });
    materials.set({ shadows: depthTexture, shadowSpan: [(low[2] + high[2]) / 2, (high[2] - low[2]) / 2 + 5] });
  }

  /** Renders the map for `extent` metres about a place on the surface. `view` is as `Solids.cull` takes it. */
  draw(renderer, camera, light, { origin, extent, texels, view }) {
    const key = [
      extent,
      texels,
      view.withScatter,
      ...[...light.sunSlopes, light.level].map((each) => Math.round(40 * each)),
    ].join();
    if (key === this.key && origin.distanceTo(this.center) < 0.25 * extent) return;
    const texel = (2 * extent) / texels;
    this.key = key;
    // Snapped to whole texels, so that shadow edges do not shimmer.
    this.center.copy(origin).divideScalar(texel).round().multiplyScalar(texel);
    this.materials.set({ shadowPatch: [...this.center, extent], shadowTexel: texel, shadowStep: 1 / texels });
    const [projected, stretch] = [new THREE.Vector2(), 1 + Math.hypot(light.sunSlopes[2], light.sunSlopes[3])];
    const inView = ({ center, radius }) => {
      light.surfaceCoords(center, projected).sub(this.center);
      return Math.max(Math.abs(projected.x), Math.abs(projected.y)) < extent + radius * stretch;
    };
    this.solids.cull({ ...view, minDetail: 2 * texel, inView });
    this.scene.children = [this.solids.group];
    this.target.setSize(texels, texels);
    renderer.setRenderTarget(this.target);
    renderer.render(this.scene, camera);
  }

  invalidate() {
    this.key = null;
  }
}
