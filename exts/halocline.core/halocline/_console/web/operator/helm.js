// The keyboard, a gamepad and the touch sticks, as six sticks and some actions.

import { byId } from "../shared/dom.js";
import { TouchStick } from "../shared/stick.js";
import { ACTIONS, AXES } from "./bindings.js";

const DEAD_ZONE = 0.15;
const POLL = 16;
/** Sticks are sent again this often even if they have not moved, since silence stops the vehicle [ms]. */
const HEARTBEAT = 200;
const STEERING = new Set(AXES.flatMap((axis) => axis.keys.flat()));

const beyondDeadZone = (value) => (Math.sign(value) * Math.max(Math.abs(value) - DEAD_ZONE, 0)) / (1 - DEAD_ZONE);

export class Helm {
  /** `act` is given an action's name, and which of its keys or buttons it was. `signal` ends it. */
  constructor(link, act, signal) {
    Object.assign(this, { link, act, keys: new Set(), pressed: new Set(), sent: null, sentAt: 0, number: 0 });
    this.focused = document.hasFocus();
    this.touch = ["left-stick", "right-stick"].map((id) => new TouchStick(byId(id), signal));
    const on = (name, listener) => addEventListener(name, listener, { signal });
    on("keydown", (event) => this.keyDown(event));
    on("keyup", (event) => this.keys.delete(event.code) && this.steer());
    on("blur", () => this.focus(false));
    on("focus", () => this.focus(true));
    on("pointerdown", () => this.focus(true));
    on("visibilitychange", () => this.focus(!document.hidden && document.hasFocus()));
    const timer = setInterval(() => this.poll(), POLL);
    signal.addEventListener("abort", () => clearInterval(timer));
  }

  focus(focused) {
    this.focused = focused;
    if (!focused) this.keys.clear();
    this.steer();
  }

  keyDown(event) {
    // The release of a key that was down with one of these may never be told.
    if (event.ctrlKey || event.metaKey || event.altKey) return this.keys.clear();
    const action = ACTIONS.find(({ keys }) => keys.includes(event.code));
    if (byId("help").open || (byId("menu").open && action?.name !== "pause")) return;
    if (!action && !STEERING.has(event.code)) return;
    event.preventDefault();
    if (!action) this.keys.add(event.code);
    else if (!event.repeat) this.act(action.name, action.keys.indexOf(event.code));
    this.focus(true);
  }

  get pads() {
    return this.focused ? [...(navigator.getGamepads?.() ?? [])].filter((pad) => pad?.mapping === "standard") : [];
  }

  poll() {
    const before = this.pressed;
    this.pressed = new Set(this.pads.flatMap((pad) => pad.buttons.flatMap((button, n) => (button.pressed ? [n] : []))));
    for (const button of this.pressed) {
      const action = !before.has(button) && ACTIONS.find(({ buttons }) => buttons?.includes(button));
      if (action && (action.name === "pause" || !byId("menu").open))
        this.act(action.name, action.buttons.indexOf(button));
    }
    this.steer();
  }

  get sticks() {
    const { pads, touch } = this;
    const touched = touch.flatMap((stick) => [stick.x, stick.y]);
    return AXES.map(({ keys, axis, buttons }) => {
      const [plus, minus] = keys.map((codes) => codes.some((code) => this.keys.has(code)));
      const padded = buttons
        ? this.pressed.has(buttons[0]) - this.pressed.has(buttons[1])
        : -pads.reduce((sum, pad) => sum + beyondDeadZone(pad.axes[axis] ?? 0), touched[axis]);
      return Math.round(100 * Math.max(-1, Math.min(plus - minus + padded, 1))) / 100 + 0;
    });
  }

  steer() {
    if (document.querySelector("dialog[open]")) this.keys.clear();
    const sticks = this.focused ? this.sticks : null;
    const moved = String(sticks) !== String(this.sent);
    if (!moved && (!sticks || performance.now() - this.sentAt < HEARTBEAT)) return;
    this.number += moved;
    if (sticks) this.link.order("sticks", { sticks, number: this.number });
    else this.link.order("let_go");
    [this.sent, this.sentAt] = [sticks, performance.now()];
  }
}
