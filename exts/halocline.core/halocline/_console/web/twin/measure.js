// The measuring tool. While its card is open, a click adds a point to the path.

import { actions, button, factList, note } from "./card.js";
import { depthProfile } from "./profile.js";

const MAX_POINTS = 100;

export class MeasureTool {
  constructor(app) {
    this.app = app;
    this.points = [];
  }

  add(point) {
    this.open([...this.points, point].slice(0, MAX_POINTS));
  }

  open(points = this.points) {
    this.points = points;
    const { chart, rows } = points.length > 1 ? depthProfile(this.app.bathymetry, points) : {};
    const undo = button("Undo", () => this.open(points.slice(0, -1)));
    const clear = button("Clear", () => this.open([]));
    undo.disabled = clear.disabled = !points.length;
    const prompt = points.length ? "Now choose where to measure to." : "Choose a point on the bed, or a marker.";
    this.app.card.open("measure", "Measure", [rows ? factList(rows) : note(prompt), chart, actions(undo, clear)]);
  }
}
