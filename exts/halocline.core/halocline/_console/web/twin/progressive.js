// Progressive refinement for slow computers. While nothing moves, a sharp image is rendered a tile at a time over the
// coarse one, so that the page never waits for more than one tile.

import { byId } from "../shared/dom.js";

const TILES_PER_SIDE = 3;
/** From the middle outwards, numbered row by row. */
const TILE_ORDER = [4, 7, 3, 5, 1, 6, 8, 0, 2];
const MAX_PIXELS = 1.3e6;
/** Refinement is worthwhile only if it has this many times the pixels. */
const MIN_PIXEL_GAIN = 2;
/** How long the view must have been idle [ms]. */
const IDLE_DELAY = 700;

export class ProgressiveRefiner {
  constructor(world) {
    Object.assign(this, { world, canvas: byId("still"), tiles: [] });
  }

  /** Call right after each ordinary frame, which can be copied only then. It is `isFinal` if no other will follow. */
  begin(isFinal) {
    const { canvas, world } = this;
    const { clientWidth, clientHeight, width, height } = world.canvas;
    const scale = Math.min(devicePixelRatio, Math.sqrt(MAX_PIXELS / (clientWidth * clientHeight)));
    this.size = [clientWidth, clientHeight].map((side) => Math.ceil((side * scale) / TILES_PER_SIDE));
    const [columns, rows] = this.size.map((side) => TILES_PER_SIDE * side);
    this.tiles =
      isFinal && world.pacer.fixed === null && columns * rows > MIN_PIXEL_GAIN * width * height ? [...TILE_ORDER] : [];
    this.idleSince = performance.now();
    canvas.hidden = !this.tiles.length;
    if (canvas.hidden) return;
    Object.assign(canvas, { width: columns, height: rows });
    canvas.getContext("2d").drawImage(world.canvas, 0, 0, columns, rows);
  }

  step() {
    const { canvas, size, tiles, world } = this;
    if (!tiles.length || world.pacer.inFlight || performance.now() < this.idleSince + IDLE_DELAY) return;
    const [column, row] = [tiles[0] % TILES_PER_SIDE, Math.floor(tiles[0] / TILES_PER_SIDE)];
    if (!world.render({ across: TILES_PER_SIDE, column, row, size })) return;
    canvas.getContext("2d").drawImage(world.canvas, column * size[0], row * size[1]);
    tiles.shift();
  }
}
