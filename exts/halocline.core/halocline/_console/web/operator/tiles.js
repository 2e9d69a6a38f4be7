// The pictures, and which of them are large: one at a time, or all the cameras together.

import { byId, element, setText } from "../shared/dom.js";
import { Fan } from "./fan.js";

const MOST_CAMERAS = 3;
/** The most pixels across that are asked for, when small and when large. */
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

  /** Says why it shows nothing. */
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
    this.fan = this.isCamera ? null : new Fan(this.canvas);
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

  /** A picture that has fallen behind says so. */
  age(now) {
    setText(this.footer, now - this.time > 1.5 ? `${Math.round(now - this.time)} s old` : "");
  }
}

export class Tiles {
  constructor(feeds, world, map, link, changed) {
    Object.assign(this, { feeds, world, map, link, changed, fed: [] });
  }

  get all() {
    return [this.world, ...this.fed, ...(this.map ? [this.map] : [])];
  }

  get cameras() {
    return this.fed.filter((tile) => tile.isCamera);
  }

  /** For the vehicle at hand. */
  fit(vehicle) {
    const own = (kind) => this.feeds.filter((each) => each.kind === kind && each.owner === vehicle && !each.fixed);
    const cameras = own("camera");
    const groups = [
      ...cameras.slice(0, MOST_CAMERAS - 1).map((each) => ["", [each]]),
      ["", cameras.slice(MOST_CAMERAS - 1)],
      ["Station", this.feeds.filter((each) => each.fixed && each.kind === "camera")],
      ["Sonar", own("fan")],
    ];
    this.fed = groups.filter(([, feeds]) => feeds.length).map((group) => new FeedTile(...group, () => this.watch()));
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
    this.link.order("watch", {
      feeds: Object.fromEntries(document.hidden ? [] : this.fed.map((tile) => [tile.feed, width(tile)])),
    });
  }

  show(picture, bytes) {
    this.fed.find((tile) => tile.feed === picture.feed)?.show(picture, bytes);
  }
}
