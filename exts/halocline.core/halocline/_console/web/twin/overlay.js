// What is drawn over the world as part of the page: markers' pins, transects, and the way that is being measured.

import * as THREE from "three";
import { byId } from "../shared/dom.js";
import { button, drawn } from "./card.js";
import { metres } from "./chart.js";
import { badgeOf } from "./notes.js";

const MOST_PINS = 200;
/** A pin within this of a nearer one shrinks to a dot [px]. */
const CROWDED = 26;
const NEAREST = 0.2;
/** How far off a diver is still shown a pin, and a tape [m]. */
const [PIN_RANGE, TAPE_RANGE] = [45, 22];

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

  /** In the camera's frame. */
  viewed(point) {
    return point.clone().applyMatrix4(this.app.world.camera.matrixWorldInverse);
  }

  /** In the page's pixels; null if it is behind the eye. */
  spotOf(viewed) {
    if (viewed.z > -NEAREST / 2) return null;
    const { x, y } = viewed.clone().applyMatrix4(this.app.world.camera.projectionMatrix);
    return new THREE.Vector2(((1 + x) * this.width) / 2, ((1 - y) * this.height) / 2);
  }

  pathOf(points, range) {
    const viewed = points.map((point) => this.viewed(point));
    let path = "";
    for (let i = 1; i < viewed.length; i++) {
      const [far, near] = [viewed[i - 1], viewed[i]].sort((a, b) => a.z - b.z);
      if (far.z > -NEAREST || near.length() > range) continue;
      const clipped = near.z > -NEAREST ? far.clone().lerp(near, (-NEAREST - far.z) / (near.z - far.z)) : near;
      path += `M${[far, clipped].map((end) => [...this.spotOf(end)].map((each) => each.toFixed(1))).join("L")}`;
    }
    return path;
  }

  show() {
    const { canvas } = this.app.world;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    const diving = this.app.rig !== this.app.orbit;
    this.showPins(diving ? PIN_RANGE : Infinity);
    this.showLines(diving ? TAPE_RANGE : Infinity);
  }

  showLines(range) {
    const { card, measure } = this.app;
    const way = card.name === "measure" ? measure.points : card.name === "point" ? [card.subject.point] : [];
    const tapes = this.showing ? this.tapes.map((tape) => this.pathOf(tape, range)).join("") : "";
    const shapes = Object.entries({ tape: tapes, way: this.pathOf(way, Infinity) })
      .filter(([, d]) => d)
      .flatMap(([kind, d]) => [drawn("path", { class: "casing", d }), drawn("path", { class: kind, d })]);
    for (const [i, point] of way.entries()) {
      const spot = this.spotOf(this.viewed(point));
      if (spot) shapes.push(drawn("circle", { cx: spot.x, cy: spot.y, r: 6 }));
      const middle = i && this.spotOf(this.viewed(point.clone().lerp(way[i - 1], 0.5)));
      if (middle) shapes.push(drawn("text", { x: middle.x, y: middle.y - 12 }, metres(point.distanceTo(way[i - 1]))));
    }
    if (shapes.length || byId("lines").firstChild) byId("lines").replaceChildren(...shapes);
  }

  showPins(range) {
    const { app } = this;
    const inView = [];
    for (const marker of this.showing ? app.markers : []) {
      const viewed = this.viewed(marker.point);
      const [spot, chosen] = [this.spotOf(viewed), marker === app.card.subject];
      if (!spot || spot.x < 0 || spot.x > this.width || spot.y < 0 || spot.y > this.height + 40) continue;
      if (chosen || viewed.length() < range)
        inView.push({ marker, spot, chosen, distance: chosen ? 0 : viewed.length() });
    }
    const shown = inView.sort((a, b) => a.distance - b.distance).slice(0, MOST_PINS);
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
