// Instanced meshes with levels of detail (LOD). Each level is one draw call.

import * as THREE from "three";
import { computeBounds } from "./shapes.js";
import { simplify } from "./simplify.js";

/** Floats per instance: three transform rows, then its bleaching threshold, whether it is invented, and its phase. */
export const STRIDE = 15;
export const NEVER_BLEACHES = 2;
const COARSEST_CELLS = 2;
const LOD_LEVELS = 7;
/** Base render order. Batches are drawn front to back, and all before whatever a page adds. */
const BASE_ORDER = -1e7;

export class InstanceBatch {
  constructor(shape, material, capacity) {
    const geometry = new THREE.InstancedBufferGeometry();
    for (const [name, values] of Object.entries(shape.attributes)) {
      geometry.setAttribute(name, new THREE.BufferAttribute(values, values.length / Math.max(shape.count, 1) || 3));
    }
    geometry.setIndex(new THREE.BufferAttribute(shape.count < 65535 ? Uint16Array.from(shape.faces) : shape.faces, 1));
    this.instances = new THREE.InstancedInterleavedBuffer(new Float32Array(STRIDE * capacity), STRIDE);
    this.instances.setUsage(THREE.DynamicDrawUsage);
    for (const [number, name] of ["rowX", "rowY", "rowZ", "instanceParams"].entries()) {
      geometry.setAttribute(name, new THREE.InterleavedBufferAttribute(this.instances, number < 3 ? 4 : 3, 4 * number));
    }
    this.faces = shape.faces.length / 3;
    this.count = 0;
    this.mesh = new THREE.Mesh(geometry, material);
    this.mesh.frustumCulled = this.mesh.matrixAutoUpdate = false;
  }

  add(records, first, distance) {
    const to = this.instances.array;
    for (let k = 0, at = STRIDE * this.count; k < STRIDE; k++) to[at + k] = records[first + k];
    this.mesh.renderOrder = this.count++
      ? Math.min(this.mesh.renderOrder, BASE_ORDER + distance)
      : BASE_ORDER + distance;
  }

  upload() {
    this.mesh.geometry.instanceCount = this.count;
    this.instances.clearUpdateRanges();
    this.instances.addUpdateRange(0, STRIDE * this.count);
    this.instances.needsUpdate = true;
  }
}

export class LodMesh {
  /** `options` may set `hasLods` to simplify it with distance, and `foliage`. */
  constructor(shape, material, instances, options) {
    Object.assign(this, { shape, material, instances, ...options });
    this.box = computeBounds(shape);
    this.sphere = this.box.getBoundingSphere(new THREE.Sphere());
    this.size = Math.max(...this.box.getSize(new THREE.Vector3()).toArray());
    this.levels = [];
  }

  /** The coarsest level that preserves detail of this size, in the shape's own units. */
  selectLod(detail) {
    let level = this.hasLods ? 0 : LOD_LEVELS;
    for (let cell = this.size / COARSEST_CELLS; cell > detail && level < LOD_LEVELS; cell /= 2) level++;
    return this.levels[level] ?? this.buildLod(level);
  }

  buildLod(level) {
    const shape =
      level < LOD_LEVELS ? simplify(this.shape, this.size / (COARSEST_CELLS << level), this.foliage) : this.shape;
    const barelyReduced = level < LOD_LEVELS && shape.faces.length > 0.8 * this.shape.faces.length;
    this.levels[level] = barelyReduced ? this.selectLod(0) : new InstanceBatch(shape, this.material, this.instances);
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

  addInstance(batch, records, first, distance) {
    if (!batch.faces) return;
    if (!batch.count) this.batches.push(batch);
    batch.add(records, first, distance);
  }

  end() {
    for (const batch of this.batches) {
      batch.upload();
      this.children.push(batch.mesh);
    }
  }
}
