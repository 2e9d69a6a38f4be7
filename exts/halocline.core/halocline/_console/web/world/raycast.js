// Ray casting against the solids at their full detail, whichever level is drawn.

import * as THREE from "three";
import { matrixOf } from "./solids.js";

const RUN = 3 * 32;
const EPSILON = 1e-6;
const [local, matrix] = [new THREE.Ray(), new THREE.Matrix4()];
const [a, b, c, across, offset] = Array.from({ length: 5 }, () => new THREE.Vector3());

/** A bounding box for each run of faces, built lazily on the first ray. */
function boxesOf(lodMesh) {
  if (!lodMesh.boxes) {
    const { faces, columns } = lodMesh.shape;
    lodMesh.boxes = Array.from({ length: Math.ceil(faces.length / RUN) }, () => new THREE.Box3());
    for (let i = 0; i < faces.length; i++) {
      lodMesh.boxes[Math.floor(i / RUN)].expandByPoint(a.fromArray(columns.position, 3 * faces[i]));
    }
    for (const box of lodMesh.boxes) box.expandByScalar(1e-4);
  }
  return lodMesh.boxes;
}

/** Möller-Trumbore ray-triangle intersection, with a tolerance so that no ray slips between two faces. */
function intersectTriangle({ faces, columns }, face) {
  a.fromArray(columns.position, 3 * faces[face]);
  b.fromArray(columns.position, 3 * faces[face + 1]).sub(a);
  c.fromArray(columns.position, 3 * faces[face + 2]).sub(a);
  const volume = across.crossVectors(local.direction, c).dot(b);
  const u = offset.subVectors(local.origin, a).dot(across) / volume;
  const v = offset.cross(b).dot(local.direction) / volume;
  return u >= -EPSILON && v >= -EPSILON && u + v <= 1 + EPSILON ? offset.dot(c) / volume : -1;
}

function intersectInstance(item, ray, limit) {
  matrixOf(item, matrix).invert();
  // The direction keeps its scale, so that distances along it stay those of the world.
  local.origin.copy(ray.origin).applyMatrix4(matrix);
  local.direction.copy(ray.origin).add(ray.direction).applyMatrix4(matrix).sub(local.origin);
  const { shape } = item.lodMesh;
  let nearest = limit;
  for (const [run, box] of boxesOf(item.lodMesh).entries()) {
    if (!local.intersectsBox(box)) continue;
    for (let face = RUN * run; face < Math.min(RUN * (run + 1), shape.faces.length); face += 3) {
      const distance = intersectTriangle(shape, face);
      if (distance >= 0 && distance < nearest) nearest = distance;
    }
  }
  return nearest;
}

/** The nearest hit in these cells on a part that passes `filter`, as `distance`, `point` and `part`; or null. */
export function raycast(cells, ray, limit, filter = () => true) {
  let [nearest, part] = [limit, null];
  const hitsSphere = (ball) => ray.origin.distanceTo(ball.center) - ball.radius < nearest && ray.intersectsSphere(ball);
  for (const cell of cells) {
    if (!hitsSphere(cell)) continue;
    for (const item of cell.items) {
      if (!filter(item.lodMesh.part) || !hitsSphere(item)) continue;
      const distance = intersectInstance(item, ray, nearest);
      if (distance < nearest) [nearest, part] = [distance, item.lodMesh.part];
    }
  }
  return part && { distance: nearest, point: ray.at(nearest, new THREE.Vector3()), part };
}
