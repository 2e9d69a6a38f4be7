// Quality levels, and the frame pacer that adapts the level to the frame time.

/**
 * The most `pixels`; the finest `detail` of a shape [px]; the draw distance `sight` under water [m]; cells a side of
 * the `caustics`; the texels a side of the `shadows`, and whether corals cast them.
 */
export const QUALITY_LEVELS = [
  { pixels: 70e3, detail: 7, sight: 18, caustics: 0, shadows: 512 },
  { pixels: 150e3, detail: 7, sight: 24, caustics: 0, shadows: 512 },
  { pixels: 300e3, detail: 7, sight: 30, caustics: 96, shadows: 1024 },
  { pixels: 550e3, detail: 7, sight: 38, caustics: 160, shadows: 1024, fine: true },
  { pixels: 900e3, detail: 6, sight: 48, caustics: 224, shadows: 2048, fine: true, coralShadows: true },
  { pixels: 1.5e6, detail: 5, sight: 60, caustics: 320, shadows: 2048, fine: true, coralShadows: true, shafts: true },
  { pixels: 4.2e6, detail: 5, sight: 80, caustics: 384, shadows: 2048, fine: true, coralShadows: true, shafts: true },
];
/** The quality of a refined still image. */
export const STILL_QUALITY = QUALITY_LEVELS[3];
/** The initial and highest levels, and the frame times past which the level goes down or up [ms]. */
const ON_A_GPU = { start: 4, best: 6, slow: 42, quick: 21, waiting: 3 };
const IN_SOFTWARE = { start: 1, best: 2, slow: 130, quick: 25, waiting: 1 };
const SAMPLE_WINDOW = 1200;
/** Frames that take longer than this do not look like motion [ms]. */
const SLOW_FRAME_TIME = 400;

export function isSoftwareRenderer() {
  const gl = document.createElement("canvas").getContext("webgl2");
  if (!gl)
    throw new Error(
      "This browser cannot draw in 3D: it has no WebGL 2, or that is switched off. Try a recent Chrome, Edge, Firefox or Safari.",
    );
  const name = gl.getParameter(gl.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL ?? gl.RENDERER);
  gl.getExtension("WEBGL_lose_context")?.loseContext();
  return /swiftshader|llvmpipe|softpipe|software|basic render/i.test(name);
}

/** Calls `then` once the GL commands issued so far have finished. It polls a fence, and so never blocks. */
export function onGpuFinished(gl, then) {
  const fence = gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0);
  const look = () => {
    if (gl.getSyncParameter(fence, gl.SYNC_STATUS) === gl.UNSIGNALED) return setTimeout(look, 4);
    gl.deleteSync(fence);
    then();
  };
  gl.flush();
  setTimeout(look, 4);
}

export class FramePacer {
  constructor(gl, software) {
    Object.assign(this, { gl, software, rules: software ? IN_SOFTWARE : ON_A_GPU });
    /** A fixed index into QUALITY_LEVELS, or null for automatic. */
    this.fixed = null;
    this.chosen = this.rules.start;
    this.best = this.rules.best;
    /** From the start of the last frame until it was on the canvas [ms]. */
    this.cost = 0;
    this.costs = [];
    this.waiting = 0;
    this.slowFrames = 0;
  }

  get quality() {
    return QUALITY_LEVELS[this.fixed ?? this.chosen];
  }

  /** Whether earlier frames are still being drawn. One more would only lag. */
  get busy() {
    return this.waiting >= this.rules.waiting;
  }

  /** Whether even a low quality level is too slow to animate. */
  get tooSlow() {
    return this.fixed === null && this.chosen <= IN_SOFTWARE.start && this.slowFrames >= 3;
  }

  /** A fence is timed, and not the gap between frames, since a page may ask for them as seldom as it likes. */
  trackFrame(started, usual) {
    this.waiting++;
    onGpuFinished(this.gl, () => {
      this.waiting--;
      if (usual && !document.hidden) this.adapt(performance.now() - started);
    });
  }

  /** Adapts the level by the median frame time, which a frame that compiles a shader does not sway. */
  adapt(cost) {
    this.cost = cost;
    this.slowFrames = cost > SLOW_FRAME_TIME ? this.slowFrames + 1 : 0;
    if (this.fixed !== null) return;
    const { costs, rules } = this;
    if (costs.push(cost) < 7 || costs.reduce((sum, each) => sum + each) < SAMPLE_WINDOW) return;
    const usual = costs.sort((a, b) => a - b)[costs.length >> 1];
    costs.length = 0;
    if (usual > rules.slow && this.chosen > 0) {
      this.chosen = Math.max(this.chosen - (usual > 3 * rules.slow ? 2 : 1), 0);
      // Back off before retrying a level that was too slow.
      this.retry = performance.now() + 30000;
    } else if (usual < rules.quick && this.chosen < this.best && !(performance.now() < this.retry)) this.chosen++;
  }
}
