// Entry point of the digital twin: loads the world, and binds the page's controls to it.

import { byId } from "../shared/dom.js";
import { loadWorld, VIEWS } from "../world/world.js";
import { App } from "./app.js";
import { showAbout, showList } from "./info_cards.js";
import { InputController } from "./input.js";
import { MODES, readUrlState } from "./url_state.js";

const PROVENANCE_LABELS = { invented: "Invented", surveyed: "Surveyed", own: "About" };

/** Shows a loading stage, and yields so that the text is painted before the work begins. */
function onProgress(stage) {
  byId("loading-stage").textContent = stage;
  return new Promise((resolve) => setTimeout(resolve, 30));
}

function fail(cause) {
  byId("loading").hidden = false;
  byId("loading-bar").hidden = true;
  byId("loading").setAttribute("role", "alert");
  byId("loading-title").textContent = "This world cannot be shown";
  byId("loading-stage").textContent = cause;
}

function bindControls(app) {
  const { canvas } = app.world;
  const cards = {
    markers: showList,
    about: showAbout,
    measure: () => app.measure.open(),
    conditions: () => app.conditions.open(),
  };
  const toggle = (name) => (app.card.name === name ? app.card.close() : cards[name](app));
  const clicks = { card: toggle, mode: (mode) => app.setMode(mode), view: (view) => app.setView(view) };
  for (const [kind, act] of Object.entries(clicks)) {
    for (const each of document.querySelectorAll(`[data-${kind}]`))
      each.addEventListener("click", () => act(each.dataset[kind]));
  }
  for (const each of document.querySelectorAll("[data-close]"))
    each.addEventListener("click", () => each.closest("dialog").close());
  byId("show-help").addEventListener("click", () => byId("help").showModal());
  byId("show-about").addEventListener("click", () => toggle("about"));
  addEventListener("resize", () => app.redraw());
  addEventListener("hashchange", () => readUrlState(app));
  addEventListener(
    "pointerdown",
    ({ pointerType }) => pointerType === "touch" && byId("twin").classList.add("touched"),
  );
  canvas.addEventListener("webglcontextlost", () => fail("The browser took its graphics away. Load the page again."));
  canvas.addEventListener("webglcontextrestored", () => {
    byId("loading").hidden = true;
    app.redraw();
  });

  const keys = {
    ...Object.fromEntries(MODES.map((mode, number) => [number + 1, () => app.setMode(mode)])),
    v: () => app.setView(VIEWS[(VIEWS.indexOf(app.world.display.view) + 1) % VIEWS.length]),
    m: () => toggle("measure"),
    h: () => byId("help").showModal(),
    "?": () => keys.h(),
    p: () => {
      app.motionEnabled = !app.motionEnabled;
      if (app.card.name === "conditions") app.conditions.open();
    },
    "+": () => app.rig.zoom(0.8),
    "=": () => keys["+"](),
    "-": () => app.rig.zoom(1.25),
    enter: () => app.tap(canvas.clientWidth / 2, canvas.clientHeight / 2),
    escape: () => app.card.close(),
  };
  const gestures = {
    drag: (right, down) => app.rig.drag(right, down),
    pan: (right, down) => app.rig.pan(right, down),
    zoom: (factor, x, y) => app.rig.zoom(factor, app.pick(x, y)?.point),
    tap: (x, y) => app.tap(x, y),
  };
  const withInputHook =
    (act) =>
    (...args) => {
      act(...args);
      app.onInput();
    };
  const key = (name) => {
    keys[name]?.();
    app.redraw();
  };
  return new InputController(canvas, {
    ...Object.fromEntries(Object.entries(gestures).map(([name, act]) => [name, withInputHook(act)])),
    key,
  });
}

async function start() {
  byId("twin").classList.toggle("touched", matchMedia("(pointer: coarse)").matches);
  const world = await loadWorld(byId("world"), "scene.js", onProgress);
  const { title, provenance, markers, transects } = world.data.twin;
  document.title = `${title} · Halocline`;
  byId("title").textContent = title;
  Object.assign(byId("show-about"), { textContent: PROVENANCE_LABELS[provenance.kind], className: provenance.kind });
  document.querySelector("[data-card=markers]").hidden = !markers.length && !transects.length;
  await onProgress("Lighting it");
  const app = new App(world);
  const input = bindControls(app);
  readUrlState(app);
  app.draw();
  while (world.pacer.inFlight) await onProgress("Lighting it");
  byId("loading").hidden = true;
  byId("twin").inert = false;
  let last = performance.now();
  const frame = () => {
    const now = performance.now();
    app.frame((now - last) / 1000, input.command);
    last = now;
    requestAnimationFrame(frame);
  };
  requestAnimationFrame(frame);
}

start().catch((error) => fail(error.message));
