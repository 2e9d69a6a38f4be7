// Orbit camera controls. Angles are in radians: the yaw from east, the pitch upward.

import * as THREE from "three";
import { watchPointers } from "../shared/pointers.js";

const { clamp } = THREE.MathUtils;
const MAX_PITCH = 1.5;

export class OrbitControls {
  /** `distanceRange` is the minimum and maximum [m]. `moved` gets false for a drag or a zoom, and true for a pan. */
  constructor(canvas, { yaw, pitch, distance, distanceRange }, moved, signal) {
    Object.assign(this, { target: new THREE.Vector3(), yaw, pitch, distance });
    const drag = (right, down) => {
      this.yaw -= 0.006 * right;
      this.pitch = clamp(this.pitch - 0.006 * down, -MAX_PITCH, MAX_PITCH);
      moved(false);
    };
    const pan = (right, down) => {
      const metres = this.distance / canvas.clientHeight;
      const port = new THREE.Vector3(-Math.sin(this.yaw), Math.cos(this.yaw), 0);
      this.target.addScaledVector(port, right * metres).addScaledVector(this.facing.cross(port), down * metres);
      moved(true);
    };
    const zoom = (factor) => {
      this.distance = clamp(this.distance * factor, ...distanceRange);
      moved(false);
    };
    watchPointers(canvas, { drag, pan, zoom }, signal);
  }

  get facing() {
    const { yaw, pitch } = this;
    return new THREE.Vector3(Math.cos(yaw) * Math.cos(pitch), Math.sin(yaw) * Math.cos(pitch), Math.sin(pitch));
  }

  place(camera, distance = this.distance) {
    camera.position.copy(this.target).addScaledVector(this.facing, -distance);
    camera.lookAt(this.target);
  }
}
