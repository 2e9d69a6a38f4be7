// Playback of the animals' baked animation. Each fish swims its recorded track out and back (ping-pong), so it never
// jumps, and goes nowhere that the simulator did not take it.

import * as THREE from "three";
import { POSE_STRIDE } from "../world/animals.js";

/** How long a fish takes over half of its turn [s]. */
const TURNING = 1.4;
const [rotation, next, angles] = [new THREE.Quaternion(), new THREE.Quaternion(), new THREE.Euler(0, 0, 0, "ZYX")];

export class AnimalPlayback {
  constructor(world) {
    const { twin, array } = world.data;
    this.world = world;
    this.swimmers = twin.swimmers.map((each) => ({ ...each, poses: array(each.poses) }));
    if (!twin.fish) return;
    const { rows, places, gaits } = twin.fish;
    this.fish = { ...twin.fish, rows: array(rows), places: array(places), gaits: array(gaits) };
    // Each group turns at a different time.
    this.offsets = world.animals.bands.flatMap((band, number) =>
      Array.from(band.lengths, () => TURNING + 5.3 * number),
    );
  }

  /** `avatarPose` is the diver avatar's pose, which is the last. */
  update(time, avatarPose) {
    const { poses } = this.world.animals;
    if (this.fish) this.updateFish(time, poses);
    for (const [number, swimmer] of this.swimmers.entries()) {
      this.updateSwimmer(swimmer, time, poses, POSE_STRIDE * ((this.fish?.count ?? 0) + number));
    }
    // A low tide presses them down.
    for (let at = 2; at < poses.length; at += POSE_STRIDE)
      poses[at] = Math.min(poses[at], this.world.state.level - 0.2);
    // A map shows no animals.
    if (this.world.display.view !== "natural") poses.fill(Number.NaN);
    poses.set(avatarPose, poses.length - POSE_STRIDE);
  }

  updateFish(time, poses) {
    const { rows, places, gaits, samples, interval } = this.fish;
    const length = (samples - 1) * interval;
    for (let fish = 0; fish < rows.length; fish++) {
      const cycleTime = (time + this.offsets[rows[fish]]) % (2 * length);
      const [back, along] = [cycleTime > length, length - Math.abs(cycleTime - length)];
      // It slows to a stop at each end, where it is half way through its turn.
      const fromEnd = Math.min(along, length - along, TURNING) / TURNING;
      const eased = along + Math.sign(length - 2 * along) * -TURNING * fromEnd * (1 - fromEnd) ** 2;
      const sample = Math.min(Math.floor(eased / interval), samples - 2);
      const [fraction, from, to] = [eased / interval - sample, 3 * (fish * samples + sample), POSE_STRIDE * rows[fish]];
      const [before, after] = [sample > 0 ? from - 3 : from, sample < samples - 2 ? from + 6 : from + 3];
      for (let k = 0; k < 3; k++) {
        poses[to + k] = catmullRom(
          places[before + k],
          places[from + k],
          places[from + 3 + k],
          places[after + k],
          fraction,
        );
      }
      const gait = (k) => gaits[from + k] + fraction * (gaits[from + 3 + k] - gaits[from + k]);
      const reversed = 0.5 + (back ? 0.5 : -0.5) * Math.sin((fromEnd * Math.PI) / 2);
      angles.set(0, gait(1) * (1 - 2 * reversed), gait(0) + (fish % 2 ? Math.PI : -Math.PI) * reversed);
      rotation.setFromEuler(angles).toArray(poses, to + 3);
      poses[to + 7] = back ? 2 * gaits[3 * (fish * samples + samples) - 1] - gait(2) : gait(2);
    }
  }

  updateSwimmer({ poses: loop, length, speed, stride }, time, poses, to) {
    const [count, distance] = [loop.length / 7, speed * time];
    const along = ((distance / length) % 1) * count;
    const [from, onto, fraction] = [7 * Math.floor(along), 7 * (Math.ceil(along) % count), along % 1];
    for (let k = 0; k < 3; k++) poses[to + k] = loop[from + k] + fraction * (loop[onto + k] - loop[from + k]);
    rotation.fromArray(loop, from + 3).normalize();
    rotation.slerp(next.fromArray(loop, onto + 3).normalize(), fraction).toArray(poses, to + 3);
    poses[to + 7] = (distance / stride) % 1;
  }
}

/** Catmull-Rom interpolation between the middle two values. */
function catmullRom(a, b, c, d, t) {
  return b + 0.5 * t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)));
}
