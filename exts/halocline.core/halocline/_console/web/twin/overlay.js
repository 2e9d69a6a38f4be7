// The DOM and SVG overlay on the 3D view: markers' pins, transects, and the path that is being measured.

import * as THREE from "three";
import { byId, svg } from "../shared/dom.js";
import { metres } from "./bathymetry.js";
import { button } from "./card.js";
import { markerBadge } from "./info_cards.js";

const MAX_PINS = 200;
/** A pin within this of a nearer one shrinks to a dot [px]. */
const DECLUTTER_RADIUS = 26;
const NEAR_PLANE = 0.2;
/** Maximum distances at which a diver is shown a pin, and a transect [m]. */
const [PIN_RANGE, TRANSECT_RANGE] = [45, 22];

export class Overlay {
  constructor(app) {
    this.app = app;
    this.visible = true;
    this.pins = new Map();
    this.transects = app.transects.map(({ points }) => {
      const draped = app.bathymetry.drape(points, Math.min(200, 4000 / app.transects.length));
      return draped.every((point) => point.z > -Infinity) ? draped : points;
    });
  }

  /** Transforms a point to the camera's frame. */
  toCameraFrame(point) {
    return point.clone().applyMatrix4(this.app.world.camera.matrixWorldInverse);
  }

  /** Projects a point from the camera's frame to the page's pixels; null if it is behind the camera. */
  toScreen(local) {
    if (local.z > -NEAR_PLANE / 2) return null;
    const { x, y } = local.clone().applyMatrix4(this.app.world.camera.projectionMatrix);
    return new THREE.Vector2(((1 + x) * this.width) / 2, ((1 - y) * this.height) / 2);
  }

  svgPath(points, range) {
    const local = points.map((point) => this.toCameraFrame(point));
    let path = "";
    for (let i = 1; i < local.length; i++) {
      const [far, near] = [local[i - 1], local[i]].sort((a, b) => a.z - b.z);
      if (far.z > -NEAR_PLANE || near.length() > range) continue;
      const clipped = near.z > -NEAR_PLANE ? far.clone().lerp(near, (-NEAR_PLANE - far.z) / (near.z - far.z)) : near;
      path += `M${[far, clipped].map((end) => [...this.toScreen(end)].map((each) => each.toFixed(1))).join("L")}`;
    }
    return path;
  }

  update() {
    const { canvas } = this.app.world;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    const diving = this.app.rig !== this.app.orbit;
    this.showPins(diving ? PIN_RANGE : Infinity);
    this.showLines(diving ? TRANSECT_RANGE : Infinity);
  }

  showLines(range) {
    const { card, measure } = this.app;
    const waypoints = card.name === "measure" ? measure.points : card.name === "point" ? [card.subject.point] : [];
    const transects = this.visible ? this.transects.map((tape) => this.svgPath(tape, range)).join("") : "";
    const shapes = Object.entries({ tape: transects, way: this.svgPath(waypoints, Infinity) })
      .filter(([, d]) => d)
      .flatMap(([kind, d]) => [svg("path", { class: "casing", d }), svg("path", { class: kind, d })]);
    for (const [i, point] of waypoints.entries()) {
      const pixel = this.toScreen(this.toCameraFrame(point));
      if (pixel) shapes.push(svg("circle", { cx: pixel.x, cy: pixel.y, r: 6 }));
      const middle = i && this.toScreen(this.toCameraFrame(point.clone().lerp(waypoints[i - 1], 0.5)));
      if (middle)
        shapes.push(svg("text", { x: middle.x, y: middle.y - 12 }, metres(point.distanceTo(waypoints[i - 1]))));
    }
    if (shapes.length || byId("lines").firstChild) byId("lines").replaceChildren(...shapes);
  }

  showPins(range) {
    const { app } = this;
    const inView = [];
    for (const marker of this.visible ? app.markers : []) {
      const local = this.toCameraFrame(marker.point);
      const [pixel, selected] = [this.toScreen(local), marker === app.card.subject];
      if (!pixel || pixel.x < 0 || pixel.x > this.width || pixel.y < 0 || pixel.y > this.height + 40) continue;
      if (selected || local.length() < range)
        inView.push({ marker, pixel, selected, distance: selected ? 0 : local.length() });
    }
    const shown = inView.sort((a, b) => a.distance - b.distance).slice(0, MAX_PINS);
    const [previous, fullSize] = [this.pins, []];
    this.pins = new Map();
    for (const { marker, pixel, selected } of shown) {
      const pin = previous.get(marker) ?? this.createPin(marker);
      const crowded = fullSize.some((other) => other.distanceTo(pixel) < DECLUTTER_RADIUS);
      if (!crowded) fullSize.push(pixel);
      pin.classList.toggle("crowded", crowded);
      pin.classList.toggle("chosen", selected);
      pin.style.transform = `translate(${pixel.x.toFixed(1)}px, ${pixel.y.toFixed(1)}px)`;
      this.pins.set(marker, pin);
    }
    for (const [marker, pin] of previous) if (!this.pins.has(marker)) pin.remove();
  }

  createPin(marker) {
    const attributes = { class: "pin", title: marker.title, "aria-label": marker.title };
    return byId("pins").appendChild(button(markerBadge(marker), () => this.app.selectMarker(marker), attributes));
  }
}
