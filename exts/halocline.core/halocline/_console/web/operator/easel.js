// Without a GPU, a WebGL canvas that is on the page holds the page up until its frame is drawn, and the keys with it.
// So it is kept off the page, and each frame is copied over once it is finished.

import { afterDrawing, drawsInSoftware } from "../world/quality.js";

export class Easel {
  /** A copy would wait for another easel's frame too, so they draw in turn. */
  static busy = false;

  /** `canvas` is the one to draw on. */
  constructor(shown) {
    this.shown = shown;
    this.canvas = drawsInSoftware() ? document.createElement("canvas") : shown;
    if (this.canvas === shown) return;
    for (const side of ["clientWidth", "clientHeight"])
      Object.defineProperty(this.canvas, side, { get: () => shown[side] });
    this.canvas.getContext("webgl2", { antialias: false, alpha: false, preserveDrawingBuffer: true });
  }

  /** After each frame. */
  present() {
    const { canvas, shown } = this;
    if (canvas === shown) return;
    Easel.busy = true;
    afterDrawing(canvas.getContext("webgl2"), () => {
      Easel.busy = false;
      Object.assign(shown, { width: canvas.width, height: canvas.height });
      shown.getContext("2d").drawImage(canvas, 0, 0);
    });
  }
}
