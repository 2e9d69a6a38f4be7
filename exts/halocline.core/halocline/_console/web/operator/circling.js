// A camera that circles a point, as the pointer bids. Angles are in radians: the yaw from east, the pitch upward.

import * as THREE from "three";
import { watchPointers } from "../shared/pointers.js";

const { clamp } = THREE.MathUtils;
const STEEPEST = 1.5;

export class Circling {
  /** `reach` is the least and the most distance [m]. `moved` is told of a drag or a zoom, and true of a pan. */
  constructor(canvas, { yaw, pitch, distance, reach }, moved, signal) {
    Object.assign(this, { target: new THREE.Vector3(), yaw, pitch, distance });
    const drag = (right, down) => {
      this.yaw -= 0.006 * right;
      this.pitch = clamp(this.pitch - 0.006 * down, -STEEPEST, STEEPEST);
      moved(false);
    };
    const pan = (right, down) => {
      const metres = this.distance / canvas.clientHeight;
      const port = new THREE.Vector3(-Math.sin(this.yaw), Math.cos(this.yaw), 0);
      this.target.addScaledVector(port, right * metres).addScaledVector(this.facing.cross(port), down * metres);
      moved(true);
    };
    const zoom = (factor) => {
      this.distance = clamp(this.distance * factor, ...reach);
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
