// The view state in the URL's hash, so that a link restores it. Invalid values are ignored.

import * as THREE from "three";
import { VIEWS } from "../world/world.js";
import { QUALITIES } from "./conditions.js";

export const MODES = ["overview", "dive", "follow"];
const { clamp, degToRad, radToDeg } = THREE.MathUtils;

export function readUrlState(app) {
  const params = new URLSearchParams(location.hash.slice(1));
  const numbers = (key, count) => {
    const values = (params.get(key) ?? "").split(",").map(Number.parseFloat);
    return values.length === count && values.every((each) => Math.abs(each) < 1e8) ? values : null;
  };
  if (Object.keys(QUALITIES).includes(params.get("quality"))) app.setQuality(params.get("quality"));
  if (VIEWS.includes(params.get("view"))) app.setView(params.get("view"));
  if (MODES.includes(params.get("mode"))) app.setMode(params.get("mode"));
  const { rig, orbit, diver, world } = app;
  const [at, heading, pitch, distance] = [
    numbers("at", 3),
    ...["heading", "pitch", "distance"].map((key) => numbers(key, 1)),
  ];
  if (heading) rig.heading = degToRad(heading[0]);
  if (pitch) rig.pitch = degToRad(clamp(pitch[0], -90, rig === orbit ? -3 : 86));
  if (distance && rig === orbit) orbit.zoom(distance[0] / orbit.distance);
  if (at && rig === orbit) orbit.position.copy(world.fromWorld(at));
  if (at && rig === diver) diver.teleport(world.fromWorld(at));
  app.redraw();
}

export function writeUrlState({ mode, quality, rig, orbit, world }) {
  const round = (value) => Number(value.toFixed(2));
  const keys = { mode, view: world.display.view, at: [...rig.position.clone().add(world.origin)].map(round) };
  Object.assign(keys, { heading: round(radToDeg(rig.heading) % 360), pitch: round(radToDeg(rig.pitch)) });
  if (rig === orbit) keys.distance = round(orbit.distance);
  if (quality !== "auto") keys.quality = quality;
  const hash = `#${Object.entries(keys)
    .map((pair) => pair.join("="))
    .join("&")}`;
  if (hash !== location.hash) history.replaceState(null, "", hash);
}
