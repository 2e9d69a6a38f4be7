// Ray casting against the solids at their full detail, whichever level is drawn.

import * as THREE from "three";
import { instanceMatrix } from "./solids.js";

const LEAF_SIZE = 3 * 32;
const EPSILON = 1e-6;
const [localRay, matrix] = [new THREE.Ray(), new THREE.Matrix4()];
const [a, b, c, pVector, offset] = Array.from({ length: 5 }, () => new THREE.Vector3());

/** A bounding box for each run of faces, built lazily on the first ray. */
function leafBounds(lodMesh) {
  if (!lodMesh.boxes) {
    const { faces, attributes } = lodMesh.shape;
    lodMesh.boxes = Array.from({ length: Math.ceil(faces.length / LEAF_SIZE) }, () => new THREE.Box3());
    for (let i = 0; i < faces.length; i++) {
      lodMesh.boxes[Math.floor(i / LEAF_SIZE)].expandByPoint(a.fromArray(attributes.position, 3 * faces[i]));
    }
    for (const box of lodMesh.boxes) box.expandByScalar(1e-4);
  }
  return lodMesh.boxes;
}

/** Möller-Trumbore ray-triangle intersection, with a tolerance so that no ray slips between two faces. */
function intersectTriangle({ faces, attributes }, face) {
  a.fromArray(attributes.position, 3 * faces[face]);
  b.fromArray(attributes.position, 3 * faces[face + 1]).sub(a);
  c.fromArray(attributes.position, 3 * faces[face + 2]).sub(a);
  const determinant = pVector.crossVectors(localRay.direction, c).dot(b);
  const u = offset.subVectors(localRay.origin, a).dot(pVector) / determinant;
  const v = offset.cross(b).dot(localRay.direction) / determinant;
  return u >= -EPSILON && v >= -EPSILON && u + v <= 1 + EPSILON ? offset.dot(c) / determinant : -1;
}

function intersectInstance(item, ray, limit) {
  instanceMatrix(item, matrix).invert();
  // The direction keeps its scale, so that distances along it stay those of the world.
  localRay.origin.copy(ray.origin).applyMatrix4(matrix);
  localRay.direction.copy(ray.origin).add(ray.direction).applyMatrix4(matrix).sub(localRay.origin);
  const { shape } = item.lodMesh;
  let nearest = limit;
  for (const [leaf, box] of leafBounds(item.lodMesh).entries()) {
    if (!localRay.intersectsBox(box)) continue;
    for (let face = LEAF_SIZE * leaf; face < Math.min(LEAF_SIZE * (leaf + 1), shape.faces.length); face += 3) {
      const distance = intersectTriangle(shape, face);
      if (distance >= 0 && distance < nearest) nearest = distance;
    }
  }
  return nearest;
}

/** The nearest hit in these cells on a part that passes `filter`, as `distance`, `point` and `part`; or null. */
export function raycast(cells, ray, limit, filter = () => true) {
  let [nearest, part] = [limit, null];
  const hitsSphere = (sphere) =>
    ray.origin.distanceTo(sphere.center) - sphere.radius < nearest && ray.intersectsSphere(sphere);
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
