// The screen of a mission: it passes on what the simulator says to each part, and the operator's wishes back.

import { byId, element, setText } from "../shared/dom.js";
import { Ambience } from "./ambience.js";
import { Controls, press } from "./controls.js";
import { Helm } from "./helm.js";
import { Instruments } from "./instruments.js";
import { showScreen } from "./lobby.js";
import { MapTile } from "./map.js";
import { Outlook } from "./outlook.js";
import { Tiles } from "./tiles.js";

const NOTE_LIFE = 6000;
const MOST_NOTES = 3;
const ambience = new Ambience();

export class Mission {
  constructor(fittings, link) {
    Object.assign(this, { fittings, link, ending: new AbortController(), now: null });
    this.open(this.ending.signal);
  }

  async open(signal) {
    const { fittings, link } = this;
    this.outlook = new Outlook(() => this.look("free"), signal);
    try {
      await this.outlook.load(fittings.number);
      this.map = fittings.map && new MapTile(fittings.map, signal);
    } catch (error) {
      // The cameras and the instruments are enough to fly by.
      this.outlook.absent = error.message;
    }
    if (signal.aborted) return;
    this.instruments = new Instruments(fittings);
    this.controls = new Controls(fittings, link);
    this.tiles = new Tiles(fittings.feeds, this.outlook, this.map, link, () => this.showView());
    this.helm = new Helm(link, (name, which) => this.act(name, which), signal);
    this.wire(signal);
    const draw = (now) => {
      if (signal.aborted) return;
      requestAnimationFrame(draw);
      if (this.outlook.world) this.outlook.draw(now);
      if (this.now) this.map?.draw(now);
    };
    requestAnimationFrame(draw);
    link.order("ready");
  }

  wire(signal) {
    const { link } = this;
    const on = (target, name, listener) => target.addEventListener(name, listener, { signal });
    for (const name of ["sound", "pause"]) on(byId(name), "click", () => this.act(name));
    for (const name of ["restart", "back"]) on(byId(name), "click", () => link.order(name));
    for (const button of byId("views").children) on(button, "click", () => this.look(button.dataset.view));
    on(byId("resume"), "click", () => link.order("pause", { on: false }));
    // The simulator closes the menu, by going on.
    on(byId("menu"), "cancel", (event) => event.preventDefault());
    on(document, "visibilitychange", () => this.tiles.watch());
    // Or the space bar would press again whatever was last clicked.
    on(byId("mission"), "click", ({ detail, target }) => detail && target.closest("button")?.blur());
  }

  hear(message, bytes) {
    if (message.type === "note") this.note(message.text);
    else if (!this.helm) return;
    else if (message.type === "readouts") this.show(message);
    else if (message.type === "state") this.outlook.hear(message.state, bytes);
    else if (message.type === "picture") this.tiles.show(message, bytes);
    else if (message.type === "cells") this.map?.hear(message.anew, bytes);
  }

  show(now) {
    const { outlook, tiles } = this;
    const vehicle = this.fittings.vehicles.find(({ name }) => name === now.vehicle);
    if (now.vehicle !== this.now?.vehicle) {
      if (outlook.world) outlook.follow(now.vehicle);
      this.map?.fit(vehicle);
      tiles.fit(now.vehicle);
      showScreen("mission");
    }
    this.now = now;
    this.instruments.show(now, vehicle);
    this.controls.show(now, vehicle, this.helm.focused);
    this.map?.show(now);
    for (const tile of tiles.fed) tile.age(now.time);
    if (now.paused !== byId("menu").open) byId("menu")[now.paused ? "showModal" : "close"]();
    const thrust = now.commands.reduce((most, each) => Math.max(most, Math.abs(each)), 0);
    ambience.play(!now.paused && (outlook.world ? outlook.submerged : now.depth > 0), thrust);
  }

  get view() {
    const { cameras, large } = this.tiles;
    if (large.includes(this.outlook)) return this.outlook.chasing ? "chase" : "free";
    return cameras.length > 1 && large.length === cameras.length ? "cameras" : null;
  }

  get views() {
    return ["chase", "free", ...(this.tiles.cameras.length > 1 ? ["cameras"] : [])];
  }

  look(view) {
    if (view === "cameras") return this.tiles.enlarge(...this.tiles.cameras);
    if (this.outlook.world) this.outlook.chase(view === "chase");
    if (this.outlook.isLarge) this.showView();
    else this.tiles.enlarge(this.outlook);
  }

  showView() {
    for (const button of byId("views").children) {
      button.hidden = !this.views.includes(button.dataset.view);
      press(button, button.dataset.view === this.view);
    }
  }

  act(name, which) {
    if (!this.now) return;
    if (name === "pause") this.link.order(name, { on: !this.now.paused });
    else if (name === "help") byId("help").showModal();
    else if (name === "view") this.look(this.views[(this.views.indexOf(this.view) + 1) % this.views.length]);
    else if (name === "tile") this.tiles.next();
    else if (name === "sound") {
      ambience.muted = !ambience.muted;
      setText(byId("sound"), ambience.muted ? "Sound off" : "Sound on");
    } else this.controls.act(name, which);
  }

  note(text) {
    const [notes, note] = [byId("notes"), element("p", {}, text)];
    notes.append(note);
    if (notes.children.length > MOST_NOTES) notes.firstChild.remove();
    setTimeout(() => note.remove(), NOTE_LIFE);
  }

  close() {
    this.ending.abort();
    ambience.play(false, 0);
    byId("menu").close();
    for (const id of ["notes", "stage", "strip"]) byId(id).replaceChildren();
  }
}
