// Live OctoMap view, coloured by height, with the vehicle's track and its tasks' positions.

import * as THREE from "three";
import { element, setText } from "../shared/dom.js";
import { OrbitControls } from "./orbit_controls.js";
import { FramePresenter } from "./presenter.js";
import { Tile } from "./tiles.js";

const MAX_CELLS = 500000;
const MAX_TRACK_POINTS = 20000;
/** Codes in the last number of a row from the simulator, besides 0, which is an occupied cell. */
const [CLEARED, RESIZED] = [1, 2];
/** Maximum camera distance, from which the whole of an OctoMap is visible [cells]. */
const MAX_DISTANCE = 90000;
/** Minimum interval between redraws, when the tile is small and when it is large [ms]. */
const REDRAW_INTERVALS = [500, 100];

const VERTEX = /* glsl */ `
uniform float cell, pixels, lowest, highest;
varying vec3 tint;

void main() {
  vec3 center = (position + 0.5) * cell;
  float rise = (center.z - lowest) / max(highest - lowest, 1.0);
  tint = mix(mix(vec3(0.2, 0.24, 0.62), vec3(0.1, 0.68, 0.66), min(2.0 * rise, 1.0)), vec3(0.98, 0.9, 0.3), max(2.0 * rise - 1.0, 0.0));
  tint *= 0.9 + 0.1 * mod(position.z, 2.0);
  gl_Position = projectionMatrix * modelViewMatrix * vec4(center, 1.0);
  gl_PointSize = max(1.15 * cell * pixels * projectionMatrix[1][1] / gl_Position.w, 1.0);
}`;
const FRAGMENT = "varying vec3 tint; void main() { gl_FragColor = vec4(tint, 1.0); }";

function dynamicGeometry(ArrayType, rows) {
  const attribute = new THREE.BufferAttribute(new ArrayType(3 * rows), 3).setUsage(THREE.DynamicDrawUsage);
  const geometry = new THREE.BufferGeometry().setAttribute("position", attribute);
  geometry.setDrawRange(0, 0);
  geometry.boundingSphere = new THREE.Sphere(undefined, Infinity);
  return geometry;
}

function uploadRows(geometry, rows) {
  const { position } = geometry.attributes;
  position.clearUpdateRanges();
  position.addUpdateRange(0, 3 * Math.max(rows, 1));
  position.needsUpdate = true;
  geometry.setDrawRange(0, rows);
}

export class MapTile extends Tile {
  constructor({ origin, cell }, signal) {
    super("OctoMap");
    Object.assign(this, { origin: new THREE.Vector3(...origin), rows: new Map(), goalLabels: [], drawnAt: 0 });
    Object.assign(this, { firstCell: cell, distanceRange: [3, MAX_DISTANCE * cell] });
    this.presenter = new FramePresenter(this.canvas);
    this.renderer = new THREE.WebGLRenderer({ canvas: this.presenter.canvas });
    this.renderer.setClearColor(0x030a10);
    this.camera = new THREE.PerspectiveCamera(45, 1, 0.2, 5000);
    this.camera.up.set(0, 0, 1);
    this.uniforms = { cell: { value: cell }, pixels: { value: 1 }, lowest: { value: 0 }, highest: { value: 0 } };
    const material = new THREE.ShaderMaterial({
      uniforms: this.uniforms,
      vertexShader: VERTEX,
      fragmentShader: FRAGMENT,
    });
    this.cells = new THREE.Points(dynamicGeometry(Int16Array, MAX_CELLS), material);
    this.track = new THREE.Line(
      dynamicGeometry(Float32Array, MAX_TRACK_POINTS),
      new THREE.LineBasicMaterial({ color: 0xe6f2f6 }),
    );
    const arrow = [
      [1.2, 0],
      [-0.8, 0.7],
      [-0.4, 0],
      [-0.8, -0.7],
    ].map((corner) => new THREE.Vector2(...corner));
    const markerMaterial = new THREE.MeshBasicMaterial({ color: 0xff7468, side: THREE.DoubleSide, depthTest: false });
    this.marker = new THREE.Mesh(new THREE.ShapeGeometry(new THREE.Shape(arrow)), markerMaterial);
    this.marker.renderOrder = 1;
    this.area = new THREE.LineLoop(dynamicGeometry(Float32Array, 4), new THREE.LineBasicMaterial({ color: 0x8a6d35 }));
    this.scene = new THREE.Scene().add(this.cells, this.track, this.marker, this.area);
    const onChange = (isPan) => Object.assign(this, { drawnAt: 0, dirty: true, panned: this.panned || isPan });
    this.orbit = new OrbitControls(
      this.canvas,
      { yaw: Math.PI / 2, pitch: -0.75, distance: 45, distanceRange: this.distanceRange },
      onChange,
      signal,
    );
    this.canvas.addEventListener("dblclick", () => Object.assign(this, { panned: false, dirty: true }), { signal });
    signal.addEventListener("abort", () => {
      this.renderer.dispose();
      this.renderer.forceContextLoss();
    });
  }

