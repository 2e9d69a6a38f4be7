// The information cards: of a point, a marker, a transect, the marker list, and the world.

import { byId, element } from "../shared/dom.js";
import { metres } from "./bathymetry.js";
import { actions, button, checkbox, factList, note, styled } from "./card.js";
import { legendEntry } from "./legend.js";
import { depthProfile } from "./profile.js";

const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function markerBadge({ number, color }) {
  const [red, green, blue] = [1, 3, 5].map((at) => Number.parseInt(color.slice(at, at + 2), 16));
  const textColor = 0.3 * red + 0.6 * green + 0.1 * blue < 143 ? "#fff" : "#10202b";
  return styled(element("span", { class: "badge" }, String(number)), { background: color, color: textColor });
}

function photoButtons(app, { photos, title }) {
  return photos.map((number) => {
    const src = app.twin.photos[number];
    const enlarge = () => {
      Object.assign(byId("photo-image"), { src, alt: title });
      byId("photo-title").textContent = title;
      byId("photo").showModal();
    };
    return button(element("img", { src, alt: `Photo of ${title}` }), enlarge, { class: "photo" });
  });
}

const paragraph = ({ text }) => text && element("p", { class: "notes" }, text);
const diveButton = (app, point) =>
  button(app.walking ? "Go here" : "Dive here", () => app.diveTo(point), { class: "primary" });

function healthRows({ health, healthy_percent: percent }) {
  return [health && ["Health", capital(health)], percent !== null && ["Healthy coral", `${percent} %`]].filter(Boolean);
}

export function showPoint(app, hit) {
  const title = hit.part.bed ? (hit.point.z < app.world.state.level ? "The bed" : "Land") : hit.part.label;
  const rows = [...app.bathymetry.describe(hit.point), ["Source", app.bathymetry.sourceOf(hit)]];
  const measure = button("Measure from here", () => app.measure.open([hit.point]));
  app.card.open(
    "point",
    capital(title.replaceAll("-", " ")),
    [factList(rows), actions(diveButton(app, hit.point), measure)],
    hit,
  );
}

export function showMarker(app, marker) {
  const { markers } = app;
  const tape = marker.transect === null ? [] : [["Transect", marker.transect]];
  if (marker.distance !== null) tape.push(["Along it", metres(marker.distance, 1)]);
  const source = marker.measured === null ? [] : [["The bed here", marker.measured ? "Measured" : "A filled gap"]];
  const rows = [...healthRows(marker), ...marker.details, ...tape, ...app.bathymetry.describe(marker.point), ...source];
  const next = button("Next marker", () => app.goToMarker(markers[marker.number % markers.length]));
  const contents = [...photoButtons(app, marker), paragraph(marker), factList(rows)];
  app.card.open("marker", marker.title, [...contents, actions(diveButton(app, marker.point), next)], marker);
}

function showTransect(app, transect) {
  const { chart, rows } = depthProfile(app.bathymetry, transect.points);
  const contents = [...photoButtons(app, transect), paragraph(transect), chart];
  contents.push(
    factList([...healthRows(transect), ...transect.details, ...rows]),
    actions(diveButton(app, transect.points[0])),
  );
  app.card.open("transect", transect.title, contents, transect);
}

export function showList(app) {
  const row = (symbol, title, figure, click) =>
    element(
      "button",
      { type: "button", click },
      symbol,
      element("span", { class: "name" }, title),
      element("span", { class: "muted figure" }, figure),
    );
  const formatDepth = ({ point }) =>
    point.z > app.world.state.level ? "dry" : metres(app.world.state.level - point.z, 1);
  const markers = app.markers.map((each) =>
    row(markerBadge(each), each.title, formatDepth(each), () => app.goToMarker(each)),
  );
  const transects = app.transects.map((each) => {
    const symbol = styled(element("span", { class: "swatch" }), {
      width: "24px",
      height: "4px",
      background: "#ffd91a",
    });
    return row(symbol, each.title, "transect", () => showTransect(app, each));
  });
  const used = new Set(app.markers.map((each) => each.rating));
  const key = app.twin.ratings.filter(([rating]) => used.has(rating));
  app.card.open("markers", "Markers", [
    checkbox("Show them in the world", app.overlay.visible, (on) => {
      app.overlay.visible = on;
      app.redraw();
    }),
    element("div", { class: "listing" }, ...transects, ...markers),
    key.length && element("p", { class: "caption" }, "Their colours"),
    element("div", {}, ...key.map(([rating, color]) => legendEntry(capital(rating), color, "round"))),
  ]);
}

export function showAbout(app) {
  const { description, provenance, fish, release } = app.twin;
  const hatching = checkbox("Stripe what was not measured", app.world.display.hatching, (on) =>
    app.setDisplay({ hatching: on }),
  );
  app.card.open("about", "Measured or invented?", [
    paragraph({ text: description }),
    ...provenance.notes.map((text) => paragraph({ text })),
    provenance.kind !== "invented" && hatching,
    fish && note("The fish swim a stretch that was recorded from the simulator, out and back."),
    note(`Made with Halocline ${release}, and drawn with three.js.`),
  ]);
}
