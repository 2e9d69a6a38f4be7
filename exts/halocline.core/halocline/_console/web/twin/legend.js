// The legend of the view, and the gauges above it.

import { byId, element, setText } from "../shared/dom.js";
import { metres, niceFloor } from "./bathymetry.js";
import { note, styled } from "./card.js";

const COMPASS_POINTS = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"];
const rgb = (color, scale = 1) => `rgb(${color.slice(0, 3).map((each) => Math.round(each * scale))})`;

export function legendEntry(text, background, kind = "") {
  const swatch = styled(element("span", { class: `swatch ${kind}` }), { background });
  return element("div", { class: "entry" }, swatch, text);
}

/** Colours from shallow to deep, with as many of the contours' depths as there is room to write. */
function colorbar(colors, { low, high, gamma, levels }) {
  const ticks = element("div", { class: "ticks figure" });
  let lastTick = -1;
  for (const level of low ? levels : [0, ...levels]) {
    const fraction = ((level - low) / (high - low)) ** gamma;
    if (fraction - lastTick < 0.04 + 0.032 * String(level).length) continue;
    ticks.append(styled(element("span", {}, String(level)), { left: `${100 * fraction}%` }));
    lastTick = fraction;
  }
  return [styled(element("div", { class: "ramp" }), { background: `linear-gradient(to right, ${colors})` }), ticks];
}

/** Of pale sand, as `satelliteColor` in the shaders shows it. */
function satelliteSandColor(depth, { dimming, backscatter }, { glint, numbers: [through, deep, exposure] }) {
  return dimming.map((rate, band) => {
    const transmittance = Math.exp(-2 * rate * depth);
    const light =
      exposure * (through * (0.6 * transmittance + deep * backscatter[band] * (1 - transmittance)) + glint[band]);
    return light ** (1 / 2.2);
  });
}

export function showLegend({ world, twin }) {
  const { view, hatching } = world.display;
  const scale = twin.depthScale;
  const caption = (text) => element("p", { class: "caption" }, text);
  const contents = [];
  if (view === "depth") {
    const colors = scale.colors.map((color) => rgb(color));
    contents.push(caption("Depth of the bed, metres"), ...colorbar(colors, scale));
    if (scale.hasLand) contents.push(legendEntry("Land", rgb(scale.land[0], 255)));
  } else if (view === "satellite") {
    const depthAt = (i) => scale.low + (scale.high - scale.low) * (i / 20) ** (1 / scale.gamma);
    const colors = Array.from({ length: 21 }, (_, i) =>
      rgb(satelliteSandColor(depthAt(i), world.state.water, twin.satellite), 255),
    );
    contents.push(caption("Sand by depth, metres"), ...colorbar(colors, scale));
    contents.push(note("Simulated, not a photograph."));
  }
  if (hatching) contents.push(legendEntry("Invented, or filled in", "", "hatched"));
  byId("legend").replaceChildren(...contents);
}

export function showGauges({ world, rig, diver, orbit }) {
  const heading = ((Math.round((rig.heading * 180) / Math.PI) % 360) + 360) % 360;
  setText(byId("heading"), `${heading}° ${COMPASS_POINTS[Math.round(heading / 45) % 8]}`);
  byId("needle").setAttribute("transform", `rotate(${-heading})`);
  if (rig === orbit) {
    const length = niceFloor(110 * orbit.pixelSize);
    setText(byId("scale-length"), length < 1000 ? `${Number(length.toPrecision(1))} m` : `${length / 1000} km`);
    byId("scale").style.width = `${Math.round(length / orbit.pixelSize)}px`;
    return;
  }
  const altitude = diver.position.z - diver.bedAt(diver.position);
  setText(byId("depth"), diver.dry ? "dry" : metres(Math.max(world.state.level - diver.position.z, 0), 1));
  setText(byId("altitude"), Number.isFinite(altitude) ? metres(altitude, 1) : "no bed");
}
