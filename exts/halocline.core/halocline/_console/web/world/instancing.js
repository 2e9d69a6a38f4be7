// Instanced meshes with levels of detail (LOD). Each level is one draw call.

import * as THREE from "three";
import { boxOf } from "./shapes.js";
import { simplify } from "./simplify.js";

/** Floats per instance: three transform rows, then its bleaching threshold, whether it is invented, and its phase. */
export const STRIDE = 15;
export const NEVER_BLEACHES = 2;
const COARSEST = 2;
const LEVELS = 7;
/** Base render order. Batches are drawn front to back, and all before whatever a page adds. */
const FIRST = -1e7;

export class InstanceBatch {
  constructor(shape, material, capacity) {
    const geometry = new THREE.InstancedBufferGeometry();
    for (const [name, values] of Object.entries(shape.columns)) {
      geometry.setAttribute(name, new THREE.BufferAttribute(values, values.length / Math.max(shape.count, 1) || 3));
    }
    geometry.setIndex(new THREE.BufferAttribute(shape.count < 65535 ? Uint16Array.from(shape.faces) : shape.faces, 1));
    this.copies = new THREE.InstancedInterleavedBuffer(new Float32Array(STRIDE * capacity), STRIDE);
    this.copies.setUsage(THREE.DynamicDrawUsage);
    for (const [number, name] of ["rowX", "rowY", "rowZ", "traits"].entries()) {
      geometry.setAttribute(name, new THREE.InterleavedBufferAttribute(this.copies, number < 3 ? 4 : 3, 4 * number));
    }
    this.faces = shape.faces.length / 3;
    this.count = 0;
    this.mesh = new THREE.Mesh(geometry, material);
    this.mesh.frustumCulled = this.mesh.matrixAutoUpdate = false;
  }

  add(numbers, first, distance) {
    const to = this.copies.array;
    for (let k = 0, at = STRIDE * this.count; k < STRIDE; k++) to[at + k] = numbers[first + k];
    this.mesh.renderOrder = this.count++ ? Math.min(this.mesh.renderOrder, FIRST + distance) : FIRST + distance;
  }

  upload() {
    this.mesh.geometry.instanceCount = this.count;
    this.copies.clearUpdateRanges();
    this.copies.addUpdateRange(0, STRIDE * this.count);
    this.copies.needsUpdate = true;
  }
}

export class LodMesh {
  /** `options` may set `hasLods` to simplify it with distance, and `bushy`. */
  constructor(shape, material, copies, options) {
    Object.assign(this, { shape, material, copies, ...options });
    this.box = boxOf(shape);
    this.sphere = this.box.getBoundingSphere(new THREE.Sphere());
    this.size = Math.max(...this.box.getSize(new THREE.Vector3()).toArray());
    this.levels = [];
  }

  /** The coarsest level that preserves detail of this size, in the shape's own units. */
  batchFor(detail) {
    let level = this.hasLods ? 0 : LEVELS;
    for (let cell = this.size / COARSEST; cell > detail && level < LEVELS; cell /= 2) level++;
    return this.levels[level] ?? this.build(level);
  }

  build(level) {
    const shape = level < LEVELS ? simplify(this.shape, this.size / (COARSEST << level), this.bushy) : this.shape;
    const worthless = level < LEVELS && shape.faces.length > 0.8 * this.shape.faces.length;
    this.levels[level] = worthless ? this.batchFor(0) : new InstanceBatch(shape, this.material, this.copies);
    return this.levels[level];
  }

  dispose() {
    for (const batch of this.levels) batch?.mesh.geometry.dispose();
  }
}

/** The draw list, which holds only the batches that have instances to draw. */
export class DrawList extends THREE.Group {
  batches = [];

  begin() {
    for (const batch of this.batches) batch.count = 0;
    this.batches.length = this.children.length = 0;
  }

  addInstance(batch, numbers, first, distance) {
    if (!batch.faces) return;
    if (!batch.count) this.batches.push(batch);
    batch.add(numbers, first, distance);
  }

  end() {
    for (const batch of this.batches) {
      batch.upload();
      this.children.push(batch.mesh);
    }
  }
}
