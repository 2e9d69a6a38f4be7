// Maps keyboard, mouse and touch input to a movement command and a few gestures.

import { byId } from "../shared/dom.js";
import { trackPress, watchPointers, watchWheel } from "../shared/pointers.js";
import { TouchStick } from "../shared/stick.js";

const KEY_BINDINGS = {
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

export class InputController {
  /** `handlers` has `drag`, `pan`, `zoom`, `tap` and `key`. */
  constructor(canvas, handlers) {
    this.keys = new Set();
    this.stick = new TouchStick(byId("stick"));
    this.rise = 0;
    this.watchKeys(handlers);
    watchPointers(canvas, handlers);
    watchWheel(byId("pins"), handlers);
    for (const button of byId("lift").children) {
      trackPress(button, (event) => Object.assign(this, { rise: event ? Number(button.dataset.rise) : 0 }));
    }
  }

  get command() {
    const command = { ahead: -this.stick.y, right: this.stick.x, rise: this.rise, turn: 0 };
    command.sprint = this.shift || Math.hypot(command.ahead, command.right) > 0.99;
    for (const code of this.keys) command[KEY_BINDINGS[code][0]] += KEY_BINDINGS[code][1];
    return command;
  }

  watchKeys(handlers) {
    addEventListener("keydown", (event) => {
      this.shift = event.shiftKey;
      if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
      const { tagName } = event.target;
      const consumed = tagName === "SELECT" || (tagName === "INPUT" && event.code.startsWith("Arrow"));
      if (consumed || (event.key === "Enter" && tagName === "BUTTON")) return;
      if (event.code in KEY_BINDINGS) this.keys.add(event.code);
      else handlers.key(event.key.toLowerCase());
    });
    addEventListener("keyup", (event) => {
      this.shift = event.shiftKey;
      this.keys.delete(event.code);
    });
    addEventListener("blur", () => this.keys.clear());
  }
}
