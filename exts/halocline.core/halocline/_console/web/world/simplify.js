// Mesh simplification by vertex clustering, for levels of detail (LOD). It accepts any triangle soup, and is
// fast enough to run when a level is first needed, so that none has to be downloaded.

import * as THREE from "three";
import { computeBounds, gatherVertices, luminance } from "./shapes.js";

function clusterVertices(shape, box, cell) {
  const points = shape.attributes.position;
  const low = box.min.toArray();
  const size = box.getSize(new THREE.Vector3()).toArray();
  const density = size.map((side) => (side > 0 ? (Math.ceil(side / cell - 1e-6) - 1e-3) / side : 0));
  const clusterIds = new Map();
  const clusters = new Uint32Array(shape.count);
  for (let i = 0; i < shape.count; i++) {
    let key = 0;
    for (let axis = 0; axis < 3; axis++) key = (key << 9) | ((points[3 * i + axis] - low[axis]) * density[axis]);
    if (shape.pinned?.[i]) key = -1 - i;
    if (!clusterIds.has(key)) clusterIds.set(key, clusterIds.size);
    clusters[i] = clusterIds.get(key);
  }
  return { clusters, count: clusterIds.size };
}

/** The vertex indices of each face that still spans three clusters, and is the first to span them. */
function survivingFaces(faces, clusters, count) {
  const seen = new Set();
  const kept = [];
  for (let face = 0; face < faces.length; face += 3) {
    const [a, b, c] = [clusters[faces[face]], clusters[faces[face + 1]], clusters[faces[face + 2]]];
    if (a === b || b === c || a === c) continue;
    const key = (Math.min(a, b, c) * count + Math.max(a, b, c)) * 3 * count + a + b + c;
    if (!seen.has(key)) kept.push(faces[face], faces[face + 1], faces[face + 2]);
    seen.add(key);
  }
  return kept;
}

function averageClusters(shape, clusters, count, weightOf) {
  const totals = new Float32Array(count);
  const weights = Float32Array.from(clusters, (_, i) => weightOf(i));
  for (let i = 0; i < shape.count; i++) totals[clusters[i]] += weights[i];
  const attributes = {};
  for (const [name, values] of Object.entries(shape.attributes)) {
    const width = values.length / shape.count;
    const means = new Float32Array(width * count);
    for (let i = 0; i < shape.count; i++) {
      const fraction = weights[i] / totals[clusters[i]];
      for (let k = 0; k < width; k++) means[width * clusters[i] + k] += fraction * values[width * i + k];
    }
    attributes[name] = means;
  }
  return attributes;
}

/** Clustering shrinks a bush and cancels its twigs' normals. This restores its size, and gives it a dome's normals. */
function inflate(shape, box) {
  const { position, normal } = shape.attributes;
  const [shrunk, point, tilt] = [computeBounds(shape), new THREE.Vector3(), new THREE.Vector3()];
  const gain = box.getSize(new THREE.Vector3()).divide(shrunk.getSize(point).addScalar(1e-6)).clampScalar(1, 1.6);
  const middle = shrunk.getCenter(new THREE.Vector3()).setZ(box.min.z);
  gain.z = Math.min((box.max.z - box.min.z) / (shrunk.max.z - box.min.z + 1e-6), 1.6);
  for (let at = 0; at < position.length; at += 3) {
    point.fromArray(position, at).sub(middle).multiply(gain.clone().addScalar(1).multiplyScalar(0.5));
    tilt.copy(point).add(middle).toArray(position, at);
    point.normalize().z += 0.7;
    tilt.fromArray(normal, at);
    tilt.addScaledVector(point, Math.max(1 - tilt.length(), 0)).toArray(normal, at);
  }
}

/** Removes detail finer than `cell`. In a `foliage` shape the pale tips weigh more, since they are what is seen. */
export function simplify(shape, cell, foliage) {
  const box = computeBounds(shape);
  const { clusters, count } = clusterVertices(shape, box, cell);
  const corners = survivingFaces(shape.faces, clusters, count);
  const means = averageClusters(shape, clusters, count, (i) =>
    foliage ? 0.02 + luminance(shape.attributes.tint, 4 * i) : 1,
  );
  if (!shape.attributes.uv) {
    const simplified = { attributes: means, count, faces: Uint32Array.from(corners, (vertex) => clusters[vertex]) };
    if (foliage) inflate(simplified, box);
    return simplified;
  }
  // Neighbours may lie far apart in a texture, so each corner keeps its own UV coordinates.
  const attributes = gatherVertices(
    { attributes: means, count },
    corners.map((vertex) => clusters[vertex]),
  );
  attributes.uv = gatherVertices(shape, corners).uv;
  return { attributes, count: corners.length, faces: Uint32Array.from(corners.keys()) };
}
