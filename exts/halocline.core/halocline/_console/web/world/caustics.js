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
      vec2 squeezed = 0.85 * position.xy, room = 1.0 - abs(squeezed), off = squeezed / room * causticPatch.z;
      float least = min(room.x, room.y), lever = causticPatch.w * (1.0 - 1.0 / 1.333);
      vec3 shape, bend;
      wavesAt(causticPatch.xy + off, 1.5 * causticCell * causticPatch.z / (least * least), shape, bend);
      off += lever * shape.xy;
      bend *= lever;
      vArea = (1.0 + bend.x) * (1.0 + bend.y) - bend.z * bend.z;
      gl_Position = vec4(off / (abs(off) + causticPatch.z) / 0.85, 0.0, 1.0);
    }`,
  fragmentShader: /* glsl */ `
    varying float vArea;

    void main() {
      gl_FragColor = vec4(0.125 * inversesqrt(vArea * vArea + 0.012));
    }`,
};

export class Caustics {
  constructor(materials) {
    const adding = { blending: THREE.CustomBlending, blendSrc: THREE.OneFactor, blendDst: THREE.OneFactor };
    const filtering = { generateMipmaps: true, minFilter: THREE.LinearMipmapLinearFilter };
    this.materials = materials;
    this.target = materials.own(new THREE.WebGLRenderTarget(1, 1, { depthBuffer: false, ...filtering }));
    this.lattice = new THREE.Mesh(undefined, materials.make({ ...CAUSTICS_PASS, ...adding, depthTest: false }));
    this.lattice.frustumCulled = false;
    materials.set({ caustics: this.target.texture, causticPatch: [0, 0, 1, 1], causticCell: 1 });
  }

  /** Renders the map about a place on the surface, for a camera this high above it and a bed this deep. */
  draw(renderer, camera, { place, height, depth, cells }) {
    if (cells !== this.cells) {
      this.cells = cells;
      this.lattice.geometry.dispose();
      this.lattice.geometry = this.materials.own(new THREE.PlaneGeometry(2, 2, cells, cells));
      this.target.setSize(3 * cells, 3 * cells);
    }
    const patch = [place.x, place.y, 6 + 2 * height, THREE.MathUtils.clamp(depth, 1.5, 4.5)];
    this.materials.set({ causticPatch: patch, causticCell: 1.7 / cells });
    renderer.setRenderTarget(this.target);
    renderer.render(this.lattice, camera);
  }
}
