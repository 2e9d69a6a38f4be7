// The legend of the view, and the gauges above it.

import { byId, element, setText } from "../shared/dom.js";
import { metres, roundDown } from "./bathymetry.js";
import { note, styled } from "./card.js";

const POINTS = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"];
const rgb = (color, scale = 1) => `rgb(${color.slice(0, 3).map((each) => Math.round(each * scale))})`;

export function entry(text, background, kind = "") {
  const swatch = styled(element("span", { class: `swatch ${kind}` }), { background });
  return element("div", { class: "entry" }, swatch, text);
}

/** Colours from shallow to deep, with as many of the contours' depths as there is room to write. */
function ramp(colors, { low, high, gamma, levels }) {
  const ticks = element("div", { class: "ticks figure" });
  let taken = -1;
  for (const level of low ? levels : [0, ...levels]) {
    const share = ((level - low) / (high - low)) ** gamma;
    if (share - taken < 0.04 + 0.032 * String(level).length) continue;
    ticks.append(styled(element("span", {}, String(level)), { left: `${100 * share}%` }));
    taken = share;
  }
  return [styled(element("div", { class: "ramp" }), { background: `linear-gradient(to right, ${colors})` }), ticks];
}

/** Of pale sand, as `satelliteColor` in the shaders shows it. */
function satelliteSandColor(depth, { dimming, backscatter }, { glint, numbers: [through, deep, exposure] }) {
  return dimming.map((rate, band) => {
    const passed = Math.exp(-2 * rate * depth);
    const light = exposure * (through * (0.6 * passed + deep * backscatter[band] * (1 - passed)) + glint[band]);
    return light ** (1 / 2.2);
  });
}

export function showLegend({ world, twin }) {
  const { view, marking } = world.look;
  const scale = twin.depthScale;
  const caption = (text) => element("p", { class: "caption" }, text);
  const contents = [];
  if (view === "depth") {
    const colors = scale.colors.map((color) => rgb(color));
    contents.push(caption("Depth of the bed, metres"), ...ramp(colors, scale));
    if (scale.hasLand) contents.push(entry("Land", rgb(scale.land[0], 255)));
  } else if (view === "satellite") {
    const depthAt = (i) => scale.low + (scale.high - scale.low) * (i / 20) ** (1 / scale.gamma);
    const colors = Array.from({ length: 21 }, (_, i) =>
      rgb(satelliteSandColor(depthAt(i), world.state.water, twin.satellite), 255),
    );
    contents.push(caption("Sand by depth, metres"), ...ramp(colors, scale));
    contents.push(note("Simulated, not a photograph."));
  }
  if (marking) contents.push(entry("Invented, or filled in", "", "hatched"));
  byId("legend").replaceChildren(...contents);
}

export function showGauges({ world, rig, diver, orbit }) {
  const heading = ((Math.round((rig.heading * 180) / Math.PI) % 360) + 360) % 360;
  setText(byId("heading"), `${heading}° ${POINTS[Math.round(heading / 45) % 8]}`);
  byId("needle").setAttribute("transform", `rotate(${-heading})`);
  if (rig === orbit) {
    const length = roundDown(110 * orbit.metres);
    setText(byId("scale-length"), length < 1000 ? `${Number(length.toPrecision(1))} m` : `${length / 1000} km`);
    byId("scale").style.width = `${Math.round(length / orbit.metres)}px`;
    return;
  }
  const altitude = diver.position.z - diver.bedAt(diver.position);
  setText(byId("depth"), diver.dry ? "dry" : metres(Math.max(world.state.level - diver.position.z, 0), 1));
  setText(byId("altitude"), Number.isFinite(altitude) ? metres(altitude, 1) : "no bed");
}
