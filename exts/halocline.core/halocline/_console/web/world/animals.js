// Instanced fish, turtles and divers. `poses` has eight numbers for each: its position, its quaternion and its phase.

import * as THREE from "three";
import { DrawList, LodMesh, NEVER_BLEACHES, STRIDE } from "./instancing.js";
import { decodeShape } from "./shapes.js";

export const POSE_STRIDE = 8;
/** LOD bias: animals draw attention, so they get finer detail than the scenery. */
const LOD_BIAS = 0.45;
const [sphere, rotation, scale, matrix] = [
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
      const lodMesh = new LodMesh(decodeShape(data, band.shape), materials.animal(), lengths.length, { hasLods: true });
      return { lengths, lodMesh };
    });
    this.lengths = Float32Array.from(this.bands.flatMap((band) => [...band.lengths]));
    this.poses = new Float32Array(POSE_STRIDE * this.lengths.length).fill(Number.NaN);
    this.instance = new Float32Array(STRIDE);
  }

  /** Culls and selects levels of detail, as `Solids.cull` does. */
  cull({ eye, angle, inView }) {
    const { poses, instance } = this;
    let at = -POSE_STRIDE;
    this.group.begin();
    for (const { lengths, lodMesh } of this.bands) {
      for (const length of lengths) {
        at += POSE_STRIDE;
        sphere.center.fromArray(poses, at);
        sphere.radius = 0.6 * length;
        const distance = eye.distanceTo(sphere.center);
        // A hidden animal is at NaN, and fails this test too.
        if (!(length > LOD_BIAS * angle * distance) || !inView(sphere)) continue;
        matrix.compose(sphere.center, rotation.fromArray(poses, at + 3), scale.setScalar(length)).transpose();
        for (let k = 0; k < 12; k++) instance[k] = matrix.elements[k];
        instance[12] = NEVER_BLEACHES;
        instance[13] = 1;
        instance[14] = poses[at + 7];
        this.group.addInstance(
          lodMesh.selectLod(Math.min((LOD_BIAS * angle * distance) / length, 0.13)),
          instance,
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
