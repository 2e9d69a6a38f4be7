// A piece is a shape with any number of copies. Each of its levels of detail is one call to draw.

import * as THREE from "three";
import { boxOf } from "./shapes.js";
import { thinned } from "./thinning.js";

/** The numbers of a copy: three rows of its transform; then its fate in a bleaching, if it is invented, and its phase. */
export const COPY = 15;
export const NEVER_BLEACHES = 2;
const COARSEST = 2;
const LEVELS = 7;
/** Nearer things are drawn first, and all before whatever a page adds. */
const FIRST = -1e7;

export class Batch {
  constructor(shape, material, capacity) {
    const geometry = new THREE.InstancedBufferGeometry();
    for (const [name, values] of Object.entries(shape.columns)) {
      geometry.setAttribute(name, new THREE.BufferAttribute(values, values.length / Math.max(shape.count, 1) || 3));
    }
    geometry.setIndex(new THREE.BufferAttribute(shape.count < 65535 ? Uint16Array.from(shape.faces) : shape.faces, 1));
    this.copies = new THREE.InstancedInterleavedBuffer(new Float32Array(COPY * capacity), COPY);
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
    for (let k = 0, at = COPY * this.count; k < COPY; k++) to[at + k] = numbers[first + k];
    this.mesh.renderOrder = this.count++ ? Math.min(this.mesh.renderOrder, FIRST + distance) : FIRST + distance;
  }

  send() {
    this.mesh.geometry.instanceCount = this.count;
    this.copies.clearUpdateRanges();
    this.copies.addUpdateRange(0, COPY * this.count);
    this.copies.needsUpdate = true;
  }
}

export class Piece {
  /** `how` may say that it `thins` with distance, and that it is `bushy`. */
  constructor(shape, material, copies, how) {
    Object.assign(this, { shape, material, copies, ...how });
    this.box = boxOf(shape);
    this.sphere = this.box.getBoundingSphere(new THREE.Sphere());
    this.size = Math.max(...this.box.getSize(new THREE.Vector3()).toArray());
    this.levels = [];
  }

  /** The coarsest that keeps detail of this size, in the shape's own units. */
  batchFor(detail) {
    let level = this.thins ? 0 : LEVELS;
    for (let cell = this.size / COARSEST; cell > detail && level < LEVELS; cell /= 2) level++;
    return this.levels[level] ?? this.build(level);
  }

  build(level) {
    const shape = level < LEVELS ? thinned(this.shape, this.size / (COARSEST << level), this.bushy) : this.shape;
    const worthless = level < LEVELS && shape.faces.length > 0.8 * this.shape.faces.length;
    this.levels[level] = worthless ? this.batchFor(0) : new Batch(shape, this.material, this.copies);
    return this.levels[level];
  }

  dispose() {
    for (const batch of this.levels) batch?.mesh.geometry.dispose();
  }
}

/** Holds only the batches that have something to draw. */
export class Roster extends THREE.Group {
  batches = [];

  begin() {
    for (const batch of this.batches) batch.count = 0;
    this.batches.length = this.children.length = 0;
  }

  enter(batch, numbers, first, distance) {
    if (!batch.faces) return;
    if (!batch.count) this.batches.push(batch);
    batch.add(numbers, first, distance);
  }

  end() {
    for (const batch of this.batches) {
      batch.send();
      this.children.push(batch.mesh);
    }
  }
}
