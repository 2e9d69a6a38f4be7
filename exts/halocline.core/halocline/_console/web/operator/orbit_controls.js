// Orbit camera controls. Angles are in radians: the yaw from east, the pitch upward.

import * as THREE from "three";
import { watchPointers } from "../shared/pointers.js";

const { clamp } = THREE.MathUtils;
const MAX_PITCH = 1.5;

export class OrbitControls {
  /** `distanceRange` is the minimum and maximum [m]. `onChange` gets false for a drag or a zoom, and true for a pan. */
  constructor(canvas, { yaw, pitch, distance, distanceRange }, onChange, signal) {
    Object.assign(this, { target: new THREE.Vector3(), yaw, pitch, distance });
    const drag = (dx, dy) => {
      this.yaw -= 0.006 * dx;
      this.pitch = clamp(this.pitch - 0.006 * dy, -MAX_PITCH, MAX_PITCH);
      onChange(false);
    };
    const pan = (dx, dy) => {
      const pixelSize = this.distance / canvas.clientHeight;
      const port = new THREE.Vector3(-Math.sin(this.yaw), Math.cos(this.yaw), 0);
      this.target.addScaledVector(port, dx * pixelSize).addScaledVector(this.forward.cross(port), dy * pixelSize);
      onChange(true);
    };
    const zoom = (factor) => {
      this.distance = clamp(this.distance * factor, ...distanceRange);
      onChange(false);
    };
    watchPointers(canvas, { drag, pan, zoom }, signal);
  }

  get forward() {
    const { yaw, pitch } = this;
    return new THREE.Vector3(Math.cos(yaw) * Math.cos(pitch), Math.sin(yaw) * Math.cos(pitch), Math.sin(pitch));
  }

  updateCamera(camera, distance = this.distance) {
    camera.position.copy(this.target).addScaledVector(this.forward, -distance);
    camera.lookAt(this.target);
  }
}
