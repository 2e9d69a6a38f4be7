// Lighting uniforms from the simulator's optics, with auto exposure and white balance like those of the cameras.

import * as THREE from "three";
import { MAX_LAMPS } from "./optics.js";

const WHITE_CARD = 1.5;
const MAX_GAIN = Math.log(16);
/** The meter reads this much more for each candela of a lamp beside the eye [lx]. */
const LAMP_METERING = 0.1;
/** Shadows are cast as by a sun no lower than this [rad]. */
const MIN_SUN_ELEVATION = 0.15;

export class Lighting {
  constructor(materials) {
    this.materials = materials;
    this.positions = new Float32Array(4 * MAX_LAMPS);
    this.axes = new Float32Array(4 * MAX_LAMPS);
    materials.set({ lampPositions: this.positions, lampAxes: this.axes });
  }

  /** As `surfaceCoords` in the shaders. */
  surfaceCoords({ x, y, z }, target = new THREE.Vector2()) {
    const first = z < this.level ? 0 : 2;
    return target.set(x + (this.level - z) * this.sunSlopes[first], y + (this.level - z) * this.sunSlopes[first + 1]);
  }

  /** `litLamps` are the lamps that are lit. A lamp that is `metered` gives its intensity as a fraction of white. */
  update({ water, sky, level }, eye, underwater, litLamps, display) {
    const { attenuation, dimming, backscatter } = water;
    const { sun, refractedSun, surface } = sky;
    const depth = underwater ? Math.max(level - eye.z, 0) : 0;
    const lamps = litLamps.sort((a, b) => a.position.distanceTo(eye) - b.position.distanceTo(eye)).slice(0, MAX_LAMPS);
    let metered = sky.daylight * Math.exp(-dimming[1] * depth) + display.minIlluminance;
    for (const lamp of lamps.filter((each) => !each.metered)) {
      metered += (LAMP_METERING * lamp.intensity) / (1 + lamp.position.distanceToSquared(eye) / 25);
    }
    const gain = (1.2 * display.brightness * (underwater ? display.exposure : display.airExposure)) / metered;
    // Only the daylight is balanced, so that a lamp stays white at any depth.
    const tau = [0, 1, 2].map((band) => depth * dimming[band] + Math.min(depth, WHITE_CARD) * attenuation[band]);
    const gains = tau.map((each) =>
      Math.exp(display.whiteBalance * THREE.MathUtils.clamp(each - tau[1], -MAX_GAIN, MAX_GAIN)),
    );
    for (const [i, lamp] of lamps.entries()) {
      this.positions.set([...lamp.position.clone().sub(eye), lamp.intensity * (lamp.metered ? 1 : gain)], 4 * i);
      this.axes.set([...lamp.axis, lamp.sharpness], 4 * i);
    }
    const sunZ = Math.max(sun[2], MIN_SUN_ELEVATION);
    this.level = level;
    this.sunSlopes = [
      refractedSun[0] / refractedSun[2],
      refractedSun[1] / refractedSun[2],
      sun[0] / sunZ,
      sun[1] / sunZ,
    ];
    this.diffusing = water.diffusing / refractedSun[2];
    this.materials.set({
      level,
      attenuation,
      backscatter,
      sun,
      refractedSun,
      sunSlopes: this.sunSlopes,
      beam: sky.beam,
      // The afterglow goes with the last of the light.
      dusk: sky.dusk * (sky.afterglow ?? 1),
      cloud: sky.cloud,
      daylight: sky.daylight * gain,
      dimming: [...dimming, this.diffusing],
      surfaceLight: [...gains.map((each, band) => each * gain * surface[band]), surface[3]],
      underwater: Number(underwater),
      lampCount: lamps.length,
    });
  }
}
