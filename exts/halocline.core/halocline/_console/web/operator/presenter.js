// Offscreen rendering for software WebGL, where an on-page canvas blocks the page and its input until a frame is drawn.
// The canvas stays off the page, and each frame is copied over once it is finished.

import { isSoftwareRenderer, onGpuFinished } from "../world/quality.js";

export class FramePresenter {
  /** A copy would also wait for another presenter's frame, so they draw in turn. */
  static busy = false;

  /** `this.canvas` is the render target, and `pageCanvas` is the canvas on the page. */
  constructor(pageCanvas) {
    this.pageCanvas = pageCanvas;
    this.canvas = isSoftwareRenderer() ? document.createElement("canvas") : pageCanvas;
    if (this.canvas === pageCanvas) return;
    for (const side of ["clientWidth", "clientHeight"])
      Object.defineProperty(this.canvas, side, { get: () => pageCanvas[side] });
    this.canvas.getContext("webgl2", { antialias: false, alpha: false, preserveDrawingBuffer: true });
  }

  /** Call after each frame. */
  present() {
    const { canvas, pageCanvas } = this;
    if (canvas === pageCanvas) return;
    FramePresenter.busy = true;
    onGpuFinished(canvas.getContext("webgl2"), () => {
      FramePresenter.busy = false;
      Object.assign(pageCanvas, { width: canvas.width, height: canvas.height });
      pageCanvas.getContext("2d").drawImage(canvas, 0, 0);
    });
  }
}
