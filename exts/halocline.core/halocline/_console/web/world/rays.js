// Rays against the solids at their full detail, whichever level is drawn.

import * as THREE from "three";
import { matrixOf } from "./solids.js";

const RUN = 3 * 32;
const SLACK = 1e-6;
const [local, matrix] = [new THREE.Ray(), new THREE.Matrix4()];
const [a, b, c, across, offset] = Array.from({ length: 5 }, () => new THREE.Vector3());

/** One round each run of faces, made when a ray first comes by. */
function boxesOf(piece) {
  if (!piece.boxes) {
    const { faces, columns } = piece.shape;
    piece.boxes = Array.from({ length: Math.ceil(faces.length / RUN) }, () => new THREE.Box3());
    for (let i = 0; i < faces.length; i++) {
      piece.boxes[Math.floor(i / RUN)].expandByPoint(a.fromArray(columns.position, 3 * faces[i]));
    }
    for (const box of piece.boxes) box.expandByScalar(1e-4);
  }
  return piece.boxes;
}

/** Möller and Trumbore's test, with a little slack so that no ray slips between two faces. */
function toFace({ faces, columns }, face) {
  a.fromArray(columns.position, 3 * faces[face]);
  b.fromArray(columns.position, 3 * faces[face + 1]).sub(a);
  c.fromArray(columns.position, 3 * faces[face + 2]).sub(a);
  const volume = across.crossVectors(local.direction, c).dot(b);
  const u = offset.subVectors(local.origin, a).dot(across) / volume;
  const v = offset.cross(b).dot(local.direction) / volume;
  return u >= -SLACK && v >= -SLACK && u + v <= 1 + SLACK ? offset.dot(c) / volume : -1;
}

function toItem(item, ray, limit) {
  matrixOf(item, matrix).invert();
  // The direction keeps its scale, so that distances along it stay those of the world.
  local.origin.copy(ray.origin).applyMatrix4(matrix);
  local.direction.copy(ray.origin).add(ray.direction).applyMatrix4(matrix).sub(local.origin);
  const { shape } = item.piece;
  let nearest = limit;
  for (const [run, box] of boxesOf(item.piece).entries()) {
    if (!local.intersectsBox(box)) continue;
    for (let face = RUN * run; face < Math.min(RUN * (run + 1), shape.faces.length); face += 3) {
      const distance = toFace(shape, face);
      if (distance >= 0 && distance < nearest) nearest = distance;
    }
  }
  return nearest;
}

/** The nearest solid among these cells that `counts`, as its `distance`, `point` and `part`; or null. */
export function castAmong(cells, ray, limit, counts = () => true) {
  let [nearest, part] = [limit, null];
  const isMet = (ball) => ray.origin.distanceTo(ball.center) - ball.radius < nearest && ray.intersectsSphere(ball);
  for (const cell of cells) {
    if (!isMet(cell)) continue;
    for (const item of cell.items) {
      if (!counts(item.piece.part) || !isMet(item)) continue;
      const distance = toItem(item, ray, nearest);
      if (distance < nearest) [nearest, part] = [distance, item.piece.part];
    }
  }
  return part && { distance: nearest, point: ray.at(nearest, new THREE.Vector3()), part };
}
