// The twin's application state, its actions, and its frame loop.

import * as THREE from "three";
import { byId, setText } from "../shared/dom.js";
import { AnimalPlayback } from "./animal_playback.js";
import { Bathymetry } from "./bathymetry.js";
import { CardPanel } from "./card.js";
import { Conditions, QUALITIES } from "./conditions.js";
import { Diver } from "./diver.js";
import { showMarker, showPoint } from "./info_cards.js";
import { showGauges, showLegend } from "./legend.js";
import { MeasureTool } from "./measure.js";
import { DEFAULT_PITCH, facing, NADIR_PITCH, OrbitCamera } from "./orbit.js";
import { Overlay } from "./overlay.js";
import { ProgressiveRefiner } from "./progressive.js";
import { writeUrlState } from "./url_state.js";

const HINTS = {
  overview: [
    "Drag to turn, scroll to zoom, and click the bed for its depth.",
    "Drag to turn, pinch to zoom, and tap the bed for its depth.",
  ],
  dive: [
    "Drag to look round. Move with W A S D, up with E and down with Q.",
    "Drag to look round, and move with the stick.",
  ],
};
const SLOW_HINT = "This computer draws slowly, so the picture holds still when you do.";
/** The diver's maximum time step, and the maximum elapsed time counted for one frame [s]. */
const [MAX_STEP, MAX_FRAME_TIME] = [0.1, 0.5];

export class App {
  constructor(world) {
    const { twin } = world.data;
    Object.assign(this, { world, twin, time: 0, quality: "auto", dismissedHints: new Set() });
    this.motionEnabled = !matchMedia("(prefers-reduced-motion: reduce)").matches;
    world.display.whiteBalance = 1;
    this.markers = twin.markers.map((each) => ({ ...each, point: world.fromWorld(each.position) }));
    this.transects = twin.transects.map((each) => ({ ...each, points: each.corners.map((at) => world.fromWorld(at)) }));
    this.card = new CardPanel(() => this.redraw());
    this.bathymetry = new Bathymetry(world);
    this.playback = new AnimalPlayback(world);
    this.orbit = new OrbitCamera(world);
    this.diver = new Diver(world);
    this.conditions = new Conditions(this);
    this.measure = new MeasureTool(this);
    const start = world.fromWorld(twin.start.position);
    this.cut = twin.cut === null ? null : twin.cut - world.origin.z;
    this.diver.indoors = this.cut !== null || (twin.provenance.kind === "own" && world.isIndoors(start));
    this.bathymetry.indoors = this.diver.indoors;
    this.diver.approach(start, THREE.MathUtils.degToRad(twin.start.heading));
    this.walking = this.diver.indoors && this.diver.dry;
    if (this.walking) setText(document.querySelector("[data-mode=dive]"), "Walk");
    document.querySelector("[data-mode=follow]").hidden = this.walking;
    this.overlay = new Overlay(this);
    this.refiner = new ProgressiveRefiner(world);
    const isEmpty = !world.data.parts.length;
    this.setMode(this.bathymetry.indoors || isEmpty ? "dive" : "overview");
    this.setView(twin.hidden && this.mode === "overview" ? "depth" : "natural");
  }

  redraw() {
    this.dirty = true;
  }

  setPressed(kind, selected) {
    for (const each of document.querySelectorAll(`[data-${kind}]`)) {
      each.setAttribute("aria-pressed", each.dataset[kind] === selected);
    }
  }

  setMode(requested) {
    const mode = this.walking && requested === "follow" ? "dive" : requested;
    const overview = mode === "overview";
    // A user who dives from the satellite view expects to be under water.
    if (!overview && this.world.display.view === "satellite") this.setView("natural");
    this.mode = mode;
    this.rig = overview ? this.orbit : this.diver;
    // Open water is dark from above, so the exposure is raised.
    this.world.display.airExposure = overview && !this.twin.depthScale.hasLand ? 2.2 : 1;
    this.world.display.cut = overview ? this.cut : null;
    this.diver.thirdPerson = mode === "follow";
    byId("twin").classList.toggle("overview", overview);
    this.setPressed("mode", mode);
    this.showHint(overview ? "overview" : "dive");
    this.redraw();
  }

  setView(view) {
    if (view === "satellite") {
      this.setMode("overview");
      Object.assign(this.orbit, { heading: 0, pitch: NADIR_PITCH });
    }
    // From straight above, the sun's glitter hides the bed.
    if (view === "natural" && this.orbit.pitch === NADIR_PITCH) this.orbit.pitch = DEFAULT_PITCH;
    this.setPressed("view", view);
    this.setDisplay({ view });
  }

