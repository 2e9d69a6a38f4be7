// The overview's orbit camera. Angles are in radians: the heading clockwise from north, the pitch up.

import * as THREE from "three";

const { clamp } = THREE.MathUtils;
export const NADIR_PITCH = -Math.PI / 2;
export const DEFAULT_PITCH = -0.85;

export const facing = (heading, pitch) =>
  new THREE.Vector3(Math.sin(heading) * Math.cos(pitch), Math.cos(heading) * Math.cos(pitch), Math.sin(pitch));

export function orientCamera(camera, heading, pitch) {
  camera.quaternion.setFromEuler(new THREE.Euler(Math.PI / 2 + pitch, 0, -heading, "ZXY"));
}

export class OrbitCamera {
  constructor(world) {
    this.world = world;
    this.box = new THREE.Box3(...world.data.bounds.map((corner) => new THREE.Vector3(...corner)));
    for (const { position } of world.data.twin.markers) this.box.expandByPoint(world.fromWorld(position));
    const size = this.box.getSize(new THREE.Vector3());
    const aspect = world.canvas.clientWidth / world.canvas.clientHeight;
    this.span = Math.max(size.x, size.y, 12);
    this.position = this.box.getCenter(new THREE.Vector3());
    this.position.z = clamp(world.state.level, this.box.min.z, this.box.max.z);
    // The near side looks larger, and has the buttons over it.
    this.position.y -= 0.07 * size.y;
    this.distance = (this.span * 1.4) / Math.min(0.92 * aspect, 1.05);
    this.heading = 0;
    this.pitch = DEFAULT_PITCH;
  }

  /** Metres per pixel at the orbit's target. */
  get pixelSize() {
    return (2 * this.distance) / (this.world.camera.projectionMatrix.elements[5] * this.world.canvas.clientHeight);
  }

  /** A satellite's view is a map, so there a drag moves it. */
  drag(right, dy) {
    if (this.world.display.view === "satellite") return this.pan(right, dy);
    this.heading += 0.005 * right;
    this.pitch = clamp(this.pitch - 0.005 * dy, NADIR_PITCH, -0.06);
  }

  pan(right, dy) {
    const ahead = dy / Math.max(Math.sin(-this.pitch), 0.3);
    this.position.addScaledVector(facing(this.heading, 0), ahead * this.pixelSize);
    this.position.addScaledVector(facing(this.heading + Math.PI / 2, 0), -right * this.pixelSize);
    this.position.clamp(this.box.min.clone().subScalar(this.span / 4), this.box.max.clone().addScalar(this.span / 4));
  }

  /** What is at `anchor` stays where it is on the screen. */
  zoom(factor, anchor = this.position.clone()) {
    const scale = clamp(this.distance * factor, 3, 5 * this.span) / this.distance;
    this.position.lerp(anchor, 1 - scale);
    this.distance *= scale;
    this.pan(0, 0);
  }

  /** Advances by one time step, and returns whether the camera moved. */
  step(seconds, { ahead, right, rise, turn, sprint }) {
    const pixels = seconds * (sprint ? 1400 : 500);
    if (ahead || right) this.pan(-right * pixels, ahead * pixels);
    if (rise) this.zoom(Math.exp(1.2 * rise * seconds));
    this.heading += 1.2 * turn * seconds;
    return Boolean(ahead || right || rise || turn);
  }

  updateCamera(camera) {
    const { world } = this;
    const eye = camera.position.copy(this.position).addScaledVector(facing(this.heading, this.pitch), -this.distance);
    const surface = world.display.view === "natural" ? world.waterHeight(eye.x, eye.y) : -Infinity;
    eye.z = Math.max(eye.z, surface + 1, world.groundHeight(eye.x, eye.y) + 1.5);
    camera.fov = 40;
    orientCamera(camera, this.heading, this.pitch);
  }
}
