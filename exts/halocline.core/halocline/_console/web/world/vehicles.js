// The vehicles, and their lamps.

import * as THREE from "three";
import { LodMesh, NEVER_BLEACHES } from "./instancing.js";
import { decodeShape } from "./shapes.js";

const IDENTITY_INSTANCE = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, NEVER_BLEACHES, 1, 0];

export class Vehicle {
  constructor(data, packed, materials) {
    this.object = new THREE.Group();
    /** The size across its bounds [m]. */
    this.size = packed.size;
    this.lamps = packed.lamps.map((lamp) => ({ ...lamp, lit: false }));
    this.lodMeshes = packed.parts.map(
      (part) => new LodMesh(decodeShape(data, part.shape), materials.solid(part), 1, { hasLods: true }),
    );
    this.body = new THREE.Group();
    this.object.add(this.body);
  }

  update({ position, orientation, lamps }, origin) {
    this.object.position.fromArray(position).sub(origin);
    this.object.quaternion.fromArray(orientation);
    for (const lamp of this.lamps) lamp.lit = lamps[lamp.name];
  }

  cull({ eye, angle, inView }) {
    const center = this.object.position;
    const detail = Math.min(0.3 * angle * eye.distanceTo(center), this.size / 24);
    this.body.clear();
    if (!inView({ center, radius: this.size })) return;
    for (const lodMesh of this.lodMeshes) {
      const batch = lodMesh.selectLod(detail);
      if (!batch.count) {
        batch.add(IDENTITY_INSTANCE, 0, 0);
        batch.upload();
      }
      batch.mesh.matrixWorldNeedsUpdate = true;
      this.body.add(batch.mesh);
    }
  }

  /** The lamps that are lit, in the scene's frame. */
  litLamps() {
    const { position, quaternion } = this.object;
    return this.lamps
      .filter((lamp) => lamp.lit)
      .map((lamp) => ({
        ...lamp,
        position: new THREE.Vector3(...lamp.position).applyQuaternion(quaternion).add(position),
        axis: new THREE.Vector3(...lamp.axis).applyQuaternion(quaternion),
      }));
  }

  dispose() {
    for (const lodMesh of this.lodMeshes) lodMesh.dispose();
  }
}