  /** Clears the map, for cells of the initial size doubled so many times. */
  clearMap(doublings) {
    this.rows.clear();
    this.uniforms.cell.value = this.firstCell * 2 ** doublings;
    this.distanceRange[1] = MAX_DISTANCE * this.uniforms.cell.value;
  }

  /** Rows of four numbers: a cell's indices and its state, or the doublings of the cell size and RESIZED. */
  onMessage(reset, bytes) {
    const { rows, uniforms } = this;
    const [updates, positions] = [new Int16Array(bytes), this.cells.geometry.attributes.position.array];
    const cellKey = (from, at) => (from[at] * 65536 + from[at + 1]) * 65536 + from[at + 2];
    if (reset) this.clearMap(0);
    for (let at = 0; at < updates.length; at += 4) {
      const key = cellKey(updates, at);
      const row = rows.get(key);
      if (updates[at + 3] === RESIZED) this.clearMap(updates[at]);
      else if (!updates[at + 3] && row === undefined && rows.size < MAX_CELLS) {
        const height = (updates[at + 2] + 0.5) * uniforms.cell.value;
        uniforms.lowest.value = Math.min(rows.size ? uniforms.lowest.value : height, height);
        uniforms.highest.value = Math.max(rows.size ? uniforms.highest.value : height, height);
        positions.set(updates.subarray(at, at + 3), 3 * rows.size);
        rows.set(key, rows.size);
      } else if (updates[at + 3] === CLEARED && row !== undefined) {
        const last = 3 * (rows.size - 1);
        rows.set(cellKey(positions, last), row).delete(key);
        positions.copyWithin(3 * row, last, last + 3);
      }
    }
    uploadRows(this.cells.geometry, rows.size);
    setText(this.footer, `${rows.size.toLocaleString("en")} cells of ${uniforms.cell.value} m`);
    this.dirty = true;
  }

  /** Sets up the goal markers of the selected vehicle. */
  setVehicle({ goals }) {
    for (const { label } of this.goalLabels) label.remove();
    this.goalLabels = goals.flatMap(({ task, position }, n) => {
      if (!position || goals[n].area) return [];
      const label = this.element.appendChild(element("span", { class: "flag", hidden: "" }, n + 1));
      return [{ label, task, point: new THREE.Vector3(...position).sub(this.origin) }];
    });
    this.searchArea = goals.find(({ area }) => area)?.area;
    this.time = Infinity;
  }

  update(now) {
    const { marker, track } = this;
    const { position } = track.geometry.attributes;
    const point = new THREE.Vector3(...now.position).sub(this.origin);
    let count = now.time < this.time ? 0 : track.geometry.drawRange.count;
    if (count === MAX_TRACK_POINTS) {
      count /= 2;
      position.array.copyWithin(0, 3 * count);
    }
    if (!count || point.distanceTo(new THREE.Vector3().fromBufferAttribute(position, count - 1)) > 0.25) {
      point.toArray(position.array, 3 * count);
      uploadRows(track.geometry, count + 1);
    }
    this.dirty ||= now.time !== this.time;
    this.time = now.time;
    marker.position.copy(point);
    marker.rotation.z = now.rpy[2];
    for (const { label, task } of this.goalLabels) label.classList.toggle("done", now.done[task]);
  }

  /** Outlines the search area at the vehicle's height, since the area has none. */
  outlineArea() {
    const [west, south, east, north] = this.searchArea;
    const corners = [
      [west, south],
      [east, south],
      [east, north],
      [west, north],
    ];
    const { x, y } = this.origin;
    this.area.geometry.attributes.position.array.set(
      corners.flatMap(([a, b]) => [a - x, b - y, this.marker.position.z]),
    );
    uploadRows(this.area.geometry, 4);
  }

  draw(now) {
    const { camera, orbit, marker } = this;
    const [width, height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    const resized = width !== this.canvas.width || height !== this.canvas.height;
    if (
      FramePresenter.busy ||
      !width ||
      !height ||
      !(resized || (this.dirty && now - this.drawnAt > REDRAW_INTERVALS[+this.isEnlarged]))
    )
      return;
    if (resized) this.renderer.setSize(width, height, false);
    if (!this.panned) orbit.target.copy(marker.position);
    orbit.updateCamera(camera);
    Object.assign(camera, { aspect: width / height, near: orbit.distance / 200, far: 5000 + 10 * orbit.distance });
    camera.updateProjectionMatrix();
    marker.scale.setScalar((7 * orbit.distance) / height);
    this.uniforms.pixels.value = height / 2;
    this.area.visible = Boolean(this.searchArea);
    if (this.searchArea) this.outlineArea();
    this.renderer.render(this.scene, camera);
    this.presenter.present();
    for (const { label, point } of this.goalLabels) {
      const { x, y, z } = point.clone().project(camera);
      label.hidden = Math.max(Math.abs(x), Math.abs(y), Math.abs(z)) > 1;
      label.style.translate = `${((1 + x) * width) / 2}px ${((1 - y) * height) / 2}px`;
    }
    Object.assign(this, { drawnAt: now, dirty: false });
  }
}
