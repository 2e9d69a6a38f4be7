// Keys, the mouse and fingers, turned into a wish to move and a few gestures.

import { byId } from "../shared/dom.js";

const MOVES = {
  KeyW: ["ahead", 1],
  KeyS: ["ahead", -1],
  ArrowUp: ["ahead", 1],
  ArrowDown: ["ahead", -1],
  KeyD: ["right", 1],
  KeyA: ["right", -1],
  KeyE: ["rise", 1],
  KeyQ: ["rise", -1],
  ArrowRight: ["turn", 1],
  ArrowLeft: ["turn", -1],
};
/** How far a press may stray and still be a tap [px]. */
const WOBBLE = 7;

export class Input {
  /** `on` has `drag`, `pan`, `zoom`, `tap` and `key`. */
  constructor(canvas, on) {
    this.keys = new Set();
    this.stick = { ahead: 0, right: 0, rise: 0 };
    this.watchKeys(on);
    watchPointers(canvas, on);
    this.watchStick();
  }

  get wish() {
    const wish = { ...this.stick, turn: 0 };
    wish.hurry = this.shift || Math.hypot(wish.ahead, wish.right) > 0.99;
    for (const code of this.keys) wish[MOVES[code][0]] += MOVES[code][1];
    return wish;
  }

  watchKeys(on) {
    addEventListener("keydown", (event) => {
      this.shift = event.shiftKey;
      if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
      const { tagName } = event.target;
      const taken = tagName === "SELECT" || (tagName === "INPUT" && event.code.startsWith("Arrow"));
      if (taken || (event.key === "Enter" && tagName === "BUTTON")) return;
      if (event.code in MOVES) this.keys.add(event.code);
      else on.key(event.key.toLowerCase());
    });
    addEventListener("keyup", (event) => {
      this.shift = event.shiftKey;
      this.keys.delete(event.code);
    });
    addEventListener("blur", () => this.keys.clear());
  }

  watchStick() {
    const [stick, knob] = [byId("stick"), byId("knob")];
    whileHeld(stick, (event) => {
      const { left, top, width } = stick.getBoundingClientRect();
      const off = event ? [event.clientX - left, event.clientY - top].map((each) => (2 * each) / width - 1) : [0, 0];
      const [right, back] = off.map((each) => each / Math.max(Math.hypot(...off), 1));
      Object.assign(this.stick, { right, ahead: -back });
      knob.style.transform = `translate(${0.36 * width * right}px, ${0.36 * width * back}px)`;
    });
    for (const button of byId("lift").children) {
      whileHeld(button, (event) => Object.assign(this.stick, { rise: event ? Number(button.dataset.rise) : 0 }));
    }
  }
}

/** `follow` is given each event of a press, and then null. */
function whileHeld(target, follow) {
  target.addEventListener("pointerdown", (event) => {
    target.setPointerCapture(event.pointerId);
    follow(event);
  });
  target.addEventListener("pointermove", (event) => target.hasPointerCapture(event.pointerId) && follow(event));
  for (const end of ["pointerup", "pointercancel"]) target.addEventListener(end, () => follow(null));
  target.addEventListener("contextmenu", (event) => event.preventDefault());
}

function watchPointers(canvas, on) {
  const held = new Map();
  let press = null;
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    held.set(event.pointerId, { x: event.clientX, y: event.clientY });
    press = held.size === 1 && event.button === 0 ? held.get(event.pointerId) : null;
  });
  canvas.addEventListener("pointermove", (event) => {
    const [was, now] = [held.get(event.pointerId), { x: event.clientX, y: event.clientY }];
    if (!was || (press && Math.hypot(now.x - press.x, now.y - press.y) < WOBBLE)) return;
    press = null;
    held.set(event.pointerId, now);
    const other = [...held.values()].find((each) => each !== now);
    const [right, down] = [now.x - was.x, now.y - was.y];
    if (!other) return event.buttons > 1 || event.shiftKey ? on.pan(right, down) : on.drag(right, down);
    const apart = (one) => Math.max(Math.hypot(one.x - other.x, one.y - other.y), 10);
    on.pan(right / 2, down / 2);
    on.zoom(apart(was) / apart(now), (now.x + other.x) / 2, (now.y + other.y) / 2);
  });
  for (const end of ["pointerup", "pointercancel"]) {
    canvas.addEventListener(end, (event) => {
      held.delete(event.pointerId);
      if (end === "pointercancel") press = null;
    });
  }
  // On the click and not the release, or a finger's click would fall on the card that has just opened under it.
  canvas.addEventListener("click", () => press && on.tap(press.x, press.y));
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  const zoom = (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : event.ctrlKey ? 6 : 1);
    on.zoom(Math.exp(0.0015 * Math.max(Math.min(pixels, 300), -300)), event.clientX, event.clientY);
  };
  for (const target of [canvas, byId("pins")]) target.addEventListener("wheel", zoom, { passive: false });
}
