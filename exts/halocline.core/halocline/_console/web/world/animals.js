// Instanced fish, turtles and divers. `poses` has eight numbers for each: its position, its quaternion and its phase.

import * as THREE from "three";
import { DrawList, LodMesh, NEVER_BLEACHES, STRIDE } from "./instancing.js";
import { shapeFrom } from "./shapes.js";

export const POSE = 8;
/** LOD bias: animals draw attention, so they get finer detail than the scenery. */
const LOD_BIAS = 0.45;
const [ball, turn, scale, matrix] = [
  new THREE.Sphere(),
  new THREE.Quaternion(),
  new THREE.Vector3(),
  new THREE.Matrix4(),
];

export class Animals {
  constructor(data, materials) {
    this.group = new DrawList();
    this.bands = data.bands.map((band) => {
      const lengths = data.array(band.lengths);
      const lodMesh = new LodMesh(shapeFrom(data, band.shape), materials.animal(), lengths.length, { hasLods: true });
      return { lengths, lodMesh };
    });
    this.lengths = Float32Array.from(this.bands.flatMap((band) => [...band.lengths]));
    this.poses = new Float32Array(POSE * this.lengths.length).fill(Number.NaN);
    this.copy = new Float32Array(STRIDE);
  }

  /** Culls and selects levels of detail, as `Solids.cull` does. */
  cull({ eye, angle, inView }) {
    const { poses, copy } = this;
    let at = -POSE;
    this.group.begin();
    for (const { lengths, lodMesh } of this.bands) {
      for (const length of lengths) {
        at += POSE;
        ball.center.fromArray(poses, at);
        ball.radius = 0.6 * length;
        const distance = eye.distanceTo(ball.center);
        // A hidden animal is at NaN, and fails this test too.
        if (!(length > LOD_BIAS * angle * distance) || !inView(ball)) continue;
        matrix.compose(ball.center, turn.fromArray(poses, at + 3), scale.setScalar(length)).transpose();
        for (let k = 0; k < 12; k++) copy[k] = matrix.elements[k];
        copy[12] = NEVER_BLEACHES;
        copy[13] = 1;
        copy[14] = poses[at + 7];
        this.group.addInstance(
          lodMesh.batchFor(Math.min((LOD_BIAS * angle * distance) / length, 0.13)),
          copy,
          0,
          distance,
        );
      }
    }
    this.group.end();
  }

  dispose() {
    for (const { lodMesh } of this.bands) lodMesh.dispose();
  }
}
