// Lighting uniforms from the simulator's optics, with auto exposure and white balance like those of the cameras.

import * as THREE from "three";
import { MAX_LAMPS } from "./optics.js";

const WHITE_CARD = 1.5;
const MAX_GAIN = Math.log(16);
/** The meter reads this much more for each candela of a lamp beside the eye [lx]. */
const LAMP_METERED = 0.1;
/** Shadows are cast as by a sun no lower than this [rad]. */
const MIN_SUN_ELEVATION = 0.15;

export class Light {
  constructor(materials) {
    this.materials = materials;
    this.places = new Float32Array(4 * MAX_LAMPS);
    this.axes = new Float32Array(4 * MAX_LAMPS);
    materials.set({ lampPlaces: this.places, lampAxes: this.axes });
  }

  /** As `surfaceCoords` in the shaders. */
  surfaceCoords({ x, y, z }, place = new THREE.Vector2()) {
    const first = z < this.level ? 0 : 2;
    return place.set(x + (this.level - z) * this.leans[first], y + (this.level - z) * this.leans[first + 1]);
  }

  /** `beams` are the lamps that are lit. A lamp that is `metered` gives its intensity as a fraction of white. */
  show({ water, sky, level }, eye, wet, beams, look) {
    const { attenuation, dimming, backscatter } = water;
    const { sun, refractedSun, surface } = sky;
    const depth = wet ? Math.max(level - eye.z, 0) : 0;
    const lamps = beams.sort((a, b) => a.position.distanceTo(eye) - b.position.distanceTo(eye)).slice(0, MAX_LAMPS);
    let metered = sky.daylight * Math.exp(-dimming[1] * depth) + look.darkest;
    for (const lamp of lamps.filter((each) => !each.metered)) {
      metered += (LAMP_METERED * lamp.intensity) / (1 + lamp.position.distanceToSquared(eye) / 25);
    }
    const gain = (1.2 * look.brightness * (wet ? look.exposure : look.airExposure)) / metered;
    // Only the daylight is balanced, so that a lamp stays white at any depth.
    const lost = [0, 1, 2].map((band) => depth * dimming[band] + Math.min(depth, WHITE_CARD) * attenuation[band]);
    const balance = lost.map((each) =>
      Math.exp(look.balance * THREE.MathUtils.clamp(each - lost[1], -MAX_GAIN, MAX_GAIN)),
    );
    for (const [i, lamp] of lamps.entries()) {
      this.places.set([...lamp.position.clone().sub(eye), lamp.intensity * (lamp.metered ? 1 : gain)], 4 * i);
      this.axes.set([...lamp.axis, lamp.sharpness], 4 * i);
    }
    const rise = Math.max(sun[2], MIN_SUN_ELEVATION);
    this.level = level;
    this.leans = [refractedSun[0] / refractedSun[2], refractedSun[1] / refractedSun[2], sun[0] / rise, sun[1] / rise];
    this.diffusing = water.diffusing / refractedSun[2];
    this.materials.set({
      level,
      attenuation,
      backscatter,
      sun,
      refractedSun,
      leans: this.leans,
      beam: sky.beam,
      // The afterglow goes with the last of the light.
      dusk: sky.dusk * (sky.afterglow ?? 1),
      cloud: sky.cloud,
      daylight: sky.daylight * gain,
      dimming: [...dimming, this.diffusing],
      surfaceLight: [...balance.map((each, band) => each * gain * surface[band]), surface[3]],
      wet: Number(wet),
      lampCount: lamps.length,
    });
  }
}