  setDisplay(changes) {
    Object.assign(this.world.display, changes);
    this.legendWater = null;
    this.redraw();
  }

  setQuality(name) {
    this.quality = name;
    this.world.pacer.fixed = QUALITIES[name];
    this.redraw();
  }

  /** Shows a camera mode's hint, until the user first acts in that mode. */
  showHint(name) {
    this.activeHint = name;
    const touch = Number(byId("twin").classList.contains("touched"));
    setText(byId("hint"), name && !this.dismissedHints.has(name) ? HINTS[name][touch] : "");
  }

  onInput() {
    this.dismissedHints.add(this.activeHint);
    this.showHint(null);
    this.redraw();
  }

  /** Ray picking: the hit at a pixel of the page, as `World.castRay` returns it. */
  pick(x, y) {
    const { camera, canvas, display } = this.world;
    const caster = new THREE.Raycaster();
    caster.setFromCamera(
      new THREE.Vector2((2 * x) / canvas.clientWidth - 1, 1 - (2 * y) / canvas.clientHeight),
      camera,
    );
    const { origin, direction } = caster.ray;
    if (display.cut !== null && origin.z > display.cut) {
      if (direction.z >= 0) return null;
      origin.addScaledVector(direction, (display.cut - origin.z) / direction.z);
    }
    return this.world.castRay(origin, direction, Infinity, display.view !== "depth");
  }

  tap(x, y) {
    const hit = this.pick(x, y);
    if (this.card.name === "measure") return hit && this.measure.add(hit.point);
    return hit ? showPoint(this, hit) : this.card.close();
  }

  selectMarker(marker) {
    if (this.card.name === "measure") this.measure.add(marker.point);
    else showMarker(this, marker);
  }

  /** Shows a marker's card, and brings the camera to it. */
  goToMarker(marker) {
    showMarker(this, marker);
    if (this.rig === this.diver) return this.diver.approach(marker.point, this.diver.heading);
    this.orbit.position.copy(marker.point);
    this.orbit.distance = Math.min(this.orbit.distance, 0.3 * this.orbit.span);
  }

  diveTo(point) {
    this.diver.approach(point, this.rig.heading);
    if (this.mode !== "overview") return this.redraw();
    this.setView("natural");
    this.setMode("dive");
  }

  /** Whether the scene is animating without input. */
  get animating() {
    return this.motionEnabled && this.world.display.view !== "depth" && !this.world.pacer.tooSlow;
  }

  /** Called on every animation frame. While nothing changes it draws nothing. */
  frame(seconds, command) {
    const elapsed = Math.min(seconds, MAX_FRAME_TIME);
    const steps = Math.ceil(elapsed / MAX_STEP);
    for (let step = 0; step < steps; step++) if (this.rig.step(elapsed / steps, command)) this.redraw();
    if (command.ahead || command.right || command.rise) this.onInput();
    const { animating, refiner, world } = this;
    if (animating || (this.motionEnabled && this.dirty && world.pacer.tooSlow)) this.time += elapsed;
    if (this.wasAnimating && !animating) {
      this.redraw();
      if (world.pacer.tooSlow && this.motionEnabled) setText(byId("hint"), SLOW_HINT);
    }
    this.wasAnimating = animating;
    if (!this.dirty && !animating) refiner.step();
    else if (!world.pacer.busy) this.draw();
    const idle = !this.dirty && !world.pacer.inFlight && !refiner.tiles.length;
    if (byId("twin").getAttribute("aria-busy") !== String(!idle)) byId("twin").setAttribute("aria-busy", !idle);
  }

  draw() {
    const { diver, world } = this;
    this.conditions.update(this.time);
    this.rig.updateCamera(world.camera);
    const torch = { position: diver.position, axis: facing(diver.heading, diver.pitch), intensity: 9, sharpness: 7 };
    world.extraLamps = this.conditions.isDark && this.rig === diver ? [{ ...torch, metered: true }] : [];
    this.playback.update(this.time, diver.pose);
    if (!world.render()) return;
    this.refiner.begin(!this.animating);
    this.overlay.update();
    showGauges(this);
    if (this.legendWater !== world.state.water) showLegend(this);
    this.legendWater = world.state.water;
    if (!this.dirty) return;
    this.dirty = false;
    // Debounced, since a browser limits the rate of URL changes.
    clearTimeout(this.urlTimer);
    this.urlTimer = setTimeout(() => writeUrlState(this), 500);
  }
}
