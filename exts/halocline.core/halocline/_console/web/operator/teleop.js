// Teleoperation input: maps the keyboard, a gamepad and the touch sticks to six axes and some actions.

import { byId } from "../shared/dom.js";
import { TouchStick } from "../shared/stick.js";
import { ACTIONS, AXES } from "./bindings.js";

const DEAD_ZONE = 0.15;
const POLL_INTERVAL = 16;
/** Sticks are resent this often even if unchanged, since the simulator's watchdog stops the vehicle [ms]. */
const HEARTBEAT_INTERVAL = 200;
const AXIS_KEYS = new Set(AXES.flatMap((axis) => axis.keys.flat()));

const applyDeadZone = (value) => (Math.sign(value) * Math.max(Math.abs(value) - DEAD_ZONE, 0)) / (1 - DEAD_ZONE);

export class TeleopInput {
  /** `act` is called with an action's name and the index of its key or button. `signal` removes the listeners. */
  constructor(client, act, signal) {
    Object.assign(this, { client, act, keys: new Set(), pressed: new Set(), sent: null, sentAt: 0, number: 0 });
    this.focused = document.hasFocus();
    this.touch = ["left-stick", "right-stick"].map((id) => new TouchStick(byId(id), signal));
    const on = (name, listener) => addEventListener(name, listener, { signal });
    on("keydown", (event) => this.keyDown(event));
    on("keyup", (event) => this.keys.delete(event.code) && this.sendSticks());
    on("blur", () => this.setFocused(false));
    on("focus", () => this.setFocused(true));
    on("pointerdown", () => this.setFocused(true));
    on("visibilitychange", () => this.setFocused(!document.hidden && document.hasFocus()));
    const timer = setInterval(() => this.poll(), POLL_INTERVAL);
    signal.addEventListener("abort", () => clearInterval(timer));
  }

  setFocused(focused) {
    this.focused = focused;
    if (!focused) this.keys.clear();
    this.sendSticks();
  }

  keyDown(event) {
    // A key that is held with one of these modifiers may never send its keyup.
    if (event.ctrlKey || event.metaKey || event.altKey) return this.keys.clear();
    const action = ACTIONS.find(({ keys }) => keys.includes(event.code));
    if (byId("help").open || (byId("menu").open && action?.name !== "pause")) return;
    if (!action && !AXIS_KEYS.has(event.code)) return;
    event.preventDefault();
    if (!action) this.keys.add(event.code);
    else if (!event.repeat) this.act(action.name, action.keys.indexOf(event.code));
    this.setFocused(true);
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
    this.sendSticks();
  }

  get sticks() {
    const { pads, touch } = this;
    const touchAxes = touch.flatMap((stick) => [stick.x, stick.y]);
    return AXES.map(({ keys, axis, buttons }) => {
      const [plus, minus] = keys.map((codes) => codes.some((code) => this.keys.has(code)));
      const gamepad = buttons
        ? this.pressed.has(buttons[0]) - this.pressed.has(buttons[1])
        : -pads.reduce((sum, pad) => sum + applyDeadZone(pad.axes[axis] ?? 0), touchAxes[axis]);
      return Math.round(100 * Math.max(-1, Math.min(plus - minus + gamepad, 1))) / 100 + 0;
    });
  }

  sendSticks() {
    if (document.querySelector("dialog[open]")) this.keys.clear();
    const sticks = this.focused ? this.sticks : null;
    const changed = String(sticks) !== String(this.sent);
    if (!changed && (!sticks || performance.now() - this.sentAt < HEARTBEAT_INTERVAL)) return;
    this.number += changed;
    if (sticks) this.client.sendCommand("sticks", { sticks, number: this.number });
    else this.client.sendCommand("let_go");
    [this.sent, this.sentAt] = [sticks, performance.now()];
  }
}
