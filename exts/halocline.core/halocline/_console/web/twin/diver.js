// First-person diver controller, confined between the bed and the surface. Where there is no water it is a free camera.

import * as THREE from "three";
import { facing, orientCamera } from "./orbit.js";

const { clamp } = THREE.MathUtils;
const [UP, DOWN] = [new THREE.Vector3(0, 0, 1), new THREE.Vector3(0, 0, -1)];
const AXES = ["x", "y", "z"];
/** [m/s] */
const [CRUISE, SPRINT] = [1.5, 6];
/** The eyes' clearance from any solid, and their height over the waves when surfaced [m]. */
const [CLEARANCE, FREEBOARD] = [0.5, 0.35];
/** Distance from the eyes back to the avatar's origin [m]. */
const EYE_OFFSET = 1.05;

export class Diver {
  constructor(world) {
    Object.assign(this, {
      world,
      heading: 0,
      pitch: -0.25,
      distance: 4.5,
      phase: 0,
      thirdPerson: false,
      indoors: false,
    });
    this.position = new THREE.Vector3();
    this.velocity = new THREE.Vector3();
    this.body = new THREE.Quaternion();
  }

  /** The bed beneath a point; or over it, if that is the only one. */
  bedAt({ x, y, z }) {
    const under = this.world.groundHeight(x, y, z + CLEARANCE);
    return under > -Infinity ? under : this.world.groundHeight(x, y);
  }

  get ceiling() {
    return this.dry ? Infinity : this.world.waterHeight(this.position.x, this.position.y) + FREEBOARD;
  }

  teleport(position) {
    const { level } = this.world.state;
    this.position.copy(position);
    this.velocity.set(0, 0, 0);
    this.dry = this.bedAt(position) > level - CLEARANCE || position.z > level + 2;
    this.clampHeight();
    this.turnBody(1);
  }

  /** Places the diver a little way from a point, facing it. Other sides are tried until one has open water. */
  approach(point, heading) {
    const [{ level }, standoff, bed] = [this.world.state, this.indoors ? 2.2 : 3.5, this.bedAt(point)];
    const top = point.z < level + 0.3 && bed < level - 0.3 ? level - 0.9 : Infinity;
    const target = point.clone().setZ(Math.max(Math.min(point.z + 0.3, top), bed + 0.3));
    const candidates = [0, 1, -1, 2, -2, 3, -3, 4].map((eighths) => {
      const yaw = heading + (eighths * Math.PI) / 4;
      const eye = target.clone().addScaledVector(facing(yaw, -0.3), -standoff);
      eye.z = Math.min(eye.z, Math.max(top, target.z));
      const direction = eye.sub(target);
      const clearance =
        this.world.castRay(target, direction.clone().normalize(), standoff + 1)?.distance ?? standoff + 1;
      direction.setLength(clamp(clearance - 1, 0.01, standoff)).add(target);
      // Neither under a jetty nor out of a house.
      return { yaw, clearance: clearance - (this.world.isIndoors(direction) === this.indoors ? 0 : 1), eye: direction };
    });
    const { yaw, eye } = candidates.reduce((best, each) => (each.clearance > best.clearance + 0.01 ? each : best));
    this.heading = yaw;
    this.teleport(eye);
    this.pitch = clamp(Math.atan2(point.z - this.position.z, standoff), -0.6, point.z > this.position.z ? 0 : -0.2);
  }

  drag(right, dy) {
    this.heading += 0.004 * right;
    this.pitch = clamp(this.pitch - 0.004 * dy, -1.5, 1.5);
  }

  pan() {}

  /** Zooms the third-person camera, or else swims forward. */
  zoom(factor) {
    if (this.thirdPerson) this.distance = clamp(this.distance * factor, 2.5, 12);
    else this.velocity.addScaledVector(facing(this.heading, this.pitch), -12 * Math.log(factor)).clampLength(0, SPRINT);
  }

  /** Advances by one time step, and returns whether the diver moved. */
  step(seconds, { ahead, right, rise, turn, sprint }) {
    const before = this.position.clone();
    this.heading += 1.5 * turn * seconds;
    const command = facing(this.heading, this.pitch).multiplyScalar(ahead);
    command.addScaledVector(facing(this.heading + Math.PI / 2, 0), right).addScaledVector(UP, rise);
    this.velocity.lerp(
      command.clampLength(0, 1).multiplyScalar(sprint ? SPRINT : CRUISE),
      1 - Math.exp(-3.5 * seconds),
    );
    if (this.velocity.length() > 0.02) this.collideAndSlide(seconds);
    this.clampHeight();
    this.phase += seconds * (0.15 + 0.45 * Math.sqrt(this.velocity.length()));
    const turning = this.turnBody(1 - Math.exp(-4 * seconds));
    return Boolean(turn) || (turning && this.thirdPerson) || before.distanceTo(this.position) > 1e-5;
  }

  /** Collide and slide: moves one axis at a time, so that the diver slides along obstacles. */
  collideAndSlide(seconds) {
    const { position, world } = this;
    for (const axis of AXES) {
      const move = this.velocity[axis] * seconds;
      const direction = new THREE.Vector3();
      direction[axis] = Math.sign(move) || 1;
      const clearance = world.castRay(position, direction, Math.abs(move) + CLEARANCE)?.distance ?? Infinity;
      const next = position.clone().addScaledVector(direction, clamp(clearance - CLEARANCE, 0, Math.abs(move)));
      if (this.bedAt(next) <= Math.max(this.ceiling - CLEARANCE, this.bedAt(position))) position.copy(next);
    }
    // It drifts up over corals, which it would otherwise be looking at from inside.
    const coral = world.castRay(position.clone().addScaledVector(UP, 0.8), DOWN, 0.8 + CLEARANCE, true);
    if (coral?.part.grown) position.z += Math.min(1.2 * seconds, 0.8 + CLEARANCE - coral.distance);
  }

  clampHeight() {
    this.position.z = Math.max(Math.min(this.position.z, this.ceiling), this.bedAt(this.position) + CLEARANCE);
  }

  turnBody(fraction) {
    const tilt = clamp(0.3 * this.velocity.z, -0.7, 0.7) + 0.1;
    const target = new THREE.Quaternion().setFromEuler(new THREE.Euler(0, -tilt, Math.PI / 2 - this.heading, "ZYX"));
    return this.body.slerp(target, fraction).angleTo(target) > 0.01;
  }

  /** The pose, in the layout of `Animals.poses`. The avatar is hidden (NaN) in first person. */
  get pose() {
    const origin = new THREE.Vector3(-EYE_OFFSET, 0, -0.08).applyQuaternion(this.body).add(this.position);
    return [this.thirdPerson && !this.dry ? origin.x : Number.NaN, origin.y, origin.z, ...this.body, this.phase % 1];
  }

  updateCamera(camera) {
    const { position, world } = this;
    camera.fov = 62;
    camera.position.copy(position);
    orientCamera(camera, this.heading, this.pitch);
    if (!this.thirdPerson || this.dry) return;
    const back = facing(
      this.heading - 0.14 * Math.min(camera.aspect, 1.5),
      Math.max(this.pitch - 0.04, -1.55),
    ).negate();
    const clearance = world.castRay(position, back, this.distance + 0.3)?.distance ?? Infinity;
    const eye = camera.position.addScaledVector(back, clamp(clearance - 0.3, 0, this.distance));
    const surface = world.waterHeight(eye.x, eye.y);
    if (position.z < world.state.level - 0.4) eye.z = Math.max(Math.min(eye.z, surface - 0.25), this.bedAt(eye) + 0.2);
  }
}
