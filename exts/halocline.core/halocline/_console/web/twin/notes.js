// The cards of a point, a marker, a transect, the list of those, and the world itself.

import { byId, element } from "../shared/dom.js";
import { metres } from "./bathymetry.js";
import { actions, button, checkbox, facts, note, styled } from "./card.js";
import { entry } from "./legend.js";
import { profileOf } from "./profile.js";

const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function badgeOf({ number, color }) {
  const [red, green, blue] = [1, 3, 5].map((at) => Number.parseInt(color.slice(at, at + 2), 16));
  const ink = 0.3 * red + 0.6 * green + 0.1 * blue < 143 ? "#fff" : "#10202b";
  return styled(element("span", { class: "badge" }, String(number)), { background: color, color: ink });
}

function photosOf(app, { photos, title }) {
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

const textOf = ({ text }) => text && element("p", { class: "notes" }, text);
const diveTo = (app, point) =>
  button(app.walking ? "Go here" : "Dive here", () => app.diveTo(point), { class: "primary" });

function healthOf({ health, healthy_percent: percent }) {
  return [health && ["Health", capital(health)], percent !== null && ["Healthy coral", `${percent} %`]].filter(Boolean);
}

export function showPoint(app, hit) {
  const title = hit.part.bed ? (hit.point.z < app.world.state.level ? "The bed" : "Land") : hit.part.label;
  const rows = [...app.chart.factsOf(hit.point), ["Source", app.chart.sourceOf(hit)]];
  const measure = button("Measure from here", () => app.measure.open([hit.point]));
  app.card.open(
    "point",
    capital(title.replaceAll("-", " ")),
    [facts(rows), actions(diveTo(app, hit.point), measure)],
    hit,
  );
}

export function showMarker(app, marker) {
  const { markers } = app;
  const tape = marker.transect === null ? [] : [["Transect", marker.transect]];
  if (marker.distance !== null) tape.push(["Along it", metres(marker.distance, 1)]);
  const source = marker.measured === null ? [] : [["The bed here", marker.measured ? "Measured" : "A filled gap"]];
  const rows = [...healthOf(marker), ...marker.details, ...tape, ...app.chart.factsOf(marker.point), ...source];
  const next = button("Next marker", () => app.visit(markers[marker.number % markers.length]));
  const contents = [...photosOf(app, marker), textOf(marker), facts(rows)];
  app.card.open("marker", marker.title, [...contents, actions(diveTo(app, marker.point), next)], marker);
}

function showTransect(app, transect) {
  const { chart, rows } = profileOf(app.chart, transect.points);
  const contents = [...photosOf(app, transect), textOf(transect), chart];
  contents.push(facts([...healthOf(transect), ...transect.details, ...rows]), actions(diveTo(app, transect.points[0])));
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
  const depthOf = ({ point }) => (point.z > app.world.state.level ? "dry" : metres(app.world.state.level - point.z, 1));
  const markers = app.markers.map((each) => row(badgeOf(each), each.title, depthOf(each), () => app.visit(each)));
  const tapes = app.transects.map((each) => {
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
    checkbox("Show them in the world", app.overlay.showing, (on) => {
      app.overlay.showing = on;
      app.redraw();
    }),
    element("div", { class: "listing" }, ...tapes, ...markers),
    key.length && element("p", { class: "caption" }, "Their colours"),
    element("div", {}, ...key.map(([rating, color]) => entry(capital(rating), color, "round"))),
  ]);
}

export function showAbout(app) {
  const { description, provenance, fish, release } = app.twin;
  const marking = checkbox("Stripe what was not measured", app.world.look.marking, (on) => app.look({ marking: on }));
  app.card.open("about", "Measured or invented?", [
    textOf({ text: description }),
    ...provenance.notes.map((text) => textOf({ text })),
    provenance.kind !== "invented" && marking,
    fish && note("The fish swim a stretch that was recorded from the simulator, out and back."),
    note(`Made with Halocline ${release}, and drawn with three.js.`),
  ]);
}
