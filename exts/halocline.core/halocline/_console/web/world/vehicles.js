// The vehicles, and their lamps.

import * as THREE from "three";
import { NEVER_BLEACHES, Piece } from "./pieces.js";
import { shapeFrom } from "./shapes.js";

const UNMOVED = [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, NEVER_BLEACHES, 1, 0];

export class Vehicle {
  constructor(data, packed, materials) {
    this.object = new THREE.Group();
    /** Across its bounds [m]. */
    this.size = packed.size;
    this.lamps = packed.lamps.map((lamp) => ({ ...lamp, lit: false }));
    this.pieces = packed.parts.map(
      (part) => new Piece(shapeFrom(data, part.shape), materials.solid(part), 1, { thins: true }),
    );
    this.body = new THREE.Group();
    this.object.add(this.body);
  }

  show({ position, orientation, lamps }, origin) {
    this.object.position.fromArray(position).sub(origin);
    this.object.quaternion.fromArray(orientation);
    for (const lamp of this.lamps) lamp.lit = lamps[lamp.name];
  }

  choose({ eye, angle, holds }) {
    const center = this.object.position;
    const detail = Math.min(0.3 * angle * eye.distanceTo(center), this.size / 24);
    this.body.clear();
    if (!holds({ center, radius: this.size })) return;
    for (const piece of this.pieces) {
      const batch = piece.batchFor(detail);
      if (!batch.count) {
        batch.add(UNMOVED, 0, 0);
        batch.send();
      }
      batch.mesh.matrixWorldNeedsUpdate = true;
      this.body.add(batch.mesh);
    }
  }

  /** Those that are lit, in the scene's frame. */
  beams() {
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
    for (const piece of this.pieces) piece.dispose();
  }
}
