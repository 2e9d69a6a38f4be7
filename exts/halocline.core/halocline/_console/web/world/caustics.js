// Caustics map. A grid is refracted at the surface and rasterised where it lands, at one depth, with an intensity
// inverse to its cells' area. The cells are finest near the camera.

import * as THREE from "three";
import { WAVES } from "./waves.js";

const CAUSTICS_PASS = {
  vertexShader: /* glsl */ `
    ${WAVES}
    uniform vec4 causticPatch;
    uniform float causticCell;
    varying float vArea;

    void main() {
      vec2 warped = 0.85 * position.xy, margin = 1.0 - abs(warped), offset = warped / margin * causticPatch.z;
      float minMargin = min(margin.x, margin.y), displacement = causticPatch.w * (1.0 - 1.0 / 1.333);
      vec3 slopeHeight, hessian;
      wavesAt(causticPatch.xy + offset, 1.5 * causticCell * causticPatch.z / (minMargin * minMargin), slopeHeight, hessian);
      offset += displacement * slopeHeight.xy;
      hessian *= displacement;
      vArea = (1.0 + hessian.x) * (1.0 + hessian.y) - hessian.z * hessian.z;
      gl_Position = vec4(offset / (abs(offset) + causticPatch.z) / 0.85, 0.0, 1.0);
    }`,
  fragmentShader: /* glsl */ `
    varying float vArea;

    void main() {
      gl_FragColor = vec4(0.125 * inversesqrt(vArea * vArea + 0.012));
    }`,
};

export class Caustics {
  constructor(materials) {
    const additive = { blending: THREE.CustomBlending, blendSrc: THREE.OneFactor, blendDst: THREE.OneFactor };
    const filtering = { generateMipmaps: true, minFilter: THREE.LinearMipmapLinearFilter };
    this.materials = materials;
    this.target = materials.manage(new THREE.WebGLRenderTarget(1, 1, { depthBuffer: false, ...filtering }));
    this.grid = new THREE.Mesh(undefined, materials.create({ ...CAUSTICS_PASS, ...additive, depthTest: false }));
    this.grid.frustumCulled = false;
    materials.set({ caustics: this.target.texture, causticPatch: [0, 0, 1, 1], causticCell: 1 });
  }

  /** Renders the map about a place on the surface, for a camera this high above it and a bed this deep. */
  draw(renderer, camera, { origin, height, depth, cells }) {
    if (cells !== this.cells) {
      this.cells = cells;
      this.grid.geometry.dispose();
      this.grid.geometry = this.materials.manage(new THREE.PlaneGeometry(2, 2, cells, cells));
      this.target.setSize(3 * cells, 3 * cells);
    }
    const patch = [origin.x, origin.y, 6 + 2 * height, THREE.MathUtils.clamp(depth, 1.5, 4.5)];
    this.materials.set({ causticPatch: patch, causticCell: 1.7 / cells });
    renderer.setRenderTarget(this.target);
    renderer.render(this.grid, camera);
  }
}
