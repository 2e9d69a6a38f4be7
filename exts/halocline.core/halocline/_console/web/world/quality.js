// Quality levels, and the frame pacer that adapts the level to the frame time.

/**
 * The most `pixels`; the finest `detail` of a shape [px]; the draw distance `fogEnd` under water [m]; cells a side of
 * the `caustics`; the texels a side of the `shadows`, and whether corals cast them.
 */
export const QUALITY_LEVELS = [
  { pixels: 70e3, detail: 7, fogEnd: 18, caustics: 0, shadows: 512 },
  { pixels: 150e3, detail: 7, fogEnd: 24, caustics: 0, shadows: 512 },
  { pixels: 300e3, detail: 7, fogEnd: 30, caustics: 96, shadows: 1024 },
  { pixels: 550e3, detail: 7, fogEnd: 38, caustics: 160, shadows: 1024, fine: true },
  { pixels: 900e3, detail: 6, fogEnd: 48, caustics: 224, shadows: 2048, fine: true, coralShadows: true },
  { pixels: 1.5e6, detail: 5, fogEnd: 60, caustics: 320, shadows: 2048, fine: true, coralShadows: true, shafts: true },
  { pixels: 4.2e6, detail: 5, fogEnd: 80, caustics: 384, shadows: 2048, fine: true, coralShadows: true, shafts: true },
];
/** The quality of a refined still image. */
export const STILL_QUALITY = QUALITY_LEVELS[3];
/** The initial and highest levels, and the frame times past which the level goes down or up [ms]. */
const GPU_POLICY = { start: 4, maxLevel: 6, slow: 42, fast: 21, inFlight: 3 };
const SOFTWARE_POLICY = { start: 1, maxLevel: 2, slow: 130, fast: 25, inFlight: 1 };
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

/** Calls `callback` once the GL commands issued so far have finished. It polls a fence, and so never blocks. */
export function onGpuFinished(gl, callback) {
  const fence = gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0);
  const poll = () => {
    if (gl.getSyncParameter(fence, gl.SYNC_STATUS) === gl.UNSIGNALED) return setTimeout(poll, 4);
    gl.deleteSync(fence);
    callback();
  };
  gl.flush();
  setTimeout(poll, 4);
}

export class FramePacer {
  constructor(gl, software) {
    Object.assign(this, { gl, software, policy: software ? SOFTWARE_POLICY : GPU_POLICY });
    /** A fixed index into QUALITY_LEVELS, or null for automatic. */
    this.fixed = null;
    this.level = this.policy.start;
    this.maxLevel = this.policy.maxLevel;
    /** From the start of the last frame until it was on the canvas [ms]. */
    this.frameTime = 0;
    this.frameTimes = [];
    this.inFlight = 0;
    this.slowFrames = 0;
  }

  get quality() {
    return QUALITY_LEVELS[this.fixed ?? this.level];
  }

  /** Whether earlier frames are still being drawn. One more would only lag. */
  get busy() {
    return this.inFlight >= this.policy.inFlight;
  }

  /** Whether even a low quality level is too slow to animate. */
  get tooSlow() {
    return this.fixed === null && this.level <= SOFTWARE_POLICY.start && this.slowFrames >= 3;
  }

  /** A fence is timed, and not the gap between frames, since a page may ask for them as seldom as it likes. */
  trackFrame(started, median) {
    this.inFlight++;
    onGpuFinished(this.gl, () => {
      this.inFlight--;
      if (median && !document.hidden) this.adapt(performance.now() - started);
    });
  }

  /** Adapts the level by the median frame time, which a frame that compiles a shader does not sway. */
  adapt(frameTime) {
    this.frameTime = frameTime;
    this.slowFrames = frameTime > SLOW_FRAME_TIME ? this.slowFrames + 1 : 0;
    if (this.fixed !== null) return;
    const { frameTimes, policy } = this;
    if (frameTimes.push(frameTime) < 7 || frameTimes.reduce((sum, each) => sum + each) < SAMPLE_WINDOW) return;
    const median = frameTimes.sort((a, b) => a - b)[frameTimes.length >> 1];
    frameTimes.length = 0;
    if (median > policy.slow && this.level > 0) {
      this.level = Math.max(this.level - (median > 3 * policy.slow ? 2 : 1), 0);
      // Back off before retrying a level that was too slow.
      this.retryAt = performance.now() + 30000;
    } else if (median < policy.fast && this.level < this.maxLevel && !(performance.now() < this.retryAt)) this.level++;
  }
}
