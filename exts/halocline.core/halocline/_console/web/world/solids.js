// Everything that stands still, sorted into cells so that most of it is never looked at.

import * as THREE from "three";
import { COPY, NEVER_BLEACHES, Piece, Roster } from "./pieces.js";
import { chunksOf, shapeFrom } from "./shapes.js";

/** A shape with fewer faces, or a part with fewer in all its copies, is always drawn whole. */
const FEW_FACES = 150;
const FEW_IN_ALL = 20000;

function copiesOf(data, part) {
  const [turns, places] = [data.array(part.turns), data.array(part.places)];
  const numbers = new Float32Array((COPY * places.length) / 3);
  for (let copy = 0; copy < places.length / 3; copy++) {
    for (let row = 0; row < 3; row++) {
      for (let k = 0; k < 3; k++) numbers[COPY * copy + 4 * row + k] = turns[9 * copy + 3 * row + k];
      numbers[COPY * copy + 4 * row + 3] = places[3 * copy + row];
    }
    numbers[COPY * copy + 12] = part.bleaches ? (0.6180339887 * (copy + part.places)) % 1 : NEVER_BLEACHES;
    numbers[COPY * copy + 13] = part.grown || part.placed ? 1 : part.bed ? -1 : 0;
  }
  return numbers;
}

export function matrixOf({ numbers, first }, matrix) {
  return matrix.set(...numbers.subarray(first, first + 12), 0, 0, 0, 1);
}

function inCells(items, side) {
  const cells = new Map();
  for (const item of items) {
    const key = Math.floor(item.center.x / side) * 4099 + Math.floor(item.center.y / side);
    if (!cells.has(key)) cells.set(key, { items: [], box: new THREE.Box3(), largest: 0 });
    const cell = cells.get(key);
    cell.items.push(item);
    cell.box.expandByPoint(item.center);
    cell.largest = Math.max(cell.largest, item.radius);
  }
  return [...cells.values()].map(({ items, box, largest }) => {
    const { center, radius } = box.getBoundingSphere(new THREE.Sphere());
    return { items, center, radius: radius + largest, largest };
  });
}

export class Solids {
  constructor(data, materials) {
    const [firm, grown, matrix] = [[], [], new THREE.Matrix4()];
    this.group = new Roster();
    this.pieces = [];
    for (const part of data.parts) {
      const [shape, numbers] = [shapeFrom(data, part.shape), copiesOf(data, part)];
      const [copies, faces] = [numbers.length / COPY, shape.faces.length / 3];
      const how = { part, bushy: part.grown, thins: part.grown || (faces > FEW_FACES && copies * faces > FEW_IN_ALL) };
      for (const chunk of copies > 1 || part.grown ? [shape] : chunksOf(shape)) {
        const piece = new Piece(chunk, materials.solid(part), copies, how);
        this.pieces.push(piece);
        for (let first = 0; first < numbers.length; first += COPY) {
          const { center, radius } = piece.sphere.clone().applyMatrix4(matrixOf({ numbers, first }, matrix));
          const scale = matrix.getMaxScaleOnAxis();
          (part.grown ? grown : firm).push({ piece, numbers, first, center, radius, scale });
        }
      }
    }
    const [low, high] = data.bounds;
    const side = Math.max(12, (high[0] - low[0]) / 48, (high[1] - low[1]) / 48);
    this.firm = inCells(firm, side);
    this.grown = inCells(grown, side);
  }

  /**
   * Makes ready those that `view.holds`, with detail down to `view.angle` as seen from `view.eye`, and no finer than
   * `view.finest`. What would be smaller than that angle is left out.
   */
  choose({ eye, angle, finest = 0, holds, growth }) {
    this.group.begin();
    for (const cell of growth ? [...this.firm, ...this.grown] : this.firm) {
      if (3 * cell.largest < angle * (eye.distanceTo(cell.center) - cell.radius) || !holds(cell)) continue;
      for (const item of cell.items) {
        const distance = Math.max(eye.distanceTo(item.center) - 0.7 * item.radius, 0);
        const detail = Math.max(angle * distance, finest);
        if (3 * item.radius < detail || !holds(item)) continue;
        // The bed goes after what stands on it, so that less of it is shaded in vain.
        const order = item.piece.part.bed ? distance + 30 : distance;
        this.group.enter(item.piece.batchFor(detail / item.scale), item.numbers, item.first, order);
      }
    }
    this.group.end();
  }

  dispose() {
    for (const piece of this.pieces) piece.dispose();
  }
}
