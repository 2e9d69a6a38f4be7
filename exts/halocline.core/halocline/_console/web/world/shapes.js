// Mesh decoding and chunking. A shape is `faces`, `count` vertices, and attribute `columns` named as in the shaders.

import * as THREE from "three";

const CHUNK_FACES = 4096;

export const lumaOf = (paint, at) => 0.2126 * paint[at] + 0.7152 * paint[at + 1] + 0.0722 * paint[at + 2];

export function shapeFrom(data, packed) {
  const { position, faces } = packed.heights === undefined ? meshFrom(data, packed) : gridFrom(data, packed);
  const columns = { position, normal: normalsOf(position, faces), paint: paintFrom(data.array(packed.colors)) };
  if (packed.uv !== undefined) columns.uv = data.array(packed.uv);
  for (const [number, sway] of (packed.sways ?? []).entries()) columns[`sway${number}`] = data.array(sway);
  return { columns, faces, count: position.length / 3 };
}

const meshFrom = (data, packed) => ({ position: data.array(packed.points), faces: data.array(packed.faces) });

function gridFrom(data, packed) {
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
function paintFrom(roots) {
  const count = roots.length / 3;
  const paint = new Float32Array(4 * count);
  let mean = 1e-6;
  for (let i = 0; i < count; i++) {
    for (let band = 0; band < 3; band++) paint[4 * i + band] = (roots[3 * i + band] / 255) ** 2;
    mean += lumaOf(paint, 4 * i) / count;
  }
  for (let i = 0; i < count; i++) paint[4 * i + 3] = Math.min(0.62 * Math.sqrt(lumaOf(paint, 4 * i) / mean), 0.94);
  return paint;
}

function normalsOf(position, faces) {
  const geometry = new THREE.BufferGeometry();
  geometry.setAttribute("position", new THREE.BufferAttribute(position, 3));
  geometry.setIndex(new THREE.BufferAttribute(faces, 1)).computeVertexNormals();
  return geometry.attributes.normal.array;
}

export const boxOf = (shape) => new THREE.Box3().setFromArray(shape.columns.position);

/** Splits a large shape into compact chunks. Each marks its shared vertices as `pinned`, so that no cracks open. */
export function chunksOf(shape) {
  const { faces, columns } = shape;
  const points = columns.position;
  if (faces.length < 6 * CHUNK_FACES) return [shape];
  const box = boxOf(shape);
  const [low, size] = [box.min.toArray(), box.getSize(new THREE.Vector3()).toArray()];
  const [u, v] = [0, 1, 2].sort((a, b) => size[b] - size[a]);
  const chunks = faces.length / (3 * CHUNK_FACES);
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
  const shared = sharedAmong(filled, shape);
  // The outline of a bed is pinned too.
  const rim = (i) => [u, v].some((k) => Math.abs(points[3 * i + k] - low[k] - size[k] / 2) > 0.49999 * size[k]);
  const renumbered = new Int32Array(shape.count).fill(-1);
  return filled.map((list) => {
    const used = [];
    const own = Uint32Array.from(list);
    for (let corner = 0; corner < own.length; corner++) {
      if (renumbered[own[corner]] < 0) renumbered[own[corner]] = used.push(own[corner]) - 1;
      own[corner] = renumbered[own[corner]];
    }
    for (const vertex of used) renumbered[vertex] = -1;
    return {
      columns: gatherVertices(shape, used),
      faces: own,
      count: used.length,
      pinned: used.map((i) => shared(i) || rim(i)),
    };
  });
}

/** Finds shared vertices by spatial hash, since creases and seams split them. A rare collision only pins one more. */
function sharedAmong(lists, { columns, count }) {
  const bits = new Int32Array(columns.position.buffer);
  const shift = Math.max(Math.clz32(count) - 7, 7);
  const stir = (value) => Math.imul(value ^ (value >>> 15), 0x2c1b3c6d);
  const slotOf = (i) => stir(stir(stir(stir(bits[3 * i]) + bits[3 * i + 1]) + bits[3 * i + 2])) >>> shift;
  const owners = new Uint8Array(2 ** (32 - shift));
  for (const [number, list] of lists.entries()) {
    const mark = 1 + (number % 251);
    for (const vertex of list) {
      const slot = slotOf(vertex);
      owners[slot] = owners[slot] === 0 || owners[slot] === mark ? mark : 255;
    }
  }
  return (vertex) => owners[slotOf(vertex)] === 255;
}

/** Gathers the attributes of these vertices. */
export function gatherVertices({ columns, count }, vertices) {
  const kept = {};
  for (const [name, values] of Object.entries(columns)) {
    const width = values.length / count;
    const own = new Float32Array(width * vertices.length);
    for (let i = 0; i < vertices.length; i++) {
      for (let k = 0; k < width; k++) own[width * i + k] = values[width * vertices[i] + k];
    }
    kept[name] = own;
  }
  return kept;
}
