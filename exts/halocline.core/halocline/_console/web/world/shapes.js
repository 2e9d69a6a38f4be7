// Mesh decoding and chunking. A shape is `faces`, `count` vertices, and `attributes` named as in the shaders.

import * as THREE from "three";

const FACES_PER_CHUNK = 4096;

export const luminance = (tint, at) => 0.2126 * tint[at] + 0.7152 * tint[at + 1] + 0.0722 * tint[at + 2];

export function decodeShape(data, packed) {
  const { position, faces } = packed.heights === undefined ? decodeMesh(data, packed) : decodeGrid(data, packed);
  const attributes = {
    position,
    normal: vertexNormals(position, faces),
    tint: decodeColors(data.array(packed.colors)),
  };
  if (packed.uv !== undefined) attributes.uv = data.array(packed.uv);
  for (const [number, sway] of (packed.sways ?? []).entries()) attributes[`sway${number}`] = data.array(sway);
  return { attributes, faces, count: position.length / 3 };
}

const decodeMesh = (data, packed) => ({ position: data.array(packed.points), faces: data.array(packed.faces) });

function decodeGrid(data, packed) {
  const [east, north, heights, falling] = ["east", "north", "heights", "falling"].map((key) => data.array(packed[key]));
  const position = new Float32Array(3 * heights.length);
  const faces = new Uint32Array(6 * falling.length);
  for (let row = 0, at = 0, cell = 0; row < north.length; row++) {
    for (let column = 0; column < east.length; column++, at++) {
      position[3 * at] = east[column];
      position[3 * at + 1] = north[row];
      position[3 * at + 2] = heights[at];
      if (row === north.length - 1 || column === east.length - 1) continue;
      const above = at + east.length;
      const first = 6 * cell;
      faces[first] = at;
      faces[first + 1] = at + 1;
      faces[first + 2] = falling[cell] ? above : above + 1;
      faces[first + 3] = falling[cell++] ? at + 1 : at;
      faces[first + 4] = above + 1;
      faces[first + 5] = above;
    }
  }
  return { position, faces };
}

/** Linear albedo and, fourth, how white it is once bleached: stems stay darker than tips. */
function decodeColors(sqrtColors) {
  const count = sqrtColors.length / 3;
  const tint = new Float32Array(4 * count);
  let mean = 1e-6;
  for (let i = 0; i < count; i++) {
    for (let band = 0; band < 3; band++) tint[4 * i + band] = (sqrtColors[3 * i + band] / 255) ** 2;
    mean += luminance(tint, 4 * i) / count;
  }
  for (let i = 0; i < count; i++) tint[4 * i + 3] = Math.min(0.62 * Math.sqrt(luminance(tint, 4 * i) / mean), 0.94);
  return tint;
}

function vertexNormals(position, faces) {
  const geometry = new THREE.BufferGeometry();
  geometry.setAttribute("position", new THREE.BufferAttribute(position, 3));
  geometry.setIndex(new THREE.BufferAttribute(faces, 1)).computeVertexNormals();
  return geometry.attributes.normal.array;
}

export const computeBounds = (shape) => new THREE.Box3().setFromArray(shape.attributes.position);

/** Splits a large shape into compact chunks. Each marks its shared vertices as `pinned`, so that no cracks open. */
export function splitIntoChunks(shape) {
  const { faces, attributes } = shape;
  const points = attributes.position;
  if (faces.length < 6 * FACES_PER_CHUNK) return [shape];
  const box = computeBounds(shape);
  const [low, size] = [box.min.toArray(), box.getSize(new THREE.Vector3()).toArray()];
  const [u, v] = [0, 1, 2].sort((a, b) => size[b] - size[a]);
  const chunks = faces.length / (3 * FACES_PER_CHUNK);
  const side = Math.max(Math.sqrt((size[u] * size[v]) / chunks), size[u] / chunks, 1e-6);
  const across = Math.floor(size[u] / side) + 1;
  const lists = [];
  for (let face = 0; face < faces.length; face += 3) {
    const at = 3 * faces[face];
    const cell = Math.floor((points[at + u] - low[u]) / side) + across * Math.floor((points[at + v] - low[v]) / side);
    lists[cell] ??= [];
    lists[cell].push(faces[face], faces[face + 1], faces[face + 2]);
  }
  const filled = lists.filter(Boolean);
  const shared = findSharedVertices(filled, shape);
  // The outline of a bed is pinned too.
  const onBoundary = (i) => [u, v].some((k) => Math.abs(points[3 * i + k] - low[k] - size[k] / 2) > 0.49999 * size[k]);
  const remap = new Int32Array(shape.count).fill(-1);
  return filled.map((list) => {
    const used = [];
    const local = Uint32Array.from(list);
    for (let corner = 0; corner < local.length; corner++) {
      if (remap[local[corner]] < 0) remap[local[corner]] = used.push(local[corner]) - 1;
      local[corner] = remap[local[corner]];
    }
    for (const vertex of used) remap[vertex] = -1;
    return {
      attributes: gatherVertices(shape, used),
      faces: local,
      count: used.length,
      pinned: used.map((i) => shared(i) || onBoundary(i)),
    };
  });
}

/** Finds shared vertices by spatial hash, since creases and seams split them. A rare collision only pins one more. */
function findSharedVertices(lists, { attributes, count }) {
  const bits = new Int32Array(attributes.position.buffer);
  const shift = Math.max(Math.clz32(count) - 7, 7);
  const mix = (value) => Math.imul(value ^ (value >>> 15), 0x2c1b3c6d);
  const hashSlot = (i) => mix(mix(mix(mix(bits[3 * i]) + bits[3 * i + 1]) + bits[3 * i + 2])) >>> shift;
  const owners = new Uint8Array(2 ** (32 - shift));
  for (const [number, list] of lists.entries()) {
    const mark = 1 + (number % 251);
    for (const vertex of list) {
      const slot = hashSlot(vertex);
      owners[slot] = owners[slot] === 0 || owners[slot] === mark ? mark : 255;
    }
  }
  return (vertex) => owners[hashSlot(vertex)] === 255;
}

/** Gathers the attributes of these vertices. */
export function gatherVertices({ attributes, count }, vertices) {
  const gathered = {};
  for (const [name, values] of Object.entries(attributes)) {
    const width = values.length / count;
    const local = new Float32Array(width * vertices.length);
    for (let i = 0; i < vertices.length; i++) {
      for (let k = 0; k < width; k++) local[width * i + k] = values[width * vertices[i] + k];
    }
    gathered[name] = local;
  }
  return gathered;
}
