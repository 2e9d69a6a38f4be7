// The mission screen: routes the simulator's messages to each panel, and the operator's commands back.

import { byId, element, setText } from "../shared/dom.js";
import { AmbientAudio } from "./audio.js";
import { Controls, press } from "./controls.js";
import { Instruments } from "./instruments.js";
import { showScreen } from "./lobby.js";
import { MapTile } from "./map.js";
import { SceneView } from "./scene_view.js";
import { TeleopInput } from "./teleop.js";
import { Tiles } from "./tiles.js";

const NOTE_DURATION = 6000;
const MAX_NOTES = 3;
const ambience = new AmbientAudio();

export class Mission {
  constructor(info, link) {
    Object.assign(this, { info, link, lifetime: new AbortController(), now: null });
    this.open(this.lifetime.signal);
  }

  async open(signal) {
    const { info, link } = this;
    this.sceneView = new SceneView(() => this.setView("free"), signal);
    try {
      await this.sceneView.load(info.number);
      this.map = info.map && new MapTile(info.map, signal);
    } catch (error) {
      // The cameras and the instruments are enough to operate the vehicle.
      this.sceneView.absent = error.message;
    }
    if (signal.aborted) return;
    this.instruments = new Instruments(info);
    this.controls = new Controls(info, link);
    this.tiles = new Tiles(info.feeds, this.sceneView, this.map, link, () => this.showView());
    this.teleop = new TeleopInput(link, (name, which) => this.act(name, which), signal);
    this.bindEvents(signal);
    const draw = (now) => {
      if (signal.aborted) return;
      requestAnimationFrame(draw);
      if (this.sceneView.world) this.sceneView.draw(now);
      if (this.now) this.map?.draw(now);
    };
    requestAnimationFrame(draw);
    link.sendCommand("ready");
  }

  bindEvents(signal) {
    const { link } = this;
    const on = (target, name, listener) => target.addEventListener(name, listener, { signal });
    for (const name of ["sound", "pause"]) on(byId(name), "click", () => this.act(name));
    for (const name of ["restart", "back"]) on(byId(name), "click", () => link.sendCommand(name));
    for (const button of byId("views").children) on(button, "click", () => this.setView(button.dataset.view));
    on(byId("resume"), "click", () => link.sendCommand("pause", { on: false }));
    // The menu closes only when the simulator resumes.
    on(byId("menu"), "cancel", (event) => event.preventDefault());
    on(document, "visibilitychange", () => this.tiles.watch());
    // Or the space bar would press again whatever was last clicked.
    on(byId("mission"), "click", ({ detail, target }) => detail && target.closest("button")?.blur());
  }

  onMessage(message, bytes) {
    if (message.type === "note") this.note(message.text);
    else if (!this.teleop) return;
    else if (message.type === "readouts") this.show(message);
    else if (message.type === "state") this.sceneView.onMessage(message.state, bytes);
    else if (message.type === "picture") this.tiles.show(message, bytes);
    else if (message.type === "cells") this.map?.onMessage(message.anew, bytes);
  }

  show(now) {
    const { sceneView, tiles } = this;
    const vehicle = this.info.vehicles.find(({ name }) => name === now.vehicle);
    if (now.vehicle !== this.now?.vehicle) {
      if (sceneView.world) sceneView.follow(now.vehicle);
      this.map?.setVehicle(vehicle);
      tiles.setVehicle(now.vehicle);
      showScreen("mission");
    }
    this.now = now;
    this.instruments.show(now, vehicle);
    this.controls.show(now, vehicle, this.teleop.focused);
    this.map?.show(now);
    for (const tile of tiles.feedTiles) tile.age(now.time);
    if (now.paused !== byId("menu").open) byId("menu")[now.paused ? "showModal" : "close"]();
    const thrust = now.commands.reduce((most, each) => Math.max(most, Math.abs(each)), 0);
    ambience.play(!now.paused && (sceneView.world ? sceneView.submerged : now.depth > 0), thrust);
  }

  get view() {
    const { cameras, large } = this.tiles;
    if (large.includes(this.sceneView)) return this.sceneView.chasing ? "chase" : "free";
    return cameras.length > 1 && large.length === cameras.length ? "cameras" : null;
  }

  get views() {
    return ["chase", "free", ...(this.tiles.cameras.length > 1 ? ["cameras"] : [])];
  }

  setView(view) {
    if (view === "cameras") return this.tiles.enlarge(...this.tiles.cameras);
    if (this.sceneView.world) this.sceneView.chase(view === "chase");
    if (this.sceneView.isLarge) this.showView();
    else this.tiles.enlarge(this.sceneView);
  }

  showView() {
    for (const button of byId("views").children) {
      button.hidden = !this.views.includes(button.dataset.view);
      press(button, button.dataset.view === this.view);
    }
  }

  act(name, which) {
    if (!this.now) return;
    if (name === "pause") this.link.sendCommand(name, { on: !this.now.paused });
    else if (name === "help") byId("help").showModal();
    else if (name === "view") this.setView(this.views[(this.views.indexOf(this.view) + 1) % this.views.length]);
    else if (name === "tile") this.tiles.next();
    else if (name === "sound") {
      ambience.muted = !ambience.muted;
      setText(byId("sound"), ambience.muted ? "Sound off" : "Sound on");
    } else this.controls.act(name, which);
  }

  note(text) {
    const [notes, note] = [byId("notes"), element("p", {}, text)];
    notes.append(note);
    if (notes.children.length > MAX_NOTES) notes.firstChild.remove();
    setTimeout(() => note.remove(), NOTE_DURATION);
  }

  close() {
    this.lifetime.abort();
    ambience.play(false, 0);
    byId("menu").close();
    for (const id of ["notes", "stage", "strip"]) byId(id).replaceChildren();
  }
}
