// Fish, turtles and divers. `poses` has eight numbers for each: its position, its quaternion and its phase.

import * as THREE from "three";
import { COPY, NEVER_BLEACHES, Piece, Roster } from "./pieces.js";
import { shapeFrom } from "./shapes.js";

export const POSE = 8;
/** The eye follows an animal, so it gets finer detail than the scenery. */
const CARE = 0.45;
const [ball, turn, scale, matrix] = [
  new THREE.Sphere(),
  new THREE.Quaternion(),
  new THREE.Vector3(),
  new THREE.Matrix4(),
];

export class Animals {
  constructor(data, materials) {
    this.group = new Roster();
    this.bands = data.bands.map((band) => {
      const lengths = data.array(band.lengths);
      const piece = new Piece(shapeFrom(data, band.shape), materials.animal(), lengths.length, { thins: true });
      return { lengths, piece };
    });
    this.lengths = Float32Array.from(this.bands.flatMap((band) => [...band.lengths]));
    this.poses = new Float32Array(POSE * this.lengths.length).fill(Number.NaN);
    this.copy = new Float32Array(COPY);
  }

  /** As `Solids.choose`. */
  choose({ eye, angle, holds }) {
    const { poses, copy } = this;
    let at = -POSE;
    this.group.begin();
    for (const { lengths, piece } of this.bands) {
      for (const length of lengths) {
        at += POSE;
        ball.center.fromArray(poses, at);
        ball.radius = 0.6 * length;
        const distance = eye.distanceTo(ball.center);
        // One that is nowhere is at NaN, and fails this too.
        if (!(length > CARE * angle * distance) || !holds(ball)) continue;
        matrix.compose(ball.center, turn.fromArray(poses, at + 3), scale.setScalar(length)).transpose();
        for (let k = 0; k < 12; k++) copy[k] = matrix.elements[k];
        copy[12] = NEVER_BLEACHES;
        copy[13] = 1;
        copy[14] = poses[at + 7];
        this.group.enter(piece.batchFor(Math.min((CARE * angle * distance) / length, 0.13)), copy, 0, distance);
      }
    }
    this.group.end();
  }

  dispose() {
    for (const { piece } of this.bands) piece.dispose();
  }
}
