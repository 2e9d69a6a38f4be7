// The layout of the view tiles, and which are enlarged: one at a time, or all the cameras together.

import { byId, element, setText } from "../shared/dom.js";
import { SonarFan } from "./sonar_fan.js";

const MAX_CAMERAS = 3;
/** The image width requested for a small tile and for a large one [px]. */
const WIDTHS = [320, 640];

export class Tile {
  constructor(title) {
    this.canvas = element("canvas");
    this.header = element("header", {}, element("button", {}, title));
    this.footer = element("footer", { class: "figure" });
    this.element = element("div", { class: "tile" }, this.canvas, this.header, this.footer);
  }

  get isLarge() {
    return this.element.parentNode === byId("stage");
  }

  /** Sets the placeholder text that says why there is no image. */
  set absent(text) {
    if (text) this.element.dataset.absent = text;
    else delete this.element.dataset.absent;
  }
}

class FeedTile extends Tile {
  constructor(title, feeds, changed) {
    const alone = feeds.length === 1 && feeds[0].name;
    super(
      title && alone ? `${title}: ${alone}` : title || (alone ? alone[0].toUpperCase() + alone.slice(1) : "Camera"),
    );
    this.isCamera = feeds[0].kind === "camera";
    this.fan = this.isCamera ? null : new SonarFan(this.canvas);
    this.canvas.classList.toggle("photo", this.isCamera);
    this.choose(feeds[0].feed);
    if (alone) return;
    const picker = element(
      "select",
      { "aria-label": title || "Camera" },
      ...feeds.map(({ name, feed }) => new Option(name, feed)),
    );
    picker.onclick = (event) => event.stopPropagation();
    picker.onchange = () => {
      this.choose(picker.value);
      changed();
    };
    this.header.append(picker);
  }

  choose(feed) {
    this.feed = this.element.dataset.feed = feed;
    this.canvas.width = 1;
    this.absent = "Waiting for a picture…";
  }

  async show(picture, bytes) {
    if (this.decoding) return;
    if (this.fan) this.fan.draw(picture, new Uint8Array(bytes));
    else {
      this.decoding = true;
      const bitmap = await createImageBitmap(new Blob([bytes]));
      this.decoding = false;
      Object.assign(this.canvas, { width: bitmap.width, height: bitmap.height });
      this.canvas.getContext("2d").drawImage(bitmap, 0, 0);
      bitmap.close();
    }
    this.absent = picture.valid ? "" : "No signal";
    this.time = picture.time;
  }

  /** Shows the image's age once it is stale. */
  age(now) {
    setText(this.footer, now - this.time > 1.5 ? `${Math.round(now - this.time)} s old` : "");
  }
}

export class Tiles {
  constructor(feeds, world, map, link, changed) {
    Object.assign(this, { feeds, world, map, link, changed, feedTiles: [] });
  }

  get all() {
    return [this.world, ...this.feedTiles, ...(this.map ? [this.map] : [])];
  }

  get cameras() {
    return this.feedTiles.filter((tile) => tile.isCamera);
  }

  /** Builds the tiles of the selected vehicle. */
  setVehicle(vehicle) {
    const own = (kind) => this.feeds.filter((each) => each.kind === kind && each.owner === vehicle && !each.fixed);
    const cameras = own("camera");
    const groups = [
      ...cameras.slice(0, MAX_CAMERAS - 1).map((each) => ["", [each]]),
      ["", cameras.slice(MAX_CAMERAS - 1)],
      ["Station", this.feeds.filter((each) => each.fixed && each.kind === "camera")],
      ["Sonar", own("fan")],
    ];
    this.feedTiles = groups
      .filter(([, feeds]) => feeds.length)
      .map((group) => new FeedTile(...group, () => this.watch()));
    for (const tile of this.all)
      tile.element.onclick = () => (tile.isLarge && this.large.length === 1) || this.enlarge(tile);
    this.enlarge(this.world);
  }

  enlarge(...large) {
    this.large = large;
    byId("stage").replaceChildren(...large.map((tile) => tile.element));
    byId("strip").replaceChildren(...this.all.filter((tile) => !large.includes(tile)).map((tile) => tile.element));
    byId("mission").classList.toggle("bare", this.all.length === 1);
    this.watch();
    this.changed();
  }

  next() {
    this.enlarge(this.all[(this.all.indexOf(this.large[0]) + 1) % this.all.length]);
  }

  watch() {
    const width = (tile) => WIDTHS[+(tile.isLarge && this.large.length === 1)];
    this.link.sendCommand("watch", {
      feeds: Object.fromEntries(document.hidden ? [] : this.feedTiles.map((tile) => [tile.feed, width(tile)])),
    });
  }

  show(picture, bytes) {
    this.feedTiles.find((tile) => tile.feed === picture.feed)?.show(picture, bytes);
  }
}
