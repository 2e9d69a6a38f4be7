// The DOM and SVG overlay on the 3D view: markers' pins, transects, and the path that is being measured.

import * as THREE from "three";
import { byId, svg } from "../shared/dom.js";
import { metres } from "./bathymetry.js";
import { button } from "./card.js";
import { badgeOf } from "./notes.js";

const MAX_PINS = 200;
/** A pin within this of a nearer one shrinks to a dot [px]. */
const CROWDED = 26;
const NEAR_PLANE = 0.2;
/** Maximum distances at which a diver is shown a pin, and a transect [m]. */
const [PIN_RANGE, TRANSECT_RANGE] = [45, 22];

export class Overlay {
  constructor(app) {
    this.app = app;
    this.showing = true;
    this.pins = new Map();
    this.tapes = app.transects.map(({ points }) => {
      const draped = app.chart.draped(points, Math.min(200, 4000 / app.transects.length));
      return draped.every((point) => point.z > -Infinity) ? draped : points;
    });
  }

  /** Transforms a point to the camera's frame. */
  viewed(point) {
    return point.clone().applyMatrix4(this.app.world.camera.matrixWorldInverse);
  }

  /** Projects a point from the camera's frame to the page's pixels; null if it is behind the camera. */
  toScreen(viewed) {
    if (viewed.z > -NEAR_PLANE / 2) return null;
    const { x, y } = viewed.clone().applyMatrix4(this.app.world.camera.projectionMatrix);
    return new THREE.Vector2(((1 + x) * this.width) / 2, ((1 - y) * this.height) / 2);
  }

  pathOf(points, range) {
    const viewed = points.map((point) => this.viewed(point));
    let path = "";
    for (let i = 1; i < viewed.length; i++) {
      const [far, near] = [viewed[i - 1], viewed[i]].sort((a, b) => a.z - b.z);
      if (far.z > -NEAR_PLANE || near.length() > range) continue;
      const clipped = near.z > -NEAR_PLANE ? far.clone().lerp(near, (-NEAR_PLANE - far.z) / (near.z - far.z)) : near;
      path += `M${[far, clipped].map((end) => [...this.toScreen(end)].map((each) => each.toFixed(1))).join("L")}`;
    }
    return path;
  }

  show() {
    const { canvas } = this.app.world;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    const diving = this.app.rig !== this.app.orbit;
    this.showPins(diving ? PIN_RANGE : Infinity);
    this.showLines(diving ? TRANSECT_RANGE : Infinity);
  }

  showLines(range) {
    const { card, measure } = this.app;
    const way = card.name === "measure" ? measure.points : card.name === "point" ? [card.subject.point] : [];
    const tapes = this.showing ? this.tapes.map((tape) => this.pathOf(tape, range)).join("") : "";
    const shapes = Object.entries({ tape: tapes, way: this.pathOf(way, Infinity) })
      .filter(([, d]) => d)
      .flatMap(([kind, d]) => [svg("path", { class: "casing", d }), svg("path", { class: kind, d })]);
    for (const [i, point] of way.entries()) {
      const spot = this.toScreen(this.viewed(point));
      if (spot) shapes.push(svg("circle", { cx: spot.x, cy: spot.y, r: 6 }));
      const middle = i && this.toScreen(this.viewed(point.clone().lerp(way[i - 1], 0.5)));
      if (middle) shapes.push(svg("text", { x: middle.x, y: middle.y - 12 }, metres(point.distanceTo(way[i - 1]))));
    }
    if (shapes.length || byId("lines").firstChild) byId("lines").replaceChildren(...shapes);
  }

  showPins(range) {
    const { app } = this;
    const inView = [];
    for (const marker of this.showing ? app.markers : []) {
      const viewed = this.viewed(marker.point);
      const [spot, chosen] = [this.toScreen(viewed), marker === app.card.subject];
      if (!spot || spot.x < 0 || spot.x > this.width || spot.y < 0 || spot.y > this.height + 40) continue;
      if (chosen || viewed.length() < range)
        inView.push({ marker, spot, chosen, distance: chosen ? 0 : viewed.length() });
    }
    const shown = inView.sort((a, b) => a.distance - b.distance).slice(0, MAX_PINS);
    const [earlier, whole] = [this.pins, []];
    this.pins = new Map();
    for (const { marker, spot, chosen } of shown) {
      const pin = earlier.get(marker) ?? this.pinOf(marker);
      const crowded = whole.some((other) => other.distanceTo(spot) < CROWDED);
      if (!crowded) whole.push(spot);
      pin.classList.toggle("crowded", crowded);
      pin.classList.toggle("chosen", chosen);
      pin.style.transform = `translate(${spot.x.toFixed(1)}px, ${spot.y.toFixed(1)}px)`;
      this.pins.set(marker, pin);
    }
    for (const [marker, pin] of earlier) if (!this.pins.has(marker)) pin.remove();
  }

  pinOf(marker) {
    const attributes = { class: "pin", title: marker.title, "aria-label": marker.title };
    return byId("pins").appendChild(button(badgeOf(marker), () => this.app.choose(marker), attributes));
  }
}
