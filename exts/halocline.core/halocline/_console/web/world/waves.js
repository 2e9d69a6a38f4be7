// The simulator's own wave function: a sum of sinusoids, each given as a row of scene/lighting.py.

const MAX_WAVES = 64;
const TAU = 2 * Math.PI;

/** Each wave is its wavenumber east and north [cycles/m], its amplitude and its phase. The longest come first. */
export const WAVES = /* glsl */ `
uniform vec4 waves[${MAX_WAVES}];
uniform int waveCount;
uniform vec2 waveMoments;

// The height and the slope, and the three second derivatives, averaged over a patch about as wide as the blur.
void wavesAt(vec2 place, float blur, out vec3 slopeHeight, out vec3 hessian) {
  slopeHeight = hessian = vec3(0.0);
  for (int i = 0; i < waveCount; i++) {
    vec2 k = 6.2831853 * waves[i].xy;
    float lowPass = 1.0 - 0.08 * blur * blur * dot(k, k);
    if (lowPass <= 0.0) break;
    float angle = 6.2831853 * fract(dot(waves[i].xy, place) + waves[i].w), amplitude = waves[i].z * lowPass * lowPass;
    float height = amplitude * cos(angle);
    slopeHeight += vec3(-amplitude * sin(angle) * k, height);
    hessian -= height * vec3(k * k, k.x * k.y);
  }
}`;

export class Waves {
  constructor(rows, materials) {
    const wavenumber = ([east, north]) => TAU * Math.hypot(east, north);
    const moment = (power) =>
      Math.sqrt(rows.reduce((sum, row) => sum + (row[2] * wavenumber(row) ** power) ** 2, 0) / 2);
    this.rows = rows;
    this.drawn = [...rows].sort((a, b) => b[2] - a[2]).slice(0, MAX_WAVES);
    this.drawn.sort((a, b) => wavenumber(a) - wavenumber(b));
    this.curvature = moment(2);
    this.uniform = new Float32Array(4 * MAX_WAVES);
    materials.set({ waves: this.uniform, waveCount: this.drawn.length, waveMoments: [moment(1), this.curvature] });
  }

  update(time) {
    for (const [i, [east, north, amplitude, phase, rate]] of this.drawn.entries()) {
      this.uniform.set([east, north, amplitude, (phase - rate * time) % 1], 4 * i);
    }
  }

  height(x, y, time) {
    let sum = 0;
    for (const [east, north, amplitude, phase, rate] of this.rows) {
      sum += amplitude * Math.cos(TAU * (east * x + north * y + phase - rate * time));
    }
    return sum;
  }
}
